//! A broker's records as CloudEvents and back, by the CloudEvents binding for Kafka.

use bytes::Bytes;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::cloudevent::{self, BATCH, STRUCTURED};
use super::jsonrpc::{self, Malformed, Message};
use super::mapping::{self, Routing};
use super::syntax;
use crate::config::EventMode;
use crate::model::text::{self, quoted};
use crate::model::{Attributes, Data, Event, attribute_text};

const CONTENT_TYPE: &str = "content-type";
const PARTITION_KEY: &str = "partitionkey";
/// The `type` of the event that wraps a record which is neither a CloudEvent nor JSON-RPC.
const RECORD_TYPE: &str = "skep.record";
/// The longest key or trace header that is copied into an attribute, in bytes.
const MAX_COPIED_SIZE: usize = 1024;

#[derive(Clone, Default)]
pub struct Record {
    pub key: Option<Bytes>,
    pub headers: Vec<(String, Bytes)>,
    /// Absent for an event with no data, which Kafka takes for a tombstone.
    pub value: Option<Bytes>,
}

/// The members that mark a JSON object as JSON-RPC or as a CloudEvent.
#[derive(Default, Deserialize)]
struct VersionFields {
    jsonrpc: Option<IgnoredAny>,
    specversion: Option<IgnoredAny>,
}

impl VersionFields {
    /// Of an object, or of an array's first member.
    fn of(text: &str) -> Self {
        let first = text.strip_prefix('[').unwrap_or(text).trim_start();
        if !first.starts_with('{') || !(first.contains("jsonrpc") || first.contains("specversion")) {
            return Self::default();
        }
        let first = <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(first));
        first.and_then(|first| serde_json::from_str(first.get())).unwrap_or_default()
    }
}

impl Record {
    pub fn size(&self) -> usize {
        self.value.as_ref().map_or(0, Bytes::len)
    }

    fn header(&self, wanted: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().rfind(|(name, _)| name.eq_ignore_ascii_case(wanted))?;
        std::str::from_utf8(value).ok()
    }

    fn bytes(&self) -> &[u8] {
        self.value.as_deref().unwrap_or_default()
    }

    /// The record's CloudEvents. A JSON-RPC message becomes the data of an event. Returns `None` for a
    /// record that is neither, and an error for one that is marked as either but is malformed.
    pub fn events(&self, max_batch: usize) -> Result<Option<Vec<Event>>, String> {
        let media_type = self.header(CONTENT_TYPE).map(cloudevent::essence).unwrap_or_default();
        let is_structured = [STRUCTURED, BATCH].contains(&media_type.as_str());
        if !is_structured && self.headers.iter().any(|(name, _)| attribute_in(name).is_some()) {
            return Ok(Some(vec![self.binary_event()?]));
        }
        let text = text::decode(self.bytes()).unwrap_or_default();
        let text = text.trim_start();
        let read = match VersionFields::of(text) {
            _ if is_structured => cloudevent::read_structured,
            VersionFields { jsonrpc: Some(_), .. } => event_of_message,
            VersionFields { specversion: Some(_), .. } => cloudevent::read_structured,
            _ => return Ok(None),
        };
        let members = match text.starts_with('[') {
            true => jsonrpc::split_batch(text, max_batch).map_err(|error| syntax::explain(text, &error))?,
            false => vec![text],
        };
        members.into_iter().map(read).collect::<Result<_, _>>().map(Some)
    }

    fn binary_event(&self) -> Result<Event, String> {
        let mut attributes = Attributes::new();
        for (header, value) in &self.headers {
            let Some(name) = attribute_in(header) else { continue };
            let text = std::str::from_utf8(value)
                .map_err(|_| format!("the header {} is not UTF-8", quoted(header)))?;
            attributes.insert(name.to_owned(), text.into());
        }
        if let Some(media_type) = self.header(CONTENT_TYPE) {
            attributes.insert("datacontenttype".into(), media_type.into());
        }
        cloudevent::of_attributes(attributes, self.bytes().to_vec())
    }

    /// An event whose data is the record's value, whatever that holds.
    pub fn as_data(&self, source: &str, id: &str) -> Event {
        let declared = self.header(CONTENT_TYPE);
        let mut event = cloudevent::of_any_bytes(declared, self.bytes().to_vec());
        for name in ["traceparent", "tracestate"] {
            if let Some(value) = self.header(name).filter(|value| is_attribute_sized(value)) {
                event = event.with(name, value);
            }
        }
        event.with("specversion", "1.0").with("type", RECORD_TYPE).with("source", source).with("id", id)
    }

    /// Gives the event the record's key, unless it names one itself.
    pub fn add_key(&self, event: &mut Event) {
        let key = self.key.as_deref().and_then(|key| std::str::from_utf8(key).ok());
        if let Some(key) = key.filter(|key| !key.is_empty() && is_attribute_sized(key)) {
            event.attributes.entry(PARTITION_KEY.into()).or_insert_with(|| key.into());
        }
    }

    pub fn of_event(event: &Event, mode: EventMode) -> Self {
        // Events of one topic share a partition, and so stay in order, unless they have a finer key.
        let key = [PARTITION_KEY, "collaborationid", "subject"].into_iter().find_map(|name| event.get(name));
        let key = key.map(|key| key.into_owned().into());
        if mode == EventMode::Structured {
            return Self { key, ..Self::of_structured(cloudevent::structured(event)) };
        }
        let header = |(name, value): (&String, _)| {
            let name = if name == "datacontenttype" { CONTENT_TYPE.into() } else { format!("ce_{name}") };
            (name, attribute_text(value).into_owned().into())
        };
        let mut headers: Vec<_> = event.attributes.iter().map(header).collect();
        if matches!(event.data, Data::Json(_)) && event.get("datacontenttype").is_none() {
            headers.push((CONTENT_TYPE.into(), "application/json".into()));
        }
        let value = (event.data != Data::None).then(|| Bytes::copy_from_slice(event.data.bytes()));
        Self { key, headers, value }
    }

    pub fn of_structured(event: String) -> Self {
        Self { key: None, headers: vec![(CONTENT_TYPE.into(), STRUCTURED.into())], value: Some(event.into()) }
    }
}

/// The attribute that a header holds in binary mode.
fn attribute_in(header: &str) -> Option<&str> {
    let (prefix, name) = header.split_at_checked(3)?;
    prefix.eq_ignore_ascii_case("ce_").then_some(name)
}

fn is_attribute_sized(text: &str) -> bool {
    text.len() <= MAX_COPIED_SIZE && !text.contains(char::is_control)
}

fn event_of_message(text: &str) -> Result<Event, String> {
    match jsonrpc::parse(text).map_err(|Malformed(_, error)| error.message)? {
        Message::Request(request) => {
            let routing = Routing::of(&request).map_err(|error| error.message)?;
            // Its `_topic` stays in its data, where it can't be taken for a producer's own `subject`.
            Ok(mapping::event_of_request(&request, &Routing { topic: None, ..routing }))
        }
        Message::Response(id, _) => Ok(mapping::event_of_response(&id, text.to_owned())),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::testing::mutator::{Mutator, rounds};

    const EVENT: &str = r#"{"specversion":"1.0","id":"1","source":"/s","type":"t","data":{"n":1}}"#;
    const REQUEST: &str = r#"{"jsonrpc":"2.0","id":1,"method":"m"}"#;

    fn record(headers: &[(&str, &str)], value: &str) -> Record {
        let headers = headers.iter().map(|(name, value)| (name.to_string(), value.to_string().into()));
        Record { key: None, headers: headers.collect(), value: Some(value.to_owned().into()) }
    }

    #[test]
    fn a_record_is_events_or_data_or_unreadable() {
        let count = |record: Record| record.events(2).map(|events| events.map(|events| events.len())).ok();
        for one in [EVENT, REQUEST, &format!("\u{feff} {EVENT}\r\n")] {
            assert_eq!(count(record(&[], one)), Some(Some(1)), "{one}");
        }
        for member in [EVENT, REQUEST] {
            assert_eq!(count(record(&[], &format!("[{member}, {member}]"))), Some(Some(2)));
            assert_eq!(count(record(&[], &format!("[{member},{member},{member}]"))), None);
            assert_eq!(count(record(&[], &format!("[{member}, 1]"))), None);
        }
        for data in ["", "jsonrpc", "[]", "[1]", r#"{"a":{"specversion":"1.0"}}"#, r#"{"a":"#] {
            assert_eq!(count(record(&[], data)), Some(None), "{data}");
        }
        assert_eq!(count(record(&[("Content-Type", STRUCTURED)], "{")), None);
        assert_eq!(count(record(&[("ce_id", "1")], "no source or type")), None);
        assert_eq!(count(record(&[], r#"{"jsonrpc":"1.0"}"#)), None);
    }

    #[test]
    fn a_mutated_record_gives_events_that_can_be_sent_on_or_a_reason() {
        let texts = [EVENT.into(), REQUEST.into(), format!("[{EVENT},{EVENT}]"), format!("[{REQUEST}]")];
        let samples = texts.map(|text: String| serde_json::from_str::<serde_json::Value>(&text).unwrap());
        let mut mutator = Mutator::new(&samples);
        let mut taken = 0;
        for _ in rounds(2000) {
            let sample = mutator.pick(&samples);
            let record = Record { value: Some(mutator.json(sample).into()), ..Record::default() };
            match record.events(10) {
                Err(why) => assert!((1..1000).contains(&why.len()), "{why}"),
                Ok(events) => {
                    for event in events.unwrap_or_else(|| vec![record.as_data("/s", "1")]) {
                        assert!(serde_json::from_str::<IgnoredAny>(&cloudevent::structured(&event)).is_ok());
                        taken += 1;
                    }
                }
            }
        }
        assert!(taken > 200, "only {taken} were taken");
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_bytes_survive_a_trip_as_an_event_in_either_mode(
            bytes in prop_oneof![any::<Vec<u8>>(), ".*".prop_map(String::into_bytes), Just(b"[1, 2]".to_vec())],
            media_type in prop_oneof![".*", Just("application/json".to_owned()), Just("text/plain".to_owned())],
        ) {
            let record = Record { value: Some(bytes.clone().into()), ..record(&[(CONTENT_TYPE, &media_type)], "") };
            let event = record.as_data("/s", "1");
            prop_assert_eq!(event.data.bytes(), &bytes);
            for mode in [EventMode::Structured, EventMode::Binary] {
                let read = Record::of_event(&event, mode).events(1).unwrap().unwrap();
                prop_assert_eq!(read[0].data.bytes().trim_ascii(), bytes.trim_ascii());
                prop_assert_eq!(&read[0].attributes, &event.attributes);
            }
        }
    }
}
