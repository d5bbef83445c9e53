//! What the screen shows of a run.

use super::*;
use crate::support::server::delta;

fn pieces(texts: &[&str]) -> Response {
    Response::events(texts.iter().map(|text| delta(json!({"content": text}))))
}

#[test]
fn markdown_is_drawn_while_it_streams() {
    let reply = pieces(&[
        "# Plan\n\n- a **bo",
        "ld** step\n- see [it](http://a.invalid)\n\n```sh\nls\n```\nhalf a sen",
    ]);
    let (scratch, model) = (Scratch::new(), Server::script([reply.then_stall()]));
    let mut pty = open(&scratch, &model, &[]);
    pty.send("plan")
        .shows("Plan\n\n• a bold step\n• see it (http://a.invalid)\n\n  ls\n\nhalf a sen\n");
    let row = pty
        .rows()
        .iter()
        .position(|row| row.contains("bold"))
        .unwrap() as u16;
    assert!(
        pty.screen().cell(row, 4).unwrap().bold() && !pty.screen().cell(row, 2).unwrap().bold()
    );
    pty.shows("Esc stops");
}

#[test]
fn tools_diffs_and_open_criteria_are_shown() {
    let scratch = Scratch::new();
    scratch.write("calc.py", "def add(a, b):\n    return a - b\n");
    let failing = Response::shell("echo went wrong; exit 3");
    let model = Server::script([failing, gate(), edit("calc.py", "a - b", "a + b"), done()]);
    let mut pty = open(&scratch, &model, &["--check", "grep -qF + calc.py"]);
    pty.send("fix it")
        .shows("· exit 3\n  went wrong")
        .shows("○ open: grep -qF + calc.py");
    scratch.write("go", "");
    pty.shows("✓ edit calc.py\n     1   def add(a, b):\n     2 -     return a - b\n     2 +     return a + b");
    pty.shows("✓ check grep")
        .shows("verified · 4 turns")
        .shows("changed: calc.py")
        .lacks("○");
}

#[test]
fn a_diff_shows_no_secret_of_the_file_that_it_replaces() {
    let scratch = Scratch::new();
    scratch.write(".env", "SHOP_TOKEN=dummy-Zx81kQp07LmA\n");
    let model = Server::script([write(".env", "MODE=test\n"), done()]);
    let mut pty = open(&scratch, &model, &[]);
    pty.send("reset it")
        .shows("- SHOP_TOKEN=[secret:")
        .shows("not verified");
    assert!(!pty.wrote("Zx81"));
}

#[test]
fn no_text_of_a_model_or_a_command_reaches_the_terminal_as_an_escape() {
    const TITLE: &str = "\x1b]0;title\x07";
    let reply = format!(
        "{TITLE} &#27;]0;x `{TITLE}` [a](&#27;]0;x)\n\n```\n{TITLE}\n```\n\n|{TITLE}|\n|-|\n\n<p>{TITLE}"
    );
    let model = Server::script([
        Response::shell(format!(r"printf '\033]0;title\007\302\2351m' # {TITLE}")),
        write(&format!("a{TITLE}"), TITLE),
        ask(TITLE),
        Response::text(reply),
    ]);
    let scratch = Scratch::new();
    let mut pty = open(&scratch, &model, &[]);
    pty.send("go")
        .shows(r"? \u{1b}]0;title")
        .send("yes")
        .shows("answered");
    assert!(!pty.wrote("\x1b]") && !pty.wrote("\x07") && !pty.wrote("\u{9d}"));
}

#[test]
fn no_color_leaves_the_words_and_no_colour() {
    let model = Server::script([write("a", "b\n"), Response::text("Run `make` **now**.")]);
    let scratch = Scratch::new();
    let mut pty = Pty::spawn(scratch.against(&model, &[]).env("NO_COLOR", "1"), 80);
    pty.shows(IDLE)
        .send("go")
        .shows("1 + b")
        .shows("Run `make` now.")
        .shows("answered");
    assert!(!pty.wrote("\x1b[3") && !pty.wrote("\x1b[1m") && !pty.wrote("\x1b[2m"));
}

#[test]
fn prose_wraps_at_words_and_between_wide_characters() {
    let reply = format!("- {}\n- {}", "word ".repeat(20), "日本語".repeat(20));
    let (scratch, model) = (Scratch::new(), Server::script([Response::text(reply)]));
    let mut pty = open(&scratch, &model, &[]);
    pty.send("go")
        .shows(&format!("• {}word\n  word", "word ".repeat(14)));
    pty.shows(&format!(
        "• {}\n  {}\n",
        "日本語".repeat(13),
        "日本語".repeat(7)
    ));
}

#[test]
fn the_transcript_scrolls_away_whole_and_the_live_rows_never_do() {
    let reply = String::from_iter((1..=100).map(|n| format!("- item {n}\n")));
    let (scratch, model) = (
        Scratch::new(),
        Server::script([gate(), Response::text(reply)]),
    );
    let mut pty = open(&scratch, &model, &[]);
    pty.send("list them").shows("Esc stops");
    scratch.write("go", "");
    let top = pty.shows("item 100").shows(IDLE).top();
    assert_has(&top, "› list them\n\n✓ shell until");
    assert_has(
        &top,
        &String::from_iter((1..=40).map(|n| format!("• item {n}\n"))),
    );
    assert!(!top.contains("Esc stops") && !pty.screen().alternate_screen());
}

#[test]
fn resizing_during_a_run_redraws_the_live_rows_once() {
    let (scratch, model) = (Scratch::new(), Server::script([gate()]));
    let (mut pty, draft) = (open(&scratch, &model, &[]), "0123456789".repeat(10));
    pty.send("wait")
        .shows("shell until")
        .keys(&draft)
        .shows(&format!("› {}\n", &draft[..76]));
    pty.resize(200).shows(&format!("› {draft}\n"));
    pty.resize(40)
        .shows(&format!("› {}\n", &draft[..36]))
        .shows("› wait\n");
    assert_eq!(
        pty.text().matches("shell until").count(),
        1,
        "{}",
        pty.text()
    );
}
