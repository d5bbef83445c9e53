//! The slash commands.

use super::*;

#[test]
fn help_discover_and_show_need_no_model() {
    let (scratch, model) = (Scratch::new(), Server::script([done()]));
    let mut pty = open(&scratch, &model, &[]);
    pty.send("/he\t").shows("/discover [NEED]");
    pty.send("/discover roll back the last run")
        .shows("workflow.undo-run")
        .shows("Next: /show");
    pty.send("/show tool.ask").shows("question");
    pty.send("/show tool.nothing").shows("no entry is called");
    pty.send("/undoo").shows("did you mean /undo?");
    assert!(model.requests().is_empty());
    pty.send("/etc/hosts looks wrong").shows("answered");
}

#[test]
fn model_changes_the_model_and_new_forgets_the_conversation() {
    let (scratch, model) = (Scratch::new(), Server::script([done()]));
    let mut pty = open(&scratch, &model, &[]);
    pty.send("/model nonsense").shows("is not PROVIDER/NAME");
    pty.send("apples")
        .send("/model openai-compatible/other")
        .send("pears")
        .send("/new")
        .send("plums");
    pty.until("all are answered", |pty| {
        pty.text().matches("answered").count() == 3
    });
    let requests = model.requests();
    let seen = |at: usize| {
        (
            requests[at].json()["model"].clone(),
            requests[at].text().contains("apples"),
        )
    };
    assert_eq!(
        [0, 1, 2].map(seen),
        [
            (json!("scripted"), true),
            (json!("other"), true),
            (json!("other"), false)
        ]
    );
}

#[test]
fn undo_goes_back_a_task_at_a_time_and_the_model_is_told() {
    let scratch = Scratch::new();
    scratch.write("a", "0");
    let model = Server::script([write("a", "1"), done(), write("a", "2"), done()]);
    let mut pty = open(&scratch, &model, &["--check", "true"]);
    pty.send("/undo").shows("no changes to undo");
    pty.send("one")
        .send("two")
        .send("/undo")
        .shows("restored a")
        .shows(IDLE);
    assert_eq!(scratch.read("a"), "1");
    scratch.write("a", "mine");
    pty.send("/undo")
        .shows("nothing was undone")
        .send("/undo --force");
    pty.until("it is undone", |_| scratch.read("a") == "0");
    pty.send("three")
        .until("the model is asked", |_| model.requests().len() == 5);
    assert_has(&heard(&model, 4), "has undone");
}
