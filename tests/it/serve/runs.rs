//! A run from its start to its result: keys, questions, events, the queue and cancelling.

use std::io::{BufRead, BufReader, Read};

use serde_json::{Value, json};

use super::{Api, Reply, stall, with_task};
use crate::run::{ask, assert_has, done, write};
use crate::schemas::assert_fits;
use crate::support::scratch::{Ran, Scratch, eventually, is_running};
use crate::support::server::{Response, Server};

#[test]
fn a_run_is_accepted_verified_and_seen_by_the_command_line() {
    let scratch = Scratch::new();
    let model = Server::script([write("a.txt", "hello"), done()]);
    let api = Api::start(&scratch, &model, &[]);
    let body = json!({"task": "greet", "context": "in English", "check": ["grep -q hello a.txt"]});
    let accepted = api.post("/v1/run", body).is(202);
    let id = accepted.run_id();
    assert_eq!(
        accepted.header("location"),
        Some(&*format!("/v1/runs/{id}"))
    );
    let result = api.settled(&id);
    assert_fits("result", &result);
    assert_eq!(result["status"], "verified");
    assert_eq!(result["changed_files"], json!(["a.txt"]));
    assert_has(&model.requests()[0].text(), "in English");
    let shown = scratch.run(&model, &["runs", &id, "--json"]).json();
    assert_eq!(shown["result"], result);
    assert_eq!(api.get("/v1/runs").json()["runs"][0]["status"], "verified");
}

#[test]
fn an_answer_is_held_to_the_requests_schema() {
    let scratch = Scratch::new();
    let model = Server::script([r#"{"n": "one"}"#, r#"{"n": 1}"#].map(Response::text));
    let api = Api::start(&scratch, &model, &[]);
    let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}});
    assert_eq!(
        api.run(json!({"output_schema": schema}))["answer"],
        r#"{"n":1}"#
    );
    let unusable = with_task(json!({"output_schema": {"$ref": "other.json"}}));
    api.post("/v1/run", unusable).refuses(422, "output schema");
}

#[test]
fn a_question_is_answered_once() {
    let (scratch, model) = (Scratch::new(), Server::script([ask("Which one?"), done()]));
    let api = Api::start(&scratch, &model, &[]);
    let id = api.begin(json!({}));
    let asked = api.settled(&id);
    assert_eq!(asked["question"], "Which one?");
    api.resume(&id, json!({}))
        .refuses(409, "waits for an answer");
    api.resume(&id, json!({"answer": "blue", "token": "old"}))
        .refuses(409, "token");
    let answer = json!({"answer": "blue", "token": asked["resume_token"]});
    assert_eq!(
        api.resume(&id, answer.clone()).result()["status"],
        "answered"
    );
    assert_has(&model.requests()[1].last_message(), "blue");
    api.resume(&id, answer).refuses(409, "finished");
}

#[test]
fn one_key_is_one_run_here_and_on_the_command_line() {
    let (scratch, model) = (Scratch::new(), Server::script([stall(), done()]));
    let api = Api::start(&scratch, &model, &[]);
    let post = |key: &str, body: Value| {
        api.send("POST /v1/run", &[&format!("Idempotency-Key: {key}")], body)
    };
    let again = || post("nightly", with_task(json!({}))).is(202).run_id();
    let ids = std::thread::scope(|all| [(); 8].map(|()| all.spawn(again)).map(|it| it.join()));
    let ids = ids.map(Result::unwrap);
    assert!(ids.iter().all(|id| *id == ids[0]), "{ids:?}");
    post("nightly", json!({"task": "another"})).refuses(422, "had another task");
    model.wait_for(1);
    api.post(&format!("/v1/runs/{}/cancel", ids[0]), json!({}))
        .is(200);
    assert_eq!(post("\"nightly\"", with_task(json!({}))).run_id(), ids[0]);
    assert_eq!(api.settled(&ids[0])["status"], "answered");
    assert_eq!(again(), ids[0]);
    let ran = scratch.run(&model, &["do the task", "--key", "nightly", "--json"]);
    assert_eq!(ran.json()["run_id"], ids[0]);
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn a_finished_run_under_its_key_is_checked_again() {
    let scratch = Scratch::new();
    let model = Server::script([write("a", "1"), done(), write("a", "2"), done()]);
    let api = Api::start(&scratch, &model, &[]);
    let body = with_task(json!({"check": ["test -e a"]}));
    let post = || (api.send("POST /v1/run?wait=100", &["Idempotency-Key: k"], &body)).result();
    let first = post();
    assert_eq!(
        (post()["status"].take(), model.requests().len()),
        (json!("verified"), 2)
    );
    std::fs::remove_file(scratch.path("a")).unwrap();
    assert_eq!(post()["run_id"], first["run_id"]);
    assert_eq!(scratch.read("a"), "2");
}

#[test]
fn events_come_as_they_happen_and_go_on_after_the_last_id() {
    let scratch = Scratch::new();
    let hold = Response::shell("until test -e go; do sleep 0.05; done");
    let model = Server::script([hold, Response::text("two\nlines")]);
    let api = Api::start(&scratch, &model, &["--sandbox", "read-only"]);
    let id = api.begin(json!({}));
    let route = format!("GET /v1/runs/{id}/events");
    let mut stream = BufReader::new(api.open(&route, &[&api.bearer()], b""));
    let mut start = String::new();
    while !start.contains("event: call\n") {
        assert_ne!(stream.read_line(&mut start).unwrap(), 0);
    }
    scratch.write("go", "");
    let live = Reply::of(start.as_bytes().chain(stream));
    assert_eq!(live.header("content-type"), Some("text/event-stream"));
    let live = live.events();
    let (end, numbered) = live.split_last().unwrap();
    assert_eq!(end.data, json!({"type": "end", "status": "answered"}));
    assert_eq!(numbered.last().unwrap().data["answer"], "two\nlines");
    for (event, number) in numbered.iter().zip(1..) {
        assert_eq!(event.id, Some(number));
        assert_fits("event", &event.data);
    }
    assert_eq!(api.events(&id, &[]), live);
    assert_eq!(api.events(&id, &["Last-Event-ID: 3"]), live[3..]);
    assert_eq!(api.events(&id, &["Last-Event-ID: 999"]).len(), 1);
    api.send(&route, &["Last-Event-ID: x"], "")
        .refuses(400, "number");
}

#[test]
fn a_reader_that_reads_nothing_holds_up_nobody_and_misses_nothing() {
    let scratch = Scratch::new();
    // Three events hold it, which is more than the buffers of a connection do.
    let model = Server::script([ask("Ready?"), Response::text("word ".repeat(800_000))]);
    let api = Api::start(&scratch, &model, &[]);
    let id = api.begin(json!({}));
    api.settled(&id);
    api.post(&format!("/v1/runs/{id}/resume"), json!({"answer": "yes"}))
        .is(202);
    let idle = api.open(&format!("GET /v1/runs/{id}/events"), &[&api.bearer()], b"");
    assert_eq!(api.settled(&id)["status"], "answered");
    let all = api.events(&id, &[]);
    assert!(Reply::of(idle).events() == all);
}

#[test]
fn cancelling_ends_the_commands_of_that_run_alone() {
    let scratch = Scratch::new();
    let model = Server::with(|request| match request.tool_results().len() {
        0 => Response::shell(format!("echo $$ > pid{}; exec sleep 300", request.index)),
        _ => done(),
    });
    let api = Api::start(&scratch, &model, &[]);
    let [first, second] = ["pid0", "pid1"].map(|file| {
        let id = api.begin(json!({}));
        eventually("the command starts", || scratch.read(file).ends_with('\n'));
        (id, scratch.read(file))
    });
    api.resume(&first.0, json!({})).refuses(409, "is live");
    let cancel = |id: &str| {
        api.send(&format!("POST /v1/runs/{id}/cancel"), &[], "")
            .result()
    };
    assert_eq!(cancel(&first.0)["status"], "interrupted");
    assert_eq!(cancel(&first.0)["status"], "interrupted");
    assert!(!is_running(&first.1) && is_running(&second.1));
    assert_eq!(
        api.resume(&first.0, json!({})).result()["status"],
        "answered"
    );
    cancel(&second.0);
}

#[test]
fn runs_beyond_the_limit_wait_their_turn_until_the_queue_is_full() {
    let (scratch, model) = (Scratch::new(), Server::script([stall(), done()]));
    let api = Api::start(&scratch, &model, &["--max-runs", "1", "--max-queued", "3"]);
    let begin = |task| api.post("/v1/run", json!({"task": task}));
    let ids = ["first", "second", "third", "fourth"].map(|task| begin(task).is(202).run_id());
    assert_eq!(
        ids.each_ref().map(|id| api.status(id)),
        ["running", "queued", "queued", "queued"]
    );
    let full = begin("fifth").refuses(429, "--max-queued");
    assert!(full.header("retry-after").is_some());
    model.wait_for(1);
    let cancel = |id: &str| {
        api.post(&format!("/v1/runs/{id}/cancel"), json!({}))
            .result()
    };
    assert_eq!(cancel(&ids[2])["reason"]["kind"], "queued");
    let printed = |args: &[&str]| Ran::of(scratch.command(args).arg("--json")).json();
    assert_eq!(
        (ids.each_ref()).map(|id| printed(&["runs", id])["status"].take()),
        ["running", "queued", "interrupted", "queued"]
    );
    let pruned = printed(&["runs", "--prune", "--older-than=0s"]);
    assert_eq!(pruned["dropped"], json!([ids[2]]));
    assert_eq!(printed(&["runs"])["runs"][0]["status"], "queued");
    cancel(&ids[0]);
    assert_eq!(api.settled(&ids[3])["status"], "answered");
    let requests = model.requests();
    assert_eq!(requests.len(), 3);
    assert!(requests[1].last_message().ends_with("Task: second"));
    assert!(requests[2].last_message().ends_with("Task: fourth"));
}

#[test]
fn a_burst_of_runs_all_finish_with_their_own_answers() {
    let scratch = Scratch::new();
    let model = Server::with(|request| match request.tool_results().pop() {
        None => Response::shell(request.last_message().rsplit("Task: ").next().unwrap()),
        Some(result) => Response::text(result.lines().nth(1).unwrap()),
    });
    let api = Api::start(&scratch, &model, &["--max-runs", "6"]);
    std::thread::scope(|threads| {
        for n in 0..24 {
            let (api, task) = (&api, json!({"task": format!("echo {n}")}));
            threads.spawn(move || {
                let result = api.post("/v1/run?wait=100", task).result();
                assert_eq!(result["answer"], n.to_string(), "{result:#}");
            });
        }
    });
}
