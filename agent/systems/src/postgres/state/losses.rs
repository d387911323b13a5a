//! What a pipeline's slots and subscriptions may have lost, and what they are proven to have delivered.

use std::collections::BTreeMap;
use std::sync::Arc;

use lagline_core::{Absence, Finding, Freshness, Loss, Proof, Sign, Time, Update};

use super::{SlotFinding, Slots};
use crate::postgres::sample::SlotState;
use crate::postgres::sample::catalog::{Catalogs, Subscribed};

/// By the name of the slot. One has no tables while its subscriber is away, or has yet to be asked.
pub type Subscribers = BTreeMap<String, Option<Arc<Subscribed>>>;

/// Why the catalog of a database cannot be read.
#[derive(Debug)]
pub struct Unread {
    why: &'static str,
    absence: Absence,
}

impl Slots {
    /// Those whose databases are closed to lagline are left out, as if they were not polled.
    pub fn subscribers(&self, is_failing: bool) -> impl Iterator<Item = (String, Option<Arc<Subscribed>>)> {
        self.subscriptions.values().filter_map(move |subscription| {
            let sample = subscription.sample().filter(|sample| !self.unread.contains_key(&sample.database))?;
            Some((sample.slot.clone()?, subscription.subscribed.clone().filter(|_| !is_failing)))
        })
    }

    pub fn inspect(&mut self, catalogs: &Catalogs, subscribers: &Subscribers, update: &mut Update<'_>) {
        let catalog_of = |database: &str| catalogs.get(database)?.as_ref().ok();
        self.note_unread(catalogs, update.moment.now.unwrap_or_default());
        for subscription in self.subscriptions.values_mut() {
            let found = subscription.sample().and_then(|it| catalog_of(&it.database)?.subscriptions.get(&it.name));
            subscription.subscribed = found.cloned().or(subscription.subscribed.take());
        }
        for (name, slot) in &mut self.slots {
            let Some(catalog) = catalog_of(&slot.sample.database) else { continue };
            let past = slot.inspect(catalog, subscribers.get(name).map(Option::as_deref));
            past.into_iter().for_each(|sign| update.suspect(sign));
        }
    }

    fn note_unread(&mut self, catalogs: &Catalogs, now: Time) {
        let of_subscriptions = self.subscriptions.values().filter_map(|it| Some(&it.sample()?.database));
        let own: Vec<&String> = self.slots.values().map(|slot| &slot.sample.database).chain(of_subscriptions).collect();
        self.unread.retain(|database, _| own.contains(&database) && catalogs.get(database).is_none_or(Result::is_err));
        for (database, found) in catalogs.iter().filter(|(database, _)| own.contains(database)) {
            if let Err(why) = found {
                let unread = self.unread.entry(database.clone()).or_insert(Unread { why, absence: Absence::default() });
                unread.why = why;
                unread.absence.note(now);
            }
        }
    }

    pub(super) fn unread_catalogs(&self, now: Time) -> impl Iterator<Item = Finding> {
        self.unread.iter().filter(move |(_, unread)| unread.absence.is_proven(now)).map(|(database, unread)| {
            let message = format!(
                "A table that is left out of a publication or a subscription, and a slot that is advanced, leave no sign \
                here. lagline cannot read this database's catalog, because {}.",
                unread.why
            );
            Finding::new(SlotFinding::CatalogUnread, database, message)
        })
    }

    /// Those of faults that go on.
    pub(super) fn signs(&self) -> Vec<Sign> {
        let lost = self.slots.iter().filter(|(_, slot)| slot.sample.state == SlotState::Lost);
        let lost = lost.map(|(name, slot)| Sign::new(Loss::SlotLost, name, slot.delivered_through));
        lost.chain(self.slots.values().flat_map(|slot| slot.publications.signs())).collect()
    }

    pub fn filtered_tables(&self) -> impl Iterator<Item = String> {
        self.slots.values().flat_map(|slot| slot.publications.filtered.iter().cloned())
    }

    pub(super) fn proof(&self, at: Freshness) -> Proof {
        let nothing = Proof::committed(Time::UNKNOWN);
        // A standby's head is not the source's.
        let knows_head = !at.is_stale() && !self.sample.is_standby && !self.sample.lacks_head;
        let standbys =
            self.standbys.values().filter(|it| it.is_judged_here()).map(|it| Proof::committed(it.replayed_through()));
        let at_source =
            self.current().map(|slot| slot.proof()).chain(standbys).map(|it| if knows_head { it } else { nothing });
        // A subscriber cannot see its publisher's head, but knows best whether it has all of its tables.
        let copying = self.subscriptions.values().filter(|subscription| !subscription.is_copied()).map(|_| nothing);
        let is_unknown = self.sample.cluster == 0 && self.is_empty();
        let is_closed =
            |database: &str| self.unread.get(database).zip(at.now()).is_some_and(|(it, now)| it.absence.is_proven(now));
        let has_catalog = |database: &str| !database.is_empty() && !is_closed(database);
        let of_slots = self.current().map(|slot| slot.inspected(has_catalog(&slot.sample.database)));
        let of_subscriptions =
            self.subscriptions.values().filter(|_| !self.sample.is_standby).map(|it| Some(it.inspected()));
        let inspected = of_slots.chain(of_subscriptions).map(Proof::inspected);
        Proof::of_all(at_source.chain(copying).chain(is_unknown.then_some(nothing)).chain(inspected))
    }
}
