//! The order in which a line is offered to the decoders, to the general rules, and to the user's rules.

use std::borrow::Cow;

use super::decode::custom::{LineRule, RuleInput};
use super::decode::{Decoded, Decoder, Format};
use super::frame::{self, Line};
use super::keys::LogLevel;
use super::wrapping::{Tried, Wrapping};
use crate::types::time::Time;

#[derive(Clone, Copy)]
pub(super) enum LineReader<'a> {
    Decoders,
    /// The decoders, for a message whose own layout a log viewer has taken off.
    Message(LogLevel),
    /// Those of the config's `formats`, for these parts of the line.
    Rules(&'a [LineRule], &'a [RuleInput]),
}

/// For a line of which the decoders have made `first`. Returns whether any reader knew it, and if none did, the time
/// that its wrapping gives.
#[inline]
pub(super) fn try_others(
    line: Line<'_>,
    first: Tried,
    format: Format,
    rules: &[LineRule],
    decoder: &mut Decoder,
    wrapping: &mut Wrapping,
    mut read: impl FnMut(&mut Decoder, Line<'_>, LineReader<'_>) -> Tried,
) -> (Decoded, Option<Time>) {
    let Tried { mut known, mut has_events, .. } = first;
    // The framer leaves the no-break spaces in JSON, which may be data. By now it is known not to be.
    let may_have_any = line.text.trim_ascii_start().starts_with(b"{") && !decoder.saw_chatter();
    let text = if may_have_any { frame::without_hard_spaces(line.text) } else { line.text.into() };
    let is_changed = matches!(text, Cow::Owned(_));
    let line = if is_changed { line.around(&text) } else { line };
    if is_changed && known == Ok(false) {
        let tried = read(decoder, line, LineReader::Decoders);
        (known, has_events) = (tried.known, has_events || tried.has_events);
    }
    let mut time = None;
    // Any JSON could be a destination's state, so nothing is looked for within its lines.
    if matches!(known, Ok(false))
        && format != Format::Destination
        && wrapping.may_hide_text(line.text, has_events, decoder)
    {
        (known, time) = wrapping.search(line, format, &mut |line, level| {
            let tried = read(decoder, line, level.map_or(LineReader::Decoders, LineReader::Message));
            has_events |= tried.has_events;
            tried
        });
    }
    if !rules.is_empty() && !has_events {
        let (matched, stated) =
            wrapping.offer_to_rules(line, &mut |line, inputs| read(decoder, line, LineReader::Rules(rules, inputs)));
        known = if matched == Ok(false) { known } else { matched };
        time = time.or(stated);
    }
    (known, time)
}
