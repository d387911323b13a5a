//! Python's `repr`, in which Singer's programs print values and structlog prints `key=value` pairs.

/// The pairs that `text` starts with, parted by spaces or commas. The values are still text.
pub fn pairs(mut text: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        let (key, rest) = text.trim_start_matches([' ', ',']).split_once('=')?;
        let value = first_value(rest);
        text = &rest[value.len()..];
        Some((key, value))
    })
}

/// The value that `text` starts with.
pub fn first_value(text: &str) -> &str {
    let mut depth = 0_usize;
    let mut at = 0;
    while let Some(byte) = text.as_bytes().get(at) {
        match byte {
            b'\'' | b'"' => at += quoted(&text[at..]).len() - 1,
            b'(' | b'[' | b'{' | b'<' => depth += 1,
            b')' | b']' | b'}' | b'>' if depth > 0 => depth -= 1,
            b' ' | b',' | b')' if depth == 0 => break,
            _ => {}
        }
        at += 1;
    }
    &text[..at]
}

/// The string that `text` starts with, quotes included, or all of `text` if the string has no end.
fn quoted(text: &str) -> &str {
    let bytes = text.as_bytes();
    let mut at = 1;
    while let Some(byte) = bytes.get(at) {
        if Some(byte) == bytes.first() {
            return &text[..=at];
        }
        at += if *byte == b'\\' { 2 } else { 1 };
    }
    text
}

/// A string without its quotes and its common escapes. Any other value stays as it is.
pub fn unquoted(value: &str) -> String {
    let inner = ['\'', '"'].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
    let Some(inner) = inner else { return value.to_owned() };
    let mut text = String::with_capacity(inner.len());
    let mut letters = inner.chars();
    while let Some(letter) = letters.next() {
        match (letter == '\\').then(|| letters.next()).flatten() {
            None => text.push(letter),
            Some('n') => text.push('\n'),
            Some('t') => text.push('\t'),
            Some(escaped @ ('\\' | '\'' | '"')) => text.push(escaped),
            Some(other) => text.extend(['\\', other]),
        }
    }
    text
}

/// Rewrites strings and constants as JSON. Other objects stay as they are, and only their brackets are ever read.
pub fn to_json(mut value: &str) -> String {
    let mut json = String::with_capacity(value.len());
    loop {
        let (bare, rest) = value.split_at(value.find(['\'', '"']).unwrap_or(value.len()));
        json += &bare.replace("True", "true").replace("False", "false").replace("None", "null");
        if rest.is_empty() {
            return json;
        }
        let string = quoted(rest);
        json += &serde_json::Value::from(unquoted(string)).to_string();
        value = &rest[string.len()..];
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn values_end_outside_quotes_and_brackets() {
        let line = r#"a="it's b=1" c={'d': [1, None], 'e': 'x\'}'} f=<Logger g (INFO)> h=True"#;
        let found: Vec<_> = pairs(line).map(|(key, value)| format!("{key} {}", to_json(value))).collect();
        assert_eq!(found, [r#"a "it's b=1""#, r#"c {"d": [1, null], "e": "x'}"}"#, "f <Logger g (INFO)>", "h true"]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(500))]
        #[test]
        fn any_text_is_read_to_its_end(text in r#"[a=é '"\\(){},]{0,20}"#) {
            for (_, value) in pairs(&text) {
                prop_assert!(text.contains(value));
                prop_assert_eq!(to_json(value).is_empty(), value.is_empty());
            }
        }
    }
}
