//! `omnius completions` and `omnius man`.

use clap::CommandFactory;
use omnius::cli::args::Cli;

use super::*;

fn omnius(scratch: &Scratch, args: &[&str]) -> Ran {
    Ran::of(&mut scratch.command(args))
}

/// Each prints what its shell makes of `$TYPED` and a Tab.
const COMPLETERS: [(&str, &str); 3] = [
    (
        "bash",
        r#"source <(omnius completions bash)
        read -ra COMP_WORDS <<<"$TYPED"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _omnius omnius "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#,
    ),
    (
        "fish",
        "omnius completions fish | source; complete -C $TYPED",
    ),
    (
        "zsh",
        r#"zmodload zsh/zpty; zpty inner zsh -f
        zpty -w inner 'autoload compinit; compinit -u -D; source <(omnius completions zsh)'
        zpty -w inner 'omnius() { print -r -- $@ >typed; exit }; echo REA""DY'
        zpty -r inner seen '*READY*'
        zpty -w inner "$TYPED"$'\t'
        zpty -r inner >/dev/null; cat typed"#,
    ),
];

#[test]
fn bash_fish_and_zsh_complete_commands_their_flags_and_the_flags_of_a_bare_task() {
    let (scratch, model) = (Scratch::new(), Server::script([done()]));
    for (shell, completer) in COMPLETERS {
        for (typed, completed) in [
            ("omnius resu", "resume"),
            ("omnius resume --tok", "--token"),
            ("omnius tidy --output-s", "--output-schema"),
            ("omnius tidy --sandbox r", "read-only"),
        ] {
            let mut command = scratch.bash(&model, &format!("timeout 120 {shell} -c \"$SCRIPT\""));
            let command = command.env("SCRIPT", completer).env("TYPED", typed);
            let ran = Ran::of(command.env("TERM", "xterm")).exits(0);
            assert!(ran.stdout.contains(completed), "{shell}: {typed}: {ran:?}");
        }
    }
}

#[test]
fn other_shells_have_a_script_and_an_unknown_one_is_refused() {
    let scratch = Scratch::new();
    for shell in ["elvish", "PowerShell"] {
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
    for listed in Cli::command().get_subcommands() {
        let mut command = listed.clone().disable_help_flag(true);
        command.build();
        assert_eq!(command.get_about(), listed.get_about());
        let page = scratch.read(&format!("man/man1/omnius-{}.1", command.get_name()));
        assert_has(&page, ".SH NAME");
        let shown = command.get_arguments().filter(|flag| !flag.is_hide_set());
        for flag in shown.filter_map(|flag| flag.get_long()) {
            assert_has(&page, &flag.replace('-', "\\-"));
        }
    }
    omnius(&scratch, &["man", "--dir", "man/man1/omnius.1"]).exits(1);
}
