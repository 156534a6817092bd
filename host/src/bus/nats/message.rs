//! A CloudEvent as a NATS message, in the binding's binary mode.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{Data, Event, Principal, Published, attribute_text};
use crate::store::Result;
use crate::store::nats::Item;

const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'%');

/// Metadata that CloudEvents' binary mode can't carry.
#[derive(Serialize, Deserialize)]
struct Label {
    depth: usize,
    form: Form,
    /// The attributes that are integers or booleans, by their indexes in order of name.
    typed: Vec<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    publisher: Option<Principal>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Form {
    None,
    Json,
    Text,
    Bytes,
}

pub fn item_of(subject: String, published: Published) -> Item {
    let Published { event: Event { attributes, data }, depth, publisher, .. } = published;
    let (form, body) = match data {
        Data::None => (Form::None, Vec::new()),
        Data::Json(json) => (Form::Json, json.into()),
        Data::Text(text) => (Form::Text, text.into()),
        Data::Bytes(bytes) => (Form::Bytes, bytes),
    };
    let typed =
        attributes.values().enumerate().filter(|(_, value)| !value.is_string()).map(|(index, _)| index);
    let mut item =
        Item::new(subject, body).labelled(&Label { depth, form, typed: typed.collect(), publisher });
    for (name, value) in &attributes {
        // nats-server 2.9 looks for its own headers inside values too.
        let value =
            utf8_percent_encode(&attribute_text(value), ESCAPED).to_string().replace("Nats-", "Nats%2D");
        item.headers.insert(format!("ce-{name}"), value);
    }
    item
}

pub fn event_of(item: Item) -> Result<Published> {
    let Label { depth, form, typed, publisher } = item.label()?;
    let mut event = Event::default();
    for (name, values) in item.headers.iter() {
        if let Some((name, value)) = AsRef::<str>::as_ref(name).strip_prefix("ce-").zip(values.first()) {
            event = event.with(name, percent_decode_str(value.as_str()).decode_utf8_lossy());
        }
    }
    for (_, value) in event.attributes.values_mut().enumerate().filter(|(index, _)| typed.contains(index)) {
        *value = attribute_text(value).parse::<Value>().unwrap_or_default();
    }
    let text = || String::from_utf8_lossy(&item.body).into_owned();
    event.data = match form {
        Form::None => Data::None,
        Form::Json => Data::Json(text()),
        Form::Text => Data::Text(text()),
        Form::Bytes => Data::Bytes(item.body.into()),
    };
    Ok(Published { offset: item.position, time: item.time, publisher, ..Published::new(event, depth) })
}
