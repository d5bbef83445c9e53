//! Going round in circles ends in a pause, and honest work does not.

use super::*;

/// A model that gives `reply(turn)` for so many turns, and then answers.
fn working(turns: usize, reply: impl Fn(usize) -> Response + Send + Sync + 'static) -> Server {
    Server::with(move |request| {
        if request.index < turns {
            reply(request.index)
        } else {
            done()
        }
    })
}

#[track_caller]
fn is_paused_within_12(
    flags: &[&str],
    reply: impl Fn(usize) -> Response + Send + Sync + 'static,
) -> Server {
    let (scratch, model) = (Scratch::new(), working(100, reply));
    scratch.write("a", "1").write("b", "2");
    let ran = scratch
        .run(&model, &[&["go", "--json"], flags].concat())
        .exits(5);
    assert_eq!(
        (&ran.json()["reason"]["kind"], &ran.json()["answer"]),
        (&json!("no_delta"), &Value::Null)
    );
    assert!(
        model.requests().len() <= 12,
        "{} turns",
        model.requests().len()
    );
    model
}

#[test]
fn scenario_06_activity_without_a_delta_becomes_a_stall() {
    let model = is_paused_within_12(&[], |_| {
        Response::shell("echo $RANDOM; date +%N; ./nothing")
    });
    let notes: Vec<String> = model.requests().iter().map(|r| r.last_message()).collect();
    let first = |part: &str| {
        notes
            .iter()
            .position(|note| note.contains(part))
            .expect(part)
    };
    assert!(first("repeating yourself") < first("different action"));
    assert!(first("different action") < first("refused"));
}

#[test]
fn alternating_or_respaced_actions_are_paused() {
    is_paused_within_12(&[], |n| {
        Response::call("read", json!({"path": (["a", "b"][n % 2])}))
    });
    is_paused_within_12(&[], |n| write("a", ["x", "y"][n % 2]));
    is_paused_within_12(&[], |n| {
        Response::shell(format!("ls{}-l", " ".repeat(n + 1)))
    });
    is_paused_within_12(&[], |n| {
        Response::call("objective", json!({"unknowns": [format!("thought {n}")]}))
    });
    is_paused_within_12(&["--check", "date; false"], |n| {
        Response::text(format!("Done, take {n}."))
    });
}

#[test]
fn scenario_05_unrelated_edits_are_not_progress_on_a_check_that_fails_the_same_way() {
    is_paused_within_12(
        &["--check", "echo wrong in 0.$RANDOM s; false"],
        |n| match n % 2 {
            0 => write(&format!("note{n}"), "x"),
            _ => done(),
        },
    );
}

#[test]
fn attempts_at_one_file_that_all_fail_until_alike_are_paused() {
    is_paused_within_12(&["--until", "echo wrong; false"], |n| {
        write("a", &format!("attempt {n}"))
    });
    let model = working(20, |n| write("a", &n.to_string()));
    Scratch::new()
        .run(&model, &["go", "--until", "cat a; grep -qx 19 a"])
        .exits(0);
}

#[test]
fn sixty_distinct_edits_reads_or_moves_are_work() {
    let steps: [fn(usize) -> Response; 3] = [
        |n| write("same", &format!("version {n}")),
        |n| Response::call("read", json!({"path": format!("f{n}")})),
        |n| Response::shell(format!("mv f{n} g{n}")),
    ];
    for step in steps {
        let (scratch, model) = (Scratch::new(), working(60, step));
        (0..60).for_each(|n| _ = scratch.write(&format!("f{n}"), "x"));
        scratch.run(&model, &["go", "--check", "true"]).exits(0);
        assert!(
            !model
                .requests()
                .last()
                .unwrap()
                .text()
                .contains("repeating")
        );
    }
}

#[test]
fn sixty_edits_under_an_until_that_fails_throughout_are_work() {
    let model = working(60, |n| write(&format!("f{n}"), "x"));
    Scratch::new()
        .run(&model, &["go", "--until", "test -e f59"])
        .exits(0);
}

#[test]
fn twenty_rounds_of_edit_and_test_with_changing_failures_are_work() {
    let scratch = Scratch::new();
    scratch.script(
        "test.sh",
        "echo $(cat left) tests failed; test $(cat left) = 0",
    );
    let model = working(40, |n| match n % 2 {
        0 => write("left", &(19 - n / 2).to_string()),
        _ => Response::shell("./test.sh"),
    });
    scratch
        .run(&model, &["go", "--check", "./test.sh"])
        .exits(0);
}

#[test]
fn a_poll_that_waits_is_not_a_stall() {
    let model = working(15, |_| Response::shell("sleep 0.06; test -e ready"));
    Scratch::new().run(&model, &["go"]).exits(0);
}

#[test]
fn the_ladder_can_be_set() {
    let (ran, model) = task(
        &Scratch::new(),
        &["--stall-limits", "5,10,20"],
        [Response::shell("ls")],
    );
    ran.exits(5);
    assert_eq!(model.requests().len(), 21);
}

#[test]
fn scenario_09_a_bound_offers_to_go_on_and_authors_no_answer() {
    for (bound, kind) in [
        (["--max-turns", "2"], "max_turns"),
        (["--max-tokens", "200"], "max_tokens"),
    ] {
        let (scratch, model) = (Scratch::new(), working(3, |n| write(&format!("f{n}"), "")));
        let args = [&["go", "--check", "test -e f2"], &bound[..]].concat();
        let ran = scratch
            .run(&model, &args)
            .exits(5)
            .warns("open: test -e f2")
            .warns("omnius resume");
        assert_eq!((ran.stdout.as_str(), model.requests().len()), ("", 2));
        let listed = scratch.run(&model, &["runs", "--json"]);
        let id = column(&listed, "runs", "run_id")[0]
            .as_str()
            .unwrap()
            .to_owned();
        assert_eq!(
            scratch.run(&model, &["runs", &id, "--json"]).json()["result"]["reason"]["kind"],
            kind
        );
        let resumed = scratch.run(&model, &["resume", &id, "--json"]).exits(0);
        assert_eq!(resumed.json()["changed_files"], json!(["f0", "f1", "f2"]));
    }
}

#[test]
fn a_search_that_finds_nothing_between_edits_is_not_a_stall() {
    let model = working(30, |n| match n % 2 {
        0 => write(&format!("f{n}"), "x"),
        _ => Response::shell("grep -r TODO ."),
    });
    Scratch::new()
        .run(&model, &["go", "--check", "true"])
        .exits(0);
}

#[test]
fn a_key_that_needs_the_same_repair_each_time_is_not_a_stall() {
    let scratch = Scratch::new();
    for _ in 0..8 {
        scratch.write("f", "0");
        task(
            &scratch,
            &["--key", "k", "--check", "grep -q 1 f"],
            [write("f", "1"), done()],
        )
        .0
        .exits(0);
    }
}
