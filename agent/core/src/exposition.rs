//! Lines of Prometheus's text format. Other programs give some series twice, which general parsers refuse or overwrite.

/// A line's name, labels and value.
pub fn series(line: &str) -> Option<(&str, &str, f64)> {
    let (name, labels, rest) = match line.split_once('{') {
        Some((name, rest)) => rest.rsplit_once('}').map(|(labels, rest)| (name, labels, rest))?,
        None => line.split_once(' ').map(|(name, rest)| (name, "", rest))?,
    };
    Some((name, labels, rest.split_whitespace().next()?.parse().ok().filter(|value: &f64| value.is_finite())?))
}

/// A label's value, with any escapes left in.
pub fn label<'l>(text: &'l str, wanted: &str) -> Option<&'l str> {
    labels(text).find_map(|(name, value)| (name == wanted).then_some(value))
}

/// Each label's name and value.
pub fn labels(mut text: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        let (name, rest) = text.split_once("=\"")?;
        let mut escaped = false;
        let end = rest.find(|c| {
            let closes = c == '"' && !escaped;
            escaped = c == '\\' && !escaped;
            closes
        })?;
        text = &rest[end + 1..];
        Some((name.trim_start_matches([',', ' ']), &rest[..end]))
    })
}
