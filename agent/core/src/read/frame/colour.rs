//! ANSI colour codes, which some programs print even into a pipe.

pub(super) const ESCAPE: u8 = 0x1b;

/// `line` without its colour codes, built in `scratch` if it has any.
#[inline(always)]
pub(crate) fn strip<'a>(line: &'a [u8], scratch: &'a mut Vec<u8>) -> &'a [u8] {
    // JSON cannot hold a raw escape byte, so the common case needs no search.
    let is_plain = line.starts_with(b"{\"") || memchr::memchr(ESCAPE, line).is_none();
    if is_plain { line } else { copy_without_codes(line, scratch) }
}

pub(super) fn copy_without_codes<'a>(line: &[u8], scratch: &'a mut Vec<u8>) -> &'a [u8] {
    scratch.clear();
    let mut rest = line;
    while let Some(at) = memchr::memchr(ESCAPE, rest) {
        scratch.extend_from_slice(&rest[..at]);
        rest = after_code(&rest[at..]).unwrap_or(&rest[at + 1..]);
    }
    scratch.extend_from_slice(rest);
    scratch
}

pub(super) fn skip_codes(mut text: &[u8]) -> &[u8] {
    while let Some(rest) = after_code(text) {
        text = rest;
    }
    text
}

fn after_code(text: &[u8]) -> Option<&[u8]> {
    let parameters = text.strip_prefix(&[ESCAPE, b'['])?;
    let end = parameters.iter().position(|byte| !matches!(byte, b'0'..=b'9' | b';' | b'?'))?;
    parameters.get(end + 1..)
}
