//! The schema of one turn: only the actions that can lead anywhere from here.

use serde_json::{Value, json};

use super::action::Action;
use super::attempts::Attempt;
use super::guide;
use super::shown::Shown;
use super::turn::Turn;
use crate::model::Message;
use crate::objective::Rung;
use crate::schema::{object, one_of};
use crate::tools::Host;

pub fn schema(host: &Host, closing: bool, turn: &Turn) -> Value {
    let (objective, text) = (host.objective(), || json!({"type": "string"}));
    let failing = objective.is_failing();
    let stuck = objective.convergence.rung() >= Some(Rung::Alternate);
    let options = &host.state().settings.options;
    let wanted = options.output_schema.as_ref();
    // Asked for JSON and nothing else, a small model writes it over the file that it was to read.
    let only_answers = wanted.is_some() && options.check.is_empty() && options.until.is_empty();
    let wanted = wanted.and_then(|schema| guide::of(&schema.0));
    let answer = action("answer", [("text", wanted.unwrap_or_else(text))]);
    if closing {
        return json!({"anyOf": [answer]});
    }
    let shell = action("shell", [("command", text())]);
    let write = |file| action("write", [("file", file), ("text", text())]);
    let mut menu = match &turn.attempt {
        Some(Attempt::Shell) => vec![shell],
        Some(Attempt::Edit(files)) => edits(files),
        Some(Attempt::Write(names)) if !names.is_empty() => vec![write(one_of(names))],
        Some(Attempt::Write(_)) => Vec::new(),
        None if only_answers => vec![shell],
        None => [vec![shell, write(text())], edits(turn.shown(host))].concat(),
    };
    if menu.is_empty() {
        menu.push(write(text()));
    }
    if !failing {
        menu.push(answer);
    } else if let Some(worn) = worn(host).filter(|_| turn.attempt.is_none()) {
        menu.retain(|action| action["properties"]["action"]["enum"][0] != worn);
    }
    if objective.wants_a_check() {
        menu.push(action("check", [("command", text())]));
    }
    // A small model that has failed once would sooner ask than try again.
    if !failing || stuck || objective.outcomes.is_empty() {
        menu.push(action("ask", [("question", text())]));
    }
    if stuck && objective.blockers().next().is_some() {
        menu.push(action("blocked", [("reason", text())]));
    }
    json!({"anyOf": menu})
}

/// An edit of each file that is shown. With its lines as the only choices, it cannot miss.
fn edits(files: &[Shown]) -> Vec<Value> {
    let edit = |Shown { name, text }: &Shown| {
        let unique = |line: &&str| !line.is_empty() && text.matches(line).count() == 1;
        let lines: Vec<&str> = text.lines().map(str::trim).filter(unique).collect();
        let fields = [
            ("file", one_of(&[&name])),
            ("line", one_of(&lines)),
            ("new", json!({"type": "string"})),
        ];
        (!lines.is_empty()).then(|| action("edit", fields))
    };
    files.iter().filter_map(edit).collect()
}

/// The kind of the last two actions, if it is the same. A small model copies its last reply.
fn worn(host: &Host) -> Option<String> {
    let messages = host.state().conversation.messages.iter().rev();
    let mut kinds = messages.filter_map(|message| match message {
        Message::Assistant(reply) => Some(Action::of(reply).map(|action| action.name())),
        _ => None,
    });
    let (last, before) = (kinds.next()??, kinds.next()??);
    (last == before).then_some(last)
}

fn action<const N: usize>(name: &str, fields: [(&str, Value); N]) -> Value {
    object([("action", one_of(&[name]))].into_iter().chain(fields))
}
