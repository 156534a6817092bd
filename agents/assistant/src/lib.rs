#[cfg(test)]
mod tests;

use skep_agent::llm::Chat;
use skep_agent::{HostError, Result, Stop, Task, agent, config, mesh, skill};

const INSTRUCTIONS: &str = "You are a helpful assistant. Use your tools where they help, and be brief.";

/// Answers a question or carries out a request, with the help of the other agents here.
#[skill(name = "Chat", tags = ["assistant"], examples = ["What is the weather in Beijing?"])]
fn chat(
    /// What to ask or say.
    message: &str,
    task: &Task,
) -> Result<()> {
    let model = config::get("model").unwrap_or_else(|| "default".to_owned());
    Chat::new(&model)
        .system(config::get("instructions").unwrap_or_else(|| INSTRUCTIONS.to_owned()))
        .remember()
        .user(message)
        .tools(mesh::tools())
        .relay()
        .run(task)
        .map_err(|error| explain(error, &model))?;
    Ok(())
}

fn explain(error: HostError, model: &str) -> Stop {
    let HostError::NotFound(_) = error else { return error.into() };
    Stop::fail(format!(
        r#"The assistant has no model yet. Add one to skep.toml, in the folder where skep runs, and ask again:

[llm.{model}]
url = "http://127.0.0.1:11434/v1"   # Ollama, or any server with the OpenAI chat-completions API
model = "llama3.2"
# key_env = "LLM_KEY"               # the environment variable that holds its key, if it needs one"#
    ))
}

agent!("Answers with a language model, which uses the other agents as tools", skills = [chat]);
