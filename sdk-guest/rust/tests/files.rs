//! Granted directories, against the fake host.

use skep_agent::testing::Host;
use skep_agent::{HostError, Result, agent, fs, skill};

#[skill]
fn shout(name: &str) -> Result<()> {
    let text = fs::read_to_string(&format!("/docs/{name}"))?;
    Ok(fs::write(&format!("/docs/out/loud/{name}"), text.to_uppercase())?)
}

agent!("Uses files", skills = [shout]);

fn host() -> Host {
    Host::new(&AGENT)
        .dir("/docs")
        .writable_dir("/docs/out/")
        .file("/docs/a.txt", "hello")
        .file("/docs/img/b.png", [0xff])
        .file("/docs2/secret", "")
}

fn error<T: std::fmt::Debug>(act: impl FnOnce() -> Result<T, HostError>) -> String {
    host().enter(act).map_or_else(|error| error.to_string(), |value| panic!("it worked: {value:?}"))
}

#[test]
fn a_file_is_written_in_the_innermost_grant_and_stays_until_removed() -> Result<()> {
    let mut host = host();
    assert_eq!(host.send("a.txt").stop, None);
    host.enter(|| {
        assert_eq!(fs::read("/docs/out/loud/a.txt")?, b"HELLO");
        fs::remove_file("/docs/out/loud/a.txt")?;
        assert!(matches!(fs::read("/docs/out/loud/a.txt"), Err(HostError::NotFound(_))));
        Ok(())
    })
}

#[test]
fn a_listing_is_sorted_and_marks_directories() -> Result<()> {
    assert_eq!(host().enter(|| fs::list("/docs"))?, ["a.txt", "img/"]);
    assert_eq!(host().enter(|| fs::list("docs/./img/../img/"))?, ["b.png"]);
    assert!(host().enter(|| fs::list("/docs/out"))?.is_empty());
    Ok(())
}

#[test]
fn a_path_outside_every_grant_is_denied_with_the_line_to_add() {
    for path in ["/docs2/secret", "/docs/../docs2/secret"] {
        let error = error(|| fs::read(path));
        assert!(error.starts_with("denied: "), "{error}");
        assert!(error.ends_with(r#"dirs = [{ host = "DIRECTORY", guest = "/docs2" }]"#), "{error}");
    }
}

#[test]
fn a_directory_is_read_only_unless_granted_otherwise() {
    assert!(error(|| fs::write("/docs/a.txt", "")).contains("`write = true`"));
    assert!(error(|| fs::remove_file("/docs/a.txt")).starts_with("denied: "));
}

#[test]
fn other_errors_name_the_path() {
    assert_eq!(error(|| fs::list("/docs/none")), "not-found: /docs/none does not exist");
    assert_eq!(error(|| fs::read("/docs/img")), "failed: /docs/img is a directory");
    assert_eq!(
        error(|| fs::read_to_string("/docs/img/b.png")),
        "failed: /docs/img/b.png: it is not UTF-8 text"
    );
    assert_eq!(
        error(|| fs::list("/docs/a.txt")),
        "failed: /docs/a.txt needs a directory where there is a file"
    );
    assert!(error(|| fs::read("/docs/a.txt/b")).contains("needs a directory"));
}
