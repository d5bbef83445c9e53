//! The server's settings as the most that any run gets. A request for more is refused, and a run
//! that was started elsewhere with more is cut down to them.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::auth::TOKEN_VARIABLE;
use super::problem::{Answer, Problem};
use super::terms::Terms;
use crate::agent::Origin;
use crate::config::{Cost, RunOptions, SandboxMode, Span};
use crate::error::{Error, Result};
use crate::journal::Settings;
use crate::surface::desk::refuse_untrusted_proof;
use crate::surface::{Desk, Prepared};
use crate::text::one_line;
use crate::tools::permit::selection;
use crate::workspace::Repository;
use crate::{exec, model, secrets, tools, workspace};

pub struct Ceiling {
    desk: Desk,
    most: Settings,
    /// The git folder that the workspace had when the server started.
    git: Option<PathBuf>,
}

impl Ceiling {
    pub fn new(desk: Desk) -> Result<Self> {
        refuse_untrusted_proof(&desk.config)?;
        let mut most = desk.settings();
        let options = &mut most.options;
        selection::check(options, tools::specs)?;
        if options.env.iter().any(|name| name == TOKEN_VARIABLE) {
            return Err(
                Error::usage(format!("commands may not have {TOKEN_VARIABLE}"))
                    .hint("leave it out of --env"),
            );
        }
        // They must lead to the same places from a subfolder.
        let granted = options.add_dir.iter_mut().chain(&mut options.allow_read);
        let paths = granted.chain(&mut options.mcp_config);
        for path in paths.filter(|path| !path.starts_with("~")) {
            *path = desk.workspace.join(&path);
        }
        let git = Repository::around(&desk.workspace).map(|it| it.common);
        Ok(Self { desk, most, git })
    }

    pub fn root(&self) -> &Path {
        &self.most.workspace
    }

    pub fn options(&self) -> &RunOptions {
        &self.most.options
    }

    /// Whether a run in this real folder is the server's to show.
    pub fn covers(&self, workspace: &Path) -> bool {
        workspace.starts_with(&self.most.workspace)
    }

    pub fn lets_commands_reach(&self, port: u16) -> bool {
        has_network(self.options()) || self.options().allow_port.contains(&port)
    }

    /// The desk for a new run in `folder`, which starts from the options `base`.
    pub fn desk(&self, folder: Option<&Path>, base: &RunOptions, terms: &Terms) -> Answer<Desk> {
        let workspace = self.workspace(folder.unwrap_or(Path::new(".")))?;
        Ok(Desk {
            options: self.narrowed(&workspace, base, terms)?,
            workspace,
            ..self.desk.clone()
        })
    }

    /// Gives an order the server's model, and no more than the server's options. A run that goes on
    /// from another would else have the settings in that one's journal, and any run those of the
    /// configuration that its request has turned off.
    pub fn hold(&self, desk: &Desk, mut prepared: Prepared, terms: &Terms) -> Answer<Prepared> {
        let Prepared::Order(order) = &mut prepared else {
            return Ok(prepared);
        };
        let workspace = order.settings.workspace.clone();
        let options = match &order.origin {
            Origin::New { .. } => desk.options.clone(),
            Origin::Resumed { journal, .. } => {
                self.narrowed(&workspace, &journal.state().settings.options, terms)?
            }
        };
        order.model = model::Settings {
            audience: self.desk.audience.clone(),
            ..(&self.most.model).into()
        };
        order.settings = Settings {
            workspace,
            options,
            ..self.most.clone()
        };
        Ok(prepared)
    }

    fn workspace(&self, folder: &Path) -> Answer<PathBuf> {
        let (root, shown) = (self.root(), folder.to_string_lossy());
        let refused = |why: &str| format!("the workspace {:?} {why}", one_line(&shown, 200));
        let real = workspace::resolve(root, folder).ok();
        if real.as_ref().is_some_and(|real| !self.covers(real)) {
            return Err(Problem::wider(refused("lies outside the server's")));
        }
        let real = real.filter(|real| real.is_dir()).ok_or_else(|| {
            Error::usage(refused("is not a folder")).hint("give one that exists in the server's")
        })?;
        if self.has_foreign_git(&real) {
            Err(Problem::wider(refused(
                "would open a git folder outside the server's",
            )))
        } else if real == root {
            Ok(real)
        } else if has_proof(self.options()) {
            Err(Problem::wider(refused("would escape the server's checks")))
        } else if exec::opens_more(&real, root, &self.desk.store.root, self.options())? {
            Err(Problem::wider(refused(
                "would open what the sandbox closes",
            )))
        } else {
            Ok(real)
        }
    }

    /// The sandbox opens the folder that `.git` leads to, and an earlier run may have written `.git`.
    fn has_foreign_git(&self, workspace: &Path) -> bool {
        let known =
            |it: &PathBuf| self.covers(it) || self.git.iter().any(|git| it.starts_with(git));
        mode(self.options()) == SandboxMode::WorkspaceWrite
            && Repository::around(workspace).is_some_and(|it| !known(&it.own) || !known(&it.common))
    }

    fn narrowed(&self, workspace: &Path, base: &RunOptions, terms: &Terms) -> Answer<RunOptions> {
        let most = self.options();
        let mut options = meet(most, asked(most, base.clone(), terms)?);
        let added = |all: &[String], own: &[String]| all.iter().any(|it| !own.contains(it));
        let commands = added(&options.check, &most.check) || added(&options.until, &most.until);
        if commands && !selection::allows(most, "shell") {
            return Err(Problem::wider(
                "a check is a command, and the server has no `shell`",
            ));
        }
        let frees = |glob: &String| glob.trim().starts_with('!') && !most.protect.contains(glob);
        if has_proof(most) && options.protect.iter().any(frees) {
            return Err(Problem::wider(
                "`protect` may not free a file from the server's checks",
            ));
        }
        if terms.reach.network == Some(false) && has_network(&options) {
            return Err(
                Error::usage("only a sandbox can keep tools from the network")
                    .hint("set `sandbox` to workspace-write or read-only")
                    .into(),
            );
        }
        // Root and MCP servers work outside the sandbox. The latter do mind `read-only`.
        let reaches_less =
            workspace != self.most.workspace || has_network(&options) != has_network(most);
        options.allow_elevation &= !reaches_less && mode(&options) == mode(most);
        if reaches_less && !(self.desk.config.mcp.is_empty() && most.mcp_config.is_empty()) {
            options.deny_tool = union(options.deny_tool, &["mcp.*".into()]);
        }
        Ok(options)
    }
}

/// The request's terms laid over `base`, unless one of them is above `most`.
fn asked(most: &RunOptions, mut base: RunOptions, terms: &Terms) -> Answer<RunOptions> {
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

/// What both allow, and what either demands. A setting that is not named here is the server's.
fn meet(most: &RunOptions, mut run: RunOptions) -> RunOptions {
    selection::keep_within(most, &mut run);
    // The last glob that matches has its way.
    run.protect.retain(|glob| !most.protect.contains(glob));
    let confines = mode(most) != SandboxMode::None;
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
        ..most.clone()
    }
}

fn mode(options: &RunOptions) -> SandboxMode {
    options.sandbox.unwrap_or_default()
}

fn turns(options: &RunOptions) -> Option<NonZeroU32> {
    NonZeroU32::new(options.max_turns())
}

fn has_network(options: &RunOptions) -> bool {
    options.network || mode(options) == SandboxMode::None
}

fn has_proof(options: &RunOptions) -> bool {
    !(options.check.is_empty() && options.until.is_empty() && options.protect.is_empty())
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

fn union(mut items: Vec<String>, more: &[String]) -> Vec<String> {
    for item in more {
        if !items.contains(item) {
            items.push(item.clone());
        }
    }
    items
}
