//! Stopping a run, lending the terminal, and leaving it as it was.

use std::process::Command;

use nix::sys::signal::Signal;

use super::*;

const STUBBORN: &str = "trap '' TERM INT; echo $$ > pid; while :; do sleep 1; done";

fn stubborn(scratch: &Scratch, model: &Server) -> Pty {
    let mut pty = open(scratch, model, &[]);
    pty.send("wait")
        .until("the command runs", |_| scratch.read("pid").ends_with('\n'));
    pty
}

fn elevated(command: &str) -> Response {
    Response::call("shell", json!({"command": command, "elevate": true}))
}

/// A stand-in for sudo that asks as sudo does, and grants nothing.
fn with_sudo() -> Scratch {
    let scratch = Scratch::new();
    let sudo = r#"trap '' TERM INT; echo $$ > "$HOME/sudo"
        stty -echo </dev/tty; printf 'Password: ' >/dev/tty; read -r word </dev/tty
        stty echo </dev/tty; echo >/dev/tty; [ "$word" = dummy-word ] || exit 1
        trap - TERM INT; shift; exec "$@""#;
    scratch.script("../bin/sudo", sudo);
    scratch
}

/// Waits for the clock in the row that holds `text` to change.
#[track_caller]
fn ticks(pty: &mut Pty, text: &str) {
    let clock = |pty: &Pty| {
        let row = pty.rows().into_iter().rfind(|row| row.contains(text))?;
        row.rsplit(' ')
            .next()?
            .strip_suffix('s')?
            .parse::<u32>()
            .ok()
    };
    let first = clock(pty.until("a clock", |pty| clock(pty).is_some()));
    pty.until("the clock moves", |pty| clock(pty) > first);
}

#[test]
fn escape_and_ctrl_c_stop_a_child_that_ignores_term_and_the_run_can_go_on() {
    for key in [ESC, CTRL_C] {
        let (scratch, model) = (
            Scratch::new(),
            Server::script([Response::shell(STUBBORN), done()]),
        );
        let mut pty = stubborn(&scratch, &model);
        pty.keys("try another way")
            .shows("another way")
            .keys(key)
            .shows("\nstopped ·");
        assert!(!is_running(&scratch.read("pid")));
        pty.send("").shows("answered");
        assert_has(&results(&model)[0], "interrupted");
        assert_has(&heard(&model, 1), "try another way");
    }
}

#[test]
fn a_silent_model_can_be_stopped() {
    let (scratch, model) = (
        Scratch::new(),
        Server::script([Response::text("So").then_stall()]),
    );
    let mut pty = open(&scratch, &model, &[]);
    ticks(pty.send("think").shows("\nSo\n"), "thinking");
    pty.keys(ESC).shows("\nstopped ·").shows("Say how to go on");
}

#[test]
fn scenario_14_a_pending_elevation_freezes_no_input_drawing_timer_or_stop() {
    let (scratch, model) = (
        with_sudo(),
        Server::script([elevated(&format!(
            "echo $$ > pid; sleep 600 # {}",
            "long ".repeat(30)
        ))]),
    );
    let mut pty = open(&scratch, &model, &["--allow-elevation"]);

    // While the prompt waits: the clock runs and Stop works, even if the prompt ignores it.
    pty.send("install it")
        .shows("as root: echo")
        .shows("Password:");
    ticks(&mut pty, "Password:");
    pty.keys("half-typed")
        .keys(CTRL_C)
        .shows("\nstopped ·")
        .shows(IDLE);
    assert!(!is_running(&scratch.read("../home/sudo")));

    // Once it is answered, the session has the keys back while the command runs.
    pty.send("go on").until("it asks again", |pty| {
        pty.text().matches("Password:").count() == 2
    });
    pty.send("dummy-word")
        .shows("Esc stops")
        .keys("still typing")
        .shows("› still typing");
    ticks(pty.resize(120), "sleep 600");
    pty.keys(ESC).shows(IDLE).shows("› still typing");
    pty.until("the command ends", |_| !is_running(&scratch.read("pid")));

    pty.keys(CTRL_C).keys(CTRL_D).exits(0).is_restored();
    let told = model.requests().last().unwrap().text();
    for typed in ["dummy-word", "half-typed"] {
        assert!(!pty.wrote(typed) && !told.contains(typed));
    }
}

#[test]
fn leaving_and_each_signal_end_the_run_and_restore_the_terminal() {
    use Signal::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    let signals = [(SIGINT, 130), (SIGTERM, 143), (SIGHUP, 129), (SIGQUIT, 129)];
    for (signal, code) in signals
        .map(|(it, code)| (Some(it), code))
        .into_iter()
        .chain([(None, 0)])
    {
        let (scratch, model) = (Scratch::new(), Server::script([Response::shell(STUBBORN)]));
        let mut pty = stubborn(&scratch, &model);
        match signal {
            Some(signal) => pty.signal(signal),
            None => pty.keys(CTRL_D),
        };
        pty.exits(code)
            .is_restored()
            .shows("to go on: omnius resume")
            .lacks("Esc stops");
        assert!(!is_running(&scratch.read("pid")));
    }
}

#[test]
fn a_signal_during_a_prompt_for_a_password_brings_the_echo_back() {
    let (scratch, model) = (with_sudo(), Server::script([elevated("true")]));
    let mut pty = open(&scratch, &model, &["--allow-elevation"]);
    pty.send("install it")
        .shows("Password:")
        .signal(Signal::SIGTERM)
        .exits(143)
        .is_restored();
}

#[test]
fn a_terminal_that_hangs_up_leaves_a_run_that_resumes() {
    let (scratch, model) = (
        Scratch::new(),
        Server::script([Response::shell(STUBBORN), done()]),
    );
    stubborn(&scratch, &model).hang_up().exits(129);
    assert!(!is_running(&scratch.read("pid")));
    scratch.run(&model, &["resume", "--last"]).exits(0);
}

#[test]
fn ctrl_z_gives_the_shell_its_terminal_and_fg_brings_the_draft_back() {
    let (scratch, model) = (Scratch::new(), Server::script([done()]));
    let omnius = scratch.against(&model, &[]);
    let mut shell = Command::new("sh");
    shell
        .args(["-mc", r#""$0"; echo at the shell; read -r _; fg"#])
        .arg(omnius.get_program());
    shell.env_clear().envs(
        omnius
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    let mut pty = Pty::spawn(shell.current_dir(scratch.path("")), 80);
    pty.shows(IDLE)
        .keys("a draft\x1a")
        .shows("at the shell")
        .is_restored()
        .lacks("a draft");
    pty.send("")
        .shows("› a draft")
        .send("")
        .shows("answered")
        .keys(CTRL_D)
        .exits(0)
        .is_restored();
}

/// The test runs itself in a terminal, and there aborts at a panic as a release build does.
#[test]
fn a_panic_restores_the_terminal_before_the_process_aborts() {
    const INSIDE: &str = "OMNIUS_TEST_PANIC";
    if std::env::var_os(INSIDE).is_some() {
        // SAFETY: it ends the process with nothing dropped, and leaves no core file.
        std::panic::set_hook(Box::new(|_| unsafe { nix::libc::_exit(134) }));
        let _: omnius::error::Result<()> = omnius::surface::block_on(async {
            let _terminal = omnius::surface::interactive::Terminal::open()?;
            panic!("as planned")
        });
    }
    let mut test = Command::new(std::env::current_exe().unwrap());
    let mut pty = Pty::spawn(
        test.arg("a_panic_restores_the_terminal").env(INSIDE, "1"),
        80,
    );
    assert!(pty.exits(134).is_restored().wrote("\x1b[?2004h"));
}
