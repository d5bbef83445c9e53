//! Commands: their limits, their output, and that nothing outlives the run.

use nix::sys::signal::Signal;

use super::*;
use crate::support::scratch::{eventually, is_running};

const STUBBORN: &str =
    "echo started; sh -c 'trap \"\" TERM; echo $$ > pid; while :; do sleep 0.1; done' & wait";

#[test]
fn a_child_that_holds_the_pipe_neither_hangs_the_call_nor_outlives_the_run() {
    for start in ["sleep 600", "setsid sleep 600", "env -i setsid sleep 600"] {
        let scratch = Scratch::new();
        let command = format!("{start} & echo $! > pid; echo ok");
        let (ran, model) = task(
            &scratch,
            &["--check", "true"],
            [Response::shell(command), done()],
        );
        ran.exits(0);
        assert_has(&results(&model)[0], "exit 0\nok");
        assert!(!is_running(&scratch.read("pid")), "{start}");
    }
}

#[test]
fn a_timeout_kills_a_child_that_ignores_term_and_keeps_its_output() {
    let scratch = Scratch::new();
    let call = Response::call("shell", json!({"command": STUBBORN, "timeout_seconds": 1}));
    let (ran, model) = task(
        &scratch,
        &[],
        [call, Response::shell("kill -0 $(cat pid)"), done()],
    );
    ran.exits(0);
    assert_has(
        &results(&model)[0],
        "timed out after 1s, and was stopped\nstarted",
    );
    assert_has(&results(&model)[1], "exit 1");
}

#[test]
fn a_signal_stops_the_children_and_leaves_a_run_that_resumes() {
    for (signal, code) in [
        (Signal::SIGINT, 130),
        (Signal::SIGTERM, 143),
        (Signal::SIGHUP, 129),
    ] {
        let (scratch, model) = (
            Scratch::new(),
            Server::script([Response::shell(STUBBORN), done()]),
        );
        let child = scratch.against(&model, &["go", "--json"]).spawn().unwrap();
        eventually("the command starts", || !scratch.read("pid").is_empty());
        assert_eq!(
            Ran::signalled(child, signal).exits(code).json()["status"],
            "interrupted"
        );
        assert!(!is_running(&scratch.read("pid")));
        scratch.run(&model, &["resume", "--last"]).exits(0);
        assert_has(&results(&model)[0], "interrupted, outcome unknown");
    }
}

#[test]
fn max_time_cuts_a_command_a_check_or_a_request_short() {
    let cases = [
        (Response::shell("sleep 600"), "true"),
        (done(), "sleep 600"),
        (done().then_stall(), "true"),
    ];
    for (reply, check) in cases {
        let (ran, _) = task(
            &Scratch::new(),
            &["--max-time", "0.5", "--check", check],
            [reply],
        );
        assert_eq!(ran.exits(5).json()["reason"]["kind"], "max_time");
    }
}

#[test]
fn long_output_keeps_its_ends_and_the_rest_is_in_a_file() {
    let model = Server::with(|request| match request.index {
        0 => Response::shell("seq 200000"),
        1 => {
            let result = request.last_message();
            let path = result
                .split_once("is in ")
                .unwrap()
                .1
                .split_once(']')
                .unwrap()
                .0;
            Response::call(
                "read",
                json!({"path": path, "start_line": 99999, "end_line": 100000}),
            )
        }
        _ => done(),
    });
    Scratch::new().run(&model, &["go"]).exits(0);
    let results = results(&model);
    assert!(
        results[0].len() < 21_000
            && results[0].contains("\n1\n2\n")
            && results[0].ends_with("200000")
    );
    assert!(results[1].ends_with("\n99999\n100000\n"));
}

#[test]
fn a_command_has_no_terminal_no_input_and_no_provider_key() {
    let (scratch, probe) = (
        Scratch::new(),
        "cat; tty; echo key=$OPENAI_API_KEY$OMNIUS_API_KEY.",
    );
    let model = Server::script([Response::shell(probe), done()]);
    let mut command = scratch.against(&model, &["go"]);
    Ran::of(
        command
            .env("OPENAI_API_KEY", "dummy-one")
            .env("OMNIUS_API_KEY", "dummy-two"),
    )
    .exits(0);
    assert_has(&results(&model)[0], "not a tty\nkey=.");
}

#[test]
fn a_background_job_starts_once_and_can_be_polled_and_stopped() {
    let scratch = Scratch::new();
    let command = "echo $$ >> pids; until test -e go; do sleep 0.02; done; echo second; sleep 600";
    let start = || Response::call("shell", json!({"command": command, "background": true}));
    let job = |arguments| Response::call("use", json!({"id": "tool.job", "arguments": arguments}));
    let replies = [
        start(),
        start(),
        write("go", ""),
        job(json!({"job": "r1", "wait_seconds": 1})),
        job(json!({"job": "r1", "stop": true})),
        Response::shell("kill -0 $(cat pids)"),
        done(),
    ];
    let (ran, model) = task(&scratch, &[], replies);
    ran.exits(0);
    assert_eq!(scratch.read("pids").lines().count(), 1);
    let results = results(&model);
    assert_has(&results[1], "running as job r1");
    assert_has(&results[3], "is running\nsecond");
    assert_has(&results[5], "exit 1");
}

#[test]
fn a_kept_job_outlives_the_run_and_is_listed() {
    let scratch = Scratch::new();
    let command = "echo $$ > pid; while test -e pid; do echo tick; sleep 0.05; done";
    let keep = Response::call("shell", json!({"command": command, "keep": true}));
    let ran = task(&scratch, &[], [keep, done()])
        .0
        .exits(0)
        .warns("still running");
    let log = column(&ran, "processes", "log")[0]
        .as_str()
        .unwrap()
        .to_owned();
    let length = || std::fs::metadata(&log).unwrap().len();
    let before = length();
    eventually("it goes on printing", || length() > before + 20);
    assert!(is_running(&scratch.read("pid")));
}

#[test]
fn writes_outside_the_workspace_fail_for_commands_checks_and_file_tools() {
    let scratch = Scratch::new();
    std::os::unix::fs::symlink(scratch.outside("home"), scratch.path("link")).unwrap();
    let replies = [
        Response::shell("touch ../home/a; touch $OMNIUS_STATE_DIR/b"),
        write("link/c", ""),
        Response::shell("touch $TMPDIR/fine inside"),
        done(),
    ];
    let (ran, model) = task(&scratch, &["--check", "! touch ../home/d"], replies);
    ran.exits(0);
    for path in ["home/a", "state/b", "home/c", "home/d"] {
        assert!(!scratch.outside(path).exists(), "{path}");
    }
    assert_has(&results(&model)[2], "exit 0");
    task(
        &scratch,
        &["--add-dir", "../home"],
        [write("link/c", "x"), done()],
    )
    .0
    .exits(0);
    assert_eq!(scratch.read("../home/c"), "x");
}

#[test]
fn elevation_is_a_typed_blocker_and_never_a_prompt() {
    let call = Response::call("shell", json!({"command": "touch ran", "elevate": true}));
    let ran = task(&Scratch::new(), &[], [call, done()]).0.exits(4);
    assert_eq!(ran.json()["reason"]["kind"], "needs_privilege");
}
