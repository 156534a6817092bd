//! The last quarter of an hour of each agent's metrics, for the console's charts.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use prometheus::core::Metric;
use serde::Serialize;

use super::{BUCKETS, CANCELLED, COMPLETED, FAILED, Meter, Metrics};
use crate::model::{Load, now_millis};

pub const STEP: Duration = Duration::from_secs(5);
pub const WINDOW: Duration = Duration::from_secs(900);
/// How many agents' points one reply holds.
const MAX_CHARTED: usize = 20;

#[derive(Default)]
pub struct History {
    /// Only for the steps in which something happened.
    points: VecDeque<Point>,
    last: Counts,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Counts {
    ended: u64,
    failed: u64,
    /// How many took no longer than each bucket's bound, and then how many there were in all.
    durations: [u64; BUCKETS.len() + 1],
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
        self.points.is_empty()
    }
}

impl Meter {
    fn sample(&self, time: u64) {
        let mut now = Counts {
            ended: self.ended.iter().map(|end| end.get()).sum(),
            failed: self.ended[FAILED].get(),
            ..Counts::default()
        };
        let mut history = self.history.lock();
        let last = history.last;
        if (now.ended, self.durations.get_sample_count()) != (last.ended, last.durations[BUCKETS.len()]) {
            let metric = self.durations.metric();
            let histogram = metric.get_histogram();
            let counts = histogram.get_bucket().iter().map(|bucket| bucket.cumulative_count());
            let counts = counts.chain([histogram.get_sample_count()]);
            for (slot, count) in now.durations.iter_mut().zip(counts) {
                *slot = count;
            }
            let new = std::array::from_fn(|bucket| now.durations[bucket] - last.durations[bucket]);
            history.points.push_back(Point {
                time,
                tasks: now.ended - last.ended,
                failed: now.failed - last.failed,
                p50: quantile(&new, 0.5),
                p99: quantile(&new, 0.99),
            });
            history.last = now;
        }
        let is_expired = |point: &Point| point.time + WINDOW.as_millis() as u64 <= time;
        while history.points.front().is_some_and(is_expired) {
            history.points.pop_front();
        }
    }
}

/// In milliseconds, taking the durations in a bucket as evenly spread.
fn quantile(counts: &[u64; BUCKETS.len() + 1], share: f64) -> Option<f32> {
    let rank = counts[BUCKETS.len()] as f64 * share;
    // The bucket's lower bound, and how many durations are in earlier buckets.
    let mut low = 0.0;
    let mut below = 0.0;
    for (high, count) in BUCKETS.into_iter().zip(counts.map(|count| count as f64)) {
        if count >= rank {
            return (count > 0.0)
                .then(|| (1000.0 * (low + (high - low) * (rank - below) / (count - below))) as f32);
        }
        low = high;
        below = count;
    }
    Some(1000.0 * low as f32)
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
        let mut meters: Vec<_> = meters.values().filter(|meter| is_shown(&meter.name)).collect();
        meters.sort_by_cached_key(|meter| {
            Reverse(meter.history.lock().points.iter().map(|it| it.tasks).sum::<u64>())
        });
        let mut all = BTreeMap::<_, AgentStats>::new();
        for (rank, meter) in meters.into_iter().enumerate() {
            let stats = all.entry(meter.name.clone()).or_default();
            stats.completed = meter.ended[COMPLETED].get();
            stats.failed = meter.ended[FAILED].get();
            stats.cancelled = meter.ended[CANCELLED].get();
            let usage = *meter.usage.lock();
            stats.input_tokens = usage.input;
            stats.output_tokens = usage.output;
            if rank < MAX_CHARTED {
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
                .map(|it| (it.time, it.tasks, it.failed, it.p50.unwrap()))
                .collect::<Vec<_>>()
        };
        step(1, State::Completed, &[6, 7, 8, 9]);
        step(2, State::Completed, &[]);
        assert_eq!(step(3, State::Failed, &[600]), [(1, 4, 0, 7.5), (3, 1, 1, 750.0)]);
        assert_eq!(step(900_003, State::Cancelled, &[9_000_000]), [(900_003, 1, 0, 3_600_000.0)]);
    }
}
