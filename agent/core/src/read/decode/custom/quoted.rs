//! Keeps a regex from matching the data that a line quotes, as JSON or between quotation marks.

use regex::bytes::{Captures, Regex};

use crate::json;
use crate::read::keys::{self, KeyRole};

/// So many quotations with a match in them are passed over. Each may cost a search of the whole line.
const MAX_QUOTATIONS: usize = 16;

/// The first match that starts outside any quotation. `Err` has one that could be either quoted data or the program's
/// own words: in a quotation that is cut short, or after a word such as `row:`.
pub(super) fn find_outside<'t>(regex: &Regex, text: &'t [u8]) -> Option<Result<Captures<'t>, Captures<'t>>> {
    let mut walk = QuotationWalk { text, at: 0, is_logfmt: true, is_doubtful: false };
    for _ in 0..MAX_QUOTATIONS {
        let groups = regex.captures_at(text, walk.at)?;
        let start = groups.get(0)?.start();
        walk.go_to(start);
        if walk.at == start {
            return Some(if walk.is_doubtful { Err(groups) } else { Ok(groups) });
        }
    }
    None
}

struct QuotationWalk<'t> {
    text: &'t [u8],
    at: usize,
    /// Every word so far was a key with its value.
    is_logfmt: bool,
    is_doubtful: bool,
}

impl QuotationWalk<'_> {
    /// Stops at `place`, or after the quotation that holds it.
    fn go_to(&mut self, place: usize) {
        let mut word_start = self.at;
        while self.at <= place
            && let rest @ [byte, ..] = &self.text[self.at..]
        {
            let word = &self.text[word_start..self.at];
            let length = match byte {
                b'{' if json::starts_object(rest) => json::value_len(rest),
                // A rule may spell out the quotation that it wants.
                _ if self.at == place => return,
                b'"' | b'\'' | b'`' if may_open_quotation(word) => match quotation_len(rest) {
                    Some(length) if self.at + length > place && is_message_key(word) => {
                        self.is_doubtful |= !self.is_logfmt;
                        Some(1)
                    }
                    length => length,
                },
                b' ' | b'\t' => {
                    self.is_logfmt &= word.is_empty() || word.contains(&b'=');
                    self.is_doubtful |= word.strip_suffix(b":").is_some_and(keys::announces_data);
                    word_start = self.at + 1;
                    Some(1)
                }
                _ => Some(1),
            };
            let Some(length) = length else {
                (self.at, self.is_doubtful) = (place, true);
                return;
            };
            self.at += length;
        }
    }
}

/// Within a word, a mark is an apostrophe. But Python and SQL put a letter before some strings.
fn may_open_quotation(word: &[u8]) -> bool {
    let letters = word.rsplit(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric()).next().unwrap_or_default();
    matches!(letters, [] | [b'b' | b'u' | b'r' | b'E' | b'N'])
}

/// With both of its marks. `None` if it is never closed.
fn quotation_len(text: &[u8]) -> Option<usize> {
    let (mark, mut at) = (text[0], 1);
    loop {
        at += match *text.get(at..)? {
            [] => return None,
            [b'\\', ..] => 2,
            // A doubled mark stands for one, and a letter follows only an apostrophe.
            [first, next, ..] if first == mark && (next == mark || mark == b'\'' && next.is_ascii_alphabetic()) => 2,
            [first, ..] if first == mark => return Some(at + 1),
            _ => 1,
        };
    }
}

fn is_message_key(word: &[u8]) -> bool {
    let key = word.strip_suffix(b"=").and_then(|key| str::from_utf8(key).ok());
    matches!(key.and_then(keys::role), Some(KeyRole::Message(_)))
}
