//! Resources, and a template.

use serde_json::{Value, json};

use crate::parts::{data, done, image, params, text};
use crate::skep::agent::types::{Outcome, Task};
use crate::{Reply, spares};

pub fn list() -> Vec<Value> {
    let resource =
        |name: &str, kind| json!({ "uri": format!("test://{name}"), "name": name, "mimeType": kind });
    let fixed = [
        resource("static-text", "text/markdown"),
        resource("static-binary", "image/png"),
        resource("watched-resource", "text/plain"),
        resource("broken", "text/plain"),
    ];
    fixed.into_iter().chain(spares().map(|name| resource(&name, "text/plain"))).collect()
}

pub fn templates() -> Value {
    json!([{ "uriTemplate": "test://template/{id}/data", "name": "record", "mimeType": "application/json" }])
}

pub fn read(task: &Task) -> Reply {
    let params = params(task);
    let uri = params["uri"].as_str().unwrap_or_default();
    let id = uri.strip_prefix("test://template/").and_then(|rest| rest.strip_suffix("/data"));
    match (uri, id.and_then(|id| id.parse::<u64>().ok())) {
        (_, Some(id)) => done([data(json!({ "id": id }))]),
        ("test://static-binary", _) => done([image()]),
        ("test://broken", _) => Err("the disk is on fire".to_owned()),
        _ if list().iter().any(|listed| listed["uri"] == uri) => done([text(format!("Contents of {uri}"))]),
        _ => Ok(Outcome::Rejected(format!("nothing is at {uri}"))),
    }
}
