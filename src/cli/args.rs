//! The command line's grammar.

use clap::{Parser, Subcommand};

use super::{discover, show, trust};

/// The agent that a script can trust.
#[derive(Debug, Parser)]
#[command(name = "omnius", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Search the catalog of what omnius can do, offline
    Discover(discover::Args),
    /// Print one catalog entry or guide in full
    Show(show::Args),
    /// Accept the project configuration in .omnius/, as it now stands
    Trust(trust::Args),
}
