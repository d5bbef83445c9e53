//! What a user adds to omnius without a rebuild: MCP servers and skills. Neither costs a run
//! anything until the model looks for it.

mod address;
mod connection;
pub mod entries;
mod fault;
mod front_matter;
mod listing;
mod server;
pub mod skills;
mod stock;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::{StreamExt, stream};

pub use self::address::Address;
pub use self::fault::Fault;
pub use self::listing::{Access, Listing, Tool};
pub use self::server::Server;
pub use self::skills::Skill;
pub use self::stock::Stock;
use crate::catalog::Catalog;
use crate::config::mcp::{self, Declared};
use crate::config::{RunOptions, dirs};
use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::secrets::Secrets;

const STARTED_AT_ONCE: usize = 8;

/// What servers are started with.
#[derive(Default)]
pub struct Site {
    workspace: PathBuf,
    /// The providers' key variables, which no server inherits.
    keys: Vec<String>,
    /// The secret-looking variables that the user passes on.
    passed: Vec<String>,
    secrets: Secrets,
}

#[derive(Default)]
pub struct Extensions {
    pub servers: Vec<Server>,
    /// Those that are declared and turned off.
    pub disabled: Vec<Declared>,
    /// What the user has been told of skills that cannot be read.
    pub told: HashSet<String>,
}

impl Extensions {
    /// `configured` goes under the files that the options name. `secrets` learns those of the servers.
    pub fn new(
        workspace: &Path,
        configured: &[Declared],
        options: &RunOptions,
        keys: &[&str],
        secrets: &Secrets,
    ) -> Result<Self> {
        let mut declared = mcp::in_files(workspace, &options.mcp_config)?;
        declared.extend_from_slice(configured);
        let mut all = Self::default();
        if declared.is_empty() {
            return Ok(all);
        }
        let definitions = declared.iter().flat_map(|it| &it.definition);
        secrets.mind_settings(definitions.flat_map(|it| address::settings(it, workspace)));
        let site = Arc::new(Site {
            workspace: workspace.into(),
            keys: keys.iter().map(ToString::to_string).collect(),
            passed: options.env.clone(),
            secrets: secrets.clone(),
        });
        let mut names = HashSet::new();
        let servers = declared.into_iter().map(|it| Server::new(it, site.clone()));
        for server in servers.filter(|it| names.insert(it.name.to_lowercase())) {
            match server.definition().is_some_and(|it| it.is_disabled()) {
                true => all.disabled.push(server.declared),
                false => all.servers.push(server),
            }
        }
        Ok(all)
    }

    /// The server that an ID starts with, and the rest of the ID. `mcp__SERVER__TOOL` counts too.
    pub fn split<'a>(&self, id: &'a str) -> Option<(usize, Option<&'a str>)> {
        let after = |text: &'a str, start: &str| {
            let (head, rest) = text.split_at_checked(start.len())?;
            (head.to_lowercase() == start.to_lowercase()).then_some(rest)
        };
        let within = |(at, server): (usize, &Server)| {
            [".", "__"].into_iter().find_map(|mark| {
                match after(id, &format!("mcp{mark}{}", server.name))? {
                    "" => Some((at, None)),
                    rest => Some((at, Some(rest.strip_prefix(mark)?))),
                }
            })
        };
        self.servers.iter().enumerate().find_map(within)
    }

    /// Has each server that is `wanted` say what tools it has now.
    pub async fn list(&mut self, wanted: impl Fn(&Server) -> bool) {
        let servers = self.servers.iter_mut().filter(|server| wanted(server));
        let starts = stream::iter(servers).map(|server| async { _ = server.ready().await });
        starts
            .for_each_concurrent(STARTED_AT_ONCE, |start| start)
            .await;
    }

    pub async fn close(&mut self) {
        let closing = stream::iter(&mut self.servers);
        let close = |server| async { _ = Server::close(server).await };
        closing.for_each_concurrent(None, close).await;
    }

    /// The catalog of omnius with those of these skills and of the known tools whose IDs are `admitted`.
    pub fn catalog(&self, skills: &[Skill], admitted: impl Fn(&str) -> bool) -> Result<Catalog> {
        let servers = Vec::from_iter(self.servers.iter().filter(|it| admitted(&it.id())));
        let mut entries = Vec::from_iter(skills.iter().map(entries::skill));
        entries.retain(|skill| admitted(skill.id.as_str()));
        if servers.is_empty() && entries.is_empty() {
            return Catalog::embedded();
        }
        let mut parts = vec![serde_json::json!(entries).to_string()];
        for server in &servers {
            parts.push(server.id());
            parts.extend(server.outline().map(|outline| outline.digest.to_string()));
            let ids = server.handles().iter().map(|handle| server.id_of(handle));
            parts.extend(ids.filter(|id| !admitted(id)));
        }
        let gather = || {
            for server in servers {
                entries.push(entries::server(server));
                let listing = server.listing();
                if listing.is_none() && server.outline().is_some() {
                    let damaged = format!("the cached tools of {} are damaged", server.id());
                    return Err(Error::failed(damaged).hint("list them again with `omnius mcp`"));
                }
                let tools = listing.iter().flat_map(|listing| &listing.tools);
                let tools = tools.map(|tool| entries::tool(server, tool));
                entries.extend(tools.filter(|entry| admitted(entry.id.as_str())));
            }
            Ok(entries)
        };
        let cache = dirs::cache().ok();
        Catalog::extended(Digest::of_parts(parts), cache.as_deref(), gather)
    }
}
