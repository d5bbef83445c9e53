//! The tools that an MCP server has listed, and the file that keeps them between runs.
//!
//! The file has two lines: an outline, which is cheap to read, and the listing.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::config::dirs;
use crate::digest::Digest;
use crate::schema::Schema;
use crate::text::{ends, one_line};

const SCHEMA: &str = "omnius.mcp-tools.v1";
const HANDLE_BYTES: usize = 128;
const PROSE_BYTES: usize = 8 << 10;
const SCHEMA_BYTES: usize = 256 << 10;

#[derive(Debug, Serialize, Deserialize)]
pub struct Listing {
    /// What the server says of how to use it.
    pub instructions: String,
    pub tools: Vec<Tool>,
    /// What was left out, and why.
    pub skipped: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tool {
    /// As the server knows it.
    pub name: String,
    /// The name as it stands in an ID, where no other tool of the server has it in any case.
    pub handle: String,
    pub title: Option<String>,
    pub description: String,
    pub parameters: Value,
    pub access: Access,
    /// The server says that it reaches nothing beyond the server itself.
    pub closed_world: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    ReadOnly,
    /// It changes something, and to call it again changes no more.
    Idempotent,
    /// Each call is an external effect.
    Effect,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outline {
    schema: String,
    /// Of the listing.
    pub digest: Digest,
    pub handles: Vec<String>,
}

impl Listing {
    /// Takes each tool as far as it can be used.
    pub fn of(written: Vec<Value>, instructions: &str) -> Self {
        let (mut tools, mut skipped) = (Vec::new(), Vec::new());
        let (mut names, mut handles) = (HashSet::new(), HashSet::new());
        for tool in written {
            match Tool::of(tool, &mut skipped) {
                Ok(tool) if !names.insert(tool.name.clone()) => {}
                Ok(mut tool) => {
                    if !handles.insert(tool.handle.to_lowercase()) {
                        tool.handle += &format!("-{}", Digest::of(&tool.name).short());
                    }
                    tools.push(tool);
                }
                Err(why) => skipped.push(why),
            }
        }
        Self {
            instructions: ends(instructions.trim(), PROSE_BYTES).into(),
            tools,
            skipped,
        }
    }

    /// By its handle, or else by its own name.
    pub fn tool(&self, handle: &str) -> Option<&Tool> {
        let (mut tools, wanted) = (self.tools.iter(), handle.to_lowercase());
        let found = (tools.clone()).find(|tool| tool.handle.to_lowercase() == wanted);
        found.or_else(|| tools.find(|tool| tool.name == handle))
    }

    pub fn load(path: &Path) -> Option<Self> {
        let text = std::fs::read_to_string(path).ok()?;
        let (outline, listing) = text.split_once('\n')?;
        Outline::parse(outline).filter(|it| it.digest == Digest::of(listing))?;
        serde_json::from_str(listing).ok()
    }

    /// Gives the outline even if the file cannot be written.
    pub fn store(&self, path: Option<&Path>) -> (Outline, io::Result<()>) {
        let listing = json!(self).to_string();
        let outline = Outline {
            schema: SCHEMA.into(),
            digest: Digest::of(&listing),
            handles: self.tools.iter().map(|it| it.handle.clone()).collect(),
        };
        let write = || {
            let path = path.ok_or(io::ErrorKind::NotFound)?;
            std::fs::create_dir_all(path.parent().unwrap_or(path))?;
            dirs::write_private(path, format!("{}\n{listing}", json!(outline)).as_bytes())
        };
        let written = write();
        (outline, written)
    }
}

impl Outline {
    pub fn load(path: &Path) -> Option<Self> {
        let mut lines = BufReader::new(File::open(path).ok()?).lines();
        Self::parse(&lines.next()?.ok()?)
    }

    fn parse(line: &str) -> Option<Self> {
        (serde_json::from_str(line).ok()).filter(|outline: &Self| outline.schema == SCHEMA)
    }
}

impl Tool {
    fn of(written: Value, skipped: &mut Vec<String>) -> Result<Self, String> {
        let name = written["name"].as_str().filter(|it| !it.trim().is_empty());
        let name = name.ok_or("a tool that has no name")?;
        let bad = |why: &str| format!("the tool {}: its schema {why}", one_line(name, 80));
        let mut parameters = match &written["inputSchema"] {
            Value::Null => json!({"type": "object"}),
            schema => schema.clone(),
        };
        if parameters.to_string().len() > SCHEMA_BYTES {
            return Err(bad(&format!("is over {} KiB", SCHEMA_BYTES >> 10)));
        }
        if let Err(why) = Schema::compile(&parameters) {
            let fault = bad(&format!("is not valid: {why}"));
            loosen(&mut parameters);
            Schema::compile(&parameters).map_err(|_| fault.clone())?;
            skipped.push(format!("some checks of {fault}"));
        }
        let marks = &written["annotations"];
        let title = written["title"].as_str().or(marks["title"].as_str());
        let description = written["description"].as_str().or(title).unwrap_or(name);
        Ok(Self {
            name: name.into(),
            handle: handle(name, "_-./"),
            title: title.map(|title| one_line(title, 200)),
            description: ends(description.trim(), PROSE_BYTES).into(),
            parameters,
            access: match () {
                () if marks["readOnlyHint"] == true => Access::ReadOnly,
                () if marks["idempotentHint"] == true => Access::Idempotent,
                () => Access::Effect,
            },
            closed_world: marks["openWorldHint"] == false,
        })
    }
}

/// Takes out what generators commonly get wrong: a null for a list, a pattern in the syntax of
/// another language, and the `required: true` of old drafts. The server still has its own checks.
fn loosen(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(loosen),
        Value::Object(fields) => {
            fields.retain(|key, value| match (key.as_str(), value) {
                ("const" | "default" | "enum", _) => true,
                (_, Value::Null) | ("pattern", Value::String(_)) | ("required", Value::Bool(_)) => {
                    false
                }
                (_, value) => {
                    loosen(value);
                    true
                }
            });
        }
        _ => {}
    }
}

/// A name as a part of an ID: letters, digits and the `marks`, of a bounded length.
pub fn handle(name: &str, marks: &str) -> String {
    let handle = name.replace(|c: char| !c.is_alphanumeric() && !marks.contains(c), "_");
    if handle.len() <= HANDLE_BYTES {
        return handle;
    }
    let start = &handle[..handle.floor_char_boundary(HANDLE_BYTES / 2)];
    format!("{start}-{}", Digest::of(name).short())
}
