//! Which topics a caller may use.

use crate::error::{Error, Result};
use crate::model::Caller;
use crate::model::text::quoted;
use crate::model::topic::{self, Filter};

pub fn check_publishes(caller: &Caller, topic: &str) -> Result<()> {
    topic::check(topic).map_err(Error::Invalid)?;
    if caller.may_publish(topic) {
        return Ok(());
    }
    let why = match topic.starts_with(topic::SYSTEM) {
        true => "topics under `skep.` are the gateway's own",
        false => "that takes a matching filter under `publish` in its permissions",
    };
    Err(Error::Forbidden(format!("{} may not publish to {}; {why}", caller.id, quoted(topic))))
}

pub fn check_subscribes(caller: &Caller, filters: &[Filter]) -> Result<()> {
    let Some(filter) = filters.iter().find(|filter| !caller.may_subscribe(filter)) else { return Ok(()) };
    let needed =
        if filter.is_system() { "the role `admin`" } else { "a filter under `subscribe` that covers it" };
    Err(Error::Forbidden(format!("{} may not subscribe to {filter}; that takes {needed}", caller.id)))
}
