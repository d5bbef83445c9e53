//! The token, the form of errors, the catalog and the OpenAPI document.

use serde_json::{Value, json};

use super::{Api, Reply, TOKEN};
use crate::run::{assert_has, done, results};
use crate::support::scratch::{Ran, Scratch};
use crate::support::server::{Response, Server};

fn idle() -> (Scratch, Server, Api) {
    let (scratch, model) = (Scratch::new(), Server::script([done()]));
    let api = Api::start(&scratch, &model, &[]);
    (scratch, model, api)
}

/// Each as `METHOD /path`.
fn routes(document: &Value) -> Vec<String> {
    let paths = document["paths"].as_object().unwrap().iter();
    let of = |(path, methods): (&String, &Value)| {
        let methods = methods.as_object().unwrap().keys();
        Vec::from_iter(methods.map(|it| format!("{} {path}", it.to_uppercase())))
    };
    paths.flat_map(of).collect()
}

#[test]
fn every_route_under_v1_needs_the_token() {
    let (_scratch, model, api) = idle();
    let bare = |route: &str, headers: &[&str]| Reply::of(api.open(route, headers, b""));
    let routes = routes(&bare("GET /openapi.json", &[]).json());
    assert_eq!(routes.len(), 17);
    for route in routes.iter().map(|it| it.replace(['{', '}'], "")) {
        if !route.contains(" /v1/") {
            bare(&route, &[]).is(200);
            continue;
        }
        let refused = bare(&route, &[]).refuses(401, "no bearer token");
        assert_eq!(refused.header("www-authenticate"), Some("Bearer"));
        for wrong in [&TOKEN[1..], &format!("{TOKEN}x")] {
            bare(&route, &[&format!("Authorization: Bearer {wrong}")]).refuses(401, "wrong");
        }
        bare(&route, &[&format!("Authorization: Basic {TOKEN}")]).is(401);
    }
    bare("GET /v1/runs", &[&format!("authorization: bearer {TOKEN}")]).is(200);
    assert!(model.requests().is_empty());
}

#[test]
fn a_generated_token_reaches_no_command_and_no_file() {
    let scratch = Scratch::new();
    let model = Server::script([Response::shell("env; cat pasted"), done()]);
    let api = Api::of(&mut Api::command(&scratch, &model, &[]));
    assert_eq!(api.token.len(), 48);
    scratch.write("pasted", &api.token);
    let task = json!({"task": format!("use {}", api.token), "context": api.token});
    let id = api.post("/v1/run?wait=100", task).is(200).run_id();
    let seen = &results(&model)[0];
    assert!(!seen.contains("OMNIUS_SERVE_TOKEN="), "{seen}");
    assert_has(seen, "[secret:OMNIUS_SERVE_TOKEN]");
    assert!(!api.events(&id, &[]).is_empty());
    let mut grep = std::process::Command::new("grep");
    Ran::of(grep.args(["-r", &api.token]).arg(scratch.outside("state"))).exits(1);
}

#[test]
fn a_command_cannot_read_the_token_from_the_servers_process() {
    let scratch = Scratch::new();
    let count = "tr '\\0' '\\n' < /proc/$PPID/environ | grep -c SERVE_TOKEN";
    let model = Server::script([Response::shell(count), done()]);
    Api::start(&scratch, &model, &[]).run(json!({}));
    assert!(results(&model)[0].contains("\n0"), "{:?}", results(&model));
}

#[test]
fn a_command_that_has_the_token_is_still_refused() {
    let scratch = Scratch::new();
    let model = Server::script([Response::shell("sh ask-the-server"), done()]);
    let api = Api::start(&scratch, &model, &["--network"]);
    let (bearer, address) = (api.bearer(), &api.address);
    let command = format!("curl -s -H '{bearer}' http://{address}/v1/tools");
    scratch.write("ask-the-server", command);
    api.run(json!({"sandbox": "read-only"}));
    assert_has(&results(&model)[0], "may not use the server that runs them");
}

#[test]
fn bad_settings_stop_the_server_before_it_serves() {
    let (scratch, model, api) = idle();
    let start = |token, flags: &[&str]| {
        let mut command = scratch.against(&model, &[&["serve"], flags].concat());
        Ran::of(command.env("OMNIUS_SERVE_TOKEN", token)).exits(2)
    };
    start(TOKEN, &["--listen", &api.address]).warns("cannot listen");
    start(TOKEN, &["--listen", "0", "--env", "OMNIUS_SERVE_TOKEN"]).warns("may not have");
    start(TOKEN, &["--listen", "0", "--deny-tool", "shel"]).warns("did you mean `shell`");
    start("two words in the token", &["--listen", "0"]).warns("holds a space");
    start("short", &["--listen", "0.0.0.0:0"]).warns("fewer than 16");
}

#[test]
fn every_error_is_a_problem_document() {
    let (_scratch, model, api) = idle();
    let run = |body: &str| api.send("POST /v1/run", &[], body);
    api.get("/v2/run").refuses(404, "no route GET /v2/run");
    let wrong_method = api.get("/v1/run").refuses(405, "GET /v1/run");
    assert_eq!(wrong_method.header("allow"), Some("POST"));
    api.get("/v1/runs/..%2F..%2Fkeys").refuses(404, "no run");
    api.get("/v1/runs/%ff").refuses(400, "UTF-8");
    api.get("/v1/runs?limit=0").refuses(400, "limit");
    api.get("/v1/runs?limt=1")
        .refuses(400, "unknown field `limt`");
    api.get("/v1/tools?wait=1")
        .refuses(400, "unknown field `wait`");
    run("{\"task\":").refuses(400, "not JSON");
    run(&"[".repeat(100_000)).refuses(400, "recursion");
    run("").refuses(400, "task");
    run("[\"a task\"]").refuses(400, "object");
    run(r#"{"task": "x", "sandbox": "off"}"#).refuses(400, "/sandbox");
    run(r#"{"task": "x", "max_turns": 0}"#).refuses(400, "/max_turns");
    run(r#"{"task": " \n"}"#).refuses(422, "blank");
    run(r#"{"task": "x", "deny_tool": ["shel"]}"#).refuses(422, "did you mean `shell`");
    run(r#"{"task": "x", "check": [" "]}"#).refuses(422, "a check is empty");
    run(&json!({"task": "x".repeat(9 << 20)}).to_string()).refuses(413, "4 MiB");
    let key = format!("Idempotency-Key: {}", "k".repeat(256));
    (api.send("POST /v1/run", &[&key], json!({"task": "x"}))).refuses(400, "Idempotency-Key");
    assert_eq!(api.get("/v1/runs").json(), json!({"runs": []}));
    assert!(model.requests().is_empty());
    run("\u{feff}{\"task\":\r\n\"x\", \"sandbox\": null}").is(202);
}

#[test]
fn the_catalog_is_served_as_the_command_line_prints_it() {
    let (scratch, _model, api) = idle();
    let printed = |args: &[&str]| Ran::of(scratch.command(args).arg("--json")).json();
    let found = api.get("/v1/discovery?q=undo+my+changes&limit=3").json();
    assert_eq!(
        found,
        printed(&["discover", "undo my changes", "--limit", "3"])
    );
    let tools = api.get("/v1/discovery?kind=tool").json();
    assert_eq!(tools, printed(&["discover", "--kind", "tool"]));
    assert_eq!(
        api.get("/v1/discovery/bootstrap").json(),
        printed(&["discover"])
    );
    let read = api.get("/v1/discovery/tool.read").json();
    assert_eq!(read, printed(&["show", "tool.read"]));
    let listing = json!({"arguments": {"path": "."}});
    let called = api.post("/v1/tools/tool.read/call", listing).is(200);
    assert_eq!(called.json()["outcome"], "succeeded");
    assert_eq!(
        api.get("/v1/discovery/API.run").json(),
        printed(&["show", "api.run"])
    );
    assert_eq!(
        api.get("/v1/discovery?q=zzqqx").json(),
        json!({"results": []})
    );
    api.get("/v1/discovery/tool.shel")
        .refuses(404, "did you mean tool.shell");
}

#[test]
fn each_route_is_in_the_catalog_and_the_manual() {
    let (_scratch, _model, api) = idle();
    let catalog = include_str!("../../../catalog/entries/serve.json");
    for route in routes(&api.get("/openapi.json").json()) {
        assert_has(catalog, &format!("\"target\": \"{route}\""));
        assert_has(include_str!("../../../docs/HTTP.md"), &format!("`{route}`"));
    }
}
