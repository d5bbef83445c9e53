//! What `discover` and `show` know of the workspace's MCP servers and skills. They start nothing.

use serde_json::Value;

use super::mcp::Place;
use super::out;
use crate::catalog::{Catalog, Entry};
use crate::config::Config;
use crate::error::Result;
use crate::extensions::{Access, Extensions, Skill, skills};
use crate::text::one_line;

pub struct Extended {
    extensions: Extensions,
    skills: Vec<Skill>,
}

impl Extended {
    /// A fault in `config.toml` does not stop a search, which may be for how to mend it.
    pub fn of(place: &Place) -> Result<Self> {
        let workspace = place.workspace.resolve()?;
        let warn = |why: &dyn std::fmt::Display| out::note(&format!("warning: skipping {why}"));
        let config = Config::load(&workspace).unwrap_or_else(|error| {
            warn(&one_line(&error.to_string(), 300));
            Config::default()
        });
        if config.untrusted.iter().any(|name| name.contains("mcp")) {
            warn(&"the project's MCP servers until you accept them with `omnius trust`");
        }
        let extensions = place.open(&workspace, &config)?;
        let unlisted = extensions
            .servers
            .iter()
            .filter(|it| it.outline().is_none());
        let unlisted = Vec::from_iter(unlisted.map(|server| server.name.as_str())).join(", ");
        if !unlisted.is_empty() {
            let names = one_line(&unlisted, 300);
            out::note(&format!(
                "note: `omnius mcp` has yet to list the tools of {names}"
            ));
        }
        let read = |folder: skills::Folder| folder.read().inspect_err(|why| warn(why)).ok();
        let skills = skills::find(&workspace).into_iter().filter_map(read);
        Ok(Self {
            extensions,
            skills: skills.collect(),
        })
    }

    pub fn catalog(&self) -> Result<Catalog> {
        self.extensions.catalog(&self.skills, |_| true)
    }

    /// Adds what the index leaves out of an entry, and gives a tool's schema.
    pub fn complete(&self, entry: &mut Entry) -> Option<Value> {
        let id = entry.id.to_string();
        if let Some(skill) = self.skills.iter().find(|it| it.folder.id() == id) {
            entry.body = Some(skill.body.clone());
            entry.source_of_truth = vec![skill.file.display().to_string()];
        }
        let (at, handle) = self.extensions.split(&id)?;
        let server = &self.extensions.servers[at];
        entry.source_of_truth = vec![server.declared.source.display().to_string()];
        let Some(handle) = handle else {
            let ids = server.handles().iter().map(|it| server.id_of(it).into());
            entry.related = ids.collect();
            return None;
        };
        let listing = server.listing()?;
        let tool = listing.tool(handle)?;
        let access = match server.access(tool) {
            Access::ReadOnly => "It is read-only",
            Access::Idempotent => "It may change something, and is safe to repeat",
            Access::Effect => "Each call is an external effect, so a repeat is refused",
        };
        (entry.inputs, entry.outputs) = (Vec::new(), vec![access.into()]);
        Some(tool.parameters.clone())
    }
}
