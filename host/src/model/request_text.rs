//! A request as the journal keeps it. Each round with a model repeats the conversation so far, so a
//! request is kept as what it changes in the one before.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RequestText {
    /// How many bytes it shares with the start of the one before.
    head: usize,
    text: String,
    /// Likewise with the end.
    tail: usize,
}

impl RequestText {
    pub fn whole(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn after(previous: &str, request: &str) -> Self {
        let same = |(a, b): &(u8, u8)| a == b;
        let head = previous.bytes().zip(request.bytes()).take_while(same).count();
        let head = request.floor_char_boundary(head);
        let rest = &request[head..];
        let tail = previous[head..].bytes().rev().zip(rest.bytes().rev()).take_while(same).count();
        let end = rest.ceil_char_boundary(rest.len() - tail);
        Self { head, text: rest[..end].into(), tail: rest.len() - end }
    }

    /// The request, given the one before it.
    pub fn restore(&self, previous: &str) -> String {
        let head = previous.get(..self.head).unwrap_or_default();
        let tail = previous.get(previous.len().saturating_sub(self.tail)..).unwrap_or_default();
        [head, &self.text, tail].concat()
    }

    pub fn size(&self) -> usize {
        self.text.len()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed, TestRunner};

    use super::*;

    #[test]
    fn any_request_is_restored_from_the_one_before() {
        let config = Config { rng_seed: RngSeed::Fixed(16), failure_persistence: None, ..Config::default() };
        let tested = TestRunner::new(config).run(
            &("[aéèŨ北]{0,6}", "[aéèŨ北]{0,6}"),
            |(previous, request)| {
                prop_assert_eq!(RequestText::after(&previous, &request).restore(&previous), request);
                Ok(())
            },
        );
        tested.unwrap();
    }

    #[test]
    fn a_longer_conversation_keeps_only_its_new_message() {
        let kept = RequestText::after(r#"{"messages":[1],"tools":[9]}"#, r#"{"messages":[1,2],"tools":[9]}"#);
        assert_eq!(kept.text, ",2");
    }
}
