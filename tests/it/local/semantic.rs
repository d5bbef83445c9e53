//! Search by meaning: the blend, the cached vectors, and the one flag that may download.

use std::sync::atomic::{AtomicUsize, Ordering};

use omnius::catalog::{Catalog, Encoder, Meanings, Query};
use serde_json::json;

use super::{hub, tiny};
use crate::support::scratch::{Ran, Scratch};

/// Knows three topics, and counts the texts that it is given.
#[derive(Default)]
struct Topics(AtomicUsize);

impl Encoder for Topics {
    fn name(&self) -> &str {
        "topics"
    }

    fn encode(&self, texts: &[String]) -> omnius::error::Result<Vec<f32>> {
        self.0.fetch_add(texts.len(), Ordering::SeqCst);
        let topic = |text: &String| match text {
            _ if text.contains("forecast") || text.contains("umbrella") => [1.0, 0.0, 0.0],
            _ if text.contains("mail") => [0.0, 1.0, 0.0],
            _ => [0.0, 0.0, 1.0],
        };
        Ok(texts.iter().flat_map(topic).collect())
    }
}

fn with_catalog(last_summary: &str) -> Scratch {
    let entry =
        |id, kind, summary| json!({"id": id, "kind": kind, "title": "T", "summary": summary});
    let scratch = Scratch::new();
    let entries = json!([
        entry("tool.day", "tool", "The forecast for today"),
        entry("guide.week", "guide", "The forecast for the weekend"),
        entry("umbrella", "tool", last_summary),
    ]);
    scratch.write("catalog.json", entries.to_string());
    scratch
}

#[test]
fn meaning_finds_what_words_miss_and_words_break_the_tie() {
    let (scratch, topics) = (with_catalog("Send mail"), Topics::default());
    let catalog = Catalog::open(&scratch.path("catalog.json"), None).unwrap();
    let meanings = Meanings::of(&catalog, &topics, None).unwrap();
    let ids = |need, kind| {
        let hits = meanings
            .search(Query {
                kind,
                ..Query::new(need)
            })
            .unwrap();
        Vec::from_iter(hits.iter().map(|hit| hit.id.to_string()))
    };
    assert_eq!(
        ids("an umbrella this weekend?", None)[..2],
        ["guide.week", "tool.day"]
    );
    assert_eq!(
        ids("an umbrella this weekend?", Some("tool"))[0],
        "tool.day"
    );
    assert_eq!(ids("umbrella", None)[0], "umbrella");
    assert!(ids("bake bread", None).is_empty());
}

#[test]
fn entries_are_encoded_once_until_they_change() {
    let (cache, topics) = (Scratch::new(), Topics::default());
    for (summary, encoded) in [("Send mail", 3), ("Send mail", 3), ("Read mail", 6)] {
        let catalog = Catalog::open(&with_catalog(summary).path("catalog.json"), None).unwrap();
        Meanings::of(&catalog, &topics, Some(&cache.path(""))).unwrap();
        assert_eq!(topics.0.load(Ordering::SeqCst), encoded);
    }
}

#[test]
fn only_the_semantic_flag_downloads_and_only_once() {
    let (scratch, hub) = (with_catalog("Send mail"), hub::serve(tiny::bert()));
    let discover = |args: &[&str]| {
        let mut command = scratch.command(&["discover", "--json", "--catalog", "catalog.json"]);
        Ran::of(command.args(args).env("HF_ENDPOINT", hub.url())).exits(0)
    };
    discover(&["mail"]);
    discover(&["--semantic"]);
    assert!(hub.requests().is_empty());

    let first = discover(&["--semantic", "T: Send mail"]);
    let first = first
        .warns("downloading sentence-transformers/all-MiniLM-L6-v2")
        .warns("kB)");
    let best = &first.json()["results"][0];
    assert_eq!(best["id"], "umbrella");
    assert!(
        (best["score"].as_f64().unwrap() - 1.0).abs() < 1e-3,
        "{best}"
    );

    let asked = hub.requests().len();
    let second = discover(&["--semantic", "T: Send mail"]);
    assert_eq!(
        (second.stdout, second.stderr),
        (first.stdout, String::new())
    );
    discover(&["--semantic", &"mail é ".repeat(10_000)]);
    assert_eq!(hub.requests().len(), asked);
}
