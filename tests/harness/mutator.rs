//! Makes odd inputs out of good ones, the same in every run. The host's unit tests use it too.
//! `SKEP_TEST_SEED` picks other inputs, and `SKEP_TEST_FUZZ` multiplies their number.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

/// JSON that a `Value` can't hold goes in as a string with this prefix, and is unquoted at the end.
const RAW: &str = "raw:";

pub struct Mutator {
    random: StdRng,
    /// The keys and values of all the samples, so that fields turn up where they don't belong.
    keys: Vec<String>,
    values: Vec<Value>,
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

pub fn rounds(usual: u64) -> std::ops::Range<u64> {
    0..usual * setting("SKEP_TEST_FUZZ", 1)
}

fn odd_values() -> Vec<Value> {
    let texts =
        ["", " ", "\0", "a\r\nb: c", "é😀\u{202e}", "%", "%ff", "\"", "*", ">", ".", "..", "/", "#", "{}"];
    let numbers =
        ["0", "-1", "1.5", "-0", "1e999", "4294967296", "9223372036854775807", "18446744073709551615"];
    let deep = "[".repeat(200) + &"]".repeat(200);
    let raw = numbers.into_iter().chain(["18446744073709551616", &deep]).map(|it| format!("{RAW}{it}"));
    let long = [127, 128, 9000].map(|count| "é".repeat(count));
    let strings = texts.into_iter().chain(numbers).map(String::from).chain(raw).chain(long);
    let others =
        [Value::Null, json!(true), json!(false), json!([]), json!({}), json!([null]), json!({ "": {} })];
    strings.map(Value::from).chain(others).collect()
}

fn children(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    }
}

fn unquote_raw(text: &str) -> String {
    let marked = format!("\"{RAW}");
    let mut pieces = text.split(&marked);
    let first = pieces.next().unwrap().to_owned();
    pieces.fold(first, |text, piece| text + &piece.replacen('"', "", 1))
}

impl Mutator {
    pub fn new<'a>(samples: impl IntoIterator<Item = &'a Value>) -> Self {
        let (mut keys, mut values) = (vec![String::new()], Vec::new());
        let mut pending: Vec<_> = samples.into_iter().cloned().collect();
        while let Some(mut value) = pending.pop() {
            keys.extend(value.as_object().into_iter().flat_map(|fields| fields.keys().cloned()));
            pending.extend(children(&mut value).into_iter().map(|child| child.clone()));
            values.push(value);
        }
        let odd = odd_values();
        values.extend(odd.iter().cycle().take(values.len().max(odd.len())).cloned());
        Self { random: StdRng::seed_from_u64(setting("SKEP_TEST_SEED", 10105)), keys, values }
    }

    pub fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        choices.choose(&mut self.random).unwrap()
    }

    fn any_value(&mut self) -> Value {
        self.values.choose(&mut self.random).unwrap().clone()
    }

    /// Changes one place, most often a leaf.
    fn change(&mut self, value: &mut Value) {
        let mut inner = children(value);
        if !inner.is_empty() && self.random.random_bool(0.8) {
            let place = self.random.random_range(..inner.len());
            return self.change(inner.swap_remove(place));
        }
        match (self.random.random_range(0..4), value) {
            (0, Value::Object(fields)) => fields.retain(|_, _| self.random.random_bool(0.7)),
            (1 | 2, Value::Object(fields)) => {
                fields.insert(self.keys.choose(&mut self.random).unwrap().clone(), self.any_value());
            }
            (0 | 1, Value::Array(items)) => items.push(self.any_value()),
            (0, Value::String(text)) if !text.starts_with(RAW) => *text = self.text(text),
            (_, value) => *value = self.any_value(),
        }
    }

    pub fn value(&mut self, sample: &Value) -> Value {
        let mut value = sample.clone();
        (0..self.random.random_range(1..=2)).for_each(|_| self.change(&mut value));
        value
    }

    /// Mostly valid JSON.
    pub fn json(&mut self, sample: &Value) -> Vec<u8> {
        let text = unquote_raw(&self.value(sample).to_string());
        match self.random.random_range(0..20) {
            0 | 1 => self.bytes(text.as_bytes()),
            2 => text.replacen(":\"", ":\"\\ud800", 1).into(),
            3 => text.replace(',', " ,\r\n").into(),
            _ => text.into(),
        }
    }

    pub fn text(&mut self, sample: &str) -> String {
        let (place, odd) =
            (sample.floor_char_boundary(self.random.random_range(..=sample.len())), self.any_value());
        match odd.as_str().map(|odd| odd.trim_start_matches(RAW)) {
            Some(odd) if self.random.random() => odd.into(),
            Some(odd) => [&sample[..place], odd, &sample[place..]].concat(),
            None => String::from_utf8_lossy(&self.bytes(sample.as_bytes())).into(),
        }
    }

    pub fn bytes(&mut self, sample: &[u8]) -> Vec<u8> {
        let mut bytes = sample.to_vec();
        // Most formats have their structure at the two ends.
        let reach = sample.len().min(*self.pick(&[1000, 20_000, usize::MAX]));
        let offset = self.random.random_range(..=reach);
        let start = if self.random.random() { offset } else { sample.len() - offset };
        let end = sample.len().min(start + self.random.random_range(1..9));
        match self.random.random_range(0..8) {
            0 => bytes.truncate(start),
            1 => drop(bytes.drain(start..end)),
            2 => drop(bytes.splice(start..start, sample[start..end].to_vec())),
            3 => bytes[start..end].fill(*self.pick(&[0, 0x7f, 0x80, 0xff])),
            _ => {
                bytes.get_mut(start).into_iter().for_each(|byte| *byte ^= 1 << self.random.random_range(0..8))
            }
        }
        bytes
    }
}
