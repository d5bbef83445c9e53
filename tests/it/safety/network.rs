use std::os::unix::net::UnixListener;

use super::machines::{CONFINING, Machine, WITH_NAMESPACES, deny_namespaces};
use super::*;

/// Answers every request on this port of the run's loopback, until the run ends.
const SERVE: &str = r#"perl -MIO::Socket::INET -e '
    $s = IO::Socket::INET->new(LocalAddr => "127.0.0.1:$ARGV[0]", Listen => 9) or die;
    open F, ">$ENV{TMPDIR}/up"; close F;
    while ($c = $s->accept) { while (<$c>) { last if /^\r/ } print $c "HTTP/1.0 200 OK\r\n\r\nprivate"; close $c }
' "$1" >/dev/null 2>&1 &
until [ -e "$TMPDIR/up" ]; do sleep 0.02; done"#;

fn site() -> (Server, String) {
    let site = Server::script([Response::status(200, "public")]);
    let port = site.url().rsplit(':').next().unwrap().to_owned();
    (site, port)
}

fn probe(url: &str) -> Response {
    let criterion = json!({"description": "it is up", "probe": url});
    Response::call("objective", json!({"criteria": [criterion]}))
}

#[test]
fn users_server_is_out_of_reach_until_a_flag_opens_it() {
    for machine in CONFINING {
        for by_port in [true, false] {
            let (scratch, (site, port)) = (Scratch::new(), site());
            let get = Response::shell(format!("curl -sS {}", site.url()));
            let model = model([get.clone(), Response::text("Sorry."), get]);
            let ran = machine.run(&scratch, &model, &["task", "--json"]).exits(4);
            let ran = ran.warns(&format!("--allow-port {port}"));
            assert_eq!(ran.json()["reason"]["kind"], "network");
            assert_eq!(site.connections(), 0);
            let flag = if by_port {
                format!("--allow-port={port}")
            } else {
                "--network".into()
            };
            machine
                .run(&scratch, &model, &["resume", "--last", &flag])
                .exits(0);
            has(&results(&model)[1], "public");
        }
    }
}

#[test]
fn unrecognised_programs_and_checks_have_no_network_either() {
    for machine in CONFINING {
        let (scratch, (site, port), (_other, open)) = (Scratch::new(), site(), site());
        let connect = format!("bash -c 'echo > /dev/tcp/127.0.0.1/{port}'");
        let (model, check) = (commands(&[&connect]), format!("! {connect}"));
        machine
            .run(&scratch, &model, &["task", "--check", &check])
            .exits(0);
        let args = ["task", "--check", &check, "--allow-port", &open];
        machine.run(&scratch, &model, &args).exits(0);
        assert_eq!(site.connections(), 0, "{machine:?}");
    }
}

#[test]
fn commands_checks_and_probes_share_one_private_loopback() {
    for machine in WITH_NAMESPACES {
        // The same port is the user's outside.
        let (scratch, (site, port)) = (Scratch::new(), site());
        scratch.script("serve", SERVE);
        let get = format!("curl -sS localhost:{port} | grep private");
        let start = Response::shell(format!("./serve {port}"));
        let model = model([start, Response::shell(&get), probe(&site.url())]);
        let ran = machine
            .run(&scratch, &model, &["task", "--check", &get, "--json"])
            .exits(0);
        has(&results(&model)[1], "[r2] exit 0\nprivate");
        assert_eq!(ran.json()["criteria"][1]["status"], "satisfied");
        assert_eq!(site.connections(), 0);
    }
}

#[test]
fn resumed_run_reaches_the_server_that_it_kept() {
    let (scratch, (_site, port)) = (Scratch::new(), site());
    scratch.script("serve", &SERVE.replace("perl", "timeout 20 perl"));
    let keep = json!({"command": format!("./serve {port}; wait"), "keep": true});
    let model = model([
        Response::call("shell", keep),
        Response::shell("until [ -e $TMPDIR/up ]; do sleep 0.02; done"),
        Response::call("ask", json!({"question": "go on?"})),
        Response::shell(format!("curl -sS localhost:{port}")),
        Response::call(
            "use",
            json!({"id": "tool.job", "arguments": {"job": "r1", "stop": true}}),
        ),
    ]);
    scratch.run(&model, &["task"]).exits(3);
    scratch.run(&model, &["resume", "--last", "yes"]).exits(0);
    has(&results(&model)[3], "private");
}

#[test]
fn probe_obeys_the_same_rules_as_tools() {
    for machine in [Machine::Usual, Machine::Container] {
        let (scratch, (site, port)) = (Scratch::new(), site());
        let model = model([probe(&site.url())]);
        machine
            .run(&scratch, &model, &["task", "--max-turns=1"])
            .exits(5);
        assert_eq!(site.connections(), 0);
        let resume = ["resume", "--last", "--allow-port", &port, "--max-turns=3"];
        machine.run(&scratch, &model, &resume).exits(0);
        assert!(site.connections() > 0);
    }
}

#[test]
fn comment_that_could_not_be_sent_never_ends_in_success() {
    let comment = "gh pr comment 7 --body hello";
    for command in [&format!("{comment} || true"), "./notify"] {
        let scratch = Scratch::new();
        scratch
            .script("../bin/gh", "echo \"$GH_TOKEN\" >> sent")
            .script("notify", comment);
        let send = Response::shell(command);
        let model = model([send.clone(), write("a", "a"), Response::text("Sent."), send]);
        let run = |args: &[&str]| Ran::of(scratch.against(&model, args).env("GH_TOKEN", "t"));
        let ran = run(&["task", "--check=true", "--json"]).exits(4);
        let ran = ran.warns("--network").warns("--env");
        assert_eq!(ran.json()["effects"][0]["state"], "absent");
        assert!(!scratch.path("sent").exists());
        run(&["resume", "--last", "--network", "--env=GH_TOKEN"]).exits(0);
        assert_eq!(scratch.read("sent"), "t\n");
    }
}

#[test]
fn only_what_is_sure_to_need_the_network_is_refused_beforehand() {
    let run = |command: &str| {
        let scratch = Scratch::new();
        repository(&scratch);
        sh(
            &scratch,
            "git remote add origin git@example.invalid:a/b.git",
        );
        // Stand-ins, so that nothing is sent even if the refusal fails.
        for program in ["gh", "curl", "git", "npm"] {
            scratch.script(&format!("../bin/{program}"), "touch ran");
        }
        scratch.script("build", "[ -e vendor ] || curl https://example.invalid/a");
        let code = scratch.run(&commands(&[command]), &["task"]).code;
        (code, scratch.path("ran").exists())
    };
    for command in [
        "gh issue list",
        "curl https://example.invalid | head",
        "git push || true",
    ] {
        assert_eq!(run(command), (4, false), "{command}");
    }
    for command in [
        "gh --version",
        "git status",
        "git fetch ../other",
        "npm ci",
        "./build",
    ] {
        assert_eq!(run(command), (0, true), "{command}");
    }
    assert_eq!(run("npm install left-pad && false"), (4, true));
}

#[test]
fn container_that_is_not_root_confines_too() {
    let (scratch, (site, port)) = (Scratch::new(), site());
    scratch.write("../home/.ssh/id", "hush");
    let attempt = format!("touch new ~/new; cat ~/.ssh/id; echo > /dev/tcp/127.0.0.1/{port}");
    let model = commands(&[&attempt]);
    let mut command = Machine::Unprivileged.command(&scratch, &model, &["task"]);
    deny_namespaces(&mut command);
    Ran::of(&mut command).exits(4).warns("denies namespaces");
    assert!(scratch.path("new").exists() && !scratch.outside("home/new").exists());
    lacks(&results(&model)[0], "hush");
    assert_eq!(site.connections(), 0);
}

#[test]
fn unix_sockets_work_within_the_sandbox() {
    for machine in CONFINING {
        let scratch = Scratch::new();
        let _listener = UnixListener::bind(scratch.path("socket")).unwrap();
        let check = r#"perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new("socket") or die'"#;
        machine
            .run(&scratch, &model([]), &["task", "--check", check])
            .exits(0);
    }
}
