use std::path::Path;
use std::time::Duration;

use super::*;
use crate::testing::mutator::{Mutator, rounds};

/// Each bad file beside the error that it gives, so that the wording gets reviewed.
fn errors<T: std::fmt::Debug>(files: &[&str], parse: impl Fn(&str) -> Result<T, SettingsError>) -> String {
    files.iter().map(|file| format!("{file}\n=> {}\n\n", parse(file).unwrap_err())).collect()
}

#[test]
fn bad_agent_settings_say_where_and_why() {
    let files = [
        "idempotant = true",
        "idempotent = \"yes\"",
        "[limit]\nmemory = \"1MiB\"",
        "[limits]\ncpu = \"1s\"\nmemroy = \"1MiB\"",
        "[limits]\nmemory = \"lots\"",
        "[limits]\nmemory = 128MiB",
        "[limits]\nmemory = -1",
        "[limits]\ncpu = 10",
        "[limits]\ncpu = \"10\"",
        "[limits]\ndeadline = \"0s\"",
        "[limits]\nconcurrency = 0",
        "[limits]\nconcurrency = \"8\"",
        "[allow]\nhttp = ['api.example.com']",
        "[allow]\nhttp = ['https://api.example.com/v1']",
        "[allow]\nagents = '*'",
        "[allow]\npublish = ['a.>.b']",
        "[[secrets]]\norigin = 'https://a.test'\nheader = 'Authorization: Bearer'",
        "[[secrets]]\norigin = 'https://a.test'\nheader = 'X-Key'\nenv = 'sk-secret'",
        "[config]\na = 1\na = 2",
        "[config]\ngreeting = “hello”",
        "model = 'llama'",
        "[limits]\nmemory\u{a0}= '1MiB'",
        "[limits]\r\n\u{a0}\u{a0}memory = '1MiB'\r\n",
        "reuse =\u{202f}true",
        "reuse = true\u{200b}",
        "description = 'no\u{a0}harm' and more",
        "[[secrets]]\norigin = 'https://a.test'\nheader = 'X-Key'\nenv = 'KEY'\nfile = 'key'",
    ];
    insta::assert_snapshot!(errors(&files, |file| AgentSettings::parse(Path::new("agents/a.toml"), file)));
}

#[test]
fn bad_gateway_settings_say_where_and_why() {
    let files = [
        "listn = \"127.0.0.1:1\"",
        "store = \"postgres\"",
        "public_url = \"agents.example.com\"",
        "cors_origins = [\"*\"]",
        "[tasks]\nsync-wait = \"1s\"",
        "[limits]\nmemory = \"150%\"",
        "[limits]\nrunning = 0",
        "[tls]\ncert = 'cert.pem'",
        "[auth]\nkeys = ['skep_secret']",
        "[[auth.keys]]\nname = 'ci'\nsha256 = 'skep_secret'",
        "[[auth.keys]]\nname = 'ci'\nrole = 'root'",
        "[[auth.keys]]\nname = 'ci'\nagent = ['a']",
        "[[auth.keys]]\nname = 'ci'\nagents = 'a'",
        "[[auth.keys]]\nname = 'ci'\nrate = '0/s'",
        "[[auth.keys]]\nname = 'ci'\nrate = 100",
        "[auth.jwt]\nissuer = 'i'\njwks_file = 'f'",
        "[auth.jwt]\nissuer = 'i'\naudience = 'a'",
        "[auth.jwt]\nissuer = 'i'\naudience = 'a'\njwks_file = 'f'\n[[auth.jwt.grants]]\nclaim = {}",
        "[brokers.main]\nkafka = ['kafka://a:9092']",
        "[brokers.main]\nkafka = ['a']\neventmesh = 'http://b'",
        "[brokers.main]\nkafka = ['a']\nuser = 'skep'",
        "[[sources]]\nname = 'orders'\nbroker = 'main'\nfrom = 'orders'",
        "brokers.main.kafka = 'a'\n[[sources]]\nname = 'o'\nbroker = 'main'\nfrom = 'a b'",
        "brokers.main.kafka = 'a'\n[[sources]]\nname = 'o'\nbroker = 'main'\nfrom = 't'\nreply_to = 't'",
    ];
    insta::assert_snapshot!(errors(&files, |file| Settings::parse(Path::new("skep.toml"), file)));
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let clean = "[limits]\nmemory = \"4MiB\"\n[config]\ncity = \"Zürich\"\n";
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    for bytes in [windows.as_bytes(), &utf16] {
        std::fs::write(&file, bytes).unwrap();
        let settings = AgentSettings::load(file.path()).unwrap();
        assert_eq!((settings.limits.memory, &*settings.config["city"]), (Size::mib(4), "Zürich"));
    }
    std::fs::write(&file, b"[config]\ncity = \"Z\xfcrich\"").unwrap();
    assert!(AgentSettings::load(file.path()).unwrap_err().to_string().ends_with("save it as UTF-8"));
}

#[test]
fn sizes_and_times_read_as_people_write_them() {
    let limits =
        |line: String| AgentSettings::parse(Path::new("a"), &format!("[limits]\n{line}")).unwrap().limits;
    for (text, bytes) in
        [("\"2MiB\"", 2 << 20), ("\" 2 mib\"", 2 << 20), ("\"1.5GB\"", 1_500_000_000), ("4096", 4096)]
    {
        assert_eq!(limits(format!("memory = {text}")).memory, Size(bytes), "{text}");
    }
    for (text, millis) in
        [("250ms", 250), ("1.5s", 1500), ("10M", 600_000), ("1h 30m", 5_400_000), ("2 minutes", 120_000)]
    {
        assert_eq!(limits(format!("cpu = \"{text}\"")).cpu.0, Duration::from_millis(millis), "{text}");
    }
}

#[test]
fn config_values_of_any_type_reach_the_agent_as_text() {
    let file = "[config]\nn = 3\non = true\nlist = [1, \"a\"]\nday = 2026-01-02";
    let config = AgentSettings::parse(Path::new("a"), file).unwrap().config;
    assert_eq!(config.values().collect::<Vec<_>>(), ["2026-01-02", r#"[1,"a"]"#, "3", "true"]);
}

#[test]
fn relative_paths_start_from_the_files_own_folder() {
    let settings =
        Settings::parse(Path::new("/etc/skep/skep.toml"), "agents = \"a\"\ndata = \"/var/d\"").unwrap();
    assert_eq!((settings.agents.unwrap(), settings.data.unwrap()), ("/etc/skep/a".into(), "/var/d".into()));
}

#[test]
fn a_sink_may_not_feed_a_source_its_own_events_dead_letters_or_responses() {
    let parse = |topic: &str, to: &str| {
        let file = format!(
            "brokers.main.kafka = 'a'\n\
             [[sources]]\nname = 'orders'\nbroker = 'main'\nfrom = 'in'\nreply_to = 'out'\n\
             [[sinks]]\nname = 'back'\nbroker = 'main'\ntopic = '{topic}'\nto = '{to}'"
        );
        Settings::parse(Path::new("skep.toml"), &file)
    };
    for topic in ["orders", "skep.dead.orders", "skep.dead.>", "skep.replies.orders"] {
        assert!(parse(topic, "in").unwrap_err().to_string().contains("back to it for ever"), "{topic}");
        assert!(parse(topic, "elsewhere").is_ok(), "{topic}");
    }
    assert!(parse("skep.dead.other", "in").is_ok());
}

/// Every example in the manual.
fn examples() -> Vec<serde_json::Value> {
    let pages = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs")).unwrap();
    let mut pages: Vec<_> =
        pages.filter_map(|page| std::fs::read_to_string(page.unwrap().path()).ok()).collect();
    pages.sort();
    let blocks = pages.iter().flat_map(|page| page.split("```toml").skip(1));
    blocks.filter_map(|block| toml::from_str(block.split("```").next()?).ok()).collect()
}

#[test]
fn mutated_settings_load_or_give_one_line_that_names_the_file() {
    let examples = examples();
    let path = Path::new("odd.toml");
    let mut mutator = Mutator::new(&examples);
    let mut loaded = 0;
    for round in rounds(3000) {
        let example = mutator.pick(&examples);
        let text = match toml::to_string(&mutator.value(example)) {
            Ok(text) if round % 4 > 0 => text,
            _ => mutator.text(&toml::to_string(example).unwrap()),
        };
        for error in [Settings::parse(path, &text).err(), AgentSettings::parse(path, &text).err()] {
            let Some(error) = error.map(|error| error.to_string()) else {
                loaded += 1;
                continue;
            };
            let is_readable = error.len() < 1000 && !error.contains(char::is_control);
            assert!(error.starts_with("odd.toml:") && is_readable, "{error} for {text}");
        }
    }
    assert!(loaded > 100, "only {loaded} mutations were valid");
}
