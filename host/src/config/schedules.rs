//! `[[schedules]]` in an agent's settings.

use std::time::Duration;

use croner::Cron;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Deserialize;

use super::Span;
use crate::model::text::quoted;
use crate::model::{Content, Json, Part, name};

const SHORTEST_PERIOD: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(try_from = "Written")]
pub struct Schedule {
    pub name: String,
    /// Its times, as an operator is shown them.
    pub description: String,
    pub skill: Option<String>,
    pub message: Part,
    times: Times,
}

#[derive(Clone, Debug, PartialEq)]
enum Times {
    Cron(Box<Cron>, TimeZone),
    /// In milliseconds.
    Every(u64),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    name: String,
    cron: Option<String>,
    every: Option<Span>,
    timezone: Option<String>,
    skill: Option<String>,
    message: Option<toml::Value>,
}

impl TryFrom<Written> for Schedule {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        let Written { name, cron, every, timezone, skill, message } = written;
        if name::check(&name).is_err() {
            return Err(format!(
                "{} can't name a schedule; use up to 64 letters, digits, `_` and `-`",
                quoted(&name)
            ));
        }
        let (times, description) = match (cron, every, timezone) {
            (Some(cron), None, timezone) => {
                let zone = timezone.as_deref().unwrap_or("UTC").trim();
                (Times::cron(cron.trim(), zone)?, format!("{} ({zone})", cron.trim()))
            }
            (None, Some(every), None) if every.0 >= SHORTEST_PERIOD => {
                (Times::Every(every.0.as_millis() as u64), format!("every {every}"))
            }
            (None, Some(_), None) => return Err("`every` must be 1s or more".into()),
            (None, Some(_), Some(_)) => return Err("`timezone` goes with `cron`, not with `every`".into()),
            _ => {
                return Err(
                    "a schedule needs either `cron`, like \"0 7 * * MON-FRI\", or `every`, like \"10m\""
                        .into(),
                );
            }
        };
        let message = match message {
            None => Part::text(""),
            Some(toml::Value::String(text)) => Part::text(text),
            Some(toml::Value::Table(arguments)) => Part::new(Content::Data(Json::of(&arguments))),
            Some(_) => return Err("`message` is text, or a table of arguments".into()),
        };
        Ok(Self { name, description, skill, message, times })
    }
}

impl Times {
    fn cron(pattern: &str, zone: &str) -> Result<Self, String> {
        let unknown_zone = |_| format!("{} is not a time zone; give one like \"Europe/Oslo\"", quoted(zone));
        let zone = TimeZone::get(zone).map_err(unknown_zone)?;
        let cron: Cron = pattern.parse().map_err(|error| {
            format!(
                "{} is not a cron pattern: {error}; give minute, hour, day, month and weekday",
                quoted(pattern)
            )
        })?;
        if cron.find_next_occurrence(&Timestamp::now().to_zoned_datetime(zone.clone()), false).is_err() {
            return Err(format!("the cron pattern {} matches no time to come", quoted(pattern)));
        }
        Ok(Self::Cron(cron.into(), zone))
    }
}

impl Schedule {
    /// Its first time after `last`, in milliseconds.
    pub fn next_after(&self, last: u64) -> Option<u64> {
        match &self.times {
            Times::Every(period) => last.checked_add(*period),
            Times::Cron(cron, zone) => {
                let last =
                    Timestamp::from_second((last / 1000).cast_signed()).ok()?.to_zoned_datetime(zone.clone());
                let next = cron.find_next_occurrence(&last, false).ok()?;
                next.timestamp().as_millisecond().try_into().ok()
            }
        }
    }

    /// What counts as its last time, once the run that was `due` is made at `now`. However many were
    /// missed, they make that one run.
    pub fn caught_up(&self, due: u64, now: u64) -> u64 {
        match self.times {
            Times::Every(period) => now - (now - due) % period,
            Times::Cron(..) => now,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The next `count` times after `start`, in UTC.
    fn times(settings: &str, start: &str, count: usize) -> Vec<String> {
        let schedule: Schedule = toml::from_str(&format!("name = 'it'\n{settings}")).unwrap();
        let start = start.parse::<Timestamp>().unwrap().as_millisecond() as u64;
        let all = std::iter::successors(Some(start), |last| schedule.next_after(*last));
        all.skip(1)
            .take(count)
            .map(|it| Timestamp::from_millisecond(it as i64).unwrap().to_string())
            .collect()
    }

    #[test]
    fn a_daily_time_comes_once_on_each_day_that_the_clocks_change() {
        let nightly = "cron = '30 2 * * *'\ntimezone = 'Europe/Oslo'";
        // In March there is no 02:30, and in October there are two.
        assert_eq!(
            times(nightly, "2027-03-27T00:00:00Z", 3),
            ["2027-03-27T01:30:00Z", "2027-03-28T01:00:00Z", "2027-03-29T00:30:00Z"]
        );
        assert_eq!(
            times(nightly, "2027-10-30T00:00:00Z", 3),
            ["2027-10-30T00:30:00Z", "2027-10-31T00:30:00Z", "2027-11-01T01:30:00Z"]
        );
    }

    #[test]
    fn weekdays_skip_the_weekend() {
        assert_eq!(times("cron = '0 7 * * MON-FRI'", "2027-01-01T07:00:00.5Z", 1), ["2027-01-04T07:00:00Z"]);
    }
}
