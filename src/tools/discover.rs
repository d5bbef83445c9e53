//! `discover` and `use`: find in the catalog, and then call, what the fixed tool list leaves out.

use serde::{Deserialize, Deserializer, de};
use serde_json::{Map, Value, json};

use super::done::{Done, Halt, Ran};
use super::extended;
use super::host::Host;
use crate::catalog::{Catalog, Hit, Query, render};
use crate::digest::Digest;
use crate::error::Result;
use crate::model::{ToolSpec, search_by_meaning};

#[derive(Deserialize)]
pub struct Args {
    need: String,
}

#[derive(Deserialize)]
pub struct UseArgs {
    id: String,
    #[serde(default, deserialize_with = "object")]
    arguments: Map<String, Value>,
}

/// Many models write an object whose schema names no fields as a string of JSON.
fn object<'de, D: Deserializer<'de>>(from: D) -> Result<Map<String, Value>, D::Error> {
    match Value::deserialize(from)? {
        Value::String(text) => serde_json::from_str(&text),
        value => serde_json::from_value(value),
    }
    .map_err(de::Error::custom)
}

pub fn spec() -> ToolSpec {
    super::spec(
        "discover",
        "Search omnius's catalog for guides and more tools, such as search, fetch and agent.",
        &["need"],
        json!({"need": {"type": "string"}}),
    )
}

pub fn use_spec() -> ToolSpec {
    super::spec(
        "use",
        "Call a tool, or read an entry, that discover found.",
        &["id", "arguments"],
        json!({"id": {"type": "string"}, "arguments": {"type": "object"}}),
    )
}

pub async fn run(host: &mut Host, args: Args) -> Ran {
    extended::list(host).await;
    let catalog = extended::catalog(host)?;
    let mut hits = search(host, &catalog, Query::new(&args.need)).await?;
    extended::complete(&catalog, &args.need, &mut hits)?;
    let mut text = match hits.is_empty() {
        true => "no match".into(),
        false => render::hits(&hits),
    };
    for tool in super::UNLISTED.map(|spec| spec()) {
        let id = format!("tool.{}", tool.name);
        if hits.iter().any(|hit| hit.id.to_string() == id) {
            text += &format!("\nArguments of {id}, for `use`: {}", tool.parameters);
        }
    }
    text += &extended::details(host, &hits);
    Ok(Done::ok(text).of(Digest::of_parts(["discover", &args.need])))
}

/// A run goes on with the plain search when the encoder cannot be had.
async fn search(host: &Host, catalog: &Catalog, query: Query<'_>) -> Result<Vec<Hit>> {
    if let Some(model) = &host.model
        && host.state().settings.options.semantic_search
    {
        match search_by_meaning(catalog, query, &model.settings().audience).await {
            Ok(hits) => return Ok(hits),
            Err(error) => host.warn(&format!("searching by words alone: {error}")),
        }
    }
    catalog.search(query)
}

/// The call that `use` stands for. An entry that is not a tool is given to read.
pub fn unwrap(args: UseArgs) -> Result<(String, Map<String, Value>), Halt> {
    let id = args.id.trim().to_lowercase();
    let name = id.strip_prefix("tool.").unwrap_or(&id);
    if name != "use" && super::specs().iter().any(|tool| tool.name == name) {
        return Ok((name.into(), args.arguments));
    }
    let Some(entry) = Catalog::embedded()?.get(&id)? else {
        return Ok((args.id.trim().into(), args.arguments));
    };
    let done = Done::ok(render::entry(&entry));
    Err(done.of(Digest::of_parts(["use", &id])).into())
}
