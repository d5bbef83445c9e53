//! No run is lost when the server stops, however it stops.

use nix::sys::signal::Signal;
use serde_json::json;

use super::{Api, stall};
use crate::run::{ask, assert_has, done, post, service};
use crate::support::scratch::Scratch;
use crate::support::server::Server;

#[test]
fn running_and_queued_runs_go_on_and_no_effect_repeats() {
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let (scratch, service) = (Scratch::new(), service());
        let order = || post(&service, "item=1");
        let model = Server::script([order(), stall(), order(), done()]);
        let flags = ["--network", "--max-runs", "1"];
        let api = Api::start(&scratch, &model, &flags);
        let ids = [(); 2].map(|()| api.begin(json!({"max_turns": 9})));
        model.wait_for(2);
        let stopped = api.stop(signal);
        assert_eq!(stopped.code, if signal == Signal::SIGTERM { 0 } else { -1 });

        let api = Api::start(&scratch, &model, &flags);
        let results = ids.each_ref().map(|id| api.settled(id));
        assert!(
            results.iter().all(|it| it["status"] == "answered"),
            "{results:#?}"
        );
        assert_eq!(results[0]["effects"][0]["state"], "applied");
        assert_eq!(service.requests().len(), 1);
        let events = api.events(&ids[0], &[]);
        let starts = events.iter().filter(|it| it.data["type"] == "started");
        assert_eq!(
            Vec::from_iter(starts.map(|it| &it.data["resumed"])),
            [false, true]
        );
    }
}

#[test]
fn an_answer_that_waits_in_the_queue_survives_a_kill() {
    let scratch = Scratch::new();
    let model = Server::script([ask("Which?"), stall(), done()]);
    let api = Api::start(&scratch, &model, &["--max-runs", "1"]);
    let id = api.begin(json!({}));
    api.settled(&id);
    api.begin(json!({}));
    model.wait_for(2);
    let resumed = api.post(
        &format!("/v1/runs/{id}/resume"),
        json!({"answer": "the teal one"}),
    );
    assert_eq!(resumed.is(202).json()["status"], "queued");
    api.stop(Signal::SIGKILL);
    let api = Api::start(&scratch, &model, &["--max-runs", "1"]);
    assert_eq!(api.settled(&id)["status"], "answered");
    assert_has(&model.requests()[2].text(), "the teal one");
}

#[test]
fn a_cancelled_run_stays_stopped_and_a_question_keeps_waiting() {
    let scratch = Scratch::new();
    let model = Server::script([ask("Which?"), stall(), done()]);
    let api = Api::start(&scratch, &model, &[]);
    let asking = api.begin(json!({}));
    let token = api.settled(&asking)["resume_token"].take();
    let cancelled = api.begin(json!({}));
    model.wait_for(2);
    api.post(&format!("/v1/runs/{cancelled}/cancel"), json!({}))
        .is(200);
    api.stop(Signal::SIGTERM).exits(0);
    let api = Api::start(&scratch, &model, &[]);
    assert_eq!(api.status(&cancelled), "interrupted");
    let answered = api.resume(&asking, json!({"answer": "this", "token": token}));
    assert_eq!(answered.result()["status"], "answered");
    scratch.run(&model, &["resume", &cancelled]).exits(0);
    assert_eq!(api.status(&cancelled), "answered");
}

#[test]
fn a_run_that_the_server_keeps_dying_with_is_left_for_a_resume() {
    let scratch = Scratch::new();
    let model = Server::script([stall(), stall(), stall(), done()]);
    let mut api = Api::start(&scratch, &model, &[]);
    let id = api.begin(json!({}));
    let events = scratch.outside(&format!("state/output/{id}/events.jsonl"));
    for deaths in 1..=3 {
        model.wait_for(deaths);
        api.stop(Signal::SIGKILL);
        let torn = std::fs::read_to_string(&events).unwrap() + "{\"type\":\"del";
        std::fs::write(&events, torn).unwrap();
        api = Api::start(&scratch, &model, &[]);
    }
    let events = api.events(&id, &[]);
    assert_eq!(
        events
            .iter()
            .filter(|it| it.data["type"] == "started")
            .count(),
        3
    );
    assert_eq!(events.last().unwrap().data["status"], "killed");
    assert_eq!(api.resume(&id, json!({})).result()["status"], "answered");
    api.stop(Signal::SIGTERM).warns("killed 3 times");
}
