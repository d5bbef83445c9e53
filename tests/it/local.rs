//! The embedded models, on tiny weights. scripts/smoke_local.sh runs real ones.

mod choosing;
mod fetching;
mod hub;
mod replies;
mod runs;
mod semantic;
mod tiny;

use std::path::Path;

use omnius::model::{Message, Model, ModelError, Progress, Request, Settings};

use crate::model::open_with;
use crate::support::scratch::Scratch;
use crate::support::server::Server;

fn named(name: &str) -> Settings {
    Settings {
        model: Some(format!("local/{name}")),
        ..Settings::default()
    }
}

/// Opens a model with the scratch folder's cache, and with this hub or none at all.
async fn open_in(
    scratch: &Scratch,
    hub: Option<&Server>,
    settings: &Settings,
    more: &[(&str, &str)],
) -> Result<Model, ModelError> {
    let (cache, url) = (scratch.outside("cache"), hub.map(Server::url));
    let hub = match &url {
        Some(url) => ("HF_ENDPOINT", url.as_str()),
        None => ("HF_HUB_OFFLINE", "1"),
    };
    let usual = [("OMNIUS_CACHE_DIR", cache.to_str().unwrap()), hub];
    open_with(settings, &[more, &usual].concat()).await
}

async fn open_path(scratch: &Scratch, path: &Path) -> Result<Model, ModelError> {
    open_in(scratch, None, &named(path.to_str().unwrap()), &[]).await
}

async fn open_files(scratch: &Scratch, files: &tiny::Files) -> Result<Model, ModelError> {
    tiny::save(files, &scratch.path("model"));
    open_path(scratch, &scratch.path("model")).await
}

/// The likeliest nine letters after a fixed conversation.
async fn babble(model: &Model) -> String {
    let request = Request {
        system: "Be brief.",
        messages: &[Message::User("Name a colour.".into())],
        temperature: Some(0.0),
        max_output: Some(9),
        ..Request::default()
    };
    let mut heard = String::new();
    let mut hear = |progress: Progress| {
        if let Progress::Text(piece) = progress {
            heard += piece;
        }
    };
    let error = model.ask(&request, &mut hear).await.unwrap_err();
    assert_eq!(error.message, "the reply was cut off after 9 tokens");
    heard
}

/// What `transformers` makes of [`tiny::llama`] in [`babble`].
const BABBLE: &str = "blxblrxbl";

#[track_caller]
fn says(error: &ModelError, words: &str) {
    let hint = error.hint.as_deref().unwrap_or_default();
    let all = format!("{}\n{hint}", error.message);
    assert!(all.contains(words), "no {words:?} in {all}");
}
