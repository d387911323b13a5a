//! What container runtimes and their command-line tools put around a program's line.

use std::borrow::Cow;

use wide::u8x16;

use crate::json::Object;

/// A line, or a piece of one, as the program wrote it.
pub(super) struct Piece<'a> {
    pub body: Cow<'a, [u8]>,
    /// The runtime's RFC 3339 time, unparsed because most lines never need it.
    pub stamp: &'a [u8],
    /// The name that a merged log gives the process, or empty.
    pub process: &'a [u8],
    pub stderr: bool,
    pub ends_line: bool,
}

/// The time and the text of a whole line of compact JSON, as containerd writes it or with no envelope at all. It only
/// saves [`unwrap`] the search for everything else.
#[inline(always)]
pub(super) fn usual(line: &[u8]) -> Option<(&[u8], &[u8])> {
    const STAMP: usize = 30;
    const FLAGS: &[u8] = b" stdout F ";
    // Each byte must be between those of these two, which is checked for all at once.
    const LEAST: &[u8; 42] = b"0000-00-00T00:00:00.000000000Z stdout F {\"";
    const MOST: &[u8; 42] = b"9999-99-99T99:99:99.999999999Z stdout F {\"";
    let is_between = |line: &[u8], at: usize| {
        let window = |text: &[u8]| text.get(at..)?.first_chunk().copied().map(u8x16::from_array);
        let bytes = window(line)?;
        Some(bytes.max(window(LEAST)?).min(window(MOST)?).simd_eq(bytes))
    };
    match line {
        [b'{', b'"', .., b'}'] => (!starts_with_docker_key(&line[1..])).then_some((b"", line)),
        // Three windows of 16 bytes cover the 42.
        [.., b'}'] if (is_between(line, 26)? & is_between(line, 16)? & is_between(line, 0)?).all() => {
            Some((&line[..STAMP], &line[STAMP + FLAGS.len()..]))
        }
        _ => None,
    }
}

#[inline(always)]
pub(super) fn unwrap(line: &[u8]) -> Piece<'_> {
    let line = without_noise(line);
    let whole =
        |body, stamp, process| Piece { body: Cow::Borrowed(body), stamp, process, stderr: false, ends_line: true };
    if line.first() == Some(&b'{') {
        return docker_json(line).unwrap_or_else(|| whole(line, b"", b""));
    }
    let mut process: &[u8] = b"";
    let (stamp, body) = split_stamp(line).unwrap_or_else(|| {
        let rest = without_container_name(line).unwrap_or(line);
        process = &line[..line.len() - rest.len()];
        split_stamp(rest).unwrap_or((b"", rest))
    });
    match body {
        [b's', b't', b'd', stream @ (b'o' | b'e'), b'u' | b'r', b't' | b'r', b' ', tag @ (b'P' | b'F'), rest @ ..]
            if !stamp.is_empty() && matches!(rest, [] | [b' ', ..]) =>
        {
            let body = Cow::Borrowed(rest.get(1..).unwrap_or_default());
            Piece { body, stamp, process, stderr: *stream == b'e', ends_line: *tag == b'F' }
        }
        _ => whole(body, stamp, process),
    }
}

/// Drops a byte order mark, leading zeros and carriage returns.
#[inline]
fn without_noise(mut line: &[u8]) -> &[u8] {
    while let [0xef, 0xbb, 0xbf, rest @ ..] | [0, rest @ ..] | [rest @ .., b'\r'] = line {
        line = rest;
    }
    line
}

/// The time that the CRI format and `--timestamps` put first.
#[inline(always)]
fn split_stamp(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, b'T', _, _, b':', _, _, b':', _, _, rest @ ..] = line else {
        return None;
    };
    let end = 19 + memchr::memchr(b' ', &rest[..rest.len().min(20)])?;
    Some((&line[..end], &line[end + 1..]))
}

/// `[pod/name/container] ` from `kubectl logs --prefix`, or `name-1  | ` from `docker compose logs`.
fn without_container_name(line: &[u8]) -> Option<&[u8]> {
    if let Some(rest) = line.strip_prefix(b"[pod/") {
        return rest.get(memchr::memchr(b']', rest)? + 2..);
    }
    let line = super::colour::skip_codes(line);
    let name = line.iter().position(|byte| !byte.is_ascii_alphanumeric() && !b"-_.".contains(byte))?;
    let rest = line[name..].strip_prefix(b" ").filter(|_| name > 0)?.trim_ascii_start().strip_prefix(b"|")?;
    let rest = super::colour::skip_codes(rest);
    Some(super::colour::skip_codes(rest.strip_prefix(b" ").unwrap_or(rest)))
}

/// `{pod="a", job="b"}` or `{}`, as Loki's tools print labels, or `{file.py:93}`. None of them is JSON.
pub(crate) fn split_labels(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let inner = text.strip_prefix(b"{")?;
    let (labels, rest) = inner.split_at(memchr::memchr(b'}', &inner[..inner.len().min(2048)])?);
    let after_name = labels.iter().find(|byte| !byte.is_ascii_alphanumeric() && **byte != b'_');
    let is_labels =
        labels.is_empty() || matches!(after_name, Some(b'=')) || !labels.iter().any(|byte| b"\"' ".contains(byte));
    Some((labels, rest.strip_prefix(b"} ").filter(|_| is_labels)?))
}

#[inline(always)]
fn starts_with_docker_key(text: &[u8]) -> bool {
    text.starts_with(b"\"log\"") || text.starts_with(b"\"stream\"") || text.starts_with(b"\"time\"")
}

/// Docker's json-file driver. Only the last piece of a line ends in a newline.
#[inline]
fn docker_json(line: &[u8]) -> Option<Piece<'_>> {
    if !starts_with_docker_key(line.get(1..)?.trim_ascii_start()) {
        return None;
    }
    let object = Object::parse(line)?;
    let stderr = match object.get("stream")?.escaped()? {
        b"stdout" => false,
        b"stderr" => true,
        _ => return None,
    };
    let mut body = object.text("log")?.into_owned().into_bytes();
    let ends_line = body.pop_if(|byte| *byte == b'\n').is_some();
    Some(Piece { body: body.into(), stamp: object.get("time")?.escaped()?, process: b"", stderr, ends_line })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::testing::{any_edits, damaged, seeded};

    const LINES: &[&str] = &[
        r#"2026-09-21T14:13:20.010000000Z stdout F {"a":1}"#,
        r#"{"lo":"a\n","stream":"stdout","time":"2026-09-21T14:13:20Z"}"#,
        r#"{"log":"a\n","stream":"stdout","time":"2026-09-21T14:13:20Z"}"#,
    ];

    proptest! {
        #![proptest_config(seeded(2000))]
        #[test]
        fn a_usual_line_is_unwrapped_as_any_other(line in prop::sample::select(LINES), edits in any_edits()) {
            let line = damaged(line, &edits);
            if let Some(usual) = super::usual(&line) {
                let piece = super::unwrap(&line);
                prop_assert_eq!(usual, (piece.stamp, &*piece.body));
                prop_assert!(piece.ends_line && !piece.stderr && piece.process.is_empty());
            }
        }
    }
}
