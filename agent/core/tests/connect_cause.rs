//! The cause in a Java stack trace.

use lagline_core::{Side, connect_cause};

#[test]
fn the_most_telling_exception_is_the_cause() {
    for case in include_str!("fixtures/connect/traces.txt").split("== ").skip(1) {
        let (expected, trace) = case.split_once('\n').unwrap();
        for trace in [trace.to_owned(), trace.replace('\n', "\r\n")] {
            let cause = connect_cause(&trace, false, false);
            let side = cause.side.map_or("-".to_owned(), |side| side.to_string());
            assert_eq!(format!("{side} {} {}", cause.class, cause.code.unwrap()), expected, "{trace}");
            assert_eq!(cause.text, None);
        }
    }
}

#[test]
fn the_text_is_that_exceptions_own_line() {
    let trace = "java.lang.RuntimeException: outer\n\tat a.B.c(B.java:1)\nCaused by: java.sql.SQLException: inner\n";
    assert_eq!(connect_cause(trace, false, true).text.unwrap(), "java.sql.SQLException: inner");
}

#[test]
fn whatever_a_sink_cannot_reach_is_its_storage() {
    for (trace, of_source) in [
        ("java.sql.SQLException: Connection refused", Some(Side::Source)),
        ("java.net.ConnectException: Connection refused", None),
    ] {
        assert_eq!(
            [false, true].map(|is_sink| connect_cause(trace, is_sink, false).side),
            [of_source, Some(Side::Storage)]
        );
    }
}
