//! How a request's terms and a run's options are cut down to the server's. Pure.

use std::num::NonZeroU32;
use std::time::Duration;

use super::problem::{Answer, Problem};
use super::terms::Terms;
use crate::config::{Cost, RunOptions, SandboxMode, Span};
use crate::error::Error;
use crate::text::one_line;
use crate::tools::permit::selection;
use crate::{secrets, tools};

/// The request's terms laid over `base`, unless one of them is above `most`.
pub fn asked(most: &RunOptions, mut base: RunOptions, terms: &Terms) -> Answer<RunOptions> {
    let seconds = |it: NonZeroU32| Span::try_from(Duration::from_secs(it.get().into()));
    let max_time = terms.max_time.map(seconds).transpose();
    let (max_time, max_cost) = (
        max_time.map_err(Error::usage)?,
        terms.max_cost.map(Cost::from),
    );
    let network = terms.reach.network;
    let excesses = [
        ("sandbox", above(terms.reach.sandbox, Some(mode(most)))),
        ("network", above(network, Some(has_network(most)))),
        ("max_turns", above(terms.max_turns, turns(most))),
        ("max_time", above(max_time, most.max_time)),
        ("max_tokens", above(terms.max_tokens, most.max_tokens)),
        ("max_cost", above(max_cost, most.max_cost)),
    ];
    if let Some((name, _)) = excesses.iter().find(|(_, exceeds)| *exceeds) {
        return Err(Problem::wider(format!(
            "`{name}` is more than the server has"
        )));
    }
    // The user's own checks get the value of a secret for its placeholder.
    if (terms.check.iter().chain(&terms.until)).any(|check| secrets::has_placeholder(check)) {
        return Err(Problem::wider(
            "a check may not name a secret of the server's",
        ));
    }
    let tools = RunOptions {
        profile: terms.profile.clone(),
        allow_tool: terms.allow_tool.clone().unwrap_or_default(),
        deny_tool: terms.deny_tool.clone(),
        profiles: most.profiles.clone(),
        ..RunOptions::default()
    };
    selection::check(&tools, tools::specs)?;
    if let Some(tool) = selection::beyond(most, &tools) {
        let tool = one_line(tool, 60);
        return Err(Problem::wider(format!(
            "the server's tools do not cover `{tool}`"
        )));
    }
    if tools.profile.is_some() || !tools.allow_tool.is_empty() {
        (base.profile, base.allow_tool, base.profiles) =
            (tools.profile, tools.allow_tool, tools.profiles);
    }
    match terms.reach.sandbox {
        Some(SandboxMode::ReadOnly) => base.add_dir.clear(),
        Some(_) => base.add_dir = most.add_dir.clone(),
        None => {}
    }
    if network == Some(false) {
        base.allow_port.clear();
    }
    let list = |given: &Vec<String>, old| if given.is_empty() { old } else { given.clone() };
    Ok(RunOptions {
        check: list(&terms.check, base.check),
        until: list(&terms.until, base.until),
        protect: list(&terms.protect, base.protect),
        output_schema: terms.output_schema.clone().or(base.output_schema),
        deny_tool: union(base.deny_tool, &terms.deny_tool),
        sandbox: terms.reach.sandbox.or(base.sandbox),
        network: network.unwrap_or(base.network),
        max_turns: terms.max_turns.or(base.max_turns),
        max_time: max_time.or(base.max_time),
        max_tokens: terms.max_tokens.or(base.max_tokens),
        max_cost: max_cost.or(base.max_cost),
        ..base
    })
}

/// What both allow, and what either demands. Each field is named, with no `..`, so that a new
/// one does not compile until it has a rule here.
pub fn meet(most: &RunOptions, mut run: RunOptions) -> RunOptions {
    selection::keep_within(most, &mut run);
    // The last glob that matches has its way.
    run.protect.retain(|glob| !most.protect.contains(glob));
    let confines = mode(most) != SandboxMode::None;
    let check_timeout = run.check_timeout().min(most.check_timeout());
    let command_timeout = run.command_timeout().min(most.command_timeout());
    RunOptions {
        sandbox: Some(mode(most).min(mode(&run))),
        network: run.network && has_network(most),
        max_turns: least(turns(&run), turns(most)),
        max_time: least(run.max_time, most.max_time),
        max_tokens: least(run.max_tokens, most.max_tokens),
        max_cost: least(run.max_cost, most.max_cost),
        add_dir: within(run.add_dir, confines.then_some(&most.add_dir)),
        allow_read: within(run.allow_read, confines.then_some(&most.allow_read)),
        allow_port: within(
            run.allow_port,
            (!has_network(most)).then_some(&most.allow_port),
        ),
        env: within(run.env, Some(&most.env)),
        repeatable: within(run.repeatable, Some(&most.repeatable)),
        allow_elevation: run.allow_elevation && most.allow_elevation,
        check: union(run.check, &most.check),
        until: union(run.until, &most.until),
        protect: union(run.protect, &most.protect),
        strict_urls: run.strict_urls || most.strict_urls,
        secluded: run.secluded || most.secluded,
        deny_tool: union(run.deny_tool, &most.deny_tool),
        profile: run.profile,
        profiles: run.profiles,
        allow_tool: run.allow_tool,
        output_schema: run.output_schema,
        actions: run.actions.or(most.actions),
        check_timeout: check_timeout.try_into().ok(),
        command_timeout: command_timeout.try_into().ok(),
        allow_host: within(run.allow_host, Some(&most.allow_host)),
        mcp_config: within(run.mcp_config, Some(&most.mcp_config)),
        // The engine's URL and key are the server's to choose.
        web_search: run.web_search.and(most.web_search.clone()),
        semantic_search: run.semantic_search && most.semantic_search,
        stall_limits: most.stall_limits.clone(),
    }
}

pub fn mode(options: &RunOptions) -> SandboxMode {
    options.sandbox.unwrap_or_default()
}

fn turns(options: &RunOptions) -> Option<NonZeroU32> {
    NonZeroU32::new(options.max_turns())
}

pub fn has_network(options: &RunOptions) -> bool {
    options.network || mode(options) == SandboxMode::None
}

fn above<T: Ord>(asked: Option<T>, most: Option<T>) -> bool {
    asked.zip(most).is_some_and(|(asked, most)| asked > most)
}

fn least<T: Ord>(one: Option<T>, other: Option<T>) -> Option<T> {
    one.into_iter().chain(other).min()
}

fn within<T: PartialEq>(mut items: Vec<T>, most: Option<&Vec<T>>) -> Vec<T> {
    items.retain(|item| most.is_none_or(|most| most.contains(item)));
    items
}

pub fn union(mut items: Vec<String>, more: &[String]) -> Vec<String> {
    for item in more {
        if !items.contains(item) {
            items.push(item.clone());
        }
    }
    items
}
