//! Metrics, logs, and the details of a task.

use serde_json::{Value, json};

use crate::harness::{Home, Reply, assert_contains, key_entry, until};

fn column(rows: &Value, field: &str) -> Vec<String> {
    rows.as_array().unwrap().iter().map(|row| row[field].as_str().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn metrics_count_what_happened_and_take_no_label_from_a_caller() {
    let server = Home::with_fixture("").serve().await;
    for message in ["echo", "echo", "fail why", "trap"] {
        server.call("fixture", message).await;
    }
    server.cancel(&server.call("fixture", "ask").await.string("taskId")).await;
    server.call("fixture", "ask").await;
    server.reaches(&server.start("fixture", "sleep 60000").await, "WORKING").await;
    server.call("stranger", "").await;
    server.get("/stranger").await;
    let Reply { text, .. } = server.get("/metrics").await;
    for line in [
        r#"skep_tasks_total{agent="fixture",state="completed"} 2"#,
        r#"skep_tasks_total{agent="fixture",state="failed"} 2"#,
        r#"skep_tasks_total{agent="fixture",state="cancelled"} 1"#,
        r#"skep_task_failures_total{agent="fixture",code="trap"} 1"#,
        r#"skep_task_duration_seconds_count{agent="fixture"} 7"#,
        r#"skep_tasks_running{agent="fixture"} 1"#,
        r#"skep_tasks_waiting{agent="fixture"} 1"#,
        r#"skep_tasks_refused_total{reason="unknown_agent"} 1"#,
        r#"skep_http_responses_total{status="404"} 1"#,
        r#"skep_agents{status="online"} 2"#,
    ] {
        assert_contains(&text, &format!("\n{line}\n"));
    }
    assert!(
        text.lines().all(|line| line.starts_with(['#']) || line.starts_with("skep_"))
            && !text.contains("stranger")
    );
}

#[tokio::test]
async fn metrics_can_be_turned_off() {
    let server = Home::with_fixture("").file("skep.toml", "metrics = false").serve().await;
    assert_eq!(server.call("echo", "hi").await.data(), "hi");
    server.get("/metrics").await.assert_refused(404, "metrics are off");
    assert_eq!(server.get("/a2a/stats").await["enabled"], false);
}

#[tokio::test]
async fn logs_and_stats_are_for_an_agents_owners() {
    let keys = [key_entry("user", ""), key_entry("team", "agents = ['fixture']\ndeploy = true")];
    let server = Home::with_fixture("allow.agents = ['echo']").file("skep.toml", keys.concat()).serve().await;
    let (user, team) = (server.bearing("user-secret"), server.bearing("team-secret"));
    let id = user.call("fixture", "log inner workings").await.string("taskId");
    assert_eq!(user.details(&id).await["logs"], Value::Null);
    assert_eq!(column(&team.details(&id).await["logs"], "text"), ["inner workings"]);

    let id = user.call("fixture", "call 1 echo hi").await.string("taskId");
    assert_eq!(column(&user.details(&id).await["children"], "targetAgent"), ["echo"]);
    assert_eq!(team.details(&id).await["children"], json!([]));
    assert_eq!(user.get("/a2a/stats").await["agents"], json!([]));
    assert_eq!(column(&team.get("/a2a/stats").await["agents"], "name"), ["fixture"]);
}

#[tokio::test]
async fn why_a_task_failed_can_be_read_after_a_restart() {
    let server = Home::with_fixture("").serve().await;
    let failed = server.call("fixture", "panic out of honey").await.string("taskId");
    let asked = server.call("fixture", "ask").await.string("taskId");
    let server = server.crash_and_restart().await;
    let details = server.details(&failed).await;
    assert_contains(&column(&details["logs"], "text").join("\n"), "out of honey");
    assert_eq!(column(&details["timeline"], "event"), ["submitted", "started", "failed"]);

    server.answer(&asked, "Ada").await.data();
    let details = server.details(&asked).await;
    assert_eq!(
        column(&details["timeline"], "event"),
        ["submitted", "started", "asked", "answered", "started", "completed"]
    );
    assert_eq!(column(&details["messages"], "role"), ["user", "agent", "user"]);
}

#[tokio::test]
async fn a_task_keeps_its_last_lines_and_with_reuse_only_its_own() {
    let server = Home::with_fixture("reuse = true").serve().await;
    let flooded = server.details(&server.call("fixture", "flood-log").await.string("taskId")).await;
    assert!(flooded["logs"].as_array().unwrap().len() <= 100 && flooded["logsDropped"].as_u64() > Some(0));
    for text in ["one", "two"] {
        let id = server.call("fixture", &format!("log {text}")).await.string("taskId");
        assert_eq!(column(&server.details(&id).await["logs"], "text"), [text]);
    }
}

#[tokio::test]
async fn details_hold_the_tree_of_children_up_to_a_limit() {
    for store in ["sqlite", "memory"] {
        let server = Home::with_fixture("allow.agents = ['*']").serve_with(&["--store", store]).await;
        let id = server.call("fixture", "call 2 fixture call 1 echo hi").await.string("taskId");
        let details = server.details(&id).await;
        let (ids, parents) =
            (column(&details["children"], "taskId"), column(&details["children"], "parentTaskId"));
        assert_eq!((ids.len(), parents.iter().filter(|parent| ids.contains(parent)).count()), (4, 2));
        assert_eq!(details["moreChildren"], false);

        let wide = server.start("fixture", "call 3 fixture call 170 echo hi").await;
        server.wait(&wide).await;
        let details = server.details(&wide).await;
        assert_eq!(
            (column(&details["children"], "taskId").len(), &details["moreChildren"]),
            (500, &json!(true))
        );
    }
}

#[tokio::test]
async fn every_line_of_a_json_log_is_an_object_and_a_tasks_lines_carry_its_id() {
    let server = Home::with_fixture("").serve_with(&["--log-format", "json"]).await;
    let logged = server.call("fixture", "log a \"b\"\n{\"level\":\"ERROR\"}").await.string("taskId");
    let failed = server.call("fixture", "fail no luck").await.string("taskId");
    until("the failure is logged", async || server.log().contains("no luck")).await;
    let lines: Vec<Value> = server.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let of = |id: &str| {
        lines.iter().find(|line| line["task"] == id).map(|it| json!([it["level"], it["agent"], it["code"]]))
    };
    assert_eq!(of(&logged).unwrap(), json!(["INFO", "fixture", null]));
    assert_eq!(of(&failed).unwrap(), json!(["WARN", "fixture", "agent_error"]));
}
