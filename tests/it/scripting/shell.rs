//! `omnius completions` and `omnius man`.

use std::process::Command;

use clap::CommandFactory;
use omnius::cli::args::Cli;

use super::*;

fn omnius(scratch: &Scratch, args: &[&str]) -> Ran {
    Ran::of(&mut scratch.command(args))
}

#[test]
fn bash_completes_a_command_a_flag_and_a_value() {
    let script = omnius(&Scratch::new(), &["completions", "bash"])
        .exits(0)
        .stdout;
    let scratch = Scratch::new();
    scratch.write("omnius.bash", script);
    let complete = r#"source omnius.bash; COMP_WORDS=(omnius "$@"); COMP_CWORD=$#
        _omnius omnius "${COMP_WORDS[$#]}" "${COMP_WORDS[$# - 1]}"; echo "${COMPREPLY[@]}""#;
    for (words, expected) in [
        ("resu", "resume\n"),
        ("resume --output-s", "--output-schema\n"),
        ("task --sandbox r", "read-only\n"),
    ] {
        let mut bash = Command::new("bash");
        bash.args(["-c", complete, "bash"]).args(words.split(' '));
        assert_eq!(
            Ran::of(bash.current_dir(scratch.path(""))).exits(0).stdout,
            expected
        );
    }
}

#[test]
fn each_shell_has_a_script_and_an_unknown_one_is_refused() {
    let scratch = Scratch::new();
    for shell in ["zsh", "fish", "elvish", "PowerShell"] {
        assert_has(
            &omnius(&scratch, &["completions", shell]).exits(0).stdout,
            "key-scope",
        );
    }
    omnius(&scratch, &["completions", "csh"])
        .exits(2)
        .warns("zsh");
}

#[test]
fn each_command_has_a_man_page_with_its_flags() {
    let scratch = Scratch::new();
    omnius(&scratch, &["man", "--dir", "man/man1"]).exits(0);
    assert_eq!(
        omnius(&scratch, &["man"]).stdout,
        scratch.read("man/man1/omnius.1")
    );
    for command in Cli::command()
        .get_subcommands()
        .filter(|it| !it.is_hide_set())
    {
        let page = scratch.read(&format!("man/man1/omnius-{}.1", command.get_name()));
        assert_has(&page, ".SH NAME");
        let shown = command.get_arguments().filter(|flag| !flag.is_hide_set());
        for flag in shown.filter_map(|flag| flag.get_long()) {
            assert_has(&page, &flag.replace('-', "\\-"));
        }
    }
    omnius(&scratch, &["man", "--dir", "man/man1/omnius.1"]).exits(1);
}
