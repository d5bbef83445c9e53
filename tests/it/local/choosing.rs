//! When the embedded model is used: if it is named, or if a person agrees, and never otherwise.

use std::sync::{Arc, Mutex};

use omnius::model::{Audience, Console, Model, ModelError, ModelErrorKind, Settings};

use super::{hub, named, open_files, open_in, says, tiny};
use crate::support::scratch::{Ran, Scratch};
use crate::support::server::{Response, Server};

/// Gives the one answer, or is not there at all.
struct Person {
    answer: Option<bool>,
    asked: Mutex<Vec<String>>,
}

impl Console for Person {
    fn is_attended(&self) -> bool {
        self.answer.is_some()
    }

    fn confirm(&self, question: &str) -> bool {
        self.asked.lock().unwrap().push(question.into());
        self.answer == Some(true)
    }
}

/// Opens with no model named, no key and an empty Ollama. Also gives the questions asked.
async fn unnamed(
    scratch: &Scratch,
    hub: &Server,
    answer: Option<bool>,
) -> (Result<Model, ModelError>, Vec<String>) {
    let asked = Mutex::default();
    let person = Arc::new(Person { answer, asked });
    let settings = Settings {
        audience: Audience(person.clone()),
        ..Settings::default()
    };
    let ollama = Server::script([Response::status(200, r#"{"models": []}"#)]);
    let opened = open_in(
        scratch,
        Some(hub),
        &settings,
        &[("OLLAMA_HOST", &ollama.url())],
    )
    .await;
    (opened, person.asked.lock().unwrap().clone())
}

#[tokio::test]
async fn default_is_offered_once_to_a_person_and_never_to_a_script() {
    let (scratch, hub) = (Scratch::new(), hub::serve(tiny::llama()));
    let (declined, asked) = unnamed(&scratch, &hub, Some(false)).await;
    says(&declined.unwrap_err(), "--model local/qwen3-4b");
    assert!(asked[0].contains("local/qwen3-4b (2.5 GB)"), "{asked:?}");
    assert!(hub.requests().is_empty());

    let (agreed, _) = unnamed(&scratch, &hub, Some(true)).await;
    assert_eq!(agreed.unwrap().name(), "local/qwen3-4b");
    let (again, asked) = unnamed(&scratch, &hub, Some(false)).await;
    assert_eq!(
        again.unwrap().chosen_because(),
        Some("no other model is set up")
    );
    assert!(asked.is_empty());

    // Not even now that it is in the cache.
    let (unattended, _) = unnamed(&scratch, &hub, None).await;
    assert_eq!(unattended.unwrap_err().kind, ModelErrorKind::Usage);
}

#[test]
fn doctor_downloads_only_when_it_probes() {
    let (scratch, hub) = (crate::doctor::configured(""), hub::serve(tiny::llama()));
    let doctor = |args: &[&str]| {
        let mut command = scratch.command(&["doctor", "-m", "local/owner/tiny"]);
        Ran::of(command.env("HF_ENDPOINT", hub.url()).args(args))
    };
    doctor(&[]).exits(2);
    assert!(hub.requests().is_empty());
    let probed = doctor(&["--probe", "--json"]).exits(0);
    let probed = probed.warns("downloading owner/tiny").warns("quantising");
    assert_eq!(probed.json()["model"]["context_size"], 4096);
    doctor(&[]).exits(0);
}

#[tokio::test]
async fn recorded_settings_open_the_same_model() {
    let scratch = Scratch::new();
    let model = open_files(&scratch, &tiny::llama()).await.unwrap();
    assert!(!model.calls_tools() && !model.sees_images());
    let recorded = serde_json::to_string(&model.settings()).unwrap();
    let again = open_in(
        &scratch,
        None,
        &serde_json::from_str(&recorded).unwrap(),
        &[],
    )
    .await;
    assert_eq!(again.unwrap().name(), model.name());
}

#[tokio::test]
async fn bad_name_gets_a_hint() {
    let cases = [
        ("smollm2-1.7", "did you mean `local/smollm2-1.7b`?"),
        ("", "as in local/qwen3-4b"),
        ("owner/../x", "local/OWNER/NAME"),
        ("./missing.gguf", "there is no model at"),
    ];
    for (name, words) in cases {
        let opened = open_in(&Scratch::new(), None, &named(name), &[]).await;
        says(&opened.unwrap_err(), words);
    }
}

#[tokio::test]
async fn folder_that_lacks_a_part_says_which() {
    for (name, words) in [
        ("tokenizer.json", "no tokenizer.json"),
        ("tokenizer_config.json", "no chat template"),
        ("model.safetensors", "has no model"),
    ] {
        let mut files = tiny::llama();
        files.remove(name);
        says(
            &open_files(&Scratch::new(), &files).await.unwrap_err(),
            words,
        );
    }
}
