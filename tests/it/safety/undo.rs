use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use nix::sys::signal::Signal;

use super::machines::CONFINING;
use super::*;
use crate::support::scratch::eventually;

/// The mode and content of everything in the workspace.
fn contents(scratch: &Scratch) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    let describe = |path: PathBuf| {
        let link = path
            .read_link()
            .map(|it| it.into_os_string().into_encoded_bytes());
        let content = link.or_else(|_| std::fs::read(&path)).unwrap_or_default();
        let mode = path.symlink_metadata().unwrap().mode();
        (path, (mode, content))
    };
    tree(&scratch.path("")).into_iter().map(describe).collect()
}

fn omnius(scratch: &Scratch, args: &[&str]) -> Ran {
    Ran::of(&mut scratch.command(args))
}

fn ask() -> Response {
    Response::call("ask", json!({"question": "go on?"}))
}

#[test]
fn every_kind_of_change_is_put_back_and_the_repository_is_untouched() {
    let havoc = "echo more >> dirty; rm -r old empty link; chmod 700 run; mv moved 'sub dir'; \
        mkdir -p new/deep; echo n > new/deep/$'\\xff'; rm flip; mkdir flip; touch flip/in same; \
        rm -r flop; ln -s /nowhere flop; printf '\\0\\1' > untracked";
    for (machine, with_git) in CONFINING.into_iter().zip([true, false, false]) {
        let scratch = Scratch::new();
        for name in [
            "dirty", "staged", "old/a", "moved", "flip", "flop/a", "same",
        ] {
            scratch.write(name, format!("{name}\r\n"));
        }
        scratch.script("run", "true");
        sh(&scratch, "mkdir empty; ln -s dirty link");
        if with_git {
            repository(&scratch);
            sh(
                &scratch,
                "echo mine >> dirty; echo mine >> staged; git add staged",
            );
        }
        let before = contents(scratch.write("untracked", "u"));
        let model = model([write("staged", "gone"), Response::shell(havoc)]);
        let ran = machine.run(&scratch, &model, &["task", "--json"]).exits(0);
        let changed = "dirty|flip|flip/in|flop|flop/a|link|moved|new/deep/\u{fffd}|old/a|run|staged|sub dir|untracked";
        assert_eq!(
            ran.json()["changed_files"],
            json!(Vec::from_iter(changed.split('|')))
        );

        let undone = machine
            .run(&scratch, &model, &["undo", &run_id(&ran), "--json"])
            .exits(0)
            .json();
        assert_eq!(contents(&scratch), before);
        let saved = Path::new(undone["saved"].as_str().unwrap());
        assert_eq!(std::fs::read(saved.join("staged")).unwrap(), b"gone");
        has(
            &machine
                .run(&scratch, &model, &["undo", "--last"])
                .exits(0)
                .stdout,
            "no file to put back",
        );
    }
}

#[test]
fn diff_is_a_patch_that_redoes_the_run() {
    let scratch = Scratch::new();
    repository(scratch.write("a", "1\n2\n").write("gone", "x\n"));
    scratch.write("a", "1\n2\nmine\n");
    let model = commands(&["sed -i s/1/one/ a; rm gone; printf new > b; chmod +x b; touch c"]);
    let id = run_id(&scratch.run(&model, &["task", "--json"]));
    let after = contents(&scratch);
    omnius(&scratch, &["undo", &id]).exits(0);
    let patch = omnius(&scratch, &["runs", &id, "--diff"]).exits(0).stdout;
    has(&patch, "-1\n+one\n 2\n mine\n");
    sh(scratch.write("../patch", patch), "git apply ../patch");
    assert_eq!(contents(&scratch), after);
}

#[test]
fn diff_redacts_old_and_new_secrets() {
    let scratch = Scratch::new();
    scratch.write(".env", "API_KEY=dummy-old-1234\n");
    let id = run_id(&scratch.run(&commands(&["sed -i s/old/new/ .env"]), &["task", "--json"]));
    let patch = omnius(&scratch, &["runs", &id, "--diff"]).stdout;
    has(&patch, "-API_KEY=[secret:");
    lacks(&patch, "dummy");
}

#[test]
fn later_edits_are_never_overwritten_unasked() {
    let (scratch, model) = (Scratch::new(), commands(&["echo run | tee a b new/c"]));
    scratch
        .write("a", "old")
        .write("b", "old")
        .write("new/d", "");
    scratch.run(&model, &["task"]).exits(0);
    let edited = contents(scratch.write("a", "mine").write("other", "mine"));
    omnius(&scratch, &["undo", "--last"])
        .exits(2)
        .warns("after the run: a\n");
    assert_eq!(contents(&scratch), edited);

    omnius(&scratch, &["undo", "--last", "--keep-edited"]).exits(0);
    assert_eq!([scratch.read("a"), scratch.read("b")], ["mine", "old"]);
    let undone = omnius(&scratch, &["undo", "--last", "--force", "--json"])
        .exits(0)
        .json();
    assert_eq!([scratch.read("a"), scratch.read("other")], ["old", "mine"]);
    assert_eq!(
        scratch.read(&format!("{}/a", undone["saved"].as_str().unwrap())),
        "mine"
    );
}

#[test]
fn link_that_replaced_a_folder_since_is_not_written_through() {
    let (scratch, model) = (Scratch::new(), commands(&["rm d/a"]));
    scratch.write("d/a", "a").run(&model, &["task"]).exits(0);
    sh(&scratch, "rmdir d; ln -s ../home d");
    has(
        &omnius(&scratch, &["undo", "--last"]).exits(1).stdout,
        "failed on d/a",
    );
    assert!(!scratch.outside("home/a").exists());
}

#[test]
fn what_changed_while_the_run_was_suspended_is_the_users() {
    let scratch = Scratch::new();
    for name in ["twice", "users", "both"] {
        scratch.write(name, "0\n");
    }
    let append = Response::shell("echo run | tee -a twice both");
    let model = model([append.clone(), ask(), append]);
    scratch.run(&model, &["task"]).exits(3);
    sh(&scratch, "echo mine | tee -a users both added");
    let ran = scratch
        .run(&model, &["resume", "--last", "yes", "--json"])
        .exits(0);
    assert_eq!(ran.json()["changed_files"], json!(["both", "twice"]));
    let undone = omnius(&scratch, &["undo", "--last", "--json"])
        .exits(0)
        .json();
    let left = ["twice", "users", "both", "added"].map(|name| scratch.read(name));
    assert_eq!(left, ["0\n", "0\nmine\n", "0\nrun\nmine\n", "mine\n"]);
    assert_eq!(
        undone["not_undone"],
        json!([{"path": "both", "reason": "interleaved"}])
    );
}

#[test]
fn killed_run_is_undone_without_what_the_user_did_afterwards() {
    let scratch = Scratch::new();
    scratch
        .write("a", "old")
        .write("b", "old")
        .write(".gitignore", "*.local")
        .write("c.local", "old");
    let model = model([
        write("c.local", "new"),
        Response::shell("echo new > a; exec sleep 60"),
    ]);
    let child = scratch.against(&model, &["task"]).spawn().unwrap();
    eventually("the command wrote", || scratch.read("a") == "new\n");
    omnius(&scratch, &["undo", "--last"])
        .exits(2)
        .warns("is live");
    Ran::signalled(child, Signal::SIGKILL);
    std::thread::sleep(Duration::from_millis(300));
    omnius(scratch.write("b", "mine"), &["undo", "--last"]).exits(0);
    assert_eq!(
        ["a", "b", "c.local"].map(|name| scratch.read(name)),
        ["old", "mine", "old"]
    );
}

#[test]
fn what_cannot_be_undone_is_listed_and_left() {
    let (scratch, hook) = (Scratch::new(), Server::script([Response::status(200, "")]));
    scratch
        .write(".gitignore", "out/\n*.local\n")
        .write("out/forced", "old");
    for name in [
        "out/a",
        "by-tool.local",
        "by-command.local",
        "moved.local",
        "idle.local",
    ] {
        scratch.write(name, "old");
    }
    repository(&scratch);
    sh(
        &scratch,
        "git add -f out/forced; truncate -s 40M large; sleep 0.05",
    );
    let model = model([
        write("by-tool.local", "new"),
        Response::shell("git commit -qm next; rm .gitignore; mv moved.local moved"),
        Response::shell("echo new | tee out/a out/forced by-command.local large"),
        Response::shell(format!("curl -s -d x {}", hook.url())),
    ]);
    scratch.run(&model, &["task", "--network"]).exits(0);
    let said = omnius(&scratch, &["undo", "--last"]).exits(0).stdout;
    for left in [
        "the effect http.post",
        "out: it is ignored",
        "by-command.local",
        "large: no copy",
        ".git: ",
    ] {
        has(&said, &format!("cannot undo {left}"));
    }
    lacks(&said, "idle.local");
    for name in ["by-tool.local", "out/forced", "idle.local", "moved"] {
        assert_eq!(scratch.read(name), "old", "{name}");
    }
    assert_eq!(scratch.read("out/a"), "new\n");
}

#[test]
fn small_workspace_outlasts_its_repository() {
    let (scratch, model) = (Scratch::new(), commands(&["rm -rf .git a"]));
    repository(scratch.write("a", "old"));
    scratch.run(&model, &["task"]);
    has(
        &omnius(&scratch, &["undo", "--last"]).exits(0).stdout,
        "cannot undo .git: no copy",
    );
    assert_eq!(scratch.read("a"), "old");
}

#[test]
fn large_repository_is_restored_from_git_in_every_index_format() {
    let setups = [
        "git init -q",
        "git init -q; git config index.version 4; git config core.autocrlf true",
        "git init -q --object-format=sha256",
    ];
    for setup in setups {
        let scratch = Scratch::new();
        let content = |n: usize| format!("{n}\r\n{}\r\n", "x".repeat(500));
        (0..2_100)
            .for_each(|n| _ = scratch.write(&format!("sub/d{}/f{n}", n % 30), content(n % 20)));
        sh(
            &scratch,
            &format!("{setup}; sleep 0.05; git add -A; echo mine > sub/d1/f1"),
        );
        let change = "cat ../../state/undo/*/snapshot | wc -c; rm d1/f1 d2/f2; echo new > d3/f3; touch d4/f4";
        let (model, before) = (commands(&[change]), contents(&scratch));
        let ran = scratch
            .run(&model, &["task", "-C", "sub", "--json"])
            .exits(0);
        assert_eq!(
            ran.json()["changed_files"],
            json!(["d1/f1", "d2/f2", "d3/f3"])
        );
        let bytes: usize = results(&model)[0].lines().nth(1).unwrap().parse().unwrap();
        assert!(bytes < 2_100 * 100, "{setup}: what git holds was copied");
        omnius(&scratch, &["undo", &run_id(&ran)]).exits(0);
        assert!(contents(&scratch) == before, "{setup}");
    }
}

#[test]
fn run_that_only_reads_leaves_no_snapshot() {
    for mode in ["--sandbox=read-only", "--sandbox=workspace-write"] {
        let (scratch, model) = (Scratch::new(), model([read("a"), Response::shell("cat a")]));
        scratch
            .write("a", "a")
            .run(&model, &["task", mode])
            .exits(0);
        let left = tree(&scratch.outside("state/undo"));
        assert!(left.iter().all(|it| it.ends_with("undo/live")), "{left:?}");
        has(
            &omnius(&scratch, &["undo", "--last"]).exits(0).stdout,
            "no file",
        );
    }
}

#[test]
fn prune_drops_finished_runs_and_keeps_waiting_ones_and_keys() {
    let scratch = Scratch::new();
    let start = |step: Response, flag: &str| {
        run_id(&scratch.run(&model([step]), &["task", "--json", flag]))
    };
    let finished = start(write("a", "a"), "-q");
    let keyed = start(write("b", "b"), "--key=k");
    let waiting = [start(ask(), "-q"), start(write("c", "c"), "--max-turns=1")];
    let prune = |flag: &str| {
        omnius(&scratch, &["runs", "--prune", "--json", flag])
            .exits(0)
            .json()
    };
    assert_eq!(prune("--older-than=1d")["dropped"], json!([]));
    let pruned = prune("--max-size=0");
    assert_eq!(
        (&pruned["dropped"], &pruned["trimmed"]),
        (&json!([finished]), &json!([keyed]))
    );
    assert_eq!(prune("--older-than=0s")["waiting"], 2);
    waiting
        .iter()
        .for_each(|id| _ = omnius(&scratch, &["runs", id]).exits(0));
    omnius(&scratch, &["undo", &keyed])
        .exits(1)
        .warns("--prune");
    omnius(&scratch, &["undo", &waiting[1]]).exits(0);
    let again = model([]);
    scratch.run(&again, &["task", "--key=k"]).exits(0);
    assert!(again.requests().is_empty() && !scratch.path("c").exists());
}

#[test]
fn an_edit_of_a_file_too_large_for_the_snapshot_is_undone() {
    let scratch = Scratch::new();
    let large = "a line of the log\n".repeat(2_000_000) + "old end\n";
    scratch.write("log", &large);
    let edit = crate::run::edit("log", "old end", "new end");
    let (ran, _) = crate::run::task(
        &scratch,
        &["--check", "tail -n 1 log | grep new"],
        [edit, crate::run::done()],
    );
    assert_eq!(ran.exits(0).json()["changed_files"], json!(["log"]));
    Ran::of(&mut scratch.command(&["undo", "--last"])).exits(0);
    assert!(scratch.read("log") == large);
}

#[test]
fn moved_file_of_which_no_copy_was_kept_is_not_removed() {
    let scratch = Scratch::new();
    sh(
        &scratch,
        "truncate -s 40M large; echo s > small; sleep 0.05",
    );
    let model = commands(&["mv large large.1; mv small small.1"]);
    scratch.run(&model, &["task"]).exits(0);
    let undone = omnius(&scratch, &["undo", "--last", "--json"]).exits(0);
    assert_eq!(undone.json()["removed"], json!(["small.1"]));
    assert_eq!(sh(&scratch, "ls"), "large.1\nsmall\n");
}

#[test]
fn only_a_hard_link_that_was_there_before_is_written_through() {
    let scratch = Scratch::new();
    sh(&scratch, "echo a > a; echo b > b; echo c > c; ln c ../twin");
    let before = contents(&scratch);
    let model = commands(&["ln -f b a; echo more >> c"]);
    scratch.run(&model, &["task"]).exits(0);
    omnius(&scratch, &["undo", "--last"]).exits(0);
    assert_eq!(contents(&scratch), before);
    assert_eq!(scratch.read("../twin"), "c\n");
}

#[test]
fn record_from_before_hard_links_were_noted_still_opens() {
    let scratch = Scratch::new();
    let model = commands(&["echo new > a"]);
    scratch.write("a", "old").run(&model, &["task"]).exits(0);
    sh(
        &scratch,
        "find ../state/undo -name changes | xargs truncate -s -1",
    );
    omnius(&scratch, &["undo", "--last"]).exits(0);
    assert_eq!(scratch.read("a"), "old");
}
