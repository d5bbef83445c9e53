//! What keeps the bot from starting, and what does not stop it.

use super::*;

#[test]
fn it_refuses_to_start_without_an_allowlist_or_with_wrong_settings() {
    let stage = Stage::new([done()]);
    for (flags, fault) in [
        (&[][..], "nobody is allowed"),
        (&["--allow-user", "1", "-m", "nosuch/x"], "no provider"),
        (&["--allow-chat", "-5"], "nobody is allowed"),
        (
            &["--allow-user", "1", "--open-chat", "5"],
            "not the ID of a group",
        ),
        (&["--allow-user", "-5"], "not the ID of a person"),
        (&["--allow-user", "@name"], "invalid value"),
        (
            &["--allow-user", "1", "--deny-tool", "shel"],
            "did you mean",
        ),
        (
            &["--allow-user", "1", "--api-url", "localhost:1"],
            "not an HTTP URL",
        ),
    ] {
        Ran::of(&mut stage.command(flags)).exits(2).warns(fault);
    }
    assert!(stage.api.server.requests().is_empty());
}

#[test]
fn a_missing_malformed_or_revoked_token_is_named_and_not_shown() {
    let stage = Stage::new([done()]);
    for (given, fault) in [
        (String::new(), "is not set"),
        (SECRET.into(), "is not a bot token"),
        (format!("{}/../x", token()), "is not a bot token"),
        (format!("{}x", token()), "Unauthorized"),
    ] {
        let ran = Ran::of(stage.command(&ALLOWED).env("OMNIUS_TELEGRAM_TOKEN", given));
        let ran = ran.exits(2).warns(fault).warns("OMNIUS_TELEGRAM_TOKEN");
        assert!(!ran.stderr.contains(SECRET));
    }
}

#[test]
fn a_second_poller_on_the_state_folder_is_refused() {
    let stage = Stage::started(&[], [done()]);
    stage.logs("listening as @Helper_bot");
    Ran::of(&mut stage.command(&ALLOWED))
        .exits(2)
        .warns("already being served");
    assert_eq!(stage.api.calls("getMe").len(), 1);
    assert_eq!(stage.talk("still there?"), "done");
}

#[test]
fn a_lasting_conflict_ends_the_bot_with_its_cause() {
    let stage = Stage::new([done()]);
    stage.api.state().has_webhook = true;
    let ran = Ran::of(&mut stage.command(&ALLOWED));
    ran.exits(2).warns("webhook is active").warns("one reader");
}

#[test]
fn failed_polls_are_tried_again_after_growing_pauses() {
    let mut stage = Stage::new([done()]);
    let echo = error(502, &format!("no route for /bot{}/getMe", token()));
    stage.api.fail("getMe", [Fault::Instead(echo)]);
    let conflict = error(409, "Conflict: terminated by other getUpdates request");
    let faults = [
        Response::hang_up(),
        Response::raw("text/html", "<html>"),
        conflict,
    ];
    stage.api.fail("getUpdates", faults.map(Fault::Instead));
    stage.api.fail("getUpdates", [Fault::Flood(1)]);
    stage.start(&[]);
    assert_eq!(stage.talk("hello"), "done");
    let log = stage.log();
    assert_has(&log, "/bot4242:[token]/getMe");
    let pause = |line: &str| {
        line.split("again in ")
            .nth(1)?
            .strip_suffix(" s")?
            .parse()
            .ok()
    };
    let pauses: Vec<f32> = log.lines().filter_map(pause).collect();
    assert!(pauses[1] < pauses[3] && pauses[4] == 1.0, "{log}");
}

#[test]
fn a_damaged_or_newer_ledger_is_refused_and_left_as_it_is() {
    let (stage, file) = (Stage::new([done()]), "../state/telegram/4242.json");
    for (content, fault) in [
        ("{\"schema\":", "cannot use"),
        (r#"{"schema":"omnius.telegram.v2"}"#, "v2"),
    ] {
        stage.scratch.write(file, content);
        Ran::of(&mut stage.command(&ALLOWED)).exits(2).warns(fault);
        assert_eq!(stage.scratch.read(file), content);
    }
}

#[test]
fn a_ledger_of_the_first_format_opens() {
    let mut stage = Stage::new([done()]);
    stage.send(message(OTHER, OTHER, "taken before"));
    stage.say("taken before");
    let ledger = include_str!("ledger-v1.json");
    stage.scratch.write("../state/telegram/4242.json", ledger);
    stage.start(&[]);
    stage.settle();
    assert_eq!(stage.api.texts(), ["second part", "done"]);
    assert_has(&stage.last_request(), "Task: the stored task");
}

#[test]
fn its_help_has_its_own_summary_and_the_flags_of_a_run() {
    let scratch = Scratch::new();
    let help = Ran::of(&mut scratch.command(&["telegram", "--help"]))
        .exits(0)
        .stdout;
    assert!(help.starts_with("Take tasks"), "{help}");
    let shown = Ran::of(&mut scratch.command(&["show", "command.telegram"])).stdout;
    for page in [help, shown] {
        assert!(page.contains("--allow-chat <ID>") && page.contains("--check <CMD>"));
    }
}
