//! Applies the revocations in a settings file that doesn't load, so that a typo can't delay them.
//! No permission is ever added from such a file, since the typo may have put lines in the wrong table.

use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::de::{DeTable, Deserializer};
use toml::{Table, Value};

use super::approvals::ApprovalRule;
use super::file::folder_of;
use super::grants::{Dir, Secret};
use super::{AgentSettings, Auth, Jwt, Key, Origin};
use crate::model::topic::Filter;
use crate::model::{Digest, covered_by_both, pattern_covers};

const PERMISSIONS: [&str; 5] = ["role", "agents", "deploy", "publish", "subscribe"];

/// The most lines in one TOML statement. A longer statement counts as a syntax error.
const MAX_STATEMENT: usize = 500;

/// A settings file that has an error somewhere.
struct BrokenFile {
    /// What the parser could recover.
    table: Value,
    /// Its text in lower case, less the comments, for what the parser may have skipped.
    text: String,
}

impl BrokenFile {
    fn new(text: &str) -> Self {
        let readable = repaired(text);
        let (parsed, _errors) = DeTable::parse_recoverable(&readable);
        let table = Table::deserialize(Deserializer::from(parsed)).unwrap_or_default();
        let lines = text.lines().filter_map(|line| line.split('#').next());
        Self { table: table.into(), text: lines.collect::<Vec<_>>().join("\n").to_lowercase() }
    }

    fn at(&self, table: &str, key: &str) -> Option<&Value> {
        self.table.get(table)?.get(key)
    }

    fn mentions(&self, text: &str) -> bool {
        self.text.contains(&text.to_lowercase())
    }

    /// Whether anything in it looks like a key's hash.
    fn has_a_hash(&self) -> bool {
        self.text.split(|c: char| !c.is_ascii_hexdigit()).any(|word| Digest::from_hex(word).is_some())
    }

    /// The list under `[allow]`, or `None` if the error is in that list.
    fn granted<T: DeserializeOwned>(&self, key: &str) -> Option<Vec<T>> {
        match self.at("allow", key) {
            Some(list) => list.clone().try_into().ok(),
            None if self.assigns(key) => None,
            None => Some(Vec::new()),
        }
    }

    /// Its approval rules. If it seems to have one that can't be read, then one for every task.
    fn approval_rules(&self) -> Vec<ApprovalRule> {
        let starts_a_rule = |line: &&str| line.trim_start_matches([' ', '\t', '[']).starts_with("approval");
        let written = self.text.lines().filter(starts_a_rule).count();
        let read = self.table.get("approvals").and_then(|list| list.clone().try_into::<Vec<_>>().ok());
        match read.unwrap_or_default() {
            rules if rules.len() >= written => rules,
            _ => vec![ApprovalRule { skills: vec![wildmatch::WildMatch::new("*")], by: Vec::new() }],
        }
    }

    /// Whether `key` is set at the top level or in any table but `[config]`, as it would be if the
    /// header of its own table were broken.
    fn assigns(&self, key: &str) -> bool {
        let mut tables = self.table.as_table().into_iter().flatten().filter(|(name, _)| *name != "config");
        self.table.get(key).is_some() || tables.any(|(_, table)| table.get(key).is_some())
    }
}

/// The text with each syntax error confined to its own line. An open bracket or quote would otherwise
/// swallow all that follows.
fn repaired(text: &str) -> String {
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let mut repaired = String::new();
    let mut next = 0;
    while let Some(line) = lines.get(next) {
        let length = statement_length(&lines[next..]);
        match (length, line.split_once('=')) {
            (Some(length), _) => repaired += &lines[next..next + length].concat(),
            _ if line.trim_start().starts_with('[') => repaired += &format!("[illegible-{next}]\n"),
            // No permission takes this value, so it reads as an error and not as a default.
            (None, Some((key, _))) if is_toml(&format!("{key}= 0")) => repaired += &format!("{key}= 0\n"),
            (None, _) => {}
        }
        next += length.unwrap_or(1);
    }
    repaired
}

/// How many lines the first statement has, if it is valid TOML.
fn statement_length(lines: &[&str]) -> Option<usize> {
    let opens = |line: &&str| ["[", "{", "\"\"\"", "'''"].iter().any(|mark| line.contains(mark));
    let closes = |line: &str| ["]", "}", "\"\"\"", "'''"].iter().any(|mark| line.contains(mark));
    let longest = if lines.first().is_some_and(opens) { MAX_STATEMENT } else { 1 };
    (1..=lines.len().min(longest))
        .filter(|length| *length == 1 || closes(lines[length - 1]))
        .find(|length| is_toml(&lines[..*length].concat()))
}

fn is_toml(text: &str) -> bool {
    text.parse::<Table>().is_ok()
}

/// Reads a table by its permissions and `own` fields, so that a stray line in it does no harm.
fn read_entry<T: DeserializeOwned>(entry: &Value, own: &[&str]) -> Option<T> {
    let mut fields = entry.as_table()?.clone();
    fields.retain(|name, _| PERMISSIONS.contains(&name) || own.contains(&name));
    fields.try_into().ok()
}

impl Auth {
    /// These keys and token settings, less what `text` revokes. `text` is a `skep.toml` that doesn't load.
    pub fn salvaged(&self, text: &str) -> Self {
        let file = BrokenFile::new(text);
        let entries = file.at("auth", "keys").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
        let written: Vec<Key> = entries.iter().filter_map(|it| read_entry(it, &["name", "sha256"])).collect();
        // Entries with no hash at all can't tell which keys are meant to stay.
        let is_unreadable = !entries.is_empty() && !file.has_a_hash();
        let mut keys = self.keys.clone();
        keys.retain(|key| is_unreadable || file.mentions(&key.sha256.to_string()));
        for key in &mut keys {
            if let Some(entry) = written.iter().find(|entry| entry.sha256 == key.sha256) {
                key.narrow_to(&entry.permissions(""));
            }
        }
        Self { keys, jwt: self.jwt.as_ref().and_then(|jwt| salvage_jwt(jwt, &file)) }
    }

    /// The keys in a file that doesn't load, for a gateway on which everyone is still an admin.
    pub fn first_keys(text: &str) -> Self {
        let file = BrokenFile::new(text);
        let entries = file.at("auth", "keys").and_then(Value::as_array).into_iter().flatten();
        Self { keys: entries.filter_map(|it| read_entry(it, &["name", "sha256"])).collect(), jwt: None }
    }
}

fn salvage_jwt(old: &Jwt, file: &BrokenFile) -> Option<Jwt> {
    let own = ["issuer", "audience", "jwks_url", "jwks_file", "grants"];
    let Some(new) = file.at("auth", "jwt").and_then(|table| read_entry::<Jwt>(table, &own)) else {
        return file.mentions(&old.issuer).then(|| old.clone());
    };
    let is_same_file = match (&old.jwks_file, &new.jwks_file) {
        (Some(old), Some(new)) => old.ends_with(new.strip_prefix(".").unwrap_or(new)),
        (old, new) => old == new,
    };
    if !is_same_file
        || (&old.issuer, &old.audience, &old.jwks_url) != (&new.issuer, &new.audience, &new.jwks_url)
    {
        return None;
    }
    let mut kept = old.clone();
    kept.narrow_to(&new.permissions(""));
    // A removed grant is narrowed, not dropped: its tokens would otherwise get the general permissions,
    // which may be wider.
    for grant in &mut kept.grants {
        let written = new.grants.iter().find(|written| written.claim == grant.claim);
        grant.narrow_to(&written.map_or_else(|| new.permissions(""), |written| written.permissions("")));
    }
    Some(kept)
}

impl AgentSettings {
    /// These settings, less the grants that `text` withdraws. It is the file at `path`, and doesn't load.
    pub fn salvaged(&self, path: &Path, text: &str) -> Self {
        let file = BrokenFile::new(text);
        let mut kept = self.clone();
        let allow = &mut kept.allow;
        if let Some(origins) = file.granted::<Origin>("http") {
            allow.http.retain(|origin| origins.contains(origin));
        }
        if let Some(filters) = file.granted::<Filter>("publish") {
            allow.publish = covered_by_both(&allow.publish, &filters, Filter::covers);
        }
        for (key, patterns) in [("agents", &mut allow.agents), ("llm", &mut allow.llm)] {
            if let Some(written) = file.granted::<String>(key) {
                let written: Vec<_> = written.iter().map(|text| wildmatch::WildMatch::new(text)).collect();
                *patterns = covered_by_both(patterns, &written, pattern_covers);
            }
        }
        if let Some(mut dirs) = file.granted::<Dir>("dirs") {
            dirs.retain_mut(|dir| dir.resolve(folder_of(path)).is_ok());
            allow.dirs.retain_mut(|old| {
                let Some(written) = dirs.iter().find(|dir| dir.host == old.host) else { return false };
                old.write &= written.write;
                true
            });
        }
        match file.table.get("secrets").map(|list| list.clone().try_into::<Vec<Secret>>()) {
            Some(Ok(mut secrets)) => {
                secrets.retain_mut(|secret| secret.resolve(folder_of(path)).is_ok());
                kept.secrets.retain(|secret| secrets.contains(secret));
            }
            None if !file.mentions("secrets") => kept.secrets.clear(),
            _ => {}
        }
        for rule in file.approval_rules() {
            if !kept.approvals.contains(&rule) {
                kept.approvals.push(rule);
            }
        }
        kept.public_card &= file.table.get("public_card") == Some(&Value::Boolean(true));
        kept
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Settings;

    const TYPOS: [&str; 11] = [
        "[webhooks]\nallow = ['http://127.0.0.1:9000'",
        "[webhooks]\nallow = 127.0.0.1",
        "[[routes]]\nto = 'auth-svc",
        "[config]\nllm = oops",
        "[limts]",
        "[limits]\nbody = 1MiB",
        "[limits",
        "oops",
        "[limits]\nbody = 'open",
        "x = [1,",
        "a = 1\na = 2",
    ];

    #[test]
    fn a_mistake_turns_off_no_approval() {
        let skills_held = |text: &str| {
            let rules = AgentSettings::default().salvaged(Path::new("a.toml"), text).approvals;
            Vec::from_iter(rules.iter().flat_map(|rule| &rule.skills).map(ToString::to_string))
        };
        let rule = "[[approvals]]\nskills = ['pay']\n";
        for typo in TYPOS {
            let held = skills_held(&format!("{rule}{typo}"));
            assert!(held == ["pay"] || held == ["*"], "{typo}");
            assert!(skills_held(typo).is_empty(), "{typo}");
        }
        assert_eq!(skills_held(&format!("{rule}[limits]\ndeadline = 30")), ["pay"]);
        for unreadable in
            ["[[approval]]\nskills = ['x']", "[[approvals]\nskills = ['x']", "[[approvals]]\nskills = [x]"]
        {
            assert_eq!(skills_held(&format!("{rule}{unreadable}")), ["*"], "{unreadable}");
        }
    }

    fn key(name: &str, more: &str) -> String {
        format!("[[auth.keys]]\nname = '{name}'\nsha256 = '{}'\n{more}\n", Digest::of(name.as_bytes()))
    }

    fn auth(text: &str) -> Auth {
        Settings::parse(Path::new("skep.toml"), text).unwrap().auth
    }

    fn outline(auth: &Auth) -> Vec<String> {
        let line = |caller: crate::model::Caller| {
            let agents: Vec<_> = caller.agents.iter().map(ToString::to_string).collect();
            format!("{} {:?} {}", caller.id, caller.role, agents.join(","))
        };
        auth.keys.iter().map(|key| line(key.caller())).collect()
    }

    #[test]
    fn a_broken_file_takes_permissions_away_and_gives_none() {
        let before = [key("root", "role = 'admin'"), key("gone", ""), key("cut", "agents = ['a', 'b-*']")];
        let commented: String = key("gone", "").lines().map(|line| format!("# {line}\n")).collect();
        let after = [
            key("root", "role = 'worker'\nagents = ['w']"),
            commented,
            key("cut", "agents = ['b-1', 'c']\ndeploy = true"),
            key("new", ""),
        ];
        for typo in TYPOS {
            for text in [format!("{}{typo}", after.concat()), format!("{typo}\n{}", after.concat())] {
                assert!(Settings::parse(Path::new("skep.toml"), &text).is_err(), "{text}");
                let left = outline(&auth(&before.concat()).salvaged(&text));
                assert_eq!(left, ["key:root Worker w", "key:cut Caller b-1"], "{text}");
            }
        }
    }

    #[test]
    fn a_typo_in_a_keys_own_entry_neither_revokes_nor_widens_it() {
        let before = auth(&key("a", "agents = ['x']"));
        for entry in ["agnets = ['x']", "agents = ['x'", "agents = 'x'", "[oops]\nagents = ['x']"] {
            assert_eq!(outline(&before.salvaged(&key("a", entry))), ["key:a Caller x"], "{entry}");
        }
    }

    #[test]
    fn a_broken_file_can_withdraw_tokens_and_their_grants() {
        let jwt = "[auth.jwt]\nissuer = 'idp'\naudience = 'a'\njwks_file = 'f'\nagents = ['x']\n";
        let grant = "[[auth.jwt.grants]]\nclaim = { g = 1 }\nrole = 'admin'\n";
        let before = auth(&[jwt, grant].concat());
        let grants = |text: String| {
            before.salvaged(&(text + "[limts")).jwt.map(|jwt| jwt.grants[0].permissions("").role)
        };
        assert_eq!(grants([jwt, grant].concat()), Some(crate::model::Role::Admin));
        assert_eq!(grants(jwt.into()), Some(crate::model::Role::Caller));
        assert_eq!(grants(jwt.replace("idp", "other")), None);
        assert_eq!(grants(String::new()), None);
    }

    #[test]
    fn a_typo_elsewhere_keeps_a_secret_whose_file_has_a_relative_path() {
        let path = Path::new("agents/a.toml");
        let secret = "[[secrets]]\norigin = 'https://a.test'\nheader = 'X-Key'\nfile = 'token'\n";
        let before = AgentSettings::parse(path, secret).unwrap();
        let with_typo = format!("{secret}[limts]");
        assert_eq!(before.salvaged(path, &with_typo), before);
        assert!(before.salvaged(path, &with_typo.replace("token", "other")).secrets.is_empty());
    }

    #[test]
    fn a_broken_agent_file_withdraws_grants_and_keeps_the_rest() {
        let path = Path::new("a.toml");
        let settings = |text: &str| AgentSettings::parse(path, text).unwrap();
        let before = "public_card = true\nconfig.a = 'b'\n\
                      [allow]\nhttp = ['https://a.test', 'https://b.test']\nagents = ['*']\nllm = ['m']\n";
        let after = "config.a = 'c'\n[allow]\nhttp = ['https://b.test', 'https://c.test']\nagents = ['x']\n";
        let left = settings("config.a = 'b'\n[allow]\nhttp = ['https://b.test']\nagents = ['x']");
        let open_list = "[allow]\nhttp = [\nagents = [\n'x',\n]\n";
        let kept = settings(before).salvaged(path, open_list).allow;
        assert_eq!((kept.http.len(), kept.agents), (2, left.allow.agents.clone()));
        for typo in TYPOS {
            assert_eq!(settings(before).salvaged(path, &format!("{after}{typo}")), left, "{typo}");
            assert_eq!(
                settings(before).salvaged(path, &format!("{before}{typo}")),
                settings(before),
                "{typo}"
            );
        }
    }
}
