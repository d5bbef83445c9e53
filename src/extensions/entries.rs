//! Servers, their tools and skills as entries of the catalog.

use super::{Server, Skill, Tool};
use crate::catalog::Entry;
use crate::text::{count, one_line};

pub const MCP: &str = "mcp";
pub const SKILL: &str = "skill";
const SUMMARY_WIDTH: usize = 600;

/// Its tools are left out, or it would answer every need that one of them does.
pub fn server(server: &Server) -> Entry {
    let listing = server.listing();
    let state = match &listing {
        Some(listing) => format!("with {}", count(listing.tools.len(), "tool")),
        None => "whose tools have not been listed yet".into(),
    };
    let instructions = listing.map(|listing| listing.instructions.clone());
    Entry {
        id: server.id().into(),
        kind: MCP.into(),
        title: server.name.clone(),
        summary: format!("The MCP server {}, {state}.", server.name),
        body: instructions.filter(|text| !text.is_empty()),
        ..Entry::default()
    }
}

pub fn tool(server: &Server, tool: &Tool) -> Entry {
    let properties = tool.parameters["properties"].as_object().into_iter();
    let inputs = properties.flatten().map(|(name, property)| {
        let about = property["description"].as_str().unwrap_or_default();
        one_line(&format!("{name} {about}"), 200)
    });
    let summary = one_line(&tool.description, SUMMARY_WIDTH);
    Entry {
        id: server.id_of(&tool.handle).into(),
        kind: MCP.into(),
        title: tool.handle.clone(),
        body: summary.ends_with('…').then(|| tool.description.clone()),
        summary,
        keywords: tool.title.iter().cloned().collect(),
        inputs: inputs.collect(),
        ..Entry::default()
    }
}

/// Its description says when to use it, so its body is not searched.
pub fn skill(skill: &Skill) -> Entry {
    Entry {
        id: skill.folder.id().into(),
        kind: SKILL.into(),
        title: skill.title.clone(),
        summary: skill.description.clone(),
        ..Entry::default()
    }
}
