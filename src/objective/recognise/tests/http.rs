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
            !analyse(&format!("{POST} {more}")).effects[0]
                .absent_on
                .contains(&7),
            "{more}"
        );
    }
}

#[test]
fn headers_are_asked_for_and_passed_on_if_the_command_wants_them() {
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
    let request = effect(&format!("{POST} -D a -sD -")).request;
    assert!(request.watched && request.headers_to == Some("-".into()));
    let settings = |text| effect(&format!("echo {text} | {POST} -K -")).request;
    assert!(settings("user = me").watched && !settings("dump-header = h").watched);
}

#[test]
fn each_url_is_an_effect_of_its_own() {
    let both = analyse("curl -d a=1 y.test https://x.test/o -: z.test --next -d a=1 y.test/2");
    let identities = both.effects.into_iter().map(|it| it.intent.identity);
    let each = ["curl -d a=1 y.test", POST, "curl -d a=1 y.test/2"].map(identity);
    assert_eq!(Vec::from_iter(identities), each);
}

#[test]
fn a_status_counts_for_a_request_only_when_it_is_surely_its_own() {
    use crate::objective::Fate::{self, Applied, Failed, Lost, ServerError};
    let cases: [(&str, i32, &[u16], &[Fate]); 11] = [
        ("a b", 0, &[100, 400, 100, 201], &[Failed, Applied]),
        ("a b", 22, &[201, 503], &[Applied, ServerError]),
        ("-L a b", 0, &[307, 400, 303, 404], &[Failed, Applied]),
        ("a/search b", 0, &[200, 400], &[Failed]),
        ("a b", 0, &[400], &[Lost, Lost]),
        ("a b", 126, &[], &[Failed, Failed]),
        ("-Z a b", 0, &[400, 201], &[Lost, Lost]),
        ("-Z a b", 0, &[400, 400], &[Failed, Failed]),
        ("'a/[1-2]'", 0, &[201, 400], &[Lost]),
        ("'a/{x,y}'", 0, &[201, 201], &[Applied]),
        ("a --next b", 0, &[], &[Lost]),
    ];
    for (rest, code, statuses, expected) in cases {
        let effects = analyse(&format!("curl -d x {rest}")).effects;
        let fate = |it: &Recognised| it.request.fate(Some(code), &it.absent_on, statuses);
        assert_eq!(Vec::from_iter(effects.iter().map(fate)), expected, "{rest}");
    }
}

#[test]
fn a_process_substitution_may_stand_within_a_word() {
    for form in [
        "curl -d @<(echo a=1) https://x.test/o",
        "curl -H @<(echo 'a: b') -d@<(echo a=1) -K <(echo silent) https://x.test/o",
        "wget --post-file=<(echo a=1) https://x.test/o",
    ] {
        assert_eq!(identity(form), identity(POST), "{form}");
    }
    let unforeseen = |name| identity(&format!("curl -d @<(make {name}) x.test"));
    assert!(unforeseen("a") == unforeseen("a") && unforeseen("a") != unforeseen("b"));
}

#[test]
fn only_what_the_outermost_shell_calls_can_be_hooked() {
    for (template, caller) in [
        ("/usr/bin/@", Some("/usr/bin/curl")),
        (
            "f() { timeout 5 env A=1 /usr/bin/@; }; x=$(f)",
            Some("timeout"),
        ),
        ("PATH=/bin @", Some("curl")),
        ("PATH=/bin timeout 5 @", None),
        ("sudo /usr/bin/@", None),
        ("exec /usr/bin/@", None),
        ("sh -c '/usr/bin/@'", None),
        ("'/my bin/'@", None),
        ("@", None),
    ] {
        let hook = effect(&template.replace('@', POST)).hook;
        assert_eq!(hook.map(|it| it.caller).as_deref(), caller, "{template}");
    }
}

#[test]
fn a_real_invocation_asks_for_its_standard_input() {
    let argv = ["curl", "-d", "@-", "https://x.test/o"].map(String::from);
    let piped = |path: &Path| (path == Path::new(STDIN)).then(|| b"a=1\n".to_vec());
    let recognisers = Recognisers::built_in();
    assert_eq!(recognisers.recognise_argv(&argv, &piped), [effect(POST)]);
    assert!(recognisers.recognise_argv(&argv, &|_| None)[0].dynamic);
}

#[test]
fn a_device_that_the_command_needs_is_never_read() {
    let argv = ["curl", "-d", "@/dev/tty", "x.test"].map(String::from);
    let found = Recognisers::built_in().recognise_argv(&argv, &|path| panic!("read {path:?}"));
    assert!(found[0].dynamic);
}
