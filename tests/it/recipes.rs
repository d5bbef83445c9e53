//! The commands of docs/RECIPES.md and docs/examples/, run as they are written.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::adjudication::deciding;
use crate::run::{ask, assert_has, done, write};
use crate::support::scratch::{Ran, Scratch, eventually};
use crate::support::server::{Response, Server};

const PAGE: &str = include_str!("../../docs/RECIPES.md");

fn blocks_in(text: &str) -> Vec<&str> {
    let opened = text.split("```sh\n").skip(1);
    Vec::from_iter(opened.map(|rest| rest.split_once("```").unwrap().0))
}

/// All the shell blocks under a heading, so that none can be added without a test.
#[track_caller]
fn blocks<const N: usize>(heading: &str) -> [&'static str; N] {
    let section = PAGE.split("\n## ").find(|it| it.starts_with(heading));
    blocks_in(section.unwrap()).try_into().unwrap()
}

fn example(name: &str) -> Value {
    let path = format!("{}/docs/examples/{name}", env!("CARGO_MANIFEST_DIR"));
    serde_saphyr::from_str(&fs::read_to_string(path).unwrap()).unwrap()
}

/// The command of a workflow's step with the ID `omnius`.
fn step(workflow: &str, job: &str) -> String {
    let steps = example(workflow)["jobs"][job]["steps"].take();
    let mut steps = steps.as_array().unwrap().iter();
    let step = steps.find(|step| step["id"] == "omnius").unwrap();
    step["run"].as_str().unwrap().into()
}

fn bash(scratch: &Scratch, model: &Server, script: &str) -> Command {
    scratch.bash(model, &format!("set -euo pipefail\n{script}"))
}

fn down() -> Response {
    Response::status(401, "{}")
}

#[test]
fn each_recipe_has_a_test_below() {
    assert_eq!(PAGE.matches("\n## ").count(), 6);
}

#[test]
fn a_ci_job_repairs_a_failing_test_and_then_has_nothing_to_do() {
    let [recipe] = blocks("A CI job");
    assert_eq!(step("repair.yml", "repair"), recipe);
    let broken = || {
        let scratch = Scratch::new();
        scratch
            .script("test.sh", "sh tests/area.sh")
            .write("tests/area.sh", "test $(sh area.sh 6 7) = 42\n")
            .write("area.sh", "echo $(($1 + $2))\n");
        scratch
    };
    let cheat = Server::script([write("tests/area.sh", "true\n"), done()]);
    assert_ne!(Ran::of(&mut bash(&broken(), &cheat, recipe)).code, 0);

    let fix = [
        ("times.sh", "echo $(($1 * $2))\n"),
        ("area.sh", "sh times.sh $1 $2\n"),
    ];
    let replies = fix.map(|(path, content)| write(path, content));
    let (scratch, model) = (
        broken(),
        Server::script(replies.into_iter().chain([done()])),
    );
    Ran::of(&mut bash(&scratch, &model, recipe)).exits(0);
    let other = broken();
    other.write("repair.patch", scratch.read("repair.patch"));
    Ran::of(&mut bash(
        &other,
        &model,
        "git apply repair.patch; ./test.sh",
    ))
    .exits(0);

    Ran::of(&mut bash(&scratch, &model, recipe)).exits(0);
    assert_eq!(
        (model.requests().len(), scratch.read("repair.patch")),
        (3, "".into())
    );
}

#[test]
fn a_nightly_job_that_is_retried_in_new_checkouts_posts_once() {
    let [recipe] = blocks("A nightly job");
    let (scratch, reports) = (
        Scratch::new(),
        Server::script([Response::status(200, "{}")]),
    );
    let post = || Response::shell(format!("curl -s -d quiet {}/2027-01-04", reports.url()));
    let model = Server::script([post(), down(), post(), Response::text("Posted.")]);
    for (checkout, code, stdout) in [("1", 6, ""), ("2", 0, "Posted.\n"), ("3", 0, "Posted.\n")] {
        let mut job = bash(
            &scratch,
            &model,
            &format!("mkdir {checkout}; cd {checkout}\n{recipe}"),
        );
        let job = job
            .env("DAY", "2027-01-04")
            .env("REPORTS_URL", reports.url());
        assert_eq!(Ran::of(job).exits(code).stdout, stdout);
    }
    let methods = Vec::from_iter(reports.requests().into_iter().map(|it| it.method));
    assert_eq!(methods, ["POST", "GET", "GET"]);
    assert_eq!(model.requests().len(), 4);
}

#[test]
fn a_pipeline_gives_jq_valid_json_or_fails() {
    let [recipe] = blocks("A pipeline");
    let scratch = Scratch::new();
    scratch.write("ci.log", "FAILED login: timed out\nFAILED sum: 1 != 2\n");
    let found = |cause: &str| {
        let list = json!([{"test": "login", "cause": cause}, {"test": "sum", "cause": "bug"}]);
        Response::text(format!("```json\n{list:#}\n```"))
    };
    let model = Server::script([found("timeout"), found("flaky")]);
    Ran::of(&mut bash(&scratch, &model, recipe)).exits(0);
    assert_eq!(scratch.read("rerun.txt"), "login\n");
    assert_has(&model.requests()[0].last_message(), "FAILED login");
    Ran::of(&mut bash(
        &scratch,
        &Server::script([found("timeout")]),
        recipe,
    ))
    .exits(5);
}

#[test]
fn a_release_ships_only_on_that_decision_and_its_receipt_verifies() {
    let [decide, verify] = blocks("A release decision");
    for (outcome, code) in [("ship", 0), ("hold", 1)] {
        let (scratch, panel) = (Scratch::new(), deciding(outcome));
        scratch
            .write("test-report.txt", "All 412 tests passed.\n")
            .write("open-bugs.txt", "One icon is blurred.\n");
        Ran::of(&mut bash(&scratch, &panel, decide)).exits(code);
        Ran::of(&mut bash(&scratch, &panel, verify)).exits(0);
        let receipt = "release-decision/receipt.json";
        scratch.write(receipt, scratch.read(receipt).replace("412", "413"));
        Ran::of(&mut bash(&scratch, &panel, verify)).exits(1);
    }
}

#[test]
fn a_question_is_answered_later_from_another_folder_and_only_once() {
    let [start, answer] = blocks("A question");
    let scratch = Scratch::new();
    scratch.script("check-deploy.sh", "grep -q staging deploy.toml");
    let edit = write("deploy.toml", "cluster = 'staging'\n");
    let model = Server::script([ask("Which cluster?"), edit, done()]);
    let asked = Ran::of(&mut bash(&scratch, &model, start)).exits(0);
    assert_eq!(asked.stdout, "Which cluster?\n");
    fs::rename(scratch.path("run.json"), scratch.outside("run.json")).unwrap();
    let answer = format!("cd ..\n{answer}");
    Ran::of(&mut bash(&scratch, &model, &answer))
        .exits(0)
        .warns("verified");
    Ran::of(&mut bash(&scratch, &model, &answer)).exits(2);
    Ran::of(&mut bash(&scratch, &Server::script([down()]), start)).exits(1);
}

const TICKETS: usize = 12;

fn with_tickets(shard: &str) -> Scratch {
    let (scratch, mut names) = (Scratch::new(), String::new());
    for n in 0..TICKETS {
        scratch.write(&format!("tickets/no {n}.txt"), format!("ticket #{n}#"));
        names += &format!("tickets/no {n}.txt\n");
    }
    scratch
        .write("tickets.txt", names)
        .write("triage.schema.json", r#"{"required":["number"]}"#)
        .script("shard.sh", "")
        .write("shard.sh", shard);
    scratch
}

/// Replies once `together` requests are in, and fails the first for ticket 3.
fn triaging(together: usize) -> Server {
    let (arrived, tries) = (AtomicUsize::new(0), AtomicUsize::new(0));
    Server::with(move |request| {
        arrived.fetch_add(1, Ordering::Relaxed);
        eventually("jobs overlap", || {
            arrived.load(Ordering::Relaxed) >= together
        });
        match request
            .text()
            .split("ticket #")
            .nth(1)
            .unwrap()
            .split('#')
            .next()
            .unwrap()
        {
            "3" if tries.fetch_add(1, Ordering::Relaxed) == 0 => down(),
            number => Response::text(format!("{{\"number\": {number}}}")),
        }
    })
}

fn triaged(n: usize) -> String {
    format!(
        "{}\n",
        json!({"ticket": format!("tickets/no {n}.txt"), "triage": {"number": n}})
    )
}

#[test]
fn shards_under_parallel_share_a_server_resume_and_are_paid_for_once() {
    let [shard, parallel] = blocks("A batch");
    let (scratch, model) = (with_tickets(shard), triaging(3));
    for _ in 0..2 {
        Ran::of(bash(&scratch, &model, parallel).env("OMNIUS_MODEL", "vllm/scripted")).exits(0);
        assert_eq!(
            scratch.read("triaged.jsonl"),
            String::from_iter((0..TICKETS).map(triaged))
        );
        assert_eq!(model.requests().len(), TICKETS + 1);
    }
    let runs = Ran::of(&mut bash(
        &scratch,
        &model,
        "omnius runs --json | jq '.runs | length'",
    ));
    assert_eq!(runs.stdout, format!("{TICKETS}\n"));
}

#[test]
fn a_job_of_a_matrix_or_a_cluster_resumes_when_it_is_tried_again() {
    let [shard, _] = blocks("A batch");
    let pod = example("indexed-job.yaml")["spec"]["template"]["spec"]["containers"][0].take();
    let variables = BTreeMap::from([
        ("BATCH", "week-1"),
        ("INDEX", "3"),
        ("JOB_COMPLETION_INDEX", "3"),
        ("DATA", "../home"),
    ]);
    for (command, output) in [
        (step("shards.yml", "shard").as_str(), "triaged.json"),
        (pod["command"][2].as_str().unwrap(), "../home/week-1-3.json"),
    ] {
        let (scratch, model) = (with_tickets(shard), triaging(1));
        for code in [6, 0, 0] {
            Ran::of(bash(&scratch, &model, command).envs(&variables)).exits(code);
        }
        assert_eq!(
            (scratch.read(output), model.requests().len()),
            (triaged(3), 2)
        );
    }
}
