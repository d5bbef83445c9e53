//! A request is known by its body and judged by its status, however curl is called.

use super::*;

/// Turns down whatever is sent to `/bad`.
fn picky() -> Server {
    Server::with(|request| match request.path.as_str() {
        "/bad" => Response::status(400, "no"),
        _ => Response::status(201, "order-17"),
    })
}

/// Runs the commands, with `URL` for the service and `CURL` for the full path of curl. Gives the
/// effects' states, and the results.
fn send(scratch: &Scratch, service: &Server, commands: &[&str]) -> (Vec<Value>, Vec<String>) {
    let curl = omnius::exec::which("curl").unwrap();
    let filled = |it: &&str| {
        it.replace("CURL", curl.to_str().unwrap())
            .replace("URL", &service.url())
    };
    let calls = commands.iter().map(filled).map(Response::shell);
    let model = Server::script(calls.chain([done()]));
    let ran = scratch.run(&model, &["do the task", "--json", "--network"]);
    (column(&ran, "effects", "state"), results(&model))
}

fn received(service: &Server) -> Vec<String> {
    let requests = service.requests().into_iter();
    requests
        .map(|it| format!("{} {}", it.path, it.text().trim()))
        .collect()
}

#[test]
fn a_rejection_is_seen_in_every_form_and_a_success_bars_its_repeat() {
    let forms = [
        "curl -sD -",
        "curl -s --dump-header saved",
        "curl -s -D /dev/null",
        "curl -s -K <(echo 'user = me:pw')",
        "CURL -s",
        "C=CURL; set -eu; $C -s -D -",
        "timeout 60 env A=1 CURL -s",
        "PATH=$(dirname CURL) curl -s",
    ];
    for form in forms {
        let (scratch, service) = (Scratch::new(), picky());
        let commands =
            ["bad", "good", "good"].map(|path| format!("{form} -d a=1 URL/{path} | cat"));
        let (states, results) = send(&scratch, &service, &commands.each_ref().map(String::as_str));
        assert_eq!(states, ["absent", "applied"], "{form}: {results:?}");
        assert_eq!(received(&service), ["/bad a=1", "/good a=1"], "{form}");
    }
}

#[test]
fn the_command_still_gets_its_headers_where_and_when_it_would() {
    let (scratch, service) = (Scratch::new(), picky());
    scratch.write("saved", "old\n".repeat(100));
    let commands = [
        "curl -sD - -d a=1 URL/good > both",
        "curl -sD saved -o body -d a=2 URL/good",
        "curl -sD gone/saved -d a=3 URL/good",
    ];
    let (states, results) = send(&scratch, &service, &commands);
    assert_eq!(states, ["applied", "applied", "absent"]);
    let headers = scratch.read("saved");
    assert!(
        headers.starts_with("HTTP/1.1 201") && headers.ends_with("\r\n\r\n"),
        "{headers}"
    );
    assert_eq!(scratch.read("both"), headers + &scratch.read("body"));
    assert_has(&results[2], "cannot write gone/saved");
    assert_eq!(service.requests().len(), 2);
}

#[test]
fn each_url_has_its_own_fate_and_bars_its_own_repeat() {
    for both in [
        "curl -s -d a=1 URL/bad URL/good",
        "curl -s -d a=1 URL/bad -: URL/get --next -d a=1 URL/good",
    ] {
        let (scratch, service) = (Scratch::new(), picky());
        let again = "for path in good; do curl -s -d a=1 URL/new URL/$path; done";
        let (states, results) = send(&scratch, &service, &[both, again, "curl -s -d a=1 URL/new"]);
        assert_eq!(states, ["absent", "applied", "absent", "applied"], "{both}");
        assert_has(&results[1], "refused");
        let mut posts = received(&service);
        posts.retain(|it| it != "/get ");
        assert_eq!(posts, ["/bad a=1", "/good a=1", "/new a=1"]);
    }
}

#[test]
fn one_url_given_twice_is_not_sent() {
    let (scratch, service) = (Scratch::new(), picky());
    let (_, results) = send(&scratch, &service, &["curl -d a=1 URL/good URL/good"]);
    assert_has(&results[0], "the same external effect twice");
    assert_eq!(service.connections(), 0);
}

#[test]
fn a_full_path_runs_that_very_program_and_lands_once_in_a_loop() {
    let (scratch, service) = (Scratch::new(), picky());
    scratch.script("../bin/curl", "echo the other one");
    let command = "for n in 1 2; do CURL -s -d a=1 URL/good; done; echo CURL > name";
    assert_has(&send(&scratch, &service, &[command]).1[0], "order-17");
    assert_eq!(service.requests().len(), 1);
    assert_eq!(
        scratch.read("name").trim(),
        omnius::exec::which("curl").unwrap().as_os_str()
    );
}

#[test]
fn a_body_from_a_pipe_arrives_and_is_known_by_its_content() {
    let (scratch, service) = (Scratch::new(), picky());
    let commands = [
        "curl -s -d @<(echo b=1 | tr b a) URL/good",
        "curl -s -d @<(echo b=2 | tr b a) -d @<(echo c=3) -H @<(echo 'x-a: b') URL/good",
        "curl -s -d a=1 URL/good",
        "curl -s --data-binary @/dev/fd/3 URL/good 3<<< 'c=3&a=2'",
        "CURL -s -d @<(rev <<< 4=a) URL/good",
    ];
    let (states, results) = send(&scratch, &service, &commands);
    assert_eq!(
        received(&service),
        ["/good a=1", "/good a=2&c=3", "/good a=4"],
        "{results:?}"
    );
    assert_eq!(states, ["applied"; 3]);
    assert_eq!(service.requests()[1].header("x-a"), Some("b"));
}
