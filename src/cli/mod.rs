//! The command line: arguments in, output and an exit code out.

pub mod args;
pub mod exit;
pub mod out;

use std::process::ExitCode;

use clap::Parser;

pub fn main() -> ExitCode {
    args::Cli::parse();
    exit::Exit::Success.into()
}
