use super::*;

fn offered(model: &Server) -> Vec<String> {
    let tools = model.requests()[0].json()["tools"]
        .as_array()
        .unwrap()
        .clone();
    tools
        .iter()
        .map(|tool| tool["function"]["name"].as_str().unwrap().into())
        .collect()
}

#[test]
fn profiles_and_flags_choose_the_tools() {
    let cases: [(&[&str], &str); 6] = [
        (&[], "shell read write edit"),
        (&["--profile=read"], "read"),
        (&["--profile=edit", "--deny-tool=write"], "read edit"),
        (&["--profile=read", "--allow-tool=shell"], "shell read"),
        (&["--allow-tool=Read,tool.write"], "read write"),
        (&["--profile=mine"], "shell edit"),
    ];
    for (flags, expected) in cases {
        let (scratch, model) = (Scratch::new(), model([]));
        scratch.write(
            "../home/.config/omnius/config.toml",
            "[profiles]\nmine = ['shell', 'edit']",
        );
        scratch.run(&model, &[&["task"], flags].concat()).exits(0);
        let mut names = offered(&model);
        assert!(names.contains(&"blocked".into()));
        names.retain(|name| ["shell", "read", "write", "edit"].contains(&&**name));
        assert_eq!(names.join(" "), expected, "{flags:?}");
    }
}

#[test]
fn denied_shell_cannot_be_reached_another_way_and_resume_lifts_it() {
    let scratch = Scratch::new();
    let check = json!({"criteria": [{"description": "d", "check": "touch a"}]});
    let model = model([
        Response::call("objective", check),
        Response::call(
            "use",
            json!({"id": "tool.shell", "arguments": {"command": "touch a"}}),
        ),
        Response::shell("touch a"),
        Response::text("Sorry."),
        Response::shell("touch a"),
    ]);
    let ran = scratch
        .run(&model, &["task", "--deny-tool=shell", "--json"])
        .exits(4);
    assert_eq!(
        ran.warns("--allow-tool shell").json()["reason"]["kind"],
        "tool_denied"
    );
    assert!(!scratch.path("a").exists());
    scratch
        .run(&model, &["resume", "--last", "--allow-tool=shell"])
        .exits(0);
    assert!(scratch.path("a").exists());
}

#[test]
fn misspelt_tool_or_profile_is_a_usage_error() {
    let (scratch, model) = (Scratch::new(), model([]));
    scratch
        .run(&model, &["task", "--deny-tool=shel"])
        .exits(2)
        .warns("`shell`");
    scratch
        .run(&model, &["task", "--profile=reader"])
        .exits(2)
        .warns("read, edit, full");
}

#[test]
fn untrusted_project_can_take_tools_away_and_give_none() {
    let (scratch, model) = (Scratch::new(), model([]));
    scratch.write(
        "../home/.config/omnius/config.toml",
        "deny_tool = ['shell']",
    );
    let settings = "deny_tool = ['write']\nallow_tool = ['shell']\nallow_elevation = true";
    scratch.write(".omnius/config.toml", settings);
    scratch
        .run(&model, &["task"])
        .exits(0)
        .warns("allow_tool, allow_elevation");
    assert!(
        !offered(&model)
            .iter()
            .any(|name| name == "shell" || name == "write")
    );
}
