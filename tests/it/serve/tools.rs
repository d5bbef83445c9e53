//! Calling a tool with no agent.

use omnius::catalog::Catalog;
use serde_json::{Value, json};

use super::{Api, Reply, TOKEN};
use crate::run::{assert_has, service};
use crate::support::scratch::{Ran, Scratch};

/// These need no model, so the server has none.
fn start(scratch: &Scratch, flags: &[&str]) -> Api {
    let mut command = scratch.command(&["serve", "--listen", "0", "--json"]);
    Api::of(command.args(flags).env("OMNIUS_SERVE_TOKEN", TOKEN))
}

fn call(api: &Api, tool: &str, arguments: Value) -> Reply {
    api.post(
        &format!("/v1/tools/{tool}/call"),
        json!({"arguments": arguments}),
    )
}

#[test]
fn the_tools_that_are_listed_are_those_that_the_catalog_calls_direct() {
    let (scratch, catalog) = (Scratch::new(), Catalog::embedded().unwrap());
    let api = start(&scratch, &[]);
    let listed = api.get("/v1/tools").json()["tools"].take();
    for tool in omnius::tools::specs() {
        let name = &tool.name;
        let entry = catalog.get(&format!("tool.{name}")).unwrap().unwrap();
        let found = listed
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["name"] == **name);
        assert_eq!(entry.direct_callable, Some(found.is_some()), "{name}");
        let shown = api.get(&format!("/v1/tools/{name}"));
        match found {
            Some(found) => assert_eq!(shown.json(), *found),
            None => _ = shown.refuses(404, "POST /v1/run"),
        }
    }
    (api.send("POST /v1/tools/adjudicate/call", &[], "")).refuses(404, "POST /v1/run");
    call(&api, "nothing", json!({})).refuses(404, "no tool");
}

#[test]
fn a_call_is_a_run_that_can_be_undone() {
    let scratch = Scratch::new();
    let api = start(&scratch, &["--check", "false"]);
    let wrote = call(&api, "write", json!({"path": "a", "content": "one\n"})).is(200);
    assert_eq!(wrote.json()["outcome"], "succeeded");
    assert_eq!(wrote.json()["result"]["changed_files"], json!(["a"]));
    assert_eq!(
        call(&api, "read", json!({"path": "a"})).json()["text"],
        "a\none\n"
    );
    let failed = call(&api, "shell", json!({"command": "cat a; exit 3"}))
        .is(200)
        .json();
    assert_eq!(failed["outcome"], json!({"exited": 3}));
    assert_has(failed["text"].as_str().unwrap(), "one");
    Ran::of(&mut scratch.command(&["undo", &wrote.run_id()])).exits(0);
    assert!(!scratch.path("a").exists());
}

#[test]
fn a_call_meets_the_sandbox_the_choice_of_tools_and_redaction() {
    let (scratch, service) = (Scratch::new(), service());
    scratch
        .write(".env", "API_KEY=sk-1234567890abcdef\n")
        .write("../home/.ssh/key", "private");
    let api = start(&scratch, &["--deny-tool", "edit"]);
    for (tool, arguments) in [
        ("write", json!({"path": "../home/a", "content": "x"})),
        ("shell", json!({"command": "touch ../home/a"})),
        (
            "shell",
            json!({"command": format!("curl -s -d x {}", service.url())}),
        ),
        ("read", json!({"path": "~/.ssh/key"})),
    ] {
        let called = call(&api, tool, arguments).is(200).json();
        assert!(called["outcome"]["refused"].is_string(), "{called:#}");
    }
    assert!(!scratch.outside("home/a").exists() && service.requests().is_empty());
    assert_has(
        &call(&api, "read", json!({"path": ".env"})).text,
        "[secret:API_KEY]",
    );
    call(&api, "edit", json!({})).refuses(403, "no `edit`");
    call(&api, "shell", json!({"command": "id", "elevate": true})).refuses(422, "elevate");
    call(&api, "read", json!({})).refuses(422, "path");
    let narrow = json!({"arguments": {"path": "b", "content": "x"}, "sandbox": "read-only"});
    assert_eq!(
        api.post("/v1/tools/write/call", narrow).result()["status"],
        "blocked"
    );
    let wide = json!({"arguments": {"command": "true"}, "network": true});
    api.post("/v1/tools/shell/call", wide)
        .refuses(403, "network");
}

#[test]
fn read_shows_neither_a_binary_file_nor_the_servers_own_process() {
    let scratch = Scratch::new();
    scratch.write("image.bin", b"header\0\x01");
    let api = start(&scratch, &[]);
    assert_has(
        &call(&api, "read", json!({"path": "image.bin"})).text,
        "it is binary",
    );
    let threads = call(&api, "shell", json!({"command": "ls /proc/$PPID/task"})).json();
    let threads = Vec::from_iter(threads["text"].as_str().unwrap().lines().skip(1));
    assert!(threads.len() > 1, "{threads:?}");
    for id in threads {
        let read = call(&api, "read", json!({"path": format!("/proc/{id}/status")})).json();
        assert_eq!(read["outcome"], "failed");
    }
}

#[test]
fn an_effect_is_in_the_ledger_and_happens_once_under_a_key() {
    let (scratch, service) = (Scratch::new(), service());
    let api = start(&scratch, &["--network"]);
    let command = format!("curl -s -d item=1 {}/orders", service.url());
    let body = json!({"arguments": {"command": command}});
    let send = || {
        api.send("POST /v1/tools/shell/call", &["Idempotency-Key: k"], &body)
            .json()
    };
    let first = send();
    assert_eq!(first["result"]["effects"][0]["state"], "applied");
    assert_eq!(send(), first);
    assert_eq!(service.requests().len(), 1);
}
