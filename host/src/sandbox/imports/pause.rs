//! `skep:agent/pause`.

use std::time::Duration;

use super::{Answer, answer};
use crate::sandbox::bindings::pause::{Host, Part};
use crate::sandbox::convert;
use crate::sandbox::guest::Guest;

impl Host for Guest {
    async fn ask(&mut self, question: Vec<Part>) -> Answer<Vec<Part>> {
        let context = self.context();
        let question = convert::parts_from_guest(question)?;
        let answered = async { context?.ask(question).await };
        answer(answered.await.map(|parts| convert::parts_to_guest(&parts)))
    }

    async fn sleep(&mut self, millis: u64) -> Answer<()> {
        let context = self.context();
        answer(async { context?.sleep(Duration::from_millis(millis)).await }.await)
    }
}
