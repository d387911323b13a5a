//! One opinion from those on different parts of a pipeline, all of which have to work. Here a part that is unknown
//! makes a healthy whole unknown, and its lag a lower bound. Between witnesses of the same part, it says nothing.

use std::time::Duration;

use super::basis::Basis;
use super::legs::Arrivals;
use super::opinion::{Opinion, Sight, Stretch};
use crate::lag::Reading;
use crate::types::status::Status;
use crate::types::time::Time;

/// Parts that stand side by side, such as two slots: the worst status and the greatest lag. Of equals, the first
/// gives the reason, and the first that has one the cause. `None` if there is no part.
pub fn side_by_side(parts: &[Opinion]) -> Option<Opinion> {
    let is_receiver = |part: &Opinion| part.stretch == Stretch::AtDestination;
    let says_nothing = |part: &Opinion| is_receiver(part) && part.status == Status::Unknown;
    let worst = parts.iter().min_by_key(|part| (part.is_vacant(), says_nothing(part), part.status))?;
    let present = || parts.iter().filter(|part| part.is_vacant() == worst.is_vacant());
    let greatest = present().filter(|part| part.lag.lag.is_some()).max_by_key(|part| part.lag.lag);
    let unseen = present().filter(|part| part.lag.lag.is_none() && !is_receiver(part)).min_by_key(|part| part.status);
    let of_all = |ground: fn(Basis) -> bool| present().all(|part| ground(part.basis));
    Some(Opinion {
        cause: present().filter(|part| part.status == worst.status).find_map(|part| part.cause.clone()),
        lag: match (greatest, unseen) {
            (Some(seen), Some(unseen)) => partial_lag(seen, unseen, "the lag of one part; another's is unknown"),
            (only, unseen) => only.or(unseen).unwrap_or(worst).lag,
        },
        slack: present().map(|part| part.slack).max().unwrap_or_default(),
        awaits_delivery: await_delivery(parts),
        stretch: present().find(|part| is_receiver(worst) && !is_receiver(part)).unwrap_or(worst).stretch,
        sight: match worst.sight {
            Sight::Drained if present().any(|part| part.sight != Sight::Drained) => Sight::Clear,
            sight => sight,
        },
        // One part's snapshot, or its sight of a consumer, must not vouch for another.
        basis: Basis {
            consumer: of_all(|basis| basis.consumer),
            snapshot: of_all(|basis| basis.snapshot),
            runs: of_all(|basis| basis.runs),
            presumed: is_only_presumed(worst, present()),
            ..worst.basis
        },
        ..worst.clone()
    })
}

/// Whether one of them awaits a delivery, and none sees one.
pub(super) fn await_delivery(opinions: &[Opinion]) -> bool {
    let delivers = |it: &Opinion| it.status.is_at_work() && it.status != Status::Idle && !it.awaits_delivery;
    opinions.iter().any(|it| it.awaits_delivery) && !opinions.iter().any(delivers)
}

/// Adds to a connector's opinion that of the source which it reads. The source knows better what has yet to be read,
/// but takes for lag whatever the connector has no reason to confirm.
pub(super) fn fed_by(connector: &Opinion, source: &Opinion) -> Opinion {
    if connector.basis.snapshot && source.status != Status::Failed {
        return connector.clone();
    }
    for (part, other) in [(connector, source), (source, connector)] {
        if other.claim().is_overruled_among(&[part.claim()]) {
            return Opinion { stretch: connector.stretch, basis: Basis { slot: false, ..part.basis }, ..part.clone() };
        }
    }
    if [connector, source].iter().all(|part| part.status == Status::Unknown && part.sight == Sight::Drained) {
        let reason = "the connector has received all that its source has written, and has nothing in flight";
        let lag = Reading::interpolated(Duration::ZERO, reason);
        return Opinion { status: Status::Idle, reason: reason.to_owned(), lag, ..connector.clone() };
    }
    // The source takes each write for a sign of load, whoever it is meant for.
    let rank = |part: &&Opinion| (part.status == Status::Unknown, part.status.min(Status::Ok));
    let worse = std::cmp::min_by_key(connector, source, rank);
    let is_further =
        |theirs: Duration| connector.lag.figure().is_none_or(|ours| theirs > ours.saturating_add(source.resolution));
    Opinion {
        lag: if source.lag.lag.is_some_and(is_further) { source.lag } else { connector.lag },
        stretch: connector.stretch,
        basis: Basis { slot: false, presumed: is_only_presumed(worse, [connector, source]), ..worse.basis },
        ..worse.clone()
    }
}

/// The way to a broker and the way from it: the worse status, and the age of the oldest change that has not come
/// through both.
pub(super) fn end_to_end(upstream: &Opinion, sink: &Opinion, arrivals: &Arrivals, now: Time) -> Opinion {
    let worse = std::cmp::min_by_key(upstream, sink, |part| part.status);
    // What the source has sent since its outage may be later than the sink's last poll.
    let is_on_its_way =
        arrivals.have_just_resumed(now) && upstream.status != Status::Idle && sink.status == Status::Idle;
    Opinion {
        awaits_delivery: sink.awaits_delivery || is_on_its_way,
        lag: lag_through(upstream, sink, arrivals, now),
        slope: [upstream.slope, sink.slope].into_iter().flatten().max_by(f64::total_cmp),
        resolution: upstream.resolution + sink.resolution,
        streams: upstream.streams && sink.streams,
        slack: upstream.slack + sink.slack,
        sight: if upstream.is_blind() || sink.is_blind() { Sight::Blind } else { Sight::Clear },
        basis: Basis {
            slot: false,
            consumer: upstream.basis.consumer && sink.status != Status::Unknown,
            presumed: is_only_presumed(worse, [upstream, sink]),
            ..worse.basis
        },
        ..worse.clone()
    }
}

/// Trouble that was seen in one part must not be overruled along with what is presumed of another.
fn is_only_presumed<'o>(worst: &Opinion, parts: impl IntoIterator<Item = &'o Opinion>) -> bool {
    worst.basis.presumed && parts.into_iter().all(|part| part.basis.presumed || !part.status.is_trouble())
}

fn lag_through(upstream: &Opinion, sink: &Opinion, arrivals: &Arrivals, now: Time) -> Reading {
    let (Some(to_broker), Some(in_broker)) = (upstream.lag.lag, sink.lag.lag) else {
        let (seen, unseen) = if upstream.lag.lag.is_some() { (upstream, sink) } else { (sink, upstream) };
        return partial_lag(seen, unseen, "the lag of one leg; another's is unknown");
    };
    let on_arrival = arrivals.age_of_oldest(in_broker, now);
    let through_sink = in_broker.saturating_add(on_arrival.unwrap_or_default());
    if in_broker.is_zero() || to_broker >= through_sink {
        return upstream.lag;
    }
    if on_arrival.is_none() {
        let reason = "the time that the oldest record has waited for the sink; its age on arrival is unknown";
        return Reading::at_least(in_broker, reason);
    }
    let quality = upstream.lag.quality.max(sink.lag.quality);
    let reason = "the age of the oldest change that the sink has not committed, from end to end";
    Reading { lag: Some(through_sink), quality, reason }
}

/// One part's lag is no figure for the whole while another's is unknown.
fn partial_lag(seen: &Opinion, unseen: &Opinion, reason: &'static str) -> Reading {
    // Trouble in the part that cannot be seen is better told by the last lag that was known.
    let is_telling = seen.status.is_trouble() || !(unseen.is_blind() || unseen.status.is_down());
    let figure = seen.lag.figure().filter(|lag| is_telling && !lag.is_zero());
    figure.map_or(unseen.lag, |lag| Reading::at_least(lag, reason))
}
