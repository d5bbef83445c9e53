//! Finding the one JSON value in a reply that has a fence or prose around it.

use serde_json::Value;

const OPENERS: [char; 2] = ['{', '['];

/// A piece of a broken value is never taken for the whole, and neither is one value of two.
pub fn json_in(reply: &str) -> Result<Value, String> {
    if let Ok(value) = serde_json::from_str(reply) {
        return Ok(value);
    }
    let blocks = fenced(reply);
    let is_json = |block: &&String| {
        block.trim_start().starts_with(OPENERS) || serde_json::from_str::<Value>(block).is_ok()
    };
    let found = match Vec::from_iter(blocks.iter().filter(is_json))[..] {
        [] => bare(reply).ok_or("it is not JSON")?,
        [block] => block,
        _ => return Err("it holds more than one block of JSON".into()),
    };
    serde_json::from_str(found).map_err(|cause| format!("it is not one JSON value: {cause}"))
}

/// The content of each code block. No line of JSON starts with a backtick.
fn fenced(reply: &str) -> Vec<String> {
    let lines = Vec::from_iter(reply.lines());
    let parts = lines.split(|line| line.trim_start().starts_with("```"));
    let blocks = parts.skip(1).step_by(2);
    blocks.map(|lines| lines.join("\n")).collect()
}

/// From the first bracket to the last, if that is set apart as an answer. What a sentence goes on
/// after is an example, a citation or a checkbox, and an empty value would fit many a schema.
fn bare(reply: &str) -> Option<&str> {
    let (before, rest) = reply.split_at(reply.find(OPENERS)?);
    let (value, after) = rest.split_at(rest.rfind(['{', '[', ']', '}'])? + 1);
    let lead = before.trim_end_matches([' ', '`']);
    let is_led = value.starts_with('{') || lead.is_empty() || lead.ends_with([':', '\n']);
    let ends_its_line = !(after.lines().take(1)).any(|line| line.contains(char::is_alphanumeric));
    (is_led && ends_its_line && value.contains(char::is_alphanumeric)).then_some(value)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn one_value_is_found_whatever_is_around_it() {
        for (reply, value) in [
            ("\"yes\"", json!("yes")),
            ("```\n42\n```", json!(42)),
            (
                "See [1]:\r\n```json\r\n{\"a\":\r\n1}\r\n```\r\n{done}",
                json!({"a": 1}),
            ),
            ("```sh\nls\n```\n```json\n[\"```\"]\n```", json!(["```"])),
            ("```json {\"a\":1} ```", json!({"a": 1})),
            ("It is {\"a\":\"}\"}.\nAnything else?", json!({"a": "}"})),
            ("None failed:\n```\n[]\n```", json!([])),
            ("The list: `[{\"a\":1}]`", json!([{"a": 1}])),
        ] {
            assert_eq!(json_in(reply), Ok(value), "{reply}");
        }
    }

    #[test]
    fn nothing_is_guessed() {
        for reply in [
            "There are 3 of them.",
            "I cannot, as [1] explains.",
            "I could not read it. Still to do:\n[ ] open the log",
            "I cannot tell. No failures would be: []",
            "I cannot say.\n[1] The manual",
            "The service gave {\"error\":1}, so I do not know.",
            "Either {\"a\":1} or {\"a\":2}",
            "{\"a\":1}\n{\"a\":",
            "{\"outer\": {\"a\":1}, oops",
            "[{\"a\":1}, ",
            "```json\n{\"a\":1}\n```\nor\n```json\n{\"a\":2,}\n```",
            "{'a': 1}",
            &"[".repeat(100_000),
        ] {
            assert!(json_in(reply).is_err(), "{reply}");
        }
    }
}
