//! Endpoints that a run creates, with stand-ins for `cloudflared` and `ssh`.

use std::io::Write;
use std::net::TcpListener;

use super::*;
use crate::support::scratch::is_running;

/// A `cloudflared` that announces `url`, and lives for as long as the scratch folder does.
pub fn with_tunnel_to(url: &str) -> Scratch {
    let scratch = Scratch::new();
    let body = format!(
        "echo $$ >> started\necho 'Terms: https://www.cloudflare.com/website-terms/' >&2\n\
         echo '|  {url}  |' >&2\nwhile test -e \"$PWD/started\"; do sleep 0.05; done"
    );
    scratch.script("../bin/cloudflared", &body);
    scratch.script(
        "../bin/ssh",
        "echo 'guest@host: Permission denied (publickey,password).' >&2; exit 255",
    );
    scratch
}

/// The port of a server that greets every client with these bytes.
fn greeting(bytes: &'static str) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        listener
            .incoming()
            .flatten()
            .for_each(|mut c| _ = c.write_all(bytes.as_bytes()))
    });
    port
}

pub fn tunnel(origin: &str) -> Response {
    Response::shell(format!("cloudflared tunnel --url {origin}"))
}

#[test]
fn scenario_02_a_failed_login_does_not_undo_a_working_tunnel() {
    let url = format!("tcp://127.0.0.1:{}", greeting("SSH-2.0-Stand-in\r\n"));
    let scratch = with_tunnel_to(&url);
    let replies = [
        tunnel("ssh://localhost:22"),
        Response::shell("ssh guest@tunnel true"),
        Response::shell(
            "nohup cloudflared tunnel --no-autoupdate --url=tcp://127.0.0.1:22 > log 2>&1 &",
        ),
        Response::text(format!("Connect to {url}")),
    ];
    let (ran, model) = task(&scratch, &["--network"], replies);
    let ran = ran.exits(0);
    assert_eq!(ran.json()["status"], "verified");
    assert_eq!(column(&ran, "criteria", "source"), ["host"]);
    assert_eq!(column(&ran, "urls", "receipt"), ["created"]);
    assert_has(&model.requests()[1].last_message(), "Every criterion holds");
    assert_has(&results(&model)[2], "refused");
    assert!(!results(&model)[1].contains("privilege"));
    assert_eq!(
        json!([scratch.read("started").trim().parse::<u32>().unwrap()]),
        json!(column(&ran, "processes", "pid"))
    );
    assert!(is_running(&scratch.read("started")));
}

#[test]
fn a_model_that_keeps_opening_tunnels_gets_one() {
    let site = Server::script([Response::status(200, "{}")]);
    let scratch = with_tunnel_to(&site.url());
    let (ran, model) = task(&scratch, &["--network"], [tunnel("http://localhost:3000")]);
    assert_eq!(column(&ran.exits(5), "effects", "url"), [site.url()]);
    assert!(scratch.read("started").lines().count() == 1 && model.requests().len() <= 12);
}

#[test]
fn a_login_page_proves_the_transport_and_a_bad_gateway_does_not() {
    for (status, outcome, code) in [
        (401, "downstream_auth_required", 0),
        (502, "artifact_failed", 5),
    ] {
        let site = Server::script([Response::status(status, "{}")]);
        let flags = ["--network", "--max-turns", "2"];
        let scratch = with_tunnel_to(&site.url());
        let (ran, _) = task(&scratch, &flags, [tunnel("http://localhost:3000"), done()]);
        assert_eq!(column(&ran.exits(code), "criteria", "outcome"), [outcome]);
    }
}

#[test]
fn a_tunnel_that_has_exited_is_absent_and_may_be_opened_again() {
    let site = Server::script([Response::status(200, "{}")]);
    let scratch = with_tunnel_to(&site.url());
    let open = || tunnel("http://localhost:3000");
    let replies = [
        open(),
        Response::shell("kill $(cat started); sleep 0.3"),
        done(),
        open(),
        done(),
    ];
    let (ran, _) = task(&scratch, &["--network"], replies);
    let ran = ran.exits(0);
    assert_eq!(column(&ran, "effects", "state"), ["absent", "applied"]);
    assert_eq!(ran.json()["turns"], 5);
}

#[test]
fn a_probe_of_the_model_knows_an_ssh_banner_from_another_greeting() {
    for (banner, outcome) in [
        ("SSH-2.0-x\r\n", "passed"),
        ("220 mail\r\n", "artifact_failed"),
    ] {
        let criterion = json!({"description": "ssh is up", "probe": format!("ssh://127.0.0.1:{}", greeting(banner))});
        let declare = Response::call("objective", json!({"criteria": [criterion]}));
        let (ran, _) = task(
            &Scratch::new(),
            &["--network", "--max-turns", "1"],
            [declare],
        );
        assert_eq!(column(&ran, "criteria", "outcome"), [outcome]);
    }
}

#[test]
fn scenario_11_a_created_url_is_delivered_and_one_that_a_command_printed_is_not() {
    let site = Server::script([Response::status(200, "{}")]);
    let answer = format!(
        "See {}, not https://printed.example/x, for https://given.example.",
        site.url()
    );
    for strict in [false, true] {
        let scratch = with_tunnel_to(&site.url());
        let replies = [
            Response::shell("echo https://printed.example/x"),
            tunnel("localhost:3000"),
            Response::text(&answer),
        ];
        let mut args = vec!["share https://given.example/", "--json", "--network"];
        args.extend(strict.then_some("--strict-urls"));
        let ran = scratch
            .run(&Server::script(replies), &args)
            .exits(0)
            .warns("no receipt");
        assert_eq!(
            column(&ran, "urls", "receipt"),
            ["created", "none", "given"]
        );
        let delivered = ran.json()["answer"].as_str().unwrap().to_owned();
        assert_has(&delivered, &site.url());
        assert_eq!(delivered.contains("printed.example"), !strict);
    }
}
