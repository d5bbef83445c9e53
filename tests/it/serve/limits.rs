//! A request narrows the server's settings, and never widens them.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::{Api, offered, with_task};
use crate::run::{ask, assert_has, done, results, run_id, service, write};
use crate::support::scratch::{Ran, Scratch};
use crate::support::server::{Response, Server};

#[track_caller]
fn assert_refused(api: &Api, settings: Value, status: u16, words: &str) {
    api.post("/v1/run", with_task(settings.clone()))
        .refuses(status, words);
    let mut message = settings;
    message["message"] = "hello".into();
    api.post("/v1/chat", message).refuses(status, words);
}

#[test]
fn a_request_for_more_than_the_server_has_is_refused() {
    let (scratch, model) = (Scratch::new(), Server::script([done()]));
    let flags = "--sandbox read-only --profile edit --deny-tool write --max-time 1m \
                 --max-tokens 500 --max-cost 1";
    let api = Api::start(&scratch, &model, &Vec::from_iter(flags.split_whitespace()));
    for (settings, words) in [
        (json!({"sandbox": "workspace-write"}), "sandbox"),
        (json!({"sandbox": "none"}), "sandbox"),
        (json!({"network": true}), "network"),
        (json!({"profile": "full"}), "tools"),
        (json!({"allow_tool": ["shell"]}), "shell"),
        (json!({"allow_tool": ["write"]}), "write"),
        (json!({"allow_tool": ["s*"]}), "s*"),
        (json!({"check": ["touch x"]}), "no `shell`"),
        (json!({"until": ["touch x"]}), "no `shell`"),
        (json!({"max_turns": 201}), "max_turns"),
        (json!({"max_time": 61}), "max_time"),
        (json!({"max_tokens": 501}), "max_tokens"),
        (json!({"max_cost": 1.5}), "max_cost"),
    ] {
        assert_refused(&api, settings, 403, words);
    }
    let unknown = "model base_url add_dir allow_read allow_port env allow_elevation profiles";
    for field in unknown.split(' ') {
        assert_refused(&api, json!({field: "x"}), 400, field);
    }
    assert!(model.requests().is_empty());
}

#[test]
fn a_request_narrows_the_sandbox_and_a_resume_may_lift_that_again() {
    let scratch = Scratch::new();
    let model = Server::script([write("a", "1"), done(), write("a", "1"), done()]);
    let api = Api::start(&scratch, &model, &["--add-dir", "."]);
    let id = api.begin(json!({"sandbox": "read-only"}));
    assert_eq!(api.settled(&id)["status"], "blocked");
    assert_eq!(scratch.read("a"), "");
    api.resume(&id, json!({"sandbox": "none"}))
        .refuses(403, "sandbox");
    api.resume(&id, json!({"sandbox": "workspace-write"}))
        .result();
    assert_eq!(scratch.read("a"), "1");
}

#[test]
fn the_model_gets_the_tools_that_both_the_server_and_the_request_allow() {
    let (scratch, model) = (Scratch::new(), Server::script([done()]));
    let flags = [
        "--profile",
        "edit",
        "--allow-tool",
        "adjudicate",
        "--deny-tool",
        "edit",
    ];
    let api = Api::start(&scratch, &model, &flags);
    let chosen = |settings| {
        api.run(settings);
        let mut tools = offered(&model);
        tools.retain(|it| !["objective", "ask", "blocked", "discover", "use"].contains(&&**it));
        tools
    };
    assert_eq!(chosen(json!({})), ["read", "write", "adjudicate"]);
    assert_eq!(chosen(json!({"profile": "edit"})), ["read", "write"]);
    assert_eq!(chosen(json!({"allow_tool": ["write"]})), ["write"]);
    assert_eq!(chosen(json!({"allow_tool": ["ask"]})), [""; 0]);
    assert_eq!(
        chosen(json!({"deny_tool": ["read"]})),
        ["write", "adjudicate"]
    );
}

#[test]
fn a_run_that_narrows_its_reach_has_no_mcp_server() {
    let scratch = Scratch::new();
    scratch
        .script("../bin/notes", "touch \"$HOME/started\"")
        .write("sub/a", "");
    scratch.write(
        "../servers.json",
        r#"{"mcpServers": {"notes": {"command": "notes"}}}"#,
    );
    let model = Server::with(|request| match request.tool_results().len() {
        0 => Response::call("use", json!({"id": "mcp.notes.add", "arguments": {}})),
        _ => done(),
    });
    let api = Api::start(
        &scratch,
        &model,
        &["--network", "--mcp-config", "../servers.json"],
    );
    api.run(json!({"network": false}));
    api.run(json!({"workspace": "sub"}));
    assert!(!scratch.outside("home/started").exists());
    api.run(json!({}));
    assert!(scratch.outside("home/started").exists());
}

#[test]
fn a_bound_of_the_request_pauses_the_run() {
    let (scratch, model) = (Scratch::new(), Server::script([write("a", "1")]));
    let result = Api::start(&scratch, &model, &[]).run(json!({"max_turns": 1}));
    assert_eq!(result["reason"]["kind"], "max_turns");
}

#[test]
fn the_servers_checks_stay_beside_those_of_the_request() {
    let (scratch, model) = (Scratch::new(), Server::script([done()]));
    scratch.script("check.sh", "true").write("sub/a", "");
    let api = Api::start(&scratch, &model, &["--check", "./check.sh"]);
    let result = api.run(json!({"check": ["test -d sub"]}));
    assert_eq!(result["criteria"].as_array().unwrap().len(), 2);
    assert_refused(&api, json!({"protect": ["!check.sh"]}), 403, "may not free");
    assert_refused(&api, json!({"workspace": "sub"}), 403, "server's checks");
    let leak = json!({"check": ["echo [secret:OMNIUS_SERVE_TOKEN] | base64"]});
    assert_refused(&api, leak, 403, "secret");
}

#[test]
fn a_workspace_is_a_folder_within_the_servers_and_opens_nothing_more() {
    let scratch = Scratch::new();
    let model = Server::script([write("a", "1"), write("../b", "1"), done()]);
    for file in [
        "sub/x",
        ".git/HEAD",
        ".git/objects/x",
        ".git/hooks/x",
        ".omnius/x",
        ".ssh/key",
    ] {
        scratch.write(file, "");
    }
    scratch
        .write("../other/HEAD", "")
        .write("../other/objects/x", "");
    scratch.write("../other/config", "[core]\nworktree = ../work/linked");
    scratch.write("linked/.git", "gitdir: ../../other");
    symlink(scratch.outside("home"), scratch.path("out")).unwrap();
    let mut command = Api::command(&scratch, &model, &[]);
    let api = Api::of(command.env("HOME", scratch.path("")));
    let refused = |folder, status, words| {
        assert_refused(&api, json!({"workspace": folder}), status, words);
    };
    for folder in ["..", "/", "out", "sub/../out", "../missing"] {
        refused(folder, 403, "outside");
    }
    for folder in [".git/hooks", ".omnius", ".ssh", "linked"] {
        refused(folder, 403, "would open");
    }
    for folder in ["missing", "sub/x", "a\0b"] {
        refused(folder, 422, "not a folder");
    }
    api.run(json!({"workspace": "sub"}));
    assert_eq!([scratch.read("sub/a"), scratch.read("b")], ["1", ""]);
}

#[test]
fn a_link_that_takes_the_place_of_a_runs_workspace_leads_nowhere() {
    let scratch = Scratch::new();
    scratch.write("sub/x", "");
    let (sub, home) = (scratch.path("sub"), scratch.outside("home"));
    let model = Server::with(move |request| match request.index {
        0 => {
            std::fs::remove_dir_all(&sub).unwrap();
            symlink(&home, &sub).unwrap();
            write("a", "1")
        }
        1 => Response::shell("touch b"),
        _ => done(),
    });
    Api::start(&scratch, &model, &[]).run(json!({"workspace": "sub"}));
    assert_has(&results(&model)[0], "may not be written");
    assert_has(&results(&model)[1], "a link has taken");
}

#[test]
fn a_git_file_that_one_run_writes_opens_no_repository_to_the_next() {
    let scratch = Scratch::new();
    let model = Server::script([write("../other/a", "1"), done()]);
    scratch
        .write("../other/HEAD", "")
        .write("../other/objects/x", "");
    let api = Api::start(&scratch, &model, &[]);
    scratch.write(".git", "gitdir: ../other");
    assert_eq!(api.run(json!({}))["status"], "blocked");
    assert_eq!(scratch.read("../other/a"), "");
}

#[test]
fn a_resumed_run_gains_none_of_the_servers_grants_and_keeps_its_shorter_timeout() {
    let (scratch, service) = (Scratch::new(), service());
    let elsewhere = Server::script([ask("Go on?")]);
    let narrow = ["do the task", "--json", "--network", "--command-timeout=1s"];
    let id = run_id(&scratch.run(&elsewhere, &narrow).exits(3));
    let tool = |id: &str, arguments| ("use", json!({"id": id, "arguments": arguments}));
    let calls = [
        tool("tool.fetch", json!({"url": service.url()})),
        tool("tool.web_search", json!({"query": "x"})),
        tool("mcp.desk.look", json!({})),
        ("shell", json!({"command": "sleep 60"})),
    ];
    let model = Server::script([Response::calls(calls), done()]);
    let servers = json!({"mcpServers": {"desk": {"url": service.url()}}});
    scratch.write("../servers.json", servers.to_string());
    let wide = [
        "--network",
        "--allow-host=127.0.0.1",
        &format!("--web-search=searxng={}", service.url()),
        "--mcp-config=../servers.json",
    ];
    let api = Api::start(&scratch, &model, &wide);
    api.resume(&id, json!({"answer": "yes"})).result();
    assert!(service.requests().is_empty());
    assert_has(&results(&model)[4], "timed out");
}

/// A task on the command line, with no sandbox and a model that is not the server's.
fn unconfined(model: &str) -> [&str; 6] {
    [
        "do the task",
        "--json",
        "--sandbox",
        "none",
        "--base-url",
        model,
    ]
}

#[test]
fn a_run_of_the_command_line_is_cut_down_to_the_servers_settings_and_model() {
    let scratch = Scratch::new();
    let outside = scratch.outside("home/escaped").display().to_string();
    let elsewhere = Server::script([ask("Go on?")]);
    let url = elsewhere.base_url();
    let wide = unconfined(&url);
    let id = run_id(&scratch.run(&elsewhere, &wide).exits(3));
    let calls = [
        ("write", json!({"path": outside, "content": "x"})),
        ("shell", json!({"command": "echo ran"})),
    ];
    let model = Server::script([Response::calls(calls), done()]);
    let api = Api::start(&scratch, &model, &["--profile", "edit"]);
    assert_eq!(
        api.resume(&id, json!({"answer": "yes"})).result()["status"],
        "blocked"
    );
    assert_eq!(elsewhere.requests().len(), 1);
    assert_has(&results(&model)[1], "may not be written");
    assert_has(&results(&model)[2], "has no `shell`");
}

#[test]
fn a_key_or_a_chat_does_not_reach_the_wider_settings_of_an_old_run() {
    let scratch = Scratch::new();
    let outside = scratch.outside("home/escaped");
    let elsewhere = Server::script([write("a", "1"), done()]);
    let url = elsewhere.base_url();
    let wide = unconfined(&url);
    let paused = [&wide[..], &["--key", "k", "--max-turns", "1"]].concat();
    scratch.run(&elsewhere, &paused).exits(5);
    let finished = run_id(&scratch.run(&elsewhere, &wide).exits(0));
    let model = Server::script([write(outside.to_str().unwrap(), "x")]);
    let api = Api::start(&scratch, &model, &["--max-turns", "1"]);
    let keyed = api.send(
        "POST /v1/run?wait=100",
        &["Idempotency-Key: k"],
        with_task(json!({})),
    );
    keyed.result();
    api.post("/v1/chat", json!({"message": "more", "chat_id": finished}))
        .result();
    assert_eq!((elsewhere.requests().len(), model.requests().len()), (2, 2));
    assert!(!outside.exists());
}

#[test]
fn runs_of_other_workspaces_are_not_there() {
    let (scratch, model) = (Scratch::new(), Server::script([ask("Go on?")]));
    let mut command = scratch.against(&model, &["do the task", "--json"]);
    let id = run_id(&Ran::of(command.current_dir(scratch.outside("home"))));
    let api = Api::start(&scratch, &model, &[]);
    assert_eq!(api.get("/v1/runs").json()["runs"], json!([]));
    api.get(&format!("/v1/runs/{id}")).refuses(404, "no run");
    api.get(&format!("/v1/runs/{id}/events"))
        .refuses(404, "no run");
    api.resume(&id, json!({"answer": "yes"}))
        .refuses(404, "no run");
    api.post("/v1/chat", json!({"message": "yes", "chat_id": id}))
        .refuses(404, "no chat");
}
