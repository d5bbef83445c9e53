//! What a run is given: its task, stdin, the workspace and its settings.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Stdio;
use std::time::Duration;

use super::*;

fn piped(scratch: &Scratch, model: &Server, args: &[&str], delay: u64, input: &[u8]) -> Ran {
    let mut child = scratch
        .against(model, args)
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    std::thread::sleep(Duration::from_millis(delay));
    child.stdin.take().unwrap().write_all(input).unwrap();
    Ran::after(child)
}

#[test]
fn stdin_is_the_task_or_its_context() {
    let (scratch, model) = (Scratch::new(), Server::script([done()]));
    piped(
        &scratch,
        &model,
        &["-"],
        0,
        "\u{feff}count the sheep\r\n".as_bytes(),
    )
    .exits(0);
    assert!(
        model.requests()[0]
            .last_message()
            .ends_with("Task: count the sheep")
    );
    piped(&scratch, &model, &["count them"], 0, b"one, two\n")
        .exits(0)
        .warns("9 bytes");
    assert_has(
        &model.requests()[1].last_message(),
        "<stdin>\none, two\n</stdin>",
    );
}

#[test]
fn slow_input_is_waited_for() {
    let (scratch, model) = (Scratch::new(), Server::script([done()]));
    piped(&scratch, &model, &["count them"], 2_500, b"late sheep").exits(0);
    assert_has(&model.requests()[0].last_message(), "late sheep");
}

#[test]
fn a_silent_pipe_is_an_error_that_names_both_flags() {
    let (scratch, model) = (Scratch::new(), Server::script([done()]));
    let idle = |args: &[&str]| {
        let mut child = scratch
            .against(&model, args)
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        let _open = child.stdin.take();
        Ran::after(child)
    };
    idle(&["go"])
        .exits(2)
        .warns("waiting for stdin")
        .warns("pass --stdin")
        .warns("--no-stdin");
    assert!(model.requests().is_empty());
    idle(&["go", "--no-stdin"]).exits(0);
}

#[test]
fn a_file_that_the_caller_is_reading_is_left_alone() {
    let (scratch, model) = (Scratch::new(), Server::script([done()]));
    scratch.write("../list", "one\ntwo\n");
    let mut list = File::open(scratch.outside("list")).unwrap();
    list.read_exact(&mut [0; 4]).unwrap();
    Ran::of(
        scratch
            .against(&model, &["go"])
            .stdin(list.try_clone().unwrap()),
    )
    .exits(0);
    assert_eq!(std::io::read_to_string(list).unwrap(), "two\n");
}

#[test]
fn large_input_goes_to_a_file_that_the_model_can_search() {
    let model = Server::with(|request| match request.index {
        0 => {
            let message = request.last_message();
            let path = message
                .split_once("are in ")
                .unwrap()
                .1
                .split_once(']')
                .unwrap()
                .0;
            Response::shell(format!("grep -c needle {path}"))
        }
        _ => done(),
    });
    let input = [
        "hay\n".repeat(300_000),
        "needle\n".into(),
        "hay\n".repeat(300_000),
    ]
    .concat();
    piped(&Scratch::new(), &model, &["find it"], 0, input.as_bytes()).exits(0);
    assert!(model.requests()[0].body.len() < 20_000);
    assert_has(&results(&model)[0], "exit 0\n1");
}

#[test]
fn the_conversation_opens_with_the_instructions_and_the_files() {
    let scratch = Scratch::new();
    scratch
        .write(".git/HEAD", "")
        .write("AGENTS.md", "\u{feff}Use tabs.\r\nAlways.\r\n");
    scratch
        .write("app/AGENTS.md", "Use spaces here.")
        .write("app/src/main.c", "");
    scratch
        .write("app/.gitignore", "*.o")
        .write("app/main.o", "");
    let (ran, model) = task(&scratch, &["-C", "app"], [done()]);
    ran.exits(0);
    let request = &model.requests()[0];
    let system = request.messages()[0]["content"]
        .as_str()
        .unwrap()
        .to_owned();
    assert!(
        system.find(":\nUse tabs.\nAlways.").unwrap() < system.find("Use spaces here.").unwrap()
    );
    assert_has(&request.last_message(), "src/main.c");
    assert!(!request.last_message().contains("main.o"));
}

#[test]
fn an_outer_folder_that_ignores_everything_hides_no_file() {
    for git in ["../.git/HEAD", ".git/HEAD"] {
        let (scratch, model) = (Scratch::new(), Server::script([done()]));
        scratch
            .write("../.git/HEAD", "")
            .write("../.gitignore", "*\n");
        scratch.write(git, "").write(".gitignore", "*.log\n");
        scratch.write("calc.py", "").write("noise.log", "");
        scratch.run(&model, &["task"]).exits(0);
        assert_has(&model.requests()[0].text(), "Files: .gitignore, calc.py\\n");
    }
}

#[test]
fn instructions_that_link_out_of_the_project_are_not_sent() {
    let scratch = Scratch::new();
    scratch.write("../private", "the user's diary");
    std::os::unix::fs::symlink(scratch.outside("private"), scratch.path("AGENTS.md")).unwrap();
    let (ran, model) = task(&scratch, &[], [done()]);
    ran.exits(0).warns("skipping");
    assert!(!model.requests()[0].text().contains("diary"));
}

#[test]
fn bad_usage_is_exit_2_with_a_hint_and_leaves_no_run() {
    let cases: [(&[&str], &str); 13] = [
        (&[], "there is no task"),
        (&[" \n"], "there is no task"),
        (&["-"], "there is no task"),
        (&["doctr"], "omnius doctor"),
        (&["resum", "x"], "omnius resume"),
        (&["--json", "runs"], "before its flags"),
        (&["fix", "it"], "in quotes"),
        (&["go", "-C", "missing"], "missing"),
        (&["go", "-m", "nobody/x"], "nobody"),
        (&["go", "--check", ""], "a check is empty"),
        (&["go", "--stall-limits", "9,3,1"], "three rising numbers"),
        (&["go", "--protect", "../x"], "--protect"),
        (&["go", "--continue"], "no run to follow up"),
    ];
    let (scratch, model) = (Scratch::new(), Server::script([done()]));
    for (args, cause) in cases {
        let ran = scratch
            .run(&model, args)
            .exits(2)
            .warns(cause)
            .warns("hint:");
        assert_eq!(ran.stdout, "");
    }
    assert!(model.requests().is_empty());
    assert_eq!(
        scratch.run(&model, &["runs", "--json"]).json()["runs"],
        json!([])
    );
    scratch.run(&model, &["run", "doctr"]).exits(0);
}

#[test]
fn a_bad_config_or_state_folder_is_exit_2() {
    let (scratch, model) = (Scratch::new(), Server::script([done()]));
    scratch.write("../file", "");
    let mut command = scratch.against(&model, &["go"]);
    Ran::of(command.env("OMNIUS_STATE_DIR", scratch.outside("file/state")))
        .exits(2)
        .warns("OMNIUS_STATE_DIR");
    for (config, cause) in [
        ("max_turns = ", "config.toml"),
        ("chek = ['true']", "`check`"),
    ] {
        scratch.write(".omnius/config.toml", config);
        scratch.run(&model, &["go"]).exits(2).warns(cause);
    }
    assert!(model.requests().is_empty());
}

#[test]
fn an_unreachable_server_is_exit_6_with_a_hint() {
    let url = Server::script([done()]).base_url();
    let args = [
        "go",
        "-m",
        "openai-compatible/x",
        "--base-url",
        &url,
        "--retries",
        "0",
    ];
    Ran::of(&mut Scratch::new().command(&args))
        .exits(6)
        .warns("hint:");
}

#[test]
fn a_check_from_the_project_stops_the_run_until_it_is_trusted() {
    let (scratch, model) = (Scratch::new(), Server::script([done()]));
    scratch.write(
        ".omnius/config.toml",
        "\u{feff}check = ['touch marker']\r\n",
    );
    scratch.run(&model, &["go"]).exits(2).warns("omnius trust");
    assert!(!scratch.path("marker").exists());
    scratch.run(&model, &["trust"]).exits(0);
    assert_eq!(
        scratch.run(&model, &["go", "--json"]).json()["status"],
        "verified"
    );
}

#[test]
fn credentials_in_the_base_url_are_not_journaled() {
    let (scratch, model) = (Scratch::new(), Server::script([done()]));
    let url = model.base_url().replace("://", "://user:hunter2@");
    scratch.run(&model, &["go", "--base-url", &url]).exits(0);
    assert!(
        !std::fs::read_to_string(resuming::journal(&scratch))
            .unwrap()
            .contains("hunter2")
    );
}
