//! The MCP servers and skills that `discover` and `show` cover, with a note of what they cannot.

use super::mcp::Place;
use super::out;
use crate::config::Config;
use crate::error::Result;
use crate::extensions::Stock;
use crate::text::one_line;

/// A fault in `config.toml` does not stop a search, which may be for how to mend it.
pub fn stock(place: &Place) -> Result<Stock> {
    let workspace = place.workspace.resolve()?;
    let warn = |why: &str| out::note(&format!("warning: skipping {why}"));
    let config = Config::load(&workspace).unwrap_or_else(|error| {
        warn(&one_line(&error.to_string(), 300));
        Config::default()
    });
    if config.untrusted.iter().any(|name| name.contains("mcp")) {
        warn("the project's MCP servers until you accept them with `omnius trust`");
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
    Ok(Stock::of(&workspace, extensions, warn))
}
