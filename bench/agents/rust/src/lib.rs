use std::time::Duration;

use skep_agent::{Task, agent, sleep};

fn echo(task: Task) -> String {
    let text = task.text();
    if text == "sleep" {
        sleep(Duration::from_secs(500));
    }
    text
}

agent!("Returns its message, but `sleep` only after a long time", on_message = echo);
