//! Servers, their tools and skills among the results of `discover`.

use super::{is_offered, options, servers, skill_folders};
use crate::catalog::{Catalog, Hit, Query, render};
use crate::error::Result;
use crate::extensions::entries;
use crate::text::{ends, one_line};
use crate::tools::host::Host;
use crate::tools::mcp;
use crate::tools::permit::selection;

/// Guides must not crowd these out of a search, so each kind has places of its own.
const PLACES: [(&str, usize); 2] = [(entries::MCP, 3), (entries::SKILL, 2)];

/// The catalog with all that this run may use.
pub fn catalog(host: &mut Host) -> Result<Catalog> {
    let mut skills = Vec::new();
    for folder in skill_folders(host) {
        match folder.read() {
            Ok(skill) if is_offered(host, &skill) => skills.push(skill),
            Err(why) if host.extensions.told.insert(why.clone()) => {
                host.warn(&format!("skipping {why}"));
            }
            _ => {}
        }
    }
    let admitted = |id: &str| selection::admits(options(host), id);
    (host.extensions.catalog(&skills, admitted)).or_else(|error| {
        host.warn(&format!("searching without servers and skills: {error}"));
        Catalog::embedded()
    })
}

/// Adds the best tools and skills to the hits. A tool that was asked for by its ID stands alone.
pub fn complete(catalog: &Catalog, need: &str, hits: &mut Vec<Hit>) -> Result<()> {
    let is_asked = |hit: &Hit| hit.id.as_str().eq_ignore_ascii_case(need.trim());
    if (hits.first()).is_some_and(|hit| hit.kind == entries::MCP && is_asked(hit)) {
        hits.truncate(1);
        return Ok(());
    }
    for (kind, limit) in PLACES {
        let kind = Some(kind);
        let mut more = catalog.search(Query { need, kind, limit })?;
        more.retain(|new| hits.iter().all(|hit| hit.id != new.id));
        hits.extend(more);
    }
    Ok(())
}

/// Lines to go under the hits: the arguments of each tool among them, and the servers that failed.
pub fn details(host: &Host, hits: &[Hit]) -> String {
    let (mut text, room) = (String::new(), host.shown() / hits.len().max(1));
    for id in hits.iter().map(|hit| hit.id.as_str()) {
        let Some((at, Some(handle))) = host.extensions.split(id) else {
            continue;
        };
        let server = &host.extensions.servers[at];
        let listing = server.listing();
        let Some(tool) = listing.as_ref().and_then(|listing| listing.tool(handle)) else {
            continue;
        };
        let mut schema = tool.parameters.clone();
        schema.as_object_mut().map(|it| it.shift_remove("$schema"));
        let schema = schema.to_string();
        if hits.len() == 1 && tool.description.len() > render::SUMMARY_WIDTH {
            text += &format!("\nIn full: {}", ends(&tool.description, room / 2));
        }
        text += &match () {
            () if mcp::is_barred(host, server.access(tool)) => {
                format!("\n{id} may change something, so this read-only run refuses it.")
            }
            () if schema.len() > room && hits.len() > 1 => {
                format!("\nThe arguments of {id} are long: `discover` that ID for them.")
            }
            () => format!("\nArguments of {id}, for `use`: {}", ends(&schema, room)),
        };
    }
    for server in servers(host) {
        if let Some(why) = &server.failure {
            text += &format!("\n{} is not available: {}", server.id(), one_line(why, 300));
        }
    }
    text
}
