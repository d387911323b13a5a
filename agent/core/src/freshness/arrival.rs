//! The question of `lagline wait`.

use super::is_left_out;
use crate::types::finding::FindingCode;
use crate::types::status::Status;
use crate::types::time::Time;
use crate::view::{PipelineView, SignView, StreamView};

impl PipelineView {
    /// If all that was written before `as_of` is committed, the time through which that is proven. Otherwise why not.
    pub fn has_arrived(&self, stream: Option<&str>, as_of: Time) -> Result<Time, String> {
        if let Some(sign) = self.integrity.signs.iter().find(|sign| self.casts_doubt(sign, stream)) {
            let then = if sign.standing { "" } else { " Then run `lagline acknowledge`." };
            return Err(format!("records may be lost. {}. {}{then}", sign.summary(), sign.remedy));
        }
        let is_wanted = |table: &str| stream.is_none_or(|name| is_table_of(&self.streams, table, name));
        if let Some(found) = self.comparisons.iter().find(|it| it.verdict.is_trouble() && is_wanted(&it.table)) {
            return Err(format!("rows differ. {}", found.summary()));
        }
        let through = match stream.filter(|_| !self.streams.is_empty()) {
            None => self.committed_through,
            Some(name) => {
                let named = self.streams.iter().filter(|stream| stream.is_named(name));
                named
                    .map(|stream| stream.committed_through)
                    .min()
                    .ok_or(format!("it has shown no stream named {name}"))?
            }
        };
        through.filter(|through| *through >= as_of).ok_or_else(|| {
            let known =
                through.map_or("nothing is proven yet".to_owned(), |it| it.format("it has all up to %F %T UTC"));
            format!("{known}, and {}", self.obstacle(stream, through.is_some()))
        })
    }

    fn obstacle(&self, wanted: Option<&str>, has_proof: bool) -> String {
        let holds_back = |stream: &&StreamView| match wanted {
            None => is_left_out(stream),
            Some(name) => stream.is_named(name) && stream.coverage.is_some_and(|it| it.missed_runs > 0),
        };
        let last_run = self.runs.as_ref().and_then(|runs| runs.last.as_ref());
        let is_well = matches!(self.status, Status::Ok | Status::Idle);
        if !has_proof && self.findings.iter().any(|it| it.code == FindingCode::PeerUnheard.as_str()) {
            "an agent of the cluster does not answer; `lagline status` names it".to_owned()
        } else if let Some(stream) = self.streams.iter().find(holds_back) {
            let advice = if wanted.is_none() { ". If that is meant, run `lagline acknowledge`" } else { "" };
            format!("its last run has not covered {}{advice}", stream.full_name())
        } else if last_run.is_some_and(|run| run.start.is_none()) {
            "its last run has not said when it began".to_owned()
        } else if !has_proof && is_well && self.runs.is_none() && self.lines > 0 {
            "that takes a heartbeat, a position, a lag or a completed run, since commits do not show what is left"
                .to_owned()
        } else {
            format!("it is {}: {}", self.status, self.status_reason)
        }
    }

    pub fn withhold_polled_proofs(&mut self) {
        if let Some(through) = &mut self.proofs.by_polls {
            *through = Time::UNKNOWN;
            self.withhold_proofs();
        }
    }

    pub(crate) fn withhold_proofs(&mut self) {
        self.committed_through = None;
        self.streams.iter_mut().for_each(|stream| stream.committed_through = None);
    }

    /// A loss is often noticed long after its records were written, so its time clears nothing.
    fn casts_doubt(&self, sign: &SignView, stream: Option<&str>) -> bool {
        let is_of_another = |(subject, wanted): (&str, &str)| {
            self.streams.iter().any(|stream| stream.is_named(subject) && !stream.is_named(wanted))
        };
        !sign.subject.as_deref().zip(stream).is_some_and(is_of_another)
    }
}

/// `table` has its schema, if there is one. A stream may be asked for by the table's name or by its own.
fn is_table_of(streams: &[StreamView], table: &str, wanted: &str) -> bool {
    let (schema, name) = table.split_once('.').map_or((None, table), |(schema, name)| (Some(schema), name));
    table == wanted
        || table.ends_with(&format!(".{wanted}"))
        || streams.iter().any(|stream| stream.is_named(wanted) && stream.is_table(schema, name))
}

#[test]
fn a_table_is_found_by_its_taps_name_for_it() {
    let streams = ["public-orders", "public-users"].map(|name| StreamView { name: name.into(), ..Default::default() });
    let asked = ["orders", "public.orders", "public-orders", "public-users", "ders"];
    assert_eq!(asked.map(|name| is_table_of(&streams, "public.orders", name)), [true, true, true, false, false]);
}
