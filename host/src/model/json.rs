//! JSON that passes through skep.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// Valid JSON, kept as its text so that no number loses a digit.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Json(Box<RawValue>);

impl Json {
    pub fn parse(text: String) -> serde_json::Result<Self> {
        RawValue::from_string(text).map(Self)
    }

    /// For values that always have a JSON form, as those with only string keys do.
    pub fn of(value: &(impl Serialize + ?Sized)) -> Self {
        serde_json::value::to_raw_value(value).map(Self).unwrap_or_default()
    }

    pub fn into_string(self) -> String {
        Box::<str>::from(self.0).into()
    }

    /// A string's text, or else the JSON itself.
    pub fn text(&self) -> String {
        self.read().unwrap_or_else(|| self.as_str().to_owned())
    }

    /// Its value, if it has that type.
    pub fn read<'a, T: Deserialize<'a>>(&'a self) -> Option<T> {
        serde_json::from_str(self.as_str()).ok()
    }

    /// An object's fields. Anything else has none.
    pub fn fields(&self) -> BTreeMap<String, Self> {
        self.read().unwrap_or_default()
    }

    /// An object's field, if it has that type.
    pub fn field<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.read::<BTreeMap<String, &RawValue>>()?.get(name)?.get()).ok()
    }

    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    pub fn is_object(&self) -> bool {
        self.as_str().starts_with('{')
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Default for Json {
    fn default() -> Self {
        Self(RawValue::NULL.to_owned())
    }
}
