//! A date, or a date with a time, as any engine prints it.

use jiff::SignedDuration;
use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;

/// In UTC.
pub fn parse_timestamp(value: &[u8]) -> Option<DateTime> {
    let pieces = Pieces::parse(value).ok()?;
    let offset = pieces.to_numeric_offset().map_or(0, |offset| offset.seconds());
    let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    local.checked_sub(SignedDuration::from_secs(offset.into())).ok()
}
