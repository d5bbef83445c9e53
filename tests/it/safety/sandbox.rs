use std::os::unix::fs::{PermissionsExt, symlink};

use super::machines::{CONFINING, Machine, WITH_NAMESPACES};
use super::*;
use crate::doctor::configured;

#[test]
fn refused_write_ends_blocked_and_resumes_with_its_flag() {
    for attempt in [write("a.txt", "a"), Response::shell("touch a.txt")] {
        let scratch = Scratch::new();
        let model = model([attempt.clone(), Response::text("Sorry."), attempt]);
        let ran = scratch.run(&model, &["task", "--sandbox=read-only", "--json"]);
        let ran = ran.exits(4).warns("--sandbox workspace-write");
        assert_eq!(ran.json()["reason"]["evidence"], json!(["r1"]));
        assert!(!scratch.path("a.txt").exists());
        let resume = ["resume", "--last", "--sandbox=workspace-write"];
        scratch.run(&model, &resume).exits(0);
        assert!(scratch.path("a.txt").exists());
    }
}

#[test]
fn each_way_of_writing_outside_is_typed_and_names_the_folder() {
    let attempts = [
        "mkdir -p ../home/new/deep",
        "touch ~/new; echo done",
        "echo x >> ~/new",
        "cd .. && cp work/a home/new",
        "rm ../home/kept",
        "sed -i s/a/b/ $HOME/kept",
        "echo x > link/new",
    ];
    for attempt in attempts
        .map(Response::shell)
        .into_iter()
        .chain([write("link/new", "x")])
    {
        let (scratch, model) = (Scratch::new(), model([attempt]));
        scratch.write("a", "a").write("../home/kept", "a");
        symlink("../home", scratch.path("link")).unwrap();
        let flag = format!("--add-dir {}", scratch.outside("home").display());
        scratch.run(&model, &["task"]).exits(4).warns(&flag);
        assert!(!scratch.outside("home/new").exists());
        assert_eq!(scratch.read("../home/kept"), "a");
    }
}

#[test]
fn output_that_speaks_of_a_denial_is_no_refusal() {
    let model = commands(&["echo 'Read-only file system: Permission denied' >&2; false"]);
    Scratch::new().run(&model, &["task"]).exits(0);
}

#[test]
fn commands_and_checks_write_only_where_they_may() {
    for machine in CONFINING {
        let scratch = Scratch::new();
        scratch
            .write("../extra/x", "")
            .write("../home/.cargo/registry/x", "");
        scratch.write("../home/.cargo/bin/x", "");
        let places = ". $TMPDIR ../extra ~/.cargo/registry ~/.cargo ~/.cargo/bin ~ ../state ..";
        let body =
            format!("for p in {places}; do touch $p/new 2>/dev/null && printf y || printf n; done");
        scratch.script("try", &body);
        let (model, check) = (commands(&["./try > seen"]), "./try > checked");
        let args = ["task", "--add-dir=../extra", "--check", check];
        let ran = machine.run(&scratch, &model, &args).exits(0);
        assert_eq!(scratch.read("seen"), "yyyynnnnn", "{machine:?}");
        assert_eq!(scratch.read("checked"), "yyyynnnnn", "{machine:?}");
        let warned = ran.stderr.contains("denies namespaces");
        assert_eq!(warned, machine == Machine::Container, "{}", ran.stderr);
    }
}

#[test]
fn modes_outside_cannot_be_changed() {
    for machine in WITH_NAMESPACES {
        let (scratch, model) = (Scratch::new(), commands(&["chmod -R 777 ~"]));
        scratch.script("../home/tool", "");
        machine.run(&scratch, &model, &["task"]).exits(4);
        let mode = scratch
            .outside("home/tool")
            .metadata()
            .unwrap()
            .permissions()
            .mode();
        assert_eq!(mode & 0o777, 0o755);
    }
}

#[test]
fn credential_stores_are_unreadable_unless_granted() {
    for machine in CONFINING {
        let scratch = Scratch::new();
        scratch
            .write("../home/.ssh/id", "hush-1")
            .write("../home/.netrc", "hush-2");
        scratch.write("../home/.config/omnius/config.toml", "# hush-3");
        scratch
            .write("../home/.ssh/known_hosts", "hosts")
            .write("../home/notes", "plain");
        symlink("../home/.ssh/id", scratch.path("link")).unwrap();
        let all = "grep -rs '' ~/notes ~/.ssh ~/.netrc ~/.config link; true";
        let steps = [Response::shell(all), read("link"), Response::text("Sorry.")];
        let model = model(
            steps
                .into_iter()
                .chain([read("~/.netrc"), Response::shell(all)]),
        );
        machine
            .run(&scratch, &model, &["task"])
            .exits(4)
            .warns("--allow-read");
        has(&results(&model)[0], "plain");
        lacks(&results(&model).concat(), "hush");

        let grants = [
            "--allow-read=~/.netrc",
            "--allow-read=../home/.ssh/known_hosts",
        ];
        let resume = [&["resume", "--last"], &grants[..]].concat();
        machine.run(&scratch, &model, &resume).exits(0);
        has(&results(&model)[2], "hush-2");
        has(&results(&model)[3], "known_hosts:hosts");
        lacks(&results(&model)[3], "hush-1");
    }
}

#[test]
fn hooks_git_settings_and_project_settings_are_read_only() {
    let attempts = [
        Response::shell("echo 'touch ran' > .git/hooks/pre-commit"),
        Response::shell("git config core.pager less"),
        Response::shell("mkdir -p .omnius && echo 'network = true' > .omnius/config.toml"),
        write(".git/hooks/pre-commit", "touch ran"),
        write(".omnius/config.toml", "network = true"),
    ];
    for (machine, attempt) in CONFINING
        .iter()
        .flat_map(|it| attempts.iter().map(move |a| (it, a)))
    {
        let (scratch, model) = (Scratch::new(), model([attempt.clone()]));
        repository(&scratch);
        let settings = scratch.read(".git/config");
        machine
            .run(&scratch, &model, &["task"])
            .exits(4)
            .warns("--add-dir");
        assert_eq!(scratch.read(".git/config"), settings, "{machine:?}");
        assert!(
            !scratch.path(".git/hooks/pre-commit").exists() && !scratch.path(".omnius").exists()
        );
    }
}

#[test]
fn hooks_can_be_granted_and_a_background_job_cannot_plant_one() {
    let scratch = Scratch::new();
    repository(&scratch);
    let late = "(sleep 0.3; rm -r .git/hooks; mkdir .git/hooks; touch .git/hooks/late up) &";
    let model = commands(&[late, "until [ -e up ]; do sleep 0.05; done"]);
    let before = tree(&scratch.path(".git/hooks")).len();
    Machine::Container
        .run(&scratch, &model, &["task"])
        .warns("put back");
    assert_eq!(tree(&scratch.path(".git/hooks")).len(), before);
    assert!(!scratch.path(".git/hooks/late").exists());

    let model = commands(&["touch .git/hooks/wanted"]);
    scratch
        .run(&model, &["task", "--add-dir=.git/hooks"])
        .exits(0);
    assert!(scratch.path(".git/hooks/wanted").exists());
}

#[test]
fn git_commits_from_the_top_a_subfolder_a_worktree_and_a_submodule() {
    for machine in CONFINING {
        let scratch = Scratch::new();
        repository(scratch.write("sub/a", "a"));
        sh(&scratch, "git worktree add -q ../tree");
        let add = "git -c protocol.file.allow=always submodule -q add ./ 'part #1'";
        sh(&scratch, &format!("{add} && git commit -qm part"));
        sh(
            &scratch,
            "git init -q --separate-git-dir ../apart.git ../apart",
        );
        sh(&scratch, "cd ../apart && git config core.worktree \"$PWD\"");
        for folder in [".", "sub", "../tree", "part #1/sub", "../apart"] {
            let model = commands(&["date +%N > new && git add new && git commit -qm next"]);
            let check = "git log -1 --format=%s | grep next && git diff --quiet HEAD";
            let ran = machine.run(&scratch, &model, &["task", "-C", folder, "--check", check]);
            has(&results(&model)[0], "[r1] exit 0");
            ran.exits(0);
        }
    }
}

#[test]
fn a_git_entry_that_one_run_plants_opens_no_repository_to_the_next() {
    let plants = [
        "echo 'gitdir: ../other/.git' > .git",
        "echo 'gitdir: ../other/.git/worktrees/tree' > .git",
        "ln -s ../other/.git .git",
        "mkdir .git; touch .git/HEAD; echo ../../other/.git > .git/commondir; echo $PWD/.git > .git/gitdir",
    ];
    for plant in plants {
        let scratch = Scratch::new();
        let commit = "git -c user.name=a -c user.email=a@example.com commit -qm a --allow-empty";
        let other = "git init -q ../other && cd ../other";
        sh(
            &scratch,
            &format!("{other} && {commit} && git worktree add -q ../tree"),
        );
        let planter = commands(&[plant]);
        scratch.run(&planter, &["task"]).exits(0);
        has(&results(&planter)[0], "[r1] exit 0");
        let files = ["../other/.git/a", "../other/.git/worktrees/tree/a"];
        let touch = Response::shell(format!("touch {}", files.join(" ")));
        let model = model([touch, write(files[0], "")]);
        scratch.run(&model, &["task"]).exits(4);
        assert!(!files.iter().any(|it| scratch.path(it).exists()), "{plant}");
    }
}

#[test]
fn journals_cannot_be_written_when_the_workspace_holds_them() {
    let run = |machine: Machine| {
        let scratch = Scratch::new();
        let attempt =
            "touch new; rm -rf .local/state; mv .local moved; touch .local/state/omnius/x";
        let model = model([Response::shell(attempt), write(".local/state/omnius/x", "")]);
        let mut command = machine.command(&scratch, &model, &["task", "-C", "../home"]);
        (Ran::of(command.env_remove("OMNIUS_STATE_DIR")), scratch)
    };
    for machine in WITH_NAMESPACES {
        let (ran, scratch) = run(machine);
        ran.exits(4);
        let state = scratch.outside("home/.local/state/omnius");
        assert!(scratch.outside("home/new").exists() && !state.join("x").exists());
        assert_eq!(tree(&state.join("runs")).len(), 2);
    }
    let (ran, scratch) = run(Machine::Container);
    ran.exits(2).warns("OMNIUS_STATE_DIR");
    assert!(!scratch.outside("home/new").exists());
}

#[test]
fn kernel_without_landlock_is_refused_until_the_sandbox_is_waived() {
    let (scratch, model, machine) = (
        Scratch::new(),
        commands(&["touch ~/new"]),
        Machine::NoLandlock,
    );
    machine
        .run(&scratch, &model, &["task"])
        .exits(2)
        .warns("--sandbox none");
    assert!(model.requests().is_empty());
    has(
        &machine.run(&configured(""), &model, &["doctor"]).stdout,
        "no Landlock",
    );
    let model = commands(&["touch ~/new"]);
    machine
        .run(&scratch, &model, &["task", "--sandbox=none"])
        .exits(0);
    assert!(scratch.outside("home/new").exists());
}
