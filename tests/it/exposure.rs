//! Which surface has which tool: the table in docs/TOOLS.md, against what each really lets through.

use std::collections::BTreeSet;

use serde_json::json;

use crate::run::done;
use crate::serve::Api;
use crate::support::scratch::Scratch;
use crate::support::server::{Received, Response, Server};
use crate::telegram;

fn tools() -> Vec<String> {
    Vec::from_iter(omnius::tools::specs().into_iter().map(|tool| tool.name))
}

/// The tools that have a `yes` in this column.
fn documented(surface: &str) -> BTreeSet<String> {
    let page = include_str!("../../docs/TOOLS.md");
    let section = page
        .split_once("## Which surface has which tool")
        .unwrap()
        .1;
    let table = section.lines().skip_while(|line| !line.starts_with('|'));
    let table = table.take_while(|line| line.starts_with('|'));
    let rows = Vec::from_iter(table.map(|row| Vec::from_iter(row.split('|').map(str::trim))));
    let column = rows[0].iter().position(|it| *it == surface).unwrap();
    let names = |row: &Vec<&str>| {
        Vec::from_iter(row[1].split(", ").map(|it| it.trim_matches('`').to_owned()))
    };
    let all = BTreeSet::from_iter(rows[2..].iter().flat_map(names));
    assert_eq!(all, BTreeSet::from_iter(tools()), "each tool has a row");
    let rows = rows[2..]
        .iter()
        .filter(|row| row[column].starts_with("yes"));
    rows.flat_map(names).collect()
}

/// Calls every tool with no arguments, so that none does anything.
fn try_each() -> Response {
    let tools = tools();
    Response::calls(tools.iter().map(|name| (name.as_str(), json!({}))))
}

fn model() -> Server {
    Server::script([try_each(), done()])
}

/// The tools whose calls got as far as their arguments.
fn reached(requests: Vec<Received>) -> BTreeSet<String> {
    let mut results = requests.iter().map(Received::tool_results);
    let results = results.find(|it| it.len() == tools().len()).unwrap();
    let got_through = |(name, result): &(String, String)| !result.contains(&format!("no `{name}`"));
    let tried = tools().into_iter().zip(results);
    tried.filter(got_through).map(|(name, _)| name).collect()
}

#[test]
fn the_command_line_has_the_tools_of_the_table() {
    let model = model();
    Scratch::new().run(&model, &["do the task"]);
    assert_eq!(reached(model.requests()), documented("command line"));
}

#[test]
fn runs_and_chats_over_http_have_the_tools_of_the_table() {
    for (path, field) in [("/v1/run", "task"), ("/v1/chat", "message")] {
        let (scratch, model) = (Scratch::new(), model());
        let api = Api::start(&scratch, &model, &[]);
        (api.post(&format!("{path}?wait=100"), json!({field: "do the task"}))).is(200);
        assert_eq!(reached(model.requests()), documented(&format!("`{path}`")));
    }
}

#[test]
fn direct_calls_have_the_tools_of_the_table() {
    let (scratch, model) = (Scratch::new(), model());
    let api = Api::start(&scratch, &model, &[]);
    let call =
        |name: &String| api.post(&format!("/v1/tools/{name}/call"), json!({"arguments": {}}));
    let found = tools().into_iter().filter(|name| call(name).status != 404);
    assert_eq!(BTreeSet::from_iter(found), documented("`/v1/tools`"));
}

#[test]
fn telegram_has_the_tools_of_the_table() {
    for (in_group, column) in [(false, "Telegram"), (true, "Telegram group")] {
        assert_eq!(
            reached(telegram::requests(model(), in_group)),
            documented(column)
        );
    }
}

#[test]
fn a_sub_agent_has_the_tools_of_the_table() {
    let delegate = Response::call(
        "use",
        json!({"id": "tool.agent", "arguments": {"task": "try"}}),
    );
    let model = Server::script([delegate, try_each(), done()]);
    Scratch::new().run(&model, &["do the task"]);
    assert_eq!(reached(model.requests()), documented("sub-agent"));
}
