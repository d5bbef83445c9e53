//! Flags that several commands share, and what they resolve to.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use super::{out, waiting};
use crate::config::{Config, ModelOptions, RunOptions, mcp};
use crate::error::{Error, Result};
use crate::journal::Store;
use crate::model;
use crate::surface::Desk;

#[derive(Args, Clone, Debug, Default)]
pub struct ModelFlags {
    #[command(flatten)]
    pub options: ModelOptions,
}

impl ModelFlags {
    pub fn resolve(&self, config: &Config) -> model::Settings {
        model::Settings {
            audience: waiting::audience(),
            ..(&self.options.clone().over(config.model.clone())).into()
        }
    }
}

#[derive(Args, Clone, Debug, Default)]
pub struct WorkspaceFlag {
    /// The workspace [default: the current folder]
    #[arg(short = 'C', value_name = "DIR")]
    pub dir: Option<PathBuf>,
}

impl WorkspaceFlag {
    /// The workspace's real path.
    pub fn resolve(&self) -> Result<PathBuf> {
        let dir = self.dir.clone().unwrap_or_else(|| ".".into());
        // The slash makes a file fail as "not a directory".
        dir.join("").canonicalize().map_err(|cause| {
            Error::usage(format!("cannot work in {}: {cause}", dir.display()))
                .hint("give -C a folder that exists")
        })
    }
}

// What every command that starts runs takes.
#[derive(Args, Clone, Debug, Default)]
pub struct DeskFlags {
    #[command(flatten)]
    pub workspace: WorkspaceFlag,

    #[command(flatten)]
    pub options: RunOptions,

    #[command(flatten)]
    pub model: ModelFlags,
}

impl DeskFlags {
    pub fn desk(self) -> Result<Desk> {
        let workspace = self.workspace.resolve()?;
        self.desk_at(workspace)
    }

    pub fn desk_at(self, workspace: PathBuf) -> Result<Desk> {
        let mut options = self.options;
        let folders = options.add_dir.iter_mut().chain(&mut options.allow_read);
        // The shell leaves the `~` of `--add-dir=~/data`, and the sandbox knows what it means.
        for folder in folders.filter(|folder| !folder.starts_with("~")) {
            *folder = std::path::absolute(&folder).map_err(|cause| {
                Error::usage(format!("--add-dir: {cause}")).hint("give a folder that exists")
            })?;
        }
        let files = options.mcp_config.iter().flat_map(std::path::absolute);
        options.mcp_config = files.collect();
        Ok(Desk {
            config: Arc::new(load_config(&workspace)?),
            store: Store::open()?,
            workspace,
            options,
            model: self.model.options,
            audience: model::Audience::default(),
        })
    }
}

/// Loads the configuration, and says on stderr what it left out.
pub fn load_config(workspace: &std::path::Path) -> Result<Config> {
    let config = Config::load(workspace)?;
    let (file, settings): (Vec<&str>, _) =
        (config.untrusted.iter()).partition(|name| **name == mcp::PROJECT_FILE);
    for (names, place) in [(settings, " in .omnius/"), (file, "")] {
        if !names.is_empty() {
            out::note(&format!(
                "warning: skipping {}{place} until you accept it with `omnius trust`",
                names.join(", ")
            ));
        }
    }
    Ok(config)
}
