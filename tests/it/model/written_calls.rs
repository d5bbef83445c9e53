//! Calls that arrive inside the text.

use omnius::model::ModelErrorKind;

use super::*;

const JSON: &str = r#"<tool_call>{"name": "shell", "arguments": {"command": "ls"}}</tool_call>"#;
const XML: &str = "<function=shell>\n<parameter=command>\nls\n</parameter>\n</function>";
const CALL: &str = r#"|shell{"command":"ls"}"#;

async fn read(text: &str) -> Result<String, ModelErrorKind> {
    let done = outcome("openai-compatible", Response::text(text)).await;
    done.map(|done| gist(&done.reply)).map_err(|e| e.kind)
}

#[tokio::test]
async fn a_written_call_to_a_listed_tool_becomes_a_call() {
    let cases = [
        (JSON.into(), CALL.into()),
        (format!("<tool_call>\n{XML}\n</tool_call>"), CALL.into()),
        (
            format!("I will look.\n\n{XML}\n</tool_call>"),
            format!("I will look.{CALL}"),
        ),
        (format!("Let me look.{JSON}"), format!("Let me look.{CALL}")),
        (
            format!("{JSON}\n{XML}\nBack soon."),
            format!("Back soon.{CALL}{CALL}"),
        ),
        (
            format!("```\ncode\n```\n{XML}"),
            format!("```\ncode\n```{CALL}"),
        ),
        (format!("<think>{JSON}</think>{XML}"), CALL.into()),
        (XML.replace('\n', "\r\n"), CALL.into()),
        (
            r#"<function=shell>{"command": "ls"}</function>"#.into(),
            CALL.into(),
        ),
        (
            r#" {"name": "shell", "parameters": {"command": "ls"}}"#.into(),
            CALL.into(),
        ),
    ];
    for (text, expected) in cases {
        assert_eq!(read(&text).await, Ok(expected), "{text}");
    }
}

#[tokio::test]
async fn values_take_their_types_from_the_schema_and_keep_their_spaces() {
    let text = "<function=shell><parameter=command>\n  42 </function>\n\n</parameter>\
                <parameter=timeout_seconds>\n5\n</parameter></function>";
    let expected = r#"|shell{"command":"  42 </function>\n","timeout_seconds":5}"#;
    assert_eq!(read(text).await.unwrap(), expected);
}

#[tokio::test]
async fn a_quoted_call_is_only_text() {
    let texts = [
        format!("Qwen writes:\n```xml\n{XML}\n```"),
        format!("````\n```\n{XML}\n```\n````"),
        format!("~~~\n{JSON}"),
        format!("It writes `{JSON}`"),
        format!("It writes {JSON} to call a tool."),
        format!("> {JSON}"),
        "<tool_call> is the tag that Qwen uses.".into(),
        r#"{"name": "Ada", "arguments": {}}"#.into(),
        r#"{"name": "shell"}"#.into(),
    ];
    for text in texts {
        assert_eq!(read(&text).await, Ok(text));
    }
}

#[tokio::test]
async fn a_written_call_that_is_broken_or_in_doubt_is_neither_run_nor_the_answer() {
    let texts = [
        XML.replace("shell", "launch"),
        XML.replace("</function>", ""),
        XML.replace(
            "ls\n</parameter>",
            "ls\n<parameter=timeout_seconds>\n5\n</parameter>",
        ),
        JSON.replace("}}", "}"),
        format!("{JSON}\n<tool_call>"),
        format!("You could write {JSON}"),
        "Let me look. <tool_call>{\"name\": \"shell\", \"argu".into(),
        "<tool_call>shell ls</tool_call>".into(),
    ];
    for text in texts {
        assert_eq!(read(&text).await, Err(ModelErrorKind::Malformed), "{text}");
    }
}

#[tokio::test]
async fn without_tools_in_the_request_nothing_is_a_call() {
    let server = Server::script([Response::text(XML)]);
    let done = chat(&server)
        .await
        .ask(&Request::default(), &mut |_| {})
        .await;
    assert_eq!(gist(&done.unwrap().reply), XML);
}
