//! Every elevation program here is a stand-in that grants nothing.

use std::os::unix::process::CommandExt;

use nix::sys::signal::Signal;

use super::machines::Machine;
use super::*;
use crate::support::scratch::{eventually, is_running};

const GRANTS: &str =
    r#"printf "%s\n" "$1" >> "$HOME/asked"; while [ "${1#-}" != "$1" ]; do shift; done; exec "$@""#;
const ALLOWED: [&str; 3] = ["task", "--allow-elevation", "--json"];

fn elevated(command: &str, seconds: f64) -> Response {
    Response::call(
        "shell",
        json!({"command": command, "elevate": true, "timeout_seconds": seconds}),
    )
}

/// With no terminal, whatever the tests were started from.
fn unattended(scratch: &Scratch, model: &Server, args: &[&str]) -> Command {
    let mut command = scratch.against(model, args);
    // SAFETY: the closure makes one system call.
    unsafe { command.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) };
    command
}

fn with_sudo(body: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch
        .script("../bin/sudo", body)
        .script("../bin/pkexec", "exit 126");
    scratch
}

#[test]
fn elevation_is_a_typed_blocker_until_it_is_allowed() {
    let (scratch, step) = (
        with_sudo(GRANTS),
        elevated("echo $PWD > ~/made; echo out", 20.0),
    );
    let model = model([step.clone(), Response::text("Sorry."), step]);
    let ran = Ran::of(&mut unattended(&scratch, &model, &["task", "--json"])).exits(4);
    assert_eq!(
        ran.warns("--allow-elevation").json()["reason"]["kind"],
        "needs_privilege"
    );
    assert_eq!(scratch.read("../home/asked"), "");

    let resume = ["resume", "--last", "--allow-elevation", "-q"];
    Ran::of(&mut unattended(&scratch, &model, &resume))
        .exits(0)
        .warns("as root: echo");
    assert_eq!(results(&model)[1], "[r2] exit 0\nout");
    assert_eq!(scratch.read("../home/asked"), "-n\n");
    has(&scratch.read("../home/made"), "/work");
}

#[test]
fn scenario_13_remote_permission_denied_never_asks_for_privilege() {
    let scratch = with_sudo(GRANTS);
    scratch.script(
        "../bin/ssh",
        "echo 'Permission denied (publickey). sudo: authentication failure' >&2; exit 255",
    );
    let blocked = Response::call(
        "blocked",
        json!({"reason": "no login", "evidence_ids": ["r1"]}),
    );
    let model = model([Response::shell("ssh host.invalid true"), blocked]);
    let ran = scratch
        .run(&model, &[&ALLOWED[..], &["--network"]].concat())
        .exits(4);
    assert_eq!(ran.json()["reason"]["kind"], "reported");
    assert_eq!(scratch.read("../home/asked"), "");
}

#[test]
fn hosts_own_permission_error_is_a_need_for_privilege() {
    let edit = Response::call("edit", json!({"path": "locked", "old": "a", "new": "b"}));
    for step in [read("locked"), write("locked", "b"), edit] {
        let scratch = Scratch::new();
        sh(&scratch, "echo a > locked; chmod 0 locked");
        let ran = Machine::Unprivileged.run(&scratch, &model([step]), &["task", "--json"]);
        assert_eq!(ran.exits(4).json()["reason"]["kind"], "needs_privilege");
    }
}

#[test]
fn refused_password_differs_from_a_command_that_fails() {
    let run = |sudo: &str| {
        let step =
            json!({"command": "exit 1", "elevate": true, "effect": {"kind": "k", "target": "t"}});
        let (scratch, model) = (with_sudo(sudo), model([Response::call("shell", step)]));
        let report = Ran::of(&mut unattended(&scratch, &model, &ALLOWED)).json();
        json!([report["reason"]["kind"], report["effects"][0]["state"]])
    };
    assert_eq!(run("exit 1"), json!(["needs_privilege", "absent"]));
    assert_eq!(run(GRANTS), json!(["effect_unknown", "unknown"]));
}

#[test]
fn prompt_that_nobody_answers_times_out_even_if_it_ignores_term() {
    let scratch = with_sudo("trap '' TERM; echo $$ > pid; while :; do sleep 1; done");
    let ran = Ran::of(&mut unattended(
        &scratch,
        &model([elevated("true", 1.0)]),
        &ALLOWED,
    ))
    .exits(4);
    assert_eq!(
        ran.warns("timed out").json()["reason"]["kind"],
        "needs_privilege"
    );
    assert!(!is_running(&scratch.read("pid")));
}

#[test]
fn pending_elevation_can_be_aborted_and_obeys_the_deadline() {
    let scratch = with_sudo("echo $$ > pid; exec sleep 60");
    let model = Server::script([elevated("true", 60.0)]);
    let child = unattended(&scratch, &model, &ALLOWED).spawn().unwrap();
    eventually("sudo waits", || scratch.read("pid").ends_with('\n'));
    Ran::signalled(child, Signal::SIGINT).exits(130);
    assert!(!is_running(&scratch.read("pid")));
    Ran::of(&mut unattended(
        &scratch,
        &model,
        &["resume", "--last", "--max-time=1s"],
    ))
    .exits(5);
    assert!(!is_running(&scratch.read("pid")));
}

#[test]
fn elevated_child_that_ignores_term_ends_with_no_signal_from_omnius() {
    let scratch = with_sudo(GRANTS);
    let model = model([elevated("trap '' TERM; echo $$ > pid; sleep 60", 60.0)]);
    let child = unattended(&scratch, &model, &ALLOWED).spawn().unwrap();
    eventually("the command runs", || scratch.read("pid").ends_with('\n'));
    Ran::signalled(child, Signal::SIGKILL);
    eventually("the command ends", || !is_running(&scratch.read("pid")));
}

#[test]
fn desktop_without_a_terminal_gets_a_dialog() {
    let scratch = with_sudo(GRANTS);
    scratch.script("../bin/pkexec", GRANTS);
    for variable in ["DISPLAY", "SUDO_ASKPASS"] {
        let model = model([elevated("true", 20.0)]);
        Ran::of(unattended(&scratch, &model, &ALLOWED).env(variable, "stand-in")).exits(0);
    }
    assert_eq!(
        scratch.read("../home/asked"),
        "--disable-internal-agent\n-A\n"
    );
}

#[test]
fn password_goes_from_the_terminal_to_sudo_alone() {
    let asks = format!("read -r word </dev/tty; [ \"$word\" = dummy-word ] || exit 1; {GRANTS}");
    let (scratch, model) = (with_sudo(&asks), model([elevated("cat; echo ran", 20.0)]));
    let terminal = nix::pty::openpty(None, None).unwrap();
    let mut command = unattended(&scratch, &model, &[&ALLOWED[..], &["--no-stdin"]].concat());
    let adopt = || {
        // SAFETY: the call takes numbers.
        let adopted = unsafe { nix::libc::ioctl(0, nix::libc::TIOCSCTTY, 0) };
        Ok(nix::errno::Errno::result(adopted).map(drop)?)
    };
    // SAFETY: the closure makes one system call.
    unsafe { command.stdin(terminal.slave).pre_exec(adopt) };
    nix::unistd::write(&terminal.master, b"dummy-word\n").unwrap();
    let ran = Ran::of(&mut command).exits(0);
    assert_eq!(results(&model), ["[r1] exit 0\nran"]);
    lacks(&format!("{ran:?}"), "dummy-word");
}
