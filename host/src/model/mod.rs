//! Plain data and its rules. Nothing here does I/O.
//!
//! The serde forms of these types are the stored format: a field may be added with a default, but
//! never renamed or removed.

mod agent_log;
mod approval;
mod blob;
mod caller;
mod card;
mod digest;
mod entry;
mod event;
mod fair_queue;
mod holdings;
mod id;
mod journal;
mod json;
mod link;
mod load;
pub mod name;
mod part;
mod query;
mod request_text;
mod scan;
pub mod schema;
mod shares;
mod state;
mod task;
pub mod text;
pub mod topic;
mod trace;
mod usage;
mod value;
mod version;
mod webhook;

pub use agent_log::{AgentLog, Level, Line, Step};
pub use approval::{Approval, Decision};
pub use blob::Blob;
pub use caller::{Caller, Principal, Role, covered_by_both, pattern_covers};
pub use card::{Card, Holder, Identity, Registration, Skill};
pub use digest::Digest;
pub use entry::{Entry, TaskWrite};
pub use event::{Attributes, Data, Event, Published, attribute_text};
pub use fair_queue::FairQueue;
pub use holdings::Holdings;
pub use id::{NodeId, TaskId};
pub use journal::{
    CallError, CallKind, CallStart, EffectId, Journal, JournalEntry, Reading, ResponseHead, TurnStart, Wait,
};
pub use json::Json;
pub use link::{LinkRole, LinkState, LinkStatus};
pub use load::Load;
pub use part::{Artifact, Author, Content, Message, Part, joined_text, size_of_parts};
pub use query::{Cursor, MAX_COUNTED, Page, TaskOrder, TaskQuery};
pub use request_text::RequestText;
pub use scan::Scan;
pub use shares::{Shares, fair_level, is_within_share};
pub use state::{ErrorCode, Failure, State};
pub use task::{
    Idempotency, Outcome, Output, Record, Report, Requester, Sequence, Summary, Work, now_millis,
};
pub use trace::{Trace, Traced};
pub use usage::{Allowance, TaskUsage, Usage};
pub use value::{Change, Changed, StateEffect};
pub use version::{Act, Version};
pub use webhook::{A2aVersion, Webhook};
