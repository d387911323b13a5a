//! A place in one server's binary log.

/// A file ends soon after 1 GiB, but holds its last transaction whole, however large.
const OFFSET_BITS: u32 = 36;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BinlogPosition {
    file: u64,
    offset: u64,
}

impl BinlogPosition {
    pub fn new(file: u64, offset: u64) -> BinlogPosition {
        BinlogPosition { file, offset }
    }

    /// `name` is such as `binlog.000003`.
    pub fn in_file(name: &str, offset: u64) -> Option<BinlogPosition> {
        Some(BinlogPosition::new(name.rsplit_once('.')?.1.parse().ok()?, offset))
    }

    pub fn file(self) -> u64 {
        self.file
    }

    pub fn offset(self) -> u64 {
        self.offset
    }

    /// It rises along the log. Between two files, its differences are not bytes.
    pub fn rank(self) -> u64 {
        self.file.saturating_mul(1 << OFFSET_BITS).saturating_add(self.offset)
    }
}

#[test]
fn a_later_file_ranks_higher_whatever_its_offset() {
    let rank = |(name, offset)| BinlogPosition::in_file(name, offset).map(BinlogPosition::rank);
    let ranks = [("", 4), ("db.1-bin.000009", 4), ("db.1-bin.000009", 5 << 30), ("db.1-bin.1000000", 4)].map(rank);
    assert!(ranks[0].is_none() && ranks.is_sorted_by(|a, b| a < b));
}
