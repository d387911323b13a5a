//! Walks along a line 16 bytes at a time, over text that is expected and over values of the usual kinds.

use wide::{i8x16, u8x16};

use super::scan::{is, value_len};

const WINDOW: usize = 16;

/// A place in text that is at least one window long. After a step that fails, it is of no more use.
#[derive(Clone, Copy)]
pub(super) struct Walk<'a> {
    pub rest: &'a [u8],
    /// The text's last window, which stands in for a rest that is shorter than one.
    last: &'a [u8; WINDOW],
}

/// Text that a line is expected to have.
pub(super) struct Fixed {
    /// Its first window, and a bit for each byte that is past its end there.
    head: u8x16,
    spare: u32,
    text: Vec<u8>,
}

impl Fixed {
    pub fn new(text: &[u8]) -> Fixed {
        let head = u8x16::from_array(std::array::from_fn(|index| text.get(index).copied().unwrap_or(0)));
        Fixed { head, spare: u32::MAX << text.len().min(WINDOW), text: text.to_vec() }
    }

    #[inline(always)]
    fn starts(&self, window: &[u8; WINDOW]) -> bool {
        u8x16::from_array(*window).simd_eq(self.head).to_bitmask() | self.spare == u32::MAX
    }

    /// `text` has its length. A call to the library would push the windows out of the registers.
    #[inline(always)]
    fn equals_long(&self, text: &[u8]) -> bool {
        let mut windows = text.as_chunks::<WINDOW>().0.iter().zip(self.text.as_chunks::<WINDOW>().0);
        windows.all(|(theirs, ours)| theirs == ours) && text.last_chunk::<WINDOW>() == self.text.last_chunk()
    }
}

/// One comparison does, once the range has been moved to the top of the signed numbers.
#[inline(always)]
fn is_within(bytes: u8x16, first: u8, last: u8) -> u8x16 {
    let moved = bytes + u8x16::splat(i8::MAX.cast_unsigned().wrapping_sub(last));
    let moved = i8x16::from_array(moved.to_array().map(u8::cast_signed));
    let found = moved.simd_gt(i8x16::splat(i8::MAX - 1 - (last - first).cast_signed()));
    u8x16::from_array(found.to_array().map(i8::cast_unsigned))
}

impl<'a> Walk<'a> {
    #[inline(always)]
    pub fn of(text: &'a [u8]) -> Option<Walk<'a>> {
        Some(Walk { rest: text, last: text.last_chunk()? })
    }

    /// What it has passed since it stood at `earlier`.
    #[inline(always)]
    pub fn since(&self, earlier: &'a [u8]) -> &'a [u8] {
        &earlier[..earlier.len() - self.rest.len()]
    }

    /// The bits that `test` gives the bytes of a rest that is shorter than a window.
    #[inline(always)]
    fn last_marks(&self, test: impl Fn(u8x16) -> u8x16) -> u32 {
        // Or the compiler would try every test on it in advance, for each line.
        test(u8x16::from_array(*std::hint::black_box(self.last))).to_bitmask() << self.rest.len() >> WINDOW
    }

    /// Moves on to the first byte that passes `test`.
    #[inline(always)]
    fn seek(&mut self, test: impl Fn(u8x16) -> u8x16) -> Option<()> {
        let marks = loop {
            let Some((window, after)) = self.rest.split_first_chunk() else { break self.last_marks(test) };
            match test(u8x16::from_array(*window)).to_bitmask() {
                0 => self.rest = after,
                marks => break marks,
            }
        };
        self.rest = self.rest.get(marks.trailing_zeros() as usize..)?;
        Some(())
    }

    #[inline(always)]
    pub fn may_be_at(&self, fixed: &Fixed) -> bool {
        self.rest.first_chunk().is_some_and(|window| fixed.starts(window))
    }

    #[inline(always)]
    pub fn skip(&mut self, fixed: &Fixed) -> Option<()> {
        let (text, after) = self.rest.split_at_checked(fixed.text.len())?;
        let is_there = match self.rest.first_chunk() {
            Some(window) if text.len() <= WINDOW => fixed.starts(window),
            Some(_) => fixed.equals_long(text),
            None => text.iter().eq(&fixed.text),
        };
        self.rest = after;
        is_there.then_some(())
    }

    /// A number, `true`, `false` or `null`.
    #[inline(always)]
    pub fn skip_word(&mut self) -> Option<()> {
        let before = self.rest.len();
        self.seek(|bytes| !(is_within(bytes, b'-', b'9') | is_within(bytes, b'a', b'z')))?;
        (self.rest.len() < before).then_some(())
    }

    /// From just after its first quote. It fails at any of the `unwanted` bytes.
    #[inline(always)]
    pub fn skip_string<const N: usize>(&mut self, unwanted: [u8; N]) -> Option<()> {
        loop {
            self.seek(|bytes| {
                unwanted.iter().fold(is(bytes, b'"') | is(bytes, b'\\'), |all, it| all | is(bytes, *it))
            })?;
            match self.rest {
                [b'"', rest @ ..] => {
                    self.rest = rest;
                    return Some(());
                }
                [b'\\', escaped, rest @ ..] if !unwanted.contains(escaped) => self.rest = rest,
                _ => return None,
            }
        }
    }

    /// An object or an array.
    #[inline(always)]
    pub fn skip_nested(&mut self) -> Option<()> {
        let whole = self.rest;
        let [b'{' | b'[', inner @ ..] = whole else { return None };
        self.rest = inner;
        if self.skip_flat().is_none() {
            self.rest = whole.get(value_len(whole)?..)?;
        }
        Some(())
    }

    /// The rest of one that holds no bracket and no backslash, as most rows do.
    #[inline(always)]
    fn skip_flat(&mut self) -> Option<()> {
        // One bit tells `[\]` from `{|}`.
        let is_special = |bytes: u8x16| is_within(bytes | u8x16::splat(0x20), b'{', b'}');
        let is_quote = |bytes: u8x16| is(bytes, b'"');
        let mut passed_quotes = u8x16::splat(0);
        let (special, quotes) = loop {
            let Some((window, after)) = self.rest.split_first_chunk() else {
                break (self.last_marks(is_special), self.last_marks(is_quote));
            };
            let window = u8x16::from_array(*window);
            match is_special(window).to_bitmask() {
                0 => (self.rest, passed_quotes) = (after, passed_quotes ^ is_quote(window)),
                special => break (special, is_quote(window).to_bitmask()),
            }
        };
        let [b'}' | b']', rest @ ..] = self.rest.get(special.trailing_zeros() as usize..)? else { return None };
        self.rest = rest;
        // The bracket is outside a string if an even number of quotes precede it. XOR keeps that parity.
        let up_to_bracket = special ^ special.wrapping_sub(1);
        let quotes = passed_quotes.to_bitmask() ^ (quotes & up_to_bracket);
        quotes.count_ones().is_multiple_of(2).then_some(())
    }
}
