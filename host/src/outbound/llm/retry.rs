//! When a request to a model is retried. The rules follow OpenAI's guide to errors and rate limits.

use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

const MAX_TRIES: u32 = 3;
const INITIAL_BACKOFF: Duration = Duration::from_millis(500);
/// If a server asks for a longer wait than this, the call fails instead.
const MAX_DELAY: Duration = Duration::from_secs(60);

/// Jittered, so that tasks which were refused together don't retry together.
pub fn backoff(tries: u32) -> Option<Duration> {
    (tries < MAX_TRIES)
        .then(|| (INITIAL_BACKOFF * 2u32.pow(tries - 1)).mul_f64(rand::random_range(0.75..1.0)))
}

/// Whether the status means a problem with the server rather than with the request.
pub fn is_outage(status: StatusCode) -> bool {
    matches!(status.as_u16(), 402 | 408 | 409 | 429 | 500..)
}

/// How long to wait before a retry, or `None` to give up.
pub fn delay(status: StatusCode, headers: &HeaderMap, error: &Value, tries: u32) -> Option<Duration> {
    // An account without credit also gets a 429, but waiting won't help.
    let is_out_of_credit = ["type", "code"].iter().any(|field| error[field] == "insufficient_quota");
    if is_out_of_credit || status == StatusCode::PAYMENT_REQUIRED || !is_outage(status) {
        return None;
    }
    let seconds = |name, unit: f64| {
        let number: f64 = headers.get(name)?.to_str().ok()?.trim().parse().ok()?;
        Duration::try_from_secs_f64(number * unit).ok()
    };
    let asked = seconds("retry-after-ms", 0.001).or_else(|| seconds("retry-after", 1.0));
    backoff(tries).map(|usual| asked.unwrap_or(usual)).filter(|delay| *delay <= MAX_DELAY)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn millis(status: u16, header: Option<(&'static str, &str)>, error: Value, tries: u32) -> Option<u128> {
        let mut headers = HeaderMap::new();
        if let Some((name, value)) = header {
            headers.insert(name, value.parse().unwrap());
        }
        delay(status.try_into().unwrap(), &headers, &error, tries).map(|delay| delay.as_millis())
    }

    #[test]
    fn only_transient_errors_are_retried_after_the_delay_that_the_server_asks_for() {
        assert_eq!(millis(429, Some(("retry-after", "2")), Value::Null, 1), Some(2000));
        assert_eq!(millis(503, Some(("retry-after-ms", "250")), Value::Null, 2), Some(250));
        assert!((750..=1000).contains(&millis(500, Some(("retry-after", "-1")), Value::Null, 2).unwrap()));
        assert_eq!(millis(429, Some(("retry-after", "3600")), Value::Null, 1), None);
        assert_eq!(millis(429, None, json!({ "code": "insufficient_quota" }), 1), None);
        assert_eq!(millis(429, None, Value::Null, 3), None);
        assert_eq!(millis(401, None, Value::Null, 1), None);
    }
}
