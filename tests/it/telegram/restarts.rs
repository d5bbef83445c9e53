//! After a stop, and after `kill -9`.

use std::time::Duration;

use super::*;

#[test]
fn scenario_15_restarts_keep_the_task_its_effects_its_question_and_its_one_reply() {
    let service = service();
    let order = || post(&service, "x");
    let mut stage = Stage::new([order(), waiting(), ask("Which?"), order(), done()]);
    let flags = ["--network", "--check", "true"];
    stage.start(&flags);
    let task = stage.say("order it");
    let pid = stage.pid();
    stage.crash();

    stage.start(&flags);
    assert_eq!(stage.api.text_for(task), "Which?");
    assert!(!is_running(&pid));
    stage.settle();
    stage.crash();

    let answer = stage.say("staging");
    stage.api.fail(
        "sendMessage",
        [Fault::After(Response::status(200, "{").then_stall())],
    );
    stage.start(&flags);
    assert_eq!(stage.api.text_for(answer), "done");
    stage.crash();

    stage.start(&flags);
    stage.logs("is not sent again");
    stage.settle();
    assert_eq!(stage.api.texts(), ["Which?", "done"]);
    assert_eq!(
        (stage.runs(), service.requests().len()),
        (vec![json!("verified")], 1)
    );
}

#[test]
fn a_signal_ends_the_commands_and_the_next_start_goes_on() {
    let mut stage = Stage::started(&[], [waiting(), done()]);
    let task = stage.say("work");
    let pid = stage.pid();
    assert_eq!(stage.signal(Signal::SIGTERM), Some(143));
    assert!(!is_running(&pid) && stage.api.texts().is_empty());
    stage.start(&[]);
    assert_has(&stage.api.text_for(task), "done");
    assert_eq!(stage.runs(), ["answered"]);
}

#[test]
fn a_stop_that_was_sent_while_the_bot_was_down_comes_first() {
    let mut stage = Stage::started(&[], [waiting(), done()]);
    stage.say("work");
    let pid = stage.pid();
    stage.crash();
    stage.say("/stop");
    stage.start(&[]);
    stage.settle();
    assert!(!is_running(&pid));
    assert_eq!(
        (stage.model.requests().len(), stage.api.texts().len()),
        (1, 1)
    );
}

#[test]
fn the_work_of_somebody_who_is_no_longer_allowed_does_not_go_on() {
    let mut stage = Stage::started(&[], [waiting(), done()]);
    stage.say("work");
    stage.pid();
    stage.signal(Signal::SIGTERM);
    stage.spawn(stage.command(&["--allow-user", "12"]));
    stage
        .api
        .reply_to(stage.send(message(OTHER, OTHER, "hello")));
    stage.settle();
    assert_eq!(
        (stage.model.requests().len(), stage.api.texts().len()),
        (2, 1)
    );
}

#[test]
fn an_update_is_not_confirmed_until_it_is_on_disk() {
    let mut stage = Stage::started(&[], [done()]);
    stage.talk("/help");
    stage.settle();
    let draft = stage.scratch.outside("state/telegram/4242.new");
    fs::create_dir(&draft).unwrap();
    let task = stage.say("work");
    assert_eq!(stage.bot.take().unwrap().wait().unwrap().code(), Some(1));
    assert!(stage.api.state().updates.len() == 1 && stage.runs().is_empty());
    fs::remove_dir(draft).unwrap();
    stage.start(&[]);
    assert_eq!(stage.api.text_for(task), "done");
}

/// Each round is a task that posts and asks, and its answer, with a kill at random after each.
#[test]
fn no_reply_or_effect_is_doubled_wherever_the_bot_is_killed() {
    let kills = std::env::var("OMNIUS_TEST_KILLS").map_or(24, |it| it.parse().unwrap());
    let (service, mut random) = (service(), fastrand::Rng::with_seed(15));
    let url = service.url();
    let mut stage = Stage::of(Server::with(move |request| {
        let text = request.text();
        let round = text
            .split("round-")
            .nth(1)
            .unwrap()
            .split('!')
            .next()
            .unwrap();
        match request.tool_results().len() {
            _ if text.contains("staging") => {
                Response::text(text.matches("staging").count().to_string())
            }
            0 => Response::shell(format!("curl -s -d {round} {url}")),
            _ => ask("Which?"),
        }
    }));
    let flags = ["--network"];
    stage.start(&flags);
    stage.talk("/help");
    // Most kills should fall within the work, however fast the machine is.
    let start = std::time::Instant::now();
    stage.talk("round-first!");
    let span = start.elapsed().as_micros() as u64 * 5 / 4;
    stage.talk("staging");
    let (mut inputs, mut lost) = (Vec::new(), 0);
    for round in 0..kills / 2 {
        for text in [format!("/new round-{round}!"), "staging".into()] {
            inputs.push(stage.say(&text));
            std::thread::sleep(Duration::from_micros(random.u64(..span)));
            stage.crash();
            lost += usize::from(stage.ledger()["outbox"][0]["in_flight"] == true);
            stage.start(&flags);
            stage.settle();
        }
    }
    let sent = stage.api.state().sent.clone();
    let replies = |id: &i64| {
        sent.iter()
            .filter(|it| it["reply_parameters"]["message_id"] == *id)
            .count()
    };
    assert!(inputs.iter().all(|id| replies(id) <= 1));
    assert!(inputs.iter().filter(|id| replies(id) == 0).count() <= lost);
    let is_once = |text: &String| text.parse::<u32>().ok().is_none_or(|heard| heard == 1);
    assert!(stage.api.texts().iter().all(is_once));
    assert_eq!(stage.runs().len(), kills / 2 + 1);
    let bodies = Vec::from_iter(service.requests().into_iter().map(|it| it.body));
    assert_eq!(
        std::collections::BTreeSet::from_iter(&bodies).len(),
        bodies.len()
    );
}
