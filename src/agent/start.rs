//! Taking a run up. All that can be wrong with the settings is found before the journal is touched.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::cycle::Cycle;
use super::{Errand, Order, Origin, announce, engage, protection, turn};
use crate::config::{OutputSchema, Source};
use crate::error::{Error, Result};
use crate::event::Event;
use crate::exec::{self, Processes, Sandbox, Setup, Site, TempFolder};
use crate::extensions::Extensions;
use crate::journal::{Entry, State, Step};
use crate::model::{ModelError, ModelErrorKind};
use crate::objective::recognise::Recognisers;
use crate::secrets::{self, Secrets};
use crate::tools::{self, Host};
use crate::undo::{Record, Watch};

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
    let finished = earlier.filter(|state| state.is_finished());
    let finished = finished.and_then(|state| state.stopped.clone());
    let began = announce::cycle_began(options)?;
    let output_schema = options.output_schema.as_ref().map(OutputSchema::compile);
    let output_schema = output_schema.transpose()?;
    tools::permit::selection::check(options, tools::specs)?;
    let recognisers = recognisers(&order.effects)?;
    let guard = protection::guard(&root, &store, options, earlier)?;
    let guarded = protection::guarded(&guard, &store, earlier)?;
    let mut temp = TempFolder::of(id.as_str())?;
    if resumed {
        temp.make()?;
    }
    let site = Site {
        workspace: &root,
        temp: &mut temp,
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
            opened = engage::open(&order.model, options) => opened?,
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
    let mut entries = announce::entries(earlier, order.settings, began, guarded);
    if !order.attachments.is_empty() {
        entries.push(Entry::now(Step::Attached(order.attachments), Vec::new()));
    }
    let (mut journal, answer) =
        announce::journal(&store, &root, order.origin, &mut entries, &secrets)?;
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
        announce::hear(&mut host, answer)?;
    }
    if let Some(key) = unbound.filter(|_| resumed) {
        host.journal.sync()?;
        key.bind(&id)?;
    }
    if let Some(model) = model {
        engage::adopt(&mut host, model)?;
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

fn warn(host: &Host) {
    tools::extended::review(host);
    if host
        .guard
        .has_globs_that_match_nothing(&host.state().guarded.files)
    {
        host.warn("--protect matches no file that exists now");
    }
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
