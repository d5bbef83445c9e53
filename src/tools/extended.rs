//! MCP tools and skills as the model meets them: one line at the start, `discover`, and `use`.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::done::{Done, Halt, Ran};
use super::host::Host;
use super::mcp;
use super::permit::{Barrier, selection};
use crate::catalog::{Catalog, Hit, Query, render};
use crate::config::RunOptions;
use crate::digest::Digest;
use crate::error::Result;
use crate::event::Event;
use crate::extensions::skills::{self, Folder};
use crate::extensions::{Listing, Server, Skill, entries};
use crate::text::{ends, one_line};

/// However much there is, the line that tells of it is no longer than this.
const LINE_BYTES: usize = 200;
const LEAD: &str = "Also for `use`, with `discover` for details:";
/// Room for the count of those that are left out, and the line's end.
const TAIL_BYTES: usize = 20;
/// Guides must not crowd these out of a search, so each kind has places of its own.
const PLACES: [(&str, usize); 2] = [(entries::MCP, 3), (entries::SKILL, 2)];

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

/// The line that tells of servers and skills, or nothing. What the task names comes first.
pub fn announce(host: &Host, task: &str) -> String {
    let (servers, folders) = (Vec::from_iter(servers(host)), skill_folders(host));
    if (servers.is_empty() && folders.is_empty()) || selection::denies(options(host), "use") {
        return String::new();
    }
    let words = names_in(task);
    let named = |name: &str| words.contains(&name.to_lowercase());
    let mut tools = Vec::new();
    for server in &servers {
        // A plain word such as "list" means the tool only beside the name of its server.
        let is_plain = |name: &str| name.chars().all(char::is_lowercase);
        let meant = |it: &&String| named(it) && (!is_plain(it) || named(&server.name));
        let ids = server
            .handles()
            .iter()
            .filter(meant)
            .map(|it| server.id_of(it));
        tools.extend(ids.filter(|id| selection::allows(options(host), id)));
    }
    let total = tools.len() + servers.len() + folders.len();
    let group = |first: bool| {
        let servers = servers.iter().filter(move |it| named(&it.name) == first);
        let folders = folders.iter().filter(move |it| named(&it.name) == first);
        let offered = move |it: &&Folder| it.read().is_ok_and(|skill| first || !skill.manual);
        (servers.map(|server| server.id())).chain(folders.filter(offered).map(Folder::id))
    };
    let (mut line, mut shown) = (String::from(LEAD), 0);
    for id in tools.into_iter().chain(group(true)).chain(group(false)) {
        if line.len() + id.len() + TAIL_BYTES > LINE_BYTES {
            return format!("{line} {} more\n", total - shown);
        }
        line += &format!(" {id},");
        shown += 1;
    }
    line.strip_suffix(',')
        .map_or(String::new(), |line| format!("{line}\n"))
}

/// Tells the user of a server that cannot work, and of a denial that seems to be misspelt.
pub fn review(host: &Host) {
    let all = &host.extensions.servers;
    for server in all {
        if let Err(why) = &server.declared.definition {
            let source = server.declared.source.display();
            host.warn(&format!("{source}: skipping {}: {why}", server.id()));
        }
    }
    let meets = |pattern: &str, server: &Server| {
        let mut ids = server.handles().iter().map(|handle| server.id_of(handle));
        match server.outline() {
            Some(_) => ids.any(|id| selection::fits(pattern, &id)),
            None => selection::touches(pattern, &server.id()),
        }
    };
    for pattern in options(host).deny_tool.iter().filter(|_| !all.is_empty()) {
        if selection::is_for_a_server(pattern) && !all.iter().any(|it| meets(pattern, it)) {
            host.warn(&format!(
                "--deny-tool {pattern} matches no known tool; one is named as mcp.SERVER.TOOL"
            ));
        }
    }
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
    let admitted = |id: &str| match id.matches('.').count() {
        1 => selection::reaches(options(host), id),
        _ => selection::allows(options(host), id),
    };
    (host.extensions.catalog(&skills, admitted)).or_else(|error| {
        host.warn(&format!("searching without servers and skills: {error}"));
        Catalog::embedded()
    })
}

fn is_offered(host: &Host, skill: &Skill) -> bool {
    let names = |text: &String| names_in(text).contains(&skill.folder.name.to_lowercase());
    !skill.manual || host.state().given.iter().any(names)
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
