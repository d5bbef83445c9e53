//! HTTP clients.

use super::*;
use crate::objective::recognise::STDIN;

#[test]
fn one_request_has_one_identity_whichever_way_it_is_sent() {
    assert_groups(&[
        &[
            r#"curl -d '{"a":"x","b":[1,2]}' https://x.test/o"#,
            r#"curl -sSfXPOST --data-raw '{ "b": [1, 2], "a": "x" }' -H 'Authorization: new' HTTPS://X.test:443/o#top"#,
            r#"curl --url https://me:pw@x.test/o --json @order.json -m 5 -o /dev/null -w '%{http_code}'"#,
            "cd sub && curl --data-binary @copy.json https://x.test/o",
            "cat order.json | curl -d @- https://x.test/o",
            "curl -d @- https://x.test/o < order.json",
            r#"curl -d "$(cat order.json)" https://x.test/o"#,
            r#"curl -d "$(< order.json)" https://x.test/o"#,
            r#"echo '{"b":[1,2],"a":"x"}' | curl --json @- https://x.test/o"#,
            r#"printf '{"b":[1,%d],"a":"%s"}\n' 2 x | curl --json @/dev/stdin https://x.test/o"#,
            "v=x; curl -d @- https://x.test/o <<END\n{\"a\": \"$v\",\n\"b\": [1,2]}\nEND",
            r#"curl -d @- https://x.test/o <<< '{"b":[1,2],"a":"x"}'"#,
            "wget -qO- --post-file=order.json --header 'A: b' https://x.test/o",
            "wget --method post --body-file order.json https://x.test/o",
            "http https://x.test/o a=x b:=[1,2] Authorization:new",
            "https POST x.test/o 'b[]:=1' 'b[]:=2' a=x",
            "xh post https://x.test/o @order.json",
            "http https://x.test/o < order.json",
            "gh api https://x.test/o -f a=x -F 'b[]=1' -F 'b[]=2'",
        ],
        &[r#"curl -d '{"a":"x","b":[2,1]}' https://x.test/o"#],
        &[
            "curl -X PUT -d @order.json https://x.test/o",
            "curl -T order.json https://x.test/o",
        ],
        &[
            "curl -d 'a=1&b=x+y' x.test/o",
            "curl -d b=x%20y -d a=1 http://x.test/o",
            "curl --data-urlencode 'b=x y' -da=1 x.test:80/o",
            "curl -F a=1 -F 'b=x y' x.test/o",
            "wget --post-data 'b=x+y&a=1' x.test/o",
            "http -f x.test/o 'b=x y' a=1",
        ],
        &[
            "curl -X POST 'x.test/o?b=2&a=1&access_token=old'",
            "http POST x.test/o a==1 b==2",
        ],
        &[
            "curl -X DELETE localhost:3000/o",
            "http DELETE :3000/o",
            "curl -XDELETE http://[::1]:3000/o",
        ],
        &[r#"curl -d '{"id":9007199254740993}' x.test"#],
        &[r#"curl -d '{"id":9007199254740992}' x.test"#],
    ]);
}

#[test]
fn targets_are_readable_and_hold_no_credentials() {
    assert_named(&[
        (
            "curl -X PATCH https://me:pw@x.test/a/../b?api_key=pw",
            "http.patch",
            "https://x.test/b",
        ),
        (
            "curl -X DELETE \"https://me:pw@x.test/o/$ID\"",
            "http.delete",
            "https://x.test/o/${ID}",
        ),
        ("curl -d x $BASE/o", "http.post", "${BASE}/o"),
        (
            "curl x.test/a --next -d x x.test/b",
            "http.post",
            "http://x.test/b",
        ),
        (
            "curl -T note.md sftp://x.test/n",
            "upload",
            "sftp://x.test/n",
        ),
        (
            "gh api -X DELETE /repos/a/b",
            "http.delete",
            "https://api.github.com/repos/a/b",
        ),
    ]);
    for url in [
        "x.test/o?token=",
        "hooks.slack.com/services/T/B/",
        "api.telegram.org/bot",
    ] {
        let with = |secret| identity(&format!("curl -d x 'https://{url}{secret}'"));
        assert!(!with("hunter2").target.contains("hunter2"), "{url}");
        assert_ne!(with("hunter2"), with("hunter3"));
    }
}

#[test]
fn requests_that_only_read_are_not_effects() {
    assert_no_effect(&[
        "curl -sSL https://x.test",
        "curl -I x.test",
        "curl -G -d q=1 x.test",
        "curl -X GET -d '{}' x.test",
        "curl -H '-d' x.test",
        "curl -d x x.test --help",
        "curl -X POST",
        "wget x.test",
        "http x.test q==1 Accept:text/plain",
        "http --offline POST x.test a=1",
        "gh api repos/a/b -X GET -f per_page=5",
        "gh api graphql -f query='query($n: Int = 1) { mutation { id } }'",
        r#"curl -d '{"query":"{ viewer { login } }"}' x.test/api"#,
        r#"curl -d "{\"query\":\"query { user(id: $ID) { name } }\"}" x.test/graphql"#,
        "curl -d '{}' x.test/logs/_search?size=1",
        r#"curl -d '{"jsonrpc":"2.0","method":"eth_getBalance"}' x.test"#,
        r#"curl -d '[{"jsonrpc":"2.0","method":"tools/list"}]' x.test"#,
    ]);
}

#[test]
fn writes_that_look_like_reads_are_effects() {
    for body in [
        r#"{"query":"mutation { pay }"}"#,
        r##"{"query":"# query\nquery A { a } mutation B { b }"}"##,
        r#"{"query":"DELETE FROM t"}"#,
        r#"{"query":"{ a }","name":"saved search"}"#,
        r#"{"jsonrpc":"2.0","method":"eth_sendTransaction"}"#,
        r#"{"jsonrpc":"2.0","method":"getOrCreateUser"}"#,
        r#"[{"jsonrpc":"2.0","method":"getUser"},{"jsonrpc":"2.0","method":"tools/call"}]"#,
    ] {
        assert_eq!(
            identity(&format!("curl -d '{body}' x.test/api")).kind,
            "http.post"
        );
    }
    assert_eq!(identity("curl -X DELETE x.test/search").kind, "http.delete");
}

#[test]
fn only_requests_to_this_machine_are_loopback() {
    for (command, loopback) in [
        ("curl -d x localhost:1/o", true),
        ("curl -d x http://127.8.0.1/o", true),
        ("curl -d x http://app.localhost/o", true),
        ("curl -d x http://localhost:$PORT/$ID", true),
        ("curl -d x --unix-socket app.sock http://app/o", true),
        ("curl -d x http://localhost.x.test/o", false),
        ("curl -d x http://localhost@x.test/o", false),
        ("curl -d x http://127.0.0.1.x.test/o", false),
        ("curl -d x localhost x.test", false),
        ("curl -d x http://$HOST/o", false),
        ("ngrok http 80", false),
    ] {
        assert_eq!(effect(command).intent.loopback, loopback, "{command}");
    }
}

#[test]
fn a_failure_to_connect_proves_nothing_after_a_redirect_or_another_request() {
    assert!(effect(POST).absent_on.contains(&7));
    assert!(!effect(POST).absent_on.contains(&28));
    for more in ["-L", "--retry 2", "y.test", "--next y.test"] {
        assert!(
            !effect(&format!("{POST} {more}")).absent_on.contains(&7),
            "{more}"
        );
    }
}

#[test]
fn headers_are_asked_for_unless_the_command_saves_them_itself() {
    assert_eq!(
        effect(POST).gate_args,
        [
            "--retry",
            "0",
            "--dump-header",
            "{file}",
            "--suppress-connect-headers"
        ]
    );
    assert_eq!(effect(&format!("{POST} -sD -")).gate_args, ["--retry", "0"]);
}

#[test]
fn a_real_invocation_asks_for_its_standard_input() {
    let argv = ["curl", "-d", "@-", "https://x.test/o"].map(String::from);
    let piped = |path: &Path| (path == Path::new(STDIN)).then(|| b"a=1\n".to_vec());
    let recognisers = Recognisers::built_in();
    assert_eq!(
        recognisers.recognise_argv(&argv, &piped),
        Some(effect(POST))
    );
    assert!(
        recognisers
            .recognise_argv(&argv, &|_| None)
            .unwrap()
            .dynamic
    );
}

#[test]
fn a_pipe_that_the_command_needs_is_never_read() {
    let argv = ["curl", "-d", "@/dev/fd/63", "x.test"].map(String::from);
    let found = Recognisers::built_in().recognise_argv(&argv, &|path| panic!("read {path:?}"));
    assert!(found.unwrap().dynamic);
}
