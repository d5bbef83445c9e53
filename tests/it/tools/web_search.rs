use super::*;

const KEY: &str = "BSA-test-key-41";

fn search(engine: &str, service: &Server, model: &Server) -> Ran {
    let setting = format!("--web-search={engine}={}", service.url());
    let scratch = Scratch::new();
    let mut command = scratch.against(model, &["task", "--json", "--network", &setting]);
    Ran::of(command.env("BRAVE_API_KEY", KEY)).exits(0)
}

#[test]
fn searxng_results_are_listed_and_have_receipts() {
    let found = json!({"results": [
        {"url": "https://a.example/1", "title": "One\n\u{1b}", "content": "Vec<u8> first"},
        {"url": null, "title": "No URL"},
        {"url": "javascript:x()", "title": "No page"},
        {"url": "https://a.example/2", "title": "Two", "content": "second"},
        {"url": "https://a.example/3", "title": "Three"},
    ]});
    let service = Server::script([Response::status(200, found)]);
    let call = json!({"query": "c++ & tea", "count": 2, "page": 2});
    let model = model(
        "web_search",
        [call],
        "https://a.example/2 https://a.example/3",
    );
    let ran = search("searxng", &service, &model);
    let expected = "1. One \\u{1b}\nhttps://a.example/1\nVec<u8> first\n\
                    2. Two\nhttps://a.example/2\nsecond";
    assert_eq!(told(&model), [expected]);
    assert_eq!(column(&ran, "urls", "receipt"), ["listed", "none"]);
    let request = &service.requests()[0];
    assert_eq!(
        request.path,
        "/search?format=json&pageno=2&q=c%2B%2B+%26+tea"
    );
    assert_lacks(&format!("{:?}", request.headers), KEY);
}

#[test]
fn brave_gets_the_key_and_nothing_else_does() {
    let hit = json!({"url": "https://a.example/", "title": KEY, "description": "it&#x27;s here"});
    let service = Server::script([Response::status(200, json!({"web": {"results": [hit]}}))]);
    let used = json!({"id": "tool.web_search", "arguments": {"query": "tea"}});
    let calls = [
        ("use", used),
        (
            "shell",
            json!({"command": "echo \"[${BRAVE_API_KEY-unset}]\""}),
        ),
    ];
    let model = Server::script([Response::calls(calls), Response::text("done")]);
    search("brave", &service, &model);
    let request = &service.requests()[0];
    assert_eq!(request.header("x-subscription-token"), Some(KEY));
    assert_eq!(
        request.path,
        "/res/v1/web/search?count=10&offset=0&text_decorations=false&q=tea"
    );
    assert_eq!(
        told(&model)[0],
        "1. [secret:BRAVE_API_KEY]\nhttps://a.example/\nit's here"
    );
    assert_has(&told(&model)[1], "[unset]");
}

#[test]
fn the_key_follows_no_redirect() {
    let other = Server::script([Response::status(200, "{}")]);
    let service = Server::script([Response::status(307, "").header("location", other.url())]);
    let model = model("web_search", [json!({"query": "tea"})], "done");
    search("brave", &service, &model);
    assert_has(&told(&model)[0], "no redirect is followed");
    assert_eq!(other.connections(), 0);
}

#[test]
fn a_failure_is_told_from_finding_nothing() {
    let down = json!({"results": [], "unresponsive_engines": [["wiki", "timeout"]]});
    let cases = [
        (Response::status(200, json!({"results": []})), "no results"),
        (
            Response::status(200, down),
            "these engines failed: wiki: timeout",
        ),
        (Response::status(403, ""), "json under search.formats"),
        (Response::status(200, "<html>"), "not a reply of searxng"),
        (Response::status(200, "{}"), "not a reply of searxng"),
    ];
    let service = Server::script(cases.clone().map(|(response, _)| response));
    let calls = (0..cases.len()).map(|n| json!({"query": format!("tea {n}")}));
    let model = model("web_search", calls, "done");
    search("searxng", &service, &model);
    for (result, (_, part)) in told(&model).iter().zip(cases) {
        assert_has(result, part);
    }
}

#[test]
fn what_is_missing_is_named() {
    let service = Server::script([Response::status(200, "{}")]);
    let brave = format!("--web-search=brave={}", service.url());
    let cases: [(&[&str], _, _); 3] = [
        (&[&brave], 4, "without --network"),
        (&["--network"], 0, "without --web-search"),
        (&["--network", &brave], 0, "BRAVE_API_KEY is not set"),
    ];
    for (flags, code, part) in cases {
        let model = model("web_search", [json!({"query": "tea"})], "done");
        run(&Scratch::new(), &model, flags).exits(code);
        assert_has(&told(&model)[0], part);
    }
    assert_eq!(service.connections(), 0);
}
