//! After `kill -9`, and after damage to a journal.

use std::fs;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;

use super::resuming::journal;
use super::*;
use crate::support::scratch::{eventually, is_running};

#[test]
fn scenario_15_a_restart_keeps_the_contract_the_ledger_and_the_question() {
    let (scratch, service) = (Scratch::new(), service());
    let slow = format!(
        "curl -s -d second {}; sleep 600 & echo $! > pid; wait",
        service.url()
    );
    let criteria = json!({"criteria": [{"description": "b exists", "check": "test -e b"}]});
    let model = Server::script([
        Response::call("objective", criteria),
        Response::calls([
            ("shell", json!({"command": slow})),
            ("shell", json!({"command": "touch never"})),
        ]),
        Response::shell(&slow),
        ask("Which?"),
        write("b", ""),
        done(),
    ]);
    let child = scratch
        .against(&model, &["go", "--network", "--check", "true"])
        .spawn()
        .unwrap();
    eventually("the command starts", || !scratch.read("pid").is_empty());
    Ran::signalled(child, Signal::SIGKILL);
    assert_eq!(
        column(&scratch.run(&model, &["runs", "--json"]), "runs", "status"),
        ["killed"]
    );

    let resumed = scratch
        .run(&model, &["resume", "--last", "--json"])
        .exits(3);
    assert_eq!(column(&resumed, "criteria", "source"), ["user", "model"]);
    assert_eq!(resumed.json()["changed_files"], json!(["pid"]));
    for (result, part) in results(&model)[1..]
        .iter()
        .zip(["outcome unknown", "not run", "refused"])
    {
        assert_has(result, part);
    }
    assert!(!is_running(&scratch.read("pid")) && !scratch.path("never").exists());
    scratch.run(&model, &["resume", "--last", "this"]).exits(0);
    assert_eq!(service.requests().len(), 1);
}

#[test]
fn a_resume_does_not_reset_the_stall_ladder() {
    let scratch = Scratch::new();
    let (ran, model) = task(&scratch, &[], [Response::shell("ls")]);
    let first = ran.exits(5).json()["turns"].as_u64().unwrap();
    let total = scratch
        .run(&model, &["resume", "--last", "--json"])
        .exits(5)
        .json()["turns"]
        .as_u64()
        .unwrap();
    assert!(
        total - first < first,
        "{first} turns, and then {}",
        total - first
    );
}

/// `OMNIUS_TEST_KILLS=500` is the full test.
#[test]
fn no_post_lands_twice_wherever_the_run_is_killed() {
    let kills = std::env::var("OMNIUS_TEST_KILLS").map_or(25, |kills| kills.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(4);
    let (mut killed, mut unknown, mut span) = (0, 0, None::<Duration>);
    while killed < kills {
        let (scratch, service) = (Scratch::new(), service());
        let url = service.url();
        // Each order is sent until a result says that it was applied or refused.
        let model = Server::with(move |request| {
            let results = request.tool_results();
            let settled = |n: &u32| {
                let about = |result: &&String| result.contains(&format!("/orders/{n})"));
                results
                    .iter()
                    .filter(about)
                    .any(|result| result.contains("refused") || result.contains("applied"))
            };
            let next = (1..=3).find(|n| !settled(n));
            next.map_or(done(), |n| {
                Response::shell(format!("curl -s -d x {url}/orders/{n}"))
            })
        });
        let args = [
            "order",
            "--key",
            "k",
            "--network",
            "--check",
            "true",
            "--json",
        ];
        let (start, wait) = (
            Instant::now(),
            span.map_or(Duration::MAX, |span| span.mul_f64(random.f64())),
        );
        let mut child = scratch.against(&model, &args).spawn().unwrap();
        while start.elapsed() < wait && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_micros(200));
        }
        if child.try_wait().unwrap().is_some() {
            // A run that finishes tells over how long to spread the kills.
            span = Some(start.elapsed());
            continue;
        }
        Ran::signalled(child, Signal::SIGKILL);
        killed += 1;

        let resumed = scratch.run(&model, &args);
        let mut landed: Vec<String> = service.requests().into_iter().map(|r| r.path).collect();
        let count = landed.len();
        landed.sort();
        landed.dedup();
        assert_eq!(landed.len(), count, "a POST landed twice: {resumed:#?}");
        if column(&resumed, "effects", "state").contains(&json!("unknown")) {
            unknown += 1;
            resumed.exits(4);
        } else {
            resumed.exits(0);
            assert_eq!(count, 3);
        }
    }
    assert!(unknown > 0, "no kill fell within an effect");
}

#[test]
fn a_torn_last_line_is_tolerated() {
    let scratch = Scratch::new();
    let (_, model) = task(&scratch, &[], [ask("Which?"), done()]);
    let (path, id) = (
        journal(&scratch),
        journal(&scratch)
            .file_stem()
            .unwrap()
            .to_str()
            .unwrap()
            .to_owned(),
    );
    let text = fs::read_to_string(&path).unwrap();
    fs::write(&path, &text[..text.len() - 20]).unwrap();
    scratch.run(&model, &["resume", &id, "this"]).exits(0);
    scratch.run(&model, &["runs", &id]).exits(0);
}

#[test]
fn other_damage_or_a_newer_schema_is_refused_and_the_file_left_as_it_is() {
    type Damage = fn(&str) -> String;
    let damages: [(Damage, &str); 3] = [
        (|text| text.replacen("Which?", "Whose?", 1), "is damaged"),
        (
            |text| {
                text.split_inclusive('\n')
                    .filter(|line| !line.contains("\"replied\""))
                    .collect()
            },
            "is damaged",
        ),
        (
            |text| text.replacen("journal.v1", "journal.v9", 1),
            "upgrade omnius",
        ),
    ];
    for (damage, message) in damages {
        let scratch = Scratch::new();
        let (ran, model) = task(&scratch, &[], [ask("Which?"), done()]);
        let path = journal(&scratch);
        let damaged = damage(&fs::read_to_string(&path).unwrap());
        fs::write(&path, &damaged).unwrap();
        scratch
            .run(&model, &["resume", &run_id(&ran), "this"])
            .exits(2)
            .warns(message);
        assert_eq!(fs::read_to_string(&path).unwrap(), damaged);
    }
}

/// Every later release must pass this with the file as it is.
#[test]
fn a_journal_of_the_first_format_opens_and_resumes() {
    let (scratch, text) = (Scratch::new(), include_str!("journal-v1.jsonl"));
    let header: Value = serde_json::from_str(text.lines().next().unwrap()).unwrap();
    let id = header["run_id"].as_str().unwrap();
    scratch
        .write(&format!("../state/runs/earlier/{id}.jsonl"), text)
        .write("notes.md", "Release notes\n");
    let model = Server::script([
        Response::shell("echo sent >> outbox"),
        write("approved", ""),
        done(),
    ]);
    assert_has(
        &scratch.run(&model, &["runs", id]).exits(0).stdout,
        "Who approves the release?",
    );
    let ran = scratch
        .run(&model, &["resume", id, "I do", "-C", ".", "--json"])
        .exits(0);
    assert_eq!(column(&ran, "criteria", "source"), ["user", "model"]);
    assert_eq!(column(&ran, "effects", "state"), ["applied"]);
    assert!(!scratch.path("outbox").exists());
}
