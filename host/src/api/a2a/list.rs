//! `ListTasks`.

use std::sync::Arc;
use std::time::UNIX_EPOCH;

use super::error::Result;
use super::operation::{Asked, Call};
use super::params::Lookup;
use crate::gateway::{Error, Search};
use crate::model::A2aVersion::{Current, Legacy};
use crate::model::text::{given, quoted};
use crate::model::{Json, Record, State, TaskId, Work};
use crate::wire::{a2a, object};

const DEFAULT_PAGE: usize = 50;
const MAX_PAGE: usize = 100;
/// A page ends early once its tasks are this large.
const MAX_PAGE_SIZE: usize = 16 << 20;

impl Call<'_> {
    pub async fn list(&self, lookup: Lookup) -> Result<Json> {
        let Asked { api, caller, .. } = self.asked;
        let size = lookup.page_size.unwrap_or(DEFAULT_PAGE);
        if !(1..=MAX_PAGE).contains(&size) {
            return Err(format!("pageSize must be 1 to {MAX_PAGE}").into());
        }
        let status = lookup.status.as_ref().map(Json::text).unwrap_or_default();
        let search = Search {
            agent: Some(self.asked.path[0].clone()),
            context: given(lookup.context_id),
            state: state(&status)?,
            changed_since: given(lookup.status_timestamp_after).map_or(Ok(0), |time| millis(&time))?,
            after: given(lookup.page_token)
                .map(|token| position(&token).ok_or("pageToken is not one of this list's".to_owned()))
                .transpose()?,
            limit: size + 1,
            ..Search::default()
        };
        // No task is ever in that state.
        let page =
            if needs_auth(&status) { Default::default() } else { api.gateway.search(caller, search).await? };

        let history = lookup.history_length.unwrap_or(0);
        let with_artifacts =
            lookup.include_artifacts.is_some_and(|flag| flag.text().eq_ignore_ascii_case("true"));
        let (mut tasks, mut bytes, mut last, mut next) = (Vec::new(), 0, None, String::new());
        for summary in page.tasks {
            if tasks.len() == size || bytes > MAX_PAGE_SIZE {
                next = last.map(|(time, id)| format!("{time}.{id}")).unwrap_or_default();
                break;
            }
            last = Some((summary.updated_at, summary.id));
            let record = match with_artifacts || history > 0 || summary.state == State::InputRequired {
                true => match api.gateway.task(caller, summary.id).await {
                    Err(Error::NoSuchTask) => continue,
                    record => record?,
                },
                false => Arc::new(Record { summary, revision: 0, work: Work::default() }),
            };
            let task = Json::of(&a2a::task(
                self.version,
                &record,
                with_artifacts.then_some(&record.work.output),
                Some(history),
            ));
            bytes += task.as_str().len();
            tasks.push(task);
        }
        Ok(object()
            .put("tasks", tasks)
            .put("nextPageToken", next)
            .put("pageSize", size)
            .put("totalSize", page.total)
            .json())
    }
}

fn needs_auth(status: &str) -> bool {
    matches!(status, "TASK_STATE_AUTH_REQUIRED" | "auth-required")
}

fn state(status: &str) -> std::result::Result<Option<State>, String> {
    let is_named =
        |state: &State| [Current, Legacy].iter().any(|version| a2a::state_name(*version, *state) == status);
    match State::ALL.into_iter().find(is_named) {
        None if !matches!(status, "" | "0" | "TASK_STATE_UNSPECIFIED") && !needs_auth(status) => {
            Err(format!("status: {} is not a state; give one like TASK_STATE_WORKING", quoted(status)))
        }
        state => Ok(state),
    }
}

fn millis(time: &str) -> std::result::Result<u64, String> {
    let since = humantime::parse_rfc3339(time).ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    since
        .map(|since| since.as_millis() as u64)
        .ok_or_else(|| "statusTimestampAfter must be a time in UTC, like 2026-01-31T12:00:00Z".into())
}

fn position(token: &str) -> Option<(u64, TaskId)> {
    let (time, id) = token.split_once('.')?;
    Some((time.parse().ok()?, TaskId::parse(id)?))
}
