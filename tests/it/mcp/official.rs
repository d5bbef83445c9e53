//! Against the protocol's reference servers, when `OMNIUS_TEST_MCP` names the folder of their
//! programs. `.ci/run` installs them.

use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use super::*;

fn program(name: &str) -> Option<PathBuf> {
    Some(PathBuf::from(std::env::var_os("OMNIUS_TEST_MCP")?).join(format!("mcp-server-{name}")))
}

fn exercise_everything(server: Value) {
    let scratch = Scratch::new();
    declare(&scratch, json!({"all": server}));
    let toggle = || call("toggle-simulated-logging", json!({}));
    let replies = [
        discover("add two numbers"),
        call("mcp.all.get-sum", json!({"a": 2, "b": 40})),
        call("get-sum", json!({"a": "two"})),
        call("get-tiny-image", json!({})),
        call("get-structured-content", json!({"location": "Chicago"})),
        call("get-resource-reference", json!({"resourceType": "Blob"})),
        call(
            "trigger-long-running-operation",
            json!({"duration": 0.2, "steps": 2}),
        ),
        toggle(),
        toggle(),
        done(),
    ];
    let (ran, model) = task(&scratch, &[FILE], replies);
    assert_eq!(column(&ran.exits(0), "effects", "state"), ["applied"]);
    let expected = [
        "Arguments of mcp.all.get-sum",
        "42",
        "bad arguments",
        "[image/png]",
        "humidity",
        "saved as",
        "completed",
        "is applied",
        "would repeat",
    ];
    for (result, part) in results(&model).iter().zip(expected) {
        assert_has(result, part);
    }
    assert_eq!(results(&model)[4].matches("humidity").count(), 1);
    let found = omnius(&scratch, &["discover", "echo a message", FILE, "--json"]);
    assert_eq!(found.json()["results"][0]["id"], "mcp.all.echo");
}

#[test]
fn server_everything_over_stdio() {
    if let Some(program) = program("everything") {
        exercise_everything(json!({"command": program, "args": ["stdio"]}));
    }
}

struct Serving(Child);

impl Drop for Serving {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn server_everything_over_streamable_http() {
    let Some(program) = program("everything") else {
        return;
    };
    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let mut command = Command::new(program);
    command
        .arg("streamableHttp")
        .env("PORT", address.port().to_string());
    let _serving = Serving(
        command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    eventually("the server listens", || TcpStream::connect(address).is_ok());
    exercise_everything(json!({"type": "http", "url": format!("http://{address}/mcp")}));
}

#[test]
fn server_filesystem_does_checked_work_that_can_be_undone() {
    let Some(program) = program("filesystem") else {
        return;
    };
    let scratch = Scratch::new();
    let servers = json!({"mcpServers": {"fs": {"command": program, "args": ["."]}}});
    scratch
        .write(".mcp.json", servers.to_string())
        .write("a.txt", "old\n");
    omnius(&scratch, &["trust"]).exits(0);
    let [a, b] = ["a.txt", "b.txt"].map(|name| scratch.path(name));
    let edit = |old| {
        call(
            "edit_file",
            json!({"path": a, "edits": [{"oldText": old, "newText": "new"}]}),
        )
    };
    let write = || call("mcp.fs.write_file", json!({"path": b, "content": "b"}));
    let read = call("read_text_file", json!({"path": a}));

    let (ran, model) = task(&scratch, &["--sandbox=read-only"], [read, write(), done()]);
    ran.exits(4);
    assert_eq!(results(&model)[0].trim_end(), "[r1] old");
    assert!(!b.exists());

    let replies = [edit("absent"), edit("old"), write(), done()];
    let ran = task(&scratch, &["--check=grep new a.txt"], replies)
        .0
        .exits(0);
    assert_eq!(column(&ran, "effects", "state"), ["absent", "applied"]);
    assert_eq!(ran.json()["changed_files"], json!(["a.txt", "b.txt"]));
    omnius(&scratch, &["undo", &run_id(&ran)]).exits(0);
    assert_eq!((scratch.read("a.txt"), b.exists()), ("old\n".into(), false));
}
