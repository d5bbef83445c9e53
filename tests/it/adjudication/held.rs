//! Each way in which a case ends without a verdict.

use super::Role::{Judge, Planner, Seat};
use super::*;

#[track_caller]
fn held(server: &Server, case: &Value, why: &str) -> Heard {
    let heard = hear(server, case, 7);
    let result = &heard.result;
    assert_eq!(
        (&result["status"], &result["held"]),
        (&json!("held"), &json!(why))
    );
    assert!(result["outcome"].is_null() && result["reasoning"].is_null());
    heard
}

#[track_caller]
fn inadmissible(case: &Value, code: &str, field: &str) {
    let server = agreeing();
    let heard = held(&server, case, "inadmissible");
    assert_eq!(roles(&server), []);
    let fault = &heard.receipt["admission"][0];
    assert_eq!(
        (&fault["code"], &fault["field"]),
        (&json!(code), &json!(field)),
        "{}",
        heard.ran.stderr
    );
    heard.ran.warns(&format!("held: {field} "));
}

#[track_caller]
fn inadmissible_with(name: &str, value: Value, code: &str, field: &str) {
    inadmissible(&with(case(), name, value), code, field);
}

#[test]
fn a_blank_question_is_held() {
    inadmissible_with("question", json!(" "), "missing", "question");
    inadmissible(&json!({}), "missing", "question");
}

#[test]
fn fewer_than_two_distinct_outcomes_are_held() {
    inadmissible_with("outcomes", json!(["keep"]), "too_few_outcomes", "outcomes");
    inadmissible_with(
        "outcomes",
        json!(["keep", " Keep"]),
        "duplicate_outcome",
        "outcomes[1]",
    );
    inadmissible_with("outcomes", json!(["keep", ""]), "missing", "outcomes[1]");
}

#[test]
fn an_outcome_that_collides_with_insufficient_evidence_is_held() {
    for twin in [
        "insufficient_evidence",
        "Insufficient Evidence",
        "insufficient-evidence",
    ] {
        inadmissible_with(
            "outcomes",
            json!(["a", "b", twin]),
            "reserved_outcome",
            "outcomes[2]",
        );
    }
}

#[test]
fn no_evidence_is_held() {
    inadmissible_with("evidence", json!([]), "no_evidence", "evidence");
    inadmissible_with(
        "evidence",
        json!([{"id": "E1", "content": "\n"}]),
        "unreadable",
        "evidence",
    );
}

#[test]
fn duplicate_unknown_and_blank_ids_are_held() {
    let item = |id| json!({"id": id, "content": "text"});
    inadmissible_with(
        "evidence",
        json!([item("E1"), item("E1")]),
        "duplicate_id",
        "evidence[1].id",
    );
    inadmissible_with(
        "evidence",
        json!([item("E\n1")]),
        "invalid_id",
        "evidence[0].id",
    );
    let argument = |id, outcome, cited| json!([{"id": id, "outcome": outcome, "content": "so", "evidence_ids": [cited]}]);
    inadmissible_with(
        "arguments",
        argument("E1", "keep", "E1"),
        "duplicate_id",
        "arguments[0].id",
    );
    inadmissible_with(
        "arguments",
        argument("A1", "keep", "E9"),
        "unknown_id",
        "arguments[0].evidence_ids[0]",
    );
    inadmissible_with(
        "arguments",
        argument("A1", "sell", "E1"),
        "unknown_outcome",
        "arguments[0].outcome",
    );
}

#[test]
fn an_impossible_quorum_or_panel_is_held() {
    inadmissible_with("quorum", json!(4), "impossible_quorum", "quorum");
    inadmissible_with("quorum", json!(0), "impossible_quorum", "quorum");
    inadmissible_with("constituents", json!(0), "wrong_seat_count", "constituents");
    inadmissible_with(
        "constituents",
        json!(4_000_000_000_u32),
        "over_limit",
        "constituents",
    );
}

#[test]
fn the_callers_unfit_assignments_are_held() {
    let all = ["E1", "E2", "E3"].as_slice();
    inadmissible_with(
        "constituents",
        seats(&[all, &["E9"]]),
        "unknown_id",
        "constituents[1].evidence_ids[0]",
    );
    inadmissible_with(
        "constituents",
        seats(&[all, &[]]),
        "no_evidence",
        "constituents[1].evidence_ids",
    );
    inadmissible_with(
        "constituents",
        seats(&[&["E1"], &["E2"]]),
        "uncovered_evidence",
        "evidence[2]",
    );
    let seat = &seats(&[all])[0];
    inadmissible_with(
        "constituents",
        json!([seat, seat]),
        "duplicate_assignment",
        "constituents[1]",
    );
    let unknown = with(seat.clone(), "model", json!("no-such-provider/model"));
    inadmissible_with(
        "constituents",
        json!([unknown]),
        "model_unusable",
        "constituents[0].model",
    );
}

#[test]
fn evidence_that_the_host_cannot_supply_is_held() {
    let program = env!("CARGO_BIN_EXE_omnius");
    for path in ["missing.txt", ".", program] {
        inadmissible_with(
            "evidence",
            json!([{"path": path}]),
            "unreadable",
            "evidence[0].path",
        );
    }
    inadmissible_with(
        "evidence",
        json!([{"id": "r3"}]),
        "unreadable",
        "evidence[0]",
    );
    inadmissible_with(
        "evidence",
        json!([{"path": "case.json", "content": "x"}]),
        "ambiguous_source",
        "evidence[0]",
    );
}

#[test]
fn a_record_too_big_for_the_model_is_held_before_any_call() {
    let server = agreeing();
    let case = with(
        case(),
        "evidence",
        json!([{"content": "word ".repeat(4000)}]),
    );
    let heard = hear_in(
        Scratch::new(),
        &server,
        &case,
        &["--context-size", "4096"],
        7,
    );
    assert_eq!(heard.receipt["admission"][0]["code"], "too_big_for_model");
    assert_eq!(roles(&server), []);
    heard.ran.warns("takes 4096");
    inadmissible_with(
        "evidence",
        json!([{"content": "x".repeat(3 << 20)}]),
        "over_limit",
        "evidence[0]",
    );
}

#[test]
fn too_many_items_are_held_before_any_file_is_opened() {
    let items = vec![json!({"path": "missing.log"}); 501];
    inadmissible_with("evidence", json!(items), "over_limit", "evidence");
}

#[test]
fn a_record_that_the_provider_finds_too_big_is_held() {
    let error = json!({"error": {"code": "context_length_exceeded", "message": "This model's maximum context length is 64 tokens."}});
    let server = panel(move |_, _| Some(Response::status(400, &error)));
    held(&server, &case(), "too_big_for_model");
}

#[test]
fn a_plan_that_is_unfit_twice_is_held() {
    let seat = &seats(&[&["E1", "E2", "E3"]])[0];
    for (plan, code) in [
        (seats(&[&["E1"], &["E2"], &["E2"]]), "uncovered_evidence"),
        (seats(&[&["E1"], &["E2"], &["E3", "E9"]]), "unknown_id"),
        (seats(&[&["E1"], &["E2", "E3"]]), "wrong_seat_count"),
        (json!([seat, seat, seat]), "duplicate_assignment"),
    ] {
        let server = panel(move |_, _| Some(says(&json!({"assignments": plan}))));
        let heard = held(&server, &case(), "invalid_plan");
        assert_eq!(roles(&server), [Planner, Planner]);
        assert_eq!(heard.receipt["failures"][1]["faults"][0]["code"], code);
    }
}

#[test]
fn no_invalid_finding_counts_and_without_a_quorum_there_is_no_judge() {
    let valid = || finding("E1", "-5 ms", "keep");
    let twice =
        r#"{"citations":[],"reasoning":"so","outcome":"keep","outcome":"insufficient_evidence"}"#;
    for (reply, code) in [
        (
            says(&finding("E2", "Two replicas", "keep")),
            "unassigned_evidence",
        ),
        (
            says(&finding("E1", "Two replicas", "keep")),
            "quote_not_found",
        ),
        (says(&finding("E1", " ", "keep")), "quote_not_found"),
        (says(&with(valid(), "citations", json!([]))), "no_citation"),
        (
            says(&with(valid(), "outcome", json!("Keep"))),
            "unknown_outcome",
        ),
        (says(&with(valid(), "outcome", json!(null))), "wrong_type"),
        (
            says(&with(valid(), "confidence", json!(1))),
            "unknown_field",
        ),
        (
            says(&json!({"citations": [], "reasoning": "so"})),
            "missing",
        ),
        (Response::text("keep"), "not_json"),
        (Response::text(twice), "not_json"),
        (Response::call("shell", valid()), "tool_call"),
    ] {
        let server = panel(move |role, _| (role == Seat(1)).then(|| reply.clone()));
        let heard = held(&server, &with(assigned(), "quorum", json!(3)), "no_quorum");
        assert_eq!(roles(&server), [Seat(1), Seat(1), Seat(2), Seat(3)]);
        assert_eq!(heard.receipt["failures"][0]["faults"][0]["code"], code);
        assert!(heard.receipt["seats"][0]["finding"].is_null());
    }
}

#[test]
fn quorum_is_a_majority_of_the_seats_appointed_and_not_of_those_that_answer() {
    let server = panel(|role, _| (role != Seat(1)).then(|| Response::text("no comment")));
    let heard = held(&server, &assigned(), "no_quorum");
    assert_eq!(
        heard.receipt["quorum"],
        json!({"appointed": 3, "required": 2, "valid": 1, "met": false})
    );
}

#[test]
fn an_invalid_ruling_is_held_though_the_seats_agree() {
    let server = panel(|role, _| (role == Judge).then(|| says(&finding("E1", "was 5 ms", "keep"))));
    held(&server, &assigned(), "invalid_ruling");
}

#[test]
fn a_ruling_that_is_cut_off_is_held() {
    use crate::support::server::{delta, finished};
    let cut = Response::events([
        delta(json!({"content": "{\"citations\":[MARKER"})),
        finished("length"),
    ]);
    let server = panel(move |role, _| (role == Judge).then(|| cut.clone()));
    let heard = held(&server, &assigned(), "invalid_ruling");
    assert_nowhere_on_disk(&heard.scratch, "MARKER");
}

#[test]
fn a_ruling_that_no_finding_supports_is_held_and_not_asked_again() {
    let server = panel(|role, request| (role == Judge).then(|| says(&honest(request, "replace"))));
    let heard = held(&server, &assigned(), "unsupported_ruling");
    assert_eq!(roles(&server), [Seat(1), Seat(2), Seat(3), Judge]);
    let text = heard
        .scratch
        .run(&server, &["adjudicate", "case.json", "-q"])
        .exits(7);
    assert_eq!(text.warns("no valid finding supports").stdout, "");
}

#[test]
fn a_provider_that_fails_any_stage_is_exit_6_with_a_receipt() {
    for stage in [vec![Planner], vec![Seat(1), Seat(2)], vec![Judge]] {
        let refusal = Response::status(401, json!({"error": {"message": "bad key"}}));
        let server = panel(move |role, _| stage.contains(&role).then(|| refusal.clone()));
        let heard = hear(&server, &case(), 6);
        assert_eq!(heard.result["status"], "provider_error");
        assert!(heard.result["outcome"].is_null());
        heard.ran.warns("bad key");
    }
}

#[test]
fn a_lost_seat_does_not_stop_a_panel_that_has_its_quorum() {
    let server = panel(|role, _| (role == Seat(3)).then(|| Response::status(401, "{}")));
    let heard = hear(&server, &assigned(), 0);
    assert_eq!(
        heard.receipt["failures"][0]["faults"][0]["code"],
        "provider_error"
    );
}
