//! The editor, its history, and typing while a run works.

use std::os::unix::fs::PermissionsExt;

use super::*;

#[test]
fn a_line_is_edited_by_character_word_and_line() {
    let (scratch, model) = (Scratch::new(), Server::script([done()]));
    let mut pty = open(&scratch, &model, &[]);
    pty.keys("two 日本e\u{301}\x7f語 wrong\x17\x01one \x05\x1b[D\x1b[D");
    pty.shows("› one two 日本語");
    pty.until("the cursor is on 語", |pty| {
        pty.screen().cursor_position().1 == 14
    });
    pty.keys("\x0b\x1b\r\x19")
        .keys(UP)
        .send("\x05!")
        .shows("answered");
    assert!(
        heard(&model, 0).ends_with("one two 日本!\n語"),
        "{}",
        heard(&model, 0)
    );
}

#[test]
fn a_paste_is_one_message_and_is_not_sent_by_its_own_line_breaks() {
    let (scratch, model) = (Scratch::new(), Server::script([done()]));
    let mut pty = open(&scratch, &model, &[]);
    let lines = Vec::from_iter((1..=2_000).map(|n| format!("\tline {n}")));
    pty.paste(&lines.join("\r"))
        .paste("\x1b]0;title\x07")
        .shows("line 2000");
    assert!(model.requests().is_empty() && !pty.wrote("\x1b]0;"));
    pty.send("").shows("1980 more lines").shows("answered");
    assert_has(&heard(&model, 0), lines.join("\n").trim());
    pty.paste(&"x".repeat(600 << 10))
        .shows("at most 256 KiB")
        .lacks("xxx");
}

#[test]
fn typing_goes_on_during_a_run_and_a_message_waits_for_its_end() {
    let model = Server::script([gate(), Response::text("First."), Response::text("Second.")]);
    let scratch = Scratch::new();
    let mut pty = open(&scratch, &model, &[]);
    pty.send("one").shows("shell until").send("two").keys("thr");
    pty.shows("next: two").shows("› thr");
    scratch.write("go", "");
    pty.shows("Second.").shows(IDLE).keys("ee").shows("› three");
    assert!(heard(&model, 2).ends_with("two"));
}

#[test]
fn history_outlasts_the_session_in_a_private_file_with_no_secret() {
    const SECRET: &str = "dummy-Zx81kQp07LmA";
    let (scratch, model) = (Scratch::new(), Server::script([done()]));
    let mut pty = Pty::spawn(scratch.against(&model, &[]).env("SHOP_TOKEN", SECRET), 80);
    pty.shows(IDLE)
        .send("/help")
        .send(&format!("use {SECRET}"))
        .send(" off the record");
    pty.until("both are answered", |pty| {
        pty.text().matches("answered").count() == 2
    });
    pty.keys(CTRL_D).exits(0);
    let file = scratch.outside("state/history.jsonl");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    scratch.write(
        "../state/history.jsonl",
        scratch.read("../state/history.jsonl") + "{torn\n",
    );
    let mut pty = open(&scratch, &model, &[]);
    pty.keys("draft")
        .keys(UP)
        .shows("› use [secret:SHOP_TOKEN]");
    pty.keys(UP)
        .keys(UP)
        .shows("› /help")
        .keys(DOWN)
        .keys(DOWN)
        .shows("› draft");
}
