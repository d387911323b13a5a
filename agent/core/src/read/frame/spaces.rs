//! No-break spaces, with which a page in a browser keeps its columns, and which stay in a log that is copied from it.

use std::borrow::Cow;

pub(crate) const HARD_SPACE: &[u8] = "\u{a0}".as_bytes();

pub(crate) fn has_hard_spaces(text: &[u8]) -> bool {
    memchr::memchr_iter(HARD_SPACE[0], text).any(|at| text[at..].starts_with(HARD_SPACE))
}

/// `text` with plain spaces.
pub(crate) fn without_hard_spaces(text: &[u8]) -> Cow<'_, [u8]> {
    if !has_hard_spaces(text) {
        return text.into();
    }
    let text = String::from_utf8_lossy(text);
    // Mostly one stands for a space. But where every space has one before it, the two stand for one.
    let is_doubled = text.split("\u{a0} ").all(|word| !word.contains([' ', '\u{a0}']));
    text.replace('\u{a0}', if is_doubled { "" } else { " " }).into_bytes().into()
}
