//! `omnius trust`: accept a project's configuration as it now stands.

use serde::Serialize;

use super::exit::Exit;
use super::flags::WorkspaceFlag;
use super::out;
use crate::config::{Config, Source, mcp, trust};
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
    let has_settings = folder.sources().next().is_some();
    let servers = match servers(&workspace) {
        Err(error) if has_settings => {
            out::note(&format!("warning: not trusted: {error}"));
            None
        }
        servers => servers?,
    };
    if !has_settings && servers.is_none() {
        let place = workspace.join(".omnius");
        return Err(
            Error::usage(format!("{} holds no configuration", place.display()))
                .hint("run this in the folder that has .omnius/config.toml or .mcp.json, or name it with -C"),
        );
    }
    folder.options()?;
    folder.servers()?;
    trust::grant(&workspace, &folder)?;
    servers.iter().try_for_each(trust::cover)?;
    let sources = folder.sources().chain(&servers);
    if args.json {
        let paths = sources.map(|s| s.path.display().to_string());
        out::json(&Trusted {
            trusted: paths.collect(),
        })?;
    } else {
        for source in sources {
            let path = source.path.display();
            let shown = format!("Trusted until it changes: {path}\n{}", source.text);
            out::styled(&printable(&shown))?;
        }
    }
    Ok(Exit::Success)
}

/// The project's `.mcp.json`, if it has one that parses.
fn servers(workspace: &std::path::Path) -> Result<Option<Source>> {
    let file = Config::project_servers(workspace)?;
    file.as_ref().map(mcp::in_json).transpose()?;
    Ok(file)
}
