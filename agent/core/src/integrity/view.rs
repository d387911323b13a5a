//! Integrity in the report.

use serde::{Deserialize, Serialize};

use super::MAX_SIGNS;
use crate::types::finding::Finding;
use crate::types::loss::Sign;
use crate::types::time::Time;
use crate::types::words::counted;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum IntegrityState {
    Suspect,
    Unchecked,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Integrity {
    pub state: IntegrityState,
    pub reason: String,
    /// From when records may be lost, if that is known of every sign.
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
        Integrity::of(Vec::new())
    }
}

impl Integrity {
    /// Of signs with the same code and subject, a standing one is shown, and then the oldest.
    pub(crate) fn of(mut signs: Vec<SignView>) -> Integrity {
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

    pub fn is_suspect(&self) -> bool {
        self.state == IntegrityState::Suspect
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
