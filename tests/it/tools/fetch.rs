use super::*;

const OPEN: [&str; 2] = ["--network", "--allow-host=127.0.0.1"];

fn html(page: impl Into<Vec<u8>>) -> Response {
    Response::raw("text/html", page)
}

fn redirect(to: impl ToString) -> Response {
    Response::status(302, "").header("location", to)
}

fn port(server: &Server) -> String {
    server.url().rsplit(':').next().unwrap().into()
}

/// What the model is told of one fetch of each response, without a first line that is the URL.
fn fetched<const N: usize>(responses: [Response; N]) -> [String; N] {
    let site = Server::script(responses);
    let calls = (0..N).map(|n| json!({"url": format!("{}/{n}", site.url())}));
    let model = model("fetch", calls, "done");
    run(&Scratch::new(), &model, &OPEN).exits(0);
    let text = |result: String| match result.starts_with("http") {
        true => result
            .split_once('\n')
            .unwrap()
            .1
            .replace(&site.url(), "SITE"),
        false => result,
    };
    Vec::from_iter(told(&model).into_iter().map(text))
        .try_into()
        .unwrap()
}

#[test]
fn a_page_becomes_markdown_with_links_that_can_be_fetched() {
    let [page] = fetched([html(
        "<title>Tea</title><style>p {}</style><script>alert(1)</script><h1>Brewing</h1>\
         <p>See <a href='../pots?a=1&amp;b'>pots </a>and <a href='#top'>the top</a>. \
         <img src='data:image/png;base64,AAAA' alt='A cup'></p><ul><li>boil<li>wait</ul>\
         <pre>let a_b = 1;</pre><a href=/cups><h2>Cups</h2>All sizes</a>",
    )]);
    let expected = "Tea\n\n# Brewing\n\nSee [pots](SITE/pots?a=1&b) and the top. A cup\n\n\
                    - boil\n- wait\n\n```\nlet a_b = 1;\n```\n\n## Cups\n\nAll sizes\n<SITE/cups>";
    assert_eq!(page, expected);
}

#[test]
fn the_charset_is_the_one_declared() {
    let wide = "\u{feff}café".encode_utf16().flat_map(u16::to_le_bytes);
    let pages = fetched([
        Response::raw("text/plain; Charset=\"ISO-8859-1\"", b"caf\xe9"),
        html(b"<meta charset='windows-1252'>caf\xe9"),
        html(b"<meta http-equiv=content-type content=\"text/html; charset=latin1\">caf\xe9"),
        Response::raw("text/html; charset=utf-8", "<meta charset=latin1>café"),
        html(Vec::from_iter(wide)),
        Response::raw("application/json; charset=unheard-of", "café"),
    ]);
    assert_eq!(pages, ["café"; 6]);
}

#[test]
fn what_cannot_be_shown_fails_that_call_alone() {
    let cases = [
        (
            html("<b>gone</b>").with_status(404),
            "HTTP 404 Not Found\n**gone**",
        ),
        (
            Response::raw("image/png", "x").then_stall(),
            "not text (image/png)",
        ),
        (
            Response::raw("application/octet-stream", "a\0b"),
            "not text",
        ),
        (html("<div>".repeat(300)), "nest more than 256 deep"),
        (
            html("<div class=a>".repeat(200_000)),
            "nest more than 256 deep",
        ),
        (html("<b>".repeat(250) + "deep"), "deep"),
        (html("<script>draw()</script>"), "no text"),
        (html("half").then_cut(), "error: "),
        (redirect("file:///notes"), "no web address"),
        (redirect("/again"), "more than 10 redirects"),
    ];
    let results = fetched(cases.clone().map(|(response, _)| response));
    for (result, (_, part)) in results.iter().zip(cases) {
        assert_has(result, part);
    }
}

#[test]
fn a_long_page_is_read_in_parts_and_an_endless_one_is_cut() {
    let text = String::from_iter((0..3_000).map(|n| format!("é line {n}\n")));
    let site = Server::script([Response::raw("text/plain", text.clone())]);
    let part = |offset: usize| {
        let model = model(
            "fetch",
            [json!({"url": site.url(), "offset": offset})],
            "done",
        );
        run(&Scratch::new(), &model, &OPEN).exits(0);
        told(&model)[0].split_once('\n').unwrap().1.to_owned()
    };
    let first = part(0);
    let (first, note) = first.rsplit_once('\n').unwrap();
    assert_has(note, &format!("read on with offset {}]", first.len()));
    assert_eq!(first.to_owned() + &part(first.len()), text);

    let [endless] = fetched([Response::raw("text/plain", "x".repeat(6 << 20)).then_stall()]);
    assert!(endless.len() < 20_500);
    assert_has(&endless, "only the first 5 MiB");
}

#[test]
fn a_server_that_stalls_costs_only_the_time_limit() {
    let site = Server::script([html("half").then_stall()]);
    let model = model("fetch", [json!({"url": site.url()})], "done");
    let flags = [&OPEN[..], &["--command-timeout=1s"]].concat();
    run(&Scratch::new(), &model, &flags).exits(0);
    assert_eq!(told(&model), ["timed out after 1s"]);
}

#[test]
fn only_a_page_that_came_has_a_receipt_and_it_lasts() {
    let site = Server::script([
        redirect("/new"),
        html("<a href=/linked>a</a>"),
        html("").with_status(404),
    ]);
    let urls = ["old", "new#part", "gone", "linked"].map(|path| format!("{}/{path}", site.url()));
    let calls = [json!({"url": urls[0]}), json!({"url": urls[2]})];
    let (scratch, model) = (Scratch::new(), model("fetch", calls, &urls.join(" ")));
    let expected = ["fetched", "fetched", "none", "none"];
    assert_eq!(
        column(&run(&scratch, &model, &OPEN).exits(0), "urls", "receipt"),
        expected
    );
    let later = run(&scratch, &model, &["--continue"]).exits(0);
    assert_eq!(column(&later, "urls", "receipt"), expected);
}

#[test]
fn without_the_network_nothing_is_sent() {
    let site = Server::script([html("hello")]);
    let model = model("fetch", [json!({"url": site.url()})], "done");
    let ran = run(&Scratch::new(), &model, &[OPEN[1]]).exits(4);
    assert_has(&ran.stdout, "--network");
    assert_eq!(site.connections(), 0);
}

#[test]
fn a_local_server_is_refused_in_each_spelling_until_it_is_allowed() {
    let (scratch, site) = (Scratch::new(), Server::script([html("hello")]));
    let hosts = [
        "127.0.0.1",
        "localhost",
        "2130706433",
        "0x7f.1",
        "[::ffff:127.0.0.1]",
        "a@127.1",
    ];
    let calls = hosts.map(|host| json!({"url": format!("http://{host}:{}", port(&site))}));
    let model = model("fetch", calls.clone(), "done");
    let ran = run(&scratch, &model, &["--network"]).exits(4);
    assert_eq!(
        ran.json()["reason"]["hint"],
        "resume with --allow-host HOST"
    );
    for result in told(&model) {
        assert_has(&result, "has a loopback address, which takes --allow-host");
    }
    assert_eq!(site.connections(), 0);

    let model = super::model("fetch", [calls[1].clone()], "done");
    let resume = [
        "resume",
        "--last",
        "--allow-host=localhost",
        "--base-url",
        &model.base_url(),
    ];
    scratch.run(&model, &resume).exits(0);
    assert_has(told(&model).last().unwrap(), "hello");
}

#[test]
fn a_redirect_is_judged_like_the_first_request() {
    let inner = Server::script([html("inner")]);
    let outer = Server::script([redirect(inner.url())]);
    let model = model("fetch", [json!({"url": outer.url()})], "done");
    let allowed = format!("--allow-host=127.0.0.1:{}", port(&outer));
    run(&Scratch::new(), &model, &["--network", &allowed]).exits(4);
    assert_has(
        &told(&model)[0],
        &format!("--allow-host 127.0.0.1:{}", port(&inner)),
    );
    assert_eq!((outer.connections(), inner.connections()), (1, 0));
}

#[test]
fn a_project_allows_a_host_only_once_it_is_trusted() {
    let (scratch, site) = (Scratch::new(), Server::script([html("hello")]));
    let settings = format!(
        "\u{feff}allow_host = ['127.0.0.1']\r\nweb_search = 'searxng={}'\r\n",
        site.url()
    );
    scratch.write(".omnius/config.toml", settings);
    let fetches = || model("fetch", [json!({"url": site.url()})], "done");
    scratch
        .run(&fetches(), &["task", "--network"])
        .exits(4)
        .warns("allow_host")
        .warns("web_search");
    assert_eq!(site.connections(), 0);
    Ran::of(&mut scratch.command(&["trust"])).exits(0);
    run(&scratch, &fetches(), &["--network"]).exits(0);
    assert_eq!(site.connections(), 1);
}

#[test]
fn markup_in_the_strings_of_a_script_is_not_nesting() {
    let script = r#"add("<div>a<\/div>");"#.repeat(6_000);
    assert_eq!(
        fetched([html(format!("<script>{script}</script>fine"))]),
        ["fine"]
    );
}

#[test]
fn a_page_that_would_take_hours_to_convert_leaves_nothing_running() {
    // Each attribute is compared with all before it.
    let attributes = String::from_iter((0..500_000).map(|n| format!(" a{n}")));
    let site = Server::script([html(format!("<p{attributes}>"))]);
    let gone = "while grep -qs \"(omnius) [RS] $PPID \" /proc/[0-9]*/stat; do sleep 0.1; done";
    let busy = "cat /proc/$PPID/task/*/stat | grep -c ') R '";
    let model = Server::script([
        Response::call("fetch", json!({"url": site.url()})),
        Response::shell(format!(
            "{gone}; until [ $({busy}) = 0 ]; do sleep 0.1; done; echo idle"
        )),
        Response::text("done"),
    ]);
    let flags = [&OPEN[..], &["--command-timeout=5s", "--sandbox=none"]].concat();
    run(&Scratch::new(), &model, &flags).exits(0);
    assert_eq!(told(&model), ["timed out after 5s", "exit 0\nidle"]);
}

#[test]
fn a_page_that_comes_packed_is_unpacked_within_the_limit() {
    let packed = |text: &str| {
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        std::io::Write::write_all(&mut packer, text.as_bytes()).unwrap();
        Response::raw("text/plain", packer.finish().unwrap()).header("content-encoding", "gzip")
    };
    let [small, huge] = fetched([packed("hello"), packed(&"x".repeat(6 << 20))]);
    assert_eq!(small, "hello");
    assert_has(&huge, "only the first 5 MiB");
}
