//! How long a connection's schedule can leave between the starts of two syncs.

use std::time::Duration;

use chrono::{DateTime, Days, NaiveTime};
use croner::parser::{CronParser, Seconds};
use lagline_core::Time;
use serde::Deserialize;

/// Enough firings to cover a day for a schedule of every minute, and the months of several years.
const FIRINGS: usize = 2_500;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ConnectionSchedule {
    schedule_type: String,
    /// A Quartz expression, and then a time zone.
    cron_expression: Option<String>,
    /// Such as `Every 24 HOURS`.
    basic_timing: Option<String>,
}

impl ConnectionSchedule {
    /// `None` for a connection that is started by hand.
    pub fn text(&self) -> Option<&str> {
        match self.schedule_type.as_str() {
            "manual" | "" => None,
            "cron" => self.cron_expression.as_deref().or(Some("cron")),
            other => self.basic_timing.as_deref().or(Some(other)),
        }
    }

    pub fn longest_gap(&self, now: Time) -> Option<Duration> {
        let text = self.text()?;
        if self.schedule_type == "cron" { longest_cron_gap(text, now) } else { basic_period(text) }
    }
}

fn basic_period(text: &str) -> Option<Duration> {
    humantime::parse_duration(&text.to_lowercase().strip_prefix("every ")?.replace(' ', "")).ok()
}

/// It works on the zone's own clock, and allows an hour for a change of that clock.
fn longest_cron_gap(text: &str, now: Time) -> Option<Duration> {
    let parser =
        CronParser::builder().seconds(Seconds::Required).alternative_weekdays(true).sloppy_ranges(true).build();
    let (cron, zone) = match parser.parse(text) {
        Ok(cron) => (cron, "UTC"),
        Err(_) => text.rsplit_once(' ').and_then(|(text, zone)| Some((parser.parse(text).ok()?, zone)))?,
    };
    let start = DateTime::from_timestamp_nanos(now.nanos());
    let horizon = start + Duration::from_secs(3 * 366 * 86_400);
    let firings: Vec<_> = cron.iter_after(start).take(FIRINGS).take_while(|time| *time < horizon).collect();
    // A frequent schedule's firings end before the days that it leaves out, which each hold a midnight.
    let around_midnight = |day: u64| {
        let midnight = start.date_naive().checked_add_days(Days::new(day))?.and_time(NaiveTime::MIN).and_utc();
        Some(cron.find_next_occurrence(&midnight, true).ok()? - cron.find_previous_occurrence(&midnight, false).ok()?)
    };
    let across_days = (1..=366).take_while(|_| firings.len() == FIRINGS).map_while(around_midnight);
    let gap = firings.windows(2).map(|pair| pair[1] - pair[0]).chain(across_days).max()?.to_std().ok()?;
    let hour = Duration::from_secs(3600);
    Some(if zone == "UTC" || gap < hour { gap } else { gap + hour })
}

#[test]
fn a_schedule_gives_its_longest_gap() {
    let now = Time::parse(b"2026-12-25T12:00:00Z").unwrap();
    for (kind, text, hours) in [
        ("basic", "Every 24 HOURS", Some(24.0)),
        ("basic", "Every 30 MINUTES", Some(0.5)),
        ("basic", "Every 2 WEEKS", Some(336.0)),
        ("basic", "whenever", None),
        ("manual", "Every 24 HOURS", None),
        ("cron", "0 0/15 * * * ? UTC", Some(0.25)),
        ("cron", "0 0 2 * * ? Europe/Berlin", Some(25.0)),
        ("cron", "0 0 9-17 ? * MON-FRI UTC", Some(64.0)),
        ("cron", "0 * * ? * FRI,SAT,SUN,MON,TUE UTC", Some(2881.0 / 60.0)),
        ("cron", "0 0 12 ? * 2-6 *", Some(72.0)),
        ("cron", "0 0 0 L * ? UTC", Some(31.0 * 24.0)),
        ("cron", "0 0 0 1 1 ? 2020 UTC", None),
        ("cron", "soon", None),
    ] {
        let text = Some(text.to_owned());
        let schedule =
            ConnectionSchedule { schedule_type: kind.into(), cron_expression: text.clone(), basic_timing: text };
        assert_eq!(schedule.longest_gap(now).map(|gap| gap.as_secs_f64() / 3600.0), hours, "{schedule:?}");
    }
}
