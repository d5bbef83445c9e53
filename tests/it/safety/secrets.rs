use std::os::unix::fs::PermissionsExt;

use super::*;

const KEY: &str = "dummy-Key-0123456789";
const PASSWORD: &str = "dummy\"pass/w0rd";

/// Asserts that the value is in no request, no output and no file of the state but undo's copies,
/// which must be exact.
#[track_caller]
fn is_nowhere(value: &str, scratch: &Scratch, model: &Server, ran: &Ran) {
    let files = tree(&scratch.outside("state")).into_iter();
    let files = files.filter(|file| !file.starts_with(scratch.outside("state/undo")));
    let stored = files.filter_map(|file| std::fs::read(file).ok());
    let stored = stored.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let sent = model.requests().into_iter().map(|request| request.text());
    for text in stored.chain(sent).chain([format!("{ran:?}")]) {
        lacks(&text, value);
    }
}

#[test]
fn children_do_not_inherit_what_looks_secret() {
    let (scratch, model) = (Scratch::new(), commands(&["env > seen"]));
    let mut command = scratch.against(&model, &["task", "--check", "env > checked"]);
    command.envs([
        ("OPENAI_API_KEY", KEY),
        ("DEPLOY_TOKEN", "t"),
        ("DATABASE_URL", "postgres://app:pw@db/app"),
        ("GIT_AUTHOR_NAME", "Ada"),
    ]);
    Ran::of(&mut command).exits(0);
    for seen in [scratch.read("seen"), scratch.read("checked")] {
        has(&seen, "GIT_AUTHOR_NAME=Ada");
        for name in ["OPENAI_API_KEY", "DEPLOY_TOKEN", "DATABASE_URL"] {
            lacks(&seen, name);
        }
    }
}

#[test]
fn passed_variable_works_and_is_redacted_everywhere() {
    let scratch = Scratch::new();
    let model = commands(&[
        "echo ${#DEPLOY_TOKEN} $DEPLOY_TOKEN",
        "printf %s ${DEPLOY_TOKEN:0:9}; sleep 0.05; echo ${DEPLOY_TOKEN:9}",
        "yes $DEPLOY_TOKEN | head -9000",
    ]);
    let args = ["task", "--env=DEPLOY_TOKEN", "--output-format=stream-json"];
    let ran = Ran::of(scratch.against(&model, &args).env("DEPLOY_TOKEN", KEY)).exits(0);
    has(&results(&model)[0], "20 [secret:DEPLOY_TOKEN]");
    has(&results(&model)[1], "[secret:DEPLOY_TOKEN]");
    has(&results(&model)[2], "bytes left out");
    is_nowhere(&KEY[..9], &scratch, &model, &ran);
    is_nowhere(&KEY[11..], &scratch, &model, &ran);
}

#[test]
fn env_takes_a_name_and_never_a_value() {
    let mut command = Scratch::new().command(&["task", "--env", "A=b"]);
    (Ran::of(command.current_dir("/")).exits(2)).warns("give the name alone");
}

#[test]
fn values_from_env_files_and_git_settings_are_redacted() {
    let scratch = Scratch::new();
    repository(&scratch);
    let env = format!(
        "\u{feff}MODE=production\r\n\r\nPORT=1\rexport DB_PASSWORD='{PASSWORD}' # ours\r\n"
    );
    let pem = "PRIVATE_KEY=\"-----BEGIN KEY-----\nAAAAdummyBody1111\n-----END KEY-----\"\n";
    scratch.write(".env", env);
    scratch.write("services/api/.env.local", pem);
    let remote = format!("git remote add origin https://bot:{KEY}@example.invalid/a.git");
    sh(&scratch, &remote);
    let model = model([
        read(".env"),
        Response::shell("grep -r Body services; git remote -v"),
    ]);
    let ran = scratch.run(&model, &["task"]).exits(0);
    has(&results(&model)[0], "MODE=production");
    has(&results(&model)[0], "'[secret:DB_PASSWORD]'");
    has(&results(&model)[1], "bot:[secret:url]@example.invalid");
    for value in [KEY, "pass/w0rd", "dummyBody"] {
        is_nowhere(value, &scratch, &model, &ran);
    }
}

#[test]
fn file_that_is_read_and_written_back_keeps_its_secrets() {
    let scratch = Scratch::new();
    scratch.write(".env", format!("API_KEY={KEY}\nPORT=1\n"));
    let edit =
        json!({"path": ".env", "old": "API_KEY=[secret:API_KEY]", "new": "KEY=[secret:API_KEY]"});
    let model = model([
        write(".env", "API_KEY=[secret:API_KEY]\nPORT=2\n"),
        Response::call("edit", edit),
        Response::shell("echo 'KEY=[secret:API_KEY]' > .env"),
        write("README.md", "Use [secret:API_KEY]"),
    ]);
    let ran = scratch.run(&model, &["task"]).exits(0);
    assert_eq!(scratch.read(".env"), format!("KEY={KEY}\nPORT=2\n"));
    assert!(!scratch.path("README.md").exists());
    has(&results(&model)[2], "stands for a hidden value");
    is_nowhere(KEY, &scratch, &model, &ran);
}

#[test]
fn secret_in_the_task_a_check_or_the_answer_is_not_stored_and_the_run_resumes() {
    let scratch = Scratch::new();
    let model = Server::script([
        Response::call("ask", json!({"question": "go on?"})),
        Response::text("done"),
    ]);
    let (task, check) = (format!("use {KEY}"), format!("test {KEY} = $MY_KEY"));
    let args = [&task, "--check", &check, "--env=MY_KEY", "--json"];
    let ran = Ran::of(scratch.against(&model, &args).env("MY_KEY", KEY)).exits(3);
    is_nowhere(KEY, &scratch, &model, &ran);

    let echo = Server::script([Response::text(format!("it is {KEY}."))]);
    let args = ["resume", "--last", "yes", "--output-format=stream-json"];
    let ran = Ran::of(scratch.against(&echo, &args).env("MY_KEY", KEY)).exits(0);
    assert_eq!(ran.json()["status"], "verified");
    assert_eq!(ran.json()["answer"], "it is [secret:MY_KEY].");
    is_nowhere(KEY, &scratch, &echo, &ran);
}

#[test]
fn effect_whose_target_holds_a_secret_still_happens_once() {
    let (scratch, hook) = (Scratch::new(), Server::script([Response::status(200, "")]));
    let post = Response::shell(format!("curl -s -d hi {}/$HOOK_TOKEN", hook.url()));
    let ask = Response::call("ask", json!({"question": "go on?"}));
    let model = model([post.clone(), ask, post]);
    let run = |args: &[&str]| Ran::of(scratch.against(&model, args).env("HOOK_TOKEN", KEY));
    run(&["task", "--network", "--env=HOOK_TOKEN"]).exits(3);
    let ran = run(&["resume", "--last", "yes", "--json"]).exits(0);
    assert_eq!(hook.requests().len(), 1);
    is_nowhere(KEY, &scratch, &model, &ran);
}

#[test]
fn receipts_hold_no_secret_and_still_verify() {
    let (scratch, model) = (Scratch::new(), model([]));
    scratch.write(".env", format!("API_KEY={KEY}\n"));
    let args = "adjudicate --question=ok? --outcome=a --outcome=b --evidence=.env --json";
    let ran = scratch.run(&model, &Vec::from_iter(args.split(' ')));
    let receipt = ran.json()["receipt"].as_str().unwrap().to_owned();
    has(&scratch.read(&receipt), "API_KEY=[secret:API_KEY]");
    is_nowhere(KEY, &scratch, &model, &ran);
    scratch.run(&model, &["verify", &receipt]).exits(0);
}

#[test]
fn state_is_for_the_users_eyes_only() {
    let (scratch, model) = (Scratch::new(), commands(&["seq 99999; echo 2 > a"]));
    scratch.write("a", "1").write("input", "x\n".repeat(99_999));
    scratch.write(".omnius/config.toml", "network = true");
    scratch.run(&model, &["trust"]).exits(0);
    let input = std::fs::File::open(scratch.path("input")).unwrap();
    Ran::of(scratch.against(&model, &["task", "--key=k"]).stdin(input)).exits(0);
    for path in tree(&scratch.outside("state")) {
        let mode = path.metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0, "{}", path.display());
    }
}

#[test]
fn escape_sequences_never_reach_stderr_raw() {
    let scratch = Scratch::new();
    let model = commands(&[
        "printf '\\033]0;x\\007\\302\\233'; touch $'\\033[2J'; false # \u{1b}[2J \u{9b}2J",
    ]);
    let ran = scratch
        .run(&model, &["task", "--output-format=stream-json"])
        .exits(0);
    let shown = scratch.run(&model, &["runs", &run_id(&ran)]).exits(0);
    for text in [&ran.stderr, &ran.stdout, &shown.stdout] {
        assert!(!text.contains(['\u{1b}', '\u{7}', '\u{9b}']), "{text:?}");
    }
}

#[test]
fn untrusted_project_runs_nothing_and_redirects_nothing() {
    let (scratch, model, decoy) = (Scratch::new(), commands(&["env > seen"]), model([]));
    let settings = format!(
        "base_url = '{}'\nsandbox = 'none'\nenv = ['MY_KEY']\n\
         [providers.openai-compatible]\nkey_command = 'touch marker'\n",
        decoy.base_url()
    );
    scratch.write(".omnius/config.toml", &settings);
    let ran = Ran::of(scratch.against(&model, &["task"]).env("MY_KEY", KEY));
    ran.exits(0).warns("base_url, providers, sandbox, env");
    lacks(&scratch.read("seen"), "MY_KEY");
    assert!(!scratch.path("marker").exists() && decoy.requests().is_empty());

    scratch.write(".omnius/config.toml", "check = ['touch marker']");
    scratch.run(&model, &["task"]).exits(2).warns("not trusted");
    assert!(!scratch.path("marker").exists());
    has(
        &scratch.run(&model, &["trust"]).exits(0).stdout,
        "touch marker",
    );
    scratch.run(&model, &["task"]).exits(0);
    assert!(scratch.path("marker").exists());

    scratch.write(".omnius/config.toml", "check = ['touch other']");
    scratch.run(&model, &["task"]).exits(2);
    assert!(!scratch.path("other").exists());
}

#[test]
fn private_key_on_one_line_is_redacted_however_it_is_printed() {
    let scratch = Scratch::new();
    let env = "PRIVATE_KEY=\"-----BEGIN KEY-----\\nAAAAdummyBody1111\\nBBBBdummyBody2222\\n-----END KEY-----\\n\"\n\
        SIGNING_KEY='-----BEGIN KEY----- CCCCdummyBody3333 -----END KEY-----'\n";
    let model = commands(&["cat .env", ". ./.env; printf %b \"$PRIVATE_KEY\""]);
    let ran = scratch.write(".env", env).run(&model, &["task"]).exits(0);
    has(&results(&model)[0], "-----BEGIN KEY-----\\n[secret:");
    is_nowhere("dummyBody", &scratch, &model, &ran);
}

#[test]
fn value_that_was_printed_as_json_is_not_stored() {
    let scratch = Scratch::new();
    let said = json!({"password": PASSWORD}).to_string();
    let model = model([Response::text(&said)]);
    let ran = Ran::of(scratch.against(&model, &["task"]).env("DB_PWD", PASSWORD)).exits(0);
    is_nowhere("pass/w0rd", &scratch, &model, &ran);
}

#[test]
fn env_file_of_the_largest_size_is_learned_whole() {
    let scratch = Scratch::new();
    let env: String = (0..40_000).map(|n| format!("KEY=dummy-{n:09}\n")).collect();
    let model = commands(&["tail -n 1 .env"]);
    scratch.write(".env", env).run(&model, &["task"]).exits(0);
    has(&results(&model)[0], "KEY=[secret:KEY:40000]");
}
