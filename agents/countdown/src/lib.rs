use std::time::Duration;

use skep_agent::{agent, output, skill, sleep};

/// Counts down to lift-off, sending each number as it comes.
#[skill(examples = ["5"])]
fn countdown(
    /// The number to start from. The default is 3.
    from: Option<u8>,
) -> &'static str {
    let from = from.unwrap_or(3);
    output::status(format!("Counting down from {from}"));
    for number in (1..=from).rev() {
        output::chunk(format!("{number}... "));
        sleep(Duration::from_millis(300));
    }
    "Lift-off!"
}

agent!("Streams a countdown", skills = [countdown]);

#[cfg(test)]
mod tests {
    use skep_agent::testing::Host;

    use super::*;

    #[test]
    fn each_number_is_a_chunk_of_its_own() {
        let turn = Host::new(&AGENT).send("2");
        assert_eq!(turn.statuses, ["Counting down from 2"]);
        assert_eq!(turn.chunks, ["2... ".into(), "1... ".into()]);
        assert_eq!(turn.text(), "2... 1... Lift-off!");
    }

    #[test]
    fn an_empty_message_counts_from_three() {
        assert_eq!(Host::new(&AGENT).send("").text(), "3... 2... 1... Lift-off!");
    }
}
