//! Sending each part of a reply at most once. The Bot API has no idempotency key, so a part is
//! marked before it goes, and goes again only on proof that it did not arrive. Pure.

use std::collections::HashSet;

use super::api::{Failure, backoff};
use super::layout;
use super::ledger::{Ledger, Letter, Seat};
use crate::journal::RunId;
use crate::text::printable;

const MOST_LETTERS: usize = 256;
const MOST_PARTS: usize = 16;
/// As long as Telegram keeps a message for the bot.
const LIFE_MS: u64 = 24 * 60 * 60 * 1_000;
const CUT: &str = "[The rest is too long to send.]";

impl Letter {
    pub fn new(seat: Seat, reply_to: i64, text: &str, now: u64) -> Self {
        let text = printable(text);
        let parts = layout::split(&text).take(MOST_PARTS + 1);
        let mut parts = Vec::from_iter(parts.map(String::from));
        if parts.len() > MOST_PARTS {
            parts[MOST_PARTS] = CUT.into();
        }
        Self {
            seat,
            reply_to,
            run: None,
            parts,
            waits: false,
            sent: 0,
            in_flight: false,
            tries: 0,
            written_at: now,
        }
    }

    pub fn is_at_its_last_part(&self) -> bool {
        self.sent + 1 == self.parts.len()
    }

    pub fn is_unsent_question(&self, seat: Seat) -> bool {
        self.seat == seat && self.waits && self.sent == 0 && !self.in_flight
    }

    fn warning(&self, what: &str) -> String {
        let read = |run: &RunId| format!("; see `omnius runs {run}`");
        let read = self.run.as_ref().map(read).unwrap_or_default();
        format!("warning: a reply to {} {what}{read}", self.seat)
    }
}

impl Ledger {
    pub fn post(&mut self, letter: Letter) {
        // An album is ten messages, and needs to be told only once that pictures cannot be read.
        let repeats =
            |it: &Letter| !it.in_flight && it.seat == letter.seat && it.parts == letter.parts;
        let is_repeated_notice = letter.run.is_none() && self.outbox.iter().any(repeats);
        if !letter.parts.is_empty() && !is_repeated_notice {
            self.outbox.push(letter);
        }
    }

    /// Ends the pauses that are over, and drops the letters that are too old or too many, with a
    /// warning for each.
    pub fn expire(&mut self, now: u64) -> Vec<String> {
        self.pauses.retain(|_, until| *until > now);
        let mut left = self.outbox.len();
        let stale = self.outbox.extract_if(.., |letter| {
            let is_old = now.saturating_sub(letter.written_at) > LIFE_MS;
            let goes = !letter.in_flight && (is_old || left > MOST_LETTERS);
            left -= usize::from(goes);
            goes
        });
        Vec::from_iter(stale.map(|it| it.warning("has waited too long, and is dropped")))
    }

    /// Marks and gives the oldest letter of each chat that is free for one. So a chat's parts come
    /// in order, and a pause that Telegram asks of one chat holds up no other.
    pub fn launch(&mut self) -> impl Iterator<Item = &Letter> {
        let mut busy: HashSet<i64> = self.pauses.keys().copied().collect();
        self.outbox.iter_mut().filter_map(move |letter| {
            let goes = busy.insert(letter.seat.chat) && !letter.in_flight;
            letter.in_flight |= goes;
            goes.then_some(&*letter)
        })
    }

    /// Records how the chat's part in flight fared. Gives a warning if it failed.
    pub fn land(&mut self, chat: i64, failure: Option<Failure>, now: u64) -> Option<String> {
        let at = (self.outbox.iter()).position(|it| it.seat.chat == chat && it.in_flight)?;
        let letter = &mut self.outbox[at];
        letter.in_flight = false;
        let (sent, pause, what) = match &failure {
            None => (letter.sent + 1, None, ""),
            Some(Failure::Lost(_)) => (
                letter.sent + 1,
                None,
                "may not have arrived, and is not sent again",
            ),
            Some(Failure::Refused { .. }) => (letter.parts.len(), None, "was refused"),
            Some(Failure::Limited(pause)) => (letter.sent, Some(*pause), "has to wait"),
            Some(Failure::Unreached(_)) => {
                (letter.sent, backoff().nth(letter.tries), "has to wait")
            }
        };
        letter.sent = sent;
        letter.tries = pause.map_or(0, |_| letter.tries + 1);
        (self.pauses).extend(pause.map(|pause| (chat, now + pause.as_millis() as u64 + 1)));
        let warning = failure.map(|failure| letter.warning(&format!("{what} ({failure})")));
        if letter.sent == letter.parts.len() {
            self.outbox.remove(at);
        }
        warning
    }

    /// Settles the parts that an earlier process left in flight.
    pub fn lose_flights(&mut self, now: u64) -> Vec<String> {
        let flying = self.outbox.iter().filter(|it| it.in_flight);
        let chats = Vec::from_iter(flying.map(|it| it.seat.chat));
        let lost = || Some(Failure::Lost("omnius ended while it was sent".into()));
        Vec::from_iter((chats.into_iter()).filter_map(|chat| self.land(chat, lost(), now)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_outbox_is_bounded_in_number_length_and_age() {
        let mut ledger = Ledger::default();
        let seat = |user| Seat {
            chat: user,
            topic: None,
            user,
        };
        (0..300).for_each(|user| ledger.post(Letter::new(seat(user), 1, "a", 0)));
        ledger.outbox[0].in_flight = true;
        assert_eq!(ledger.expire(0).len(), 300 - MOST_LETTERS);
        assert_eq!(ledger.expire(LIFE_MS + 1).len(), MOST_LETTERS - 1);

        let long = Letter::new(seat(1), 1, &"word ".repeat(100_000), 0);
        assert_eq!(long.parts[MOST_PARTS..], [CUT]);
    }
}
