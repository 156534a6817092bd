//! The last quarter of an hour of each agent's metrics, for the console's charts.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use hdrhistogram::Histogram;
use serde::Serialize;

use super::{CANCELLED, COMPLETED, FAILED, Meter, Metrics};
use crate::model::{Load, now_millis};

pub const STEP: Duration = Duration::from_secs(5);
pub const WINDOW: Duration = Duration::from_secs(900);
/// One reply holds the points of this many agents for each chart.
const MAX_CHARTED: usize = 20;
/// Keeps a quantile within 1% of the true one.
const SIGNIFICANT_DIGITS: u8 = 2;

#[derive(Default)]
pub struct History {
    /// Only for the steps in which something happened.
    points: VecDeque<Point>,
    /// The present step's, in microseconds.
    durations: Option<Histogram<u32>>,
    /// The counts at the end of the step before.
    ended: u64,
    failed: u64,
}

#[derive(Clone, Copy, Serialize)]
pub struct Point {
    /// When its step ended.
    time: u64,
    tasks: u64,
    failed: u64,
    /// In milliseconds.
    p50: Option<f32>,
    p99: Option<f32>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AgentStats {
    name: Arc<str>,
    running: usize,
    waiting: usize,
    completed: u64,
    failed: u64,
    cancelled: u64,
    input_tokens: u64,
    output_tokens: u64,
    points: Vec<Point>,
}

impl History {
    pub fn is_empty(&self) -> bool {
        self.points.is_empty() && self.durations.is_none()
    }

    pub fn record(&mut self, took: Duration) {
        if self.durations.is_none() {
            self.durations = Histogram::new(SIGNIFICANT_DIGITS).ok();
        }
        if let Some(durations) = &mut self.durations {
            // It grows to fit, up to thousands of years.
            let _ = durations.record(took.as_micros().try_into().unwrap_or(u64::MAX));
        }
    }

    /// How high its line goes in each chart: of throughput, of errors and of latency.
    fn ranks(&self) -> [u64; 3] {
        let slowest_millis = self.points.iter().filter_map(|point| point.p99).fold(0.0, f32::max);
        let tasks = self.points.iter().map(|point| point.tasks).sum();
        let failed = self.points.iter().map(|point| point.failed).sum();
        [tasks, failed, (slowest_millis * 1000.0) as u64]
    }
}

impl Meter {
    fn sample(&self, time: u64) {
        let mut history = self.history.lock();
        let failed = self.ended[FAILED].get();
        let ended = failed + self.ended[COMPLETED].get() + self.ended[CANCELLED].get();
        let durations = history.durations.take();
        if durations.is_some() || ended > history.ended {
            let millis = |share| Some(durations.as_ref()?.value_at_quantile(share) as f32 / 1000.0);
            let point = Point {
                time,
                tasks: ended - history.ended,
                failed: failed - history.failed,
                p50: millis(0.5),
                p99: millis(0.99),
            };
            history.points.push_back(point);
            history.ended = ended;
            history.failed = failed;
        }
        let is_expired = |point: &Point| point.time + WINDOW.as_millis() as u64 <= time;
        while history.points.front().is_some_and(is_expired) {
            history.points.pop_front();
        }
    }
}

/// The agents that lead in any chart.
fn charted<'a>(meters: &[&'a Meter]) -> HashSet<&'a str> {
    let mut ranked = Vec::from_iter(meters.iter().map(|meter| (&*meter.name, meter.history.lock().ranks())));
    let mut names = HashSet::new();
    for chart in 0..3 {
        ranked.sort_by_key(|(_, ranks)| Reverse(ranks[chart]));
        names.extend(ranked.iter().take(MAX_CHARTED).map(|(name, _)| *name));
    }
    names
}

impl Metrics {
    /// Runs until it is dropped.
    pub async fn keep_history(&self, agent_exists: impl Fn(&str) -> bool) {
        let mut steps = tokio::time::interval(STEP);
        steps.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
        loop {
            steps.tick().await;
            let now = now_millis();
            self.agents.read().values().for_each(|meter| meter.sample(now));
            self.forget_unless(&agent_exists);
        }
    }

    pub fn stats(&self, loads: Vec<(Arc<str>, Load)>, is_shown: impl Fn(&str) -> bool) -> Vec<AgentStats> {
        let meters = self.agents.read();
        let meters: Vec<_> = meters.values().filter(|meter| is_shown(&meter.name)).collect();
        let charted = charted(&meters);
        let mut all = BTreeMap::<_, AgentStats>::new();
        for meter in meters {
            let stats = all.entry(meter.name.clone()).or_default();
            stats.completed = meter.ended[COMPLETED].get();
            stats.failed = meter.ended[FAILED].get();
            stats.cancelled = meter.ended[CANCELLED].get();
            let usage = *meter.usage.lock();
            stats.input_tokens = usage.input;
            stats.output_tokens = usage.output;
            if charted.contains(&*meter.name) {
                stats.points.extend(&meter.history.lock().points);
            }
        }
        for (name, load) in loads.into_iter().filter(|(name, _)| is_shown(name)) {
            let stats = all.entry(name).or_default();
            stats.running = load.running;
            stats.waiting = load.waiting;
        }
        all.into_iter().map(|(name, stats)| AgentStats { name, ..stats }).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::State;
    use crate::testing::record;

    #[test]
    fn a_point_covers_its_own_step_and_leaves_with_the_window() {
        let metrics = Metrics::new().unwrap();
        let step = |time, state, millis: &[u64]| {
            for millis in millis {
                metrics.settled(&record("a", "", state, 0).summary, Duration::from_millis(*millis));
            }
            let agents = metrics.agents.read();
            agents["a"].sample(time);
            let history = agents["a"].history.lock();
            history
                .points
                .iter()
                .map(|it| (it.time, it.tasks, it.failed, it.p50.unwrap().floor()))
                .collect::<Vec<_>>()
        };
        step(1, State::Completed, &[6, 7, 8, 9]);
        step(2, State::Completed, &[]);
        assert_eq!(step(3, State::Failed, &[60]), [(1, 4, 0, 7.0), (3, 1, 1, 60.0)]);
        assert_eq!(step(900_003, State::Cancelled, &[2]), [(900_003, 1, 0, 2.0)]);
    }

    /// The points of each agent, after one step with these tasks.
    fn points_after(tasks: impl IntoIterator<Item = (String, State, u64)>) -> BTreeMap<String, Vec<Point>> {
        let metrics = Metrics::new().unwrap();
        for (agent, state, millis) in tasks {
            metrics.settled(&record(&agent, "", state, 0).summary, Duration::from_millis(millis));
        }
        metrics.agents.read().values().for_each(|meter| meter.sample(1));
        metrics.stats(Vec::new(), |_| true).into_iter().map(|it| (it.name.to_string(), it.points)).collect()
    }

    #[test]
    fn quantiles_are_within_one_percent_at_any_scale() {
        for unit in [1, 115, 5000, 61_000, 26_000_000] {
            let point =
                points_after((1..=100).map(|count| ("a".into(), State::Completed, count * unit)))["a"][0];
            for (charted, truth) in [(point.p50, 50 * unit), (point.p99, 99 * unit)] {
                assert!((charted.unwrap() / truth as f32 - 1.0).abs() < 0.01, "{charted:?} for {truth}");
            }
        }
    }

    #[test]
    fn a_failing_or_a_slow_agent_is_charted_however_many_are_busier() {
        let busy = (0..200).map(|number| (format!("busy{}", number % 100), State::Completed, 5));
        let odd = [("failing".into(), State::Failed, 1), ("slow".into(), State::Completed, 900)];
        let points = points_after(busy.chain(odd));
        assert_eq!((points["failing"].len(), points["slow"].len()), (1, 1));
        assert!(points.values().filter(|points| !points.is_empty()).count() <= 3 * MAX_CHARTED);
    }
}
