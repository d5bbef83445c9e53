//! The one decision on what happens next.

use super::contract::{Criterion, Source};
use super::convergence::Rung;
use super::fact::{Offer, Refusal};
use super::id::{CriterionId, EffectId, EvidenceId};
use super::state::Objective;

/// How many turns without tools the model gets to give its answer.
const CLOSING_TURNS: u8 = 2;
/// How many answers in a row may miss the output schema.
const MOST_MISFITS: u8 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    Continue,
    VerifyDue(CriterionId),
    /// The offered answer goes back to the model, and the work continues.
    Decline(Objection),
    DeliverDue(Delivery),
    NeedsInput,
    ExternallyBlocked(Blocker),
    NoDelta(Rung),
    /// The model gives no answer that fits the output schema.
    NoValidAnswer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Objection {
    Unmet,
    /// Files changed, and nothing checks them.
    Unchecked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// The model is told to answer, and keeps its tools.
    Advised,
    /// The model must answer without tools.
    Closing,
    /// The model gives no answer, so its earlier one is offered for it.
    Recall,
    /// The run ends, and the user's or the host's criteria hold.
    Verified,
    /// The run ends with an answer that neither of them has checked.
    Answered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blocker {
    /// The model says so, with a failure behind it.
    Claimed,
    /// This effect is unknown, or failed and was never applied.
    Effect(EffectId),
    /// The last attempted change was refused.
    Denied(EvidenceId, Refusal),
}

/// Decides the next step. Pure, so replaying a journal gives the same decisions.
pub fn reconcile(objective: &Objective) -> Decision {
    if objective.question.is_some() {
        return Decision::NeedsInput;
    }
    if objective.claim.is_some() {
        return Decision::ExternallyBlocked(Blocker::Claimed);
    }
    if objective.misfits >= MOST_MISFITS {
        let blocker = obstacle(objective, false).filter(|_| !suffices(objective));
        return blocker.map_or(Decision::NoValidAnswer, Decision::ExternallyBlocked);
    }
    if let Some(criterion) = due(objective) {
        return Decision::VerifyDue(criterion);
    }
    if let Some(offer) = &objective.offer {
        return judge(objective, offer);
    }
    if objective.in_turn {
        return Decision::Continue;
    }
    let rung = objective.convergence.rung();
    let (suffices, stalled) = (suffices(objective), rung == Some(Rung::Pause));
    if suffices || stalled {
        return wind_up(objective, suffices);
    }
    match rung {
        _ if all_hold(objective) => Decision::DeliverDue(Delivery::Advised),
        Some(rung) => Decision::NoDelta(rung),
        None => Decision::Continue,
    }
}

/// Whether there is an `--until`, and it holds with every other check of the user.
pub fn suffices(objective: &Objective) -> bool {
    let mut users = of_source(objective, Source::User);
    users.clone().any(|c| c.sufficient) && users.all(|c| objective.holds(c))
}

/// Whether the run may end as verified with no answer, which an output schema never allows.
pub fn needs_no_answer(objective: &Objective) -> bool {
    suffices(objective) && objective.contract.shape().is_none()
}

pub(super) fn all_hold(objective: &Objective) -> bool {
    objective.has_a_check() && objective.contract.criteria().all(|c| objective.holds(c))
}

fn of_source(objective: &Objective, source: Source) -> impl Iterator<Item = &Criterion> + Clone {
    (objective.contract.criteria()).filter(move |c| c.source == source)
}

fn due(objective: &Objective) -> Option<CriterionId> {
    let criteria = || objective.contract.criteria();
    if let Some(urgent) = criteria().find(|c| objective.urgent.contains(&c.id)) {
        return Some(urgent.id);
    }
    let untried = |c: &&Criterion| c.verifier.is_some() && objective.verdict(c).is_none();
    let models = || of_source(objective, Source::Model);
    let next = if objective.offer.is_some() || suffices(objective) {
        models().chain(criteria()).find(untried)
    } else if objective.in_turn || !criteria().any(|c| c.sufficient) {
        None
    } else if models().any(|c| objective.verdict(c).is_some()) && models().any(|c| untried(&c)) {
        // Once begun, the model's checks all run, so that the user's need follow only once.
        models().find(untried)
    } else {
        // The other checks wait for `--until`, and the first failure ends the round.
        let users = of_source(objective, Source::User);
        let until = users.clone().filter(|c| c.sufficient);
        let first_open = until.chain(users).find(|c| !objective.holds(c));
        first_open.filter(untried)
    };
    next.map(|criterion| criterion.id)
}

fn judge(objective: &Objective, offer: &Offer) -> Decision {
    if suffices(objective) {
        return Decision::DeliverDue(Delivery::Verified);
    }
    if objective.unmet().next().is_some() {
        return Decision::Decline(Objection::Unmet);
    }
    let vouched = (objective.contract.criteria()).any(|c| c.source != Source::Model);
    match obstacle(objective, offer.changed) {
        Some(blocker @ Blocker::Effect(_)) => Decision::ExternallyBlocked(blocker),
        _ if vouched => Decision::DeliverDue(Delivery::Verified),
        Some(blocker) => Decision::ExternallyBlocked(blocker),
        None if offer.changed && !objective.has_a_check() && !objective.reminded => {
            Decision::Decline(Objection::Unchecked)
        }
        None if objective.contract.shape().is_some() => Decision::DeliverDue(Delivery::Verified),
        None => Decision::DeliverDue(Delivery::Answered),
    }
}

/// No more work will be done, either because none is needed or because none is being achieved.
fn wind_up(objective: &Objective, suffices: bool) -> Decision {
    if (suffices || all_hold(objective)) && objective.closing_turns < CLOSING_TURNS {
        Decision::DeliverDue(Delivery::Closing)
    } else if objective.candidate().is_some() {
        Decision::DeliverDue(Delivery::Recall)
    } else if needs_no_answer(objective) {
        Decision::DeliverDue(Delivery::Verified)
    } else if suffices {
        Decision::NoValidAnswer
    } else {
        let blocker = obstacle(objective, false).filter(|_| objective.declined);
        blocker.map_or(Decision::NoDelta(Rung::Pause), Decision::ExternallyBlocked)
    }
}

fn obstacle(objective: &Objective, changed: bool) -> Option<Blocker> {
    let effect = objective.ledger.unsettled();
    let denial = objective.denial.filter(|d| !(d.outrun && changed));
    (effect.map(|effect| Blocker::Effect(effect.id)))
        .or(denial.map(|denial| Blocker::Denied(denial.evidence, denial.refusal)))
}
