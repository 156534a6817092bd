//! `Caller::may_read` as a condition in SQL.

use crate::model::Caller;

/// Holds for the tasks that `reader` may read. It has no parameters, so it fits into any query.
pub fn condition(reader: &Caller) -> String {
    if reader.is_admin() {
        return "true".into();
    }
    let mut own = format!("+caller = {}", literal(&reader.id));
    if !reader.agents.iter().any(|pattern| pattern.pattern_chars() == ['*']) {
        let agent = may_call(reader, "agent");
        let routed_from = may_call(reader, "routed_from");
        own += &format!(" AND (parent_id IS NULL OR {agent} OR {routed_from})");
    }
    match reader.deploy {
        true => format!("({own} OR {})", may_call(reader, "agent")),
        false => format!("({own})"),
    }
}

/// Whether one of the reader's patterns matches the name in `column`.
fn may_call(reader: &Caller, column: &str) -> String {
    // To GLOB, `[` opens a set of characters.
    let pattern = |pattern: &wildmatch::WildMatch| pattern.to_string().replace('[', "[[]");
    let patterns = serde_json::Value::from_iter(reader.agents.iter().map(pattern));
    format!("EXISTS (SELECT 1 FROM json_each({}) WHERE {column} GLOB value)", literal(&patterns.to_string()))
}

/// In hex, so that no text can be taken for SQL.
fn literal(text: &str) -> String {
    format!("CAST(x'{}' AS TEXT)", hex::encode(text))
}
