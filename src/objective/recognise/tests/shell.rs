//! Seeing through the shell.

use super::*;
use crate::objective::intent::Footprint::{Edits, MayWrite, Reads};
use crate::objective::recognise::{RunBy, check_programs};

/// The template with the usual POST in place of `@`.
fn around(template: &str) -> String {
    template.replace('@', POST)
}

#[test]
fn an_effect_is_found_wherever_the_shell_would_run_it() {
    for template in [
        "true && @ | jq . || echo no",
        "( (@) )",
        "((@) | cat)",
        "{ @; } 2>&1",
        "if ! @; then :; fi",
        "if a; then b; elif c; then d; else @; fi",
        "for i in 1 2; do @; done",
        "for ((i = 0; i < 2; i++)) do @; done",
        "until @; do sleep 1; done",
        "x=$(case $1 in a|b) :;; (*) @;; esac)",
        "case a\nin # one\n  a) ;;\n  done) b & ;&\n  *)\n@\nesac > /dev/null",
        "f() { @; }; f",
        "function f { @; f; }; f",
        "echo \"it's $(echo \"`@`\")\"",
        "echo ${x:-$(@)} $((1 << 2))",
        "[[ $(@) =~ ^(a|b)$ && -n x ]]",
        "diff <(@) note.md",
        "cat <<END\n$(@)\nEND",
        "cat <<END | sh\n@\nEND",
        "cat <<-'END' > /dev/null\n\tit's (\n\tEND\n@",
        "bash -euo pipefail -c '@'",
        "sh -c \"bash -lc '@'\"",
        "eval '@'",
        "trap '@' EXIT",
        "time -p A=1 env -u B C=2 timeout -s KILL 5 nice -n 1 nohup sudo -u me command @",
        "/usr/bin/@",
        "echo 1 | xargs -I{} @",
        "find . -name x -exec @ \\;",
        "coproc @",
        "select x in a; do @; done",
        "@ # and a comment's end",
    ] {
        assert_eq!(identity(&around(template)), identity(POST), "{template}");
    }
}

#[test]
fn what_the_command_itself_spells_out_is_known() {
    assert_groups(&[&[
        POST,
        "c\\url \\\n -d \"a\"='1' $'https://x.test/o'",
        "H=x.test; U=https://$H; U+=/o; curl -d a=1 \"${U}\"",
        "C='curl -d a=1'; $C https://x.test/o",
        "args=(-d a=1); args+=(https://x.test/o); curl \"${args[@]}\"",
        "post() { local to=$1; shift; curl \"$@\" $to; }; post https://x.test/o -d a=1",
        "export A=1; sh -c 'curl -d a=$A \"$1\"' sh https://x.test/o",
        "A=1; (A=2); A=3 true; curl -d a=$A https://x.test/o",
        "curl -d \"$(echo -ne 'a=1\\n')\" https://x.test/o",
        "./send.sh",
        "cd sub && bash ../send.sh 1",
        "source send.sh",
        "bin/send",
        "./again.sh",
    ]]);
}

#[test]
fn what_only_the_run_can_tell_is_dynamic() {
    for command in [
        "curl -d a=$(date) x.test",
        "curl -d a=1 $URL",
        "curl -X $METHOD x.test",
        "for i in 1 2; do curl -d a=$i x.test; done",
        "n=0; while :; do curl -d a=$n x.test; n=$((n + 1)); done",
        "n=0; while :; do curl -d a=$n x.test; ((n++)); done",
        "a=0; while IFS= read -r a; do curl -d a=$a x.test; done < note.md",
        "A=1; if x; then A=2; fi; curl -d a=$A x.test",
        "A=1; sh -c 'curl -d a=$A x.test'",
        "./make | curl -d @- x.test",
        "echo '{}' > order.json; curl -d @order.json x.test",
        "./make; curl -d @order.json x.test",
        "npm version patch && npm publish",
        "cd $DIR && npm publish",
        "if x; then cd next; fi; npm publish",
        "A=1; f() { local A=2; }; f; curl -d a=$A x.test",
        "ls | xargs curl -X DELETE",
        "twine upload dist/*",
        "curl -X DELETE x.test/{1..3}",
        "echo 'curl -d a x.test' > new.sh; sh new.sh",
    ] {
        assert!(effect(command).dynamic, "{command}");
    }
    assert!(!effect(&around("./make; @ -H \"Authorization: $(cat t) $T\"")).dynamic);
    assert_ne!(
        identity("./a | curl -d @- x.test"),
        identity("./b | curl -d @- x.test")
    );
}

#[test]
fn a_mention_is_not_an_effect() {
    for template in [
        "echo @",
        "echo '$(@)'",
        "# @",
        "grep -r '@' .",
        "cat > s.sh <<END\n@\nEND",
        "git commit -m \"$(cat <<'END'\n1) it's `@`\n@\nEND\n)\"",
        "f() { @; }",
        "command -v @",
        "bash -n send.sh",
        "cat send.sh",
        "bin/tool",
    ] {
        assert_no_effect(&[&around(template)]);
    }
}

#[test]
fn a_syntax_error_hides_nothing() {
    for template in [
        "@\nfi",
        "@\necho 'open",
        "@\necho $(",
        "if true; then\n@",
        ") @",
        "@\ncat <<END",
        "@ >",
    ] {
        assert_eq!(identity(&around(template)), identity(POST), "{template}");
    }
}

#[test]
fn an_effect_knows_its_place() {
    for (template, via_path, detached, decides_status) in [
        ("@", true, false, true),
        ("cd sub && timeout 5 sh -c '@' > out", true, false, true),
        ("PATH=$PATH:bin @", true, false, true),
        ("@ | jq .", true, false, false),
        ("@; echo", true, false, false),
        ("@ && echo", true, false, false),
        ("true || @", true, false, false),
        ("! @", true, false, false),
        ("@ &", true, true, false),
        ("setsid @", true, true, true),
        ("/usr/bin/@", false, false, true),
        ("sudo @", false, false, true),
        ("env -i @", false, false, true),
        ("bash -lc '@'", false, false, true),
        ("export PATH=bin:$PATH; @", false, false, true),
    ] {
        let found = effect(&around(template));
        assert_eq!(
            (found.via_path, found.detached, found.decides_status),
            (via_path, detached, decides_status),
            "{template}"
        );
        assert_eq!(found.program, "curl");
    }
    assert!(effect("ssh -fNR 80:localhost:1 x.test").detached);
}

#[test]
fn the_footprint_is_the_worst_of_the_commands() {
    for (template, footprint) in [
        ("", Reads),
        (
            "cd src && ls -l | grep -v x 2>/dev/null | sort | head -3 >&2",
            Reads,
        ),
        (
            "git -C a log -3; git branch -a; sed -n '1,5p' a; find . -name '*.rs' | xargs wc -l",
            Reads,
        ),
        (
            "curl -s -o /dev/null x.test; [ -f a ] && echo \"$(pwd)\"",
            Reads,
        ),
        (
            "case a in a) case b in b) ls; esac;; esac; case a in esac",
            Reads,
        ),
        ("cargo test", MayWrite),
        ("./ls", MayWrite),
        ("$CMD", MayWrite),
        ("echo $(make)", MayWrite),
        ("sed 's/a/b/w out' a", MayWrite),
        ("awk '{ print > \"out\" }' a", MayWrite),
        ("git branch new", MayWrite),
        ("curl -o page x.test", MayWrite),
        ("ls 2> errors", MayWrite),
        ("./serve > log 2>&1 &", MayWrite),
        ("./send.sh", MayWrite),
        ("@", MayWrite),
        ("@ > reply.json", MayWrite),
        ("@ | jq . | tee reply.json", MayWrite),
        ("echo a > b; @", Edits),
        ("cat >> a <<END\nEND", Edits),
        ("echo a | sudo tee b", Edits),
        ("sed -Ei.bak s/a/b/ a", Edits),
        ("perl -pi -e s/a/b/ a", Edits),
        ("sort -o a a", Edits),
        ("find . -delete", Edits),
        ("find . -exec rm {} +", Edits),
        ("git apply p", Edits),
        ("sh -c 'mv a b'", Edits),
    ] {
        assert_eq!(
            analyse(&around(template)).footprint,
            footprint,
            "{template}"
        );
    }
}

#[test]
fn a_poll_waits() {
    for command in [
        "sleep 5; curl x.test",
        "timeout 9 tail -f log",
        "gh run watch 1",
        "kubectl wait pod/a",
    ] {
        assert!(analyse(command).waits, "{command}");
    }
    assert!(!analyse("echo sleep 5; tail log").waits);
}

#[test]
fn a_check_names_the_files_that_decide_it() {
    use RunBy::{Interpreter, Itself, Shell};
    type Program = (&'static str, bool, RunBy);
    let rows: &[(&str, &[Program])] = &[
        ("./check.sh > /dev/null", &[("check.sh", true, Itself)]),
        (
            "cd t && timeout 9 bash -e run.sh x",
            &[("t/run.sh", true, Shell)],
        ),
        (
            "A=1 python3 -u test_x.py > log",
            &[("test_x.py", true, Interpreter)],
        ),
        ("make && ./test", &[("test", false, Itself)]),
        ("./app | ./judge", &[("judge", false, Itself)]),
        ("./check.sh; exit $?", &[("check.sh", true, Itself)]),
        ("set -e; ./check.sh; echo ok", &[("check.sh", true, Itself)]),
        (". ./check.sh", &[("check.sh", true, Shell)]),
        ("./app | grep ok", &[]),
        ("[ \"$(./app)\" = ok ]", &[]),
        ("./app > out && diff out expected", &[]),
        ("./serve & curl localhost", &[]),
        ("python3 -m pytest t.py; python3 -c pass x.py", &[]),
        ("cargo test", &[]),
    ];
    for (command, expected) in rows {
        let programs = check_programs(command);
        let found: Vec<_> = programs
            .iter()
            .map(|one| (one.path.to_str().unwrap(), one.first, one.run_by))
            .collect();
        assert_eq!(found, *expected, "{command}");
    }
}

#[test]
fn nesting_up_to_the_limit_is_followed() {
    for (open, close) in [
        ("case a in a) ", "\nesac"),
        ("case a in a) ", ""),
        ("echo \"$(", ")\""),
        ("( ", " )"),
    ] {
        let command = open.repeat(24) + POST + &close.repeat(24);
        assert_eq!(identity(&command), identity(POST), "{open}");
    }
}

#[test]
fn nesting_beyond_the_limit_counts_as_an_effect() {
    for opener in [
        "( ",
        "((",
        "$(",
        "\"$(",
        "${a:-",
        "{ ",
        "if ",
        "case a in a) ",
        "<(",
        "env ",
        "eval ",
        "f() { ",
    ] {
        let command = opener.repeat(2000) + POST;
        assert_eq!(identity(&command).kind, "shell.unreadable", "{opener}");
    }
}

#[test]
fn text_that_multiplies_itself_ends_and_hides_nothing() {
    let calls: String = (1..20)
        .map(|n| format!("f{n}() {{ f{0}; f{0}; f{0}; }}; ", n - 1))
        .collect();
    for front in [
        format!("f0() {{ :; }}; {calls} f19; "),
        "a=xx; ".to_owned() + &"a=$a$a; ".repeat(200),
        "echo x".to_owned() + &" | cat - -".repeat(200) + "; ",
        "cd a; ".repeat(3000),
        "[[ ".to_owned() + &"! ( ".repeat(5000) + "]]; ",
        "echo ~99999999999999999999999 99999999999>x; ".to_owned(),
    ] {
        assert_eq!(identity(&(front + POST)), identity(POST));
    }
}
