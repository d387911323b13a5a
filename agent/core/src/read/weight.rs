//! Estimates the memory of a value from its serde form, so that no decoder can hold anything that is not weighed.

use std::io;

use serde::Serialize;

/// What a struct or an entry of a map takes beyond its text, and what a list does.
const OBJECT_BYTES: usize = 128;
const LIST_BYTES: usize = 32;

struct Scale(usize);

impl io::Write for Scale {
    fn write(&mut self, token: &[u8]) -> io::Result<usize> {
        self.0 += match token {
            b"{" => OBJECT_BYTES,
            b"[" => LIST_BYTES,
            _ => token.len(),
        };
        Ok(token.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) fn weigh(value: &impl Serialize) -> usize {
    let mut scale = Scale(0);
    let written = serde_json::to_writer(&mut scale, value);
    debug_assert!(written.is_ok(), "{written:?}");
    scale.0
}
