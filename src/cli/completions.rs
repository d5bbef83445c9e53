//! `omnius completions` and `omnius man`: what a shell and `man` need, made from the grammar.

use std::path::PathBuf;

use anyhow::Context;
use clap_complete::Shell;

use super::exit::Exit;
use super::out;
use crate::error::{Error, Result};

#[derive(Debug, clap::Args)]
pub struct CompletionsArgs {
    /// The shell that will read the script
    #[arg(ignore_case = true)]
    shell: Shell,
}

#[derive(Debug, clap::Args)]
pub struct ManArgs {
    /// Write a page for each command into this folder, such as ~/.local/share/man/man1
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    dir: Option<PathBuf>,
}

pub fn completions(args: CompletionsArgs, grammar: clap::Command) -> Result<Exit> {
    // With the task among the arguments, zsh would look for the command in the second word.
    let flags = grammar.get_arguments().filter(|it| !it.is_positional());
    let mut commands = clap::Command::new("omnius")
        .version(env!("CARGO_PKG_VERSION"))
        .args(flags)
        .subcommands(grammar.get_subcommands());
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut commands, "omnius", &mut script);
    let script = with_bare_tasks(&String::from_utf8_lossy(&script), args.shell, &commands);
    out::styled(&script).map(|()| Exit::Success)
}

/// The generator does not know that a first word which is no command is the task of `run`.
fn with_bare_tasks(script: &str, shell: Shell, commands: &clap::Command) -> String {
    let names = Vec::from_iter(commands.get_subcommands().map(clap::Command::get_name));
    let (before, rule) = match shell {
        Shell::Zsh => (
            "        words=($line[1] ",
            format!(
                "        [[ $line[1] == ({}) ]] || line[1]=run\n",
                names.join("|")
            ),
        ),
        Shell::Fish => (
            "    contains -- $cmd[1] $argv",
            format!(
                "    contains -- $cmd[1] {}; or set cmd run\n",
                names.join(" ")
            ),
        ),
        _ => return script.into(),
    };
    script.replacen(before, &(rule + before), 1)
}

pub fn man(args: ManArgs, grammar: clap::Command) -> Result<Exit> {
    let grammar = grammar.disable_help_subcommand(true);
    let Some(folder) = args.dir else {
        let mut page = Vec::new();
        let rendered = clap_mangen::Man::new(grammar).render(&mut page);
        rendered.context("cannot make the page")?;
        return out::styled(&String::from_utf8_lossy(&page)).map(|()| Exit::Success);
    };
    std::fs::create_dir_all(&folder)
        .and_then(|()| clap_mangen::generate_to(grammar, &folder))
        .map_err(|cause| {
            Error::failed(format!("cannot write to {}: {cause}", folder.display()))
                .hint("give --dir a folder of your own, such as ~/.local/share/man/man1")
        })?;
    Ok(Exit::Success)
}
