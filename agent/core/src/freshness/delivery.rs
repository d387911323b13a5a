//! What lagline's other witnesses prove of a pipeline, as the fence of a comparison of its rows.

use crate::types::status::Outcome;
use crate::types::time::Time;
use crate::view::PipelineView;

/// How its rows travel, as far as is seen.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Route {
    /// Whatever has been acknowledged may yet have further to go.
    #[default]
    Unknown,
    Runs,
    /// Both the way to a broker and the way from it are watched.
    Broker,
    HalfOfBroker,
}

#[derive(Clone, Debug, Default)]
pub struct Delivery {
    pub route: Route,
    /// The runs that have ended.
    pub loads: u64,
    /// It is unknown while a table may be half loaded.
    through: Time,
    /// The streams that the last run has not covered.
    left_behind: Vec<(String, Time)>,
}

impl Delivery {
    /// `is_job` is for a pipeline whose first run has yet to complete.
    pub(crate) fn of(view: &PipelineView, sees_both_legs: bool, is_job: bool) -> Delivery {
        let through = view.committed_through.unwrap_or_default();
        if view.proofs.has_broker {
            let route = if sees_both_legs { Route::Broker } else { Route::HalfOfBroker };
            return Delivery { route, through, ..Delivery::default() };
        }
        let Some(runs) = view.runs.as_ref().filter(|runs| is_job || runs.completed > 0) else {
            return Delivery { through, ..Delivery::default() };
        };
        let has_completed = runs.last.as_ref().is_some_and(|run| run.outcome == Some(Outcome::Completed));
        let missed =
            view.streams.iter().filter(|stream| stream.coverage.is_some_and(|it| it.announced && it.missed_runs > 0));
        Delivery {
            route: Route::Runs,
            loads: [runs.completed, runs.failed, runs.cancelled].into_iter().fold(0, u64::saturating_add),
            through: if has_completed && runs.current.is_none() { view.proofs.by_runs } else { Time::UNKNOWN },
            left_behind: missed.map(|it| (it.name.clone(), it.committed_through.unwrap_or_default())).collect(),
        }
    }

    /// The destination has all that was written to a table before this moment.
    pub fn through(&self, table: &str) -> Time {
        // Wider than `StreamView::is_table`: a tap may put anything before the name, and a miss would accuse rows.
        let is_its =
            |stream: &str| stream.strip_suffix(table).is_some_and(|it| it.is_empty() || it.ends_with(['-', '.']));
        self.left_behind.iter().filter(|(stream, _)| is_its(stream)).map(|(_, at)| *at).fold(self.through, Ord::min)
    }
}
