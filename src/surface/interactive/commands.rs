//! The slash commands.

use super::block::{ACCENT, Block, DIM, PLAIN, paint};
use crate::error::{Error, Result};
use crate::journal::RunId;
use crate::text::{nearest, one_line};

/// The work of the commands that the command line has too. The two pages are painted already.
pub trait Commands: Send + Sync {
    fn discover(&self, need: &str) -> Result<String>;
    fn show(&self, id: &str) -> Result<String>;
    fn undo(&self, run: &RunId, flags: &str) -> Result<String>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Command {
    Help,
    Model,
    Discover,
    Show,
    Undo,
    New,
}

const COMMANDS: [(Command, &str, &str, &str); 6] = [
    (Command::Help, "/help", "", "these commands and keys"),
    (
        Command::Model,
        "/model",
        "[PROVIDER/NAME]",
        "name the model, or change it",
    ),
    (
        Command::Discover,
        "/discover",
        "[NEED]",
        "search the catalog of what omnius can do",
    ),
    (
        Command::Show,
        "/show",
        "ID",
        "print one entry of the catalog",
    ),
    (
        Command::Undo,
        "/undo",
        "",
        "put back the files that the latest task changed",
    ),
    (Command::New, "/new", "", "start a new conversation"),
];

const KEYS: [(&str, &str); 7] = [
    ("Enter", "send; while a run works, send when it is done"),
    ("Alt-Enter, Ctrl-J", "new line"),
    (
        "Esc, Ctrl-C",
        "stop the run; your next message goes on with it",
    ),
    ("Up, Down", "earlier messages"),
    ("Tab", "complete a command"),
    ("Ctrl-Z", "suspend"),
    ("Ctrl-D", "leave"),
];

impl Command {
    /// The command and its argument. `None` is a message, which may well start with a path.
    pub fn parse(text: &str) -> Option<Result<(Self, &str)>> {
        let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        if !word
            .strip_prefix('/')?
            .chars()
            .all(|c| c.is_ascii_alphabetic())
        {
            return None;
        }
        let known = COMMANDS.iter().find(|it| it.1.eq_ignore_ascii_case(word));
        Some(known.map(|it| (it.0, rest.trim())).ok_or_else(|| {
            let hint = match nearest(word, COMMANDS.map(|it| it.1)) {
                Some(near) => format!("did you mean {near}?"),
                None => "/help lists them, and Ctrl-D leaves; to send this, put a space before it"
                    .into(),
            };
            Error::usage(format!("there is no command {}", one_line(word, 40))).hint(hint)
        }))
    }

    /// Whether it can be done while a run works.
    pub fn only_looks(self) -> bool {
        matches!(self, Self::Help | Self::Discover | Self::Show)
    }
}

/// The commands that start with the draft.
pub fn completions(draft: &str) -> Vec<&'static str> {
    let names = COMMANDS.iter().map(|it| it.1);
    names
        .filter(|name| !draft.is_empty() && name.starts_with(draft))
        .collect()
}

pub fn help() -> Vec<Block> {
    let row =
        |name: &str, what| Block::led(paint(&ACCENT, &format!("  {name:24}")), paint(&PLAIN, what));
    let commands =
        COMMANDS.map(|(_, name, argument, what)| row(&format!("{name} {argument}"), what));
    let more = Block::led("  ", paint(&DIM, "/show guide.interactive has the rest."));
    let keys = KEYS.map(|(key, what)| row(key, what));
    [&commands[..], &[Block::BLANK], &keys, &[Block::BLANK, more]].concat()
}

pub fn page(painted: &str) -> Vec<Block> {
    painted
        .lines()
        .map(|line| Block::Whole(line.into()))
        .collect()
}
