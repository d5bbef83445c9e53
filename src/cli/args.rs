//! The command line's grammar.

use clap::Parser;

/// The agent that a script can trust.
#[derive(Debug, Parser)]
#[command(name = "omnius", version)]
pub struct Cli {}
