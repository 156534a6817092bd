//! JSON objects that are put together field by field. Unlike `json!`, this copies nothing and keeps
//! every digit of a caller's JSON.

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::model::Json;

pub struct Object<F>(F);

pub trait Fields {
    fn write<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error>;
}

impl Fields for () {
    fn write<M: SerializeMap>(&self, _: &mut M) -> Result<(), M::Error> {
        Ok(())
    }
}

impl<F: Fields, T: Serialize> Fields for (F, &'static str, Option<T>) {
    fn write<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        let (earlier_fields, name, value) = self;
        earlier_fields.write(map)?;
        if let Some(value) = value {
            map.serialize_entry(*name, value)?;
        }
        Ok(())
    }
}

pub fn object() -> Object<()> {
    Object(())
}

impl<F: Fields> Object<F> {
    pub fn put<T: Serialize>(self, name: &'static str, value: T) -> Object<(F, &'static str, Option<T>)> {
        self.maybe(name, Some(value))
    }

    /// Leaves the field out if there is no value.
    pub fn maybe<T: Serialize>(
        self,
        name: &'static str,
        value: Option<T>,
    ) -> Object<(F, &'static str, Option<T>)> {
        Object((self.0, name, value))
    }

    pub fn json(&self) -> Json {
        Json::of(self)
    }
}

impl<F: Fields> Serialize for Object<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        self.0.write(&mut map)?;
        map.end()
    }
}

/// `json` where a version needs an object: any other value is wrapped as `{value}`.
pub fn as_object(json: &Json) -> Json {
    if json.is_object() { json.clone() } else { object().put("value", json).json() }
}
