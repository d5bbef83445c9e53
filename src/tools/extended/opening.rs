//! What the model and the user hear of servers and skills when a run begins.

use super::{is_offered, names_in, options, servers, skill_folders};
use crate::extensions::Server;
use crate::extensions::skills::Folder;
use crate::tools::host::Host;
use crate::tools::permit::selection;

/// However much there is, the line that tells of it is no longer than this.
const LINE_BYTES: usize = 200;
const LEAD: &str = "Also for `use`, with `discover` for details:";
/// Room for the count of those that are left out, and the line's end.
const TAIL_BYTES: usize = 20;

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
        let offered = |it: &&Folder| it.read().is_ok_and(|skill| is_offered(host, &skill));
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
