use proptest::prelude::*;

use super::*;
use crate::testing::seeded;

const LIMIT: usize = 100;
const T: &str = "2026-12-25T05:00:00.5Z";

fn collect(lines: &mut Vec<String>) -> impl FnMut(Result<Line<'_>, Problem>, u64) {
    |line, _| {
        lines.push(match line {
            Ok(Line { text, stamp: b"", .. }) => String::from_utf8_lossy(text).into_owned(),
            Ok(Line { text, .. }) => format!("@{}", String::from_utf8_lossy(text)),
            Err(Problem::WideText) => "WIDE".to_owned(),
            Err(_) => "TOO LONG".to_owned(),
        })
    }
}

fn frame<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> Vec<String> {
    let mut framer = Framer::default();
    let mut lines = Vec::new();
    chunks.into_iter().for_each(|chunk| framer.feed(chunk, LIMIT, &mut collect(&mut lines)));
    framer.finish(LIMIT, &mut collect(&mut lines));
    lines
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

fn cases() -> Vec<(Vec<u8>, Vec<&'static str>)> {
    let long = "x".repeat(60);
    let docker = |log: &str, stream: &str| format!("{{\"log\":\"{log}\",\"stream\":\"{stream}\",\"time\":\"{T}\"}}\n");
    vec![
        ("a\r\n\nb".into(), vec!["a", "", "b"]),
        ("\u{feff}a\n\0\0\0b\n".into(), vec!["a", "b"]),
        (utf16("\u{feff}é\u{a0a}\r\nb", u16::to_le_bytes), vec!["é\u{a0a}", "b"]),
        (utf16("\u{feff}a😀\nb\n", u16::to_be_bytes), vec!["a😀", "b"]),
        (utf16("ab\ncd\n", u16::to_be_bytes), vec!["WIDE", "WIDE"]),
        (utf16("ab\ncd", u16::to_le_bytes), vec!["WIDE", "WIDE"]),
        ("\u{feff}ab".chars().flat_map(|c| u32::from(c).to_le_bytes()).collect(), vec!["WIDE"]),
        ("\x1b[32minfo\x1b[0;39m: a\n".into(), vec!["info: a"]),
        (format!("{T} stdout P a \n{T} stderr F e\n{T} stdout F b\n{T} stdout F\n").into(), vec!["@e", "@a b", "@"]),
        ("2026-12-25T06:00:00.123456789+01:00 stdout F a\n".into(), vec!["@a"]),
        (format!("{T} stdout P never finished\n").into(), vec!["never finished"]),
        (
            [docker("a", "stdout"), docker("e\\n", "stderr"), docker("\\\"b\\n", "stdout")].concat().into(),
            vec!["@e", "@a\"b"],
        ),
        (format!("[pod/p-1/c] {T} a\nsync-1  | b\n\x1b[36msync-1  | \x1b[0m{T} c\n").into(), vec!["@a", "b", "@c"]),
        (format!("{long}{long}\na\n").into(), vec!["TOO LONG", "a"]),
        (utf16(&format!("\u{feff}{long}{long}\na\n"), u16::to_le_bytes), vec!["TOO LONG", "a"]),
        (
            format!("{T} stdout P {long}\n{T} stdout P {long}\n{T} stdout F x\n{T} stdout F a\n").into(),
            vec!["TOO LONG", "@a"],
        ),
    ]
}

#[test]
fn each_form_gives_the_programs_lines() {
    for (input, lines) in cases() {
        assert_eq!(frame([&input[..]]), lines, "{}", input.escape_ascii());
    }
}

#[test]
fn a_line_cut_by_rotation_is_joined_unless_it_is_whole() {
    for (old, new, expected) in [("{\"a\":", "1}\n", vec!["{\"a\":1}"]), ("a {}", "{}\n", vec!["a {}", "{}"])] {
        let mut framer = Framer::default();
        let mut lines = Vec::new();
        framer.feed(old.as_bytes(), LIMIT, &mut collect(&mut lines));
        framer.next_file(LIMIT, &mut collect(&mut lines));
        framer.feed(new.as_bytes(), LIMIT, &mut collect(&mut lines));
        assert_eq!(lines, expected);
    }
}

#[test]
fn utf16_goes_on_from_a_snapshot_at_any_byte() {
    let input = utf16("\u{feff}aé\n😀b\nc\n", u16::to_le_bytes);
    for cut in 0..input.len() {
        let mut lines = Vec::new();
        let mut note = |line: Result<Line<'_>, Problem>, offset| lines.push((line.unwrap().text.to_vec(), offset));
        let mut before = Framer::default();
        before.feed(&input[..cut], LIMIT, &mut note);
        let mut after: Framer = serde_json::from_value(serde_json::to_value(&before).unwrap()).unwrap();
        if let Some(from) = after.missing_from() {
            after.restore(&input[from as usize..cut], LIMIT);
        }
        after.feed(&input[cut..], LIMIT, &mut note);
        assert_eq!(lines, [("aé".into(), 0), ("😀b".into(), 8), ("c".into(), 16)], "cut at {cut}");
    }
}

#[test]
fn a_file_keeps_its_encoding_when_it_is_taken_up_again() {
    let wide = |text| utf16(text, u16::to_le_bytes);
    let mut framer = Framer::default();
    let mut lines = Vec::new();
    framer.feed(&wide("\u{feff}first\n"), LIMIT, &mut collect(&mut lines));
    framer.finish(LIMIT, &mut collect(&mut lines));
    framer.feed(&wide("after a pause\n"), LIMIT, &mut collect(&mut lines));
    framer.next_file(LIMIT, &mut collect(&mut lines));
    framer.feed(b"another file\n", LIMIT, &mut collect(&mut lines));
    framer.next_file(LIMIT, &mut collect(&mut lines));
    framer.resume_file(&wide("\u{feff}first\n"));
    framer.feed(&wide("late\n"), LIMIT, &mut collect(&mut lines));
    assert_eq!(lines, ["first", "after a pause", "another file", "late"]);
}

proptest! {
    #![proptest_config(seeded(500))]
    #[test]
    fn chunk_boundaries_change_nothing((input, lines) in prop::sample::select(cases()), size in 1..40_usize) {
        prop_assert_eq!(frame(input.chunks(size)), lines);
    }
}
