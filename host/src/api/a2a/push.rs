//! Push notification configs.

use super::error::Result;
use super::operation::{Asked, Call, Operation};
use super::params::{Lookup, PushConfig};
use crate::gateway::Error;
use crate::model::A2aVersion::{Current, Legacy};
use crate::model::text::given;
use crate::model::{Json, TaskId, Webhook};
use crate::wire::{object, read_object};

impl Call<'_> {
    pub fn webhook(&self, config: PushConfig) -> Webhook {
        let authentication = config.authentication.map(|given_as| {
            let scheme = given_as.scheme.or_else(|| given_as.schemes?.into_iter().next());
            (given(scheme).unwrap_or_else(|| "Bearer".into()), given(given_as.credentials))
        });
        let (id, token) = (config.id.unwrap_or_default(), given(config.token));
        Webhook { id, url: config.url, token, authentication, a2a: Some(self.version), ..Webhook::default() }
    }

    pub async fn push(&self, operation: Operation, lookup: Lookup, params: &str) -> Result<Json> {
        let Asked { api, caller, .. } = self.asked;
        let (task, hook) = match self.version {
            Current => (lookup.task_id, lookup.id),
            Legacy => (lookup.task_id.or(lookup.id), lookup.push_notification_config_id),
        };
        let (task, gateway) = (self.watch(task.as_deref()).await?.id(), &api.gateway);
        let hook = match (operation, given(hook)) {
            (Operation::SetPush, _) => {
                let config = lookup.push_notification_config.map_or_else(|| read_object(params), Ok)?;
                gateway.set_webhook(caller, task, self.webhook(config)).await?
            }
            (Operation::GetPush, Some(hook)) => gateway.webhook(caller, task, &hook).await?,
            (Operation::GetPush, None) if self.version == Legacy => {
                gateway.webhooks(caller, task).await?.into_iter().next().ok_or(Error::NoSuchWebhook)?
            }
            (Operation::DeletePush, Some(hook)) => {
                gateway.delete_webhook(caller, task, &hook).await?;
                return Ok(if self.version == Legacy { Json::default() } else { object().json() });
            }
            (Operation::ListPush, _) => {
                let configs: Vec<_> = gateway
                    .webhooks(caller, task)
                    .await?
                    .iter()
                    .map(|hook| self.config(task, hook))
                    .collect();
                return Ok(match self.version {
                    Current => object().put("configs", configs).put("nextPageToken", "").json(),
                    Legacy => Json::of(&configs),
                });
            }
            _ => return Err("the config's id is missing".to_owned().into()),
        };
        Ok(self.config(task, &hook))
    }

    fn config(&self, task: TaskId, hook: &Webhook) -> Json {
        let is_legacy = self.version == Legacy;
        let authentication = hook.authentication.as_ref().map(|(scheme, credentials)| {
            let named = object()
                .maybe("scheme", (!is_legacy).then_some(scheme))
                .maybe("schemes", is_legacy.then_some([scheme]));
            named.maybe("credentials", credentials.as_ref())
        });
        let config = object().put("id", &hook.id).put("url", &hook.url).maybe("token", hook.token.as_ref());
        let config = config.maybe("authentication", authentication);
        if is_legacy {
            object().put("taskId", task).put("pushNotificationConfig", config).json()
        } else {
            config.put("taskId", task).json()
        }
    }
}
