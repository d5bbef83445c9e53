//! Runs side by side, full disks and input past its limit. `scripts/stress.py` has the large sizes.

use std::fs::File;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::run::{ask, assert_has, done, post, results, run_id, service, task, write};
use crate::safety::machines::CONFINING;
use crate::support::scratch::{Ran, Scratch, eventually};
use crate::support::server::{Response, Server};

const HEAR: &str =
    "adjudicate --question=ok? --outcome=a --outcome=b --evidence=../log --constituents=1 --json";

/// A model that runs `first`, and then waits in the same command until [`release`].
fn waiting(first: &str) -> Server {
    let wait = "touch $TMPDIR/in; until [ -e ../go ]; do sleep 0.02; done";
    Server::script([Response::shell(format!("{first}; {wait}")), done()])
}

fn start(scratch: &Scratch, mut command: Command) -> Child {
    let piped = command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let child = piped.spawn().unwrap();
    eventually("the command runs", || {
        let mut folders = scratch.outside("tmp").read_dir().unwrap().flatten();
        folders.any(|folder| folder.path().join("in").exists())
    });
    child
}

fn release(scratch: &Scratch, child: Child) -> Ran {
    scratch.write("../go", "");
    Ran::after(child)
}

fn undo(scratch: &Scratch, ran: &Ran, flags: &[&str]) -> Value {
    let id = run_id(ran);
    let args = [&["undo", &id, "--json"], flags].concat();
    Ran::of(&mut scratch.command(&args)).exits(0).json()
}

fn panel(scratch: &Scratch, reasoning: &str) -> Server {
    scratch.write("../log", "it passed");
    let citation = json!({"evidence_id": "E1", "quote": "passed"});
    let finding = json!({"citations": [citation], "reasoning": reasoning, "outcome": "a"});
    let plan = json!({"assignments": [{"focus": "all", "evidence_ids": ["E1"]}]});
    Server::with(move |request| {
        let plans = request.json()["response_format"]["json_schema"]["name"] == "plan";
        Response::text(if plans { &plan } else { &finding }.to_string())
    })
}

/// Runs a script in which `small` is a disk of its own, and `room N` leaves it N free pages.
fn on_a_small_disk(scratch: &Scratch, model: &Server, small: &str, script: &str) -> Ran {
    let (omnius, small) = (scratch.against(model, &[]), scratch.outside(small));
    std::fs::create_dir_all(&small).unwrap();
    let prelude = r#"
        omnius() { "$0" "$@"; }
        room() { mount -o remount,nr_blocks=$(($(stat -fc %b-%f "$small") + $1)) "$small"; }
        mount -t tmpfs tmpfs "$small" && echo > "$small/ballast" && cd "$(pwd -P)" || exit 99
    "#;
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount", "bash", "-c"]);
    command
        .arg([prelude, script].concat())
        .arg(omnius.get_program());
    let variables = omnius.get_envs().filter_map(|(name, it)| Some((name, it?)));
    command.env_clear().envs(variables).env("small", small);
    Ran::of(command.current_dir(scratch.path("")))
}

#[test]
fn undo_takes_back_only_what_is_surely_the_runs_own() {
    let scratch = Scratch::new();
    let model = waiting("echo > named; echo > both; sh -c 'touch $(echo unnamed | tr a a)'");
    let slow = start(&scratch, scratch.against(&model, &["task", "--json"]));
    let writes = [write("new/other", "x"), write("both", "x"), done()];
    let other = task(&scratch, &[], writes).0.exits(0);
    let slow = release(&scratch, slow).exits(0);
    assert_eq!(other.json()["changed_files"], json!(["both", "new/other"]));
    let listed = json!(["both", "named", "unnamed"]);
    assert_eq!(slow.json()["changed_files"], listed);

    let undone = undo(&scratch, &slow, &[]);
    let shared = ["both", "unnamed"].map(|path| json!({"path": path, "reason": "shared"}));
    assert_eq!(undone["removed"], json!(["named"]));
    assert_eq!(undone["not_undone"], json!(shared));
    let forced = undo(&scratch, &slow, &["--force"]);
    assert_eq!(forced["removed"], json!(["both", "unnamed"]));
    assert_eq!(forced["not_undone"], json!([]));
    assert_eq!(scratch.read("new/other"), "x");
}

#[test]
fn an_undo_is_not_the_work_of_a_run_that_is_live() {
    let scratch = Scratch::new();
    let first = task(&scratch, &[], [write("first", "x"), done()]).0;
    let model = waiting("sh -c 'touch $(echo own | tr a a)'");
    let slow = start(&scratch, scratch.against(&model, &["task", "--json"]));
    assert_eq!(undo(&scratch, &first, &[])["removed"], json!(["first"]));
    let undone = undo(&scratch, &release(&scratch, slow).exits(0), &[]);
    assert_eq!(undone["removed"], json!(["own"]));
    assert!(!scratch.path("first").exists());
}

#[test]
fn a_killed_run_is_no_company() {
    let (scratch, model) = (Scratch::new(), waiting("echo > a"));
    let mut killed = start(&scratch, scratch.against(&model, &["task"]));
    killed.kill().unwrap();
    killed.wait().unwrap();
    let unnamed = Response::shell("sh -c 'touch $(echo b | tr a a)'");
    let ran = task(&scratch, &[], [unnamed, done()]).0.exits(0);
    assert_eq!(undo(&scratch, &ran, &[])["removed"], json!(["b"]));
}

#[test]
fn a_receipt_written_during_a_command_stays_and_a_forged_one_goes() {
    let forge = "for d in .omnius/*/*/*; do cp $d/receipt.json $d/forged; done";
    for (machine, forges) in CONFINING
        .into_iter()
        .flat_map(|it| [(it, false), (it, true)])
    {
        let scratch = Scratch::new();
        let (panel, then) = (panel(&scratch, "so"), if forges { forge } else { ":" });
        let model = waiting(&format!("trap '{then}' EXIT"));
        let slow = start(&scratch, machine.command(&scratch, &model, &["task"]));
        let args = Vec::from_iter(HEAR.split(' '));
        let heard = machine.run(&scratch, &panel, &args).exits(0).json();
        release(&scratch, slow).exits(if forges { 4 } else { 0 });
        let receipt = heard["receipt"].as_str().unwrap();
        Ran::of(&mut scratch.command(&["verify", receipt])).exits(0);
        assert!(!scratch.path(receipt).with_file_name("forged").exists());
    }
}

#[test]
fn a_slow_listing_does_not_make_a_run_look_live() {
    let scratch = Scratch::new();
    let (_, model) = task(&scratch, &[], [ask("which?"), done()]);
    let only =
        |folder: std::path::PathBuf| folder.read_dir().unwrap().next().unwrap().unwrap().path();
    let journal = File::open(only(only(scratch.outside("state/runs")))).unwrap();
    journal.lock_shared().unwrap();
    let resume = scratch
        .against(&model, &["resume", "--last", "this"])
        .spawn();
    std::thread::sleep(std::time::Duration::from_millis(500));
    drop(journal);
    Ran::after(resume.unwrap()).exits(0);
}

#[test]
fn one_key_taken_by_many_at_once_is_one_run() {
    let (scratch, service) = (Scratch::new(), service());
    let model = Server::script([post(&service, "a=1"), done()]);
    let args = ["task", "--key=k", "--network", "--json"];
    let children = [(); 12].map(|()| scratch.against(&model, &args).spawn().unwrap());
    let (ran, refused): (Vec<_>, Vec<_>) =
        (children.into_iter().map(Ran::after)).partition(|it| it.code == 0);
    assert!(ran.iter().all(|it| run_id(it) == run_id(&ran[0])));
    refused
        .into_iter()
        .for_each(|it| _ = it.exits(2).warns("is live"));
    assert_eq!(service.requests().len(), 1);
}

#[test]
fn a_full_state_folder_is_named_and_the_run_goes_on_later_with_one_post() {
    for pages in 0..5 {
        let (scratch, service) = (Scratch::new(), service());
        let post = post(&service, "a=1");
        let model = Server::with(move |request| match request.tool_results().is_empty() {
            true => post.clone(),
            false => done(),
        });
        let run = "omnius task --key=k --network --json";
        let script = format!("room {pages}; {run}; room 999; {run}");
        let ran = on_a_small_disk(&scratch, &model, "state", &script);
        let ran = ran.warns("No space left");
        let told = ["hint: free some space", "cannot be undone"];
        assert!(told.iter().any(|it| ran.stderr.contains(it)), "{ran:?}");
        assert!([0, 4].contains(&ran.code), "{ran:?}");
        assert!(service.requests().len() <= ran.json()["effects"].as_array().unwrap().len());
    }
}

#[test]
fn undo_says_so_when_there_was_no_room_for_the_snapshot() {
    let scratch = Scratch::new();
    scratch.write("large", "x".repeat(1 << 20));
    let model = Server::script([Response::shell("rm large"), done()]);
    let script = "room 30; omnius task; omnius undo --last";
    let ran = on_a_small_disk(&scratch, &model, "state", script);
    let ran = ran.exits(1).warns("cannot be undone");
    assert_has(&ran.stdout, "could not be recorded");
}

#[test]
fn a_write_to_a_full_workspace_stops_the_run_until_there_is_room() {
    let model = Server::script([write("a", "text"), write("a", "text"), done()]);
    let script = "room 0; omnius task; echo $?; room 9; omnius resume --last && cat a";
    let ran = on_a_small_disk(&Scratch::new(), &model, "work", script);
    let ran = ran.exits(0).warns("hint: free some space");
    assert_eq!(ran.stdout, "1\ndone\ntext");
}

#[test]
fn an_undo_that_ran_out_of_room_can_be_finished() {
    let model = Server::script([Response::shell("rm -f a; echo > a; chmod 444 a"), done()]);
    let script = "seq 9999 > a; omnius task; room 0; omnius undo --last; echo \"exit $?\"
        room 99; omnius undo --last && seq 9999 | cmp a";
    let ran = on_a_small_disk(&Scratch::new(), &model, "work", script);
    assert_has(&ran.exits(0).warns("undo again").stdout, "exit 1");
}

#[test]
fn a_receipt_with_no_room_in_the_workspace_is_kept_in_the_state_folder() {
    let scratch = Scratch::new();
    let script = format!(
        "room 1; omnius {HEAR}; echo $?; find .omnius -name '.receipt*'
        omnius verify ../state/hearings/*.json"
    );
    let ran = on_a_small_disk(&scratch, &panel(&scratch, "so"), "work", &script);
    let ran = ran.exits(0).warns("it is kept at");
    assert!(ran.stdout.starts_with("1\n") && !ran.stdout.contains(".receipt"));
    assert_has(&ran.stdout, "decided");
}

#[test]
fn a_command_that_cannot_start_for_want_of_files_does_not_end_in_an_answer() {
    let (scratch, mut stopped) = (Scratch::new(), 0);
    for most in 8..40 {
        let model = Server::script([Response::shell(format!("echo > {most}")), done()]);
        let script = format!("ulimit -n {most}; omnius task");
        let ran = on_a_small_disk(&scratch, &model, "tmp", &script);
        if ran.code == 0 {
            assert!(scratch.path(&most.to_string()).exists(), "{ran:?}");
            return assert!(stopped > 0);
        }
        stopped += usize::from(ran.stderr.contains("did not start: Too many open files"));
    }
    panic!("no run had files enough");
}

#[test]
fn a_folder_that_could_not_be_opened_is_not_taken_for_empty() {
    let scratch = Scratch::new();
    for most in 10..20 {
        let model = Server::script([write("old", "new"), done()]);
        let script = format!("echo old > old; (ulimit -n {most}; omnius task); omnius undo --last");
        let ran = on_a_small_disk(&scratch, &model, "tmp", &script);
        assert!(scratch.path("old").exists(), "{ran:?}");
    }
}

#[test]
fn deeply_nested_arguments_are_turned_down_and_the_journal_still_opens() {
    let scratch = Scratch::new();
    let deep = (0..124).fold(json!(1), |inner, _| json!([inner]));
    let call = Response::call("read", json!({"path": ".", "a": deep}));
    let (ran, model) = task(&scratch, &[], [call, done()]);
    assert_has(&model.requests()[1].last_message(), "100 levels deep");
    Ran::of(&mut scratch.command(&["runs", &run_id(&ran.exits(0))])).exits(0);
}

#[test]
fn a_reply_past_its_size_is_a_provider_error_whether_in_one_event_or_many() {
    let piece = |megabytes: usize| {
        crate::support::server::delta(json!({"reasoning": "x".repeat(megabytes << 20)}))
    };
    for events in [vec![piece(18)], vec![piece(1); 17]] {
        let reply = Response::events(events).then_stall();
        let (ran, model) = task(&Scratch::new(), &[], [reply]);
        ran.exits(6).warns("more than 16 MiB");
        assert_eq!(model.requests().len(), 1);
    }
}

#[test]
fn a_flood_of_written_calls_is_turned_down() {
    let call = r#"<tool_call>{"name":"read","arguments":{"path":"."}}</tool_call>."#;
    let flood = Response::text(call.repeat(600) + "<tool_call>{ is never read");
    let (_, model) = task(&Scratch::new(), &[], [flood, done()]);
    assert_has(&model.requests()[1].last_message(), "more than 512 calls");
}

#[test]
fn a_command_too_long_to_start_is_not_analysed() {
    let long = "git push;".repeat(15_000);
    let criteria = json!({"criteria": [{"description": "d", "check": long}]});
    let calls = [
        Response::shell(&long),
        Response::call("objective", criteria),
        done(),
    ];
    let (ran, model) = task(&Scratch::new(), &[], calls);
    assert_eq!(ran.exits(0).json()["effects"], json!([]));
    assert_has(&results(&model)[0], "under 128 KiB");
    assert_has(&results(&model)[1], "under 128 KiB");
}

#[test]
fn a_batch_whose_line_never_ends_is_refused() {
    let scratch = Scratch::new();
    let mut batch = scratch.against(&service(), &["adjudicate", "--batch", "-"]);
    let ran = Ran::of(batch.stdin(File::open("/dev/zero").unwrap()));
    ran.exits(2).warns("line 1 is over 256 MiB");
}
