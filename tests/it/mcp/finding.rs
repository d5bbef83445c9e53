use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::*;

#[test]
fn discover_and_show_read_the_cache_that_mcp_fills() {
    let mock = Mock::new(tracker());
    let scratch = beside(&mock);
    let find = || {
        omnius(
            &scratch,
            &["discover", "comment on a ticket", FILE, "--json"],
        )
    };
    assert!(
        !find()
            .warns("`omnius mcp` has yet to list")
            .stdout
            .contains("add_comment")
    );
    assert_eq!(starts(&scratch), 0);
    let listed = omnius(&scratch, &["mcp", FILE]).exits(0);
    assert_eq!(listed.stdout, "desk\tlisted\t3 tools, from bridge\n");
    assert_eq!(find().json()["results"][0]["id"], "mcp.desk.add_comment");
    let shown = omnius(&scratch, &["show", "mcp.desk.add_comment", FILE, "--json"]);
    assert_eq!(shown.json()["parameters"], tracker()[2]["inputSchema"]);
    let page = omnius(&scratch, &["show", "get_ticket", FILE]).stdout;
    assert_has(&page, "text (string, optional)");
    assert_has(
        &omnius(&scratch, &["show", "mcp.desk", FILE]).stdout,
        "Be brief.",
    );
    assert_eq!(starts(&scratch), 1);
    assert!(!is_any_left(&scratch));
}

#[test]
fn a_server_starts_only_when_its_tools_are_unknown_or_called() {
    let mock = Mock::new(tracker());
    let scratch = beside(&mock);
    task(&scratch, &[FILE], [Response::shell("true"), done()])
        .0
        .exits(0);
    assert_eq!(starts(&scratch), 0);
    for _ in 0..2 {
        let (_, model) = task(&scratch, &[FILE], [discover("label a ticket"), done()]);
        let found = &results(&model)[0];
        assert_has(
            found,
            "Arguments of mcp.desk.set_label, for `use`: {\"type\"",
        );
        assert_eq!(starts(&scratch), 1);
    }
}

#[test]
fn four_thousand_tools_add_one_short_line_that_leads_with_those_named() {
    let many = (0..100).map(|n| json!({"name": format!("tool_{n}"), "inputSchema": {}}));
    let page = json!({"tools": Vec::from_iter(many)});
    let mock = Mock(Server::with(move |request| match message(request) {
        list if list["method"] == "tools/list" => reply(&list, page.clone()),
        other => usual(&other, &json!([])),
    }));
    let scratch = Scratch::new();
    let servers = (0..40).map(|n| (format!("server{n}"), mock.http()));
    declare(&scratch, Value::Object(servers.collect()));
    omnius(&scratch, &["mcp", FILE]).exits(0);
    let (asked, model) = (mock.0.requests().len(), Server::script([done()]));
    let plain = ["run tool_77 on it"];
    scratch.run(&model, &plain).exits(0);
    scratch.run(&model, &[plain[0], FILE]).exits(0);
    let [without, with] = &model.requests()[..] else {
        panic!("expected two requests");
    };
    assert!((1..=210).contains(&(with.body.len() - without.body.len())));
    assert_has(&with.last_message(), "details: mcp.server0.tool_77,");
    assert_eq!(mock.0.requests().len(), asked);
}

#[test]
fn an_odd_name_or_schema_costs_at_most_that_tool() {
    let plain = |name: &str| tool(name, "Does a thing.", json!({"readOnlyHint": true}));
    let shaped = |name: &str, schema| json!({"name": name, "inputSchema": schema});
    let elsewhere = Server::script([Response::status(200, "{}")]);
    let sloppy = json!({"required": null, "properties": {"a": {"pattern": "^a\\Z"}}});
    let long = "very_".repeat(60);
    let union = json!({"oneOf": [{"required": ["a"]}, {"required": ["b"]}]});
    let mock = Mock::new(json!([
        plain("good"),
        shaped("broken", json!({"type": 5})),
        plain("admin.users.list"),
        {"description": "It has no name."},
        plain(&long),
        shaped("either", union),
        plain("two words"),
        plain("two_words"),
        shaped("remote", json!({"$ref": elsewhere.url()})),
        {"name": "schemaless"},
        shaped("sloppy", sloppy),
    ]));
    let scratch = beside(&mock);
    let listed = omnius(&scratch, &["mcp", FILE, "--json"]).exits(0);
    let listed = (listed
        .warns("skipping the tool broken")
        .warns("the tool remote"))
    .json();
    let ids = listed["servers"][0]["tools"].as_array().unwrap().iter();
    let calls = ids.map(|id| call(id.as_str().unwrap(), json!({"a": 1})));
    let model = Server::script(calls.chain([call("either", json!({})), done()]));
    scratch.run(&model, &["task", FILE]).exits(0);
    let names = Vec::from_iter(mock.calls().into_iter().map(|call| call[0].clone()));
    let expected = [
        "good",
        "admin.users.list",
        &long,
        "either",
        "two words",
        "two_words",
        "schemaless",
        "sloppy",
    ];
    assert_eq!(names, expected);
    assert_eq!(elsewhere.connections(), 0);
    assert_has(results(&model).last().unwrap(), "bad arguments");
    let tools = |at: usize| model.requests()[at].json()["tools"].to_string();
    assert!(tools(0) == tools(8) && !tools(8).contains("mcp"));
}

#[test]
fn a_list_that_fails_or_goes_round_keeps_the_pages_before() {
    for fails in [true, false] {
        let mock = Mock(Server::with(move |request| match message(request) {
            list if list["method"] != "tools/list" => usual(&list, &json!([])),
            list if fails && list["params"]["cursor"].is_string() => Response::status(500, ""),
            list => reply(&list, json!({"tools": tracker(), "nextCursor": "again"})),
        }));
        let scratch = Scratch::new();
        declare(&scratch, json!({"desk": mock.http()}));
        let listed = omnius(&scratch, &["mcp", FILE]).exits(0);
        assert_has(&listed.stdout, "3 tools");
        assert_eq!(listed.stderr.contains("the rest of the list"), fails);
    }
}

#[test]
fn a_tool_that_a_server_adds_is_found_once_it_says_so() {
    let grown = AtomicBool::new(false);
    let mock = Mock(Server::with(move |request| match message(request) {
        call if call["method"] == "tools/call" => {
            grown.store(true, SeqCst);
            let news = json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"});
            let answer = json!({"jsonrpc": "2.0", "id": call["id"], "result": said("more")});
            Response::raw("application/json", format!("{news}\n{answer}\n"))
        }
        other if grown.load(SeqCst) => usual(&other, &tracker()),
        other => usual(&other, &json!([tracker()[0]])),
    }));
    let (_, model) = task(
        &beside(&mock),
        &[FILE],
        [look_up(), discover("label"), done()],
    );
    assert_has(&results(&model)[1], "mcp.desk.set_label");
}

#[test]
fn a_server_that_cannot_start_costs_only_itself() {
    let (mock, scratch) = (Mock::new(tracker()), Scratch::new());
    let denying = Server::script([Response::status(401, "").header("www-authenticate", "Bearer")]);
    declare(
        &scratch,
        json!({
            "absent": {"command": "no-such-program"},
            "dies": {"command": "sh", "args": ["-c", "echo no licence >&2; exit 9"]},
            "silent": {"command": "sleep", "args": [600], "startup_timeout": 0.2},
            "unset": {"url": "${NO_SUCH_URL}"},
            "old": {"type": "sse", "url": mock.0.url()},
            "locked": {"url": denying.url()},
            "odd": {"command": "x", "args": "--token=hunter22"},
            "off": {"command": "no-such-program", "disabled": true},
            "desk": mock.http(),
        }),
    );
    let listed = omnius(&scratch, &["mcp", FILE])
        .exits(1)
        .warns("7 servers failed");
    for line in [
        "absent\tfailed\tthere is no program no-such-program",
        "(exit status: 9); its stderr ends: no licence",
        "silent\tfailed\tit did not answer",
        "the variable NO_SUCH_URL, which is not set",
        "sse is not spoken",
        "locked\tfailed\tit refused the credentials",
        "odd\tfailed\t`args` must be an array\n",
        "off\tdisabled",
    ] {
        assert_has(&listed.stdout, line);
    }
    let (ran, model) = task(&scratch, &[FILE], [discover("ticket"), look_up(), done()]);
    ran.exits(0).warns("mcp.dies: ");
    assert_has(&results(&model)[0], "mcp.absent is not available");
    assert_eq!(mock.calls().len(), 1);
    let doctor = omnius(
        &scratch,
        &[
            "doctor",
            FILE,
            "--json",
            "ollama",
            "--base-url",
            &denying.url(),
            "-m",
            "ollama/x",
        ],
    );
    let states = column(&doctor, "mcp_servers", "state");
    assert_eq!(states[..2], ["failed", "unlisted"]);
    assert_eq!(states[7..], ["listed", "disabled"]);
}

#[test]
fn the_http_api_finds_the_tools_and_skills_that_its_runs_may_use() {
    let (mock, model) = (Mock::new(tracker()), Server::script([done()]));
    let scratch = beside(&mock);
    let denied = "--deny-tool=mcp.desk.set_label,skill.secret";
    let api = crate::serve::Api::start(&scratch, &model, &[FILE, denied]);
    for name in ["triage", "secret"] {
        scratch.write(
            &format!(".agents/skills/{name}/SKILL.md"),
            "Sort the tickets.",
        );
    }
    omnius(&scratch, &["mcp", FILE]).exits(0);
    let found = api.get("/v1/discovery?q=ticket&limit=50").is(200).text;
    for id in ["mcp.desk.get_ticket", "skill.triage"] {
        assert_has(&found, id);
        let printed = omnius(&scratch, &["show", id, FILE, "--json"]).json();
        assert_eq!(api.get(&format!("/v1/discovery/{id}")).json(), printed);
        (api.post(&format!("/v1/tools/{id}/call"), json!({}))).refuses(404, "POST /v1/run");
    }
    for id in ["mcp.desk.set_label", "skill.secret"] {
        assert!(!found.contains(id), "{id}");
        (api.get(&format!("/v1/discovery/{id}"))).refuses(404, "no entry");
    }
    assert_eq!(starts(&scratch), 1);
}
