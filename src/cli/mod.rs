//! The command line: arguments in, output and an exit code out.

pub mod adjudicate;
pub mod args;
pub mod completions;
pub mod discover;
pub mod doctor;
pub mod exit;
pub mod extended;
pub mod flags;
pub mod interactive;
pub mod mcp;
pub mod out;
pub mod resume;
pub mod run;
pub mod runs;
pub mod runtime;
pub mod serve;
pub mod show;
pub mod task;
pub mod telegram;
pub mod trust;
pub mod undo;
pub mod verify;
pub mod waiting;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::args::{Cli, Command};
use self::exit::Exit;
use crate::error::Result;
use crate::exec::shim::Shim;
use crate::tools;

pub fn main() -> ExitCode {
    if let Some(shim) = Shim::detect() {
        return ExitCode::from(shim.run().unwrap_or_else(|error| {
            out::note(&format!("omnius: {error:#}"));
            Shim::REFUSED
        }));
    }
    if let Some(exit) = tools::CONVERTER.serve() {
        return exit;
    }
    let outcome = Cli::parse().command_or_task().and_then(dispatch);
    let exit = outcome.unwrap_or_else(|error| {
        out::note(&format!("error: {error}"));
        if let Some(hint) = &error.hint {
            out::note(&format!("hint: {hint}"));
        }
        Exit::from(error.kind)
    });
    exit.into()
}

fn dispatch(command: Command) -> Result<Exit> {
    if cfg!(feature = "local") && !matches!(command, Command::Discover(_) | Command::Show(_)) {
        // SAFETY: no other thread has been started yet.
        unsafe { runtime::keep_to_cpu_limit() };
    }
    match command {
        Command::Run(args) => run::run(*args),
        Command::Interactive(args) => interactive::run(*args),
        Command::Resume(args) => resume::run(*args),
        Command::Runs(args) => runs::run(args),
        Command::Undo(args) => undo::run(args),
        Command::Discover(args) => discover::run(args),
        Command::Show(args) => show::run(args, Cli::command, tools::specs),
        Command::Adjudicate(args) => adjudicate::run(*args),
        Command::Verify(args) => verify::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Mcp(args) => mcp::run(args),
        Command::Trust(args) => trust::run(args),
        Command::Serve(args) => serve::run(*args),
        Command::Telegram(args) => telegram::run(*args),
        Command::Completions(args) => completions::completions(args, Cli::command()),
        Command::Man(args) => completions::man(args, Cli::command()),
    }
}
