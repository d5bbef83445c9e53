//! The fold of facts into an objective's state.

use std::collections::{BTreeMap, BTreeSet};

use super::contract::{Amendment, Contract, Criterion, Proposal, Source, Verifier};
use super::convergence::Convergence;
use super::fact::{Action, Claim, Fact, Offer, Outcome, Question, Refusal};
use super::id::{CriterionId, EffectId, EvidenceId};
use super::intent::Footprint;
use super::ledger::{Fate, Ledger, Made};
use super::signal::Signal;
use super::urls::Provenance;
use super::verification::{Receipt, Verdict};
use crate::digest::Digest;

/// The last attempted change, when policy refused it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Denial {
    pub evidence: EvidenceId,
    pub refusal: Refusal,
    /// A program has succeeded since, and may have made the change another way.
    pub outrun: bool,
    /// The permissions have changed since, so any success clears it.
    pub lifted: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Objective {
    pub contract: Contract,
    pub ledger: Ledger,
    pub convergence: Convergence,
    /// Raised by whatever may have changed the files.
    pub revision: u64,
    /// The outcome of each call, in the order of their IDs.
    pub outcomes: Vec<Outcome>,
    /// The effect that the model last declared of each command.
    pub declared: BTreeMap<Digest, EffectId>,
    pub offer: Option<Offer>,
    /// How the model's last reply missed the output schema.
    pub misfit: Option<String>,
    /// Such answers in this cycle, since the last that fitted.
    pub(super) misfits: u8,
    pub question: Option<Question>,
    pub claim: Option<Claim>,
    pub(super) receipts: BTreeMap<CriterionId, Receipt>,
    /// The URLs that tools have shown to exist.
    pub(super) sources: BTreeSet<(Provenance, String)>,
    /// Criteria to verify now, without waiting for an answer.
    pub(super) urgent: BTreeSet<CriterionId>,
    ever_satisfied: BTreeSet<CriterionId>,
    /// An answer that nothing has contradicted, and its revision.
    candidate: Option<(String, u64)>,
    pub(super) repeatable: Vec<String>,
    pub(super) last_edit: Option<EvidenceId>,
    pub(super) denial: Option<Denial>,
    /// A command that seemed only to read has run at this revision.
    unsure: bool,
    pub(super) in_turn: bool,
    pub(super) closing_turns: u8,
    pub(super) reminded: bool,
    /// The model's last reply was an answer that went back to it.
    pub(super) declined: bool,
}

impl Objective {
    pub fn apply(&mut self, fact: &Fact) -> Option<Signal> {
        match fact {
            Fact::Requested(request) => self.begin(*request),
            Fact::CycleBegan { limits, repeatable } => {
                self.convergence.limits = *limits;
                self.repeatable = repeatable.clone();
                return self.new_cycle();
            }
            Fact::Amended(amendment) => self.amend(amendment),
            Fact::Permitted => self.denial.iter_mut().for_each(|it| it.lifted = true),
            Fact::Ruled(ruling) => self.ledger.hear(*ruling),
            Fact::TurnBegan { closing } => {
                self.in_turn = true;
                self.misfit = None;
                self.declined = false;
                self.closing_turns = if *closing { self.closing_turns + 1 } else { 0 };
            }
            Fact::Dispatched {
                footprint: Footprint::Reads,
                inferred,
            } => self.unsure |= inferred,
            Fact::Dispatched { .. } | Fact::Touched => self.touch(),
            Fact::Intended {
                intent,
                by,
                lasting,
            } => self.ledger.open(intent, *by, *lasting),
            Fact::Declared { command, effect } => _ = self.declared.insert(*command, *effect),
            Fact::Sourced { urls, receipt } => {
                (self.sources).extend(urls.iter().map(|url| (*receipt, url.clone())));
            }
            Fact::Delivered => self.convergence.forget(),
            Fact::Settled { effect, fate, made } => return self.settle(*effect, *fate, made),
            Fact::Barred(refusal) => return self.refused(self.next_evidence(), *refusal),
            Fact::Returned(action) => return self.returned(action),
            Fact::Forgot => self.convergence.excuse_reads(),
            Fact::TurnEnded => return self.end_turn(),
            Fact::Verified(receipt) => return self.verified(receipt),
            Fact::Outdated(criteria) => self.receipts.retain(|id, _| !criteria.contains(id)),
            Fact::Drafted(text) => self.candidate = Some((text.clone(), self.revision)),
            Fact::Offered(offer) => self.offered(offer),
            Fact::Misfit(errors) => return self.misfitted(errors),
            Fact::Declined => return self.decline(),
            Fact::Asked(question) => {
                self.question = Some(question.clone());
                return Some(Signal::Suspended);
            }
            Fact::Blocked(claim) => {
                let backed = claim.evidence.iter().any(|id| self.shows_a_blocker(*id));
                self.claim = backed.then(|| claim.clone());
            }
        }
        None
    }

    pub fn next_evidence(&self) -> EvidenceId {
        EvidenceId::at(self.outcomes.len())
    }

    /// Whether the model was told to give this turn's reply without tools.
    pub fn is_closing(&self) -> bool {
        self.closing_turns > 0
    }

    pub fn shows_a_blocker(&self, evidence: EvidenceId) -> bool {
        let outcome = self.outcomes.get(evidence.index());
        let unsettled = self.ledger.unsettled();
        outcome.is_some_and(|outcome| outcome.shows_a_blocker())
            || unsettled.is_some_and(|effect| {
                let barred = Outcome::Refused(Refusal::Duplicate(effect.id));
                effect.by == evidence || outcome == Some(&barred)
            })
    }

    /// The results that show a blocker, newest first.
    pub fn blockers(&self) -> impl Iterator<Item = EvidenceId> {
        let results = (0..self.outcomes.len()).rev().map(EvidenceId::at);
        results.filter(|id| self.shows_a_blocker(*id))
    }

    /// Whether a check has been tried on the files as they are, and has not passed.
    pub fn is_failing(&self) -> bool {
        self.unmet().any(|c| self.verdict(c).is_some())
    }

    /// The criterion's latest receipt, of whichever revision.
    pub fn receipt(&self, criterion: CriterionId) -> Option<&Receipt> {
        self.receipts.get(&criterion)
    }

    /// The verdict that stands now. A receipt about an effect stands while the effect does.
    pub fn verdict(&self, criterion: &Criterion) -> Option<Verdict> {
        let receipt = self.receipt(criterion.id);
        match criterion.effect.and_then(|id| self.ledger.get(id)) {
            Some(effect) if effect.fate == Fate::Exited => Some(Verdict::ArtifactFailed),
            Some(_) => receipt.map(|receipt| receipt.verdict),
            None => (receipt.filter(|r| r.revision == self.revision)).map(|r| r.verdict),
        }
    }

    pub fn holds(&self, criterion: &Criterion) -> bool {
        self.verdict(criterion).is_some_and(Verdict::satisfies)
    }

    /// An earlier answer worth offering again when the model gives no other. One that no check can
    /// vouch for is good only for the files as they were.
    pub fn candidate(&self) -> Option<&str> {
        let (text, revision) = self.candidate.as_ref()?;
        (*revision == self.revision || self.has_a_check()).then_some(text)
    }

    pub(super) fn has_a_check(&self) -> bool {
        self.contract.criteria().any(|c| c.verifier.is_some())
    }

    /// Whether the verdict on an answer depends on whether files have changed.
    pub fn minds_changes(&self) -> bool {
        !self.has_a_check() || self.denial.is_some()
    }

    /// Whether the model has been asked for a check, and has given none.
    pub fn wants_a_check(&self) -> bool {
        self.reminded && !self.has_a_check()
    }

    /// The criteria that have a check and do not hold.
    pub fn unmet(&self) -> impl Iterator<Item = &Criterion> {
        (self.contract.criteria()).filter(|c| c.verifier.is_some() && !self.holds(c))
    }

    fn begin(&mut self, request: Digest) {
        self.ledger.hand_down();
        *self = Self {
            contract: Contract::new(request),
            ledger: std::mem::take(&mut self.ledger),
            outcomes: std::mem::take(&mut self.outcomes),
            declared: std::mem::take(&mut self.declared),
            sources: std::mem::take(&mut self.sources),
            last_edit: self.last_edit,
            ..Self::default()
        };
    }

    fn new_cycle(&mut self) -> Option<Signal> {
        let resumed = self.revision > 0;
        self.touch();
        self.convergence.new_cycle();
        self.claim = None;
        // An answer that met an obstacle is not judged again before the model has had another go.
        if self.denial.is_some() || self.ledger.unsettled().is_some() {
            self.offer = None;
        }
        self.in_turn = false;
        (self.closing_turns, self.misfits) = (0, 0);
        self.declined = false;
        resumed.then_some(Signal::Resumed)
    }

    fn touch(&mut self) {
        self.revision += 1;
        self.unsure = false;
    }

    fn amend(&mut self, amendment: &Amendment) {
        self.contract.amend(amendment);
        let newest = self.contract.criteria().last().map(|c| c.id);
        let acted = self.ledger.own().iter().any(|e| e.fate == Fate::Applied);
        match amendment {
            Amendment::Said { .. } => {
                (self.question, self.offer, self.candidate) = (None, None, None);
                self.convergence.forget();
            }
            Amendment::Shape(_) => (self.offer, self.candidate, self.misfit) = (None, None, None),
            Amendment::Reachable { .. } => self.urgent.extend(newest),
            Amendment::Proposed(Proposal::Criterion {
                verifier: Some(verifier),
                ..
            }) if acted || matches!(verifier, Verifier::Probe(_)) => self.urgent.extend(newest),
            Amendment::Proposed(Proposal::Replacement { criterion, .. }) => {
                let own = self.contract.criterion(*criterion);
                if own.is_some_and(|c| c.source == Source::Model) {
                    self.receipts.remove(criterion);
                    self.urgent.extend(acted.then_some(*criterion));
                }
            }
            _ => {}
        }
    }

    fn settle(&mut self, id: EffectId, fate: Fate, made: &Option<Made>) -> Option<Signal> {
        let effect = self.ledger.get_mut(id)?;
        effect.fate = fate;
        if let Some(made) = made {
            effect.made = made.clone();
        }
        match fate {
            Fate::Applied => {
                self.denial = None;
                let own = self.contract.criteria();
                let own = own.filter(|c| c.source == Source::Model && c.verifier.is_some());
                self.urgent.extend(own.map(|c| c.id));
            }
            Fate::Undone => self.contract.withdraw_for(id),
            _ => {}
        }
        let state = fate.state();
        Some(Signal::Effect { id, state })
    }

    fn returned(&mut self, action: &Action) -> Option<Signal> {
        let evidence = self.next_evidence();
        self.outcomes.push(action.outcome);
        if self.convergence.observe(action) {
            self.last_edit = Some(evidence);
        }
        if action.waited_ms > 0 {
            self.touch();
        }
        match (action.outcome, action.footprint, &mut self.denial) {
            (Outcome::Succeeded, Footprint::Edits, denial) => *denial = None,
            (Outcome::Succeeded, _, denial @ Some(Denial { lifted: true, .. })) => *denial = None,
            (Outcome::Succeeded, Footprint::MayWrite, Some(denial)) => denial.outrun = true,
            (Outcome::Refused(refusal), ..) => return self.refused(evidence, refusal),
            _ => {}
        }
        None
    }

    fn refused(&mut self, evidence: EvidenceId, refusal: Refusal) -> Option<Signal> {
        if let Refusal::Duplicate(id) = refusal {
            self.ledger.get_mut(id)?.contested = true;
        } else if refusal.is_policy() {
            self.denial = Some(Denial {
                evidence,
                refusal,
                outrun: false,
                lifted: false,
            });
        }
        Some(Signal::Refused(refusal))
    }

    fn end_turn(&mut self) -> Option<Signal> {
        self.in_turn = false;
        self.convergence.end_turn();
        let streak = self.convergence.level();
        (self.convergence.rung()).map(|_| Signal::NoDelta { streak })
    }

    fn verified(&mut self, receipt: &Receipt) -> Option<Signal> {
        let (id, mut verdict) = (receipt.criterion, receipt.verdict);
        self.urgent.remove(&id);
        let criterion = self.contract.criterion(id)?;
        let before = self.receipts.get(&id).map(|receipt| receipt.verdict);
        // Only a sound verifier's failure contradicts what was shown of an effect that still stands.
        if let Some(before) = before.filter(|v| v.satisfies() && criterion.effect.is_some())
            && verdict == Verdict::Inconclusive
        {
            verdict = before;
        }
        // A command of the model's may change files, so the user's checks must come after it.
        if criterion.source == Source::Model
            && matches!(criterion.verifier, Some(Verifier::Command(_)))
        {
            for users in self
                .contract
                .criteria()
                .filter(|c| c.source == Source::User)
            {
                self.receipts.remove(&users.id);
            }
        }
        if criterion.sufficient && !verdict.satisfies() {
            let last = self.receipts.get(&id);
            (self.convergence).fell_short(last.is_some_and(|last| last.output == receipt.output));
        }
        if verdict == Verdict::ArtifactFailed {
            self.candidate.take_if(|(_, at)| *at == receipt.revision);
        }
        // The model's own criteria are not progress, or declaring easy ones would never end.
        if verdict.satisfies()
            && criterion.source != Source::Model
            && self.ever_satisfied.insert(id)
        {
            self.convergence.progress();
        }
        let receipt = Receipt {
            verdict,
            ..receipt.clone()
        };
        self.receipts.insert(id, receipt);
        (before != Some(verdict)).then_some(Signal::Criterion { id, verdict })
    }

    fn offered(&mut self, offer: &Offer) {
        // The final checks must not rest on a guess about what a command did.
        if self.unsure {
            self.touch();
        }
        self.offer = Some(offer.clone());
        self.misfits = 0;
        self.candidate = (!offer.recalled).then(|| (offer.text.clone(), self.revision));
        // A probe is cheap, and what it looks at changes with no call.
        let probed = |c: &&Criterion| matches!(c.verifier, Some(Verifier::Probe(_)));
        let probes = self.contract.criteria().filter(probed);
        self.urgent.extend(probes.map(|c| c.id));
    }

    fn misfitted(&mut self, errors: &str) -> Option<Signal> {
        (self.misfit, self.offer, self.candidate) = (Some(errors.into()), None, None);
        self.misfits = self.misfits.saturating_add(1);
        // These have a bound of their own, so they do not use up the turns for closing.
        self.closing_turns = self.closing_turns.saturating_sub(1);
        self.in_turn = false;
        Some(Signal::AnswerDeclined)
    }

    /// An answer that keeps failing in the same way is a repeated action like any other.
    fn decline(&mut self) -> Option<Signal> {
        self.offer = None;
        self.declined = true;
        let receipts = self.unmet().filter_map(|c| self.receipt(c.id));
        let failure = Digest::of_parts(receipts.map(|receipt| receipt.output));
        if (self.unmet()).any(|c| self.verdict(c) == Some(Verdict::ArtifactFailed)) {
            self.candidate = None;
        }
        self.reminded |= !self.has_a_check();
        self.convergence.observe(&Action {
            digest: Digest::of("answer"),
            footprint: Footprint::Reads,
            outcome: Outcome::Failed,
            failure: Some(failure),
            rewrote: None,
            altered: false,
            agent: None,
            waited_ms: 0,
        });
        Some(Signal::AnswerDeclined)
    }
}
