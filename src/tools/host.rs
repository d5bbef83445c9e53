//! All that a run's tools and checks work with.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::done::{Done, Halt};
use super::effects::Tracker;
use super::permit::Barrier;
use super::refusal;
use crate::error::Result;
use crate::event::{Event, Sink};
use crate::exec::{self, Processes, Sandbox, Spare};
use crate::extensions::Extensions;
use crate::journal::{Journal, ReasonKind, State, Step, Store};
use crate::model::{Model, Usage};
use crate::objective::intent::Footprint;
use crate::objective::recognise::Recognisers;
use crate::objective::{CriterionId, EffectId, Fact, Fate, Objective, Plan, admit};
use crate::secrets::Secrets;
use crate::undo::{Rewrites, Watch};
use crate::workspace::{self, Guard};

pub struct Host {
    pub journal: Journal,
    pub store: Store,
    pub root: PathBuf,
    pub sandbox: Arc<Sandbox>,
    pub secrets: Secrets,
    pub processes: Processes,
    pub recognisers: Recognisers,
    pub guard: Guard,
    pub watch: Watch,
    pub rewrites: Rewrites,
    /// Open from the first turn on. A run whose checks pass at its start never needs one.
    pub model: Option<Model>,
    pub events: Sink,
    pub extensions: Extensions,
    /// Effects whose commands went on in the background.
    pub trackers: Vec<Tracker>,
}

impl Host {
    pub fn state(&self) -> &State {
        self.journal.state()
    }

    pub fn objective(&self) -> &Objective {
        &self.state().objective
    }

    pub fn emit(&self, event: Event) {
        (self.events)(event);
    }

    pub fn warn(&self, text: &str) {
        self.emit(Event::Warning { text });
    }

    /// Reports each criterion that does not stand as it was last `reported`.
    pub fn report_criteria(&self, reported: &mut Vec<(CriterionId, bool)>) {
        let (objective, earlier) = (self.objective(), std::mem::take(reported));
        for criterion in objective.contract.criteria() {
            let holds = objective.holds(criterion);
            reported.push((criterion.id, holds));
            if !earlier.contains(&(criterion.id, holds)) {
                self.emit(Event::Criterion {
                    criterion: criterion.id,
                    description: &criterion.description,
                    holds,
                });
            }
        }
    }

    /// How many bytes of a result the model gets: about a tenth of a small context.
    pub fn shown(&self) -> usize {
        let tokens = self.model.as_ref().and_then(Model::context_size);
        tokens
            .map_or(usize::MAX, |tokens| tokens as usize / 3)
            .clamp(1_500, 20_000)
    }

    /// The bound on tokens or money that allows this cycle no further call of a model.
    pub fn spent_bound(&self) -> Option<ReasonKind> {
        let state = self.state();
        let (options, before) = (&state.settings.options, state.before_cycle.1);
        let tokens = state.usage.total() - before.total();
        let cost = state.usage.cost.unwrap_or_default();
        let allowed = |most| before.cost.unwrap_or_default().plus(most);
        let is_priced = self.model.as_ref().and_then(Model::price).is_some();
        let is_blind = |last: Usage| match options.max_cost {
            Some(_) => last.total() == 0 || (last.cost.is_none() && !is_priced),
            None => last.total() == 0 && options.max_tokens.is_some(),
        };
        if options.max_tokens.is_some_and(|most| tokens >= most.get()) {
            Some(ReasonKind::MaxTokens)
        } else if options.max_cost.is_some_and(|most| cost >= allowed(most)) {
            Some(ReasonKind::MaxCost)
        } else {
            (state.last_usage.is_some_and(is_blind)).then_some(ReasonKind::Unmetered)
        }
    }

    pub fn record(&mut self, step: Step, facts: &[Fact]) -> Result<()> {
        let first = self.objective().ledger.next_id();
        self.journal.record(step, facts)?;
        let opened = self.objective().ledger.all()[first.index()..].iter();
        let opened: Vec<EffectId> = opened.map(|effect| effect.id).collect();
        if !opened.is_empty() {
            self.journal.sync()?;
        }
        let settled = facts.iter().filter_map(|fact| match fact {
            Fact::Settled { effect, .. } => Some(*effect),
            _ => None,
        });
        let changed = opened.into_iter().chain(settled);
        for effect in changed.filter_map(|id| self.objective().ledger.get(id)) {
            self.emit(Event::Effect {
                id: effect.id,
                kind: &effect.intent.identity.kind,
                target: &effect.intent.identity.target,
                state: effect.fate.state(),
            });
        }
        Ok(())
    }

    /// Records facts that belong to no step, if there are any.
    pub fn observe(&mut self, facts: &[Fact]) -> Result<()> {
        match facts {
            [] => Ok(()),
            _ => self.record(Step::Observed, facts),
        }
    }

    /// Admits a call and journals that it is about to run, with `facts`.
    pub(super) fn dispatch(
        &mut self,
        plan: &Plan,
        inferred: bool,
        facts: Vec<Fact>,
    ) -> Result<(), Halt> {
        admit(self.objective(), plan).map_err(|refused| refusal::of(self, refused))?;
        if plan.footprint != Footprint::Reads {
            self.before_writing()?;
        }
        let footprint = plan.footprint;
        let dispatched = Fact::Dispatched {
            footprint,
            inferred,
        };
        Ok(self.record(Step::Dispatched, &[vec![dispatched], facts].concat())?)
    }

    /// The real path that a model's path leads to, if it may be read.
    pub(super) fn resolve(&self, path: &str) -> Result<PathBuf, Halt> {
        let from = |prefix, base: Option<PathBuf>| Some(base?.join(path.strip_prefix(prefix)?));
        let expanded = from("~/", std::env::home_dir())
            .or_else(|| from("$TMPDIR/", Some(self.processes.temp().into())))
            .unwrap_or_else(|| path.into());
        // From the top, since another run may have put a link in the workspace's place.
        let real = workspace::resolve(Path::new("/"), &self.root.join(expanded))
            .map_err(|cause| Done::failed(format!("{path}: {cause}")))?;
        match self.sandbox.hides(&real) {
            true => Err(Barrier::Credentials(real).refuse(self)),
            false if is_the_hosts(&real) => Err(Done::failed("that is the host's own").into()),
            false => Ok(real),
        }
    }

    /// Like [`Self::resolve`], for a path to be written.
    pub(super) fn writable(&self, path: &str) -> Result<PathBuf, Halt> {
        let real = self.resolve(path)?;
        if self.sandbox.allows(&real)
            && (self.sandbox.confines() || !real.starts_with(&self.store.root))
        {
            return Ok(real);
        }
        Err(Barrier::Write(Some(real)).refuse(self))
    }

    /// Catches up with the background: jobs that ended, endpoints that came up or went down.
    pub fn tend(&mut self) -> Result<bool> {
        let busy = self.processes.tend();
        for mut tracker in std::mem::take(&mut self.trackers) {
            if tracker.catch_up(self)? {
                self.trackers.push(tracker);
            }
        }
        let gone = (self.objective().ledger.all().iter())
            .filter(|effect| effect.fate == Fate::Applied)
            .filter(|effect| effect.made.process.is_some_and(|id| !exec::is_running(id)));
        let exited = gone.map(|effect| Fact::Settled {
            effect: effect.id,
            fate: Fate::Exited,
            made: None,
        });
        self.observe(&exited.collect::<Vec<_>>())?;
        Ok(busy)
    }

    /// Like [`Self::tend`]. While anything runs in the background, no receipt stays good.
    pub fn mind_the_background(&mut self) -> Result<()> {
        let busy = self.tend()?;
        if busy {
            self.watch.doubt();
        }
        self.observe(busy.then_some(Fact::Touched).as_slice())
    }

    /// What keeps the run's lasting effects up.
    pub fn spare(&self) -> Spare {
        let effects = self.objective().ledger.own().iter();
        let made = effects.filter(|e| e.fate == Fate::Applied).map(|e| &e.made);
        Spare {
            processes: made.clone().filter_map(|made| made.process).collect(),
            ports: made.filter_map(|made| made.origin_port).collect(),
        }
    }
}

/// The entries of this process, or of one of its threads, would give away the environment that
/// commands are kept from.
fn is_the_hosts(real: &Path) -> bool {
    let id = (real.strip_prefix("/proc").ok()).and_then(|rest| rest.iter().next());
    id.is_some_and(|id| Path::new("/proc/self/task").join(id).exists())
}
