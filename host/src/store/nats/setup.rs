//! Creates a stream, or checks that the one of its name is skep's and in this format.

use anyhow::bail;
use async_nats::jetstream::ErrorCode;
use async_nats::jetstream::context::{CreateStreamError, CreateStreamErrorKind, GetStreamErrorKind};
use async_nats::jetstream::stream::{Config, Info};

use super::Link;

/// The version of the stored format, and of the messages between nodes.
pub const FORMAT: u32 = 2;
/// Stands for the id of a stream that has been created and has none yet.
const UNNAMED: &str = "new";

/// Why a stream can't be used yet.
pub enum NotReady {
    NoRoom,
    /// It may pass.
    Other(String),
}

/// What a stream's description says.
pub struct Description<'a> {
    pub format: u32,
    /// Tells the stream from an earlier or later one of its name.
    pub identity: &'a str,
}

pub fn description(identity: &str) -> String {
    format!("skep format {FORMAT}, {identity}")
}

impl<'a> Description<'a> {
    /// `None` if the stream is not skep's.
    pub fn of(stream: &'a Config) -> Option<Self> {
        let (format, identity) =
            stream.description.as_ref()?.strip_prefix("skep format ")?.split_once(", ")?;
        Some(Self { format: format.parse().ok()?, identity })
    }
}

impl From<CreateStreamError> for NotReady {
    fn from(error: CreateStreamError) -> Self {
        const NO_ROOM: [ErrorCode; 2] =
            [ErrorCode::STORAGE_RESOURCES_EXCEEDED, ErrorCode::INSUFFICIENT_RESOURCES];
        match error.kind() {
            CreateStreamErrorKind::JetStream(refusal) if NO_ROOM.contains(&refusal.error_code()) => {
                Self::NoRoom
            }
            _ => Self::Other(error.to_string()),
        }
    }
}

/// `None` if there is no such stream.
pub async fn look_up(link: &Link, name: &str) -> Result<Option<Info>, String> {
    match link.jetstream.get_stream(name).await {
        Ok(stream) => Ok(Some(stream.cached_info().clone())),
        Err(error) => match error.kind() {
            GetStreamErrorKind::JetStream(refusal) if refusal.error_code() == ErrorCode::STREAM_NOT_FOUND => {
                Ok(None)
            }
            _ => Err(error.to_string()),
        },
    }
}

/// Gives the stream's identity.
///
/// Nodes that start together all get here, and NATS lets each one's request through. So they must
/// all ask for the same: first for a stream with no id, and then for the id that its age gives it.
pub async fn establish(link: &Link, wanted: Config) -> anyhow::Result<Result<String, NotReady>> {
    let being_created = || Ok(Err(NotReady::Other("it is being created".into())));
    let Info { config: present, created, .. } = match look_up(link, &wanted.name).await {
        Ok(Some(stream)) => stream,
        Ok(None) => match link.jetstream.create_stream(new_stream(link, &wanted)?).await {
            Ok(stream) => stream.cached_info().clone(),
            Err(error) => return Ok(Err(error.into())),
        },
        Err(why) => return Ok(Err(NotReady::Other(why))),
    };
    let name = &wanted.name;
    let identity = match Description::of(&present) {
        Some(Description { format: FORMAT, identity }) => identity,
        Some(Description { format, .. }) if format > FORMAT => {
            bail!("a newer skep wrote the stream {name}; it was left untouched. Upgrade skep.")
        }
        Some(_) => bail!("an older skep has just made the stream {name}; stop it, and start this one again"),
        None => bail!(
            "the stream {name} belongs to another program; choose another `prefix` under [nats] in skep.toml"
        ),
    };
    let is_new = identity == UNNAMED;
    // While NATS is still making a stream, it gives no time for it.
    if is_new && created.unix_timestamp() <= 0 {
        return being_created();
    }
    let identity = if is_new { created.unix_timestamp_nanos().to_string() } else { identity.to_owned() };
    let changed = Config {
        num_replicas: link.settings.replicas.unwrap_or(present.num_replicas),
        max_bytes: if wanted.max_bytes > 0 { wanted.max_bytes } else { present.max_bytes },
        discard: if wanted.max_bytes > 0 { wanted.discard } else { present.discard },
        max_age: wanted.max_age,
        description: Some(description(&identity)),
        ..present.clone()
    };
    if changed != present
        && let Err(error) = link.jetstream.update_stream(changed).await
    {
        return Ok(Err(error.into()));
    }
    // Another node's request may still be on its way, so a new id is read back before it is relied on.
    if is_new { being_created() } else { Ok(Ok(identity)) }
}

fn new_stream(link: &Link, wanted: &Config) -> anyhow::Result<Config> {
    let num_replicas = link.replicas();
    if num_replicas > 1 && link.client.server_info().cluster.is_none() {
        bail!("`replicas` under [nats] is {num_replicas}, but this NATS server is not in a cluster");
    }
    Ok(Config { num_replicas, description: Some(description(UNNAMED)), ..wanted.clone() })
}
