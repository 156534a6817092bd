//! An agent's keys and values.

use std::time::Duration;

use super::TurnContext;
use super::recorder::{Call, OpenCall};
use crate::model::{Blob, CallKind, Change, Changed, Digest, now_millis};
use crate::turn::{CallError, CallResult};

const MAX_KEY: usize = 1024;
/// A longer life is cut to this, a thousand years, so that its end fits every store.
const MAX_LIFE: Duration = Duration::from_hours(1000 * 365 * 24);

impl TurnContext {
    pub(super) async fn read_value(&self, key: String) -> CallResult<Option<Vec<u8>>> {
        let call = Call::new(CallKind::State, &format!("get {key}"), &());
        let read = async |_: &mut OpenCall| {
            let value = self.tasks.services.store.value(self.agent.name(), key).await?;
            Ok(value.map(|bytes| Blob(bytes.into())))
        };
        Ok(self.once(call, read).await?.map(|value| value.0.into()))
    }

    pub(super) async fn read_keys(&self, prefix: String) -> CallResult<Vec<String>> {
        let call = Call::new(CallKind::State, &format!("keys {prefix}"), &());
        let read = async |_: &mut OpenCall| {
            Ok(self.tasks.services.store.keys(self.agent.name(), prefix, usize::MAX).await?)
        };
        self.once(call, read).await
    }

    pub(super) async fn change_once(&self, mut change: Change, life: Option<Duration>) -> CallResult<bool> {
        if change.key.len() > MAX_KEY {
            return Err(CallError::OverLimit(format!("a key may be {MAX_KEY} bytes at most")));
        }
        self.once(describe(&change, life), async |open: &mut OpenCall| {
            self.before_effect(open).await?;
            change.expires = life.map(|life| now_millis() + life.min(MAX_LIFE).as_millis() as u64);
            let store = &self.tasks.services.store;
            let name = self.agent.name();
            let quota = self.agent.settings().limits.state;
            let changed = match self.effect_id(open) {
                Some(effect) => {
                    store.change_value_once(name, change, quota.0, effect, open.is_repeat).await?
                }
                None => store.change_value(name, change, quota.0).await?,
            };
            match changed {
                Changed::Yes => Ok(true),
                Changed::No => Ok(false),
                Changed::OverQuota => Err(CallError::OverLimit(format!(
                    "the agent's state would pass {quota}; `limits.state` in {name}.toml allows more"
                ))),
            }
        })
        .await
    }
}

fn describe(change: &Change, life: Option<Duration>) -> Call {
    let verb = match (&change.value, &change.only_if) {
        (_, Some(_)) => "swap",
        (Some(_), None) => "set",
        (None, None) => "delete",
    };
    let expected = change.only_if.as_ref().map(|expected| expected.as_deref().map(Digest::of));
    let value = change.value.as_deref();
    let call = Call::new(
        CallKind::State,
        &format!("{verb} {}", change.key),
        &(value.map(Digest::of), expected, life),
    );
    match value {
        Some(value) => call.showing(&String::from_utf8_lossy(value)),
        None => call,
    }
}
