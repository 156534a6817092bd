//! What hosted models, frameworks and cloud services really send, and really need.

mod addresses;
mod models;
mod senders;
mod tools;
