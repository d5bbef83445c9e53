//! A model hub on loopback, which serves the same files as any repository.

use omnius::digest::Digest;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use serde_json::{Value, json};

use super::tiny::Files;
use crate::support::server::{Received, Response, Server};

pub const WEIGHTS: &str = "model.safetensors";

pub fn serve(files: Files) -> Server {
    Server::with(move |request| respond(&files, request))
}

pub fn respond(files: &Files, request: &Received) -> Response {
    if request.path.starts_with("/api/models/") {
        return Response::status(200, listing(files));
    }
    let bytes = &files[request.path.rsplit('/').next().unwrap()];
    match start(request) {
        0 => Response::raw("application/octet-stream", &bytes[..]),
        from => Response::raw("application/octet-stream", &bytes[from..]).with_status(206),
    }
}

pub fn listing(files: &Files) -> Value {
    let describe = |(name, bytes): (&&str, &Vec<u8>)| {
        let blob = [format!("blob {}\0", bytes.len()).as_bytes(), bytes].concat();
        let large = !name.ends_with(".json");
        json!({
            "type": "file", "path": name, "size": bytes.len(),
            "oid": hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, &blob)),
            "lfs": large.then(|| json!({"oid": Digest::of(bytes)})),
        })
    };
    files.iter().map(describe).collect()
}

/// The byte from which the weights were asked for, each time.
pub fn weights_asked(hub: &Server) -> Vec<usize> {
    let requests = hub.requests();
    let asked = requests.iter().filter(|it| it.path.ends_with(WEIGHTS));
    asked.map(start).collect()
}

pub fn start(request: &Received) -> usize {
    let range = request.header("range").unwrap_or("bytes=0-");
    range["bytes=".len()..range.len() - 1].parse().unwrap()
}
