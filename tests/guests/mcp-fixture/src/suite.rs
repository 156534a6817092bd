//! The tools that the conformance suite calls by name, apart from those that ask questions.

use crate::Reply;
use crate::parts::{bytes, done, embedded, image, text};
use crate::skep::agent::types::Task;
use crate::skep::agent::{config, http, output};
use crate::tool::Tool;

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::new("test_simple_text", |_| done([text("Some text")])),
        Tool::new("test_image_content", |_| done([image()])),
        Tool::new("test_audio_content", |_| done([bytes("audio/wav", b"RIFF\x04\0\0\0WAVE")])),
        Tool::new("test_embedded_resource", |_| done([embedded("test://embedded", "Inside")])),
        Tool::new("test_multiple_content_types", |_| {
            done([text("Three kinds"), image(), embedded("test://mixed", "Inside")])
        }),
        Tool::new("test_error_handling", |_| Err("it broke".to_owned())),
        Tool::new("test_tool_with_progress", report_progress),
        Tool::new("test_logging_tool", log),
        Tool::new("test_trigger_tool_change", request_new_card),
        Tool::new("test_trigger_prompt_change", request_new_card),
    ]
}

fn report_progress(_: &Task) -> Reply {
    ["starting", "halfway", "finishing"].into_iter().for_each(output::status);
    done([text("finished")])
}

fn log(_: &Task) -> Reply {
    output::log(output::Level::Info, "for the operator alone");
    done([text("logged")])
}

/// An agent can't change its own card, so it asks the test at `operator` to edit its settings.
fn request_new_card(_: &Task) -> Reply {
    let url = config::get("operator").ok_or("set `operator` in [config]")?;
    let request = http::Request { method: "POST".to_owned(), url, headers: Vec::new(), body: Vec::new() };
    let response = http::fetch(&request).map_err(|error| error.to_string())?;
    done([text(format!("the operator answered {}", response.status))])
}
