//! The params of A2A's operations, in either version's names.

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use crate::model::Json;
use crate::wire::PartsIn;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Send {
    pub message: Message,
    pub configuration: Option<Configuration>,
    pub metadata: Option<Json>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a message, with a `messageId`, a `role` and `parts`")]
pub struct Message {
    #[serde(alias = "message_id")]
    pub message_id: String,
    pub role: Json,
    pub parts: PartsIn,
    #[serde(alias = "context_id")]
    pub context_id: Option<String>,
    #[serde(alias = "task_id")]
    pub task_id: Option<String>,
    pub metadata: Option<Json>,
    #[serde(alias = "reference_task_ids")]
    pub reference_task_ids: Option<Vec<String>>,
    pub extensions: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Configuration {
    #[serde(alias = "history_length", deserialize_with = "count")]
    pub history_length: Option<usize>,
    #[serde(alias = "return_immediately")]
    pub return_immediately: Option<bool>,
    pub blocking: Option<bool>,
    #[serde(alias = "accepted_output_modes")]
    pub accepted_output_modes: Option<Vec<String>>,
    #[serde(
        alias = "task_push_notification_config",
        alias = "pushNotificationConfig",
        alias = "push_notification_config"
    )]
    pub task_push_notification_config: Option<PushConfig>,
}

#[derive(Deserialize)]
pub struct PushConfig {
    pub id: Option<String>,
    pub url: String,
    pub token: Option<String>,
    pub authentication: Option<Authentication>,
}

#[derive(Deserialize)]
pub struct Authentication {
    pub scheme: Option<String>,
    pub schemes: Option<Vec<String>>,
    pub credentials: Option<String>,
}

/// The fields of all the operations that read or name something.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Lookup {
    pub id: Option<String>,
    #[serde(alias = "task_id")]
    pub task_id: Option<String>,
    #[serde(alias = "push_notification_config_id")]
    pub push_notification_config_id: Option<String>,
    #[serde(alias = "push_notification_config")]
    pub push_notification_config: Option<PushConfig>,
    #[serde(alias = "history_length", deserialize_with = "count")]
    pub history_length: Option<usize>,
    #[serde(alias = "context_id")]
    pub context_id: Option<String>,
    pub status: Option<Json>,
    #[serde(alias = "page_size", deserialize_with = "count")]
    pub page_size: Option<usize>,
    #[serde(alias = "page_token")]
    pub page_token: Option<String>,
    #[serde(alias = "status_timestamp_after")]
    pub status_timestamp_after: Option<String>,
    #[serde(alias = "include_artifacts")]
    pub include_artifacts: Option<Json>,
}

/// Protobuf's JSON, and any query string, may give a number as text.
fn count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<usize>, D::Error> {
    let count = Option::<Json>::deserialize(deserializer)?.map(|json| json.text().parse());
    count.transpose().map_err(|_| D::Error::custom("it must be a whole number, and not negative"))
}
