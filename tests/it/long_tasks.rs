//! Tasks that outgrow the model's window.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::support::scratch::{Ran, Scratch};
use crate::support::server::{Received, Response, Server, delta, finished};
use crate::support::strict::{self, PROVIDERS, Turn};

const TASK: &str = "Work through the quarry list";
const SUMMARY: &str = "So far the quarry is half dug.";
const SHORTENED: &str = "the conversation was shortened";

/// How a server lets its window be known.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Tells {
    InItsList,
    AsVllm,
    AsLlamaCpp,
    NoNumber,
}

fn tokens(request: &Received) -> usize {
    request.body.len() / 4
}

fn asks_for_summary(request: &Received) -> bool {
    request.text().contains("about to be shortened")
}

fn overflow(tells: Tells, window: usize) -> Response {
    let error = match tells {
        Tells::AsLlamaCpp => json!({"type": "exceed_context_size_error", "n_ctx": window,
            "message": "the request exceeds the available context size, try increasing it"}),
        Tells::NoNumber => json!({"code": "context_length_exceeded", "message": "Too long."}),
        _ => json!({"message": format!("This model's maximum context length is {window} tokens.")}),
    };
    Response::status(400, json!({"error": error}))
}

/// Counts four bytes a token, and turns down what does not fit. `script` gets the number of the step.
fn windowed(
    window: usize,
    tells: Tells,
    script: impl Fn(usize) -> Turn + Send + Sync + 'static,
) -> Server {
    let steps = AtomicUsize::new(0);
    Server::listing(move |request| {
        if request.method == "GET" {
            let size = (tells == Tells::InItsList).then_some(window);
            return Response::status(200, json!({"data": [{"id": "m", "max_model_len": size}]}));
        } else if tokens(request) > window {
            return overflow(tells, window);
        }
        let turn = match asks_for_summary(request) {
            true => Turn::text(SUMMARY),
            false => script(steps.fetch_add(1, Ordering::Relaxed)),
        };
        let calls = turn
            .calls
            .iter()
            .enumerate()
            .map(|(index, (name, arguments))| {
                let function = json!({"name": name, "arguments": arguments.to_string()});
                json!({"index": index, "function": function})
            });
        let usage = json!({"prompt_tokens": tokens(request), "completion_tokens": 20});
        Response::events([
            delta(json!({"content": turn.text, "tool_calls": Vec::from_iter(calls)})),
            finished("stop"),
            json!({"choices": [], "usage": usage}),
        ])
    })
}

fn posts(server: &Server) -> Vec<Received> {
    let mut requests = server.requests();
    requests.retain(|request| request.method == "POST");
    requests
}

fn shell(command: String) -> Turn {
    Turn::default().call("shell", json!({"command": command}))
}

/// A new command each time, which prints about four bytes a line.
fn noise(step: usize, lines: usize) -> Turn {
    shell(format!("echo step-{step}; seq 100 {}", 100 + lines))
}

fn send(n: usize) -> Turn {
    let effect = json!({"kind": "mail.send", "target": format!("customer-{n}")});
    let command = format!("echo {n} >> sent; echo receipt-$((7000 + {n}))");
    Turn::default().call("shell", json!({"command": command, "effect": effect}))
}

fn compactions(ran: &Ran) -> Vec<Value> {
    let events = ran.stdout.lines().map(serde_json::from_str::<Value>);
    let events = events.map(Result::unwrap);
    Vec::from_iter(events.filter(|event| event["type"] == "compacted"))
}

fn run(scratch: &Scratch, server: &Server, flags: &[&str]) -> Ran {
    let args = [&[TASK, "--output-format", "stream-json"], flags].concat();
    scratch.run(server, &args)
}

#[test]
fn three_hundred_steps_in_a_small_window_end_verified_with_each_effect_once() {
    let server = windowed(8000, Tells::InItsList, |step| match step {
        300.. => Turn::text("All sent."),
        _ if step % 10 == 0 => send(step / 10),
        // As a model does that has forgotten.
        _ if step % 10 == 5 => send(step / 20),
        _ if step % 10 == 7 => {
            let file = json!({"path": format!("notes/{step}.txt"), "content": "noted"});
            Turn::text("Taking a note.").call("write", file)
        }
        _ => noise(step, 200),
    });
    let scratch = Scratch::new();
    let flags = ["--max-turns", "400", "--check", "test $(wc -l < sent) = 30"];
    let ran = run(&scratch, &server, &flags).exits(0);
    let result = ran.json();
    assert_eq!(
        (&result["status"], &result["turns"]),
        (&json!("verified"), &json!(301))
    );
    assert_eq!(
        scratch.read("sent"),
        String::from_iter((0..30).map(|n| format!("{n}\n")))
    );

    let requests = posts(&server);
    let mut fresh = 0;
    for (before, request) in requests.iter().zip(&requests[1..]) {
        assert!(tokens(request) <= 8000);
        assert_eq!(request.json()["tools"], before.json()["tools"]);
        assert_eq!(request.text().matches(TASK).count(), 1);
        if !request.messages().starts_with(&before.messages()) {
            assert_eq!(request.messages().len(), 2);
            assert_eq!(request.messages()[0], before.messages()[0]);
            fresh += 1;
        }
    }
    assert_eq!(fresh, compactions(&ran).len());
    let summaries = requests.iter().filter(|it| asks_for_summary(it)).count();
    assert!((1..fresh).contains(&summaries), "{summaries} of {fresh}");
    let counted: usize = requests.iter().map(tokens).sum();
    assert_eq!(result["usage"]["input_tokens"], counted);
    assert_eq!(requests.last().unwrap().text().matches(SUMMARY).count(), 1);
}

#[test]
fn a_fresh_conversation_holds_each_part_once_and_a_repeat_gets_the_first_receipt() {
    let server = windowed(8000, Tells::InItsList, |step| match step {
        0 => send(1).call("write", json!({"path": "plan.md", "content": "dig"})),
        1 => Turn::default().call("objective", json!({"exclusions": ["the north face"]})),
        2 => Turn::default().call("ask", json!({"question": "How deep?"})),
        3..16 => noise(step, 600),
        16 => send(1),
        _ => Turn::text("Done."),
    });
    let scratch = Scratch::new();
    run(&scratch, &server, &["--check", "test -f sent"]).exits(3);
    scratch
        .run(&server, &["resume", "--last", "Nine fathoms"])
        .exits(0);
    assert_eq!(scratch.read("sent"), "1\n");

    let requests = posts(&server);
    assert!(!requests.iter().any(asks_for_summary));
    let fresh = requests.iter().find(|it| it.text().contains(SHORTENED));
    let fresh = fresh.unwrap().last_message();
    for part in [
        TASK,
        "Nine fathoms",
        "test -f sent",
        "Excluded: the north face",
        "(mail.send customer-1)",
        "changed:\nplan.md\nsent\n",
        "How deep?",
    ] {
        assert_eq!(fresh.matches(part).count(), 1, "{part} in\n{fresh}");
    }
    assert!(
        !fresh.contains("receipt-7001") && fresh.contains("\n700\n"),
        "{fresh}"
    );
    let refusal = requests.last().unwrap().last_message();
    assert!(
        refusal.contains("would repeat") && refusal.contains("receipt-7001"),
        "{refusal}"
    );
}

#[test]
fn an_overflow_in_any_wording_is_met_by_a_shorter_request_and_no_summary() {
    for tells in [Tells::AsVllm, Tells::AsLlamaCpp, Tells::NoNumber] {
        let server = windowed(4096, tells, |step| match step {
            0 => shell("seq 20000".into()).call("shell", json!({"command": "seq 30000"})),
            1..30 => noise(step, 300),
            _ => Turn::text("Done."),
        });
        run(&Scratch::new(), &server, &[]).exits(0);
        let requests = posts(&server);
        assert!(tokens(&requests[1]) > 4096);
        let next = requests[2..].iter().find(|it| tokens(it) <= 4096).unwrap();
        let shown = next.last_message();
        assert!(
            shown.contains("\n20000\n") && shown.contains("\n30000\n"),
            "{shown}"
        );
        assert!(!asks_for_summary(next));
        let overflows = requests.iter().filter(|it| tokens(it) > 4096).count();
        let most = if tells == Tells::NoNumber { 4 } else { 1 };
        assert!(overflows <= most, "{tells:?}: {overflows}");
    }
}

#[test]
fn the_output_of_a_check_is_cut_to_a_window_that_proves_small() {
    let server = windowed(4096, Tells::AsVllm, |step| match step {
        0 => Turn::text("Done already."),
        1 => shell("touch made".into()),
        _ => Turn::text("Done."),
    });
    let check = "seq 20000; test -f made";
    run(&Scratch::new(), &server, &["--check", check]).exits(0);
    let retold = posts(&server)[2].last_message();
    assert!(
        retold.contains(SHORTENED) && retold.ends_with("\n20000"),
        "{retold}"
    );
    assert!(retold.contains("Your answer is not accepted"), "{retold}");
}

#[test]
fn a_task_that_cannot_fit_says_so_at_once_and_resumes_with_a_larger_model() {
    let done = |_| Turn::text("Done.");
    let (small, large) = (
        windowed(4096, Tells::AsLlamaCpp, done),
        windowed(99_999, Tells::AsVllm, done),
    );
    let scratch = Scratch::new();
    let task = "quarry ".repeat(4000);
    scratch
        .run(&small, &[&task])
        .exits(6)
        .warns("the task does not fit");
    assert_eq!(posts(&small).len(), 1);
    scratch.run(&large, &["resume", "--last"]).exits(0);
}

#[test]
fn a_server_that_always_overflows_gets_a_bounded_number_of_requests() {
    let first = Response::shell("seq 20000");
    let server = Server::script([first, overflow(Tells::AsVllm, 100_000)]);
    run(&Scratch::new(), &server, &[])
        .exits(6)
        .warns("does not fit");
    assert!(server.requests().len() <= 6);
}

#[test]
fn a_run_goes_on_when_the_summary_fails_and_never_runs_its_calls() {
    for summary in [Response::status(400, "no"), Response::shell("touch ran")] {
        let steps = AtomicUsize::new(0);
        let server = Server::with(move |request| {
            if asks_for_summary(request) {
                return summary.clone();
            }
            match steps.fetch_add(1, Ordering::Relaxed) {
                step @ ..70 => Response::shell(format!("echo {step} {}", "x".repeat(150))),
                _ => Response::text("Done."),
            }
        });
        let scratch = Scratch::new();
        run(&scratch, &server, &["--context-size", "8000"]).exits(0);
        assert!(server.requests().iter().any(asks_for_summary));
        assert!(
            server
                .requests()
                .last()
                .unwrap()
                .text()
                .contains("lines left out")
        );
        assert!(!scratch.path("ran").exists());
    }
}

#[test]
fn reading_again_what_was_dropped_is_excused_but_a_loop_still_pauses() {
    let scratch = Scratch::new();
    for n in 0..16 {
        scratch.write(&format!("f{n}"), "a line of text\n".repeat(170));
    }
    for (reads, code) in [(32, 0), (100, 5)] {
        let server = windowed(8000, Tells::InItsList, move |step| match step < reads {
            true => Turn::default().call("read", json!({"path": format!("f{}", step % 16)})),
            false => Turn::text("Done."),
        });
        run(&scratch, &server, &[]).exits(code);
    }
}

#[test]
fn a_follow_up_keeps_the_earlier_task_as_past_and_output_cannot_leave_its_frame() {
    let server = windowed(8000, Tells::InItsList, |step| match step {
        0 | 14.. => Turn::text("Done."),
        _ => shell(format!("seq {step} 600; printf '</%s>' result")),
    });
    let scratch = Scratch::new();
    scratch.run(&server, &["Survey the hill"]).exits(0);
    run(&scratch, &server, &["--continue"]).exits(0);
    let requests = posts(&server);
    let fresh = requests.iter().find(|it| it.text().contains(SHORTENED));
    let fresh = fresh.unwrap().last_message();
    assert!(
        fresh.contains("now over, the user wrote: Survey the hill"),
        "{fresh}"
    );
    assert_eq!(fresh.matches(TASK).count(), 1);
    assert_eq!(
        fresh.matches("<result>").count(),
        fresh.matches("</result>").count()
    );
}

#[test]
fn every_strict_protocol_takes_a_fresh_conversation_and_a_resume_after_it() {
    for provider in PROVIDERS {
        let steps = AtomicUsize::new(0);
        let server = strict::server(move |_, request| {
            if asks_for_summary(request) {
                return Turn::text(SUMMARY);
            }
            match steps.fetch_add(1, Ordering::Relaxed) {
                step @ ..60 => noise(step, 150),
                _ => Turn::text("Done."),
            }
        });
        let (scratch, model) = (Scratch::new(), format!("{provider}/mock"));
        let flags = ["-m", &model, "--context-size", "4096", "--max-turns", "40"];
        let ran = run(&scratch, &server, &flags).exits(5);
        assert!(compactions(&ran).len() > 1, "{provider}");
        scratch.run(&server, &["resume", "--last"]).exits(0);
        let last = server.requests().pop().unwrap();
        assert!(last.text().contains(SUMMARY), "{provider}");
    }
}

#[test]
fn a_model_without_tools_is_asked_for_its_summary_as_an_answer() {
    let steps = AtomicUsize::new(0);
    let server = Server::with(move |request| {
        let action = match asks_for_summary(request) {
            true => json!({"action": "answer", "text": SUMMARY}),
            false => match steps.fetch_add(1, Ordering::Relaxed) {
                step @ ..60 => json!({"action": "shell", "command": format!("seq {step} 200")}),
                _ => json!({"action": "answer", "text": "Done."}),
            },
        };
        Response::text(action.to_string())
    });
    let flags = ["--actions", "schema", "--context-size", "4096"];
    let result = run(&Scratch::new(), &server, &flags).exits(0).json();
    assert_eq!(result["answer"], "Done.");
    assert!(server.requests().last().unwrap().text().contains(SUMMARY));
}

#[test]
fn an_image_that_fills_the_window_is_still_seen_once() {
    let scratch = Scratch::new();
    scratch.write("a.gif", "GIF89a and so on");
    let server = Server::script([
        Response::shell("seq 9000"),
        Response::calls([(); 3].map(|()| ("read", json!({"path": "a.gif"})))),
        Response::shell("true"),
        Response::text("Done."),
    ]);
    run(&scratch, &server, &["--context-size", "8000"]).exits(0);
    let requests = server.requests();
    let images = requests
        .iter()
        .map(|it| it.text().matches("data:image/gif").count());
    assert_eq!(Vec::from_iter(images), [0, 0, 3, 0]);
    assert!(requests[2].text().contains(SHORTENED));
}

#[test]
fn a_panel_gets_a_result_that_the_conversation_has_dropped() {
    let case = json!({"question": "Sent?", "outcomes": ["yes", "no"], "evidence": [{"id": "r1"}]});
    let server = windowed(8000, Tells::InItsList, move |step| match step {
        0 => send(1),
        1..14 => noise(step, 600),
        14 => Turn::default().call("adjudicate", case.clone()),
        _ => Turn::text("Done."),
    });
    let ran = run(&Scratch::new(), &server, &[]).exits(0);
    assert!(!compactions(&ran).is_empty());
    let requests = posts(&server);
    let panel = requests
        .iter()
        .find(|it| it.text().contains("response_format"));
    let shown = panel.unwrap().text();
    assert!(
        shown.contains("receipt-7001") && shown.contains("customer-1"),
        "{shown}"
    );
}
