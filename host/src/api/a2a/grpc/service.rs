//! Each method of `A2AService`, as one of the typed operations.

use std::sync::Arc;

use a2a_pb::proto::a2a_service_server::A2aService;
use a2a_pb::{self as pb, pbconv, protojson_conv};
use async_trait::async_trait;
use axum::http::{HeaderMap, Uri};
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use tonic::{Response, Status};

use super::{read, write};
use crate::api::Api;
use crate::api::a2a::card;
use crate::api::a2a::error::{A2aError, Result};
use crate::api::a2a::incoming::stated_version;
use crate::api::a2a::operations::{Reply, Request, Service};
use crate::model::text::given;
use crate::model::{A2aVersion, Caller};

type Answer<T> = std::result::Result<Response<T>, Status>;
type Events = BoxStream<'static, std::result::Result<pb::StreamResponse, Status>>;

/// One request, without its message.
pub struct Call {
    pub api: Arc<Api>,
    pub caller: Arc<Caller>,
    pub headers: HeaderMap,
    pub uri: Uri,
}

impl Call {
    fn target<'a>(&'a self, tenant: &'a str) -> Result<&'a str> {
        let named = Some(tenant).filter(|tenant| !tenant.is_empty()).or(self.api.default_agent.as_deref());
        named.ok_or_else(|| {
            A2aError::invalid("set `tenant` to the agent's name, or `default_agent` in skep.toml")
        })
    }

    /// Runs the operation. `convert` makes its reply into Protobuf, and gives `None` for any other kind.
    async fn run<T>(
        &self,
        tenant: &str,
        request: Result<Request>,
        convert: impl FnOnce(Reply) -> Option<T>,
    ) -> Answer<T> {
        let reply = async {
            stated_version(&self.headers, &self.uri)?;
            let target = self.target(tenant)?;
            let service = Service::open(&self.api.gateway, &self.caller, target, A2aVersion::Current).await?;
            service.run(request?).await
        };
        let reply = reply.await.map_err(A2aError::into_grpc)?;
        convert(reply).map(Response::new).ok_or_else(|| Status::internal("the reply has no form in gRPC"))
    }
}

fn events(reply: Reply) -> Option<Events> {
    let Reply::Events(events) = reply else { return None };
    Some(events.map(|event| Ok(write::event(&event))).boxed())
}

fn task(reply: Reply) -> Option<pb::Task> {
    let Reply::Task(task) = reply else { return None };
    Some(write::task(&task))
}

fn push_config(reply: Reply) -> Option<pb::TaskPushNotificationConfig> {
    let Reply::Webhook(task, hook) = reply else { return None };
    Some(write::push_config(task, *hook))
}

#[async_trait]
impl A2aService for Call {
    type SendStreamingMessageStream = Events;
    type SubscribeToTaskStream = Events;

    async fn send_message(
        &self,
        request: tonic::Request<pb::SendMessageRequest>,
    ) -> Answer<pb::SendMessageResponse> {
        let mut request = request.into_inner();
        let tenant = std::mem::take(&mut request.tenant);
        let convert = |reply| match reply {
            Reply::Sent(event) => write::sent(&event),
            _ => None,
        };
        self.run(&tenant, read::send(request, &self.headers).map(Request::Send), convert).await
    }

    async fn send_streaming_message(
        &self,
        request: tonic::Request<pb::SendMessageRequest>,
    ) -> Answer<Events> {
        let mut request = request.into_inner();
        let tenant = std::mem::take(&mut request.tenant);
        self.run(&tenant, read::send(request, &self.headers).map(Request::Stream), events).await
    }

    async fn get_task(&self, request: tonic::Request<pb::GetTaskRequest>) -> Answer<pb::Task> {
        let pb::GetTaskRequest { tenant, id, history_length } = request.into_inner();
        let history_length = read::count("history_length", history_length);
        let request = history_length.map(|history_length| Request::Get { task: id, history_length });
        self.run(&tenant, request, task).await
    }

    async fn list_tasks(
        &self,
        request: tonic::Request<pb::ListTasksRequest>,
    ) -> Answer<pb::ListTasksResponse> {
        let request = request.into_inner();
        let convert = |reply| match reply {
            Reply::Tasks(page) => Some(write::page(page)),
            _ => None,
        };
        self.run(&request.tenant, read::list(&request).map(Request::List), convert).await
    }

    async fn cancel_task(&self, request: tonic::Request<pb::CancelTaskRequest>) -> Answer<pb::Task> {
        let pb::CancelTaskRequest { tenant, id, .. } = request.into_inner();
        self.run(&tenant, Ok(Request::Cancel { task: id, history_length: None }), task).await
    }

    async fn subscribe_to_task(&self, request: tonic::Request<pb::SubscribeToTaskRequest>) -> Answer<Events> {
        let pb::SubscribeToTaskRequest { tenant, id } = request.into_inner();
        self.run(&tenant, Ok(Request::Subscribe { task: id }), events).await
    }

    async fn create_task_push_notification_config(
        &self,
        request: tonic::Request<pb::TaskPushNotificationConfig>,
    ) -> Answer<pb::TaskPushNotificationConfig> {
        let config = request.into_inner();
        let tenant = config.tenant.clone();
        let request = Request::SetWebhook { task: config.task_id.clone(), hook: read::webhook(config) };
        self.run(&tenant, Ok(request), push_config).await
    }

    async fn get_task_push_notification_config(
        &self,
        request: tonic::Request<pb::GetTaskPushNotificationConfigRequest>,
    ) -> Answer<pb::TaskPushNotificationConfig> {
        let pb::GetTaskPushNotificationConfigRequest { tenant, task_id, id } = request.into_inner();
        self.run(&tenant, Ok(Request::GetWebhook { task: task_id, id: given(Some(id)) }), push_config).await
    }

    async fn list_task_push_notification_configs(
        &self,
        request: tonic::Request<pb::ListTaskPushNotificationConfigsRequest>,
    ) -> Answer<pb::ListTaskPushNotificationConfigsResponse> {
        let request = request.into_inner();
        let convert = |reply| match reply {
            Reply::Webhooks(task, hooks) => Some(pb::ListTaskPushNotificationConfigsResponse {
                configs: hooks.into_iter().map(|hook| write::push_config(task, hook)).collect(),
                next_page_token: String::new(),
            }),
            _ => None,
        };
        self.run(&request.tenant, Ok(Request::ListWebhooks { task: request.task_id }), convert).await
    }

    async fn delete_task_push_notification_config(
        &self,
        request: tonic::Request<pb::DeleteTaskPushNotificationConfigRequest>,
    ) -> Answer<()> {
        let pb::DeleteTaskPushNotificationConfigRequest { tenant, task_id, id } = request.into_inner();
        let request = Request::DeleteWebhook { task: task_id, id: given(Some(id)) };
        self.run(&tenant, Ok(request), |_| Some(())).await
    }

    async fn get_extended_agent_card(
        &self,
        request: tonic::Request<pb::GetExtendedAgentCardRequest>,
    ) -> Answer<pb::AgentCard> {
        let tenant = request.into_inner().tenant;
        let convert = |reply| {
            let Reply::Card(agent) = reply else { return None };
            let name = card::name_in_url(self.target(&tenant).ok()?, &agent);
            let base = self.api.own_url(&self.headers, &self.uri);
            let json = card::card(&self.api, name, agent.card(), &base, Some(A2aVersion::Current));
            Some(pbconv::to_proto_agent_card(&protojson_conv::from_str(json.as_str()).ok()?))
        };
        self.run(&tenant, Ok(Request::ExtendedCard), convert).await
    }
}
