//! The latest messages of the latest conversations. Together they fit in the default state quota.

use skep_agent::{HostError, Value, json, state};

const CONVERSATIONS: usize = 1000;
const BYTES_EACH: usize = 32 * 1024;

pub fn recall(context: &str) -> Result<Vec<Value>, HostError> {
    Ok(state::get_json(&key(context))?.unwrap_or_default())
}

pub fn remember(context: &str, question: &str, answer: &str) -> Result<(), HostError> {
    let forgotten = state::update_json("recent", |recent: &mut Vec<String>| {
        recent.retain(|other| other != context);
        recent.push(context.to_owned());
        (recent.len() > CONVERSATIONS).then(|| recent.remove(0))
    })?;
    if let Some(oldest) = forgotten {
        state::delete(&key(&oldest))?;
    }
    state::update_json(&key(context), |messages: &mut Vec<Value>| {
        messages.push(json!({ "role": "user", "content": shortened(question) }));
        messages.push(json!({ "role": "assistant", "content": shortened(answer) }));
        while json!(messages).to_string().len() > BYTES_EACH {
            messages.drain(..2);
        }
    })
}

/// One long message shouldn't push out all the others.
fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(BYTES_EACH / 4)]
}

fn key(context: &str) -> String {
    format!("conversation/{context}")
}
