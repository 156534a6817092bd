//! A `wasi:http` server that knows nothing of skep. It answers with what it was sent.

// Only the generated bindings use it.
#![allow(unsafe_code)]

use wasip2::exports::http::incoming_handler::Guest;
use wasip2::http::types::{Fields, IncomingRequest, OutgoingBody, OutgoingResponse, ResponseOutparam};

pub struct Server;

impl Guest for Server {
    fn handle(request: IncomingRequest, answer: ResponseOutparam) {
        // A trap would hide which step failed, and the task's error says that no response came.
        let _ = serve(&request, answer);
    }
}

fn serve(request: &IncomingRequest, answer: ResponseOutparam) -> Option<()> {
    let incoming = request.consume().ok()?;
    let stream = incoming.stream().ok()?;
    let body = Vec::from_iter(std::iter::from_fn(|| stream.blocking_read(1 << 16).ok()).flatten());
    let media_type = request.headers().get("content-type").pop()?;
    let (status, reply) = match &body[..] {
        b"nothing" => return None,
        b"teapot" => (418, b"short and stout".to_vec()),
        b"describe" => {
            let (method, path) = (request.method(), request.path_with_query()?);
            (200, format!("{method:?} {path} {}", String::from_utf8_lossy(&media_type)).into())
        }
        _ => (200, body.clone()),
    };

    let response = OutgoingResponse::new(Fields::from_list(&[("content-type".into(), media_type)]).ok()?);
    response.set_status_code(status).ok()?;
    let outgoing = response.body().ok()?;
    ResponseOutparam::set(answer, Ok(response));
    let stream = outgoing.write().ok()?;
    for piece in reply.chunks(4096) {
        stream.blocking_write_and_flush(piece).ok()?;
    }
    drop(stream);
    if body == b"unfinished" {
        return None;
    }
    OutgoingBody::finish(outgoing, None).ok()
}

// A native linker refuses the exports' names.
#[cfg(target_arch = "wasm32")]
wasip2::http::proxy::export!(Server);
