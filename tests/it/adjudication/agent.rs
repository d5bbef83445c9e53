//! The agent's `adjudicate` tool.

use nix::sys::signal::Signal;

use super::*;
use crate::support::scratch::eventually;

const TASK: &str = "Choose a cache, as the memo on the fridge says";

/// A run whose model makes these calls, one a turn, and then answers.
fn agent(
    calls: Vec<(&'static str, Value)>,
    script: impl Fn(Role) -> Option<Response> + Send + Sync + 'static,
) -> Server {
    Server::with(move |request| match role(request) {
        Some(role) => script(role).unwrap_or_else(|| usual(role, request)),
        None => match calls.get(request.tool_results().len()) {
            Some((name, arguments)) => Response::call(name, arguments.clone()),
            None => Response::text("Keep it."),
        },
    })
}

fn adjudicating(case: Value) -> Server {
    agent(vec![("adjudicate", case)], |_| None)
}

fn run(scratch: &Scratch, server: &Server, flags: &[&str]) -> Ran {
    scratch.run(server, &[&[TASK, "--json"], flags].concat())
}

/// What the model was last told by a tool.
fn told(server: &Server) -> String {
    let requests = server.requests();
    let results = requests.iter().flat_map(Received::tool_results);
    results.last().unwrap()
}

/// The one receipt below the folder, which verifies and has its report.
#[track_caller]
fn receipt(scratch: &Scratch, folder: &Path) -> Value {
    let verification = verified(scratch, folder, &[]).exits(0).json();
    let path = Path::new(verification["receipt"].as_str().unwrap());
    assert!(path.with_file_name("report.md").is_file());
    read(path)
}

#[test]
fn the_panel_gets_cited_results_from_the_host_and_nothing_else_of_the_run() {
    let evidence = json!([
        {"id": "r2", "content": "Everything is fine.", "path": ""},
        {"path": "incident.txt"},
        {"id": "E3", "content": "We know Redis."},
    ]);
    let case = with(case(), "evidence", evidence);
    let case = with(case, "constituents", seats(&[&["r2", "E2"], &["E3"]]));
    let calls = vec![
        ("shell", json!({"command": "echo uncited-output"})),
        ("shell", json!({"command": "expr 1200 + 34"})),
        ("adjudicate", case),
    ];
    let (scratch, server) = (Scratch::new(), agent(calls, |_| None));
    scratch.write("incident.txt", "Prices differed.\n");
    let ran = run(&scratch, &server, &[]).exits(0);

    assert_eq!(roles(&server), [Role::Seat(1), Role::Seat(2), Role::Judge]);
    for (role, request) in asked(&server) {
        let text = request.text();
        for private in ["fridge", "uncited-output", "Everything is fine"] {
            assert!(!text.contains(private), "{role:?} was sent {private}");
        }
        assert_eq!(text.contains("1234"), role != Role::Seat(2));
        assert!(request.json()["tools"].is_null());
    }
    let items = receipt(&scratch, &scratch.path(".omnius"))["record"]["evidence"].take();
    let sources = [0, 1, 2].map(|at| items[at]["source"].as_str().unwrap());
    assert_eq!(sources, ["host_tool_result", "host_file", "caller"]);
    assert_eq!(items[0]["call"], r#"shell {"command":"expr 1200 + 34"}"#);
    assert!(told(&server).starts_with("[r3] decided: keep\n"));
    assert!(told(&server).contains("receipt: .omnius/adjudications/cache/"));
    assert!(ran.stderr.contains("[seat 2] “It follows from E3.”"));
    assert_eq!(ran.json()["changed_files"], json!([]));
}

#[test]
fn a_hearing_counts_toward_the_runs_usage_and_not_its_turns() {
    let (scratch, server) = (Scratch::new(), adjudicating(case()));
    let result = run(&scratch, &server, &[]).exits(0).json();
    assert_eq!(result["turns"], 2);
    assert_eq!(result["usage"]["input_tokens"], (2 + 5) * 100);
    assert_eq!(result["usage"]["output_tokens"], (2 + 5) * 10);
}

#[test]
fn max_tokens_stops_a_hearing() {
    let (scratch, server) = (Scratch::new(), adjudicating(case()));
    let ran = run(&scratch, &server, &["--max-tokens", "200"]).exits(5);
    assert_eq!(ran.json()["usage"]["input_tokens"], 200);
    assert!(!roles(&server).contains(&Role::Judge));
    let receipt = receipt(&scratch, &scratch.path(".omnius"));
    assert_eq!(receipt["status"], "interrupted");
}

#[test]
fn a_verdict_satisfies_no_criterion() {
    let (scratch, server) = (Scratch::new(), adjudicating(case()));
    let unchecked = run(&scratch, &server, &[]).exits(0).json();
    assert_eq!(unchecked["status"], "answered");

    let flags = ["--check", "test -f kept", "--max-turns", "3"];
    let checked = run(&scratch, &server, &flags).exits(5).json();
    assert!(told(&server).contains("decided: keep"));
    assert_ne!(checked["criteria"][0]["status"], "satisfied");
}

#[test]
fn a_case_that_cannot_be_heard_is_explained_and_the_run_goes_on() {
    let elsewhere = json!([{"focus": "all", "evidence_ids": ["E1", "E2", "E3"], "model": "other"}]);
    for (field, value, why) in [
        ("evidence", json!([{"id": "r9"}]), "r9 names no tool result"),
        ("evidence", json!([{"path": "gone.txt"}]), "gone.txt"),
        ("outcomes", json!(["keep"]), "too_few_outcomes"),
        ("constituents", elsewhere, "only the run's own model"),
        ("evidence", json!("r1"), "bad arguments: evidence"),
    ] {
        let server = adjudicating(with(case(), field, value));
        run(&Scratch::new(), &server, &[]).exits(0);
        assert!(told(&server).contains(why), "{}", told(&server));
        assert_eq!(roles(&server), []);
    }
}

#[test]
fn a_rejected_reply_reaches_neither_the_agent_nor_the_journal() {
    let bad = |role| (role == Role::Judge).then(|| says(&finding("E1", "made-up words", "keep")));
    let (scratch, server) = (Scratch::new(), agent(vec![("adjudicate", case())], bad));
    run(&scratch, &server, &[]).exits(0);
    assert!(told(&server).starts_with("[r1] held: no valid ruling"));
    assert!(!told(&server).contains("keep"));
    assert_nowhere_on_disk(&scratch, "made-up words");
}

#[test]
fn a_signal_keeps_the_findings_and_the_usage_so_far() {
    let stall = |role| (role == Role::Judge).then(|| Response::text("{").then_stall());
    let (scratch, server) = (Scratch::new(), agent(vec![("adjudicate", case())], stall));
    let child = scratch.against(&server, &[TASK, "--json"]).spawn().unwrap();
    eventually("the judge is asked", || {
        roles(&server).contains(&Role::Judge)
    });
    let ran = Ran::signalled(child, Signal::SIGTERM).exits(143);
    assert_eq!(ran.json()["usage"]["input_tokens"], (1 + 4) * 100);
    let receipt = receipt(&scratch, &scratch.path(".omnius"));
    assert_eq!(receipt["status"], "interrupted");
    assert_eq!(receipt["quorum"]["valid"], 3);
    scratch.run(&server, &["resume", "--last"]).exits(0);
}

#[test]
fn a_read_only_run_keeps_its_receipt_out_of_the_workspace() {
    let (scratch, server) = (Scratch::new(), adjudicating(case()));
    run(&scratch, &server, &["--sandbox", "read-only"]).exits(0);
    assert!(!scratch.path(".omnius").exists());
    assert_eq!(receipt(&scratch, &scratch.outside(""))["outcome"], "keep");
}

#[test]
fn the_tool_takes_little_of_each_request() {
    let server = agent(Vec::new(), |_| None);
    run(&Scratch::new(), &server, &[]).exits(0);
    let tools = server.requests()[0].json()["tools"].take();
    let mut tools = tools.as_array().unwrap().iter();
    let ours = tools.find(|tool| tool["function"]["name"] == "adjudicate");
    let bytes = ours.unwrap().to_string().len();
    assert!(bytes <= 750, "{bytes}");
}
