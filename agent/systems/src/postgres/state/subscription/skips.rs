//! Notices a skipped transaction. The position to skip shows only until the worker's next start, which is often too
//! short for a poll. But setting it and clearing it are two updates of the catalog, and the server counts those.

use std::collections::BTreeMap;

use lagline_core::{Time, rise};
use serde::{Deserialize, Serialize};

use super::sample::SubscriptionSample;

const UPDATES_OF_A_SKIP: i64 = 2;

/// What the last poll of one server has found.
#[derive(Default)]
pub struct UpdateCounter {
    history: u64,
    count: u64,
    /// By database and subscription.
    settings: BTreeMap<(String, String), i64>,
}

impl UpdateCounter {
    pub fn explain(&mut self, all: &mut [SubscriptionSample], history: u64) {
        let count = all.first().map_or(0, |any| any.catalog_updates);
        let settings: BTreeMap<_, _> =
            all.iter().map(|it| ((it.database.clone(), it.name.clone()), it.settings)).collect();
        if self.history == history && !self.settings.is_empty() {
            let changed = settings.iter().filter(|(key, now)| self.settings.get(key).is_some_and(|then| then != *now));
            let unexplained = 0_i64.saturating_add_unsigned(count.saturating_sub(self.count)) - changed.count() as i64;
            all.iter_mut().for_each(|subscription| subscription.unexplained_updates = unexplained);
        }
        *self = UpdateCounter { history, count, settings };
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SkipWatch {
    /// The last poll before its trouble.
    sound_at: Time,
    errors: u64,
    /// Since just before it was last seen to be stuck.
    unexplained_updates: i64,
    was_told_to: bool,
}

impl SkipWatch {
    /// The moment from which it has yet to decide whether anything was skipped.
    pub fn undecided_since(&self) -> Option<Time> {
        (self.errors > 0 || self.was_told_to).then_some(self.sound_at)
    }

    /// `has_lasted` says that its worker has got past whatever it failed on. If that was skipped, returns from when it is.
    pub fn observe(
        &mut self,
        before: &SubscriptionSample,
        found: &SubscriptionSample,
        has_lasted: bool,
        now: Time,
    ) -> Option<Time> {
        let was_disabled = !before.enabled && before.disables_on_error && before.apply_errors > 0;
        let errors = rise(before.apply_errors, found.apply_errors) + u64::from(was_disabled);
        if errors > 0 {
            (self.errors, self.unexplained_updates) = (self.errors.saturating_add(errors), 0);
        }
        self.unexplained_updates = self.unexplained_updates.saturating_add(found.unexplained_updates);
        self.was_told_to |= before.is_skipping;
        if !has_lasted || errors > 0 || found.is_skipping {
            return None;
        }
        // One error is what a publisher's restart costs.
        let SkipWatch { sound_at, errors, unexplained_updates, was_told_to } =
            std::mem::replace(self, SkipWatch { sound_at: now, ..SkipWatch::default() });
        (was_told_to || errors > 1 && unexplained_updates >= UPDATES_OF_A_SKIP).then_some(sound_at)
    }
}

#[test]
fn a_skip_shows_even_if_no_poll_finds_its_position() {
    // Each step is a poll: e is an error, d disabled, k a position to skip, L a lasting worker, and each u an update.
    for (story, expected) in [
        ("L e e e L", false),
        ("L e e euu - L", true),
        ("L e e eu u L", true),
        ("L e e eku u L", true),
        ("L e e du d u - L", false),
        ("L e e euu e e L", false),
        ("L edu d uuu - L", true),
        ("L edu d u - L", false),
        ("L e uuu - L", false),
        ("L uu - L", false),
    ] {
        let (mut counter, mut watch, mut has_skipped) = (UpdateCounter::default(), SkipWatch::default(), false);
        let mut before =
            SubscriptionSample { enabled: true, disables_on_error: story.contains("edu"), ..Default::default() };
        for step in story.split(' ') {
            let mut found = [SubscriptionSample {
                enabled: !step.contains('d'),
                is_skipping: step.contains('k'),
                settings: step.find(['d', 'k']).map_or(0, |_| 1),
                apply_errors: before.apply_errors + u64::from(step.contains('e')),
                catalog_updates: before.catalog_updates + step.matches('u').count() as u64,
                ..before.clone()
            }];
            counter.explain(&mut found, 0);
            has_skipped |= watch.observe(&before, &found[0], step == "L", Time::UNKNOWN).is_some();
            [before] = found;
        }
        assert_eq!(has_skipped, expected, "{story}");
    }
}
