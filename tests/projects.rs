//! `skep new` and `skep build`, in scratch folders outside the repository.

use std::fs::{self, File};
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Home, Ran, assert_contains, repository, skep_with_tools, until};

fn command_in(home: &Home, folder: &str, args: &[&str]) -> Command {
    let mut command = skep_with_tools(args);
    command.current_dir(home.path(folder));
    command
}

/// With no time limit, since a first build installs its tools.
fn finish(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

fn skep(home: &Home, args: &[&str]) -> Ran {
    finish(&mut command_in(home, "", args))
}

/// A folder that holds the new project `greeter`.
fn created(language: &str) -> Home {
    let home = Home::empty();
    skep(&home, &["new", "greeter", "--lang", language]).output();
    home
}

fn read(home: &Home, relative: &str) -> String {
    fs::read_to_string(home.path(relative)).unwrap()
}

fn depend_on(home: &Home, package: &str, version: &str) {
    let mut manifest: Value = serde_json::from_str(&read(home, "greeter/package.json")).unwrap();
    manifest["dependencies"][package] = json!(version);
    home.file("greeter/package.json", manifest.to_string());
}

macro_rules! a_new_project_builds_and_runs {
    ($($test:ident: $language:literal),*) => {$(
        #[test]
        fn $test() {
            let home = created($language);
            assert_contains(skep(&home, &["build", "greeter"]).output(), "Built agents/greeter.wasm");
            assert_eq!(skep(&home, &["run", "agents/greeter.wasm", "Zoë"]).output(), "Hello, Zoë!\n");
        }
    )*};
}

a_new_project_builds_and_runs! {
    a_new_rust_project_builds_and_runs: "rust",
    a_new_python_project_builds_and_runs: "python",
    a_new_javascript_project_builds_and_runs: "js",
    a_new_c_project_builds_and_runs: "c"
}

#[test]
fn a_new_go_project_builds_and_runs() {
    let compilers = finish(&mut Command::new(repository().join("scripts/compilers")));
    let path = format!("{}:{}", compilers.output().trim(), std::env::var("PATH").unwrap());
    let home = created("go");
    finish(command_in(&home, "", &["build", "greeter"]).env("PATH", path)).output();
    assert_eq!(skep(&home, &["run", "agents/greeter.wasm", "Zoë"]).output(), "Hello, Zoë!\n");
}

#[test]
fn a_failed_python_build_lists_every_unusable_import() {
    let home = created("python").file("greeter/helper.py", "def send():\n    import smtplib\n");
    home.file("greeter/requirements.txt", "orjson\n").file("greeter/unused.py", "import tkinter\n");
    home.file(
        "greeter/agent.py",
        format!("import orjson, json, absent\nimport helper\n{}", read(&home, "greeter/agent.py")),
    );
    let ran = skep(&home, &["build", "greeter"]);
    for part in [
        "agent.py, line 1: `orjson` needs native code",
        "agent.py, line 1: there is no module `absent`",
        "helper.py, line 2: `smtplib` needs sockets",
    ] {
        assert_eq!(ran.error().matches(part).count(), 1, "{part} in {}", ran.stderr);
    }
    assert!(!ran.stderr.contains("tkinter"));
}

#[test]
fn the_agent_goes_beside_the_project_from_anywhere_unless_out_is_given() {
    let home = created("c").file("greeter/notes/todo.txt", "").file("elsewhere/.keep", "");
    finish(&mut command_in(&home, "elsewhere", &["build", "../greeter", "--out", "live"])).output();
    assert!(home.path("elsewhere/live/greeter.wasm").is_file());
    assert!(!home.path("agents").exists());

    for (folder, args) in [("greeter/notes", &["build"][..]), ("elsewhere", &["build", "../greeter"])] {
        finish(&mut command_in(&home, folder, args)).output();
        assert!(home.path("agents/greeter.wasm").is_file());
        assert_eq!(read(&home, "agents/greeter.toml"), read(&home, "greeter/greeter.toml"));
        fs::remove_dir_all(home.path("agents")).unwrap();
    }
}

#[tokio::test]
async fn watching_takes_each_edit_to_a_gateway_and_outlasts_a_mistake() {
    let home = created("c").file("agents/.keep", "");
    let (server, source) = (home.serve().await, read(&home, "greeter/agent.c"));
    let mut watch = tokio::process::Command::from(command_in(&home, "greeter", &["build", "--watch"]));
    let log = File::create(home.path("watch.log")).unwrap();
    let _watching = watch.stdout(log.try_clone().unwrap()).stderr(log).kill_on_drop(true).spawn().unwrap();
    let greets = async |greeting: &str| server.call("greeter", "Ada").await["data"] == greeting;
    until("the first build is live", async || greets("Hello, Ada!").await).await;

    home.file("greeter/agent.c", source.replace("skep_reply", "skep_rpely"));
    until("the build has failed", async || read(&home, "watch.log").contains("\nerror: ")).await;
    assert_contains(&read(&home, "watch.log"), "agent.c:4:");
    assert!(greets("Hello, Ada!").await);

    home.file("greeter/agent.c", source.replace("Hello", "Howdy"));
    until("the edit is live", async || greets("Howdy, Ada!").await).await;
}

#[test]
fn a_missing_compiler_comes_with_the_command_that_installs_it() {
    for (language, package) in
        [("rust", "wasm32-wasip2"), ("python", "python"), ("js", "node"), ("c", "wasi-libc"), ("go", "go")]
    {
        let home = created(language);
        // Nothing is on its PATH or in its cache.
        let mut command = command_in(&home, "", &["build", "greeter"]);
        let ran = finish(command.env_clear().env("PATH", home.path("bin")).env("HOME", home.path("")));
        let (_, cure) =
            ran.error().split_once("Install it with: ").unwrap_or_else(|| panic!("{}", ran.stderr));
        assert_contains(cure, package);
        assert!(!home.path("agents/greeter.wasm").exists());
    }
}

#[test]
fn a_javascript_agent_uses_a_pure_package_from_npm() {
    let source = r#"
        import ms from "ms";
        import { agent } from "skep";
        export default agent("Reads durations", { onMessage: (task) => `${ms(task.text)} ms` });"#;
    let home = created("js").file("greeter/agent.js", source);
    depend_on(&home, "ms", "2.1.3");
    skep(&home, &["build", "greeter"]).output();
    assert_eq!(skep(&home, &["run", "agents/greeter.wasm", "2 hours"]).output(), "7200000 ms\n");
}

#[test]
fn a_javascript_package_that_needs_sockets_is_named_with_the_ways_out() {
    let home = created("js");
    home.file("greeter/agent.js", format!("import 'nodemailer';\n{}", read(&home, "greeter/agent.js")));
    depend_on(&home, "nodemailer", "6.9.16");
    let ran = skep(&home, &["build", "greeter"]);
    for part in ["the package `nodemailer` needs sockets", "`fetch`", "remote agent"] {
        assert_contains(ran.error(), part);
    }
    assert!(!home.path("agents/greeter.wasm").exists());
}
