//! The methods that the gateway answers itself.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::fault::{Fault, Result};
use super::session::Session;
use crate::error::Error;
use crate::gateway::{ListOptions, Listed};
use crate::model::text::given;
use crate::model::{Json, Part, Report, TaskId, Webhook};
use crate::wire::jsonrpc::{METHOD_NOT_FOUND, Request, RpcError};
use crate::wire::{self, Levels, PageView, RecordView, worker};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OfTask {
    task_id: String,
}

#[derive(Deserialize)]
struct OfWebhook {
    id: String,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Config {
    task_id: String,
    id: Option<String>,
    url: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<String>,
}

#[derive(Deserialize)]
struct Filters {
    state: Option<String>,
    agent: Option<String>,
    query: Option<String>,
    order: Option<String>,
    cursor: Option<String>,
    limit: Option<usize>,
    offset: Option<usize>,
}

#[derive(Deserialize)]
struct WithCard {
    card: Json,
}

#[derive(Deserialize)]
struct Methods {
    agent: String,
    methods: Vec<Json>,
}

#[derive(Deserialize)]
struct Progress {
    id: String,
    status: Option<String>,
    chunk: Option<String>,
}

fn task_id(request: &Request) -> Result<TaskId> {
    Ok(TaskId::parse(&request.params::<OfTask>()?.task_id).ok_or(Error::NoSuchTask)?)
}

fn config(task: TaskId, hook: Webhook) -> Config {
    Config { task_id: task.to_string(), id: Some(hook.id), url: hook.url, token: hook.token }
}

fn ok() -> Json {
    Json::of(&json!({ "ok": true }))
}

fn named(name: &str, list: impl Serialize) -> Json {
    Json::of(&std::collections::BTreeMap::from([(name, list)]))
}

impl Session {
    /// `None` if the method is not the gateway's.
    pub async fn gateway_method(&self, request: &Request) -> Result<Option<Json>> {
        let Some((family, verb)) = request.method.rsplit_once('/') else { return Ok(None) };
        match family {
            "task" => self.task_method(verb, request).await,
            "notification/config" => self.webhook_method(verb, request).await,
            "agent/card" => self.card_method(verb, request).await,
            "methods" => self.registry_method(verb, request).await,
            _ if matches!(&*request.method, "topic/subscribe" | "topic/unsubscribe" | "agent/serve") => {
                let why = format!(
                    "{} works only on the WebSocket at /a2a/ws, in a frame of its own",
                    request.method
                );
                Err(RpcError::new(METHOD_NOT_FOUND, why).into())
            }
            _ => Ok(None),
        }
    }

    async fn task_method(&self, verb: &str, request: &Request) -> Result<Option<Json>> {
        let gateway = &self.api.gateway;
        let caller = &self.caller;
        let record = match verb {
            "get" => gateway.task(caller, task_id(request)?).await?,
            "cancel" => gateway.cancel(caller, task_id(request)?).await?,
            "subscribe" => {
                let watch = gateway.watch(caller, task_id(request)?).await?;
                self.follow(&request.id.clone().unwrap_or_default(), watch).await?
            }
            "list" => {
                let Filters { state, agent, order, cursor, limit, offset, .. } = request.params()?;
                let query =
                    ListOptions { id: None, state, agent, order, cursor, limit, offset }.into_query()?;
                let limit = query.limit;
                let offset = query.offset;
                let page = gateway.list(caller, query).await?;
                return Ok(Some(Json::of(&PageView::new(&page, limit, offset))));
            }
            "progress" => {
                let Progress { id, status, chunk } = request.params()?;
                let reports =
                    status.map(Report::Status).into_iter().chain(chunk.map(Part::text).map(Report::Chunk));
                gateway
                    .progress(caller, &id, reports.collect())
                    .await
                    .map_err(|error| Fault::from(error).about(&id))?;
                return Ok(Some(ok()));
            }
            _ => return Ok(None),
        };
        Ok(Some(Json::of(&RecordView::of(&record))))
    }

    async fn webhook_method(&self, verb: &str, request: &Request) -> Result<Option<Json>> {
        let gateway = &self.api.gateway;
        let caller = &self.caller;
        if !["set", "get", "list", "delete"].contains(&verb) {
            return Ok(None);
        }
        let task = task_id(request)?;
        let hook_id = || request.params().map(|it: OfWebhook| it.id);
        Ok(Some(match verb {
            "set" => {
                let Config { id, url, token, .. } = request.params()?;
                let hook =
                    Webhook { id: id.unwrap_or_default(), url, token: given(token), ..Webhook::default() };
                Json::of(&config(task, gateway.set_webhook(caller, task, hook).await?))
            }
            "get" => Json::of(&config(task, gateway.webhook(caller, task, &hook_id()?).await?)),
            "delete" => {
                gateway.delete_webhook(caller, task, &hook_id()?).await?;
                ok()
            }
            _ => {
                let hooks = gateway.webhooks(caller, task).await?.into_iter();
                named("configs", hooks.map(|hook| config(task, hook)).collect::<Vec<_>>())
            }
        }))
    }

    async fn card_method(&self, verb: &str, request: &Request) -> Result<Option<Json>> {
        let gateway = &self.api.gateway;
        let caller = &self.caller;
        let identity = || Result::Ok(request.params::<Levels>()?.identity()?);
        match verb {
            "register" | "update" => {
                let card = request.params::<WithCard>()?.card;
                let card = wire::read_registration(identity()?, card.as_str())
                    .map_err(|why| format!("card: {why}"))?;
                gateway.register(caller, card).await?;
            }
            "get" => {}
            "delete" => {
                gateway.deregister(caller, identity()?).await?;
                return Ok(Some(ok()));
            }
            "list" => {
                let wanted = request.params::<Levels>()?;
                let agents = gateway.agents(caller).await;
                let matching = agents.iter().filter(|agent| wanted.include(&agent.identity));
                return Ok(Some(named("cards", matching.map(Listed::entry).collect::<Vec<_>>())));
            }
            _ => return Ok(None),
        }
        Ok(Some(Json::of(&gateway.agent(caller, &identity()?).await?.entry())))
    }

    async fn registry_method(&self, verb: &str, request: &Request) -> Result<Option<Json>> {
        let gateway = &self.api.gateway;
        let caller = &self.caller;
        Ok(Some(match verb {
            "list" => {
                let Filters { agent, query, .. } = request.params()?;
                named(
                    "methods",
                    gateway.methods(caller, given(agent).as_deref(), &query.unwrap_or_default()).await?,
                )
            }
            "publish" => {
                let Methods { agent, methods } = request.params()?;
                gateway.publish_methods(caller, &agent, methods).await?;
                ok()
            }
            _ => return Ok(None),
        }))
    }

    /// Takes a worker's response.
    pub async fn complete(&self, id: &Json, response: std::result::Result<Json, Json>) -> Result<Json> {
        self.api.gateway.complete(&self.caller, &id.text(), worker::answer(response)?).await?;
        Ok(ok())
    }
}
