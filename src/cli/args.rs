//! The command line's grammar.

use clap::{CommandFactory, Parser, Subcommand};

use super::{
    adjudicate, completions, discover, doctor, mcp, resume, run, runs, serve, show, telegram,
    trust, undo, verify,
};
use crate::error::{Error, Result};
use crate::text::nearest;

/// The agent that a script can trust.
#[derive(Debug, Parser)]
#[command(name = "omnius", version, args_conflicts_with_subcommands = true)]
#[command(
    override_usage = "omnius \"<task>\" [OPTIONS]\n       omnius [OPTIONS]           an interactive session, on a terminal\n       omnius <COMMAND>"
)]
#[command(
    after_help = "`omnius discover \"<what you want to do>\"` finds the command or guide for it.\n\
                  `omnius show guide.exit-codes` says what each exit status means."
)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    run: run::Args,
}

impl Cli {
    /// With no command it is a task, unless that looks like a slip for a command.
    pub fn command_or_task(self) -> Result<Command> {
        if let Some(command) = self.command {
            return Ok(command);
        }
        let word = self.run.words.first().filter(|word| !word.contains(' '));
        let grammar = word.map(|_| Self::command());
        let names = grammar.iter().flat_map(|grammar| grammar.get_subcommands());
        let names = names.map(|command| command.get_name()).chain(["help"]);
        match word.and_then(|word| Some((word, nearest(word, names)?))) {
            Some((word, near)) if word == near => {
                Err(Error::usage(format!("`{near}` comes too late"))
                    .hint(format!("put the command before its flags: omnius {near} …")))
            }
            Some((word, near)) => Err(Error::usage(format!("there is no command {word:?}")).hint(
                format!("did you mean `omnius {near}`? For a task, write `omnius run {word:?}`"),
            )),
            None if self.run.opens_a_session() => Ok(Command::Interactive(Box::new(self.run))),
            None => Ok(Command::Run(Box::new(self.run))),
        }
    }
}

// A command's flags are built only when it is named. A doc comment on a struct of flags would then
// replace the command's own.
#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Run one task; the word `run` may be left out
    Run(Box<run::Args>),
    #[command(skip)]
    Interactive(Box<run::Args>),
    /// Go on with a run that stopped, or answer its question
    Resume(Box<resume::Args>),
    /// List runs, or show one
    Runs(runs::Args),
    /// Put back the files that a run changed
    Undo(undo::Args),
    /// Search the catalog of what omnius can do, offline
    Discover(discover::Args),
    /// Print one catalog entry or guide in full
    Show(show::Args),
    /// Decide a question from frozen evidence, and write a receipt
    Adjudicate(Box<adjudicate::Args>),
    /// Re-check the receipt of an adjudication, offline
    Verify(verify::Args),
    /// Check the settings, providers, sandbox, MCP servers and skills
    Doctor(doctor::Args),
    /// List the tools of the MCP servers, and keep the lists for `discover`
    Mcp(mcp::Args),
    /// Accept the project configuration in .omnius/ and .mcp.json, as it now stands
    Trust(trust::Args),
    /// Print the script that completes omnius's commands and flags in a shell
    Completions(completions::CompletionsArgs),
    /// Print the man page, or write one for each command
    Man(completions::ManArgs),
    /// Serve runs, chats, tools and the catalog over HTTP
    Serve(Box<serve::Args>),
    /// Take tasks from the people and groups that you allow, as a Telegram bot
    Telegram(Box<telegram::Args>),
}
