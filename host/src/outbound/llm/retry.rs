//! When a model's server is asked again. The rules follow OpenAI's guide to errors and rate limits.

use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

const MAX_TRIES: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// A server that asks for a longer wait is better reported than waited for.
const MAX_PAUSE: Duration = Duration::from_secs(60);

/// Jittered, so that tasks which were refused together don't return together.
pub fn backoff(tries: u32) -> Option<Duration> {
    (tries < MAX_TRIES).then(|| (FIRST_PAUSE * 2u32.pow(tries - 1)).mul_f64(rand::random_range(0.75..1.0)))
}

/// Whether the status speaks of the server, and not of the request.
pub fn is_outage(status: StatusCode) -> bool {
    matches!(status.as_u16(), 402 | 408 | 409 | 429 | 500..)
}

pub fn pause(status: StatusCode, headers: &HeaderMap, error: &Value, tries: u32) -> Option<Duration> {
    // An empty account is a 429 too, but no wait fills it.
    let unpaid = ["type", "code"].iter().any(|field| error[field] == "insufficient_quota");
    if unpaid || status == StatusCode::PAYMENT_REQUIRED || !is_outage(status) {
        return None;
    }
    let seconds = |name, unit: f64| {
        Duration::try_from_secs_f64(headers.get(name)?.to_str().ok()?.trim().parse::<f64>().ok()? * unit).ok()
    };
    let asked = seconds("retry-after-ms", 0.001).or_else(|| seconds("retry-after", 1.0));
    backoff(tries).map(|usual| asked.unwrap_or(usual)).filter(|pause| *pause <= MAX_PAUSE)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn millis(status: u16, header: Option<(&'static str, &str)>, error: Value, tries: u32) -> Option<u128> {
        let mut headers = HeaderMap::new();
        header.map(|(name, value)| headers.insert(name, value.parse().unwrap()));
        pause(status.try_into().unwrap(), &headers, &error, tries).map(|pause| pause.as_millis())
    }

    #[test]
    fn only_passing_trouble_is_retried_and_for_as_long_as_the_server_asks() {
        assert_eq!(millis(429, Some(("retry-after", "2")), Value::Null, 1), Some(2000));
        assert_eq!(millis(503, Some(("retry-after-ms", "250")), Value::Null, 2), Some(250));
        assert!((750..=1000).contains(&millis(500, Some(("retry-after", "-1")), Value::Null, 2).unwrap()));
        assert_eq!(millis(429, Some(("retry-after", "3600")), Value::Null, 1), None);
        assert_eq!(millis(429, None, json!({ "code": "insufficient_quota" }), 1), None);
        assert_eq!(millis(429, None, Value::Null, 3), None);
        assert_eq!(millis(401, None, Value::Null, 1), None);
    }
}
