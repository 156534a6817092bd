//! The JSON shapes that protocols share. Nothing here does I/O.

pub mod a2a;
mod calls;
mod card;
pub mod cloudevent;
pub mod content;
mod details;
mod entry;
pub mod input;
pub mod jsonrpc;
pub mod mapping;
mod object;
mod part;
pub mod record;
pub mod schema;
pub mod syntax;
mod task;
#[cfg(test)]
mod tests;
pub mod worker;

pub use calls::Calls;
pub use card::{CardView, card_of, read_registration, skills_in, with_skills};
pub use details::DetailsView;
pub use entry::{Entry, Levels};
pub use input::Input;
pub use object::{Fields, Object, as_object, object};
use part::keep_null;
pub use part::{MAX_PARTS, PartsIn, message_part};
pub use task::{ApprovalView, Frame, PageView, RecordView, Reply, parse_states, state_name};

use serde::de::DeserializeOwned;

/// EventMesh's name for the one namespace that skep has.
pub const NAMESPACE: &str = "global";
pub const GATEWAY_ID: &str = "skep";

/// Reads a JSON object. The error names the field at fault.
pub fn read_object<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    // serde would also fill a struct from an array.
    if !text.trim_start().starts_with('{') {
        return Err(match text.trim_start().chars().next() {
            None => "the body is empty; it must be a JSON object".into(),
            Some('\'') => {
                "the body starts with ', which the shell did not remove; it must be a JSON object".into()
            }
            Some(_) => match syntax::mistake_at(text.trim_start()) {
                Some(cause) => format!("the body must be a JSON object, in braces: {cause}"),
                None => "the body must be a JSON object, in braces".into(),
            },
        });
    }
    serde_json::from_str(text).map_err(|error| {
        // Tracking the path costs time, so only a failure pays for it.
        let tracked = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(text));
        let message = syntax::explain(text, &error);
        let location = format!(" at line {} column {}", error.line(), error.column());
        // `text` may be only a part of the body, and the path says more than a column does.
        let why = message.strip_suffix(&location).filter(|_| error.is_data()).unwrap_or(&message);
        let why = crate::model::text::shorten(why, 300).into_owned();
        match tracked {
            Err(tracked) if error.is_data() && tracked.path().iter().len() > 0 => {
                format!("{}: {why}", tracked.path())
            }
            _ if error.is_data() => why,
            _ => format!("the body is not valid JSON: {why}"),
        }
    })
}
