//! Integrity in the report.

use serde::{Deserialize, Serialize};

use super::MAX_SIGNS;
use crate::compare::view::{Comparison, RowVerdict};
use crate::types::finding::Finding;
use crate::types::loss::Sign;
use crate::types::time::Time;
use crate::types::words::counted;

/// From the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum IntegrityState {
    Differs,
    Suspect,
    Unchecked,
    Verified,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Integrity {
    pub state: IntegrityState,
    pub reason: String,
    /// From when records may be lost, if that is known of every sign, or when rows were first seen to differ.
    pub since: Option<Time>,
    /// Oldest first.
    pub signs: Vec<SignView>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SignView {
    pub code: String,
    pub subject: Option<String>,
    pub since: Option<Time>,
    pub records: Option<u64>,
    /// Its fault goes on, so it cannot be acknowledged.
    pub standing: bool,
    pub harm: String,
    pub remedy: String,
}

impl IntegrityState {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

impl Default for Integrity {
    fn default() -> Integrity {
        Integrity::of(Vec::new(), &[])
    }
}

impl Integrity {
    /// Of signs with the same code and subject, a standing one is shown, and then the oldest.
    pub(crate) fn of(signs: Vec<SignView>, comparisons: &[Comparison]) -> Integrity {
        let by_signs = Integrity::of_signs(signs);
        let Some(worst) = comparisons.iter().min_by_key(|it| (it.verdict, it.recent)) else { return by_signs };
        let alike = comparisons.iter().filter(|it| (it.verdict, it.recent) == (worst.verdict, worst.recent));
        let (count, since) = (alike.clone().count() as u64, alike.filter_map(|it| it.since).min());
        let others =
            if count > 1 { format!(" So it is with {}.", counted(count - 1, "more table")) } else { String::new() };
        let (state, reason) = match worst.verdict {
            RowVerdict::Differs => (IntegrityState::Differs, format!("In {}.{others}", worst.summary())),
            _ if !by_signs.signs.is_empty() => return by_signs,
            RowVerdict::Overdue => (IntegrityState::Suspect, format!("In {}.{others}", worst.summary())),
            RowVerdict::Unknown => (IntegrityState::Unchecked, format!("Nothing vouches for {}.", worst.summary())),
            RowVerdict::Matches if !worst.recent => {
                (IntegrityState::Unchecked, format!("The last comparison of {} is too long ago.", worst.table))
            }
            RowVerdict::Matches => {
                (IntegrityState::Verified, format!("{} matched in the last pass.", counted(count, "table")))
            }
        };
        Integrity { state, reason, since, signs: by_signs.signs }
    }

    fn of_signs(mut signs: Vec<SignView>) -> Integrity {
        signs.sort_by(|a, b| {
            (&a.code, &a.subject, b.standing, a.since).cmp(&(&b.code, &b.subject, a.standing, b.since))
        });
        signs.dedup_by(|a, b| (&a.code, &a.subject) == (&b.code, &b.subject));
        signs.sort_by_key(|sign| sign.since);
        let (state, reason) = match &signs[..] {
            [] => (IntegrityState::Unchecked, "No loss has left a sign, and nothing has compared the rows.".to_owned()),
            [only] => (IntegrityState::Suspect, format!("{}.", only.summary())),
            [first, rest @ ..] => {
                let others = counted(rest.len() as u64, "more sign");
                (IntegrityState::Suspect, format!("{}, and it shows {others}.", first.summary()))
            }
        };
        // One of each kind stays, since each kind has an alert of its own.
        let mut kept: Vec<SignView> = Vec::new();
        for sign in signs {
            if kept.len() < MAX_SIGNS || kept.iter().all(|known| known.code != sign.code) {
                kept.push(sign);
            }
        }
        Integrity { state, reason, since: kept.first().and_then(|sign| sign.since), signs: kept }
    }

    pub fn is_trouble(&self) -> bool {
        self.state <= IntegrityState::Suspect
    }

    /// Whether a finding only repeats one of the signs.
    pub fn tells(&self, finding: &Finding) -> bool {
        self.signs.iter().any(|sign| sign.finding() == *finding)
    }
}

impl SignView {
    pub(crate) fn of(sign: &Sign, standing: bool) -> SignView {
        SignView {
            code: sign.loss.as_str().to_owned(),
            subject: Some(sign.subject.clone()).filter(|subject| !subject.is_empty()),
            since: sign.since.wall(),
            records: sign.records,
            standing,
            harm: sign.loss.harm().to_owned(),
            remedy: sign.loss.remedy().to_owned(),
        }
    }

    /// `The destination rejected records (orders, 3 records, from 2026-12-25 15:22:02 UTC)`.
    pub fn summary(&self) -> String {
        let records = self.records.map(|count| counted(count, "record"));
        let since = self.since.map_or("at a time that is not known".to_owned(), |it| it.format("from %F %T UTC"));
        let facts: Vec<String> = self.subject.iter().cloned().chain(records).chain([since]).collect();
        format!("{} ({})", self.harm, facts.join(", "))
    }

    pub(crate) fn finding(&self) -> Finding {
        Finding {
            code: self.code.clone(),
            subject: self.subject.clone().unwrap_or_else(|| "integrity".to_owned()),
            message: format!("{}. {}", self.summary(), self.remedy),
        }
    }
}
