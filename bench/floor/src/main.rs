//! The floor: bare hyper, parsing the JSON that skep parses and answering in the same shape.

use std::error::Error;

use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Task {
    #[expect(dead_code, reason = "it is parsed because skep parses it")]
    target_agent: String,
    message: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Reply {
    task_id: &'static str,
    state: &'static str,
    data: String,
}

async fn answer(request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Box<dyn Error + Send + Sync>> {
    let task: Task = serde_json::from_slice(&request.into_body().collect().await?.to_bytes())?;
    let reply =
        Reply { task_id: "00000000-0000-7000-8000-000000000000", state: "COMPLETED", data: task.message };
    Ok(Response::builder()
        .header("content-type", "application/json")
        .body(serde_json::to_vec(&reply)?.into())?)
}

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("listening on http://{}", listener.local_addr()?);
    loop {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service_fn(answer)));
    }
}
