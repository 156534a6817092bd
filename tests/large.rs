//! Large results and events reach each reader whole, and readers that stall hold bounded memory.

use futures_util::future::join_all;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

use crate::bus::helpers::{Socket, event};
use crate::bus::{Bus, Receiver, request};
use crate::harness::{Home, Server};

/// It never repeats itself, and has characters of several lengths, some of which JSON escapes.
fn large_text(mark: usize, lines: usize) -> String {
    (0..lines).map(|line| format!("{mark}:{line} é€\"\n")).collect()
}

#[tokio::test]
async fn readers_who_share_a_result_each_get_their_own_reply() {
    let receiver = Receiver::start().await;
    let server = Home::new()
        .agent("echo", "echo")
        .file("skep.toml", format!("webhooks.allow = ['{}']", receiver.origin));
    let server = server.serve().await;
    let text = large_text(0, 100_000);
    let reply = server.call("echo", &text).await;
    assert!(reply.data() == text);
    let task = reply.string("taskId");
    let read = async |id: usize| {
        let reply = server.post("/a2a/rpc", request(id, "task/get", json!({ "taskId": task }))).await;
        assert!(reply["id"] == id && reply["result"]["result"] == text);
    };
    join_all([1, 22, 333, 4444].map(read)).await;
    assert!(server.follow(&task).await.next().await.unwrap()["data"] == text);
    let mut socket = Socket::open(&server).await;
    assert!(socket.call("task/get", json!({ "taskId": task })).await["result"]["result"] == text);
    server.rpc("notification/config/set", json!({ "taskId": task, "url": receiver.origin })).await;
    receiver.up_to(|post| post.json["result"] == text).await;
    assert!(server.crash_and_restart().await.task(&task).await["result"] == text);
}

#[tokio::test]
async fn a_large_event_keeps_its_place_among_small_ones() {
    let server = Home::new().serve().await;
    let sent = ["before".into(), large_text(1, 30_000), large_text(2, 30_000), "after".into()];
    for (id, data) in sent.iter().enumerate() {
        server.post("/a2a/rpc", event(&id.to_string(), json!({ "subject": "t", "data": data }))).await;
    }
    let server = server.crash_and_restart().await;
    let mut socket = Socket::open(&server).await;
    socket.call("topic/subscribe", json!({ "topic": "t", "from": "earliest" })).await;
    for data in sent {
        assert!(socket.next().await["params"]["event"]["data"] == data);
    }
}

/// It has read the start of the task, and the kernel takes little more for it.
async fn stalled_reader(server: &Server, task: &str) -> TcpStream {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(4096).unwrap();
    socket2::SockRef::from(&socket).set_tcp_mss(1400).unwrap();
    let mut stream = socket.connect(server.address.parse().unwrap()).await.unwrap();
    let request = format!("GET /a2a/tasks/{task} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n");
    stream.write_all(request.as_bytes()).await.unwrap();
    stream.read_exact(&mut [0; 1000]).await.unwrap();
    stream
}

async fn gets_it_whole(mut reader: TcpStream) -> bool {
    let mut rest = Vec::new();
    reader.read_to_end(&mut rest).await.is_ok() && rest.ends_with(b"}")
}

#[tokio::test]
async fn stalled_readers_share_one_copy_and_lose_it_only_when_memory_is_short() {
    // Large messages may take 10 MiB, and each of these takes about 4.
    let server = Home::new().agent("echo", "echo").file("skep.toml", "limits.memory = '40MiB'").serve().await;
    let mut tasks = Vec::new();
    for mark in 0..3 {
        tasks.push(server.call("echo", &large_text(mark, 240_000)).await.string("taskId"));
    }
    let of_one = join_all([&tasks[0]; 6].map(|task| stalled_reader(&server, task))).await;
    assert_eq!(join_all(of_one.into_iter().map(gets_it_whole)).await, [true; 6]);

    let mut of_each = Vec::new();
    for task in &tasks {
        of_each.push(stalled_reader(&server, task).await);
    }
    assert_eq!(server.call("echo", "small").await.data(), "small");
    assert_eq!(join_all(of_each.into_iter().map(gets_it_whole)).await, [false, true, true]);
    assert_eq!(server.task(&tasks[0]).await["state"], "COMPLETED");
}
