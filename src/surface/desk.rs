//! Turns what a person asks for into an order for the agent: a new run, a follow-up or a resume.

use std::path::PathBuf;
use std::sync::Arc;

use super::{attach, input};
use crate::agent::{Order, Origin};
use crate::config::{Config, ModelOptions, OutputSchema, RunOptions};
use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::event::Sink;
use crate::exec::Notice;
use crate::journal::{self, Attachment, Journal, Key, Report, Request, RunId, Settings, Store};
use crate::model::{self, Audience};
use crate::secrets::Secrets;

const BASE_URL: &str = "OMNIUS_BASE_URL";

/// What a surface's runs have in common. To vary one run, change a clone.
#[derive(Clone)]
pub struct Desk {
    pub store: Store,
    /// A real path.
    pub workspace: PathBuf,
    pub config: Arc<Config>,
    /// Laid over the configuration for a new run, and over its own settings for a resumed one.
    pub options: RunOptions,
    pub model: ModelOptions,
    pub audience: Audience,
}

#[derive(Default)]
pub struct Task {
    pub text: String,
    /// Context, such as stdin.
    pub input: Option<Vec<u8>>,
    pub attachments: Vec<Attachment>,
    pub key: Option<KeyName>,
    /// The run whose conversation and effects it goes on from. If that is unfinished, it resumes.
    pub follows: Option<Journal>,
}

pub struct KeyName {
    pub name: String,
    /// In place of the workspace's path.
    pub scope: Option<String>,
}

pub enum Prepared {
    Order(Box<Order>),
    /// The run waits for an answer, and none was given.
    Waiting(Box<Report>),
}

impl Prepared {
    /// Sends files along with the request or the answer.
    pub fn attach(mut self, attachments: Vec<Attachment>) -> Result<Self> {
        if let Self::Order(order) = &mut self {
            attach::to(order, attachments)?;
        }
        Ok(self)
    }
}

impl Desk {
    /// What a new run would get.
    pub fn settings(&self) -> Settings {
        self.over(Settings {
            workspace: self.workspace.clone(),
            options: self.config.run.clone(),
            model: self.config.model.clone(),
            url_from_environment: false,
        })
    }

    /// Starts a run, or goes on with the one that the task's key names.
    pub fn begin(&self, task: Task, events: Sink) -> Result<Prepared> {
        refuse_untrusted_proof(&self.config)?;
        let (id, mut settings) = (RunId::fresh(), self.settings());
        let key = (task.key.as_ref()).map(|name| self.key(name, &task, Key::take));
        let key = key.transpose()?;
        if let Some(run) = key.as_ref().and_then(|key| key.run.as_ref()) {
            let journal = Journal::open(&self.store.find(run.as_str())?)?;
            return self.go_on(journal, None, key, events);
        }
        let secrets = || Secrets::around(&self.workspace, &[]);
        let input = task.input.map(|bytes| secrets().redact_if_text(bytes));
        let context = input.map(|bytes| input::context(&bytes, &self.store.output(&id)));
        let request = Request {
            task: task.text,
            context: context.transpose()?,
        };
        let mut after = Vec::new();
        if let Some(earlier) = task.follows {
            if !earlier.state().is_finished() {
                // To fork a run that can still resume would give its effects two ledgers.
                let words = Vec::from_iter([request.task].into_iter().chain(request.context));
                let prepared = self.go_on(earlier, Some(words.join("\n\n")), key, events)?;
                return prepared.attach(task.attachments);
            }
            let model = earlier.state().settings.model.clone();
            settings = self.over(Settings { model, ..settings });
            after = journal::read(earlier.path())?.entries;
        }
        let origin = Origin::New { id, request, after };
        (self.order(origin, settings, key, events)).attach(task.attachments)
    }

    /// Goes on with a run that stopped, in this desk's workspace.
    pub fn resume(
        &self,
        journal: Journal,
        answer: Option<String>,
        token: Option<&str>,
        events: Sink,
    ) -> Result<Prepared> {
        admit(&journal, token)?;
        self.go_on(journal, answer, None, events)
    }

    fn go_on(
        &self,
        journal: Journal,
        answer: Option<String>,
        key: Option<Key>,
        events: Sink,
    ) -> Result<Prepared> {
        let state = journal.state();
        let waiting = (state.stopped.as_ref()).filter(|report| report.question.is_some());
        if let Some(report) = waiting.filter(|_| answer.is_none()) {
            return Ok(Prepared::Waiting(Box::new(report.clone())));
        }
        if !self.workspace.is_dir() {
            let gone = format!("the run's workspace {} is gone", self.workspace.display());
            return Err(Error::usage(gone).hint("if it has moved, name it with -C"));
        }
        let settings = self.over(state.settings.clone());
        let journal = Box::new(journal);
        Ok(self.order(Origin::Resumed { journal, answer }, settings, key, events))
    }

    /// The run that the task's key is bound to, even if that is live.
    pub fn keyed(&self, task: &Task) -> Result<Option<RunId>> {
        (task.key.as_ref()).map_or(Ok(None), |name| self.key(name, task, Key::peek))
    }

    fn key<T>(
        &self,
        key: &KeyName,
        task: &Task,
        open: fn(&Store, &[u8], &str, Digest) -> Result<T>,
    ) -> Result<T> {
        let options = &self.settings().options;
        let place = self.workspace.as_os_str().as_encoded_bytes();
        let scope = key.scope.as_ref().map_or(place, String::as_bytes);
        let request = identity(task, options);
        open(&self.store, scope, &key.name, request)
    }

    fn over(&self, mut lower: Settings) -> Settings {
        // A URL that came from the environment moves with it; one that was typed stays.
        let environment = std::env::var(BASE_URL).ok().filter(|url| !url.is_empty());
        if lower.url_from_environment {
            lower.model.base_url = environment.clone().or(lower.model.base_url);
        }
        let model = self.model.clone().over(lower.model);
        Settings {
            workspace: self.workspace.clone(),
            options: self.options.clone().over(lower.options),
            url_from_environment: environment.is_some() && model.base_url == environment,
            model,
        }
    }

    fn order(
        &self,
        origin: Origin,
        settings: Settings,
        key: Option<Key>,
        events: Sink,
    ) -> Prepared {
        let model = model::Settings {
            audience: self.audience.clone(),
            ..(&settings.model.clone().over(self.config.model.clone())).into()
        };
        Prepared::Order(Box::new(Order {
            store: self.store.clone(),
            origin,
            key,
            attachments: Vec::new(),
            settings,
            model,
            effects: self.config.effects.clone(),
            servers: self.config.mcp.clone(),
            events,
            on_stop: Notice::Term,
        }))
    }
}

/// Whether the run can resume, and `token` is that of its waiting question.
fn admit(journal: &Journal, token: Option<&str>) -> Result<()> {
    let (id, state) = (&journal.id, journal.state());
    if state.is_finished() {
        return Err(Error::usage(format!("run {id} is finished")).hint(format!(
            "`omnius runs {id}` shows its result, and `omnius --continue \"<task>\"` follows it up"
        )));
    }
    let waiting = state.objective.question.as_ref().map(|q| q.token.as_str());
    if token.is_some_and(|token| Some(token.trim()) != waiting) {
        return Err(
            Error::usage(format!("run {id} has no question waiting with that token")).hint(
                format!("it may have been answered already; see `omnius runs {id}`"),
            ),
        );
    }
    Ok(())
}

/// Other untrusted settings are skipped. To skip a check would let the run end unchecked.
pub(super) fn refuse_untrusted_proof(config: &Config) -> Result<()> {
    let proof = |name: &&&str| ["check", "until", "protect"].contains(name);
    match config.untrusted.iter().find(proof) {
        Some(name) => Err(Error::usage(format!(
            ".omnius/config.toml sets `{name}`, and is not trusted"
        ))
        .hint("read the file, and accept it with `omnius trust`")),
        None => Ok(()),
    }
}

/// What makes two requests under one key the same request. An attachment counts by its content
/// alone, since a pipe or a temporary file has a new name each time.
fn identity(task: &Task, options: &RunOptions) -> Digest {
    let set =
        |commands: &[String]| Digest::of_parts(std::collections::BTreeSet::from_iter(commands));
    let parts = [
        Digest::of(&task.text),
        Digest::of(task.input.as_deref().unwrap_or_default()),
        set(&options.check),
        set(&options.until),
    ];
    // Keys are stored, so what is absent adds no part.
    let attachments = (!task.attachments.is_empty())
        .then(|| Digest::of_parts(task.attachments.iter().map(Attachment::data)));
    let schema = options.output_schema.as_ref().map(OutputSchema::digest);
    Digest::of_parts(parts.into_iter().chain(attachments).chain(schema))
}
