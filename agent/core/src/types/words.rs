//! Numbers as people read them, shared by every sentence that lagline prints.

use std::time::Duration;

/// `1,234,567`.
pub fn grouped(number: u64) -> String {
    let digits = number.to_string();
    let mut text = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// `1 batch`, `2 batches`.
pub fn counted(number: u64, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", grouped(number))
}

/// `350ms`, `4.2s`, `3m 20s`, `2h 5m`, `3d 4h`.
pub fn duration(span: Duration) -> String {
    let two_units = |large: u64, unit: char, small: u64, subunit: char| match small {
        0 => format!("{large}{unit}"),
        _ => format!("{large}{unit} {small}{subunit}"),
    };
    match span.as_secs() {
        0 if span.is_zero() => "0s".to_owned(),
        0 if span.as_millis() == 0 => "<1ms".to_owned(),
        0 => format!("{}ms", span.as_millis()),
        whole @ 1..10 if span.subsec_millis() >= 100 => format!("{whole}.{}s", span.subsec_millis() / 100),
        whole @ ..60 => format!("{whole}s"),
        whole @ ..3600 => two_units(whole / 60, 'm', whole % 60, 's'),
        whole @ ..86_400 => two_units(whole / 3600, 'h', whole % 3600 / 60, 'm'),
        whole => two_units(whole / 86_400, 'd', whole % 86_400 / 3600, 'h'),
    }
}

/// As [`duration`], for a figure from a report.
pub fn seconds(seconds: f64) -> String {
    duration(Duration::try_from_secs_f64(seconds).unwrap_or_default())
}

/// `512 B`, `1.5 MiB`.
pub fn bytes(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10) as usize;
    match power.checked_sub(1) {
        None => format!("{bytes} B"),
        Some(unit) => {
            format!("{:.1} {}iB", bytes as f64 / 1024_f64.powi(power as i32), ['K', 'M', 'G', 'T', 'P', 'E'][unit])
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_read_well() {
        assert_eq!([0, 999, 1000, 1_234_567].map(grouped), ["0", "999", "1,000", "1,234,567"]);
        assert_eq!([counted(1, "batch"), counted(2, "batch"), counted(0, "line")], ["1 batch", "2 batches", "0 lines"]);
        assert_eq!(
            [0.0, 0.35, 4.25, 7.0, 200.0, 7500.0, 259_200.0].map(seconds),
            ["0s", "350ms", "4.2s", "7s", "3m 20s", "2h 5m", "3d"]
        );
        assert_eq!([0, 1023, 1_572_864, u64::MAX].map(bytes), ["0 B", "1023 B", "1.5 MiB", "16.0 EiB"]);
    }
}
