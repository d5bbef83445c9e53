//! Whole runs through each protocol, against servers as strict as the real ones, and what they cost.

use serde_json::json;

use crate::support::scratch::{Ran, Scratch};
use crate::support::server::{Response, Server, delta, finished};
use crate::support::strict::{self, PROVIDERS, Turn};

const USER_FILE: &str = "../home/.config/omnius/config.toml";
/// A scripted reply, of 100 tokens in and 10 out, then costs 20 cents.
const PRICES: &str = "[prices]\nopenai-compatible = { input = 1000, output = 10000 }";

fn asker() -> Server {
    strict::server(|turn, _| match turn {
        0 => (Turn::text("Two things.").call("shell", json!({"command": "echo one > a"})))
            .call("write", json!({"path": "b", "content": "two"})),
        1 => Turn::text("").call("ask", json!({"question": "Which colour?"})),
        2 => Turn::text("Done too soon."),
        3 => Turn::text("").call("shell", json!({"command": "echo blue > c"})),
        _ => Turn::text("Done ✓"),
    })
}

fn busy() -> Server {
    Server::with(|request| Response::shell(format!("echo {}", request.index)))
}

#[test]
fn reasoning_survives_tools_a_question_a_resume_a_failed_check_and_a_follow_up() {
    for provider in PROVIDERS {
        let (server, scratch, model) = (asker(), Scratch::new(), format!("{provider}/mock"));
        let task = [
            "Paint it",
            "-m",
            &model,
            "--reasoning",
            "high",
            "--check",
            "cat a b c",
        ];
        scratch.run(&server, &task).exits(3);
        let resume = ["resume", "--last", "blue", "--json"];
        let result = scratch.run(&server, &resume).exits(0).json();
        assert_eq!(
            (&result["status"], &result["answer"]),
            (&json!("verified"), &json!("Done ✓"))
        );
        assert_eq!(result["usage"]["input_tokens"], 500, "{provider}");
        let last = server.requests().pop().unwrap().text();
        assert!(last.to_lowercase().contains("\"high\""), "{provider}");
        scratch
            .run(&server, &["--continue", "Say it again", "-m", &model])
            .exits(0);
    }
}

#[test]
fn a_panel_is_heard_through_every_protocol() {
    let case = json!({"question": "Keep it?", "outcomes": ["keep", "drop"],
        "evidence": [{"id": "E1", "content": "It held for a week."}]});
    for provider in PROVIDERS {
        let server = strict::server(|_, request| {
            let seat = |focus| json!({"focus": focus, "evidence_ids": ["E1"]});
            let citation = json!({"evidence_id": "E1", "quote": "It held for a week."});
            let reply = match request.text().contains("assignments") {
                true => json!({"assignments": [seat("cost"), seat("risk"), seat("time")]}),
                false => {
                    json!({"citations": [citation], "reasoning": "It held.", "outcome": "keep"})
                }
            };
            Turn::text(reply.to_string())
        });
        let (scratch, model) = (Scratch::new(), format!("{provider}/mock"));
        scratch.write("case.json", case.to_string());
        let ran = scratch.run(
            &server,
            &["adjudicate", "case.json", "--json", "-m", &model],
        );
        assert_eq!(ran.exits(0).json()["outcome"], "keep", "{provider}");
    }
}

#[test]
fn a_users_provider_serves_a_resumed_run_and_its_secrets_reach_no_tool_and_no_journal() {
    let server = Server::script([Response::shell("env"), Response::text("Done.")]);
    let scratch = Scratch::new();
    let table = format!(
        "[providers.corp]\nprotocol = \"chat-completions\"\nbase_url = \"{}\"\n\
         key_variables = [\"CORP_PASS\"]\nheaders = {{ x-team = \"s3cret-1\" }}\n\
         header_variables = {{ x-user = \"CORP_WHO\" }}",
        server.base_url()
    );
    scratch.write(USER_FILE, table);
    let secrets = [("CORP_PASS", "s3cret-2"), ("CORP_WHO", "s3cret-3")];
    let run = |args: &[&str]| Ran::of(scratch.command(args).envs(secrets));
    let paused = run(&["Look", "-m", "corp/m", "--max-turns", "1"]).exits(5);
    run(&["resume", "--last"]).exits(0);
    let last = server.requests().pop().unwrap();
    assert_eq!(last.header("x-team"), Some("s3cret-1"));
    assert!(
        last.text().contains("PATH=") && !last.text().contains("s3cret"),
        "{paused:?}"
    );
    let mut grep = std::process::Command::new("grep");
    Ran::of(grep.args(["-r", "s3cret"]).arg(scratch.outside("state"))).exits(1);
}

#[test]
fn a_spent_quota_is_not_retried_and_the_run_resumes() {
    let spent = Response::status(429, json!({"error": {"code": "insufficient_quota"}}));
    let (server, scratch) = (
        Server::script([spent, Response::text("Done.")]),
        Scratch::new(),
    );
    let result = scratch.run(&server, &["Say it", "--json"]).exits(6).json();
    assert!(
        result["reason"]["hint"]
            .as_str()
            .unwrap()
            .contains("add credit")
    );
    assert_eq!(server.requests().len(), 1);
    scratch.run(&server, &["resume", "--last"]).exits(0);
}

#[test]
fn max_cost_pauses_each_cycle_once_its_money_is_spent() {
    let (server, scratch) = (busy(), Scratch::new());
    scratch.write(USER_FILE, PRICES);
    let ran = scratch.run(&server, &["Count up", "--max-cost", "$0.50", "--json"]);
    let result = ran.exits(5).warns("$0.6000").json();
    assert_eq!(result["reason"]["kind"], "max_cost");
    let result = scratch
        .run(&server, &["resume", "--last", "--json"])
        .exits(5)
        .json();
    assert_eq!(
        (&result["turns"], &result["usage"]["cost_usd"]),
        (&json!(6), &json!(1.2))
    );
}

#[test]
fn a_cost_that_the_provider_reports_needs_no_price() {
    let usage = json!({"prompt_tokens": 9, "completion_tokens": 1, "cost": 0.3});
    let call = json!({"index": 0, "function": {"name": "read", "arguments": "{\"path\":\".\"}"}});
    let server = Server::script([Response::events([
        delta(json!({"tool_calls": [call]})),
        finished("tool_calls"),
        json!({"choices": [], "usage": usage}),
    ])]);
    let args = [
        "Look around",
        "-m",
        "openrouter/m",
        "--max-cost",
        "0.5",
        "--json",
    ];
    let result = Scratch::new().run(&server, &args).exits(5).json();
    assert_eq!(result["usage"]["cost_usd"], 0.6);
}

#[test]
fn a_bound_that_cannot_be_kept_is_refused() {
    let (server, scratch) = (busy(), Scratch::new());
    for until in [&[][..], &["--until", "false"]] {
        let args = [&["Count up", "--max-cost", "1"], until].concat();
        scratch.run(&server, &args).exits(2).warns("[prices]");
    }
    for bad in ["0", "-1", "NaN", "inf", "1,5", ""] {
        let flag = format!("--max-cost={bad}");
        scratch
            .run(&server, &["Count up", &flag])
            .exits(2)
            .warns("US dollars");
    }
    scratch.write(USER_FILE, "max_cost = -1");
    scratch
        .run(&server, &["Count up"])
        .exits(2)
        .warns("US dollars");
    assert!(server.requests().is_empty());

    let call = json!({"index": 0, "function": {"name": "read", "arguments": "{\"path\":\".\"}"}});
    let silent = [delta(json!({"tool_calls": [call]})), finished("tool_calls")];
    let silent = Server::script([Response::events(silent)]);
    scratch.write(USER_FILE, PRICES);
    for flag in ["--max-cost", "--max-tokens"] {
        let result = scratch
            .run(&silent, &["Look around", flag, "9", "--json"])
            .exits(5)
            .json();
        assert_eq!(
            (&result["reason"]["kind"], &result["turns"]),
            (&json!("unmetered"), &json!(1))
        );
    }
}

#[test]
fn an_untrusted_project_may_lower_the_cost_bound_but_not_raise_it() {
    let scratch = Scratch::new();
    scratch.write(USER_FILE, format!("max_cost = 0.4\n{PRICES}"));
    for (project, turns) in [("max_cost = 0.1", 1), ("max_cost = 5", 2)] {
        scratch.write(".omnius/config.toml", project);
        let result = scratch
            .run(&busy(), &["Count up", "--json"])
            .exits(5)
            .json();
        assert_eq!(result["turns"], turns);
    }
}

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n and the rest";
const PNG_BASE64: &str = "iVBORw0KGgogYW5kIHRoZSByZXN0";

#[test]
fn an_image_that_is_read_follows_the_results_of_its_turn_also_after_a_resume() {
    for provider in PROVIDERS {
        let server = strict::server(|turn, _| match turn {
            0 => (Turn::text("").call("read", json!({"path": "shot.txt"})))
                .call("read", json!({"path": "huge.png"})),
            _ => Turn::text("A cat."),
        });
        let (scratch, model) = (Scratch::new(), format!("{provider}/mock"));
        scratch
            .write("shot.txt", PNG)
            .write("huge.png", PNG.repeat(200_000));
        scratch
            .run(&server, &["Describe it", "-m", &model, "--max-turns", "1"])
            .exits(5);
        scratch.run(&server, &["resume", "--last"]).exits(0);
        let sent = server.requests().pop().unwrap().text();
        assert_eq!(sent.matches(PNG_BASE64).count(), 1, "{provider}");
        assert!(sent.contains("scale a copy down"));
    }
}

#[test]
fn a_server_that_takes_no_images_does_not_end_the_run() {
    let refusal = json!({"error": {"message": "image input is not supported"}});
    let server = Server::with(move |request| match request.index {
        _ if request.text().contains(PNG_BASE64) => Response::status(500, &refusal),
        ..3 => Response::call("read", json!({"path": "a.png"})),
        _ => Response::text("I cannot see it."),
    });
    let scratch = Scratch::new();
    scratch.write("a.png", PNG);
    let ran = scratch.run(&server, &["Describe it"]).exits(0);
    ran.warns("image input is not supported");
    let requests = server.requests();
    assert_eq!(requests.len(), 4);
    assert!(requests[2].last_message().contains("You have not seen it"));
    assert!(requests[3].text().contains("you cannot see images"));
}
