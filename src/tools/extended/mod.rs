//! MCP tools and skills as the model meets them: which a run has, and what `use` does with one.

mod finding;
mod opening;

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::{Map, Value};

pub use self::finding::{catalog, complete, details};
pub use self::opening::{announce, review};
use super::done::{Done, Halt, Ran};
use super::host::Host;
use super::mcp;
use super::permit::{Barrier, selection};
use crate::config::RunOptions;
use crate::digest::Digest;
use crate::error::Result;
use crate::event::Event;
use crate::extensions::skills::{self, Folder};
use crate::extensions::{Listing, Server, Skill};
use crate::journal::Moment;
use crate::text::{ends, one_line};

fn options(host: &Host) -> &RunOptions {
    &host.state().settings.options
}

fn servers(host: &Host) -> impl Iterator<Item = &Server> {
    let all = host.extensions.servers.iter();
    all.filter(|server| selection::reaches(options(host), &server.id()))
}

fn skill_folders(host: &Host) -> Vec<Folder> {
    let mut folders = skills::find(&host.root);
    folders.retain(|folder| !selection::denies(options(host), &folder.id()));
    folders
}

/// What could be a name in the text: each word, and what follows each mark in it.
fn names_in(text: &str) -> HashSet<String> {
    let apart = |c: char| !c.is_alphanumeric() && !"_-./".contains(c);
    let mut names = HashSet::new();
    for word in text.split(apart) {
        let word = word.trim_end_matches('.').to_lowercase().replace("__", ".");
        let ends = word
            .match_indices(['.', '/'])
            .map(|(at, _)| &word[at + 1..]);
        names.extend(ends.take(4).map(String::from));
        names.insert(word);
    }
    names
}

/// Starts the servers whose tools are not known, and asks those that run whether theirs have changed.
pub async fn list(host: &mut Host) {
    let is_unknown = |server: &Server| server.outline().is_none() && server.failure.is_none();
    let due = servers(host).filter(|server| is_unknown(server) || server.is_up());
    let due = Vec::from_iter(due.map(|server| (server.id(), server.is_up())));
    for (id, _) in due.iter().filter(|(_, is_up)| !is_up) {
        notice(host, id);
    }
    let is_due = |server: &Server| due.iter().any(|(id, _)| *id == server.id());
    host.extensions.list(is_due).await;
    for at in 0..host.extensions.servers.len() {
        if is_due(&host.extensions.servers[at]) {
            report(host, at);
        }
    }
}

/// The tools of a server that is up, or the result that says why it is not.
pub(super) async fn ready(host: &mut Host, at: usize) -> Result<Arc<Listing>, Halt> {
    let server = &host.extensions.servers[at];
    let id = server.id();
    if !server.is_up() {
        notice(host, &id);
    }
    let listing = host.extensions.servers[at].ready().await;
    report(host, at);
    listing.map_err(|why| Done::failed(format!("{id} is not available: {why}")).into())
}

fn notice(host: &Host, id: &str) {
    let text = &format!("connecting to {id}");
    host.emit(Event::Notice { text });
}

fn report(host: &mut Host, at: usize) {
    let server = &mut host.extensions.servers[at];
    let (id, mut warnings) = (server.id(), std::mem::take(&mut server.warnings));
    warnings.extend(server.failure.clone());
    for warning in warnings {
        host.warn(&format!("{id}: {warning}"));
    }
}

fn is_offered(host: &Host, skill: &Skill) -> bool {
    // Only the user's own words count: not an attachment's, and not a parent agent's.
    let name = skill.folder.name.to_lowercase();
    let names = |it: &Moment| matches!(it, Moment::User(text) if names_in(text).contains(&name));
    !skill.manual || host.state().history.moments.iter().any(names)
}

/// Calls the tool, or reads the skill or the server's page, that has this name, if any does.
/// With `thorough`, servers are started to learn whether they have it.
pub async fn call(
    host: &mut Host,
    name: &str,
    arguments: &Map<String, Value>,
    thorough: bool,
) -> Option<Ran> {
    match host.extensions.split(name) {
        Some((at, Some(tool))) => return Some(mcp::run(host, at, tool, arguments).await),
        Some((at, None)) => return Some(page(host, at).await),
        None => {}
    }
    let bare = name.strip_prefix("skill.").unwrap_or(name).to_lowercase();
    let folders = skills::find(&host.root);
    if let Some(folder) = folders.iter().find(|it| it.name.to_lowercase() == bare) {
        return Some(skill(host, folder));
    }
    if thorough && !name.starts_with("skill.") && owners(host, name).is_empty() {
        list(host).await;
    }
    match &owners(host, name)[..] {
        [] => None,
        [(at, handle)] => Some(mcp::run(host, *at, handle, arguments).await),
        several => {
            let id = |(at, handle): &(usize, String)| host.extensions.servers[*at].id_of(handle);
            let ids = one_line(&Vec::from_iter(several.iter().map(id)).join(", "), 600);
            Some(Ok(Done::void(format!("not run: say which of {ids}"))))
        }
    }
}

/// The tools that are called so, with or without their server's name.
fn owners(host: &Host, name: &str) -> Vec<(usize, String)> {
    let mut found = Vec::new();
    for (at, server) in host.extensions.servers.iter().enumerate() {
        let own = name.strip_prefix(&server.name);
        let own = own.and_then(|rest| rest.strip_prefix(['.', '/']));
        let is_it = |handle: &&String| handle.eq_ignore_ascii_case(own.unwrap_or(name));
        found.extend(
            server
                .handles()
                .iter()
                .find(is_it)
                .map(|it| (at, it.clone())),
        );
    }
    found
}

async fn page(host: &mut Host, at: usize) -> Ran {
    let server = &host.extensions.servers[at];
    let id = server.id();
    if !selection::reaches(options(host), &id) {
        return Err(Barrier::Tool(id).refuse(host));
    }
    let listing = match server.listing().filter(|_| !server.is_up()) {
        Some(listing) => listing,
        None => ready(host, at).await?,
    };
    let instructions = ends(&listing.instructions, host.shown() / 4);
    let mut text = format!("{id}\n{instructions}\nIts tools; `discover` gives their arguments:");
    for tool in &listing.tools {
        let id = host.extensions.servers[at].id_of(&tool.handle);
        if text.len() > host.shown() {
            text += "\n[there are more]";
            break;
        } else if selection::allows(options(host), &id) {
            text += &format!("\n{id}: {}", one_line(&tool.description, 100));
        }
    }
    Ok(Done::ok(text).of(Digest::of_parts(["use", &id])))
}

fn skill(host: &Host, folder: &Folder) -> Ran {
    let id = folder.id();
    if selection::denies(options(host), &id) {
        return Err(Barrier::Tool(id).refuse(host));
    }
    let skill = folder.read().map_err(Done::failed)?;
    if !is_offered(host, &skill) {
        return Ok(Done::void(format!("{id} is only for a task that names it")));
    }
    let (body, path) = (host.secrets.redact(&skill.body), folder.path.display());
    let mut text = format!("{id}: follow these instructions. Their paths start from {path}\n\n");
    for (number, line) in (skill.skipped_lines + 1..).zip(body.lines()) {
        if text.len() + line.len() > host.shown() {
            let file = skill.file.display();
            text += &format!("[there is more: `read` {file} with start_line {number}]");
            break;
        }
        text += &format!("{line}\n");
    }
    Ok(Done::ok(text.trim_end()).of(Digest::of_parts(["use", &id, &body])))
}
