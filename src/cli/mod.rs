//! The command line: arguments in, output and an exit code out.

pub mod adjudicate;
pub mod args;
pub mod discover;
pub mod doctor;
pub mod exit;
pub mod flags;
pub mod out;
pub mod runtime;
pub mod show;
pub mod trust;
pub mod verify;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::args::{Cli, Command};
use self::exit::Exit;

pub fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Discover(args) => discover::run(args),
        Command::Show(args) => show::run(args, Cli::command, Vec::new),
        Command::Adjudicate(args) => adjudicate::run(*args),
        Command::Verify(args) => verify::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Trust(args) => trust::run(args),
    };
    let exit = outcome.unwrap_or_else(|error| {
        out::note(&format!("error: {error}"));
        if let Some(hint) = &error.hint {
            out::note(&format!("hint: {hint}"));
        }
        Exit::from(error.kind)
    });
    exit.into()
}
