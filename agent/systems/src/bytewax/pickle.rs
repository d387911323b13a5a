//! Recognises a pickled integer by its bytes. Unpickling runs code, so nothing else is ever looked into.

/// No longer pickle is an integer that fits.
pub const MAX_BYTES: usize = 24;

pub fn integer(pickle: &[u8]) -> Option<i64> {
    let [0x80, 2..=5, body @ .., b'.'] = pickle else { return None };
    // Protocol 4 puts all but the shortest pickles in a frame.
    let body = if let [0x95, _, _, _, _, _, _, _, _, framed @ ..] = body { framed } else { body };
    match *body {
        [b'K', byte] => Some(byte.into()),
        [b'M', low, high] => Some(u16::from_le_bytes([low, high]).into()),
        [b'J', a, b, c, d] => Some(i32::from_le_bytes([a, b, c, d]).into()),
        [0x8a, length, ref digits @ ..] if usize::from(length) == digits.len() => {
            let mut bytes = [if digits.last().is_some_and(|top| *top >= 0x80) { 0xff } else { 0 }; 8];
            bytes.get_mut(..digits.len())?.copy_from_slice(digits);
            Some(i64::from_le_bytes(bytes))
        }
        _ => None,
    }
}

#[test]
fn only_integers_are_read() {
    let framed = |body: &[u8]| [b"\x80\x04\x95", &(body.len() as u64 + 1).to_le_bytes()[..], body, b"."].concat();
    for (pickle, expected) in [
        (b"\x80\x04K\x07.".to_vec(), Some(7)),
        (framed(b"M\xf4\x01"), Some(500)),
        (framed(b"J\xfe\xff\xff\xff"), Some(-2)),
        (framed(b"\x8a\x05\x00\x00\x00\x80\x00"), Some(1 << 31)),
        (framed(b"\x8a\x05\x00\x00\x00\x00\xff"), Some(-(1 << 32))),
        (framed(b"\x8a\x09\x00\x00\x00\x00\x00\x00\x00\x00\x01"), None),
        (framed(b"K\x01K\x02\x86\x94"), None),
        (b"\x80\x04N.".to_vec(), None),
        (b"\x80\x04\x88.".to_vec(), None),
    ] {
        assert_eq!(integer(&pickle), expected, "{pickle:x?}");
    }
}
