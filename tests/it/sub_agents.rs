//! Sub-agents: a fresh context, with the sandbox, bounds and ledger of the run.

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::run::{assert_has, column, done, post, results, run_id, service, task, write};
use crate::support::scratch::{Ran, Scratch, eventually};
use crate::support::server::{Received, Response, Server};
use crate::support::strict::{self, PROVIDERS, Turn};

fn delegate<const N: usize>(tasks: [&str; N]) -> Response {
    let call = |task| {
        (
            "use",
            json!({"id": "tool.agent", "arguments": {"task": task}}),
        )
    };
    Response::calls(tasks.map(call))
}

/// The task of the sub-agent that sent this request, if one did.
fn child(request: &Received) -> Option<String> {
    let messages = request.messages();
    let text = |at: usize| messages[at]["content"].as_str().unwrap();
    let task = text(1).split_once("Task: ").unwrap().1;
    (text(0).contains("You are a sub-agent")).then(|| task.into())
}

/// A model whose parent delegates these tasks and then answers.
fn family<const N: usize>(
    tasks: [&'static str; N],
    reply: impl Fn(&str, &Received) -> Response + Send + Sync + 'static,
) -> Server {
    Server::with(move |request| match child(request) {
        Some(task) => reply(&task, request),
        None if request.tool_results().is_empty() => delegate(tasks),
        None => done(),
    })
}

fn run(scratch: &Scratch, model: &Server, flags: &[&str]) -> Ran {
    scratch.run(model, &[&["the whole job", "--json"], flags].concat())
}

fn tool_names(request: &Received) -> Vec<Value> {
    let tools = request.json()["tools"].as_array().unwrap().clone();
    tools
        .iter()
        .map(|it| it["function"]["name"].clone())
        .collect()
}

#[test]
fn a_child_starts_afresh_and_its_parent_sees_only_its_answer() {
    let scratch = Scratch::new();
    scratch.write("notes", "the long detail");
    let read = Response::call("read", json!({"path": "notes"}));
    let replies = [
        delegate(["sum up"]),
        read,
        Response::text("in short"),
        done(),
    ];
    let (ran, model) = task(&scratch, &[], replies);
    let result = ran.exits(0).json();
    assert_eq!(
        (&result["turns"], &result["usage"]["input_tokens"]),
        (&json!(4), &json!(400))
    );
    let requests = model.requests();
    assert_eq!(child(&requests[1]).unwrap(), "sum up");
    assert!(!requests[2].text().contains("do the task"));
    assert_has(&requests[2].tool_results()[0], "the long detail");
    assert!(!requests[3].text().contains("the long detail"));
    assert!(requests[3].text().contains("do the task"));
    let [answer] = &results(&model)[..] else {
        panic!()
    };
    assert!(
        answer.starts_with("[r1] ") && answer.ends_with("in short"),
        "{answer}"
    );
}

#[test]
fn the_children_of_one_reply_are_asked_at_once() {
    let all_asked = Barrier::new(3);
    let model = family(["a", "b", "c"], move |task, _| {
        all_asked.wait();
        Response::text(format!("about {task}"))
    });
    run(&Scratch::new(), &model, &["--max-time", "60s"]).exits(0);
    for (result, task) in results(&model).iter().zip(["a", "b", "c"]) {
        assert_has(result, &format!("about {task}"));
    }
}

#[test]
fn a_parent_and_its_children_land_one_post_once() {
    let (scratch, service) = (Scratch::new(), service());
    let command = format!("curl -s -d x=1 {}/orders", service.url());
    let model = Server::with(
        move |request| match (child(request), request.tool_results().len()) {
            (None, 0) => delegate(["a", "b"]),
            (Some(_), 0) | (None, 2) => Response::shell(&command),
            _ => done(),
        },
    );
    let ran = run(&scratch, &model, &["--network"]).exits(0);
    assert_eq!(service.requests().len(), 1);
    assert_eq!(column(&ran, "effects", "state"), ["applied"]);
    assert_has(&results(&model)[2], "order-17");
}

#[test]
fn a_child_cannot_repeat_the_post_of_its_parent() {
    let (scratch, service) = (Scratch::new(), service());
    let again = post(&service, "x=1");
    let replies = [post(&service, "x=1"), delegate(["send it"]), again, done()];
    let (ran, model) = task(&scratch, &["--network"], replies);
    ran.exits(0);
    assert_eq!(service.requests().len(), 1);
    assert_has(&model.requests()[3].tool_results()[0], "refused");
}

#[test]
fn the_host_keeps_the_tools_of_the_whole_run_from_a_child() {
    let through_use = |id: &str| ("use", json!({"id": id, "arguments": {"task": "deeper"}}));
    let calls = Response::calls([
        ("ask", json!({"question": "which?"})),
        (
            "adjudicate",
            json!({"question": "?", "outcomes": ["a", "b"], "evidence": []}),
        ),
        ("agent", json!({"task": "deeper"})),
        (
            "objective",
            json!({"criteria": [{"description": "d", "check": "false"}]}),
        ),
        ("blocked", json!({"reason": "no", "evidence_ids": []})),
        through_use("tool.agent"),
        through_use("TOOL.ASK"),
    ]);
    let (ran, model) = task(&Scratch::new(), &[], [delegate(["try"]), calls, done()]);
    assert_eq!(ran.exits(0).json()["criteria"], json!([]));
    let requests = model.requests();
    assert_eq!(requests.len(), 4);
    assert_eq!(
        tool_names(&requests[1]),
        ["shell", "read", "write", "edit", "discover", "use"]
    );
    let refusals = requests[2].tool_results();
    assert_eq!(refusals.len(), 7);
    refusals
        .iter()
        .for_each(|it| assert_has(it, "a sub-agent has no"));
}

#[test]
fn a_child_is_in_the_sandbox_and_its_denial_blocks_the_run() {
    let scratch = Scratch::new();
    let replies = [delegate(["write"]), write("new", "x"), done()];
    let (ran, _) = task(&scratch, &["--sandbox", "read-only"], replies);
    ran.exits(4);
    assert!(!scratch.path("new").exists());
}

#[test]
fn a_claim_of_a_child_passes_no_check() {
    let model = family(["fix it"], |_, _| Response::text("all tests pass"));
    let ran = run(&Scratch::new(), &model, &["--check", "test -f fixed"]).exits(5);
    assert_eq!(column(&ran, "criteria", "status"), ["open"]);
}

#[test]
fn children_stop_once_the_work_is_proven() {
    let scratch = Scratch::new();
    let model = family(["quick", "slow"], |task, _| match task {
        "quick" => write("fixed", "yes"),
        _ => Response::text("never whole").then_stall(),
    });
    let ran = run(&scratch, &model, &["--until", "test -f fixed"]).exits(0);
    assert_eq!(ran.json()["changed_files"], json!(["fixed"]));
    assert_has(&results(&model)[0], "every check passes");
}

#[test]
fn children_spend_the_turns_of_the_run() {
    let model = family(["a", "b", "c"], |_, request| {
        Response::shell(format!("echo {}", request.index))
    });
    let ran = run(&Scratch::new(), &model, &["--max-turns", "6"]).exits(5);
    assert_eq!(
        (ran.json()["turns"].clone(), model.requests().len()),
        (json!(6), 6)
    );
}

#[test]
fn children_that_read_the_same_file_repeat_nothing() {
    let scratch = Scratch::new();
    scratch.write("README", "words");
    let tasks = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"];
    let model = family(tasks, |task, request| match request.tool_results().len() {
        0 => Response::call("read", json!({"path": "README"})),
        _ => Response::text(format!("about {task}")),
    });
    run(&scratch, &model, &[]).exits(0);
    assert_has(&results(&model)[9], "about j");
    assert!(
        !model
            .requests()
            .iter()
            .any(|it| it.text().contains("repeating"))
    );
}

#[test]
fn a_child_that_goes_round_in_circles_costs_only_itself() {
    let model = family(["a"], |_, _| Response::shell("echo again"));
    run(&Scratch::new(), &model, &[]).exits(0);
    assert_has(&results(&model)[0], "stopped with no answer");
    assert!(model.requests().len() < 10);
}

#[test]
fn a_child_whose_replies_are_empty_costs_only_itself() {
    let model = family(["good", "bad"], |task, _| match task {
        "good" => Response::text("found it"),
        _ => Response::text(""),
    });
    run(&Scratch::new(), &model, &[]).exits(0);
    assert_has(&results(&model)[0], "found it");
    assert_has(&results(&model)[1], "stopped with no answer");
}

#[test]
fn a_child_goes_on_after_its_provider_failed() {
    let (scratch, down) = (Scratch::new(), AtomicBool::new(true));
    let model = family(["a"], move |_, request| {
        match request.tool_results().len() {
            0 => Response::shell("echo once >> log"),
            _ if down.swap(false, Ordering::SeqCst) => Response::status(401, "no"),
            _ => Response::text("logged"),
        }
    });
    let id = run_id(&run(&scratch, &model, &["--check", "true"]).exits(6));
    scratch.run(&model, &["resume", &id]).exits(0);
    assert_eq!(scratch.read("log"), "once\n");
    assert_has(&results(&model)[0], "logged");
}

#[test]
fn a_child_killed_in_a_command_resumes_without_running_it_again() {
    let scratch = Scratch::new();
    let model = family(["a"], |_, request| match &request.tool_results()[..] {
        [] => Response::shell("echo once >> log; sleep 60"),
        [result, ..] => Response::text(result),
    });
    let args = ["the whole job", "--key", "k", "--check", "true"];
    let running = scratch.against(&model, &args).spawn().unwrap();
    eventually("the command runs", || scratch.path("log").exists());
    Ran::signalled(running, Signal::SIGKILL);
    scratch.run(&model, &args).exits(0);
    assert_eq!(scratch.read("log"), "once\n");
    assert_has(&results(&model)[0], "interrupted, outcome unknown");
}

#[test]
fn the_repetitions_of_children_add_up_against_nobody() {
    let model = family(["a", "b", "c", "d", "e"], |_, request| {
        match request.json()["tool_choice"] == "none" {
            true => Response::text("gave up"),
            false => Response::shell("echo again"),
        }
    });
    run(&Scratch::new(), &model, &[]).exits(0);
    for result in results(&model) {
        assert!(result.ends_with("gave up"), "{result}");
    }
}

#[test]
fn a_parent_that_keeps_delegating_one_task_is_stopped() {
    let model = Server::with(|request| match child(request) {
        None => delegate(["look"]),
        Some(_) if request.tool_results().is_empty() => Response::shell("ls"),
        Some(_) => Response::text("nothing"),
    });
    let ran = run(&Scratch::new(), &model, &[]).exits(5);
    assert_eq!(ran.json()["reason"]["kind"], "no_delta");
}

#[test]
fn what_a_resumed_child_achieves_was_not_already_satisfied() {
    let scratch = Scratch::new();
    let model = family(["a"], |_, _| write("fixed", "yes"));
    let flags = ["--until", "test -f fixed", "--max-turns=1"];
    let id = run_id(&run(&scratch, &model, &flags).exits(5));
    let ran = scratch.run(&model, &["resume", &id, "--max-turns=9", "--json"]);
    assert_eq!(ran.exits(0).json()["already_satisfied"], false);
}

#[test]
fn a_child_works_through_every_protocol() {
    for provider in PROVIDERS {
        let server = strict::server(|turn, request| {
            let task = json!({"id": "tool.agent", "arguments": {"task": "look"}});
            match (request.text().contains("You are a sub-agent"), turn) {
                (false, 0) => Turn::text("").call("use", task.clone()).call("use", task),
                (false, _) => Turn::text("done"),
                // It is told that it repeats itself, which puts a note after a result.
                (true, ..4) => Turn::text("").call("shell", json!({"command": "echo again"})),
                (true, _) => Turn::text("it is empty"),
            }
        });
        let flags = ["-m", &format!("{provider}/mock"), "--reasoning=high"];
        run(&Scratch::new(), &server, &flags).exits(0);
        let last = server.requests().pop().unwrap().text();
        assert_eq!(last.matches("it is empty").count(), 2, "{provider}");
    }
}

#[test]
fn progress_and_the_timeline_name_each_call_by_its_own_tool() {
    let search = json!({"id": "tool.search", "arguments": {"pattern": "needle"}});
    let model = family(["look around"], move |_, request| {
        match request.tool_results().len() {
            0 => Response::call("use", search.clone()),
            _ => done(),
        }
    });
    let scratch = Scratch::new();
    let ran = run(&scratch, &model, &[]).exits(0);
    assert_has(&ran.stderr, "r1 agent look around\nr2 search needle\n");
    let timeline = scratch.run(&model, &["runs", &run_id(&ran)]).stdout;
    assert_has(&timeline, "sub-agent r1: search needle");
}
