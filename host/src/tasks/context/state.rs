//! An agent's keys and values.

use std::sync::Arc;
use std::time::Duration;

use super::TurnContext;
use super::recorder::{Call, OpenCall};
use crate::model::{Blob, CallKind, Change, Changed, Digest, StateEffect, now_millis};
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
            let name = self.agent.name();
            let quota = self.agent.settings().limits.state;
            let changed = match self.effect_id(open) {
                Some(id) => {
                    let effect = StateEffect { id, agent: name.clone(), change, quota: quota.0 };
                    self.make_effect(open, effect.into(), life).await?
                }
                None => {
                    self.before_effect(open).await?;
                    change.expires = life.map(from_now);
                    self.tasks.services.store.change_value(name, change, quota.0).await?
                }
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

    /// Makes the change exactly once, and in the commit that stores its call if the store can do that.
    async fn make_effect(
        &self,
        open: &mut OpenCall,
        effect: Arc<StateEffect>,
        life: Option<Duration>,
    ) -> CallResult<Changed> {
        let store = &self.tasks.services.store;
        // The journal's write can wait long for the store, and a key's life must begin only after that.
        if self.stores_journal() && !open.is_repeat && life.is_none() {
            self.tasks.versions.keep(&self.agent).await;
            self.record_start(open);
            self.unless_interrupted().await;
            if let Some(changed) = self.tracked().save_journal_with(store, effect.clone()).await {
                open.has_receipt = changed == Changed::Yes;
                return Ok(changed);
            }
        }
        self.before_effect(open).await?;
        let mut effect = Arc::unwrap_or_clone(effect);
        effect.change.expires = life.map(from_now);
        Ok(store.change_value_once(effect, open.is_repeat).await?)
    }
}

fn from_now(life: Duration) -> u64 {
    now_millis() + life.min(MAX_LIFE).as_millis() as u64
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
