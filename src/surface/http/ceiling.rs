//! The server's settings as the most that any run gets. A request for more is refused, and a run
//! that was started elsewhere with more is cut down to them.

use std::path::{Path, PathBuf};

use super::auth::TOKEN_VARIABLE;
use super::narrow::{asked, has_network, meet, mode, union};
use super::problem::{Answer, Problem};
use super::terms::Terms;
use crate::agent::Origin;
use crate::config::RunOptions;
use crate::error::{Error, Result};
use crate::extensions::{Extensions, Stock};
use crate::journal::Settings;
use crate::secrets::Secrets;
use crate::surface::desk::refuse_untrusted_proof;
use crate::surface::{Desk, Prepared};
use crate::text::one_line;
use crate::tools::permit::selection;
use crate::{exec, model, tools, workspace};

pub struct Ceiling {
    desk: Desk,
    most: Settings,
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
        Ok(Self { desk, most })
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

    /// The MCP tools and skills of the server's workspace, as they are now.
    pub fn stock(&self) -> Result<Stock> {
        let (root, servers) = (self.root(), &self.desk.config.mcp);
        let extensions = Extensions::new(root, servers, self.options(), &[], &Secrets::default())?;
        Ok(Stock::of(root, extensions, |_| {}))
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
        if real == root {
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

fn has_proof(options: &RunOptions) -> bool {
    !(options.check.is_empty() && options.until.is_empty() && options.protect.is_empty())
}
