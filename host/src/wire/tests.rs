//! Seeded property tests of the bus's translations.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::jsonrpc::{Message, Request};
use super::mapping::Routing;
use super::*;
use crate::config::EventMode;
use crate::model::{Content, Data, Event, Json, Part};

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<u64>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        ".*".prop_map(Value::from)
    ];
    leaf.prop_recursive(3, 12, 4, |inner| {
        let object = prop::collection::btree_map(".*", inner.clone(), 0..4).prop_map(Value::from_iter);
        prop_oneof![prop::collection::vec(inner, 0..4).prop_map(Value::from), object]
    })
}

fn over_http(event: &Event, mode: EventMode) -> Event {
    let (headers, body) = cloudevent::to_http(event, mode);
    match mode {
        EventMode::Binary => cloudevent::read_binary(&headers, body).unwrap(),
        EventMode::Structured => cloudevent::read_structured(&String::from_utf8(body).unwrap()).unwrap(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_request_comes_back_from_its_event_in_either_mode(
        id in prop::option::of(prop_oneof![any::<u64>().prop_map(Value::from), ".+".prop_map(Value::from)]),
        method in ".+",
        (topic, agent, seq) in (prop::option::of(".+"), prop::option::of(".+"), prop::option::of(1..u64::MAX)),
        payload in any_json(),
    ) {
        let params = json!({ "_topic": topic, "_agentId": agent, "_seq": seq, "payload": payload });
        let request = Request { id: id.as_ref().map(Json::of), method: method.clone(), params: Some(Json::of(&params)) };
        let sent = mapping::event_of_request(&request, &Routing::of(&request).unwrap());
        let expected = Message::Request(request);
        for mode in [EventMode::Structured, EventMode::Binary] {
            let event = over_http(&sent, mode);
            prop_assert_eq!(&event, &sent);
            prop_assert_eq!(&mapping::message_in(&event).unwrap().unwrap(), &expected);
            let routing = Routing::of_event(&event);
            prop_assert_eq!((&routing.topic, routing.agent), (&topic, agent.clone().filter(|_| topic.is_none())));
            prop_assert_eq!(event.get("seq").map(String::from), seq.map(|seq| seq.to_string()));
            prop_assert_eq!(event.get("a2amethod").unwrap(), &*method);
        }
    }

    #[test]
    fn a_part_comes_back_from_an_event_in_either_mode(
        content in prop_oneof![
            "(?s).+".prop_map(Content::Text),
            any_json().prop_map(|json| Content::Data(Json::of(&json))),
            prop::collection::vec(any::<u8>(), 1..40).prop_map(Content::Bytes),
        ],
        extension in "(?s).*",
    ) {
        let sent = cloudevent::carrying(mapping::new_event("t", "s").with("x1", extension), Part::new(content.clone()));
        for mode in [EventMode::Structured, EventMode::Binary] {
            let event = over_http(&sent, mode);
            prop_assert_eq!(&event, &sent);
            prop_assert_eq!(&cloudevent::parts_of(&event)[0].content, &content);
        }
    }
}

#[test]
fn json_data_keeps_its_bytes_and_still_fits_one_line() {
    let event = Event { data: Data::Json("{\r\n \"n\": 1.10\n}\n".into()), ..mapping::new_event("t", "s") };
    assert_eq!(over_http(&event, EventMode::Binary).data, event.data);
    assert!(cloudevent::structured(&event).ends_with(r#""data":{   "n": 1.10 }}"#));
}
