//! `omnius mcp`: ask each MCP server for its tools, and keep the lists for `discover`.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::exit::Exit;
use super::flags::{ModelFlags, WorkspaceFlag, load_config};
use super::out;
use crate::config::{Config, RunOptions};
use crate::error::{Error, Result};
use crate::extensions::{Extensions, Server};
use crate::secrets::Secrets;
use crate::surface::{Signals, block_on};
use crate::text::{count, one_line};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Ask only these servers, and name each of their tools
    #[arg(value_name = "SERVER")]
    servers: Vec<String>,

    #[command(flatten)]
    place: Place,

    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

// Where servers and skills are looked for.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Place {
    #[command(flatten)]
    pub workspace: WorkspaceFlag,

    /// MCP servers from this file, in the format of .mcp.json (repeats)
    #[arg(long, value_name = "FILE")]
    pub mcp_config: Vec<PathBuf>,
}

impl Place {
    /// The servers that a run here would have.
    pub fn open(&self, workspace: &Path, config: &Config) -> Result<Extensions> {
        let files = self.mcp_config.iter().flat_map(std::path::absolute);
        let flags = RunOptions {
            mcp_config: files.collect(),
            ..RunOptions::default()
        };
        let options = flags.over(config.run.clone());
        if config.mcp.is_empty() && options.mcp_config.is_empty() {
            return Ok(Extensions::default());
        }
        let model = ModelFlags::default().resolve(config);
        let keys = Vec::from_iter(model.key_variables());
        let secrets = Secrets::around(workspace, &keys);
        Extensions::new(workspace, &config.mcp, &options, &keys, &secrets)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// Its tools are known.
    Listed,
    Unlisted,
    Failed,
    Disabled,
}

serde_plain::derive_display_from_serialize!(State);

#[derive(Serialize)]
pub struct Status {
    pub name: String,
    /// The file that declares it.
    pub source: String,
    pub state: State,
    /// Its program, or the origin of its URL.
    address: Option<String>,
    /// Their IDs.
    tools: Vec<String>,
    error: Option<String>,
}

impl Status {
    /// Starts nothing.
    pub fn all(extensions: &Extensions) -> Vec<Self> {
        let disabled = extensions.disabled.iter().map(|declared| Self {
            name: declared.name.clone(),
            source: declared.source.display().to_string(),
            state: State::Disabled,
            address: None,
            tools: Vec::new(),
            error: None,
        });
        let servers = extensions.servers.iter().map(Self::of);
        servers.chain(disabled).collect()
    }

    fn of(server: &Server) -> Self {
        let address = server.address();
        let obstacle = (address.as_ref()).map_or_else(|why| Some(why.clone()), |it| it.obstacle());
        let error = server.failure.clone().or(obstacle);
        Self {
            name: server.name.clone(),
            source: server.declared.source.display().to_string(),
            state: match (&error, server.outline()) {
                (Some(_), _) => State::Failed,
                (None, Some(_)) => State::Listed,
                (None, None) => State::Unlisted,
            },
            address: address.ok().map(|address| address.describe()),
            tools: server.handles().iter().map(|it| server.id_of(it)).collect(),
            error,
        }
    }

    pub fn detail(&self) -> String {
        let address = self.address.as_deref().unwrap_or_default();
        match self.state {
            State::Listed => format!("{}, from {address}", count(self.tools.len(), "tool")),
            State::Unlisted => format!("{address}; `omnius mcp` lists its tools"),
            State::Failed => self.error.clone().unwrap_or_default(),
            State::Disabled => format!("in {}", self.source),
        }
    }
}

#[derive(Serialize)]
struct Listed {
    schema: &'static str,
    servers: Vec<Status>,
}

pub fn run(mut args: Args) -> Result<Exit> {
    let workspace = args.place.workspace.resolve()?;
    let mut extensions = args.place.open(&workspace, &load_config(&workspace)?)?;
    // Other agents have `mcp list`.
    if args.servers == ["list"] && extensions.split("mcp.list").is_none() {
        args.servers.clear();
    }
    check_names(&Status::all(&extensions), &args.servers)?;
    let wanted = |name: &str| {
        args.servers.is_empty() || args.servers.iter().any(|given| is_named(name, given))
    };
    let signal = block_on(async {
        let mut signals = Signals::listen()?;
        let signal = tokio::select! {
            () = extensions.list(|server| wanted(&server.name)) => None,
            signal = signals.next() => Some(signal),
        };
        extensions.close().await;
        Ok(signal)
    })?;
    if let Some(signal) = signal {
        return Ok(signal.into());
    }
    for server in extensions.servers.iter().filter(|it| wanted(&it.name)) {
        let listing = server.listing();
        let skipped = listing.iter().flat_map(|listing| &listing.skipped);
        let skipped = skipped.map(|why| format!("skipping {why}"));
        let all = skipped.chain(server.warnings.iter().cloned());
        for warning in std::collections::BTreeSet::from_iter(all) {
            out::note(&format!("warning: {}: {warning}", server.id()));
        }
    }
    let mut servers = Status::all(&extensions);
    servers.retain(|status| wanted(&status.name));
    let failed = servers.iter().filter(|it| it.state == State::Failed);
    let failed = failed.count();
    if args.json {
        let schema = "omnius.mcp.v1";
        out::json(&Listed { schema, servers })?;
    } else {
        out::text(&rows(&servers, !args.servers.is_empty()))?;
    }
    match failed {
        0 => Ok(Exit::Success),
        _ => Err(Error::failed(format!("{} failed", count(failed, "server")))
            .hint("`omnius show workflow.connect-mcp` lists the usual causes")),
    }
}

fn is_named(name: &str, given: &str) -> bool {
    name.eq_ignore_ascii_case(given.strip_prefix("mcp.").unwrap_or(given))
}

fn check_names(known: &[Status], given: &[String]) -> Result<()> {
    if known.is_empty() {
        return Err(Error::usage("there is no MCP server here").hint(
            "declare one in .mcp.json and run `omnius trust`, or see `omnius show guide.mcp`",
        ));
    }
    let names = Vec::from_iter(known.iter().map(|status| status.name.as_str()));
    match (given.iter()).find(|given| !names.iter().any(|name| is_named(name, given))) {
        Some(unknown) => Err(
            Error::usage(format!("there is no MCP server {unknown:?}")).hint(format!(
                "`omnius mcp` alone lists them: {}",
                one_line(&names.join(", "), 300)
            )),
        ),
        None => Ok(()),
    }
}

/// Name, state and detail, with a tab between them.
fn rows(servers: &[Status], with_tools: bool) -> String {
    let mut text = String::new();
    for status in servers {
        let [name, detail] = [&status.name, &status.detail()].map(|it| one_line(it, usize::MAX));
        text += &format!("{name}\t{}\t{detail}\n", status.state);
        for id in status.tools.iter().filter(|_| with_tools) {
            text += &format!("  {id}\n");
        }
    }
    text
}
