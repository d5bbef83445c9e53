//! A model with no tool calling gives its actions as JSON.

use super::*;
use crate::support::server::Received;

fn act(action: Value) -> Response {
    Response::text(action.to_string())
}

#[test]
fn a_server_that_turns_tools_down_gets_a_schema_in_their_place() {
    let scratch = Scratch::new();
    scratch
        .write("a.txt", "draft\n")
        .write(".env", "TOKEN=dummy-value");
    let no_tools = json!({"error": {"message": "registry/library/tiny does not support tools"}});
    let replies = [
        Response::status(400, no_tools),
        act(json!({"action": "shell", "command": "ln a.txt b.txt"})),
        act(json!({"action": "edit", "file": "a.txt", "line": "draft", "new": "final"})),
        act(json!({"action": "answer", "text": "Both are final."})),
    ];
    let (ran, model) = task(&scratch, &["--check", "grep -q final b.txt"], replies);
    assert_eq!(ran.exits(0).json()["answer"], "Both are final.");
    let requests = &model.requests()[1..];
    assert_has(&requests[0].last_message(), "draft");
    for request in requests {
        assert!(request.json().get("tools").is_none() && !request.text().contains("dummy-value"));
        assert_eq!(request.json()["response_format"]["type"], "json_schema");
        let messages = request.messages();
        assert!(
            messages
                .windows(2)
                .all(|pair| pair[0]["role"] != pair[1]["role"])
        );
    }
    let offered = |request: &Received| {
        let menu = request.json()["response_format"]["json_schema"]["schema"]["anyOf"].take();
        let name = |action: &Value| action["properties"]["action"]["enum"][0].clone();
        Vec::from_iter(menu.as_array().unwrap().iter().map(name))
    };
    assert_eq!(offered(&requests[0]), ["shell", "ask"]);
    assert_eq!(offered(&requests[1]), ["edit"]);
    assert_eq!(requests[1].messages(), requests[0].messages());
    assert!(offered(&requests[2]).contains(&json!("answer")));
    assert!(requests[2].messages().starts_with(&requests[0].messages()));
}

#[test]
fn an_edit_is_of_the_text_that_was_shown_though_an_attempt_spoiled_the_file() {
    let scratch = Scratch::new();
    let replies = [
        act(json!({"action": "shell", "command": "echo spoiled > a.txt"})),
        act(json!({"action": "edit", "file": "a.txt", "line": "draft", "new": "final"})),
        act(json!({"action": "answer", "text": "It is final."})),
    ];
    let flags = ["--actions", "schema", "--check", "grep -q final a.txt"];
    (task(scratch.write("a.txt", "title\n  draft\n"), &flags, replies).0).exits(0);
    assert_eq!(scratch.read("a.txt"), "title\n  final\n");
}

#[test]
fn text_that_is_no_action_runs_nothing_and_is_never_the_answer() {
    for text in [
        "All done!",
        r#"{"action":"shell"}"#,
        r#"{"action":"answer","text":" "}"#,
    ] {
        task(
            &Scratch::new(),
            &["--actions", "schema"],
            [Response::text(text)],
        )
        .0
        .exits(6);
    }
}

#[test]
fn a_json_action_can_ask_and_the_run_resumes_in_the_same_form() {
    let scratch = Scratch::new();
    let replies = [
        act(json!({"action": "ask", "question": "Which?"})),
        act(json!({"action": "answer", "text": "That one."})),
    ];
    let (ran, model) = task(&scratch, &["--actions", "schema"], replies);
    ran.exits(3);
    assert_eq!(
        scratch
            .run(&model, &["resume", "--last", "the blue"])
            .exits(0)
            .stdout,
        "That one.\n"
    );
    assert_has(&model.requests()[1].last_message(), "the blue");
}

#[test]
fn a_prompt_that_ollama_cut_short_gives_no_answer() {
    let model = Server::with(|request| match request.path.as_str() {
        "/api/chat" => {
            let message = json!({"role": "assistant", "content": "I see no task."});
            Response::ndjson([
                json!({"message": message, "done": true, "done_reason": "stop", "prompt_eval_count": 2048, "eval_count": 5}),
            ])
        }
        _ => Response::status(200, "{}"),
    });
    let task = "many words ".repeat(5_000);
    let args = [&task, "-m", "ollama/tiny", "--base-url", &model.url()];
    assert_eq!(
        Ran::of(&mut Scratch::new().command(&args)).exits(6).stdout,
        ""
    );
    let chat = model
        .requests()
        .into_iter()
        .find(|request| request.path == "/api/chat")
        .unwrap();
    assert!(chat.json()["options"]["num_ctx"].as_u64().unwrap() > 4_096);
}
