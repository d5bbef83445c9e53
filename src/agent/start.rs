//! Taking a run up. All that can be wrong with the settings is found before the journal is touched.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::cycle::Cycle;
use super::{Errand, answer, note, turn};
use crate::config::mcp::Declared;
use crate::config::{OutputSchema, RunOptions, Source};
use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::event::{Event, Sink};
use crate::exec::{self, Processes, Sandbox, Setup, Site, TempFolder};
use crate::extensions::Extensions;
use crate::journal::{
    Attachment, Entry, Journal, Key, Request, RunId, Settings, State, Step, Store,
};
use crate::model::{self, Model, ModelError, ModelErrorKind};
use crate::objective::recognise::Recognisers;
use crate::objective::{Amendment, Fact, Limits, Ruling};
use crate::secrets::{self, Secrets};
use crate::tools::{self, Host};
use crate::undo::{Record, Watch};
use crate::workspace::{Guard, Guarded};

/// What a surface asks of the agent.
pub struct Order {
    pub store: Store,
    pub origin: Origin,
    /// Held while the run is live. A new key is bound to the run.
    pub key: Option<Key>,
    /// With the request or the answer, and as the model will see them.
    pub attachments: Vec<Attachment>,
    /// As they are recorded.
    pub settings: Settings,
    pub model: model::Settings,
    /// The user's own effect recognisers.
    pub effects: Vec<Source>,
    /// The MCP servers of the configuration.
    pub servers: Vec<Declared>,
    pub events: Sink,
    /// What its processes get when the run is stopped.
    pub on_stop: exec::Notice,
}

pub enum Origin {
    New {
        id: RunId,
        request: Request,
        /// The entries of the run that this one follows up.
        after: Vec<Entry>,
    },
    Resumed {
        journal: Box<Journal>,
        answer: Option<String>,
    },
}

impl Order {
    pub fn id(&self) -> &RunId {
        match &self.origin {
            Origin::New { id, .. } => id,
            Origin::Resumed { journal, .. } => &journal.id,
        }
    }
}

pub(super) async fn begin(
    order: Order,
    errand: &Errand,
    stop: impl Future<Output = ()>,
) -> Result<Cycle> {
    let (started, id) = (Instant::now(), order.id().clone());
    let (store, options) = (order.store, &order.settings.options);
    let earlier = match &order.origin {
        Origin::New { .. } => None,
        Origin::Resumed { journal, .. } => Some(journal.state()),
    };
    let (root, resumed) = (order.settings.workspace.clone(), earlier.is_some());
    let finished = earlier.and_then(|state| state.stopped.clone());
    let finished = finished.filter(|report| report.status.is_final());
    let began = cycle_began(options)?;
    let output_schema = options.output_schema.as_ref().map(OutputSchema::compile);
    let output_schema = output_schema.transpose()?;
    tools::permit::selection::check(options, tools::specs)?;
    let recognisers = recognisers(&order.effects)?;
    let guard = guard(&root, &store, options, earlier)?;
    let guarded = guarded(&guard, &store, earlier)?;
    let temp = TempFolder::of(id.as_str())?;
    let site = Site {
        workspace: &root,
        temp: temp.path(),
        state: &store.root,
        output: store.output(&id),
        survivor: earlier.and_then(survivor),
    };
    let events = order.events.clone();
    let warning = move |text: &str| events(Event::Warning { text });
    let sandbox = Arc::new(Sandbox::new(site, options, warning)?);
    let deadline = options.max_time.map(|time| started + Duration::from(time));
    // The checks may show that no model is needed.
    let needs_model = options.until.is_empty() && !matches!(errand, Errand::Call(_));
    let model = match needs_model && finished.is_none() {
        // A download can take long. The cycle then stops at once, for the same reason.
        true => tokio::select! {
            biased;
            opened = open(&order.model, options) => opened?,
            () = stop => None,
            () = super::reach(deadline) => None,
        },
        false => None,
    };
    if let Some(error) = (model.as_ref()).and_then(|model| turn::blind(model, &order.attachments)) {
        let kind = ModelErrorKind::Usage;
        return Err(ModelError { kind, ..error }.into());
    }
    let keys: Vec<&str> = order.model.key_variables().collect();
    let secrets = Secrets::around(&root, &keys);
    let extensions = Extensions::new(&root, &order.servers, options, &keys, &secrets)?;
    let hidden = secrets::withheld(&keys, &options.env, options.network);
    let mut entries = announce(earlier, order.settings, began, guarded);
    if !order.attachments.is_empty() {
        entries.push(Entry::now(Step::Attached(order.attachments), Vec::new()));
    }
    let (mut journal, answer) = journal(&store, &root, order.origin, &mut entries, &secrets)?;
    let unbound = order.key.as_ref().filter(|key| key.run.is_none());
    if let Some(key) = unbound.filter(|_| !resumed) {
        journal.sync()?;
        key.bind(&id)?;
    }
    journal.redact_with(&secrets);
    let processes = Processes::new(Setup {
        run: id.to_string(),
        workspace: root.clone(),
        sandbox: Arc::clone(&sandbox),
        temp,
        output: store.output(&id),
        hidden,
        secrets: secrets.clone(),
    });
    let watch = Watch::new(&root, store.archive(&id), Record::default());
    let mut host = Host {
        journal,
        store,
        root,
        sandbox,
        processes,
        recognisers,
        guard,
        watch,
        rewrites: Default::default(),
        model: None,
        events: super::redact::events(order.events, secrets.clone()),
        secrets,
        extensions,
        trackers: Vec::new(),
    };
    host.emit(Event::Started {
        run_id: id.as_str(),
        resumed,
    });
    if resumed {
        host.processes.sweep(&host.spare()).await;
        host.recall_changes()?;
        tools::abandon(&mut host)?;
        host.tend()?;
    }
    for entry in entries {
        host.record(entry.step, &entry.facts)?;
    }
    warn(&host);
    if resumed && (finished.is_none() || answer.is_some()) {
        hear(&mut host, answer)?;
    }
    if let Some(key) = unbound.filter(|_| resumed) {
        host.journal.sync()?;
        key.bind(&id)?;
    }
    if let Some(model) = model {
        adopt(&mut host, model)?;
    }
    Ok(Cycle {
        host,
        _key: order.key,
        model_settings: order.model,
        deadline,
        resumed,
        finished,
        asked: false,
        worked: false,
        output_schema,
        objection: None,
        misses: 0,
        window: Default::default(),
        attempts: Default::default(),
        children: Default::default(),
    })
}

/// Makes this the run's model, also for the cycles to come.
pub(super) fn adopt(host: &mut Host, model: Model) -> Result<()> {
    host.emit(Event::Model {
        name: model.name(),
        because: model.chosen_because(),
    });
    let chose = Step::Chose {
        model: model.name().into(),
        base_url: model.settings().base_url,
    };
    host.model = Some(model);
    host.record(chose, &[])
}

/// Opens the model, unless a cost bound could not be kept with it.
pub(super) async fn open_within_bounds(
    settings: &model::Settings,
    options: &RunOptions,
) -> Result<Model, ModelError> {
    let model = Model::open(settings).await?;
    if options.max_cost.is_none() || model.knows_cost() {
        return Ok(model);
    }
    let name = model.name();
    let message = format!("--max-cost cannot be kept, because the price of {name} is not known");
    Err(ModelError::new(ModelErrorKind::Usage, message).with_hint(format!(
        "in config.toml, under [prices], write {name:?} = {{ input = …, output = … }} in dollars \
         for a million tokens; or use --max-tokens"
    )))
}

/// A provider's failure is met again at the first turn, where it leaves a run that can resume.
async fn open(settings: &model::Settings, options: &RunOptions) -> Result<Option<Model>> {
    match open_within_bounds(settings, options).await {
        Err(error) if error.kind == ModelErrorKind::Usage => Err(error.into()),
        opened => Ok(opened.ok()),
    }
}

/// A new journal takes the `first` entries in as it is made, so that no crash can leave a request
/// without its checks.
fn journal(
    store: &Store,
    root: &Path,
    origin: Origin,
    first: &mut Vec<Entry>,
    secrets: &Secrets,
) -> Result<(Journal, Option<String>)> {
    let (id, request, mut entries) = match origin {
        Origin::Resumed { journal, answer } => return Ok((*journal, answer)),
        Origin::New { id, request, after } => (id, request, after),
    };
    let digest = Digest::of_parts([&request.task].into_iter().chain(&request.context));
    let task = secrets.redact(&request.task).into_owned();
    entries.push(Entry::now(
        Step::Requested(request),
        vec![Fact::Requested(digest)],
    ));
    entries.append(first);
    let entries = secrets.scrub(entries);
    Ok((store.create(&id, root, &task, entries)?, None))
}

/// The entries that begin a cycle.
fn announce(
    earlier: Option<&State>,
    mut settings: Settings,
    began: Fact,
    guarded: Guarded,
) -> Vec<Entry> {
    let checks = |options: &RunOptions| Amendment::Checks {
        check: options.check.clone(),
        until: options.until.clone(),
    };
    let old = earlier.map_or(checks(&RunOptions::default()), |state| {
        checks(&state.settings.options)
    });
    let amended = Some(checks(&settings.options)).filter(|new| *new != old);
    let permitted = earlier.filter(|state| !state.settings.options.permits_as(&settings.options));
    let old = earlier.and_then(|state| state.settings.options.output_schema.as_ref());
    let shape = (settings.options.output_schema.as_ref())
        .filter(|new| Some(new.digest()) != old.map(OutputSchema::digest));
    let told = shape.filter(|_| earlier.is_some_and(|state| state.conversation.briefed));
    let told = told.map(|schema| Entry::now(Step::Told(answer::demand(schema)), Vec::new()));
    let facts = (amended.into_iter())
        .chain(shape.map(|schema| Amendment::Shape(schema.digest())))
        .map(Fact::Amended)
        .chain([began])
        .chain(permitted.map(|_| Fact::Permitted))
        .collect();
    // Such a URL may hold a credential. Opening the model records it without.
    settings
        .model
        .base_url
        .take_if(|url| url.contains(['@', '?']));
    let entries = [
        Entry::now(Step::Guarded(guarded), Vec::new()),
        Entry::now(Step::Began(Box::new(settings)), facts),
    ];
    entries.into_iter().chain(told).collect()
}

/// Passes on what the user has said since the run stopped, if anything.
fn hear(host: &mut Host, answer: Option<String>) -> Result<()> {
    let question = host.objective().question.as_ref().map(|q| q.text.clone());
    let facts = answer.clone().map(|text| {
        let ruled = Fact::Ruled(Ruling::of(&text));
        vec![ruled, Fact::Amended(Amendment::Said { text, question })]
    });
    let step = match host.state().conversation.briefed {
        true => Step::Told(answer.unwrap_or(note::RESUMED.into())),
        false => Step::Observed,
    };
    host.record(step, &facts.unwrap_or_default())
}

fn warn(host: &Host) {
    tools::extended::review(host);
    if host
        .guard
        .has_globs_that_match_nothing(&host.state().guarded.files)
    {
        host.warn("--protect matches no file that exists now");
    }
}

fn cycle_began(options: &RunOptions) -> Result<Fact> {
    if (options.check.iter().chain(&options.until)).any(|check| check.trim().is_empty()) {
        return Err(
            Error::usage("a check is empty, and would pass whatever happened")
                .hint("see that the variable which holds it is set"),
        );
    }
    let limits = match &options.stall_limits[..] {
        [] => Some(Limits::default()),
        given => Limits::new(given),
    };
    let limits = limits.ok_or_else(|| {
        Error::usage(format!(
            "--stall-limits takes three rising numbers from 2 to {}",
            Limits::MOST
        ))
        .hint("the default is 2,4,6")
    })?;
    let repeatable = options.repeatable.clone();
    Ok(Fact::CycleBegan { limits, repeatable })
}

fn recognisers(sources: &[Source]) -> Result<Recognisers> {
    let mut recognisers = Recognisers::built_in();
    for source in sources {
        recognisers.add(&source.text).map_err(|cause| {
            Error::usage(format!("{}: {cause}", source.path.display()))
                .hint("`omnius show guide.recognisers` describes the format")
        })?;
    }
    Ok(recognisers)
}

/// A process that an earlier cycle left running.
fn survivor(earlier: &State) -> Option<i32> {
    let effects = earlier.objective.ledger.own().iter();
    let mut processes = effects.filter_map(|effect| effect.made.process);
    processes.find(|id| exec::is_running(*id)).map(|id| id.pid)
}

fn guard(
    root: &Path,
    store: &Store,
    options: &RunOptions,
    earlier: Option<&State>,
) -> Result<Guard> {
    // A program stays a judge when the run deletes it, and does not become one when the run writes it.
    let settled = |name: &str| {
        let state = earlier?;
        if state.guarded.files.contains_key(name) {
            return Some(true);
        }
        (state.changed.contains(name) || state.written.contains(name)).then_some(false)
    };
    let checks = options.check.iter().chain(&options.until);
    Guard::new(root, &store.root, &options.protect, checks, settled)
}

/// The protected files as they should be. What changed while the run was stopped is the user's.
fn guarded(new: &Guard, store: &Store, earlier: Option<&State>) -> Result<Guarded> {
    let mut files = new.scan();
    let Some(state) = earlier else {
        return Ok(Guarded {
            files,
            ..Guarded::default()
        });
    };
    let old = &state.guarded;
    let tampered = match &state.stopped {
        Some(report) => report.changed_protected.iter().cloned().collect(),
        None => {
            let then = guard(
                &state.settings.workspace,
                store,
                &state.settings.options,
                earlier,
            )?;
            then.tampered(old, &then.scan())
        }
    };
    for name in tampered {
        match old.files.get(&name) {
            Some(digest) => files.insert(name, *digest),
            None => files.remove(&name),
        };
    }
    let made_by_checks = old.made_by_checks.clone();
    Ok(Guarded {
        files,
        made_by_checks,
    })
}
