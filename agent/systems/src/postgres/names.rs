//! Equal names on unrelated servers are different things. One keeps the plain name, and the others' pipelines are
//! called `name@host:port`.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use lagline_core::{PipelineId, Time};

use super::cluster::is_of_cluster;
use super::found::Poll;
use super::state::{Kind, Slots};
use crate::polling::InputStates;

/// Of two that are found within this time, the address decides, so that a fresh agent gives the same names each time.
const AT_ONCE: Duration = Duration::from_secs(60);
/// A subscription's position must be this many times nearer to one slot than to any other.
const NEARER: u64 = 16;

/// Who held each plain name before a poll.
pub struct Names<'a> {
    poll: &'a Poll<'a>,
    holders: BTreeMap<PipelineId, Vec<Holder>>,
}

/// One kind of thing in one entry's state of one pipeline.
struct Holder {
    kind: Kind,
    pipeline: PipelineId,
    entry: String,
    cluster: u64,
    /// It is of the cluster that was polled.
    is_ours: bool,
    since: Time,
    /// For a slot, from what it has confirmed to its server's head.
    positions: Option<RangeInclusive<u64>>,
    /// For a subscription, the cluster that its slot was shown to be in.
    publisher: Option<u64>,
}

impl<'a> Names<'a> {
    pub fn of(poll: &'a Poll<'a>, states: &InputStates<'_, Slots>) -> Names<'a> {
        let own = states.pipelines().filter_map(|id| Some((poll.entry, id, states.get(id)?)));
        let others = states.others().map(|other| (other.entry, other.pipeline, other.state));
        let mut holders: BTreeMap<PipelineId, Vec<Holder>> = BTreeMap::new();
        for (entry, pipeline, state) in own.chain(others.filter(|(.., state)| state.server().cluster != 0)) {
            let holder = |kind: Kind| Holder {
                kind,
                pipeline: pipeline.clone(),
                entry: entry.to_owned(),
                cluster: state.server().cluster,
                is_ours: entry == poll.entry || is_of_cluster(state, poll),
                since: state.naming.since.wall().unwrap_or(poll.now),
                positions: state.unconfirmed_positions(),
                publisher: state.naming.publisher.filter(|_| kind == Kind::Subscription),
            };
            holders.entry(state.plain_name(pipeline).clone()).or_default().extend(state.kinds().map(holder));
        }
        Names { poll, holders }
    }

    /// The pipeline of what would be called `plain`. A name that the config gives as a `pipeline` stays as it is.
    pub fn pipeline(&self, kind: Kind, plain: &PipelineId) -> PipelineId {
        if self.poll.input.gives_pipeline(plain) {
            return plain.clone();
        }
        let ours = || self.holders(plain, kind).filter(|holder| holder.is_ours);
        if let Some(holder) = ours().find(|holder| holder.pipeline != *plain) {
            return holder.pipeline.clone();
        }
        let since = ours().map(|holder| holder.since).min().unwrap_or(self.poll.now);
        let comes_first = |other: &Holder| match since.elapsed(other.since).max(other.since.elapsed(since)) {
            _ if other.publisher.is_some() && kind == Kind::Subscription => true,
            apart if apart <= AT_ONCE => other.entry.as_str() < self.poll.entry,
            _ => other.since < since,
        };
        // A slot and a subscription are the two ends of one pipeline.
        let clashes = |other: &Holder| other.kind == kind || [other.kind, kind].contains(&Kind::Standby);
        let mut rivals =
            self.holders.get(plain).into_iter().flatten().filter(|it| !it.is_ours && it.pipeline == *plain);
        if self.poll.listing.is_none() || !rivals.any(|other| clashes(other) && comes_first(other)) {
            return plain.clone();
        }
        let address = self.poll.entry.trim_start_matches("postgres:").replace('/', "-");
        format!("{plain}@{address}").parse().unwrap_or_else(|_| plain.clone())
    }

    /// A subscription goes with its slot. Also returns that slot's cluster, if it had to be told from others.
    pub fn of_subscription(&self, plain: &PipelineId, received: Option<u64>) -> (PipelineId, Option<u64>) {
        let slots = || self.holders(plain, Kind::Slot).filter(|_| !self.poll.input.gives_pipeline(plain));
        let subscriptions = || self.holders(plain, Kind::Subscription);
        let is_plain = slots().all(|slot| slot.pipeline == *plain) && subscriptions().all(|it| it.is_ours);
        let known = subscriptions().filter(|it| it.is_ours).find_map(|it| it.publisher);
        let publisher = known.or_else(|| nearest(slots(), received.filter(|_| !is_plain)?));
        let slot = slots().find(|slot| Some(slot.cluster) == publisher);
        (slot.map_or_else(|| self.pipeline(Kind::Subscription, plain), |slot| slot.pipeline.clone()), publisher)
    }

    fn holders(&self, plain: &PipelineId, kind: Kind) -> impl Iterator<Item = &Holder> + use<'_, 'a> {
        self.holders.get(plain).into_iter().flatten().filter(move |holder| holder.kind == kind)
    }
}

/// The cluster of the slot that a position is clearly of. A subscription's connection string would say, but only a
/// superuser may read it.
fn nearest<'h>(slots: impl Iterator<Item = &'h Holder>, position: u64) -> Option<u64> {
    let distance = |slot: &Holder| {
        let range = slot.positions.as_ref()?;
        Some((range.start().saturating_sub(position).max(position.saturating_sub(*range.end())), slot.cluster))
    };
    let mut distances: Vec<(u64, u64)> = slots.filter_map(distance).collect();
    distances.sort_unstable();
    let (least, cluster) = *distances.first()?;
    let next = distances.iter().find(|(_, other)| *other != cluster).map_or(1, |(distance, _)| *distance);
    (least.saturating_mul(NEARER) < next).then_some(cluster)
}
