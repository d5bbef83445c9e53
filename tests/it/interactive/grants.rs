//! What the sandbox refused is offered, narrowly, and given only on purpose.

use super::*;

/// A model that writes to each path in turn when it is told to, and otherwise answers.
fn writer(scratch: &Scratch, paths: &[&str]) -> Server {
    let step = |path: &&str| {
        let path = scratch.outside(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        [write(path.to_str().unwrap(), "x"), done()]
    };
    Server::script(paths.iter().flat_map(step))
}

#[test]
fn a_grant_for_the_task_covers_one_folder_and_ends_with_the_task() {
    let scratch = Scratch::new();
    let model = writer(&scratch, &["data/a", "other/a", "data/a", "data/b"]);
    let mut pty = open(&scratch, &model, &[]);
    pty.send("save it")
        .shows("needs --add-dir")
        .shows("? Let the agent write to")
        .shows("▸ No");
    pty.keys(DOWN)
        .shows("▸ Yes, for this task")
        .send("")
        .shows("/other?")
        .shows("▸ No");
    pty.keys(ESC)
        .shows(IDLE)
        .send("only the first")
        .shows("answered")
        .shows(IDLE);
    pty.send("save another").shows("▸ No");
    let made = ["../data/a", "../other/a", "../data/b"].map(|path| scratch.read(path));
    assert_eq!(made, ["x", "", ""]);
}

#[test]
fn a_grant_for_the_session_outlasts_the_task() {
    let scratch = Scratch::new();
    let model = writer(&scratch, &["work/a", "work/a", "work/b"]);
    let mut pty = open(
        &scratch,
        &model,
        &["--sandbox", "read-only", "--check", "true"],
    );
    pty.send("save it")
        .shows("write to the workspace?")
        .shows("▸ No");
    pty.keys(DOWN)
        .send(DOWN)
        .shows("changed: a")
        .shows("leaves · workspace-write");
    pty.send("/new").send("save another").shows("changed: b");
}

#[test]
fn keys_typed_ahead_grant_nothing() {
    let (scratch, service) = (Scratch::new(), service());
    let model = Server::script([gate(), post(&service, "a=1"), done()]);
    let mut pty = open(&scratch, &model, &[]);
    pty.send("order it").shows("shell until");
    scratch.write("go", "");
    // The letter comes with the other keys, as it does from one who has not looked up.
    pty.shows("? Let the agent reach your server on port")
        .keys(&format!("yes{DOWN}\r"));
    pty.shows("› yes")
        .shows("▸ No")
        .send("")
        .shows("?\n  No\n")
        .shows("› yes");
    assert_eq!((model.requests().len(), service.requests().len()), (3, 0));
}

#[test]
fn the_whole_home_folder_is_not_offered() {
    let scratch = Scratch::new();
    let model = writer(&scratch, &["home/.profile"]);
    let mut pty = open(&scratch, &model, &[]);
    pty.send("save it")
        .shows("hint: resume with --add-dir")
        .shows(IDLE)
        .lacks("Let the agent");
}

#[test]
fn a_refused_request_goes_out_once_after_its_port_is_granted() {
    let (scratch, service) = (Scratch::new(), service());
    let order = || post(&service, "a=1");
    let model = Server::script([order(), done(), order(), order(), done()]);
    let mut pty = open(&scratch, &model, &[]);
    pty.send("order it")
        .shows("▸ No")
        .send(DOWN)
        .shows("/orders: applied")
        .shows("answered");
    assert_has(&results(&model)[2], "would repeat");
    assert_eq!(service.requests().len(), 1);
}
