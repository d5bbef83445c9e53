//! The turns of sub-agents, which take the place of their parent's until the last has ended.
//!
//! Their models are asked at once. Their calls become the run's open calls, a reply at a time, so
//! the loop runs them as it runs any other: same sandbox, ledger, checks and bounds.

use std::collections::{BTreeMap, BTreeSet};

use tokio::task::JoinSet;

use super::compact::usable;
use super::cycle::Cycle;
use super::turn::{self, MOST_MISSES};
use super::{End, brief, note};
use crate::error::{Error, Result};
use crate::event::{Event, Sink};
use crate::journal::{Child, ChildStep, Step};
use crate::model::{Answered, Model, ModelError, ModelErrorKind, Progress, ToolChoice, Usage};
use crate::objective::{Decision, Delivery, EvidenceId, Fact, Rung};
use crate::text::ends;

/// Further sub-agents wait for a place.
const MOST_AT_ONCE: usize = 8;
/// The last of them is for its answer.
const MOST_TURNS: u32 = 50;

const ANSWER_NOW: &str = "[host] Tool use has ended. Answer with what you have, and what is left.";
const LOOK_AGAIN: &str = "[host] You are repeating yourself. Do something else, or answer.";

/// The requests that are under way. To drop it ends them.
#[derive(Default)]
pub(super) struct Children {
    requests: JoinSet<Asked>,
    asked: BTreeSet<EvidenceId>,
    /// Replies in a row that could not be used.
    misses: BTreeMap<EvidenceId, u32>,
}

struct Asked {
    agent: EvidenceId,
    closing: bool,
    outcome: Result<Answered, ModelError>,
}

impl Cycle {
    /// Asks each sub-agent that is ready for its next reply, and takes the first that comes.
    pub async fn attend(&mut self, model: &Model, decision: Decision) -> Result<Option<End>> {
        let agents = Vec::from_iter(self.host.state().children.keys().copied());
        if decision == Decision::DeliverDue(Delivery::Closing) {
            self.children = Children::default();
            let mut stop = |agent| self.stop(agent, "every check passes", Usage::default());
            return agents.into_iter().try_for_each(&mut stop).map(|()| None);
        }
        for agent in agents.into_iter().take(MOST_AT_ONCE) {
            let asked = &self.children.asked;
            if !asked.contains(&agent) && asked.len() < self.turns_left() as usize {
                self.ask_child(model, agent)?;
            }
        }
        let Some(asked) = self.children.requests.join_next().await else {
            return Ok(None);
        };
        let asked = asked.map_err(|cause| Error::failed(format!("lost a sub-agent: {cause}")))?;
        self.children.asked.remove(&asked.agent);
        self.host.mind_the_background()?;
        match asked.outcome {
            Ok(answered) => {
                (self.child_replied(asked.agent, answered, asked.closing)).map(|()| None)
            }
            Err(error) => self.child_missed(asked.agent, error),
        }
    }

    fn ask_child(&mut self, model: &Model, agent: EvidenceId) -> Result<()> {
        self.worked = true;
        let rung = self.host.objective().convergence.rung_of(agent);
        let child = &self.host.state().children[&agent];
        let window = model.context_size().map(|size| usable(size.into()));
        let is_full = window.is_some_and(|most| child.tokens > most);
        let is_stuck = rung >= Some(Rung::Alternate);
        let closing = is_full || is_stuck || child.turns + 1 >= MOST_TURNS;
        let step = match rung {
            _ if child.opening.is_none() => Some(brief::for_child(&self.host, &child.task)),
            _ if closing => Some(ChildStep::Told(ANSWER_NOW.into())),
            Some(_) => Some(ChildStep::Told(LOOK_AGAIN.into())),
            None => None,
        };
        if let Some(step) = step {
            self.host.record(Step::Child(agent, step), &[])?;
        }
        let child = self.host.state().children[&agent].clone();
        let request = ask(model.clone(), child, closing, self.host.events.clone());
        self.children.asked.insert(agent);
        self.children.requests.spawn(async move {
            Asked {
                agent,
                closing,
                outcome: request.await,
            }
        });
        Ok(())
    }

    fn child_replied(
        &mut self,
        agent: EvidenceId,
        answered: Answered,
        closing: bool,
    ) -> Result<()> {
        let Answered { reply, usage } = answered;
        self.children.misses.remove(&agent);
        let (text, calls) = (reply.text.trim(), reply.calls.len());
        if calls > 0 && !closing {
            self.host.emit(Event::AgentReply { agent, text, calls });
            let step = Step::Child(agent, ChildStep::Replied { reply, usage });
            return self.host.record(step, &[Fact::TurnBegan { closing }]);
        }
        self.count_turn()?;
        if calls > 0 {
            return self.stop(agent, "it went on after it was told to answer", usage);
        }
        let text = ends(text, self.host.shown());
        let text = format!("the sub-agent's answer, which nothing has checked:\n{text}");
        self.end_child(agent, true, text, usage)
    }

    /// A fault of this conversation costs only the sub-agent. One of the provider stops the run,
    /// and a resume takes the sub-agent up where it was.
    fn child_missed(&mut self, agent: EvidenceId, error: ModelError) -> Result<Option<End>> {
        use ModelErrorKind::{Malformed, NoTools, Overflow, Truncated};
        self.host.record(Step::Spent(error.usage), &[])?;
        let misses = self.children.misses.entry(agent).or_default();
        *misses += 1;
        match error.kind {
            Malformed | Truncated if *misses <= MOST_MISSES => {
                self.count_turn()?;
                let told = ChildStep::Told(note::unusable(&error));
                self.host.record(Step::Child(agent, told), &[])?;
            }
            Malformed | Truncated | NoTools | Overflow { .. } => {
                self.stop(agent, &error.to_string(), Usage::default())?;
            }
            _ => return Ok(Some(End::Provider(error))),
        }
        Ok(None)
    }

    fn count_turn(&mut self) -> Result<()> {
        (self.host).observe(&[Fact::TurnBegan { closing: false }, Fact::TurnEnded])
    }

    fn stop(&mut self, agent: EvidenceId, why: &str, usage: Usage) -> Result<()> {
        let text =
            format!("the sub-agent stopped with no answer, and may have changed files: {why}");
        self.end_child(agent, false, text, usage)
    }

    fn end_child(
        &mut self,
        agent: EvidenceId,
        answered: bool,
        text: String,
        usage: Usage,
    ) -> Result<()> {
        self.host.emit(Event::AgentResult {
            agent,
            answered,
            text: &text,
        });
        (self.host).record(Step::Child(agent, ChildStep::Ended { text, usage }), &[])
    }
}

async fn ask(
    model: Model,
    child: Child,
    closing: bool,
    events: Sink,
) -> Result<Answered, ModelError> {
    let mut request = turn::request_of(child.opening.as_ref(), &child.messages);
    if closing {
        request.tool_choice = ToolChoice::None;
    }
    // The text of several replies at once would make no sense as one stream.
    let mut progress = |progress: Progress<'_>| {
        if matches!(progress, Progress::Retry { .. }) {
            turn::report(progress, &events);
        }
    };
    model
        .ask(&request, &mut progress)
        .await
        .and_then(turn::not_empty)
}
