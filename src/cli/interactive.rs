//! Bare `omnius` on a terminal: the interactive session, and the commands that it borrows.

use std::sync::Arc;

use clap::CommandFactory;

use super::args::Cli;
use super::exit::Exit;
use super::flags::WorkspaceFlag;
use super::mcp::Place;
use super::{discover, out, run, show, undo};
use crate::error::Result;
use crate::journal::RunId;
use crate::surface::block_on;
use crate::surface::interactive::{self, Commands};
use crate::tools;

pub fn run(args: run::Args) -> Result<Exit> {
    let desk = args.flags.desk()?;
    let newest = args.follow_up.then(|| run::newest(&desk)).transpose()?;
    let dir = Some(desk.workspace.clone());
    let place = Place {
        workspace: WorkspaceFlag { dir },
        mcp_config: desk.options.mcp_config.clone(),
    };
    let signal = block_on(interactive::run(desk, newest, Arc::new(place)))?;
    Ok(signal.map_or(Exit::Success, Exit::from))
}

impl Commands for Place {
    fn discover(&self, need: &str) -> Result<String> {
        out::with_notes(|| discover::page(self.clone().into(), need))
    }

    fn show(&self, id: &str) -> Result<String> {
        out::with_notes(|| show::page(&self.clone().into(), id, Cli::command, tools::specs))
    }

    fn undo(&self, run: &RunId, flags: &str) -> Result<String> {
        undo::page(run, flags)
    }
}
