//! The loop: do what the reconciler says, until it says to stop.

use std::time::Instant;

use super::children::Children;
use super::compact::Window;
use super::schema::Attempts;
use super::{End, verify};
use crate::error::Result;
use crate::journal::{Key, ReasonKind, Report};
use crate::model;
use crate::objective::{
    Decision, Delivery, Fact, Objection, Offer, Rung, needs_no_answer, reconcile,
};
use crate::schema::Schema;
use crate::tools::{self, Host};

/// One process's time with a run. What must outlast it is in the journal.
pub(super) struct Cycle {
    pub host: Host,
    pub _key: Option<Key>,
    pub model_settings: model::Settings,
    pub deadline: Option<Instant>,
    pub resumed: bool,
    /// The result of a finished run that is taken up again under its key.
    pub finished: Option<Report>,
    /// Whether the model has been needed yet.
    pub asked: bool,
    /// Whether it has had a turn with tools.
    pub worked: bool,
    pub output_schema: Option<Schema>,
    /// What the model must hear before its next reply.
    pub objection: Option<Objection>,
    /// Replies in a row that could not be used.
    pub misses: u32,
    pub window: Window,
    pub attempts: Attempts,
    pub children: Children,
}

impl Cycle {
    pub async fn run(&mut self) -> Result<End> {
        let mut reported = Vec::new();
        loop {
            self.host.report_criteria(&mut reported);
            let objective = self.host.objective();
            match reconcile(objective) {
                Decision::NeedsInput => return Ok(End::Question),
                Decision::ExternallyBlocked(blocker) => return Ok(End::Blocked(blocker)),
                Decision::NoDelta(Rung::Pause) => return Ok(End::Paused(ReasonKind::NoDelta)),
                Decision::NoValidAnswer => return Ok(End::Paused(ReasonKind::InvalidAnswer)),
                Decision::DeliverDue(Delivery::Verified) => return Ok(End::Verified),
                Decision::DeliverDue(Delivery::Answered) => return Ok(End::Answered),
                Decision::DeliverDue(_) if !self.asked && needs_no_answer(objective) => {
                    return Ok(End::Verified);
                }
                Decision::DeliverDue(Delivery::Recall) => self.recall()?,
                Decision::VerifyDue(criterion) => verify::run(&mut self.host, criterion).await?,
                Decision::Decline(objection) => {
                    self.objection = Some(objection);
                    self.host.observe(&[Fact::Declined, Fact::TurnEnded])?;
                }
                decision => {
                    if let Some(end) = self.advance(decision).await? {
                        return Ok(end);
                    }
                }
            }
            // A step that never waits must not keep a signal or the deadline waiting.
            tokio::task::coop::consume_budget().await;
        }
    }

    /// Runs the model's next call, or asks it for more.
    async fn advance(&mut self, decision: Decision) -> Result<Option<End>> {
        if let Some(call) = self.host.state().conversation.open.front().cloned() {
            tools::call(&mut self.host, &call).await?;
            return self.host.mind_the_background().map(|()| None);
        }
        match self.bound() {
            Some(_) if self.host.objective().candidate().is_some() => self.recall().map(|()| None),
            Some(bound) => Ok(Some(End::Paused(bound))),
            None => self.turn(decision).await,
        }
    }

    fn bound(&self) -> Option<ReasonKind> {
        if self.turns_left() == 0 {
            Some(ReasonKind::MaxTurns)
        } else {
            self.host.spent_bound()
        }
    }

    pub fn turns_left(&self) -> u32 {
        let state = self.host.state();
        let taken = state.turns - state.before_cycle.0;
        state.settings.options.max_turns().saturating_sub(taken)
    }

    /// Offers the model's earlier answer again, to be judged like any other.
    pub fn recall(&mut self) -> Result<()> {
        let text = self.host.objective().candidate().unwrap_or_default().into();
        let offer = self.offer(text, true);
        self.host.observe(&[offer])
    }

    pub fn offer(&mut self, text: String, recalled: bool) -> Fact {
        let changed = self.host.objective().minds_changes() && !self.host.changed().is_empty();
        Fact::Offered(Offer {
            text,
            changed,
            recalled,
        })
    }
}
