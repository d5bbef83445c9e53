//! A workspace's MCP tools and skills as a person looks them up, outside a run. It starts nothing.

use std::path::Path;

use serde_json::Value;

use super::{Access, Extensions, Skill, skills};
use crate::catalog::{Catalog, Entry};
use crate::error::Result;

pub struct Stock {
    extensions: Extensions,
    skills: Vec<Skill>,
}

impl Stock {
    /// `skipped` is told why a skill cannot be read.
    pub fn of(workspace: &Path, extensions: Extensions, skipped: impl Fn(&str)) -> Self {
        let read = |folder: skills::Folder| folder.read().inspect_err(|why| skipped(why)).ok();
        let skills = skills::find(workspace)
            .into_iter()
            .filter_map(read)
            .collect();
        Self { extensions, skills }
    }

    /// The catalog of omnius with the servers, tools and skills whose IDs are `admitted`.
    pub fn catalog(&self, admitted: impl Fn(&str) -> bool) -> Result<Catalog> {
        self.extensions.catalog(&self.skills, admitted)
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
