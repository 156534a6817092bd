//! Time and randomness. `std` has neither on `wasm32-unknown-unknown`; these work on every target.

use std::time::{Duration, SystemTime};

use crate::host;

/// Waits without using any of the task's CPU allowance.
pub fn sleep(duration: Duration) {
    host::system::sleep(duration);
}

/// The time of day.
pub fn now() -> SystemTime {
    SystemTime::UNIX_EPOCH + host::system::since_epoch()
}

/// A random number that is at least 0 and less than 1.
pub fn random() -> f64 {
    let bits = host::system::get_random_u64() >> (u64::BITS - f64::MANTISSA_DIGITS);
    bits as f64 / (1u64 << f64::MANTISSA_DIGITS) as f64
}

/// Returns `length` cryptographically secure random bytes.
pub fn random_bytes(length: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(length);
    // A host may limit the size of one request.
    while bytes.len() < length {
        let wanted = (length - bytes.len()).min(4096);
        bytes.extend(host::system::get_random_bytes(wanted as u64));
    }
    bytes
}
