//! Which tools a run has: by its profile, `--allow-tool` and `--deny-tool`.

use crate::config::RunOptions;
use crate::error::{Error, Result};
use crate::model::ToolSpec;
use crate::text::{self, nearest};

/// These only speak to the host, so a choice of tools keeps them unless they are denied by name.
const HOSTS: [&str; 5] = ["objective", "ask", "blocked", "discover", "use"];
const PROFILES: [(&str, &[&str]); 3] = [
    ("read", &["read", "search"]),
    ("edit", &["read", "search", "write", "edit"]),
    ("full", &["*"]),
];

/// A denial outranks all else. With neither a profile nor `--allow-tool`, every tool is allowed.
pub fn allows(options: &RunOptions, tool: &str) -> bool {
    let is_chosen = chosen(options).is_none_or(|all| all.iter().any(|it| names(it, tool)));
    !denies(options, tool) && (is_chosen || HOSTS.contains(&tool))
}

pub fn denies(options: &RunOptions, tool: &str) -> bool {
    options.deny_tool.iter().any(|it| names(it, tool))
}

/// Whether the run may have any tool of the server with this ID.
pub fn reaches(options: &RunOptions, server: &str) -> bool {
    let any = format!("{server}.");
    allows(options, &any)
        || (!denies(options, &any) && allowed(options).any(|it| touches(it, server)))
}

/// Whether a search may find the skill, the MCP server or the MCP tool with this ID.
pub fn admits(options: &RunOptions, id: &str) -> bool {
    match id.matches('.').count() {
        _ if id.starts_with("skill.") => !denies(options, id),
        1 => reaches(options, id),
        _ => allows(options, id),
    }
}

/// Whether the pattern could fit a tool of the server with this ID.
pub fn touches(pattern: &str, server: &str) -> bool {
    let start = format!("{}.", server.to_lowercase());
    fits(pattern, &start) || bare(pattern).starts_with(&start)
}

pub fn is_for_a_server(pattern: &str) -> bool {
    let pattern = bare(pattern);
    (pattern.contains('.') || pattern.contains("__")) && !pattern.starts_with("skill.")
}

fn allowed(options: &RunOptions) -> impl Iterator<Item = &str> {
    let profile = (options.profile.as_deref()).and_then(|name| profile(options, name));
    (profile.into_iter().flatten()).chain(options.allow_tool.iter().map(|it| &**it))
}

/// A job is a command's.
fn names(pattern: &str, tool: &str) -> bool {
    fits(pattern, tool) || (tool == "job" && fits(pattern, "shell"))
}

fn chosen(options: &RunOptions) -> Option<Vec<&str>> {
    let any = options.profile.is_some() || !options.allow_tool.is_empty();
    any.then(|| allowed(options).collect())
}

/// A pattern that `asked` chooses and `most` does not cover. A profile may hold a denied tool.
pub fn beyond<'a>(most: &RunOptions, asked: &'a RunOptions) -> Option<&'a str> {
    let undenied = RunOptions {
        deny_tool: Vec::new(),
        ..most.clone()
    };
    let denied = asked.allow_tool.iter().find(|it| !allows(most, it));
    let unchosen = || chosen(asked)?.into_iter().find(|it| !allows(&undenied, it));
    denied.map(String::as_str).or_else(unchosen)
}

/// Cuts the run's choice of tools down to those that `most` chooses too.
pub fn keep_within(most: &RunOptions, run: &mut RunOptions) {
    let Some(ours) = chosen(most).filter(|ours| Some(ours) != chosen(run).as_ref()) else {
        return;
    };
    let theirs = chosen(run).unwrap_or(vec!["*"]);
    let covered = |patterns: &[&str], by: &[&str]| -> Vec<String> {
        let inner = patterns
            .iter()
            .filter(|it| by.iter().any(|by| fits(by, it)));
        inner.map(|it| bare(it)).collect()
    };
    // With no name at all, the list would be no choice.
    let mut both = [
        covered(&ours, &theirs),
        covered(&theirs, &ours),
        vec![HOSTS[0].into()],
    ]
    .concat();
    both.sort();
    both.dedup();
    (run.profile, run.allow_tool) = (None, both);
}

/// The tools of a request.
pub fn offered(options: &RunOptions, mut tools: Vec<ToolSpec>) -> Vec<ToolSpec> {
    tools.retain(|tool| allows(options, &tool.name));
    for shell in tools
        .iter_mut()
        .filter(|it| it.name == "shell" && options.allow_elevation)
    {
        shell.description += " elevate runs it as root.";
        shell.parameters["properties"]["elevate"] = serde_json::json!({"type": "boolean"});
    }
    tools
}

/// A misspelt denial would leave the tool on.
pub fn check(options: &RunOptions, tools: impl FnOnce() -> Vec<ToolSpec>) -> Result<()> {
    if let Some(name) = options
        .profile
        .as_deref()
        .filter(|name| profile(options, name).is_none())
    {
        let own = options.profiles.keys().map(String::as_str);
        let known = Vec::from_iter(PROFILES.iter().map(|(name, _)| *name).chain(own)).join(", ");
        return Err(Error::usage(format!("there is no profile {name:?}"))
            .hint(format!("the profiles are {known}")));
    }
    let own = options
        .profile
        .iter()
        .filter_map(|name| options.profiles.get(name));
    let given = options
        .allow_tool
        .iter()
        .chain(&options.deny_tool)
        .chain(own.flatten());
    // The tools of a server have a prefix, and are known only once it runs.
    let plain =
        Vec::from_iter(given.filter(|it| !bare(it).contains(['*', '.']) && !it.contains("__")));
    let tools = if plain.is_empty() {
        Vec::new()
    } else {
        tools()
    };
    let names = || tools.iter().map(|tool| tool.name.as_str());
    let Some(unknown) = plain.iter().find(|it| !names().any(|name| fits(it, name))) else {
        return Ok(());
    };
    let hint = match nearest(unknown, names()) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("the tools are {}", Vec::from_iter(names()).join(", ")),
    };
    Err(Error::usage(format!("there is no tool {unknown:?}")).hint(hint))
}

fn profile<'a>(options: &'a RunOptions, name: &str) -> Option<Vec<&'a str>> {
    // The built-in ones come first, so that no project can redefine `read`.
    let built_in = PROFILES
        .iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(name));
    let own = || {
        Some(
            options
                .profiles
                .get(name)?
                .iter()
                .map(String::as_str)
                .collect(),
        )
    };
    built_in.map(|(_, tools)| tools.to_vec()).or_else(own)
}

/// Other agents write `mcp.SERVER.TOOL` as `mcp__SERVER__TOOL`.
fn bare(pattern: &str) -> String {
    let pattern = pattern.trim().to_lowercase();
    match pattern.strip_prefix("mcp__") {
        Some(rest) => format!("mcp.{}", rest.replacen("__", ".", 1)),
        None => pattern.strip_prefix("tool.").unwrap_or(&pattern).into(),
    }
}

/// A pattern may end in `*`, and a server's ID stands for all of its tools.
pub fn fits(pattern: &str, tool: &str) -> bool {
    let (pattern, tool) = (bare(pattern), bare(tool));
    let server = (tool.strip_prefix("mcp.")).and_then(|rest| Some(rest.split_once('.')?.0));
    text::fits(&pattern, &tool) || server.is_some_and(|it| pattern.strip_prefix("mcp.") == Some(it))
}
