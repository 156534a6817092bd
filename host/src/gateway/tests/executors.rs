//! A kind of agent that the gateway has never heard of works as any other does.

use async_trait::async_trait;

use super::*;
use crate::config::AgentSettings;
use crate::executor::{Executor, Needs, TurnError};
use crate::model::{Card, Outcome, Report};
use crate::turn::Turn;

/// Streams its caller's message back in capitals, once a second has passed.
struct Shout {
    name: Arc<str>,
    card: Arc<Card>,
    settings: AgentSettings,
}

#[async_trait]
impl Executor for Shout {
    fn kind(&self) -> &'static str {
        "shout"
    }

    fn name(&self) -> &Arc<str> {
        &self.name
    }

    fn card(&self) -> &Arc<Card> {
        &self.card
    }

    fn settings(&self) -> &AgentSettings {
        &self.settings
    }

    fn needs(&self) -> Needs {
        Needs::Nothing
    }

    async fn run(&self, turn: Turn) -> Result<Outcome, TurnError> {
        pass(1000).await;
        let message = joined_text(&turn.record.work.messages[0].parts);
        turn.context.report(Report::Chunk(Part::text(message.to_uppercase())))?;
        Ok(Outcome::Completed(vec![Part::text("!")]))
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_kind_is_listed_called_and_cancelled() {
    let rig = Rig::new("", &[("parent", "allow.agents = ['shout']")]).await;
    rig.directory.set_configured(vec![Arc::new(Shout {
        name: "shout".into(),
        card: Arc::default(),
        settings: AgentSettings::default(),
    })]);
    let agents = rig.gateway.agents(&Caller::anonymous_admin()).await;
    assert!(agents.iter().any(|agent| agent.name() == "shout"));
    assert_eq!(text(&rig.call("shout", "hi").await), "HI!");
    assert_eq!(text(&rig.call("parent", "call 1 shout as a child").await), "AS A CHILD!");

    let running = rig.start("shout", "never").await;
    rig.cancel(running.id()).await.unwrap();
    assert_eq!(state(&running), State::Cancelled);

    rig.gateway.reload(&Settings::default());
    assert!(matches!(rig.submit(task_for("shout", "gone")).await, Err(Error::UnknownAgent(_))));
}
