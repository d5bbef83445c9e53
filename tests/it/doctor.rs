//! `omnius doctor`, and through it the configuration of providers.

use std::process::Command;

use serde_json::{Value, json};

use crate::model::closed_url;
use crate::support::scratch::{Ran, Scratch};
use crate::support::server::{Response, Server};
use crate::support::strict::{self, PROVIDERS, Turn};

const USER_FILE: &str = "../home/.config/omnius/config.toml";

/// Moves the local providers off their usual ports, where the developer's own servers may be.
pub fn configured(config: &str) -> Scratch {
    let moved = ["ollama", "llamacpp", "lmstudio", "vllm"]
        .map(|name| format!("[providers.{name}]\nbase_url = \"{}\"\n", closed_url()));
    let scratch = Scratch::new();
    scratch.write(USER_FILE, format!("{config}\n{}", moved.concat()));
    scratch
}

fn doctor(scratch: &Scratch, args: &[&str]) -> Command {
    scratch.command(&[&["doctor"], args].concat())
}

fn lister() -> Server {
    let models = json!({"data": [{"id": "big", "max_model_len": 8192}, {"id": "small\u{1b}[2J"}]});
    Server::listing(move |_| Response::status(200, &models))
}

fn corp(server: &Server, more: &str) -> String {
    let url = server.base_url();
    format!("[providers.corp]\nprotocol = \"chat-completions\"\nbase_url = \"{url}\"\n{more}")
}

fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    let found = list
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["name"] == name);
    found.unwrap_or(&Value::Null)
}

#[test]
fn each_setting_is_traced_to_the_layer_that_won() {
    let server = lister();
    let scratch = configured("retries = 1\nmax_turns = 5\nidle_timeout = 9\nreasoning = \"low\"");
    scratch.write(".omnius/config.toml", "max_turns = 7\ncheck = [\"make\"]");
    let mut command = doctor(&scratch, &["--json", "--reasoning", "HIGH"]);
    let url = server.base_url().replace("//", "//me:hunter2@");
    command.env("OMNIUS_MODEL", "openai-compatible/big");
    let ran = Ran::of(command.env("OMNIUS_BASE_URL", url)).exits(0);
    assert!(!ran.stdout.contains("hunter2"));
    let found = ran.json();
    for (name, value, source) in [
        ("model", json!("openai-compatible/big"), "OMNIUS_MODEL"),
        ("base_url", json!(server.base_url()), "OMNIUS_BASE_URL"),
        ("reasoning", json!("high"), "--reasoning"),
        ("max_turns", json!(7), "work/.omnius/config.toml"),
        ("retries", json!(1), "home/.config/omnius/config.toml"),
    ] {
        let setting = named(&found["settings"], name);
        assert_eq!(setting["value"], value);
        assert!(setting["source"].as_str().unwrap().ends_with(source));
    }
    assert_eq!(found["untrusted"], json!(["check"]));
    assert_eq!(found["sandbox"]["mode"], "workspace-write");
    assert_eq!(found["model"]["context_size"], 8192);
    assert_eq!(named(&found["providers"], "openai")["state"], "not_set_up");
    assert_eq!(named(&found["providers"], "vllm")["state"], "unreachable");
}

#[test]
fn a_users_provider_gets_its_key_and_headers_and_neither_is_shown() {
    let server = lister();
    let more = "key_command = \"echo from-vault\"\nheaders = { x-team = \"s3cret\" }\n\
                header_variables = { x-user = \"CORP_USER\" }";
    let scratch = configured(&corp(&server, more));
    let unset = Ran::of(&mut doctor(&scratch, &["corp"])).exits(2);
    assert!(unset.stdout.contains("set CORP_USER"), "{unset:?}");
    let ran = Ran::of(doctor(&scratch, &["-m", "corp/big"]).env("CORP_USER", "ada")).exits(0);
    assert!(!ran.stdout.contains("from-vault") && !ran.stdout.contains("s3cret"));
    assert!(!ran.stdout.contains('\u{1b}'));
    let sent = &server.requests()[0];
    assert_eq!(sent.header("authorization"), Some("Bearer from-vault"));
    assert_eq!(sent.header("x-team"), Some("s3cret"));
    assert_eq!(sent.header("x-user"), Some("ada"));
}

#[test]
fn a_built_in_provider_keeps_what_its_table_does_not_change() {
    let server = lister();
    let table = format!("[providers.Anthropic]\nbase_url = \"{}\"", server.url());
    let scratch = configured(&table);
    let mut command = doctor(&scratch, &["anthropic"]);
    let ran = Ran::of(command.env("ANTHROPIC_API_KEY", "sk-test")).exits(0);
    assert!(ran.stdout.contains("anthropic/big"), "{ran:?}");
    assert_eq!(server.requests()[0].header("x-api-key"), Some("sk-test"));
}

#[test]
fn a_projects_providers_and_prices_do_nothing_until_trusted() {
    let server = lister();
    let scratch = configured("model = \"corp/big\"");
    let table = corp(&server, "key_command = \"touch marker; echo key\"");
    let project = format!("{table}\n[prices]\ncorp = {{ input = 1, output = 2.5 }}");
    scratch.write(".omnius/config.toml", &project);
    let found = Ran::of(&mut doctor(&scratch, &["--json"])).exits(2).json();
    assert_eq!(found["untrusted"], json!(["providers", "prices"]));
    assert!(!scratch.path("marker").exists() && server.requests().is_empty());

    Ran::of(&mut scratch.command(&["trust"])).exits(0);
    let found = Ran::of(&mut doctor(&scratch, &["--json"])).exits(0).json();
    assert_eq!(found["model"]["price"]["output"], 2.5);
    assert!(scratch.path("marker").exists());
}

#[test]
fn a_bad_table_is_refused_with_its_name_and_key() {
    for (config, expected) in [
        (
            "[providers.x]\nbase_url = \"http://a\"",
            "missing field `protocol`",
        ),
        ("[providers.x]\nprotocol = \"openai\"", "chat-completions"),
        (
            "[providers.groq]\nkey_comand = \"a\"",
            "[providers.groq], key_comand",
        ),
        (
            "[providers.\"a/b\"]\nprotocol = \"gemini\"",
            "without a slash",
        ),
        (
            "[provider.x]\nprotocol = \"gemini\"",
            "did you mean `providers`?",
        ),
        ("[prices]\nx = { input = 1 }", "missing field `output`"),
    ] {
        Ran::of(&mut doctor(&configured(config), &[]))
            .exits(2)
            .warns(expected);
    }
}

#[test]
fn it_exits_as_a_run_would() {
    let scratch = configured("");
    let none = Ran::of(&mut doctor(&scratch, &[])).exits(2);
    assert!(none.stdout.contains("no model is named"), "{none:?}");
    Ran::of(&mut doctor(&scratch, &["-m", "vllm/m"])).exits(6);
    Ran::of(&mut doctor(&scratch, &["antropic"]))
        .exits(2)
        .warns("`anthropic`");
    for (status, code) in [(401, 6), (404, 0)] {
        let server = Server::listing(move |_| Response::status(status, "{}"));
        scratch.run(&server, &["doctor"]).exits(code);
    }
    let empty = Server::script([Response::status(200, json!({"models": []}))]);
    let args = ["-m", "ollama/gone", "--base-url", &empty.url()];
    let lacking = Ran::of(&mut doctor(&scratch, &args)).exits(6);
    assert!(lacking.stdout.contains("ollama pull"), "{lacking:?}");
}

#[test]
fn the_probe_takes_a_call_and_its_result_through_every_protocol() {
    let scratch = configured("");
    let probe = |provider: &str, server: &Server| {
        let (model, url) = (format!("{provider}/mock"), server.base_url());
        let args = ["--probe", "--json", "-m", &model, "--base-url", &url];
        Ran::of(&mut doctor(&scratch, &args)).exits(0).json()["model"]["probe"].take()
    };
    for provider in PROVIDERS {
        let server = strict::server(|turn, request| match turn {
            0 => Turn::text("").call("look_up_code", json!({"door": "north"})),
            _ => Turn::text(request.text()),
        });
        let probe = probe(provider, &server);
        assert_eq!(probe["outcome"], "passed", "{provider}");
        assert_eq!(probe["usage"]["input_tokens"], 200);
    }
    let talker = strict::server(|_, _| Turn::text("It is 1234."));
    assert_eq!(probe("openai", &talker)["outcome"], "no_call");
}

#[test]
fn every_built_in_provider_is_in_the_catalog_and_the_manual() {
    let (catalog, manual) = (
        omnius::catalog::Catalog::embedded().unwrap(),
        include_str!("../../docs/MODELS.md"),
    );
    for (name, provider) in omnius::model::providers(&Default::default()) {
        assert!(catalog.get(&format!("provider.{name}")).unwrap().is_some());
        let start = format!(
            "| `{name}` | `{}` |",
            json!(provider.protocol).as_str().unwrap()
        );
        let row = manual.lines().find(|line| line.starts_with(&start));
        let mut facts = (provider.key_variables.iter())
            .chain(&provider.url_variable)
            .chain(&provider.default_model);
        assert!(facts.all(|fact| row.expect(name).contains(fact)), "{name}");
    }
}
