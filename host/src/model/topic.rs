//! Topics, and the filters that select them.

use std::fmt;

use serde::Deserialize;

use super::text::quoted;

const MAX_LENGTH: usize = 255;

/// Topics that begin with this are the gateway's own.
pub const SYSTEM: &str = "skep.";

/// Followed by an agent's name: its tasks' requests and responses, which are not stored.
pub const TASKS: &str = "skep.tasks.";

/// Followed by a source's name: the responses that are on their way to its broker.
pub const REPLIES: &str = "skep.replies.";

/// Followed by the name of an agent, a sink or a source: what it could not take.
pub const DEAD: &str = "skep.dead.";

/// Followed by a subscriber's key: the dead letters that it is to get again.
pub const RESENT: &str = "skep.resent.";

fn check_levels(text: &str, what: &str) -> Result<(), String> {
    if text.len() > MAX_LENGTH || text.split('.').any(str::is_empty) || text.contains(char::is_control) {
        let rule = "up to 255 bytes on one line, with `.` between levels and no level empty";
        return Err(format!("{} is not a {what}, which is {rule}", quoted(text)));
    }
    Ok(())
}

pub fn check(topic: &str) -> Result<(), String> {
    check_levels(topic, "topic")?;
    if topic.split('.').any(|level| matches!(level, "*" | ">")) {
        return Err(format!("{} is a filter; publish to one topic, with no `*` or `>`", quoted(topic)));
    }
    Ok(())
}

/// `*` stands for one level, and a final `>` for one or more.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, serde::Serialize)]
#[serde(try_from = "String")]
pub struct Filter(String);

impl TryFrom<String> for Filter {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        check_levels(&text, "topic filter")?;
        if text.rsplit('.').skip(1).any(|level| level == ">") {
            return Err(format!("in the filter {}, `>` may only be the last level", quoted(&text)));
        }
        Ok(Self(text))
    }
}

impl Filter {
    /// Whether it has another system's kind of wildcard, which here is plain text.
    pub fn has_foreign_wildcard(&self) -> bool {
        self.0.split('.').any(|level| level == "#" || (level.len() > 1 && level.contains(['*', '>'])))
    }

    pub fn is_system(&self) -> bool {
        self.0.starts_with(SYSTEM)
    }

    pub fn matches(&self, topic: &str) -> bool {
        self.is_system() == topic.starts_with(SYSTEM) && self.matches_levels(topic)
    }

    /// Whether it matches some topic of the form `skep.tasks.AGENT`.
    pub fn matches_task_topics(&self) -> bool {
        let agent = self.0.splitn(3, '.').nth(2).filter(|last| !last.contains(['.', '*', '>']));
        self.matches(&format!("{TASKS}{}", agent.unwrap_or("any")))
    }

    /// Whether this matches every topic that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        self.matches(&other.0)
    }

    fn matches_levels(&self, text: &str) -> bool {
        let mut levels = text.split('.');
        for wanted in self.0.split('.') {
            match (wanted, levels.next()) {
                (">", Some(_)) => return true,
                ("*", Some(level)) if level != ">" => {}
                (_, Some(level)) if level == wanted => {}
                _ => return false,
            }
        }
        levels.next().is_none()
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub type Filters = std::sync::Arc<[Filter]>;

/// Where a subscription begins to read.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Start {
    #[default]
    Now,
    Earliest,
    After(u64),
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filter(text: &str) -> Filter {
        text.to_owned().try_into().unwrap()
    }

    #[test]
    fn wildcards_match_whole_levels_and_never_the_gateways_topics() {
        for (text, yes, no) in [
            ("a.b", "a.b", "a.b.c"),
            ("a.*", "a.b", "a.b.c"),
            ("*.b", "é ü.b", "b"),
            ("a.>", "a.b.c", "a"),
            (">", "skeptic.a", "skep.a"),
            ("*.tasks.>", "a.tasks.b", "skep.tasks.b"),
            ("skep.>", "skep.a", "a"),
            ("a*", "a*", "ab"),
        ] {
            assert!(filter(text).matches(yes) && !filter(text).matches(no), "{text}");
        }
    }

    #[test]
    fn a_filter_covers_only_narrower_ones() {
        for (wide, narrow) in [("a.>", "a.*"), ("a.>", "a.b.>"), ("a.*", "a.b"), (">", "*.b")] {
            assert!(filter(wide).covers(&filter(narrow)) && !filter(narrow).covers(&filter(wide)), "{wide}");
        }
    }

    /// Every text of up to `depth` of these levels.
    fn spelled(levels: &[&str], depth: usize) -> Vec<String> {
        let shorter = if depth > 1 { spelled(levels, depth - 1) } else { Vec::new() };
        let longer =
            levels.iter().flat_map(|first| shorter.iter().map(move |rest| format!("{first}.{rest}")));
        longer.chain(levels.iter().map(|level| level.to_string())).collect()
    }

    #[test]
    fn no_short_filter_claims_to_cover_one_that_matches_more() {
        let topics = spelled(&["a", "b", "skep"], 4);
        let filters = spelled(&["a", "skep", "*", ">"], 3).into_iter().flat_map(Filter::try_from);
        let filters: Vec<_> = filters.collect();
        for (wide, narrow) in filters.iter().flat_map(|wide| filters.iter().map(move |it| (wide, it))) {
            let matches_all = topics.iter().all(|topic| wide.matches(topic) || !narrow.matches(topic));
            assert!(matches_all || !wide.covers(narrow), "{wide} over {narrow}");
        }
    }

    #[test]
    fn malformed_topics_and_filters_are_refused() {
        for bad in ["", "a..b", ".a", "a.", "a\nb", "a.>.b", &"x".repeat(256)] {
            assert!(check(bad).is_err() && Filter::try_from(bad.to_owned()).is_err(), "{bad}");
        }
        assert!(check("a.*").is_err() && check(&"x".repeat(255)).is_ok());
    }
}
