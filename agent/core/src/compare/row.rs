//! A row, cut down to what it takes to compare it: its key, a digest of its values, and its version.

use jiff::RoundMode;
use smallvec::SmallVec;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::value::{Kind, Meaning};

/// The values of a row's key, each in its one spelling. It has no `Debug`, so that it cannot slip into a log.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(SmallVec<[u8; 24]>);

/// Some engines round a time to the digits that they keep, and some cut it off, so there is a hash for each.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Digest([u64; 2]);

pub struct Row {
    pub key: Key,
    pub(super) sighting: Sighting,
}

/// What one read found under one key.
#[derive(Clone)]
pub(super) struct Sighting {
    pub digest: Digest,
    /// It changes whenever the row is written, even back to the values that it had.
    pub version: Option<u64>,
    pub copies: u32,
    /// Empty unless it was read by column.
    pub columns: Box<[Digest]>,
}

/// One column at one end.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub kind: Kind,
    pub meaning: Meaning,
    /// What the destination stores in place of NULL, if it cannot hold that.
    pub null_as: Option<&'static str>,
}

/// Reads the cells of a key, then those of the values, and then perhaps a version.
pub struct RowReader<'a> {
    key: &'a [Field],
    values: &'a [Field],
    is_by_column: bool,
    decoded: Vec<u8>,
    spelt: Vec<u8>,
}

impl Key {
    fn push(&mut self, part: &[u8]) {
        self.0.extend_from_slice(&(part.len() as u32).to_be_bytes());
        self.0.extend_from_slice(part);
    }

    pub fn parts(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || {
            let (length, tail) = rest.split_first_chunk()?;
            let part;
            (part, rest) = tail.split_at_checked(u32::from_be_bytes(*length) as usize)?;
            Some(part)
        })
    }

    pub(super) fn size(&self) -> usize {
        self.0.len()
    }

    /// It tells a key from its neighbours, and is too short to tell what the key is.
    pub(super) fn checksum(&self) -> u32 {
        xxh3_64(&self.0) as u32
    }
}

impl Field {
    /// Whether a key in its one spelling finds the value that it was made from. A column with a type parses it.
    fn finds(&self, value: &[u8], spelt: &[u8]) -> bool {
        let is_padded_with = |pad: u8| value.strip_prefix(spelt).is_some_and(|rest| rest.iter().all(|it| *it == pad));
        match self.kind {
            kind if kind.is_binary() && self.meaning == Meaning::Uuid && value.len() == 16 => true,
            Kind::Text | Kind::Bytes | Kind::Hex => value == spelt,
            Kind::Char => is_padded_with(b' '),
            Kind::Fixed(_) => is_padded_with(0),
            _ => true,
        }
    }
}

impl Digest {
    pub fn agrees(self, other: Digest) -> bool {
        self.0[0] == other.0[0] || self.0[1] == other.0[1]
    }

    /// The order counts, so that values which have changed places are noticed.
    fn followed_by(self, next: Digest) -> Digest {
        Digest([0, 1].map(|nth| xxh3_64_with_seed(&next.0[nth].to_le_bytes(), self.0[nth])))
    }
}

impl Sighting {
    /// Adds another row with the same key. They may come in any order.
    pub fn add_copy(&mut self, copy: &Sighting) {
        self.digest = Digest([0, 1].map(|nth| self.digest.0[nth].wrapping_add(copy.digest.0[nth])));
        self.version = self.version.zip(copy.version).map(|(own, its)| own.wrapping_add(its));
        self.copies = self.copies.saturating_add(copy.copies);
    }
}

impl<'a> RowReader<'a> {
    pub fn new(key: &'a [Field], values: &'a [Field], is_by_column: bool) -> RowReader<'a> {
        RowReader { key, values, is_by_column, decoded: Vec::new(), spelt: Vec::new() }
    }

    /// It fails for a key by which the row could not be found again, since that row would seem to be missing.
    pub fn read<'c>(&mut self, mut cells: impl Iterator<Item = Option<&'c [u8]>>) -> Result<Row, &'static str> {
        let mut key = Key::default();
        for (field, cell) in self.key.iter().zip(&mut cells) {
            let value = decode(field.kind, cell.ok_or("a row's key is NULL")?, &mut self.decoded);
            field.meaning.spell(value, RoundMode::Trunc, &mut self.spelt);
            if !field.finds(value, &self.spelt) {
                return Err("its key is not spelt as the type at the other end would spell it");
            }
            key.push(&self.spelt);
        }
        let (mut digest, mut columns) = (Digest::default(), Vec::new());
        for (field, cell) in self.values.iter().zip(&mut cells) {
            let own = self.digest(field, cell);
            digest = digest.followed_by(own);
            columns.extend(self.is_by_column.then_some(own));
        }
        let version = cells.next().flatten().map(xxh3_64);
        Ok(Row { key, sighting: Sighting { digest, version, copies: 1, columns: columns.into() } })
    }

    fn digest(&mut self, field: &Field, cell: Option<&[u8]>) -> Digest {
        // MySQL's way of saying that there is no date, which loaders turn into NULL or copy to any engine as text.
        let is_no_date =
            |cell: &&[u8]| matches!(field.meaning, Meaning::Timestamp(_)) && cell.starts_with(b"0000-00-00");
        let cell = cell.filter(|cell| !is_no_date(cell));
        let Some(cell) = cell.or(field.null_as.map(str::as_bytes)) else { return Digest::default() };
        let value = decode(field.kind, cell, &mut self.decoded);
        let mut hash = |rounding| {
            field.meaning.spell(value, rounding, &mut self.spelt);
            xxh3_64(&self.spelt)
        };
        let cut = hash(RoundMode::Trunc);
        Digest([cut, if field.meaning.narrows() { hash(RoundMode::HalfExpand) } else { cut }])
    }
}

fn decode<'a>(kind: Kind, cell: &'a [u8], room: &'a mut Vec<u8>) -> &'a [u8] {
    let Some(digits) = cell.strip_prefix(b"\\x").filter(|_| kind == Kind::Hex) else { return cell };
    room.resize(digits.len() / 2, 0);
    if hex::decode_to_slice(digits, room).is_ok() { room } else { cell }
}

#[test]
fn values_agree_by_their_meaning() {
    use Kind::*;
    const SINGLE: Kind = Float { is_single: true };
    const DOUBLE: Kind = Float { is_single: false };
    const JSON: Kind = Json { is_typed: false };
    let id = "00112233-4455-6677-0809-0a0b0c0d0e0f";
    for (source, at_source, destination, at_destination, agrees) in [
        (Decimal, "1.50", Decimal, "1.5", true),
        (Decimal, "-0.00", Integer, "0", true),
        (Decimal, "5", Decimal, "-5", false),
        (Decimal, "2.10", Decimal, "2.90", false),
        (Decimal, "100", Text, "1E+2", true),
        (Decimal, "100", Integer, "1", false),
        (Decimal, "12345678901234567890123.1", Decimal, "12345678901234567890123.2", false),
        (Bool, "t", Integer, "1", true),
        (Bool, "f", Bool, "true", false),
        (DOUBLE, "1e+15", DOUBLE, "1000000000000000", true),
        (SINGLE, "0.1", DOUBLE, "0.10000000149011612", true),
        (DOUBLE, "0.1", DOUBLE, "0.10000000149011612", false),
        (DOUBLE, "-0", Decimal, "0", true),
        (DOUBLE, "NaN", DOUBLE, "-nan", true),
        (Timestamp(6), "2026-12-31 23:59:59.7+00", Timestamp(0), "2027-01-01 00:00:00", true),
        (Timestamp(6), "2026-12-31 23:59:59.7+00", Timestamp(0), "2026-12-31 23:59:59", true),
        (Timestamp(6), "2026-12-31 23:59:59.2+00", Timestamp(0), "2027-01-01 00:00:00", false),
        (Timestamp(6), "1960-01-01 01:00:00.126", Timestamp(2), "1960-01-01 01:00:00.13", true),
        (Timestamp(0), "2026-01-01 00:00:00", Timestamp(6), "2026-01-01 00:00:00.000001", false),
        (Timestamp(6), "2026-01-01 09:00:00+00", Text, "2026-01-01T10:00:00+01:00", true),
        (Timestamp(6), "infinity", Timestamp(6), "-infinity", false),
        (Date, "1960-01-01", Date, "1970-01-01", false),
        (Date, "2026-01-01", Timestamp(3), "2026-01-01T00:00:00.000Z", true),
        (Time(6), "10:00:00.5", Time(6), "10:00:00.500000", true),
        (Time(6), "10:00:00+01", Time(6), "10:00:00+02", false),
        (Char, "ab  ", Fixed(6), "ab\0\0\0\0", true),
        (Text, "ab ", Text, "ab", false),
        (Text, "007", Text, "7", false),
        (Hex, "\\x6162", Bytes, "ab", true),
        (Hex, "\\x616200", Fixed(3), "ab", true),
        (Uuid, id, Text, &id.to_uppercase(), true),
        (Uuid, id, Fixed(16), "\x00\x11\x22\x33\x44\x55\x66\x77\x08\x09\x0a\x0b\x0c\x0d\x0e\x0f", true),
        (JSON, r#"{"b": 1.0, "a": [null]}"#, Text, r#"{"a":[null],"b":1}"#, true),
        (JSON, r#"{"a": null}"#, JSON, "{}", false),
        (JSON, r#"{"a": null, "b": {"c": null}}"#, Json { is_typed: true }, "{}", true),
        (JSON, "[100000000000000000001]", JSON, "[100000000000000000002]", false),
        (JSON, r#"["2026-01-01T10:00:00+00:00"]"#, Json { is_typed: true }, r#"["2026-01-01T10:00:00.000Z"]"#, true),
        (JSON, r#"["2026-01-01T10:00:00+00:00"]"#, JSON, r#"["2026-01-01T10:00:00.000Z"]"#, false),
        (JSON, "[1, 23]", JSON, "[12, 3]", false),
        (JSON, "[1, 2]", JSON, "[2, 1]", false),
    ] {
        let digest = |kind, cell: &str| {
            let field = [Field { kind, meaning: Meaning::of(source, destination), null_as: None }];
            RowReader::new(&[], &field, false).read([Some(cell.as_bytes())].into_iter()).unwrap().sighting.digest
        };
        let found = digest(source, at_source).agrees(digest(destination, at_destination));
        assert_eq!(found, agrees, "{at_source} and {at_destination}");
    }
}

#[test]
fn nulls_and_the_places_of_values_count() {
    let fields = [Field { kind: Kind::Text, meaning: Meaning::Verbatim, null_as: None }; 2];
    let rows = [[Some("a"), None], [None, Some("a")], [Some("a"), Some("")], [Some(""), Some("a")], [None, None]];
    let digests = rows.map(|row| {
        let cells = row.into_iter().map(|cell| cell.map(str::as_bytes));
        RowReader::new(&[], &fields, false).read(cells).unwrap().sighting.digest
    });
    assert!(digests.iter().all(|one| digests.iter().filter(|other| one.agrees(**other)).count() == 1));
}

#[test]
fn a_key_that_its_one_spelling_would_not_find_is_refused() {
    let is_read = |kind, other, cell: &str| {
        let key = [Field { kind, meaning: Meaning::of(kind, other), null_as: None }];
        RowReader::new(&key, &[], false).read([Some(cell.as_bytes())].into_iter()).is_ok()
    };
    assert!(is_read(Kind::Char, Kind::Integer, "123  ") && is_read(Kind::Fixed(16), Kind::Uuid, "0123456789abcdef"));
    assert!(!is_read(Kind::Char, Kind::Integer, "00123") && !is_read(Kind::Char, Kind::Uuid, &"a".repeat(32)));
}
