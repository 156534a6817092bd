//! Typed replies as JSON.

use serde::Serialize;

use crate::api::a2a::operations::{Event, TaskPage, TaskView};
use crate::model::A2aVersion::{self, Current, Legacy};
use crate::model::{Json, TaskId, Webhook};
use crate::wire::a2a::{self, Chunk};
use crate::wire::object;

fn task_fields(version: A2aVersion, task: &TaskView) -> impl Serialize {
    a2a::task(version, &task.record, task.output(), task.history_length)
}

pub fn task(version: A2aVersion, task: &TaskView) -> Json {
    Json::of(&task_fields(version, task))
}

pub fn event(version: A2aVersion, event: &Event) -> Json {
    match event {
        Event::Task(task) => a2a::task_event(version, &task.record, task.output(), task.history_length),
        Event::Message(record) => a2a::bare_message(version, record),
        Event::Status(record) => a2a::status_update(version, record, None),
        Event::Progress { task, id, text } => a2a::status_update(version, task, Some((id.clone(), text))),
        Event::Chunk { task, parts, append } => {
            a2a::artifact_update(version, &task.summary, Chunk::of_result(parts, *append))
        }
        Event::Result(task) => {
            a2a::artifact_update(version, &task.summary, Chunk::whole_result(&task.work.output.parts))
        }
        Event::Artifact { task, index, artifact } => {
            a2a::artifact_update(version, &task.summary, Chunk::named(*index, artifact))
        }
    }
}

pub fn page(version: A2aVersion, page: &TaskPage) -> Json {
    let tasks: Vec<_> = page.tasks.iter().map(|task| task_fields(version, task)).collect();
    object()
        .put("tasks", tasks)
        .put("nextPageToken", &page.next_page_token)
        .put("pageSize", page.page_size)
        .put("totalSize", page.total)
        .json()
}

pub fn push_config(version: A2aVersion, task: TaskId, hook: &Webhook) -> Json {
    let authentication = hook.authentication.as_ref().map(|(scheme, credentials)| {
        object()
            .maybe("scheme", (version == Current).then_some(scheme))
            .maybe("schemes", (version == Legacy).then_some([scheme]))
            .maybe("credentials", credentials.as_ref())
    });
    let config = object()
        .put("id", &hook.id)
        .put("url", &hook.url)
        .maybe("token", hook.token.as_ref())
        .maybe("authentication", authentication);
    match version {
        Current => config.put("taskId", task).json(),
        Legacy => object().put("taskId", task).put("pushNotificationConfig", config).json(),
    }
}

pub fn push_configs(version: A2aVersion, task: TaskId, hooks: &[Webhook]) -> Json {
    let configs: Vec<_> = hooks.iter().map(|hook| push_config(version, task, hook)).collect();
    match version {
        Current => object().put("configs", configs).put("nextPageToken", "").json(),
        Legacy => Json::of(&configs),
    }
}

/// The result of an operation that has none.
pub fn nothing(version: A2aVersion) -> Json {
    match version {
        Current => object().json(),
        Legacy => Json::default(),
    }
}
