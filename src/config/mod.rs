//! Settings: where they come from and which layer wins.

pub mod dirs;
mod file;
mod grant;
pub mod mcp;
mod money;
mod options;
mod output_schema;
pub mod provider;
mod span;
pub mod trust;
mod web;

use std::path::{Path, PathBuf};

pub use file::{Folder, Source};
pub use grant::Grant;
pub use money::{Cost, Price};
pub use options::{Actions, Effort, ModelOptions, RunOptions, SandboxMode};
pub use output_schema::OutputSchema;
pub use span::Span;
pub use web::{AllowedHost, Engine, WebSearch};

use crate::error::Result;

/// The project's configuration laid over the user's. Flags and the environment go over both.
#[derive(Debug, Default)]
pub struct Config {
    pub model: ModelOptions,
    pub run: RunOptions,
    /// Files of effect recognisers.
    pub effects: Vec<Source>,
    /// MCP servers. Of one name the first counts.
    pub mcp: Vec<mcp::Declared>,
    /// The project's settings that were left out for want of `omnius trust`.
    pub untrusted: Vec<&'static str>,
    /// What each `config.toml` gave, the project's first.
    pub layers: Vec<Layer>,
}

#[derive(Debug)]
pub struct Layer {
    pub path: PathBuf,
    pub model: ModelOptions,
    pub run: RunOptions,
}

impl Config {
    pub fn load(workspace: &Path) -> Result<Self> {
        let user_folder = Folder::read(&dirs::config()?)?;
        let user = Self::of(&user_folder)?;
        let folder = Self::project_folder(workspace)?;
        let mut project = Self::of(&folder)?;
        if folder.sources().next().is_some() && !trust::is_granted(workspace, &folder)? {
            project.drop_what_needs_trust(&user.run);
        }
        match Self::project_servers(workspace) {
            Ok(None) => {}
            Ok(Some(file)) if trust::covers(&file)? => project.mcp.extend(mcp::in_json(&file)?),
            _ => project.untrusted.push(mcp::PROJECT_FILE),
        }
        let layers = [project.layer(&folder), user.layer(&user_folder)];
        Ok(Self {
            layers: layers.into_iter().flatten().collect(),
            model: project.model.over(user.model),
            run: project.run.over(user.run),
            effects: [user.effects, project.effects].concat(),
            mcp: [project.mcp, user.mcp].concat(),
            untrusted: project.untrusted,
        })
    }

    pub fn project_folder(workspace: &Path) -> Result<Folder> {
        Folder::read(&workspace.join(".omnius"))
    }

    pub fn project_servers(workspace: &Path) -> Result<Option<Source>> {
        file::read(workspace.join(mcp::PROJECT_FILE))
    }

    fn of(folder: &Folder) -> Result<Self> {
        let (model, run) = folder.options()?;
        Ok(Self {
            model,
            run,
            effects: folder.effects.clone(),
            mcp: folder.servers()?,
            ..Self::default()
        })
    }

    fn layer(&self, folder: &Folder) -> Option<Layer> {
        Some(Layer {
            path: folder.config.as_ref()?.path.clone(),
            model: self.model.clone(),
            run: self.run.clone(),
        })
    }

    /// Removes whatever runs a command, widens a permission, weakens a proof or redirects the model.
    fn drop_what_needs_trust(&mut self, users: &RunOptions) {
        fn took<T: Default + PartialEq>(value: &mut T) -> bool {
            std::mem::take(value) != T::default()
        }
        let Self { model, run, .. } = self;
        let wider = |mode: &mut SandboxMode| *mode != SandboxMode::ReadOnly;
        let dearer = |cost: &mut Cost| users.max_cost.is_some_and(|most| *cost > most);
        let dropped = [
            ("model", took(&mut model.model)),
            ("base_url", took(&mut model.base_url)),
            ("providers", took(&mut model.providers)),
            ("prices", took(&mut model.prices)),
            ("max_cost", run.max_cost.take_if(dearer).is_some()),
            ("check", took(&mut run.check)),
            ("until", took(&mut run.until)),
            ("protect", took(&mut run.protect)),
            ("sandbox", run.sandbox.take_if(wider).is_some()),
            ("add_dir", took(&mut run.add_dir)),
            ("allow_read", took(&mut run.allow_read)),
            ("network", took(&mut run.network)),
            ("allow_port", took(&mut run.allow_port)),
            ("allow_host", took(&mut run.allow_host)),
            ("web_search", took(&mut run.web_search)),
            ("env", took(&mut run.env)),
            ("profile", took(&mut run.profile)),
            ("profiles", took(&mut run.profiles)),
            ("allow_tool", took(&mut run.allow_tool)),
            ("allow_elevation", took(&mut run.allow_elevation)),
            ("repeatable", took(&mut run.repeatable)),
            ("semantic_search", took(&mut run.semantic_search)),
            ("mcp_config", took(&mut run.mcp_config)),
            ("mcp", !std::mem::take(&mut self.mcp).is_empty()),
            ("effects/", !std::mem::take(&mut self.effects).is_empty()),
        ];
        self.untrusted = (dropped.into_iter())
            .filter_map(|(name, dropped)| dropped.then_some(name))
            .collect();
    }
}
