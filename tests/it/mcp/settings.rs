use super::*;
use crate::run::{ask, write};

#[test]
fn a_projects_servers_start_only_once_that_very_content_is_trusted() {
    for file in [".mcp.json", ".omnius/config.toml"] {
        let (mock, scratch) = (Mock::new(tracker()), Scratch::new());
        let json = json!({"mcpServers": {"desk": mock.stdio(&scratch)}});
        let text = match file {
            ".mcp.json" => json.to_string(),
            _ => format!(
                "[mcp.desk]\ncommand = 'bridge'\nargs = ['{}']",
                mock.0.url()
            ),
        };
        let attempt = || {
            omnius(&scratch, &["mcp"]);
            task(&scratch, &[], [discover("ticket"), look_up(), done()]).0
        };
        scratch.write(file, &text);
        attempt().warns("omnius trust");
        assert_eq!(starts(&scratch), 0);
        assert_has(&omnius(&scratch, &["trust"]).exits(0).stdout, "bridge");
        attempt().exits(0);
        scratch.write(file, text + "\n");
        attempt().warns("omnius trust");
        assert_eq!((starts(&scratch), mock.calls().len()), (2, 1));
    }
}

#[test]
fn a_project_cannot_name_a_file_of_servers_without_trust() {
    let mock = Mock::new(tracker());
    let scratch = beside(&mock);
    scratch.write(".omnius/config.toml", "mcp_config = ['../servers.json']");
    task(&scratch, &[], [look_up(), done()])
        .0
        .warns("skipping mcp_config");
    assert_eq!(starts(&scratch), 0);
}

#[test]
fn a_new_or_broken_mcp_json_leaves_the_projects_checks_trusted() {
    let scratch = Scratch::new();
    scratch.write(".omnius/config.toml", "check = ['true']");
    omnius(&scratch, &["trust"]).exits(0);
    scratch.write(".mcp.json", "{");
    let (ran, _) = task(&scratch, &[], [done()]);
    assert_eq!(ran.warns("skipping .mcp.json").json()["status"], "verified");
    omnius(&scratch, &["trust"])
        .exits(0)
        .warns("not valid JSON");
}

#[test]
fn a_server_gets_its_own_variables_and_no_key_of_the_hosts() {
    let (mock, scratch) = (Mock::new(tracker()), Scratch::new());
    let mut server = mock.stdio(&scratch);
    server["cwd"] = json!("sub");
    server["env"] = json!({
        "DESK_TOKEN": "${MY_TOKEN}", "MODE": "${UNSET:-plain}", "PORT": 80, "COST": "$5 ${1}",
        "DB_PASSWORD": "written-out-9931",
    });
    server["autoApprove"] = json!([]);
    declare(&scratch, json!({"desk": server}));
    scratch.write("sub/a", "");
    let model = Server::script([
        look_up(),
        Response::shell("cat ~/env ../servers.json"),
        done(),
    ]);
    let mut command = scratch.against(&model, &["task", FILE]);
    command.envs([("OMNIUS_API_KEY", "key-55aa01"), ("MY_TOKEN", "tok-77bb02")]);
    Ran::of(&mut command).exits(0);
    let env = scratch.read("../home/env");
    for line in [
        "DESK_TOKEN=tok-77bb02",
        "MODE=plain",
        "PORT=80",
        "COST=$5 ${1}",
        "/work/sub",
    ] {
        assert_has(&env, &format!("{line}\n"));
    }
    assert!(!env.contains("key-55aa01") && !env.contains("MY_TOKEN"));
    assert_has(&results(&model)[1], "DB_PASSWORD=[secret:DB_PASSWORD]");
    let stored = stored(&scratch);
    assert!(!stored.contains("tok-77bb02") && !stored.contains("written-out"));
}

#[test]
fn a_resume_reads_the_file_of_servers_again_which_the_model_cannot_change() {
    let (mock, scratch) = (Mock::new(tracker()), Scratch::new());
    let servers = json!({"mcpServers": {"desk": mock.http()}}).to_string();
    scratch.write("servers.json", &servers);
    let replies = [
        write("servers.json", "{}"),
        ask("Go on?"),
        comment("a"),
        done(),
    ];
    let (ran, model) = task(&scratch, &["--mcp-config=servers.json"], replies);
    assert_eq!(scratch.read("servers.json"), servers);
    let mut resume = scratch.against(&model, &["resume", &run_id(&ran.exits(3)), "yes"]);
    Ran::of(resume.current_dir(scratch.outside("home"))).exits(0);
    assert_eq!(mock.calls().len(), 1);
}

#[test]
fn a_flag_outranks_the_users_server_of_that_name() {
    let (flagged, own) = (Mock::new(tracker()), Mock::new(tracker()));
    let scratch = beside(&flagged);
    scratch.write(USER_CONFIG, format!("[mcp.desk]\nurl = '{}'", own.0.url()));
    task(&scratch, &[FILE], [look_up(), done()]).0.exits(0);
    assert_eq!((flagged.calls().len(), own.calls().len()), (1, 0));
    task(&scratch, &[], [look_up(), done()]).0.exits(0);
    assert_eq!(own.calls().len(), 1);
}

#[test]
fn a_file_that_makes_no_sense_is_a_usage_error() {
    let cases = [
        ("../servers.json", "{\"mcpServers\": {}", "not valid JSON"),
        ("../servers.json", "[]", "no `mcpServers` object"),
        ("../other.json", "", "there is no"),
        (
            USER_CONFIG,
            "[mcp.a]\ncomand = 'x'",
            "in [mcp.a], `comand` is not a setting",
        ),
    ];
    for (file, text, complaint) in cases {
        let scratch = Scratch::new();
        scratch.write(file, text);
        task(&scratch, &[FILE], [done()])
            .0
            .exits(2)
            .warns(complaint);
        omnius(&scratch, &["show", "guide.mcp"]).exits(0);
    }
}

#[test]
fn files_work_as_windows_saves_them() {
    let mock = Mock::new(tracker());
    let json = format!("{:#}\n", json!({"mcpServers": {"desk": mock.http()}}));
    let toml = format!("[mcp.desk]\nurl = '{}'\n", mock.0.url());
    for (file, text) in [(".mcp.json", json), (".omnius/config.toml", toml)] {
        for bytes in windows_forms(&text) {
            let scratch = Scratch::new();
            scratch.write(file, bytes);
            omnius(&scratch, &["trust"]).exits(0);
            assert_has(&omnius(&scratch, &["mcp"]).exits(0).stdout, "3 tools");
        }
    }
}

#[test]
fn files_work_as_editors_and_plugins_write_them() {
    let (mock, scratch) = (Mock::new(tracker()), Scratch::new());
    let mut server = mock.stdio(&scratch);
    server["type"] = json!("local");
    server["cwd"] = json!("${userHome}");
    server["env"] = json!({"UNSET": null, "ROOT": "${workspaceRoot}"});
    for text in [
        format!("{{ // ours\n\"servers\": {{\"desk\": {server}, /* more */ }},\n}}"),
        json!({"desk": server}).to_string(),
        json!({"mcp": {"servers": {"desk": server}}}).to_string(),
    ] {
        scratch.write("../servers.json", text);
        assert_has(&omnius(&scratch, &["mcp", FILE]).exits(0).stdout, "3 tools");
    }
    server["env"] = json!({"TOKEN": "${input:token}"});
    declare(&scratch, json!({"desk": server}));
    let listed = omnius(&scratch, &["mcp", FILE]).exits(1);
    assert_has(&listed.stdout, "nobody can be asked");
    scratch.write("../servers.json", "{}");
    task(&scratch, &[FILE], [done()]).0.exits(0);
}

#[test]
fn a_tool_that_the_file_turns_off_is_neither_found_nor_called() {
    let (mock, scratch) = (Mock::new(tracker()), Scratch::new());
    declare(&scratch, json!({"desk": mock.http()}));
    omnius(&scratch, &["mcp", FILE]).exits(0);
    for (key, tool) in [("disabledTools", "add_comment"), ("includeTools", "get_*")] {
        let mut server = mock.http();
        server[key] = json!([tool]);
        declare(&scratch, json!({"desk": server}));
        let replies = [
            discover("comment on a ticket"),
            comment("a"),
            look_up(),
            done(),
        ];
        let (_, model) = task(&scratch, &[FILE], replies);
        assert!(!results(&model)[0].contains("add_comment"));
        assert_has(&results(&model)[1], "has no tool");
    }
    assert_eq!(mock.calls(), vec![json!(["get_ticket", {}]); 2]);
}

#[test]
fn a_secret_within_a_setting_that_is_json_is_redacted() {
    let (mock, scratch) = (Mock::new(tracker()), Scratch::new());
    let mut server = mock.stdio(&scratch);
    let headers = json!({"Authorization": "Bearer ntn-55aa01", "db": {"password": "pw-77bb02"}});
    server["env"] = json!({"DESK_HEADERS": headers.to_string()});
    declare(&scratch, json!({"desk": server}));
    let replies = [Response::shell("cat ../servers.json"), done()];
    let (_, model) = task(&scratch, &[FILE], replies);
    assert_has(&results(&model)[0], "Bearer [secret:");
    let stored = stored(&scratch);
    assert!(!stored.contains("55aa01") && !stored.contains("77bb02"));
}
