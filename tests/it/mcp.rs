//! MCP servers and skills, through the real binary.

mod calls;
mod finding;
mod official;
mod settings;
mod skills;

use serde_json::{Value, json};

use crate::run::{assert_has, column, done, results, run_id, task};
use crate::support::scratch::{Ran, Scratch, eventually, is_running};
use crate::support::server::{Received, Response, Server};

const FILE: &str = "--mcp-config=../servers.json";
const USER_CONFIG: &str = "../home/.config/omnius/config.toml";

/// Carries each line of stdin to a mock and its answer back. It leaves a child behind, as `npx` does.
const BRIDGE: &str = r#"echo $$ >> "$HOME/pids"; env > "$HOME/env"
sleep 600 >/dev/null 2>&1 &
echo $! >> "$HOME/children"
echo "starting up, which is not JSON"
while read -r line; do
  printf %s "$line" | curl -s --data-binary @- "$1" || { echo "out of luck" >&2; exit 3; }
done"#;

/// An MCP server on loopback. It lists its tools two to a page.
struct Mock(Server);

impl Mock {
    /// Each call is answered with its own name and arguments.
    fn new(tools: Value) -> Self {
        Self::with(tools, |call| {
            Some(reply(call, said(&call["params"].to_string())))
        })
    }

    /// `answer` gets each call, and hangs up by giving nothing.
    fn with(
        tools: Value,
        answer: impl Fn(&Value) -> Option<Response> + Send + Sync + 'static,
    ) -> Self {
        Self(Server::with(move |request| {
            let message = message(request);
            match message["method"].as_str() {
                Some("tools/call") => answer(&message).unwrap_or_else(Response::hang_up),
                _ => usual(&message, &tools),
            }
        }))
    }

    fn stdio(&self, scratch: &Scratch) -> Value {
        scratch.script("../bin/bridge", BRIDGE);
        json!({"command": "bridge", "args": [self.0.url()]})
    }

    fn http(&self) -> Value {
        json!({"type": "http", "url": format!("{}/mcp", self.0.url())})
    }

    /// The name and the arguments of each call.
    fn calls(&self) -> Vec<Value> {
        let messages = self.0.requests().into_iter().map(|it| message(&it));
        let calls = messages.filter(|message| message["method"] == "tools/call");
        (calls.map(|it| json!([it["params"]["name"], it["params"]["arguments"]]))).collect()
    }
}

fn message(request: &Received) -> Value {
    serde_json::from_slice(&request.body).unwrap_or_default()
}

fn usual(message: &Value, tools: &Value) -> Response {
    let result = match message["method"].as_str() {
        Some("initialize") => json!({
            "protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
            "serverInfo": {"name": "mock", "version": "1"}, "instructions": "Be brief.",
        }),
        Some("tools/list") => {
            let cursor = message["params"]["cursor"].as_str();
            let from: usize = cursor.map_or(0, |cursor| cursor.parse().unwrap());
            let all = tools.as_array().unwrap();
            let next = (from + 2 < all.len()).then(|| (from + 2).to_string());
            json!({"tools": all[from..all.len().min(from + 2)], "nextCursor": next})
        }
        Some(_) => return Response::status(202, ""),
        None => return Response::status(405, ""),
    };
    reply(message, result)
}

fn reply(to: &Value, result: Value) -> Response {
    send(json!({"jsonrpc": "2.0", "id": to["id"], "result": result}))
}

fn send(message: Value) -> Response {
    Response::raw("application/json", format!("{message}\n"))
}

fn said(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

fn tool(name: &str, description: &str, annotations: Value) -> Value {
    let schema = json!({"type": "object", "properties": {"text": {"type": "string"}}});
    json!({"name": name, "description": description, "inputSchema": schema, "annotations": annotations})
}

/// A tool that reads, one that is idempotent, and one that is not marked.
fn tracker() -> Value {
    json!([
        tool(
            "get_ticket",
            "Look a support ticket up.",
            json!({"readOnlyHint": true})
        ),
        tool(
            "set_label",
            "Put a label on a ticket.",
            json!({"idempotentHint": true})
        ),
        tool("add_comment", "Comment on a ticket.", json!({})),
    ])
}

/// Declares servers in the file that `FILE` names.
fn declare(scratch: &Scratch, servers: Value) {
    scratch.write(
        "../servers.json",
        json!({"mcpServers": servers}).to_string(),
    );
}

/// A workspace whose server `desk` is the mock, over stdio.
fn beside(mock: &Mock) -> Scratch {
    let scratch = Scratch::new();
    declare(&scratch, json!({"desk": mock.stdio(&scratch)}));
    scratch
}

fn omnius(scratch: &Scratch, args: &[&str]) -> Ran {
    Ran::of(&mut scratch.command(args))
}

fn call(id: &str, arguments: Value) -> Response {
    Response::call("use", json!({"id": id, "arguments": arguments}))
}

fn comment(text: &str) -> Response {
    call("mcp.desk.add_comment", json!({"text": text}))
}

fn look_up() -> Response {
    call("mcp.desk.get_ticket", json!({}))
}

fn discover(need: &str) -> Response {
    Response::call("discover", json!({"need": need}))
}

fn starts(scratch: &Scratch) -> usize {
    scratch.read("../home/pids").lines().count()
}

fn is_any_left(scratch: &Scratch) -> bool {
    let pids = scratch.read("../home/pids") + &scratch.read("../home/children");
    pids.lines().any(is_running)
}

/// All that the state and the cache hold.
fn stored(scratch: &Scratch) -> String {
    let mut walk = ignore::WalkBuilder::new(scratch.outside("state"));
    let walk = walk
        .add(scratch.outside("home/.cache"))
        .standard_filters(false);
    let files = walk
        .build()
        .flatten()
        .flat_map(|it| std::fs::read(it.path()));
    String::from_utf8_lossy(&files.flatten().collect::<Vec<u8>>()).into()
}

/// The text as editors on Windows save it.
fn windows_forms(text: &str) -> [Vec<u8>; 2] {
    let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let wide = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    [text.into(), wide]
}
