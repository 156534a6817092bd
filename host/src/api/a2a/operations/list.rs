//! `ListTasks`.

use std::sync::Arc;

use super::{Artifacts, Service, TaskView};
use crate::api::a2a::error::{A2aError, Result};
use crate::error::Error;
use crate::model::A2aVersion::{Current, Legacy};
use crate::model::text::quoted;
use crate::model::{Cursor, Page, Record, State, Summary, TaskOrder, TaskQuery, Work};
use crate::wire::a2a::state_name;

const DEFAULT_PAGE_SIZE: usize = 50;
const MAX_PAGE_SIZE: usize = 100;
/// A page ends early once its tasks are this large.
const MAX_PAGE_BYTES: usize = 16 << 20;

pub struct ListRequest {
    pub context_id: Option<String>,
    pub state: StateFilter,
    /// In milliseconds since 1970.
    pub changed_since: u64,
    pub page_size: Option<usize>,
    pub page_token: Option<String>,
    pub history_length: usize,
    pub include_artifacts: bool,
}

#[derive(Clone, Copy)]
pub enum StateFilter {
    Any,
    Only(State),
    /// A state of A2A's that no task here is ever in.
    AuthRequired,
}

impl StateFilter {
    /// By a state's name in either version. An empty one means any.
    pub fn named(status: &str) -> Result<Self> {
        match status {
            "" | "0" | "TASK_STATE_UNSPECIFIED" => return Ok(Self::Any),
            "TASK_STATE_AUTH_REQUIRED" | "auth-required" => return Ok(Self::AuthRequired),
            _ => {}
        }
        let is_named =
            |state: &State| [Current, Legacy].iter().any(|version| state_name(*version, *state) == status);
        let unknown =
            || format!("status: {} is not a state; give one like TASK_STATE_WORKING", quoted(status));
        Ok(Self::Only(State::ALL.into_iter().find(is_named).ok_or_else(unknown)?))
    }
}

pub struct TaskPage {
    pub tasks: Vec<TaskView>,
    /// Empty on the last page.
    pub next_page_token: String,
    pub page_size: usize,
    pub total: usize,
}

impl Service<'_> {
    pub(super) async fn list(&self, request: ListRequest) -> Result<TaskPage> {
        let page_size = request.page_size.unwrap_or(DEFAULT_PAGE_SIZE);
        if !(1..=MAX_PAGE_SIZE).contains(&page_size) {
            return Err(format!("pageSize must be 1 to {MAX_PAGE_SIZE}").into());
        }
        let bad_token = || A2aError::invalid("pageToken is not one of this list's");
        let after = request.page_token.as_deref().map(|token| Cursor::parse(token).ok_or_else(bad_token));
        let query = TaskQuery {
            addressed_to: Some(self.target.to_owned()),
            context: request.context_id.clone(),
            changed_since: request.changed_since,
            order: TaskOrder::Changed,
            after: after.transpose()?,
            limit: page_size,
            ..TaskQuery::default()
        };
        let page = match request.state {
            StateFilter::Any => self.gateway.list(self.caller, query).await?,
            StateFilter::Only(state) => {
                self.gateway.list(self.caller, TaskQuery { states: vec![state], ..query }).await?
            }
            StateFilter::AuthRequired => Page::default(),
        };

        let mut tasks = Vec::new();
        let mut bytes = 0;
        let mut last_shown = None;
        let mut next = page.next;
        for summary in page.tasks {
            if bytes > MAX_PAGE_BYTES {
                next = last_shown;
                break;
            }
            last_shown = Some(Cursor { time: summary.updated_at, id: summary.id });
            if let Some(task) = self.view(summary, &request).await? {
                bytes += task.record.size();
                tasks.push(task);
            }
        }
        let next_page_token = next.map(|cursor| cursor.to_string()).unwrap_or_default();
        Ok(TaskPage { tasks, next_page_token, page_size, total: page.total })
    }

    /// `None` if the task has been removed since it was listed.
    async fn view(&self, summary: Summary, request: &ListRequest) -> Result<Option<TaskView>> {
        let shows_content =
            request.include_artifacts || request.history_length > 0 || summary.state == State::InputRequired;
        let record = if shows_content {
            match self.gateway.task(self.caller, summary.id).await {
                Err(Error::NoSuchTask) => return Ok(None),
                record => record?,
            }
        } else {
            Arc::new(Record { summary, revision: 0, work: Work::default() })
        };
        let artifacts = if request.include_artifacts { Artifacts::Stored } else { Artifacts::Omitted };
        Ok(Some(TaskView { record, artifacts, history_length: Some(request.history_length) }))
    }
}
