//! JSON that is carried as it was written.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::{Error, Result};

/// Valid JSON, kept as text so that no number loses a digit.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Json(Box<RawValue>);

impl Json {
    pub fn of(value: &(impl Serialize + ?Sized)) -> Result<Self> {
        Ok(Self(to_raw_value(&value)?))
    }

    pub fn read<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        Ok(serde_json::from_str(self.as_str())?)
    }

    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    /// For a field whose `null` is a value, and not its absence.
    pub(crate) fn even_null<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Self>, D::Error> {
        Self::deserialize(field).map(Some)
    }
}

impl From<serde_json::Value> for Json {
    fn from(value: serde_json::Value) -> Self {
        // A `Value` has only string keys and finite numbers, so it always serialises.
        Self(to_raw_value(&value).unwrap_or_default())
    }
}

impl FromStr for Json {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(serde_json::from_str(text)?)
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// Compares the texts.
impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

/// Some writers give `null` for a field that they leave unset.
pub(crate) fn null_as_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    field: D,
) -> Result<T, D::Error> {
    Option::deserialize(field).map(Option::unwrap_or_default)
}
