//! Following one command's external effects from before it starts until each has a fate.
//!
//! An effect is `gated` when a shim will report each real invocation, `lasting` when it stands or
//! falls with a process, and otherwise is judged by the command's exit status.

mod gated;
mod lasting;

use std::ffi::OsString;
use std::path::Path;

use serde::Deserialize;

use super::host::Host;
use crate::digest::Digest;
use crate::error::Result;
use crate::exec::gate::{Gate, Ticket};
use crate::exec::{Exit, Job, which};
use crate::objective::intent::{Footprint, Identity, Intent, Inverse};
use crate::objective::recognise::{Analysis, Recognised};
use crate::objective::{EffectId, EvidenceId, Fact, Fate, Made};
use crate::text::one_line;

/// The kind of the effect that a job has by outliving its run.
const KEPT: &str = "process";

/// An effect on the model's word.
#[derive(Clone, Deserialize)]
pub struct Declared {
    kind: String,
    target: String,
    #[serde(skip)]
    kept: bool,
}

impl Declared {
    pub fn kept(command: &str) -> Self {
        Self {
            kind: KEPT.into(),
            target: command.into(),
            kept: true,
        }
    }

    /// A command keeps the effect that was declared of it, unless it is given another target.
    pub fn of(host: &Host, command: Digest, given: Option<Self>) -> Option<Self> {
        let given = given.filter(|it| !it.kind.trim().is_empty() || !it.target.trim().is_empty());
        let objective = host.objective();
        let earlier = objective
            .declared
            .get(&command)
            .and_then(|id| objective.ledger.get(*id));
        let earlier = earlier.map(|effect| Self {
            kind: effect.intent.identity.kind.clone(),
            target: effect.intent.identity.target.clone(),
            kept: false,
        });
        let same = |earlier: &Self| {
            given
                .as_ref()
                .is_none_or(|given| given.target == earlier.target)
        };
        earlier.filter(same).or(given)
    }

    /// The command is no part of its identity, so new wording does not make a new effect.
    fn recognised(&self) -> Recognised {
        let target = one_line(&self.target, usize::MAX);
        let identity = Identity {
            kind: one_line(&self.kind, 60).to_lowercase(),
            payload: Digest::of(&target),
            target: one_line(&target, 300),
        };
        let loopback = self.kept;
        Recognised::by_status(Intent { identity, loopback }, "")
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Follow {
    /// With the invocation that has claimed it.
    Gated(Option<Ticket>),
    Lasting,
    Status,
}

struct Tracked {
    /// `None` until it is in the ledger, which a gated effect with a dynamic identity enters late.
    id: Option<EffectId>,
    how: Recognised,
    follow: Follow,
}

pub struct Tracker {
    pub by: EvidenceId,
    tracked: Vec<Tracked>,
    gate: Option<Gate>,
    /// What stands before the command, for the gate's sake.
    pub preamble: String,
    /// The programs that came to the gate.
    seen: Vec<String>,
    inverses: Vec<Inverse>,
    later_inverses: Vec<Inverse>,
    declared: bool,
    foreground: bool,
}

impl Tracker {
    /// A recogniser outranks the model: what it declares counts only if nothing is recognised.
    pub fn new(
        host: &Host,
        analysis: &Analysis,
        declared: Option<Declared>,
        background: bool,
    ) -> Self {
        let declared = declared.filter(|d| d.kept || analysis.effects.is_empty());
        let kept = declared.as_ref().is_some_and(|declared| declared.kept);
        let lasts = |how: &Recognised| {
            let kind = how.intent.identity.kind.as_str();
            let recognised = !how.program.is_empty();
            how.endpoint.is_some() || (recognised && kind == "tunnel") || (kept && !recognised)
        };
        let mut effects = analysis.effects.clone();
        if !effects.iter().any(lasts) {
            effects.extend(declared.as_ref().map(Declared::recognised));
        }
        let foreground = !background && effects.iter().all(|how| how.detached || !lasts(how));
        let gateable = |how: &Recognised| {
            let is_reached = || match &how.hook {
                Some(hook) => Gate::can_hook() && which(&hook.program).is_some(),
                None => how.via_path && which(&how.program).is_some(),
            };
            foreground && !how.detached && !lasts(how) && is_reached()
        };
        let gated = Vec::from_iter(effects.iter().filter(|how| gateable(how)));
        let open = || {
            let programs = gated.iter().map(|how| how.program.as_str());
            let gate = Gate::open(host.processes.temp(), programs).ok()?;
            let preamble = gate.hook(gated.iter().flat_map(|how| &how.hook)).ok()?;
            Some((gate, preamble))
        };
        let (gate, preamble) = (!gated.is_empty()).then(open).flatten().unzip();
        let mut tracked: Vec<Tracked> = Vec::new();
        for how in effects {
            let follow = match () {
                () if lasts(&how) => Follow::Lasting,
                () if gate.is_some() && gateable(&how) => Follow::Gated(None),
                () => Follow::Status,
            };
            // In `send || send`, the gate decides on the second when it comes.
            let same = |t: &Tracked| t.follow == follow && t.how.intent == how.intent;
            if follow != Follow::Gated(None) || !tracked.iter().any(same) {
                tracked.push(Tracked {
                    id: None,
                    how,
                    follow,
                });
            }
        }
        Self {
            by: host.objective().next_evidence(),
            tracked,
            gate,
            preamble: preamble.unwrap_or_default(),
            seen: Vec::new(),
            inverses: analysis.inverses.clone(),
            later_inverses: analysis.later_inverses.clone(),
            declared: analysis.effects.is_empty(),
            foreground,
        }
    }

    pub fn footprint(&self) -> Footprint {
        match self.tracked.is_empty() {
            true => Footprint::Reads,
            false => Footprint::MayWrite,
        }
    }

    /// Whether to wait for the command's exit.
    pub fn in_foreground(&self) -> bool {
        self.foreground
    }

    pub fn has_lasting(&self) -> bool {
        self.tracked.iter().any(|t| t.follow == Follow::Lasting)
    }

    pub fn lasts(&self, by: EvidenceId) -> bool {
        self.by == by && self.has_lasting()
    }

    /// The effects whose identity is known before the command runs.
    pub fn intents(&self) -> Vec<Intent> {
        let known = self.tracked.iter().filter(|t| t.is_known());
        known.map(|t| t.how.intent.clone()).collect()
    }

    /// The facts that put those effects in the ledger, which must be the next to enter it.
    pub fn intend(&mut self, host: &Host) -> Vec<Fact> {
        let first = host.objective().ledger.next_id().index();
        let known = self.tracked.iter_mut().filter(|t| t.is_known());
        let intend = |(offset, tracked): (usize, &mut Tracked)| {
            tracked.id = Some(EffectId::at(first + offset));
            Fact::Intended {
                intent: tracked.how.intent.clone(),
                by: self.by,
                lasting: tracked.follow == Follow::Lasting,
            }
        };
        known.enumerate().map(intend).collect()
    }

    pub fn variables(&self, host: &Host) -> Vec<(&'static str, OsString)> {
        let mut variables: Vec<_> = self.gate.iter().flat_map(Gate::variables).collect();
        if let [only] = &self.tracked[..] {
            // The key stays the same until the effect has been applied, across retries and resumes.
            let identity = &only.how.intent.identity;
            let effects = host.objective().ledger.all().iter();
            let same = effects.filter(|effect| effect.intent.identity == *identity);
            let done = same.filter(|e| matches!(e.fate, Fate::Applied | Fate::Undone));
            let key = Digest::of_parts([
                host.journal.id.as_str(),
                &identity.kind,
                &identity.target,
                &identity.payload.to_string(),
                &done.count().to_string(),
            ]);
            variables.push(("OMNIUS_IDEMPOTENCY_KEY", key.to_string()[..32].into()));
        }
        variables
    }

    pub fn never_ran(&self, host: &mut Host) -> Result<()> {
        let ids = self.tracked.iter().filter_map(|tracked| tracked.id);
        host.observe(
            &ids.map(|id| settled(id, Fate::NotRun, None))
                .collect::<Vec<_>>(),
        )
    }

    /// Settles what can be settled now that the wait for the command is over.
    pub fn conclude(&mut self, host: &mut Host, job: &mut Job, timed_out: bool) -> Result<()> {
        while let Some(knock) = self.gate.as_mut().and_then(Gate::waiting) {
            self.answer(host, knock)?;
        }
        let mut facts = self.assess(host.journal.state().objective.ledger.all(), job, timed_out);
        if job.exit() == Some(Exit::Code(0)) && !timed_out {
            facts.splice(0..0, self.undone(host));
            host.observe(&facts)?;
            facts = self.undone_afterwards(host);
        }
        self.gate = None;
        host.observe(&facts)
    }

    /// Looks again at a command in the background, and says whether to keep looking.
    pub fn catch_up(&mut self, host: &mut Host) -> Result<bool> {
        let (name, effects) = (
            self.by.to_string(),
            host.journal.state().objective.ledger.all(),
        );
        let Some(job) = host
            .processes
            .jobs()
            .iter_mut()
            .find(|job| job.name == name)
        else {
            return Ok(false);
        };
        let (facts, active) = (self.assess(effects, job, false), job.is_active());
        host.observe(&facts)?;
        Ok(active && self.is_open(host))
    }

    /// Whether there is more to learn: a fate, or a URL.
    pub fn is_open(&self, host: &Host) -> bool {
        self.tracked.iter().any(|tracked| {
            let effect = tracked.id.and_then(|id| host.objective().ledger.get(id));
            effect.is_some_and(|effect| tracked.is_open(effect))
        })
    }

    fn assess(
        &self,
        effects: &[crate::objective::Effect],
        job: &mut Job,
        timed_out: bool,
    ) -> Vec<Fact> {
        let mut facts = Vec::new();
        for tracked in &self.tracked {
            let effect = tracked.id.map(|id| &effects[id.index()]);
            let Some(effect) = effect.filter(|effect| tracked.is_open(effect)) else {
                continue;
            };
            if tracked.follow == Follow::Lasting {
                facts.extend(lasting::assess(&tracked.how, effect, effects, job));
            } else if let Some(fate) = self.fate(tracked, job, timed_out) {
                facts.extend(concluded(&tracked.how, effect.id, fate));
            }
        }
        facts.extend(self.handles(effects, job, &facts));
        facts
    }

    fn fate(&self, tracked: &Tracked, job: &mut Job, timed_out: bool) -> Option<Fate> {
        let how = &tracked.how;
        let code = match job.exit() {
            Some(Exit::Code(code)) if !timed_out => Some(code),
            Some(_) => None,
            // A declared effect may be the very running of the job.
            None => return self.declared.then_some(Fate::Applied),
        };
        Some(match tracked.follow {
            Follow::Gated(Some(ticket)) => self.fate_at_gate(ticket, how, None),
            // Had it gone round the gate, it must have run for the command to succeed.
            Follow::Gated(None)
                if how.decides_status && code == Some(0) && !self.seen.contains(&how.program) =>
            {
                Fate::Applied
            }
            Follow::Gated(None) => Fate::NotRun,
            _ if how.detached && job.is_active() => return None,
            _ if how.decides_status => Fate::of_program(code, &how.absent_on, &[]),
            _ if code == Some(0) => Fate::Applied,
            _ => Fate::Lost,
        })
    }

    /// Ties the names that the command printed, such as containers' IDs, to its effects in order.
    fn handles(&self, effects: &[crate::objective::Effect], job: &Job, new: &[Fact]) -> Vec<Fact> {
        let applied = |id: &EffectId| {
            effects[id.index()].fate == Fate::Applied
                || new.contains(&settled(*id, Fate::Applied, None))
        };
        let printing = self.tracked.iter().filter(|t| t.how.prints_handle);
        let ids: Vec<EffectId> = printing.filter_map(|t| t.id.filter(applied)).collect();
        let output = if ids.is_empty() {
            String::new()
        } else {
            job.all_output()
        };
        let is_name = |line: &&str| line.len() >= 6 && !line.contains(char::is_whitespace);
        let names = output.lines().map(str::trim).filter(is_name);
        let named = |(id, name): (EffectId, &str)| {
            let made = Made {
                handle: Some(name.into()),
                ..Made::default()
            };
            settled(id, Fate::Applied, Some(made))
        };
        ids.into_iter().zip(names).map(named).collect()
    }

    fn undone(&self, host: &Host) -> Vec<Fact> {
        undo(host, &self.inverses, |by| by < self.by)
    }

    fn undone_afterwards(&self, host: &Host) -> Vec<Fact> {
        undo(host, &self.later_inverses, |_| true)
    }
}

impl Tracked {
    fn is_known(&self) -> bool {
        !(self.how.dynamic && self.follow == Follow::Gated(None))
    }

    fn is_open(&self, effect: &crate::objective::Effect) -> bool {
        let unannounced = self.how.endpoint.is_some() && effect.made.url.is_none();
        effect.fate == Fate::Pending || (effect.fate == Fate::Applied && unannounced)
    }
}

fn settled(effect: EffectId, fate: Fate, made: Option<Made>) -> Fact {
    Fact::Settled { effect, fate, made }
}

/// An effect's fate and, if it was applied and its recogniser names a probe, the host's criterion.
fn concluded(how: &Recognised, id: EffectId, fate: Fate) -> Vec<Fact> {
    let probe = how.probe.clone().filter(|_| fate == Fate::Applied);
    let reachable = probe.map(|probe| lasting::reachable(id, &how.intent.identity.target, probe));
    [settled(id, fate, None)]
        .into_iter()
        .chain(reachable)
        .collect()
}

fn undo(host: &Host, inverses: &[Inverse], among: impl Fn(EvidenceId) -> bool) -> Vec<Fact> {
    (host.objective().ledger.all().iter())
        .filter(|effect| among(effect.by) && inverses.iter().any(|i| effect.is_undone_by(i)))
        .map(|effect| settled(effect.id, Fate::Undone, None))
        .collect()
}

/// Lines for a result on the effects of the call `by`.
pub fn describe(host: &Host, by: EvidenceId) -> String {
    const MOST: usize = 20;
    let effects = host.objective().ledger.all();
    let own = &effects[effects.partition_point(|effect| effect.by < by)..];
    let own = own.iter().take_while(|effect| effect.by == by);
    let mut text = String::new();
    for effect in own.clone().take(MOST) {
        text += &format!("\nEffect {effect} is {}.", effect.fate.describe());
        if let Some(url) = &effect.made.url {
            text += &format!(" Its URL: {url}");
        } else if effect.fate == Fate::ToolError {
            text += " A call with other arguments may follow.";
        } else if effect.is_in_question() {
            text += &format!(
                " Settle it with a command that has \"probes\": \"{}\".",
                effect.id
            );
        }
    }
    if let Some(more) = own.count().checked_sub(MOST).filter(|more| *more > 0) {
        text += &format!("\nThere are {more} more effects.");
    }
    text
}

/// Gives recognisers the files that a command names. A large one is known by its digest.
pub fn file_reader(folder: &Path) -> impl Fn(&Path) -> Option<Vec<u8>> {
    const LARGE: u64 = 8 << 20;
    move |path| {
        let path = folder.join(path);
        let metadata = path.metadata().ok().filter(|found| found.is_file())?;
        if metadata.len() <= LARGE {
            return std::fs::read(path).ok();
        }
        let digest = std::fs::File::open(path).and_then(Digest::of_reader).ok()?;
        Some(digest.to_string().into())
    }
}
