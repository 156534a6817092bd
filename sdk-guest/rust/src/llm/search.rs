//! Finds the tools that suit a request, when there are more than a model can be offered.

use crate::{Value, json};

/// The most that OpenAI's API takes.
pub(super) const MAX_TOOLS: usize = 128;
/// The tool with which a model searches the others, and its argument.
pub(super) const NAME: &str = "skep_find_tools";
pub(super) const QUERY: &str = "query";
/// Words are compared by this many letters, so that "invoices" finds "invoice".
const STEM: usize = 5;

pub(super) fn declaration() -> Value {
    let description = "Finds more tools, by a few keywords. Use it when none of those offered fits.";
    let parameters =
        json!({ "type": "object", "properties": { QUERY: { "type": "string" } }, "required": [QUERY] });
    json!({ "type": "function", "function": { "name": NAME, "description": description, "parameters": parameters } })
}

fn stems(text: &str) -> Vec<String> {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let stem = |word: &str| match word.starts_with(char::is_alphabetic) && word.ends_with(char::is_alphabetic)
    {
        true => word.to_lowercase().chars().take(STEM).collect(),
        false => word.to_lowercase(),
    };
    let mut stems: Vec<String> = words.map(stem).collect();
    stems.sort_unstable();
    stems.dedup();
    stems
}

/// How well each of `texts` matches `query`. A word counts for more, the fewer texts have it.
pub(super) fn scores(query: &str, texts: &[String]) -> Vec<usize> {
    let wanted = stems(query);
    let shared =
        |text: &String| stems(text).iter().filter_map(|stem| wanted.binary_search(stem).ok()).collect();
    let matches: Vec<Vec<usize>> = texts.iter().map(shared).collect();
    let mut counts = vec![0; wanted.len()];
    matches.iter().flatten().for_each(|word| counts[*word] += 1);
    matches.iter().map(|words| words.iter().map(|word| texts.len() / counts[*word]).sum()).collect()
}
