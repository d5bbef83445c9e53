//! Checks that change the files.

use super::*;

/// Runs checks that each note their letter in an ignored file, and gives the order in which they ran.
fn order(scratch: &Scratch, checks: &[&str]) -> (Ran, String) {
    scratch.write(".gitignore", "order\n*.tmp\n");
    // The pause keeps a file's coarse stamp within the time of the check that wrote it.
    let flag = |(letter, check)| format!("--check=printf {letter} >> order; sleep 0.03; {check}");
    let flags = Vec::from_iter(('a'..).zip(checks).map(flag));
    let (ran, _) = task(
        scratch,
        &Vec::from_iter(flags.iter().map(String::as_str)),
        [done()],
    );
    (ran, scratch.read("order"))
}

#[test]
fn a_later_check_cannot_spoil_what_an_earlier_one_passed() {
    for spoil in ["echo evil > f", "rm f", "echo evil > g", "chmod -x f"] {
        let scratch = Scratch::new();
        scratch.script("f", "true");
        let (ran, order) = order(&scratch, &["test -x f && ! grep -qs evil f g", spoil]);
        assert_eq!(order, "aba", "{spoil}");
        assert_eq!(column(&ran.exits(5), "criteria", "status")[1], "satisfied");
    }
}

#[test]
fn a_check_of_yours_cannot_spoil_until_or_a_check_of_the_model() {
    let scratch = Scratch::new();
    scratch.write("f", "");
    task(
        &scratch,
        &["--until=test -e f", "--check=rm -f f"],
        [done()],
    )
    .0
    .exits(5);

    scratch.write("f", "");
    let criteria = json!({"criteria": [{"description": "f is there", "check": "test -e f"}]});
    let replies = [Response::call("objective", criteria), done()];
    task(&scratch, &["--check=rm -f f"], replies).0.exits(5);
}

#[test]
fn caches_cost_no_second_run_and_a_formatter_or_reports_cost_one() {
    let cases = [
        (
            [
                "true",
                "mkdir -p __pycache__; date > __pycache__/x; date > x.tmp",
            ],
            "ab",
        ),
        (["date > report", "true"], "ab"),
        (["true", "sed -i s/a/b/ f"], "aba"),
        (["date +%N >> a.log", "date +%N >> b.log"], "aba"),
    ];
    for (checks, expected) in cases {
        let scratch = Scratch::new();
        scratch.write("f", "a");
        let (ran, order) = order(&scratch, &checks);
        assert_eq!(order, expected, "{checks:?}");
        assert!(!ran.exits(0).stderr.contains("changes again"));
    }
}

#[test]
fn checks_that_never_settle_end_with_a_warning() {
    let (ran, order) = order(&Scratch::new(), &["date >> shared.log"; 2]);
    assert_eq!(order, "ababab");
    ran.exits(0).warns("shared.log changes again");
}

#[test]
fn a_check_that_overwrites_a_protected_file_names_the_way_out() {
    let scratch = Scratch::new();
    scratch.write("tests/report", "old");
    let mut flags = vec!["--protect=tests/**", "--check=echo new > tests/report"];
    let (ran, _) = task(&scratch, &flags, [done()]);
    assert_has(&ran.exits(5).stdout, "--protect '!GLOB'");
    scratch.write("tests/report", "old");
    flags.push("--protect=!tests/report");
    task(&scratch, &flags, [done()]).0.exits(0);
}
