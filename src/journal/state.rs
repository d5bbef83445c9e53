//! A run's state, which is nothing but the fold of its journal.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use super::attachment::{Attachment, Content};
use super::child::{Child, ChildStep};
use super::entry::{Opening, Request, Settings, Step};
use super::history::{History, Moment};
use super::report::Report;
use crate::model::{Call, CallId, Image, Message, Usage};
use crate::objective::{Amendment, CriterionId, EvidenceId, Fact, Objective, Signal};
use crate::workspace::Guarded;

/// What a criterion's latest verification printed.
#[derive(Clone, Debug, PartialEq)]
pub struct CheckOutput {
    pub text: String,
    /// The model has had a note since this text first came.
    pub told: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    pub request: Request,
    pub settings: Settings,
    pub objective: Objective,
    pub conversation: Conversation,
    /// The sub-agents at work, each by the result that waits for its answer.
    pub children: BTreeMap<EvidenceId, Child>,
    /// The one whose calls are open.
    pub acting: Option<EvidenceId>,
    pub history: History,
    pub turns: u32,
    pub usage: Usage,
    /// Of this cycle's latest reply.
    pub last_usage: Option<Usage>,
    /// The turns and the usage before this cycle.
    pub before_cycle: (u32, Usage),
    pub checks: BTreeMap<CriterionId, CheckOutput>,
    /// The output of the last call or check that failed.
    pub last_failure: Option<String>,
    pub guarded: Guarded,
    /// Changed in earlier cycles.
    pub changed: BTreeSet<String>,
    /// Written by the file tools since the run last stopped.
    pub written: BTreeSet<String>,
    /// Some change is missing from the record for undo.
    pub lapsed: bool,
    /// How the run last stopped, unless it has been taken up since.
    pub stopped: Option<Report>,
    /// All that the user has written.
    pub given: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Conversation {
    pub opening: Option<Opening>,
    pub messages: Vec<Message>,
    /// This run's. Every fresh start of the conversation shows them again.
    pub attachments: Vec<Attachment>,
    /// The model has been given this run's request.
    pub briefed: bool,
    /// Calls with no result yet.
    pub open: VecDeque<Call>,
    /// The first of them has been dispatched.
    pub in_flight: bool,
    /// How many messages belong to the runs that this one follows up.
    inherited: usize,
    /// The last message has not been sent, so a note can join it.
    unsent: bool,
    /// So many of the messages came to so many tokens, by the server's count.
    pub counted: Option<(usize, u64)>,
    /// They wait for the last result of their turn.
    images: Vec<Image>,
    /// Each result without any note, also once its message is gone.
    results: Vec<String>,
    ids: HashMap<CallId, EvidenceId>,
}

impl State {
    pub fn is_finished(&self) -> bool {
        (self.stopped.as_ref()).is_some_and(|report| report.status.is_final())
    }

    pub(super) fn apply(&mut self, step: Step, facts: &[Fact]) -> Vec<Signal> {
        for fact in facts {
            self.note(fact, &step);
        }
        self.step(step);
        let signals = facts.iter().filter_map(|fact| self.objective.apply(fact));
        signals.collect()
    }

    fn note(&mut self, fact: &Fact, step: &Step) {
        match (fact, step) {
            (Fact::Amended(Amendment::Said { text, .. }), _) => {
                self.given.push(text.clone());
                self.history.moments.push(Moment::User(text.clone()));
            }
            (Fact::Misfit(errors), _) => self.last_failure = Some(errors.clone()),
            (Fact::TurnBegan { .. }, _) => self.turns += 1,
            (Fact::Returned(action), Step::Returned { text, .. })
                if action.outcome.shows_a_blocker() =>
            {
                self.last_failure = Some(text.clone());
            }
            (Fact::Verified(receipt), Step::Checked { text, .. })
                if !receipt.verdict.satisfies() =>
            {
                self.last_failure = Some(text.clone());
            }
            _ => {}
        }
    }

    fn step(&mut self, step: Step) {
        match step {
            Step::Requested(request) => self.begin(request),
            Step::Attached(attachments) => {
                for attachment in attachments {
                    if let Content::Text(text) = &attachment.content {
                        self.given.push(text.clone());
                    }
                    self.conversation.attach(attachment);
                }
            }
            Step::Began(settings) => {
                self.settings = *settings;
                self.before_cycle = (self.turns, self.usage);
                self.last_usage = None;
                self.stopped = None;
            }
            Step::Chose { model, base_url } => {
                (self.settings.model.model, self.settings.model.base_url) = (Some(model), base_url);
            }
            Step::Guarded(guarded) => self.guarded = guarded,
            Step::Opened { opening, message } => {
                self.conversation.start(opening, message, self.turns)
            }
            Step::Compacted {
                message,
                summary,
                with_images,
                usage,
            } => {
                self.usage += usage;
                if let Some(summary) = summary {
                    self.history.summary = summary;
                }
                self.checks
                    .values_mut()
                    .for_each(|check| check.told = false);
                self.conversation.restart(message, with_images);
            }
            Step::Told(text) => {
                self.conversation.tell(text);
                self.checks.values_mut().for_each(|check| check.told = true);
            }
            Step::Replied { reply, usage } => {
                self.usage += usage;
                self.last_usage = Some(usage);
                self.history.moments.push(Moment::Turn {
                    text: reply.text.trim().into(),
                    calls: reply.calls.clone(),
                    first: self.objective.next_evidence(),
                });
                self.conversation.counted =
                    Some((self.conversation.messages.len() + 1, usage.total()));
                self.conversation.open = reply.calls.iter().cloned().collect();
                self.conversation.push(Message::Assistant(reply), false);
            }
            Step::Missed { usage } => {
                self.usage += usage;
                self.conversation.unsent = false;
            }
            Step::Spent(usage) => self.usage += usage,
            Step::Dispatched => {
                self.conversation.in_flight = true;
            }
            Step::Returned {
                text,
                wrote,
                image,
                delegated,
            } => {
                self.conversation.images.extend(image);
                self.written.extend(wrote);
                self.returned(text, delegated);
            }
            Step::Child(agent, step) => self.child_step(agent, step),
            Step::Checked {
                criterion,
                text,
                made,
            } => {
                let told = (self.checks.get(&criterion)).is_some_and(|c| c.told && c.text == text);
                self.checks.insert(criterion, CheckOutput { text, told });
                self.guarded.made_by_checks.extend(made);
            }
            Step::Lapsed => self.lapsed = true,
            Step::Observed => {}
            Step::Stopped(report) => {
                self.changed = report.changed_files.iter().cloned().collect();
                self.written.clear();
                self.conversation.unsent = false;
                self.stopped = Some(*report);
            }
        }
    }

    fn returned(&mut self, text: String, delegated: Option<String>) {
        if let Some(task) = delegated {
            let child = Child {
                task,
                ..Child::default()
            };
            self.children.insert(self.objective.next_evidence(), child);
        }
        let messages = self.conversation.answer(text);
        match self.acting.and_then(|agent| self.children.get_mut(&agent)) {
            Some(child) => child.messages.extend(messages),
            None => (messages.into_iter()).for_each(|it| self.conversation.push(it, true)),
        }
        self.acting.take_if(|_| self.conversation.open.is_empty());
    }

    fn child_step(&mut self, agent: EvidenceId, step: ChildStep) {
        let Some(child) = self.children.get_mut(&agent) else {
            return;
        };
        match step {
            ChildStep::Opened { opening, message } => {
                child.opening = Some(opening);
                child.messages.push(Message::User(message));
            }
            ChildStep::Told(text) => child.messages.push(Message::User(text)),
            ChildStep::Replied { reply, usage } => {
                (child.turns, child.tokens) = (child.turns + 1, usage.total());
                self.usage += usage;
                self.last_usage = Some(usage);
                self.acting = Some(agent);
                self.conversation.open = reply.calls.iter().cloned().collect();
                child.messages.push(Message::Assistant(reply));
            }
            ChildStep::Ended { text, usage } => {
                self.usage += usage;
                self.children.remove(&agent);
                self.conversation.revise(agent, format!("[{agent}] {text}"));
            }
        }
    }

    fn begin(&mut self, request: Request) {
        let earlier = std::mem::take(self);
        self.given = earlier.given;
        self.given.push(request.task.clone());
        self.given.extend(request.context.clone());
        self.history = earlier.history;
        self.history.request = self.history.moments.len();
        self.history
            .moments
            .push(Moment::User(request.task.clone()));
        self.request = request;
        self.objective = earlier.objective;
        self.conversation = Conversation {
            briefed: false,
            attachments: Vec::new(),
            inherited: earlier.conversation.messages.len(),
            ..earlier.conversation
        };
    }
}

impl Conversation {
    /// The result that a model means by one of our IDs, or by the ID of its own call.
    pub fn evidence(&self, name: &str) -> Option<EvidenceId> {
        let ours = name.trim_matches(['[', ']']).parse::<EvidenceId>().ok();
        (ours.filter(|id| id.index() < self.results.len()))
            .or_else(|| self.ids.get(&CallId(name.into())).copied())
    }

    pub fn result(&self, id: EvidenceId) -> Option<&str> {
        self.results.get(id.index()).map(String::as_str)
    }

    pub fn attached_images(&self) -> impl Iterator<Item = Message> {
        let images = self.attachments.iter().filter_map(Attachment::image);
        images.cloned().map(Message::Image)
    }

    /// Before the model is briefed, it waits for the opening message.
    fn attach(&mut self, attachment: Attachment) {
        if self.briefed {
            let image = attachment.image().cloned();
            self.messages.extend(image.map(Message::Image));
            self.tell(attachment.framed());
        }
        self.attachments.push(attachment);
    }

    fn restart(&mut self, message: String, with_images: bool) {
        let attached = Vec::from_iter(self.attached_images());
        let newest_first = std::mem::take(&mut self.messages).into_iter().rev();
        let unseen =
            newest_first.take_while(|it| with_images && !matches!(it, Message::Assistant(_)));
        self.messages
            .extend(unseen.filter(|it| matches!(it, Message::Image(_)) && !attached.contains(it)));
        self.messages.reverse();
        self.messages.splice(..0, attached);
        // It is all that is left of the runs before, so a new opening must not replace it.
        self.inherited = self.messages.len() + 1;
        self.counted = None;
        self.push(Message::User(message), true);
    }

    fn start(&mut self, opening: Option<Opening>, message: String, turns: u32) {
        self.opening = opening.or(self.opening.take());
        if turns == 0 {
            self.messages.truncate(self.inherited);
        }
        self.briefed = true;
        self.messages.extend(Vec::from_iter(self.attached_images()));
        self.push(Message::User(message), true);
    }

    fn tell(&mut self, note: String) {
        match self.messages.last_mut() {
            Some(Message::User(text) | Message::Tool { text, .. }) if self.unsent => {
                text.push_str("\n\n");
                text.push_str(&note);
            }
            _ => self.push(Message::User(note), true),
        }
    }

    /// Closes the oldest open call, and gives the messages for the model that made it.
    fn answer(&mut self, text: String) -> Vec<Message> {
        self.in_flight = false;
        let Some(Call { id, name, .. }) = self.open.pop_front() else {
            return Vec::new();
        };
        self.ids
            .insert(id.clone(), EvidenceId::at(self.results.len()));
        self.results.push(text.clone());
        let mut messages = vec![Message::Tool {
            call: id,
            name,
            text,
        }];
        if self.open.is_empty() {
            messages.extend(self.images.drain(..).map(Message::Image));
        }
        messages
    }

    /// Replaces a result that the model has not seen yet, and keeps any note after it.
    fn revise(&mut self, id: EvidenceId, new: String) {
        let Some(old) = self.results.get_mut(id.index()) else {
            return;
        };
        let message = self.messages.iter_mut().rev().find_map(|it| match it {
            Message::Tool { text, .. } if text.starts_with(old.as_str()) => Some(text),
            _ => None,
        });
        if let Some(text) = message {
            text.replace_range(..old.len(), &new);
        }
        *old = new;
    }

    fn push(&mut self, message: Message, unsent: bool) {
        self.messages.push(message);
        self.unsent = unsent;
    }
}
