//! The one spelling of a number.

/// It works on the digits, since a decimal can have more of them than any number here.
pub(super) fn spell_number(text: &str, out: &mut Vec<u8>) -> Option<()> {
    let text = match text {
        "t" | "true" | "True" | "TRUE" => "1",
        "f" | "false" | "False" | "FALSE" => "0",
        _ if text.contains(['e', 'E']) => &text.parse::<f64>().ok().filter(|it| it.is_finite())?.to_string(),
        _ => text,
    };
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    if whole.len() + fraction.len() == 0 || !whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
    if text.starts_with('-') && whole.len() + fraction.len() > 0 {
        out.push(b'-');
    }
    out.extend(if whole.is_empty() { "0" } else { whole }.as_bytes());
    if !fraction.is_empty() {
        out.push(b'.');
        out.extend(fraction.as_bytes());
    }
    Some(())
}
