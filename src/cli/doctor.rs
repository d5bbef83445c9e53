//! `omnius doctor`: what a run here would use, and whether that works.

mod model;
mod providers;
mod render;
mod sandbox;
mod settings;
mod skills;

use serde::Serialize;

use self::model::Chosen;
use self::providers::Surveyed;
use self::sandbox::Enforcement;
use self::settings::{Folders, Setting};
use super::exit::Exit;
use super::flags::ModelFlags;
use super::mcp::{Place, Status};
use super::{out, waiting};
use crate::config::Config;
use crate::error::Result;
use crate::model::{ModelError, ModelErrorKind};
use crate::surface::block_on;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Ask only these providers, and list all of their models
    #[arg(value_name = "PROVIDER")]
    providers: Vec<String>,

    /// Also ask the model to call a tool and use its result, which spends a few hundred tokens
    #[arg(long)]
    probe: bool,

    /// Print the findings as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    place: Place,

    #[command(flatten)]
    model: ModelFlags,
}

#[derive(Serialize)]
struct Findings {
    schema: &'static str,
    version: &'static str,
    folders: Folders,
    settings: Vec<Setting>,
    /// The project's settings that wait for `omnius trust`.
    untrusted: Vec<&'static str>,
    providers: Vec<Surveyed>,
    model: Option<Chosen>,
    sandbox: Option<Enforcement>,
    mcp_servers: Vec<Status>,
    skills: Vec<skills::Found>,
    /// What would stop a run.
    problems: Vec<Problem>,
}

#[derive(Clone, Serialize)]
struct Problem {
    message: String,
    hint: Option<String>,
    /// How a run would end.
    #[serde(skip)]
    exit: Exit,
}

impl From<ModelError> for Problem {
    fn from(error: ModelError) -> Self {
        Self {
            message: error.message,
            hint: error.hint,
            exit: match error.kind {
                ModelErrorKind::Usage => Exit::Usage,
                _ => Exit::ProviderError,
            },
        }
    }
}

pub fn run(args: Args) -> Result<Exit> {
    let findings = block_on(examine(&args))?;
    if args.json {
        out::json(&findings)?;
    } else {
        out::text(&render::text(&findings, !args.providers.is_empty()))?;
    }
    Ok((findings.problems.first()).map_or(Exit::Success, |problem| problem.exit))
}

async fn examine(args: &Args) -> Result<Findings> {
    let workspace = args.place.workspace.resolve()?;
    let config = Config::load(&workspace)?;
    let mut resolved = args.model.resolve(&config);
    if !args.probe {
        resolved.audience = waiting::onlooker();
    }
    let providers = providers::survey(&resolved, &args.providers).await?;
    let mut problems = Vec::new();
    let model = if args.providers.is_empty() || args.probe {
        model::examine(&resolved, &providers, args.probe, &mut problems).await
    } else {
        let failures = providers.iter().filter_map(|one| one.failure.clone());
        problems.extend(failures.map(Problem::from));
        None
    };
    let sandbox = (args.providers.is_empty()).then(|| sandbox::examine(&config.run, &mut problems));
    Ok(Findings {
        schema: "omnius.doctor.v1",
        version: env!("CARGO_PKG_VERSION"),
        mcp_servers: Status::all(&args.place.open(&workspace, &config)?),
        skills: skills::examine(&workspace),
        folders: Folders::of(workspace)?,
        settings: settings::trace(&args.model.options, &config),
        untrusted: config.untrusted,
        providers,
        model,
        sandbox,
        problems,
    })
}
