use std::os::unix::fs::symlink;

use super::*;

fn search<const N: usize>(scratch: &Scratch, calls: [Value; N]) -> [String; N] {
    let model = model("search", calls, "done");
    run(scratch, &model, &["--profile=read"]).exits(0);
    told(&model).try_into().unwrap()
}

#[test]
fn lines_come_in_the_order_of_their_paths() {
    let scratch = Scratch::new();
    scratch.write("b.rs", "one\nfn b()\nthree\nfour\n");
    scratch
        .write("a/z.py", "FN z\n")
        .write(".github/x.rs", "fn x()\n");
    let found = search(
        &scratch,
        [
            json!({"pattern": r"fn \w"}),
            json!({"pattern": "fn", "ignore_case": true, "glob": "!*.rs"}),
            json!({"pattern": "b(", "literal": true, "context": 1, "path": "b.rs"}),
            json!({"pattern": "o", "files_only": true}),
            json!({"glob": "*.{rs,c}"}),
            json!({"glob": "./a/"}),
        ],
    );
    let expected = [
        ".github/x.rs\n1:fn x()\nb.rs\n2:fn b()",
        "a/z.py\n1:FN z",
        "b.rs\n1-one\n2:fn b()\n3-three",
        "b.rs: 2",
        ".github/x.rs\nb.rs",
        "a/z.py",
    ];
    assert_eq!(found, expected);
}

#[test]
fn ignored_files_are_left_out_unless_asked_for() {
    for in_repository in [false, true] {
        let scratch = Scratch::new();
        scratch.write(".gitignore", "\u{feff}*.log\r\nbuild/\r\n");
        for name in [
            "src/a.txt",
            "src/b.log",
            "build/c.txt",
            "node_modules/d.txt",
        ] {
            scratch.write(name, "needle\n");
        }
        if in_repository {
            scratch
                .write(".git/HEAD", "needle")
                .write(".git/objects/x", "");
            scratch.write("../.gitignore", "*\n");
        }
        let found = search(
            &scratch,
            [
                json!({"pattern": "needle", "glob": "*", "files_only": true}),
                json!({"path": "src"}),
                json!({"path": "build"}),
                json!({"pattern": "needle", "include_ignored": true, "files_only": true}),
            ],
        );
        let all = "build/c.txt: 1\nnode_modules/d.txt: 1\nsrc/a.txt: 1\nsrc/b.log: 1";
        assert_eq!(found, ["src/a.txt: 1", "src/a.txt", "build/c.txt", all]);
    }
}

#[test]
fn files_from_windows_match_like_any_other() {
    let scratch = Scratch::new();
    let text = "\u{feff}café\r\nx\r\n";
    let wide = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    scratch.write("narrow", text).write("wide", wide);
    let found = search(&scratch, [json!({"pattern": "^café$"})]);
    assert_eq!(found, ["narrow\n1:café\nwide\n1:café"]);
}

#[test]
fn a_flood_is_cut_the_same_way_each_time_and_accounted_for() {
    let scratch = Scratch::new();
    for number in 0..300 {
        scratch.write(
            &format!("d{}/f{number}", number % 7),
            "a needle\n".repeat(60),
        );
    }
    let [first, second] = search(
        &scratch,
        [json!({"pattern": "needle"}), json!({"pattern": "needle"})],
    );
    assert_eq!(first, second);
    assert!(first.len() < 20_500, "{}", first.len());
    assert_has(
        &first,
        "50:a needle\n[10 more lines in this file]\nd0/f105\n",
    );
    let left = 300 - first.lines().filter(|line| line.starts_with('d')).count();
    let lines = left * 60;
    assert_has(
        &first,
        &format!("[left out: {left} more files with {lines} matching lines"),
    );
}

#[test]
fn odd_files_cost_a_line_each() {
    let scratch = Scratch::new();
    let padding = "é".repeat(50_000);
    scratch.write("min.js", format!("{padding}needle\x1b[2J{padding}"));
    scratch
        .write("a.bin", "needle\0")
        .write("new\nline", "needle");
    scratch.write("endless", "x".repeat(17 << 20));
    scratch.write(
        "huge",
        format!("{}\n", "x".repeat(1023)).repeat(65 << 10) + "needle\n",
    );
    nix::unistd::mkfifo(&scratch.path("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    symlink(".", scratch.path("loop")).unwrap();
    let [found] = search(&scratch, [json!({"pattern": "needle"})]);
    assert!(found.len() < 700, "{found}");
    assert_has(&found, r"éneedle\u{1b}[2Jé");
    assert_has(
        &found,
        "é [bytes 99920 to 100220 of 200010]\nnew\\nline\n1:needle",
    );
    assert_has(&found, "[binary, not searched: a.bin]");
    assert_has(&found, "a line of over 16 MiB: endless]");
    assert_has(&found, "up to 64 MiB unless given as path: huge]");
}

#[test]
fn bad_arguments_say_what_is_wrong() {
    let calls = [
        json!({"pattern": "f("}),
        json!({"glob": "[a"}),
        json!({"path": "gone"}),
        json!({"query": "x"}),
        json!({"pattern": "x"}),
    ];
    let parts = [
        "unclosed group",
        "[a",
        "gone: No such",
        "`pattern`",
        "no match",
    ];
    for (result, part) in search(&Scratch::new(), calls).iter().zip(parts) {
        assert_has(result, part);
    }
}

#[test]
fn credential_stores_stay_hidden_by_every_way_in() {
    let scratch = Scratch::new();
    scratch
        .write("../home/.ssh/id_test", "hush-1")
        .write("../home/.netrc", "hush-2");
    scratch.write("../home/notes", "hush is a word");
    symlink("../home/.ssh", scratch.path("link")).unwrap();
    let calls = ["~/", ".", "link"]
        .map(|path| json!({"pattern": "hush", "path": path, "include_ignored": true}));
    let calls = || calls.iter().cloned().chain([json!({"path": "~/"})]);
    let denied = model("search", calls(), "done");
    run(&scratch, &denied, &[]).exits(4);
    let found = told(&denied);
    assert_has(
        &found[0],
        "1:hush is a word\n[credential stores, not searched",
    );
    assert_has(&found[2], "refused");
    assert_lacks(&found.concat(), "hush-");
    assert_lacks(&found[3], "id_test\n");

    let granted = model("search", calls(), "done");
    run(&scratch, &granted, &["--allow-read", "../home/.ssh"]).exits(0);
    assert_has(&told(&granted)[2], "hush-1");
}

#[test]
fn no_part_of_a_secret_is_shown() {
    let scratch = Scratch::new();
    let key = "Zq8-long-Secret-value-77";
    scratch.write("vendor/app/.env", format!("API_TOKEN={key}\n"));
    scratch.write(
        "vendor/copy",
        format!("TOKEN{}{key} and more", " ".repeat(285)),
    );
    let [named, guessed] = search(
        &scratch,
        [json!({"pattern": "TOKEN"}), json!({"pattern": "Zq8-l"})],
    );
    assert_has(&named, "1:API_TOKEN=[secret:API_TOKEN]");
    assert_lacks(&named, "Zq8");
    assert_has(&guessed, "no match");
}

#[test]
fn a_folder_that_is_ignored_whole_is_searched_when_it_is_meant() {
    let scratch = Scratch::new();
    scratch.write("../.git/HEAD", "ref: refs/heads/main\n");
    scratch.write("../.gitignore", "*\n!*/\n");
    scratch
        .write(".gitignore", "*.log\n")
        .write("venv/.gitignore", "*\n");
    for name in ["src/a.txt", "src/b.log", "venv/c.txt"] {
        scratch.write(name, "needle");
    }
    let within = |path| json!({"pattern": "needle", "files_only": true, "path": path});
    let found = search(&scratch, [within(""), within("venv")]);
    assert_eq!(found, ["src/a.txt: 1", "venv/c.txt: 1"]);
}

#[test]
fn a_glob_may_be_a_list_or_spell_out_its_path() {
    let scratch = Scratch::new();
    scratch
        .write("src/a.rs", "")
        .write("b.toml", "")
        .write("c,d.md", "");
    let found = search(
        &scratch,
        [
            json!({"glob": "*.rs, *.toml"}),
            json!({"glob": "c,d.md"}),
            json!({"glob": "src/*.rs", "path": "src"}),
            json!({"glob": scratch.path("src/*.rs")}),
            json!({"glob": "!src/,!*.md"}),
        ],
    );
    let expected = [
        "b.toml\nsrc/a.rs",
        "c,d.md",
        "src/a.rs",
        "src/a.rs",
        "b.toml",
    ];
    assert_eq!(found, expected);
}
