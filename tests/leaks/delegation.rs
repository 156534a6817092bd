//! What a caller reaches through an agent that calls others.

use serde_json::json;

use super::{admin_entry, key, reload};
use crate::bus::Bus;
use crate::harness::{Home, Server, assert_contains, key_entry, until};

fn keys(limited: &str) -> String {
    admin_entry() + &key_entry("limited", &format!("agents = [{limited}]\npublish = ['jobs']"))
}

async fn gateway(front: &str) -> Server {
    let home = Home::new().agent("front", "fixture").agent("middle", "fixture");
    let home = home.agent("payroll", "echo").agent("public", "echo");
    let home = home.file("agents/front.toml", front).file("agents/middle.toml", "allow.agents = ['*']");
    home.file("skep.toml", keys("'front', 'public', 'registry'")).serve().await
}

#[tokio::test]
async fn a_pattern_reaches_only_what_the_caller_may_call_too() {
    let server = gateway("allow.agents = ['*']").await;
    let (limited, admin) = (key(&server, "limited"), key(&server, "admin"));
    for target in ["payroll", "default/default/payroll", "no-such-agent"] {
        assert_contains(&limited.call("front", &format!("call 1 {target} hi")).await.data(), "denied: ");
    }
    assert_eq!(limited.call("front", "call 1 public hi").await.data(), "hi");
    assert_eq!(limited.call("front", "peers").await.data(), "public");
    assert!(!limited.call("front", "call 1 registry").await.data().contains("payroll"));

    assert_eq!(admin.call("front", "call 1 payroll hi").await.data(), "hi");
    assert_eq!(admin.call("front", "peers").await.data(), "middle,payroll,public");
    assert_contains(&admin.call("front", "call 1 registry").await.data(), "payroll");
}

#[tokio::test]
async fn a_full_name_delegates_that_agent_and_not_its_patterns() {
    let server = gateway("allow.agents = ['middle', 'p?yroll']").await;
    let limited = key(&server, "limited");
    assert_eq!(limited.call("front", "peers").await.data(), "middle");
    assert_eq!(limited.call("front", "call 1 middle call 1 public hi").await.data(), "hi");
    assert_contains(&limited.call("front", "call 1 middle call 1 payroll hi").await.data(), "denied: ");
}

#[tokio::test]
async fn a_task_that_waited_goes_by_its_callers_present_permissions_even_after_a_restart() {
    let server = gateway("allow.agents = ['*']\nlimits.concurrency = 1").await;
    let limited = key(&server, "limited");
    let in_the_way = limited.start("front", "sleep 600000").await;
    limited.reaches(&in_the_way, "WORKING").await;
    let queued = limited.start("front", "peers").await;
    reload(&server, &keys("'front', 'middle'")).await;
    let server = server.crash_and_restart().await;
    key(&server, "limited").cancel(&in_the_way).await;
    assert_eq!(key(&server, "limited").wait(&queued).await["result"], "middle");
}

#[tokio::test]
async fn a_subscriber_acts_for_whoever_published_its_event() {
    let server = gateway("subscribe = ['jobs']\nallow.agents = ['*']\nallow.publish = ['jobs']").await;
    let admin = key(&server, "admin");
    let latest_result = async |count: u64| {
        let list = "/a2a/tasks?agent=front&state=COMPLETED";
        until("the event is handled", async || admin.get(list).await["total"] == count).await;
        admin.task(admin.get(list).await["tasks"][0]["taskId"].as_str().unwrap()).await.string("result")
    };
    key(&server, "limited").publish("jobs", "peers").await;
    assert_eq!(latest_result(1).await, "public");
    admin.publish("jobs", "peers").await;
    assert_eq!(latest_result(2).await, "middle,payroll,public");
    key(&server, "limited").call("front", "publish jobs peers").await;
    assert_eq!(latest_result(4).await, "public");
    key(&server, "limited").publish("jobs", "task").await;
    assert_contains(&latest_result(5).await, &json!({ "publisher": "key:limited" }).to_string()[1..26]);
}
