//! Rows of numbers as bytes, which are the same in memory and in a snapshot.
//!
//! Each number is given as its difference from the last in its column, in as few bytes as that needs.

const COLUMNS: usize = 9;

pub(super) struct Packer {
    bytes: Vec<u8>,
    last: [u64; COLUMNS],
}

pub(super) struct Unpacker<'b> {
    bytes: &'b [u8],
    last: [u64; COLUMNS],
}

impl Packer {
    pub fn with_capacity(bytes: usize) -> Packer {
        Packer { bytes: Vec::with_capacity(bytes), last: [0; COLUMNS] }
    }

    pub fn finish(self) -> Vec<u8> {
        self.bytes
    }

    /// It is not generic, so that it is compiled with this crate, for speed.
    pub fn put(&mut self, first_column: usize, numbers: &[u64]) {
        for (last, number) in self.last[first_column..].iter_mut().zip(numbers) {
            let step = number.wrapping_sub(std::mem::replace(last, *number)).cast_signed();
            // The sign goes last, and then each byte holds seven bits and says whether more follow.
            let mut rest = ((step << 1) ^ (step >> 63)).cast_unsigned();
            while rest >= 0x80 {
                self.bytes.push(rest as u8 | 0x80);
                rest >>= 7;
            }
            self.bytes.push(rest as u8);
        }
    }
}

impl<'b> Unpacker<'b> {
    pub fn new(bytes: &'b [u8]) -> Unpacker<'b> {
        Unpacker { bytes, last: [0; COLUMNS] }
    }

    pub fn bytes_left(&self) -> usize {
        self.bytes.len()
    }

    pub fn take<const N: usize>(&mut self, first_column: usize) -> Option<[u64; N]> {
        let columns = self.last[first_column..].first_chunk_mut::<N>()?;
        for last in columns.iter_mut() {
            let (mut step, mut shift) = (0, 0);
            loop {
                let byte = *self.bytes.split_off_first()?;
                step |= u64::from(byte & 0x7f).checked_shl(shift)?;
                shift += 7;
                if byte < 0x80 {
                    break;
                }
            }
            *last = last.wrapping_add((step >> 1) ^ 0_u64.wrapping_sub(step & 1));
        }
        Some(*columns)
    }
}
