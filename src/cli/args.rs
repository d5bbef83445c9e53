//! The command line's grammar.

use clap::{Parser, Subcommand};

use super::{adjudicate, discover, doctor, show, trust, verify};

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
    /// Decide a question from frozen evidence, and write a receipt
    Adjudicate(Box<adjudicate::Args>),
    /// Re-check the receipt of an adjudication, offline
    Verify(verify::Args),
    /// Check the settings, the providers and the sandbox
    Doctor(doctor::Args),
    /// Accept the project configuration in .omnius/, as it now stands
    Trust(trust::Args),
}
