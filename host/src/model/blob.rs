//! Bytes in JSON: as a string if they are text, which most are, and else in base64.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Blob(pub Bytes);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Written<T> {
    Text(T),
    Binary { base64: String },
}

impl Serialize for Blob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // JSON spends six bytes on a control character.
        let is_plain = |text: &&str| !text.bytes().any(|byte| byte < b' ' && !byte.is_ascii_whitespace());
        match str::from_utf8(&self.0).ok().filter(is_plain) {
            Some(text) => Written::Text(text),
            None => Written::Binary { base64: BASE64_STANDARD.encode(&self.0) },
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Blob {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(match Written::<String>::deserialize(deserializer)? {
            Written::Text(text) => text.into(),
            Written::Binary { base64 } => BASE64_STANDARD.decode(base64).map_err(de::Error::custom)?.into(),
        }))
    }
}
