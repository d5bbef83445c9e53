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

pub fn completions(args: CompletionsArgs, mut grammar: clap::Command) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut grammar, "omnius", &mut script);
    out::styled(&String::from_utf8_lossy(&script)).map(|()| Exit::Success)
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
