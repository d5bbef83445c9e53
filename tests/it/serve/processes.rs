//! Many runs in one process: each ends its own processes, and leaves the server none to reap.

use std::fs;

use serde_json::json;

use super::Api;
use crate::run::done;
use crate::support::scratch::{Scratch, eventually, is_running};
use crate::support::server::{Response, Server};

/// Leaves its session and its environment, and is an orphan by the time that `file` names it.
fn daemon(file: &str) -> String {
    let script = format!("echo $$ > {file}.new; exec sleep 300");
    format!(
        "(env -i setsid sh -c '{script}' >/dev/null 2>&1 &); \
         until test -s {file}.new; do sleep 0.01; done; mv {file}.new {file}"
    )
}

#[test]
fn a_daemon_with_no_environment_ends_with_its_own_run_and_no_other() {
    for sandbox in ["workspace-write", "none"] {
        let scratch = Scratch::new();
        let model = Server::script([
            Response::shell(daemon("first") + "; sleep 300"),
            Response::shell(daemon("second")),
            done(),
        ]);
        let api = Api::start(&scratch, &model, &["--sandbox", sandbox]);
        let first = api.begin(json!({}));
        eventually("the daemon starts", || !scratch.read("first").is_empty());
        api.run(json!({}));
        assert!(!is_running(&scratch.read("second")), "{sandbox}");
        assert!(is_running(&scratch.read("first")), "{sandbox}");
        api.post(&format!("/v1/runs/{first}/cancel"), json!({}));
        assert!(!is_running(&scratch.read("first")), "{sandbox}");
    }
}

#[test]
fn a_job_that_outlives_its_run_leaves_no_zombie() {
    let scratch = Scratch::new();
    let command = "until test -e over; do sleep 0.02; done";
    let kept = json!({"command": command, "background": true, "keep": true});
    let model = Server::script([Response::call("shell", kept), done()]);
    let api = Api::start(&scratch, &model, &[]);
    let children =
        || fs::read_to_string(format!("/proc/{0}/task/{0}/children", api.pid())).unwrap();
    api.run(json!({}));
    eventually("the job is an orphan", || !children().is_empty());
    scratch.write("over", "");
    eventually("a later run reaps it all", || {
        api.run(json!({}));
        children().is_empty()
    });
}
