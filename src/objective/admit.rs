//! Whether a call may run.

use super::convergence::Rung;
use super::fact::Refusal;
use super::intent::{Footprint, Intent, Inverse};
use super::ledger::{Effect, Fate};
use super::reconcile::all_hold;
use super::state::Objective;
use super::verification::Verdict;
use crate::digest::Digest;

/// What a call would do.
#[derive(Clone, Copy, Debug)]
pub struct Plan<'a> {
    pub action: Digest,
    pub footprint: Footprint,
    pub intents: &'a [Intent],
    /// What it undoes before its own effects.
    pub inverses: &'a [Inverse],
}

pub fn admit(objective: &Objective, plan: &Plan) -> Result<(), Refusal> {
    for (at, intent) in plan.intents.iter().enumerate() {
        admit_effect(objective, intent, plan.inverses)?;
        if plan.intents[..at].contains(intent) && !is_repeatable(objective, intent) {
            return Err(Refusal::Twice);
        }
    }
    let needed = |intent| is_repeatable(objective, intent);
    if all_hold(objective) && !plan.intents.iter().all(needed) {
        return Err(Refusal::Unneeded);
    }
    let convergence = &objective.convergence;
    if plan.footprint != Footprint::Reads
        && convergence.rung() >= Some(Rung::Alternate)
        && convergence.would_repeat(plan.action)
    {
        return Err(Refusal::Repetition);
    }
    Ok(())
}

/// Whether the ledger lets this effect happen.
pub fn admit_effect(
    objective: &Objective,
    intent: &Intent,
    inverses: &[Inverse],
) -> Result<(), Refusal> {
    if is_repeatable(objective, intent) {
        return Ok(());
    }
    let edited_since = |effect: &Effect| {
        intent.loopback && effect.fate != Fate::Pending && objective.last_edit > Some(effect.by)
    };
    let barring = objective.ledger.all().iter().rfind(|effect| {
        effect.bars(intent)
            && !edited_since(effect)
            && !objective.ledger.is_superseded(effect)
            && !is_unusable(objective, effect)
            && !inverses.iter().any(|inverse| effect.is_undone_by(inverse))
    });
    barring.map_or(Ok(()), |effect| Err(Refusal::Duplicate(effect.id)))
}

/// Only the host's own probe can show that: a model's check may be the wrong one.
fn is_unusable(objective: &Objective, effect: &Effect) -> bool {
    objective.contract.criteria().any(|criterion| {
        criterion.effect == Some(effect.id)
            && objective.verdict(criterion) == Some(Verdict::ArtifactFailed)
    })
}

/// A repeatable target covers what lies below it, and may leave out the scheme.
fn is_repeatable(objective: &Objective, intent: &Intent) -> bool {
    let target = intent.identity.target.to_lowercase();
    let target = target.replacen("localhost", "127.0.0.1", 1);
    let bare = target.split_once("://").map_or("", |(_, rest)| rest);
    objective.repeatable.iter().any(|pattern| {
        let pattern = pattern.trim_end_matches('/').to_lowercase();
        let pattern = pattern.replacen("localhost", "127.0.0.1", 1);
        let mut rests = [&target, bare]
            .into_iter()
            .filter_map(|t| t.strip_prefix(&pattern));
        !pattern.is_empty()
            && rests.any(|rest| rest.is_empty() || rest.starts_with(['/', '?', ' ']))
    })
}
