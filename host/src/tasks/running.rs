//! One turn on its agent, from its first poll to its end.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::context::TurnContext;
use crate::executor::TurnError;
use crate::model::Outcome;
use crate::turn::{Claim, Lease, Turn};

pub struct RunningTurn {
    pub context: Arc<TurnContext>,
    /// Dropping it stops the agent.
    pub run: BoxFuture<'static, Result<Outcome, TurnError>>,
}

impl RunningTurn {
    pub fn new(context: TurnContext, lease: Lease, claim: Option<Claim>) -> Self {
        let context = Arc::new(context);
        let record = context.task.record();
        let messages = record.work.turn.as_ref().map_or(record.work.messages.len(), |turn| turn.messages);
        let agent = context.agent.clone();
        let turn = Turn { record, messages, context: context.clone(), lease, claim };
        Self { context, run: Box::pin(async move { agent.run(turn).await }) }
    }
}
