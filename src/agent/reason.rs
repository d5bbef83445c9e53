//! Why a run stopped short and what would lift it, in the host's words and from its facts alone.

use super::End;
use crate::journal::{Reason, ReasonKind};
use crate::objective::{
    Blocker, CriterionId, Effect, EffectState, EvidenceId, Fate, Outcome, Refusal, Source, Verdict,
};
use crate::text::one_line;
use crate::tools::{Host, permit};

pub(super) fn of(host: &Host, end: &End) -> Option<Reason> {
    Some(match end {
        End::Verified | End::Answered => return None,
        End::Question => {
            let effect = host
                .objective()
                .ledger
                .all()
                .iter()
                .rfind(|e| e.is_in_question())?;
            let message = format!("{effect} is {}", effect.fate.describe());
            reason(ReasonKind::Question, message, Some(rulings(effect)))
        }
        End::Blocked(blocker) => blocked(host, *blocker)?,
        End::Paused(ReasonKind::NoDelta) if let Some(id) = invalid_check(host) => {
            let hint = "if the fault is in the check, resume with a corrected --check or --until, or with --protect '!FILE'";
            let why = host.state().checks.get(&id).map_or("", |check| &check.text);
            let message = format!(
                "your check {id} cannot judge the work: {}",
                one_line(why, 300)
            );
            reason(ReasonKind::NoDelta, message, Some(hint.into()))
        }
        End::Paused(kind) => paused(*kind),
        End::Provider(error) => reason(ReasonKind::Provider, error, error.hint.clone()),
        End::Interrupted => reason(
            ReasonKind::Signal,
            "a signal or a request stopped the run",
            None,
        ),
        End::Queued => reason(ReasonKind::Queued, "the run has not had its turn yet", None),
        End::Failed(error) => reason(ReasonKind::Error, error, error.hint.clone()),
    })
}

fn reason(kind: ReasonKind, message: impl ToString, hint: Option<String>) -> Reason {
    Reason {
        kind,
        message: message.to_string(),
        hint,
        evidence: Vec::new(),
    }
}

fn invalid_check(host: &Host) -> Option<CriterionId> {
    let objective = host.objective();
    let mut users = objective.unmet().filter(|c| c.source == Source::User);
    Some(
        users
            .find(|c| objective.verdict(c) == Some(Verdict::VerifierInvalid))?
            .id,
    )
}

fn paused(kind: ReasonKind) -> Reason {
    let bound = |flag: &str| {
        let hint = format!("resume to go on for as long again, or with a higher {flag}");
        reason(kind, format!("the run reached {flag}"), Some(hint))
    };
    match kind {
        ReasonKind::MaxTurns => bound("--max-turns"),
        ReasonKind::MaxTime => bound("--max-time"),
        ReasonKind::MaxTokens => bound("--max-tokens"),
        ReasonKind::MaxCost => bound("--max-cost"),
        ReasonKind::InvalidAnswer => reason(
            kind,
            "the model gave no answer that fits the output schema",
            Some("resume with advice, a corrected --output-schema or another --model".into()),
        ),
        ReasonKind::Unmetered => reason(
            kind,
            "the server did not report what its reply used, so the bound cannot be kept",
            Some("bound a new run with --max-turns or --max-time instead".into()),
        ),
        _ => {
            let hint = "resume with advice as the answer, or with another --model";
            reason(
                kind,
                "the model kept repeating itself with no progress",
                Some(hint.into()),
            )
        }
    }
}

fn blocked(host: &Host, blocker: Blocker) -> Option<Reason> {
    let objective = host.objective();
    let (reason, evidence) = match blocker {
        Blocker::Effect(id) => {
            let effect = objective.ledger.get(id)?;
            (unsettled(host, effect), vec![effect.by])
        }
        Blocker::Denied(id, refusal) => (denied(host, id, refusal), vec![id]),
        Blocker::Claimed => {
            let claim = objective.claim.as_ref()?;
            let denial =
                claim
                    .evidence
                    .iter()
                    .find_map(|id| match objective.outcomes[id.index()] {
                        Outcome::Refused(refusal) if refusal.is_policy() => {
                            Some(denied(host, *id, refusal))
                        }
                        _ => None,
                    });
            let known = denial.or(objective.ledger.unsettled().map(|it| unsettled(host, it)));
            let hint = match host.sandbox.has_network() {
                true => "remove the blocker, and resume",
                false => "remove the blocker, and resume; with --network, if it needs that",
            };
            let (kind, hint) = known.map_or((ReasonKind::Reported, Some(hint.into())), |r| {
                (r.kind, r.hint)
            });
            (reason(kind, &claim.reason, hint), claim.evidence.clone())
        }
    };
    Some(Reason { evidence, ..reason })
}

fn unsettled(host: &Host, effect: &Effect) -> Reason {
    let message = format!("the effect {effect} is {}", effect.fate.describe());
    match effect.fate.state() {
        _ if effect.fate == Fate::Refused => {
            let (kind, hint) = permit::remedy(host, Refusal::Network);
            reason(kind, message, Some(hint.into()))
        }
        EffectState::Absent => {
            let hint = "remove the cause of its failure, and resume";
            reason(ReasonKind::EffectFailed, message, Some(hint.into()))
        }
        _ => reason(ReasonKind::EffectUnknown, message, Some(rulings(effect))),
    }
}

fn rulings(effect: &Effect) -> String {
    let text = match effect.fate.state() {
        EffectState::Applied => "to let it repeat, start your answer with \"again\"",
        _ => {
            "see whether it happened; then resume with the answer \"done\" if so, or \"again\" if not"
        }
    };
    text.into()
}

fn denied(host: &Host, id: EvidenceId, refusal: Refusal) -> Reason {
    let result = host.state().conversation.result(id).unwrap_or_default();
    let result = one_line(&result.replace(permit::ADVICE, ""), 300);
    let (kind, hint) = permit::remedy(host, refusal);
    reason(
        kind,
        format!("the last attempted change was refused: {result}"),
        Some(hint.into()),
    )
}
