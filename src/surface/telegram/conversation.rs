//! Which message owns a conversation: what a new one does to the work before it. Pure.

use super::inbox::Wish;
use super::ledger::{Conversation, Fence, Input, Job, Ledger, Role, Seat};
use super::words;
use crate::journal::{Report, RunId};

/// A poll brings at most 100, and the next one confirms them.
const MOST_TAKEN: usize = 200;
const MOST_CONVERSATIONS: usize = 1_000;
/// Of the messages that wait to become one task.
const MOST_BYTES: usize = 64 << 10;

impl Ledger {
    /// Whether the update is new.
    pub fn take(&mut self, update: i64) -> bool {
        if self.taken.contains(&update) {
            return false;
        }
        self.taken.push_back(update);
        self.taken
            .drain(..self.taken.len().saturating_sub(MOST_TAKEN));
        true
    }

    pub fn conversation(&mut self, seat: Seat) -> Option<&mut Conversation> {
        self.conversations.iter_mut().find(|it| it.seat == seat)
    }

    /// Does what the message asks. Gives the host's own reply, if no run is to give one.
    pub fn hear(&mut self, seat: Seat, message: i64, wish: Wish) -> Option<&'static str> {
        let (notice, text) = match wish {
            Wish::Help if seat.is_group() => return Some(words::HELP_IN_GROUP),
            Wish::Help => return Some(words::HELP),
            Wish::Media => (words::ONLY_TEXT, None),
            Wish::Stop if self.cancel(seat) => (words::STOPPED, None),
            Wish::Stop => (words::NOTHING_TO_STOP, None),
            Wish::New(text) => {
                self.cancel(seat);
                (self.conversation(seat).into_iter()).for_each(|it| it.fresh = true);
                match text.is_empty() {
                    true => (words::FRESH, None),
                    false => (words::TOO_MUCH, Some(text)),
                }
            }
            Wish::Remark(_) if !self.has_asked(seat) => return None,
            Wish::Say(text) | Wish::Remark(text) => (words::TOO_MUCH, Some(text)),
        };
        let is_queued = text.is_some_and(|text| self.queue(seat, Input { message, text }));
        (!is_queued && !seat.is_group()).then_some(notice)
    }

    fn has_asked(&mut self, seat: Seat) -> bool {
        !self.outbox.iter().any(|it| it.is_unsent_question(seat))
            && (self.conversation(seat)).is_some_and(|it| it.waits && it.next.is_none())
    }

    /// Whether there was room for it.
    fn queue(&mut self, seat: Seat, mut input: Input) -> bool {
        let Some(conversation) = self.bring_up(seat) else {
            return false;
        };
        // A long paste arrives as several messages.
        if let Some(earlier) = &conversation.next {
            input.text = format!("{}\n\n{}", earlier.text, input.text);
        }
        if input.text.len() > MOST_BYTES {
            return false;
        }
        conversation.next = Some(input);
        if let Some(job) = &mut conversation.job {
            job.fence.get_or_insert(Fence::Replaced);
        }
        self.withdraw_question(seat);
        true
    }

    /// Whether there was anything to cancel.
    fn cancel(&mut self, seat: Seat) -> bool {
        let withdrew = self.withdraw_question(seat);
        let Some(conversation) = self.conversation(seat) else {
            return withdrew;
        };
        let fenced = (conversation.job.as_mut()).map(|job| job.fence.replace(Fence::Cancelled));
        let (waited, queued) = (
            std::mem::take(&mut conversation.waits),
            conversation.next.take(),
        );
        withdrew || waited || queued.is_some() || fenced == Some(None)
    }

    /// What was written before a question was seen is no answer to it.
    fn withdraw_question(&mut self, seat: Seat) -> bool {
        let unsent = self.outbox.extract_if(.., |it| it.is_unsent_question(seat));
        let withdrew = unsent.count() > 0;
        if let Some(conversation) = self.conversation(seat) {
            conversation.waits &= !withdrew;
        }
        withdrew
    }

    /// Makes it the newest, in place of the oldest idle one if there are too many.
    fn bring_up(&mut self, seat: Seat) -> Option<&mut Conversation> {
        let all = &mut self.conversations;
        let known = all.iter().position(|it| it.seat == seat);
        let known = known.map(|at| all.remove(at));
        if all.len() >= MOST_CONVERSATIONS && known.is_none() {
            all.remove(all.iter().position(|it| !it.has_work())?);
        }
        all.push(known.unwrap_or(Conversation {
            seat,
            run: None,
            waits: false,
            fresh: false,
            job: None,
            next: None,
        }));
        all.last_mut()
    }
}

impl Conversation {
    pub fn has_work(&self) -> bool {
        self.job.is_some() || self.next.is_some()
    }

    /// The job that is under way, or else one for the waiting input. `told` says how many things a
    /// run has been told, if it can resume.
    pub fn job(&mut self, told: impl FnOnce(&RunId) -> Option<usize>) -> Option<Job> {
        if self.job.is_none() {
            let input = self.next.take()?;
            self.run.take_if(|_| self.fresh);
            let waiting = self.run.clone().filter(|_| self.waits);
            let (run, role) = match waiting.and_then(|run| Some((told(&run)?, run))) {
                Some((told, run)) => (run, Role::Answer { told }),
                None => {
                    let after = self.run.clone();
                    (RunId::fresh(), Role::Task { after })
                }
            };
            (self.waits, self.fresh) = (false, false);
            self.job = Some(Job {
                input,
                run,
                role,
                fence: None,
            });
        }
        self.job.clone()
    }

    /// Ends the job, whose run has a report unless it could not start.
    pub fn end_job(&mut self, report: Option<&Report>) -> Option<Job> {
        let job = self.job.take()?;
        if report.is_some() {
            self.run = Some(job.run.clone());
        }
        // The model may never have got this task, and the message after it may be its other half.
        if let (Some(Fence::Replaced), Role::Task { .. }, Some(next)) =
            (job.fence, &job.role, &mut self.next)
            && report.is_none_or(|report| report.turns == 0)
            && job.input.text.len() + next.text.len() < MOST_BYTES
        {
            next.text = format!("{}\n\n{}", job.input.text, next.text);
        }
        Some(job)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_messages_leaves_a_bounded_ledger() {
        let mut ledger = Ledger::default();
        let say = |ledger: &mut Ledger, user: i64, text: &str| {
            let (chat, topic) = (user, None);
            ledger.hear(Seat { chat, topic, user }, 1, Wish::Say(text.into()))
        };
        let refused =
            (0..1_500).filter(|id| ledger.take(*id) && say(&mut ledger, *id, "a").is_some());
        assert_eq!(refused.count(), 500);
        assert_eq!(ledger.taken.len(), MOST_TAKEN);

        ledger.conversations[7].next = None;
        assert_eq!(say(&mut ledger, 2_000, &"a".repeat(MOST_BYTES)), None);
        assert_eq!(say(&mut ledger, 2_000, "a"), Some(words::TOO_MUCH));
        assert_eq!(ledger.conversations.len(), MOST_CONVERSATIONS);
    }
}
