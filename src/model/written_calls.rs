//! Calls that a model wrote into its text, because its server did not parse them.
//!
//! Such text must never pass for an answer, and a call that is only quoted must never run.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::draft::MAX_CALLS;
use super::{Call, CallId, Reply, ToolSpec};

const WRAPPER: &str = "<tool_call>";
const WRAPPER_END: &str = "</tool_call>";
const FUNCTION: &str = "<function=";
const FUNCTION_END: &str = "</function>";
const PARAMETER: &str = "<parameter=";
const PARAMETER_END: &str = "</parameter>";

/// A call in JSON, as Qwen, Hermes and Llama write it.
#[derive(Deserialize)]
struct Written {
    name: String,
    #[serde(alias = "parameters")]
    arguments: Option<Map<String, Value>>,
}

/// Moves calls from the reply's text to its calls. The error says why one cannot be read.
pub(super) fn extract(reply: &mut Reply, tools: &[ToolSpec]) -> Result<(), String> {
    if let Ok(
        written @ Written {
            arguments: Some(_), ..
        },
    ) = serde_json::from_str(&reply.text)
        && reply.text.trim_start().starts_with('{')
        && let Ok(call) = call(written, tools)
    {
        (reply.text, reply.calls) = (String::new(), vec![call]);
        return Ok(());
    }
    let mut prose = String::new();
    let mut rest = reply.text.trim_end();
    // One call too many is enough to refuse the reply.
    while reply.calls.len() <= MAX_CALLS
        && let Some(start) = next_call(rest)?
    {
        prose.push_str(&rest[..start]);
        rest = &rest[start..];
        let written = block(&mut rest, tools)
            .map_err(|why| format!("a call written as text cannot be read: {why}"))?;
        reply.calls.push(call(written, tools)?);
    }
    if !reply.calls.is_empty() {
        reply.text = (prose + rest).trim().into();
    }
    Ok(())
}

/// The offset of the first call that is neither fenced, quoted nor mentioned in a sentence.
fn next_call(text: &str) -> Result<Option<usize>, String> {
    let mut fence: Option<&str> = None;
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        match (fence, fence_of(line)) {
            (None, opening @ Some(_)) => fence = opening,
            (Some(opening), Some(closing)) if closing.starts_with(opening) => fence = None,
            (Some(_), _) => {}
            (None, None) => {
                if let Some(at) = opener(line)
                    && is_made(&line[..at], &text[offset + at..])?
                {
                    return Ok(Some(offset + at));
                }
            }
        }
        offset += line.len();
    }
    Ok(None)
}

fn fence_of(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let mark = line.chars().next().filter(|c| matches!(c, '`' | '~'))?;
    let (run, info) = line.split_at(line.len() - line.trim_start_matches(mark).len());
    (run.len() >= 3 && !info.contains('`')).then_some(run)
}

fn opener(line: &str) -> Option<usize> {
    let mut brackets = line.match_indices('<').map(|(at, _)| at);
    brackets.find(|at| line[*at..].starts_with(WRAPPER) || line[*at..].starts_with(FUNCTION))
}

/// Whether the call at the start of `from` is being made, given what is `before` it on its line.
fn is_made(before: &str, from: &str) -> Result<bool, String> {
    let before = before.trim();
    if before.starts_with('>') || before.matches('`').count() % 2 == 1 {
        Ok(false)
    } else if before.is_empty() || before.ends_with(['.', '!']) {
        Ok(ends_with_call(from) || !names_the_tag(from))
    } else if ends_with_call(from) {
        Err("a call inside a sentence is not run: make the call, or quote it in backticks".into())
    } else {
        Ok(false)
    }
}

/// As in a sentence that begins "`<tool_call>` is the tag".
fn names_the_tag(text: &str) -> bool {
    let after = text.strip_prefix(WRAPPER).unwrap_or_default();
    after
        .trim_start_matches([' ', ','])
        .starts_with(char::is_alphabetic)
}

/// The text has no space at its end.
fn ends_with_call(text: &str) -> bool {
    text.ends_with(WRAPPER_END) || text.ends_with(FUNCTION_END)
}

/// Steps over space and `tag`, if that comes next.
fn eat(rest: &mut &str, tag: &str) -> bool {
    let after = rest.trim_start().strip_prefix(tag);
    *rest = after.unwrap_or(rest);
    after.is_some()
}

/// Takes the text up to `tag`, and steps over the tag.
fn until<'a>(rest: &mut &'a str, tag: &str) -> Result<&'a str, String> {
    let (taken, after) = rest.split_once(tag).ok_or(format!("{tag} is missing"))?;
    *rest = after;
    Ok(taken)
}

fn json<T: serde::de::DeserializeOwned>(rest: &mut &str) -> Result<T, String> {
    let mut values = serde_json::Deserializer::from_str(rest).into_iter();
    let value = values.next().ok_or("it is empty")?;
    *rest = &rest[values.byte_offset()..];
    value.map_err(|why| why.to_string())
}

/// Models often leave out one half of the wrapper, which is harmless when the inside is whole.
fn block(rest: &mut &str, tools: &[ToolSpec]) -> Result<Written, String> {
    eat(rest, WRAPPER);
    let written = if eat(rest, FUNCTION) {
        function(rest, tools)?
    } else {
        json(rest)?
    };
    eat(rest, WRAPPER_END);
    Ok(written)
}

fn function(rest: &mut &str, tools: &[ToolSpec]) -> Result<Written, String> {
    let name = until(rest, ">")?.trim().trim_matches('"');
    let tool = tools.iter().find(|tool| tool.name == name);
    let mut arguments = Map::new();
    if rest.trim_start().starts_with('{') {
        arguments = json(rest)?;
    }
    while eat(rest, PARAMETER) {
        let key = until(rest, ">")?.trim().trim_matches('"');
        let text = until(rest, PARAMETER_END)?;
        if text.lines().any(|line| line.starts_with(PARAMETER)) {
            return Err(format!("{PARAMETER_END} is missing"));
        }
        let schema = tool.map(|tool| &tool.parameters["properties"][key]);
        arguments.insert(key.into(), typed(text, schema.unwrap_or(&Value::Null)));
    }
    if !eat(rest, FUNCTION_END) {
        return Err(format!("{FUNCTION_END} is missing"));
    }
    Ok(Written {
        name: name.into(),
        arguments: Some(arguments),
    })
}

/// The form has only text, so the tool's schema says which values are something else.
fn typed(text: &str, schema: &Value) -> Value {
    let newline = if text.starts_with("\r\n") {
        "\r\n"
    } else {
        "\n"
    };
    let text = text.strip_prefix(newline).unwrap_or(text);
    let text = text.strip_suffix(newline).unwrap_or(text);
    let allows = |kind: &str| match &schema["type"] {
        Value::Array(kinds) => kinds.iter().any(|allowed| allowed == kind),
        only => only == kind,
    };
    if allows("string") || schema.is_null() {
        return text.into();
    }
    let parsed = if allows("boolean") {
        serde_json::from_str(&text.to_lowercase())
    } else {
        serde_json::from_str(text)
    };
    parsed.unwrap_or_else(|_| text.into())
}

fn call(written: Written, tools: &[ToolSpec]) -> Result<Call, String> {
    if !tools.iter().any(|tool| tool.name == written.name) {
        return Err(format!("there is no tool `{}`", written.name));
    }
    Ok(Call {
        id: CallId(String::new()),
        name: written.name,
        arguments: written.arguments.unwrap_or_default(),
        opaque: Map::new(),
    })
}
