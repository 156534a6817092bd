//! Sizes and times, as people write them.

use std::fmt;
use std::time::Duration;

use anyhow::Context;
use serde::{Deserialize, Deserializer, de::Error};
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System};
use toml::Value;

/// A number of bytes: `"128MiB"`, `"1.5 GB"` or `4096`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Size(pub usize);

impl Size {
    /// Keeps sums of sizes far from overflow.
    const LIMIT: u64 = 1 << 50;

    pub const fn mib(count: usize) -> Self {
        Self(count << 20)
    }

    fn read(value: &Value) -> Result<Self, String> {
        let bytes = match value {
            Value::Integer(bytes) => u64::try_from(*bytes).ok(),
            Value::String(text) => text.trim().parse::<bytesize::ByteSize>().ok().map(|size| size.0),
            _ => None,
        };
        let bytes = bytes.filter(|&bytes| bytes < Self::LIMIT).and_then(|bytes| usize::try_from(bytes).ok());
        bytes.map(Self).ok_or_else(|| format!("{value} is not a size; write one like \"128MiB\""))
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(&Value::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

impl serde::Serialize for Size {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&bytesize::ByteSize(self.0 as u64).to_string().replace(".0 ", " ").replace(' ', ""))
    }
}

/// A length of time above zero: `"250ms"`, `"10s"` or `"1h 30m"`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span(pub Duration);

impl Span {
    /// Keeps every deadline within what a clock can hold.
    const MAX: Duration = Duration::from_secs(100 * 365 * 86_400);

    pub const fn secs(count: u64) -> Self {
        Self(Duration::from_secs(count))
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        // In lower case, "10M" is ten minutes rather than ten months.
        match value.as_str().and_then(|text| humantime::parse_duration(&text.trim().to_lowercase()).ok()) {
            Some(Duration::ZERO) => Err(D::Error::custom("this time must be above zero")),
            Some(time) => Ok(Self(time.min(Self::MAX))),
            None => Err(D::Error::custom(format!(
                "{value} is not a time; write it in quotes with a unit, like \"250ms\", \"10s\", \"5m\" or \"24h\""
            ))),
        }
    }
}

impl serde::Serialize for Span {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

/// An amount of memory: a size, or a share of what the process may use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Memory {
    Size(Size),
    Percent(f64),
}

impl Memory {
    pub fn bytes(self) -> anyhow::Result<usize> {
        let unknown = "can't tell how much memory there is; give `limits.memory` a size, like \"4GiB\"";
        match self {
            Self::Size(size) => Ok(size.0),
            Self::Percent(share) => Ok((usable_memory().context(unknown)? as f64 * share / 100.0) as usize),
        }
    }
}

/// The machine's memory, or the least that this process's cgroup and those above it allow.
fn usable_memory() -> Result<u64, sysinfo::Error> {
    let mut system = System::new()?;
    let own = Pid::from_u32(std::process::id());
    system.refresh_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, ProcessRefreshKind::nothing());
    let cgroup = system.process(own).and_then(Process::cgroup_limits);
    Ok(cgroup.map_or(u64::MAX, |cgroup| cgroup.total_memory).min(system.total_memory()))
}

impl<'de> Deserialize<'de> for Memory {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let Some(share) = value.as_str().and_then(|text| text.trim().strip_suffix('%')) else {
            return Size::read(&value).map(Self::Size).map_err(D::Error::custom);
        };
        match share.trim().parse() {
            Ok(share) if share > 0.0 && share <= 100.0 => Ok(Self::Percent(share)),
            _ => Err(D::Error::custom(format!("{value} is not a share above 0% and up to 100%"))),
        }
    }
}

/// For counts at which zero would stop all work.
pub fn at_least_one<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    match count(deserializer)? {
        0 => Err(D::Error::custom("this must be at least 1")),
        count => Ok(count),
    }
}

pub fn count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    let value = Value::deserialize(deserializer)?;
    let count = value.as_integer().and_then(|count| u32::try_from(count).ok());
    count.map(|count| count as usize).ok_or_else(|| {
        D::Error::custom(format!("{value} is not a count; write a whole number without quotes, like 100"))
    })
}
