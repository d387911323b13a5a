//! Finds the punctuation that stands outside strings, 64 bytes at a time. What lies between is never looked at.

use wide::u8x16;

use super::Raw;

const BLOCK: usize = 64;

/// Visits the members of the object that `text` starts with, and returns what follows it.
#[inline(always)]
pub(super) fn each_member<'a>(text: &'a [u8], mut visit: impl FnMut(&'a [u8], Raw<'a>)) -> Option<&'a [u8]> {
    let mut marks = Marks::new(text);
    let mut from = marks.next()?;
    if trimmed(text.get(..=from)?) != b"{" {
        return None;
    }
    let mut is_first = true;
    loop {
        let colon = marks.next()?;
        let [b'"', key @ .., b'"'] = trimmed(text.get(from + 1..colon)?) else {
            return (is_first && trimmed(text.get(from + 1..=colon)?) == b"}").then(|| &text[colon + 1..]);
        };
        from = marks.next()?;
        if matches!(text.get(from)?, b'{' | b'[') {
            marks.close()?;
            from = marks.next()?;
        }
        let value = trimmed(text.get(colon + 1..from)?);
        let end = *text.get(from)?;
        if text.get(colon) != Some(&b':') || value.is_empty() || end != b',' && end != b'}' {
            return None;
        }
        visit(key, Raw(value));
        if end == b'}' {
            return text.get(from + 1..);
        }
        is_first = false;
    }
}

/// The length of the object or array that `text` starts with, or `None` if it does not end there.
pub(crate) fn value_len(text: &[u8]) -> Option<usize> {
    let mut marks = Marks::new(text);
    marks.next().filter(|_| matches!(text, [b'{' | b'[', ..]))?;
    Some(marks.close()? + 1)
}

#[inline(always)]
fn trimmed(text: &[u8]) -> &[u8] {
    match text {
        [first, .., last] if *first > b' ' && *last > b' ' => text,
        _ => text.trim_ascii(),
    }
}

/// The places of brackets, commas and colons. Each mask has a bit for each byte of the current block.
struct Marks<'a> {
    text: &'a [u8],
    /// Where the current block ends.
    end: usize,
    /// Those that have not been given yet, and which of all are brackets.
    left: u64,
    brackets: u64,
    /// All ones if the block ends inside a string.
    in_string: u64,
    /// One if it ends in a backslash that escapes the next byte.
    escaping: u64,
}

impl<'a> Marks<'a> {
    #[inline(always)]
    fn new(text: &'a [u8]) -> Marks<'a> {
        Marks { text, end: 0, left: 0, brackets: 0, in_string: 0, escaping: 0 }
    }

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.left == 0 {
            self.advance()?;
        }
        let at = self.end - BLOCK + self.left.trailing_zeros() as usize;
        self.left &= self.left - 1;
        Some(at)
    }

    /// After an opening bracket: passes over all up to the one that closes it, and gives that one's place.
    #[inline(always)]
    fn close(&mut self) -> Option<usize> {
        let mut depth = 1_usize;
        loop {
            while self.left & self.brackets == 0 {
                self.advance()?;
            }
            let bit = (self.left & self.brackets).trailing_zeros();
            let at = self.end - BLOCK + bit as usize;
            self.left &= !1 << bit;
            depth = if matches!(self.text.get(at)?, b'{' | b'[') { depth + 1 } else { depth - 1 };
            if depth == 0 {
                return Some(at);
            }
        }
    }

    #[inline(always)]
    fn advance(&mut self) -> Option<()> {
        let rest = self.text.get(self.end..).filter(|rest| !rest.is_empty())?;
        let [mut quotes, backslashes, brackets, separators] = classify(self.text, rest);
        if backslashes | self.escaping != 0 {
            quotes &= !self.escaped(backslashes);
        }
        // Each bit becomes the parity of the quotes up to it.
        let inside =
            [1, 2, 4, 8, 16, 32].iter().fold(quotes, |parity, shift| parity ^ parity << shift) ^ self.in_string;
        self.in_string = (inside.cast_signed() >> 63).cast_unsigned();
        self.left = (brackets | separators) & !inside;
        self.brackets = brackets;
        self.end += BLOCK;
        Some(())
    }

    /// The bytes that a backslash takes the meaning from.
    #[inline(always)]
    fn escaped(&mut self, backslashes: u64) -> u64 {
        let mut escaped = std::mem::take(&mut self.escaping);
        let mut active = backslashes & !escaped;
        while active != 0 {
            let first = active & active.wrapping_neg();
            escaped |= first << 1;
            self.escaping = first >> 63;
            active &= !(first | first << 1);
        }
        escaped
    }
}

/// The quotes, backslashes, brackets and separators among the first 64 bytes of `rest`, which ends `text`.
#[inline(never)]
fn classify(text: &[u8], rest: &[u8]) -> [u64; 4] {
    let mut padded = [0; BLOCK];
    let (block, overlap) = match (rest.first_chunk::<BLOCK>(), text.last_chunk::<BLOCK>()) {
        (Some(block), _) => (block, 0),
        (None, Some(last)) => (last, BLOCK - rest.len()),
        (None, None) => {
            padded[..rest.len()].copy_from_slice(rest);
            (&padded, 0)
        }
    };
    let quarter = |index: usize| u8x16::from_array(block.as_chunks().0[index]);
    let a = quarter(0);
    let b = quarter(1);
    let c = quarter(2);
    let d = quarter(3);
    // Spelt out, since a loop here is not unrolled.
    macro_rules! mask {
        ($test:expr) => {{
            let bits = |bytes| u64::from(u8x16::to_bitmask($test(bytes)));
            (bits(a) | bits(b) << 16 | bits(c) << 32 | bits(d) << 48) >> overlap
        }};
    }
    let has_backslash = (is(a, b'\\') | is(b, b'\\') | is(c, b'\\') | is(d, b'\\')).to_bitmask() != 0;
    // This one bit is all that tells a square bracket from a curly one.
    let curled = |bytes: u8x16| bytes | u8x16::splat(0x20);
    [
        mask!(|bytes| is(bytes, b'"')),
        if has_backslash { mask!(|bytes| is(bytes, b'\\')) } else { 0 },
        mask!(|bytes| is(curled(bytes), b'{') | is(curled(bytes), b'}')),
        mask!(|bytes| is(bytes, b',') | is(bytes, b':')),
    ]
}

#[inline(always)]
pub(super) fn is(bytes: u8x16, wanted: u8) -> u8x16 {
    bytes.simd_eq(u8x16::splat(wanted))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn plain_marks(text: &[u8]) -> Vec<usize> {
        let mut in_string = false;
        let mut escaped = false;
        let is_mark = |at: &usize| {
            in_string ^= text[*at] == b'"' && !escaped;
            escaped = text[*at] == b'\\' && !escaped;
            !in_string && b"{}[],:".contains(&text[*at])
        };
        (0..text.len()).filter(is_mark).collect()
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(3000))]
        #[test]
        fn marks_are_those_of_a_scan_byte_by_byte(text in r#"([\\"{}\[\],:a;|é ]{0,9}|\\{0,70}|a{40,70}){0,8}"#) {
            let mut marks = Marks::new(text.as_bytes());
            prop_assert_eq!(std::iter::from_fn(|| marks.next()).collect::<Vec<_>>(), plain_marks(text.as_bytes()));
        }
    }
}
