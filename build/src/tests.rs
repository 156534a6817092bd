//! What needs no compiler. The gateway's conformance suite builds and runs a project in each language.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use tempfile::TempDir;

use crate::project::Project;
use crate::publish::publish;
use crate::watch::Sources;
use crate::{Language, embedded, files, new, sdk};

fn created(language: Language) -> (TempDir, Project) {
    let home = TempDir::new().unwrap();
    let folder = new::create(home.path(), "demo", language).unwrap();
    (home, Project::find(&folder, None).unwrap())
}

fn write(path: PathBuf, text: &str) {
    files::replace(&path, text.as_bytes()).unwrap();
}

fn read(path: PathBuf) -> String {
    fs::read_to_string(path).unwrap()
}

fn error<T>(result: anyhow::Result<T>) -> String {
    format!("{:#}", result.err().unwrap())
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn a_new_project_is_whole_in_every_language() {
    for &language in Language::value_variants() {
        let (home, project) = created(language);
        assert_eq!(names_in(home.path()), ["demo"]);
        assert_eq!((&*project.name, project.language), ("demo", language));
        assert_eq!(project.out, home.path().canonicalize().unwrap().join("agents"));
        assert!(read(project.root.join(".gitignore")).contains(".skep"));
        assert!(project.root.join(".skep/wit/agent.wit").is_file());
        read(project.root.join("demo.toml")).parse::<toml::Table>().unwrap();
        for path in files::sources(&project.root) {
            assert!(!read(path.clone()).contains("{{name}}"), "{path:?}");
        }
        let steps = new::next_steps("demo", language);
        let main = steps.split_once("The agent is ").unwrap().1.split_once(". Next").unwrap().0;
        assert!(home.path().join(main).is_file(), "{steps}");
    }
}

#[test]
fn an_sdk_comes_without_its_own_tests_and_litter() {
    for language in [Language::Rust, Language::Python, Language::Js, Language::C] {
        let (_home, project) = created(language);
        let names = names_in(&project.root.join(sdk::SDK));
        assert!(!names.iter().any(|name| ["template", "tests", "check"].contains(&&**name)), "{names:?}");
        let is_litter =
            |path: &String| ["node_modules/", "__pycache__/", "/."].iter().any(|x| path.contains(x));
        assert_eq!(embedded::tree(language.id()).into_keys().find(is_litter), None);
    }
}

#[test]
fn the_rust_sdk_needs_no_workspace() {
    let (_home, project) = created(Language::Rust);
    for manifest in ["Cargo.toml", "macros/Cargo.toml"] {
        let text = read(project.root.join(sdk::SDK).join(manifest));
        assert!(!text.contains("workspace") && text.contains("edition = "), "{text}");
    }
    assert!(project.root.join(".skep/sdk/wit/agent.wit").is_file());
}

#[test]
fn new_refuses_names_that_could_not_work_and_leaves_nothing() {
    let home = TempDir::new().unwrap();
    for name in ["", "../up", "a__b", "-x", "registry", "agents", "cargo", "skep-project"] {
        assert!(new::create(home.path(), name, Language::Rust).is_err(), "{name}");
    }
    assert_eq!(names_in(home.path()), [""; 0]);
}

#[test]
fn new_fills_an_empty_folder_but_never_a_used_one() {
    let home = TempDir::new().unwrap();
    fs::create_dir(home.path().join("demo")).unwrap();
    let folder = new::create(home.path(), "demo", Language::C).unwrap();
    write(folder.join("agent.c"), "mine");
    assert!(error(new::create(home.path(), "demo", Language::C)).contains("already exists"));
    assert_eq!(read(folder.join("agent.c")), "mine");
}

#[test]
fn a_name_that_cargo_refuses_still_makes_a_rust_project() {
    let home = TempDir::new().unwrap();
    let folder = new::create(home.path(), "3d", Language::Rust).unwrap();
    assert!(read(folder.join("Cargo.toml")).contains(r#"name = "agent-3d""#));
    assert_eq!(Project::find(&folder, None).unwrap().name, "3d");
}

#[test]
fn a_project_is_found_from_inside_and_suggested_from_above() {
    let (home, project) = created(Language::Rust);
    assert_eq!(Project::find(&project.root.join("src"), None).unwrap().out, project.out);
    let message = error(Project::find(home.path(), None));
    assert!(message.contains("skep build ") && message.ends_with("demo"), "{message}");
}

#[test]
fn a_manifest_may_come_from_windows_but_not_hold_mistakes() {
    let (_home, project) = created(Language::C);
    let find = |text| {
        write(project.root.join("skep-project.toml"), text);
        Project::find(&project.root, None)
    };
    assert_eq!(find("\u{feff}name = \"x\"\r\nlanguage = \"js\"\r\n").unwrap().language, Language::Js);
    let message = error(find("name = \"x\"\nlanguage = \"cobol\""));
    assert!(["skep-project.toml", "line 2", "`python`"].iter().all(|x| message.contains(x)), "{message}");
    assert!(error(find("name = \"../x\"\nlanguage = \"c\"")).contains("can't be an agent's name"));
}

#[test]
fn unpacking_restores_the_sdk_and_touches_nothing_else() {
    let (home, project) = created(Language::C);
    let folder = project.root.join(sdk::SDK);
    let modified = || folder.join("src/json.c").metadata().unwrap().modified().unwrap();
    let before = modified();
    write(folder.join("src/old.c"), "");
    write(home.path().join("mine/skep.h"), "mine");
    fs::remove_dir_all(folder.join("include")).unwrap();
    symlink(home.path().join("mine"), folder.join("include")).unwrap();

    sdk::unpack(&project.root, Language::C).unwrap();
    assert!(!folder.join("src/old.c").exists());
    assert!(read(folder.join("include/skep.h")).contains("SKEP_H"));
    assert_eq!(read(home.path().join("mine/skep.h")), "mine");
    assert_eq!(modified(), before);
}

#[test]
fn settings_are_copied_once_and_the_agent_every_time() {
    let (_home, project) = created(Language::C);
    publish(&project, b"first").unwrap();
    assert_eq!(read(project.out.join("demo.toml")), read(project.root.join("demo.toml")));
    write(project.out.join("demo.toml"), "reuse = true");
    assert_eq!(read(publish(&project, b"second").unwrap()), "second");
    assert_eq!(read(project.out.join("demo.toml")), "reuse = true");
    assert_eq!(names_in(&project.out), ["demo.toml", "demo.wasm"]);
}

#[test]
fn watching_sees_an_edit_during_a_build_and_none_of_its_outputs() {
    let (_home, mut project) = created(Language::Rust);
    project.out = project.root.join("out");
    symlink("..", project.root.join("src/loop")).unwrap();
    let mut sources = Sources::of(&project);

    publish(&project, b"wasm").unwrap();
    for output in ["Cargo.lock", ".skep/x", "a/node_modules/x", "env/pyvenv.cfg", "lib.rs~", "target/x"] {
        write(project.root.join(output), "");
    }
    write(project.root.join("zebra.rs"), "");
    sources.accept_lock_files();
    assert_eq!(sources.wait_for_change().unwrap(), project.root.join("zebra.rs"));

    fs::remove_file(project.root.join("src/lib.rs")).unwrap();
    assert_eq!(sources.wait_for_change().unwrap(), project.root.join("src/lib.rs"));

    fs::remove_dir_all(&project.root).unwrap();
    assert!(error(sources.wait_for_change()).ends_with("is gone"));
}
