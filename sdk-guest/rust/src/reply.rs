//! Turns what a function returns into parts, and its return type into a schema.
//!
//! A `String` and a `Result` are `Serialize` too, so one trait can't treat them apart. Method lookup
//! can: it tries the receiver as written, then with one more `&`, then with one less. That works
//! only where the type is concrete, hence the macros.

use std::borrow::Cow;
use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{Content, Part, Result, Stop, schema};

#[doc(hidden)]
#[macro_export]
macro_rules! __reply {
    ($returned:expr) => {{
        #[allow(unused_imports)]
        use $crate::__private::reply::{AsData, AsParts, AsResult, AsValue};
        // Unlike `let`, `match` keeps alive the arguments that a result may borrow from.
        match $returned {
            returned => {
                let value = (&$crate::__private::reply::Type::of(&returned)).wrapping().open(returned)?;
                (&$crate::__private::reply::Type::of(&value)).encoding().encode(value)
            }
        }
    }};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __output_schema {
    ($returned:ty) => {{
        #[allow(unused_imports)]
        use $crate::__private::reply::{AsResult, AsValue, NoSchema, NotData, WithSchema};
        let returned = $crate::__private::reply::Type::<$returned>::NEW;
        (&&(&returned).wrapping().inner(returned)).schema()
    }};
}

/// Stands for `T` in method lookup.
pub struct Type<T>(PhantomData<T>);

impl<T> Type<T> {
    pub const NEW: Self = Self(PhantomData);

    pub fn of(_: &T) -> Self {
        Self::NEW
    }
}

// First, whether there is a `Result` to open.

pub struct Fallible;
pub struct Infallible;

pub trait AsResult {
    fn wrapping(&self) -> Fallible {
        Fallible
    }
}

pub trait AsValue {
    fn wrapping(&self) -> Infallible {
        Infallible
    }
}

impl<T, E> AsResult for Type<Result<T, E>> {}
impl<T> AsValue for &Type<T> {}

impl Fallible {
    pub fn open<T, E: Into<Stop>>(self, result: Result<T, E>) -> Result<T> {
        result.map_err(Into::into)
    }

    pub fn inner<T, E>(self, _: Type<Result<T, E>>) -> Type<T> {
        Type::NEW
    }
}

impl Infallible {
    pub fn open<T>(self, value: T) -> Result<T> {
        Ok(value)
    }

    pub fn inner<T>(self, value: Type<T>) -> Type<T> {
        value
    }
}

// Then, whether the value is parts already, or data.

pub struct Parts;
pub struct Data;

pub trait AsParts {
    fn encoding(&self) -> Parts {
        Parts
    }
}

pub trait AsData {
    fn encoding(&self) -> Data {
        Data
    }
}

impl<T: IntoParts> AsParts for Type<T> {}
impl<T> AsData for &Type<T> {}

impl Parts {
    pub fn encode(self, value: impl IntoParts) -> Result<Vec<Part>> {
        Ok(value.into_parts())
    }
}

impl Data {
    pub fn encode(self, value: impl Serialize) -> Result<Vec<Part>> {
        match serde_json::to_string(&value) {
            Ok(json) => Ok(vec![Content::Data(json).into()]),
            Err(error) => Err(Stop::fail(format_args!("the result can't be written as JSON: {error}"))),
        }
    }
}

pub trait IntoParts {
    fn into_parts(self) -> Vec<Part>;
}

macro_rules! into_parts {
    ($($ty:ty: $convert:expr;)*) => {$(
        impl IntoParts for $ty {
            fn into_parts(self) -> Vec<Part> {
                $convert(self)
            }
        }
    )*};
}

into_parts! {
    (): |()| Vec::new();
    Part: |part| vec![part];
    Vec<Part>: |parts| parts;
    String: |text| vec![Part::text(text)];
    &String: |text| vec![Part::text(text)];
    &str: |text| vec![Part::text(text)];
    Box<str>: |text| vec![Part::text(text)];
    Cow<'_, str>: |text| vec![Part::text(text)];
}

// Only data has a schema, and only if its type offers one.

pub trait NotData {
    fn schema(&self) -> Option<String> {
        None
    }
}

pub trait WithSchema {
    fn schema(&self) -> Option<String>;
}

pub trait NoSchema {
    fn schema(&self) -> Option<String> {
        None
    }
}

impl<T: IntoParts> NotData for &Type<T> {}
impl<T> NoSchema for Type<T> {}

impl<T: JsonSchema> WithSchema for &&Type<T> {
    fn schema(&self) -> Option<String> {
        Some(schema::output_schema::<T>())
    }
}
