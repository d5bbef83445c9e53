//! One MCP server: what is known of its tools, and its connection once one is needed.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rmcp::model::CallToolResult;
use serde_json::{Map, Value};
use tokio::time::Instant;

use super::Site;
use super::address::Address;
use super::connection::Connection;
use super::fault::Fault;
use super::listing::{Access, Listing, Outline, Tool, handle};
use crate::config::dirs;
use crate::config::mcp::{Declared, Definition, expand};
use crate::digest::Digest;
use crate::text::{fits, one_line};

/// Long enough for `npx` or `uvx` to fetch a server.
const STARTUP: Duration = Duration::from_secs(60);
/// How long a running server has to list its tools again, before it is taken to hang.
const SIGN_OF_LIFE: Duration = Duration::from_secs(5);

pub struct Server {
    /// As it stands in an ID.
    pub name: String,
    pub declared: Declared,
    site: Arc<Site>,
    connection: Option<Connection>,
    /// From the cache, until the server itself has been asked.
    outline: OnceLock<Option<Outline>>,
    listing: OnceLock<Option<Arc<Listing>>>,
    /// Why its last start failed.
    pub failure: Option<String>,
    /// What the user has yet to hear of.
    pub warnings: Vec<String>,
}

impl Server {
    pub(super) fn new(declared: Declared, site: Arc<Site>) -> Self {
        Self {
            name: handle(&declared.name, "_-"),
            declared,
            site,
            connection: None,
            outline: OnceLock::new(),
            listing: OnceLock::new(),
            failure: None,
            warnings: Vec::new(),
        }
    }

    pub fn id(&self) -> String {
        format!("mcp.{}", self.name)
    }

    pub fn id_of(&self, handle: &str) -> String {
        format!("mcp.{}.{handle}", self.name)
    }

    pub fn definition(&self) -> Option<&Definition> {
        self.declared.definition.as_ref().ok()
    }

    pub fn address(&self) -> Result<Address, String> {
        Address::of(self.declared.definition.as_ref()?, &self.site.workspace)
    }

    pub fn outline(&self) -> Option<&Outline> {
        let load = || Outline::load(&self.cache()?);
        self.outline.get_or_init(load).as_ref()
    }

    /// Its tools' names as IDs have them, if they are known.
    pub fn handles(&self) -> &[String] {
        self.outline().map_or(&[], |outline| &outline.handles)
    }

    pub fn listing(&self) -> Option<Arc<Listing>> {
        let load = || Listing::load(&self.cache()?).map(Arc::new);
        self.listing.get_or_init(load).clone()
    }

    /// The user's word outranks the server's.
    pub fn access(&self, tool: &Tool) -> Access {
        let names = |patterns: &[String]| patterns.iter().any(|it| fits(it, &tool.name));
        match self.definition() {
            Some(it) if names(&it.read_only) => Access::ReadOnly,
            Some(it) if names(&it.idempotent) && tool.access == Access::Effect => {
                Access::Idempotent
            }
            _ => tool.access,
        }
    }

    /// Whether it has been started, or reached, and can take a call.
    pub fn is_up(&self) -> bool {
        self.connection.as_ref().is_some_and(|it| !it.is_closed())
    }

    /// Connects, unless it is connected, and gives the tools that it has now.
    pub async fn ready(&mut self) -> Result<Arc<Listing>, String> {
        if let Some(connection) = self.connection.as_ref().filter(|it| !it.is_closed()) {
            if let Some(listing) = self.listing().filter(|_| !connection.is_in_doubt()) {
                return Ok(listing);
            } else if let Ok(listing) = connection.list(Instant::now() + SIGN_OF_LIFE).await {
                return Ok(self.keep(listing));
            }
        }
        self.close().await;
        let started = self.start().await;
        let started = started.map_err(|why| one_line(&self.site.secrets.redact(&why), 1_200));
        self.failure = started.as_ref().err().cloned();
        started
    }

    async fn start(&mut self) -> Result<Arc<Listing>, String> {
        let limit = self.definition().and_then(|it| it.startup_timeout);
        let deadline = Instant::now() + limit.map_or(STARTUP, Into::into);
        let connection = Connection::open(&self.address()?, &self.site, deadline).await?;
        match connection.list(deadline).await {
            Ok(listing) => {
                self.connection = Some(connection);
                Ok(self.keep(listing))
            }
            Err(why) => Err(why + &connection.close().await),
        }
    }

    fn keep(&mut self, mut listing: Listing) -> Arc<Listing> {
        if let Some(definition) = self.definition() {
            listing.tools.retain(|tool| definition.offers(&tool.name));
        }
        let listing = Arc::new(self.site.secrets.scrub(listing));
        let before = self.outline().map(|outline| outline.digest);
        let (outline, stored) = listing.store(self.cache().as_deref());
        if before != Some(outline.digest) {
            let skipped = listing.skipped.iter().map(|why| format!("skipping {why}"));
            self.warnings.extend(skipped);
        }
        self.warnings.extend(stored.err().map(|cause| {
            format!("cannot keep its list of tools ({cause}); set OMNIUS_CACHE_DIR to a folder")
        }));
        (self.outline, self.listing) = (Some(outline).into(), Some(Arc::clone(&listing)).into());
        listing
    }

    /// Call [`Self::ready`] first. `limit` holds unless the server has a `tool_timeout`.
    pub async fn call(
        &mut self,
        tool: &Tool,
        arguments: Map<String, Value>,
        limit: Duration,
    ) -> Result<CallToolResult, Fault> {
        let own = self.definition().and_then(|it| it.tool_timeout);
        let limit = own.map_or(limit, Into::into);
        let Some(connection) = &self.connection else {
            let why = "it is not running".into();
            return Err(Fault::Broke(crate::objective::Fate::NotRun, why));
        };
        match connection.call(&tool.name, arguments, limit).await {
            Err(Fault::Broke(fate, why)) => Err(Fault::Broke(fate, why + &self.close().await)),
            answer => answer,
        }
    }

    pub async fn close(&mut self) -> String {
        match self.connection.take() {
            Some(connection) => connection.close().await,
            None => String::new(),
        }
    }

    /// The variables in `env` and `headers` do not count, so a new token keeps the list.
    fn cache(&self) -> Option<PathBuf> {
        let it = self.definition()?;
        let fill = |text: &String| expand(text, &self.site.workspace).unwrap_or(text.clone());
        let place = (it.command.iter().chain(&it.url).chain(&it.cwd))
            .chain(it.args.iter().map(|word| &word.0));
        let settings = (it.env.iter().chain(&it.headers)).map(|(k, v)| format!("{k}={}", v.0));
        let source = self.declared.source.to_string_lossy().into_owned();
        let choice = format!("{:?} {:?}", it.enabled_tools, it.disabled_tools);
        let key = Digest::of_parts(place.map(fill).chain(settings).chain([source, choice]));
        Some(dirs::cache().ok()?.join("mcp").join(key.to_string()))
    }
}
