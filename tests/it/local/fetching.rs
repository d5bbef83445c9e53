//! Downloads: once, resumed, checked, shared between runs, and refused early when they cannot help.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use omnius::model::{Model, ModelError, ModelErrorKind};
use serde_json::json;

use super::hub::{self, WEIGHTS, weights_asked};
use super::{BABBLE, babble, named, open_in, says, tiny};
use crate::support::scratch::Scratch;
use crate::support::server::{Response, Server};

async fn fetch(scratch: &Scratch, hub: &Server) -> Result<Model, ModelError> {
    open_in(scratch, Some(hub), &named("owner/tiny"), &[]).await
}

#[tokio::test]
async fn repository_is_fetched_once_and_then_needs_no_hub() {
    let (scratch, hub) = (Scratch::new(), hub::serve(tiny::llama()));
    let (settings, token) = (named("owner/tiny@v2"), [("HF_TOKEN", "hf_abc")]);
    open_in(&scratch, Some(&hub), &settings, &token)
        .await
        .unwrap();
    for request in hub.requests() {
        assert_eq!(request.header("authorization"), Some("Bearer hf_abc"));
        assert!(request.path.contains("/v2"), "{}", request.path);
    }
    let offline = open_in(&scratch, None, &settings, &[]).await.unwrap();
    assert_eq!(babble(&offline).await, BABBLE);

    let other = open_in(&scratch, None, &named("owner/tiny"), &[]).await;
    says(&other.unwrap_err(), "HF_HUB_OFFLINE");
}

#[tokio::test]
async fn token_does_not_follow_a_redirect_to_another_host() {
    let (files, store) = (tiny::llama(), hub::serve(tiny::llama()));
    let elsewhere = format!("{}/{WEIGHTS}", store.url());
    let hub = Server::with(move |request| match request.path.ends_with(WEIGHTS) {
        true => Response::status(302, "").header("location", &elsewhere),
        false => hub::respond(&files, request),
    });
    let (settings, token) = (named("owner/tiny"), [("HF_TOKEN", "hf_abc")]);
    open_in(&Scratch::new(), Some(&hub), &settings, &token)
        .await
        .unwrap();
    assert_eq!(store.requests()[0].header("authorization"), None);
}

#[tokio::test]
async fn download_goes_on_where_an_earlier_run_stopped() {
    let (scratch, files) = (Scratch::new(), tiny::llama());
    let is_back = Arc::new(AtomicBool::new(false));
    let is_up = is_back.clone();
    let hub = Server::with(move |request| match hub::start(request) {
        _ if is_up.load(Ordering::SeqCst) || !request.path.ends_with(WEIGHTS) => {
            hub::respond(&files, request)
        }
        0 => Response::raw("application/octet-stream", &files[WEIGHTS][..5000]),
        _ => Response::status(403, ""),
    });
    fetch(&scratch, &hub).await.unwrap_err();
    is_back.store(true, Ordering::SeqCst);
    assert_eq!(babble(&fetch(&scratch, &hub).await.unwrap()).await, BABBLE);
    assert_eq!(weights_asked(&hub), [0, 5000, 5000]);
}

#[tokio::test]
async fn hub_that_ignores_a_range_starts_the_file_again() {
    let (files, is_first) = (tiny::llama(), AtomicBool::new(true));
    let hub = Server::with(move |request| match request.path.ends_with(WEIGHTS) {
        true if is_first.swap(false, Ordering::SeqCst) => {
            Response::raw("a/b", &files[WEIGHTS][..9])
        }
        true => Response::raw("a/b", &files[WEIGHTS][..]),
        false => hub::respond(&files, request),
    });
    fetch(&Scratch::new(), &hub).await.unwrap();
    assert_eq!(weights_asked(&hub), [0, 9]);
}

#[tokio::test]
async fn file_with_a_wrong_checksum_is_never_used() {
    for name in [WEIGHTS, "tokenizer.json"] {
        let (scratch, mut files) = (Scratch::new(), tiny::llama());
        let listing = hub::listing(&files);
        files.get_mut(name).unwrap()[2000] ^= 1;
        let hub = Server::with(move |request| match request.path.starts_with("/api") {
            true => Response::status(200, &listing),
            false => hub::respond(&files, request),
        });
        let error = fetch(&scratch, &hub).await.unwrap_err();
        assert_eq!(error.kind, ModelErrorKind::Unreachable);
        says(
            &error,
            &format!("{name} of owner/tiny does not have the checksum"),
        );
        let model = fetch(&scratch, &hub::serve(tiny::llama())).await.unwrap();
        assert_eq!(babble(&model).await, BABBLE);
    }
}

#[tokio::test]
async fn two_runs_at_once_share_one_download() {
    let (scratch, files) = (Scratch::new(), tiny::llama());
    let slowly = Duration::from_millis(30);
    let hub = Server::with(move |request| hub::respond(&files, request).after(slowly));
    let (first, second) = tokio::join!(fetch(&scratch, &hub), fetch(&scratch, &hub));
    assert_eq!(
        babble(&first.unwrap()).await,
        babble(&second.unwrap()).await
    );
    assert_eq!(weights_asked(&hub), [0]);
}

#[tokio::test]
async fn model_that_cannot_run_is_refused_before_its_weights_are_fetched() {
    let cases = [
        (
            json!({"hidden_size": 1 << 20, "intermediate_size": 1 << 20}),
            "of memory",
        ),
        (json!({"model_type": "gpt2"}), "only llama and qwen3"),
        (json!({"num_key_value_heads": 0}), "head_count_kv is 0"),
    ];
    for (changes, words) in cases {
        let hub = hub::serve(tiny::chat(changes));
        let error = fetch(&Scratch::new(), &hub).await.unwrap_err();
        assert_eq!(error.kind, ModelErrorKind::Usage);
        says(&error, words);
        assert!(weights_asked(&hub).is_empty());
    }
}

#[tokio::test]
async fn too_little_disk_is_an_error_before_the_download() {
    let files = tiny::llama();
    let mut listing = hub::listing(&files);
    listing[1]["size"] = json!(1_u64 << 60);
    let hub = Server::with(move |request| match request.path.starts_with("/api") {
        true => Response::status(200, &listing),
        false => hub::respond(&files, request),
    });
    says(
        &fetch(&Scratch::new(), &hub).await.unwrap_err(),
        "of disk in",
    );
    assert!(weights_asked(&hub).is_empty());
}

#[tokio::test]
async fn refusals_of_the_hub_say_what_to_check() {
    let cases = [
        (Response::status(401, ""), "needs HF_TOKEN"),
        (Response::status(404, ""), "name and revision"),
        (Response::raw("text/html", "<html>"), "check HF_ENDPOINT"),
        (Response::status(200, "[]"), "has no model"),
    ];
    for (response, words) in cases {
        let hub = Server::script([response]);
        says(&fetch(&Scratch::new(), &hub).await.unwrap_err(), words);
    }
}

#[tokio::test]
async fn files_in_the_hub_clients_cache_are_used_in_place() {
    let scratch = Scratch::new();
    scratch.write("hub/models--owner--tiny/refs/main", "abc\n");
    tiny::save(
        &tiny::llama(),
        &scratch.path("hub/models--owner--tiny/snapshots/abc"),
    );
    let home = scratch.path("");
    let home = [("HF_HOME", home.to_str().unwrap())];
    // Four bits, so that those formats run too.
    let model = open_in(&scratch, None, &named("owner/tiny:Q4_K_M"), &home).await;
    assert_eq!(babble(&model.unwrap()).await[..1], BABBLE[..1]);
}

#[tokio::test]
async fn repository_of_gguf_files_gives_the_usual_quantisation_or_the_one_named() {
    let names = ["m-Q8_0.gguf", "m-Q4_K_M.gguf", "mmproj-Q4_K_M.gguf"];
    let hub = hub::serve(names.map(|name| (name, name.into())).into());
    for (name, file) in [("owner/m", names[1]), ("owner/m:q8_0", names[0])] {
        let opened = open_in(&Scratch::new(), Some(&hub), &named(name), &[]).await;
        says(&opened.unwrap_err(), "it is not a GGUF file");
        assert!(hub.requests().last().unwrap().path.ends_with(file));
    }
    let opened = open_in(&Scratch::new(), Some(&hub), &named("owner/m:q2_k"), &[]).await;
    says(&opened.unwrap_err(), "it has m-Q8_0.gguf, m-Q4_K_M.gguf");
}
