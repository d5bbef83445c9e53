//! `omnius show`: one entry in full, with its flags or its schema taken from the code.

use console::style;
use serde::Serialize;
use serde_json::Value;

use super::discover::{Source, terminal_width};
use super::exit::Exit;
use super::out;
use crate::catalog::render::{self, Item, Line, Section};
use crate::catalog::{Catalog, Entry};
use crate::error::{Error, Result};
use crate::model::ToolSpec;
use crate::text::{one_line, printable};

const MAX_INDENT: usize = 8;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// An entry's ID or alias, in any letter case
    #[arg(required = true)]
    id: Vec<String>,
    #[command(flatten)]
    source: Source,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

/// An entry and what the code knows about it.
#[derive(Default, Serialize)]
struct Shown {
    #[serde(flatten)]
    entry: Entry,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    flags: Vec<Flag>,
    /// The JSON Schema of a tool's arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    parameters: Option<Value>,
}

#[derive(Serialize)]
struct Flag {
    flag: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    help: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    values: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    default: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    env: Option<String>,
}

/// `grammar` and `tools` are called only for an entry that needs them.
pub fn run(
    args: Args,
    grammar: fn() -> clap::Command,
    tools: fn() -> Vec<ToolSpec>,
) -> Result<Exit> {
    let shown = look_up(&args.source, &args.id.join(" "), grammar, tools)?;
    if args.json {
        out::json(&shown)?;
    } else {
        out::styled(&shown.page(terminal_width()))?;
    }
    Ok(Exit::Success)
}

/// What `/show` shows in a session.
pub fn page(
    source: &Source,
    name: &str,
    grammar: fn() -> clap::Command,
    tools: fn() -> Vec<ToolSpec>,
) -> Result<String> {
    Ok(look_up(source, name, grammar, tools)?.page(terminal_width()))
}

fn look_up(
    source: &Source,
    name: &str,
    grammar: fn() -> clap::Command,
    tools: fn() -> Vec<ToolSpec>,
) -> Result<Shown> {
    let (mut catalog, mut extended) = (source.open()?, None);
    let mut found = catalog.get(name)?;
    // No server or skill can take a name of omnius's own.
    if found.is_none()
        && let Some(more) = source.extended()?
    {
        catalog = extended.insert(more).catalog(|_| true)?;
        found = catalog.get(name)?;
    }
    let Some(mut entry) = found else {
        return Err(unknown(&catalog, source, name)?);
    };
    let mut shown = Shown {
        parameters: extended.and_then(|extended| extended.complete(&mut entry)),
        entry,
        ..Shown::default()
    };
    // A user's `tool.shell` is not omnius's.
    match shown.entry.kind.as_str() {
        "command" if source.is_embedded() => shown.add_flags(grammar()),
        "tool" if source.is_embedded() => shown.add_schema(tools()),
        _ => {}
    }
    Ok(shown)
}

fn unknown(catalog: &Catalog, source: &Source, name: &str) -> Result<Error> {
    let near = catalog.suggest(name)?;
    let hint = match Vec::from_iter(near.iter().map(|id| id.as_str()))[..] {
        [] => format!(
            "see what there is with `{}`",
            source.command("discover", None)
        ),
        [only] => format!("did you mean {only}?"),
        [ref others @ .., last] => format!("did you mean {} or {last}?", others.join(", ")),
    };
    let which = if catalog.is_ambiguous(name)? {
        "more than one entry"
    } else {
        "no entry"
    };
    Ok(Error::failed(format!("{which} is called \"{}\"", one_line(name, 100))).hint(hint))
}

impl Shown {
    fn add_flags(&mut self, mut grammar: clap::Command) {
        grammar.build();
        if let Some(command) = grammar.find_subcommand_mut(self.entry.id.name()) {
            let usage = command.render_usage().to_string();
            self.usage = Some(usage.trim_start_matches("Usage: ").into());
            let arguments = command.get_arguments();
            let visible = arguments.filter(|it| !it.is_hide_set() && it.get_id() != "help");
            self.flags = visible.map(Flag::from).collect();
        }
    }

    fn add_schema(&mut self, tools: Vec<ToolSpec>) {
        let tool = tools.into_iter().find(|it| it.name == self.entry.id.name());
        self.parameters = tool.map(|tool| tool.parameters);
    }

    fn sections(&self) -> Vec<Section> {
        let mut arguments = Vec::new();
        if let Some(schema) = &self.parameters {
            describe_properties(schema, "", &mut arguments);
        }
        let mut sections = render::sections([
            ("Usage", self.usage.iter().map(Item::command).collect()),
            ("Flags", self.flags.iter().map(Flag::item).collect()),
            ("Arguments", arguments),
        ]);
        sections.extend(render::usage(&self.entry));
        sections.extend(render::background(&self.entry));
        sections
    }

    fn page(&self, width: Option<usize>) -> String {
        let Entry {
            id,
            title,
            summary,
            body,
            ..
        } = &self.entry;
        let mut lines = vec![
            style(wrap(&format!("{id}: {title}"), "", width))
                .bold()
                .to_string(),
        ];
        // A guide's summary is its first paragraph, unless an entry gives it another.
        let body_line = one_line(body.as_deref().unwrap_or_default(), usize::MAX);
        if !body_line.contains(summary) {
            lines.push(wrap(summary, "", width));
        }
        lines.extend(
            body.iter()
                .map(|body| format!("\n{}", printable(body.trim_end()))),
        );
        for section in self.sections() {
            lines.push(format!("\n{}", style(section.heading).bold()));
            for item in section.items {
                let marker = format!("  {} ", one_line(&item.marker, usize::MAX));
                lines.push(indent(&item.line, &marker, width));
                lines.extend(item.notes.iter().map(|note| indent(note, "      ", width)));
            }
        }
        lines.join("\n")
    }
}

fn indent(line: &Line, lead: &str, width: Option<usize>) -> String {
    match line {
        Line::Prose(text) => wrap(text, lead, width),
        Line::Command(text) => wrap(text, lead, None),
    }
}

/// The text after `lead`, with its further lines aligned below it.
fn wrap(text: &str, lead: &str, width: Option<usize>) -> String {
    let rest = " ".repeat(lead.len().min(MAX_INDENT));
    let options = textwrap::Options::new(width.unwrap_or(usize::MAX))
        .initial_indent(lead)
        .subsequent_indent(&rest)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .break_words(false);
    textwrap::fill(&printable(text), options)
}

impl From<&clap::Arg> for Flag {
    fn from(argument: &clap::Arg) -> Self {
        let short = argument
            .get_short()
            .filter(|_| argument.get_long().is_some());
        let takes_value = argument.get_action().takes_values();
        let list =
            |items: Vec<String>| (takes_value && !items.is_empty()).then(|| items.join(", "));
        let values = argument.get_possible_values();
        let values = values.iter().filter(|value| !value.is_hide_set());
        let defaults = argument.get_default_values().iter();
        let help = argument.get_long_help().or(argument.get_help());
        Self {
            flag: short.map_or(argument.to_string(), |short| {
                format!("-{short}, {argument}")
            }),
            help: help.map(ToString::to_string),
            values: list(values.map(|value| value.get_name().into()).collect()),
            default: list(defaults.map(|value| value.display().to_string()).collect()),
            env: argument.get_env().map(|name| name.display().to_string()),
        }
    }
}

impl Flag {
    fn item(&self) -> Item {
        Item::new(&self.flag)
            .note("", self.help.as_deref())
            .note("one of: ", self.values.as_deref())
            .note("default: ", self.default.as_deref())
            .note("environment: ", self.env.as_deref())
    }
}

/// An item for each property of a JSON Schema, nested ones by their path: `criteria[].check`.
fn describe_properties(schema: &Value, prefix: &str, items: &mut Vec<Item>) {
    for form in ["allOf", "anyOf", "oneOf"]
        .iter()
        .filter(|_| prefix.is_empty())
    {
        for (number, schema) in (1..).zip(schema[form].as_array().into_iter().flatten()) {
            describe_properties(schema, &format!("{form} {number}: "), items);
        }
    }
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let mut required = schema["required"].as_array().into_iter().flatten();
        let presence = if required.any(|it| it == name) {
            "required"
        } else {
            "optional"
        };
        let values = property.get("enum").map(|values| words(values, ", "));
        items.push(
            Item::new(format!(
                "{prefix}{name} ({}, {presence})",
                type_of(property)
            ))
            .note("", property["description"].as_str())
            .note("one of: ", values.as_deref()),
        );
        describe_properties(property, &format!("{prefix}{name}."), items);
        describe_properties(&property["items"], &format!("{prefix}{name}[]."), items);
    }
}

fn type_of(schema: &Value) -> String {
    match (
        schema.get("type"),
        schema.get("items"),
        schema["anyOf"].as_array(),
    ) {
        (Some(_), Some(items), _) => format!("array of {}", type_of(items)),
        (Some(name), ..) => words(name, " or "),
        (None, _, Some(options)) => Vec::from_iter(options.iter().map(type_of)).join(" or "),
        (None, ..) => "any".into(),
    }
}

fn words(value: &Value, separator: &str) -> String {
    match value {
        Value::String(word) => word.clone(),
        Value::Array(all) => {
            Vec::from_iter(all.iter().map(|it| words(it, separator))).join(separator)
        }
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_tool_shows_its_own_nested_arguments() {
        let entry =
            json!({"id": "tool.plan", "kind": "tool", "title": "Plan", "summary": "Plans."});
        let step = json!({"type": "object", "required": ["size"], "properties": {
            "size": {"type": "string", "enum": ["small", "large"], "description": "How much work"}}});
        let schema = json!({"properties": {"steps": {"type": "array", "items": step}}});
        let tool = |name: &str, parameters| ToolSpec {
            name: name.into(),
            description: String::new(),
            parameters,
        };
        let mut shown = Shown {
            entry: serde_json::from_value(entry).unwrap(),
            ..Shown::default()
        };
        shown.add_schema(vec![tool("other", json!({})), tool("plan", schema)]);
        let expected = "  - steps (array of object, optional)\n  - steps[].size (string, required)\n      \
                        How much work\n      one of: small, large\n";
        assert!(shown.page(None).contains(expected), "{}", shown.page(None));
    }
}
