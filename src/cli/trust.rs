//! `omnius trust`: accept a project's configuration as it now stands.

use serde::Serialize;

use super::exit::Exit;
use super::flags::WorkspaceFlag;
use super::out;
use crate::config::{Config, trust};
use crate::error::{Error, Result};
use crate::text::printable;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    workspace: WorkspaceFlag,

    /// Print the trusted files as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Trusted {
    trusted: Vec<String>,
}

pub fn run(args: Args) -> Result<Exit> {
    let workspace = args.workspace.resolve()?;
    let folder = Config::project_folder(&workspace)?;
    if folder.sources().next().is_none() {
        let place = workspace.join(".omnius");
        return Err(
            Error::usage(format!("{} holds no configuration", place.display()))
                .hint("run this in the folder that has .omnius/config.toml, or name it with -C"),
        );
    }
    folder.options()?;
    trust::grant(&workspace, &folder)?;
    if args.json {
        let paths = folder.sources().map(|s| s.path.display().to_string());
        out::json(&Trusted {
            trusted: paths.collect(),
        })?;
    } else {
        for source in folder.sources() {
            let path = source.path.display();
            let shown = format!("Trusted until it changes: {path}\n{}", source.text);
            out::styled(&printable(&shown))?;
        }
    }
    Ok(Exit::Success)
}
