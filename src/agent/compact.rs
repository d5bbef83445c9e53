//! Keeping a conversation within the model's window, by starting a fresh one before it fills.
//!
//! Old tool output goes first, which costs nothing. Only when the bare list of steps no longer fits
//! is the model asked for a summary. Between two such starts the conversation only grows.

use std::collections::BTreeSet;

use super::cycle::Cycle;
use super::recap::Recap;
use super::{End, brief, schema, turn};
use crate::error::Result;
use crate::event::Event;
use crate::journal::{Conversation, Step, Summary};
use crate::model::{BYTES_PER_TOKEN, Message, Model, ModelError, Request, ToolChoice, Usage};
use crate::objective::Fact;
use crate::tools::Host;

const SUMMARY_PROMPT: &str = include_str!("prompts/summary.txt");
/// A conversation this short fits any useful window, so the server is not asked about its own.
const SURELY_FITS: u64 = 3_000;
/// A quarter of the window is kept for the reply, up to this.
const MOST_RESERVED: u64 = 40_000;
/// To gain less is not worth a cached prompt.
const LEAST_GAIN: u64 = 100;
/// Each overflow in a row halves what is kept.
const MOST_OVERFLOWS: u32 = 4;
const MOST_SUMMARY_WORDS: usize = 1_000;
/// With room for reasoning.
const MOST_SUMMARY_TOKENS: u64 = 16_000;

#[derive(Debug, Default)]
pub(super) struct Window {
    /// Whether the server has been asked for its size.
    looked_up: bool,
    /// The size of the last request that was turned down with no number given.
    guessed: Option<u64>,
    /// Since the last reply.
    pub overflows: u32,
}

/// The size of the next request, in tokens.
#[derive(Clone, Copy)]
struct Size {
    /// By the server's last count, where there is one.
    tokens: u64,
    /// By its bytes alone.
    guess: u64,
}

impl Size {
    fn of(conversation: &Conversation) -> Self {
        let guess = turn::request(conversation).estimated_tokens();
        let counted = conversation.counted.and_then(|(messages, tokens)| {
            let since = conversation.messages.get(messages..)?.iter();
            let since: u64 = since.map(Message::estimated_tokens).sum();
            // Some servers count nothing, or only what was not cached.
            (tokens >= (guess - since) / 3).then(|| tokens.saturating_add(since))
        });
        let tokens = counted.unwrap_or(guess);
        Self { tokens, guess }
    }

    /// The guess at which a request is full. Dense text, such as hashes, fills it sooner.
    fn limit(self, window: u64) -> u64 {
        usable(window) * self.guess / self.tokens.max(self.guess)
    }
}

pub(super) fn usable(window: u64) -> u64 {
    window - (window / 4).min(MOST_RESERVED)
}

impl Cycle {
    /// Starts afresh if the next request would come near the window, and says whether it did.
    pub async fn make_room(&mut self, model: &Model) -> Result<bool> {
        let conversation = &self.host.state().conversation;
        // A conversation with no reply in it is as fresh as one can be.
        if !(conversation.messages.iter()).any(|it| matches!(it, Message::Assistant(_))) {
            return Ok(false);
        }
        let size = Size::of(conversation);
        if size.tokens > SURELY_FITS && !std::mem::replace(&mut self.window.looked_up, true) {
            model.learn_context_size().await;
        }
        let window = model.context_size().map(u64::from);
        let Some(window) = window.filter(|window| size.tokens > usable(*window)) else {
            return Ok(false);
        };
        let fresh = Fresh::of(&mut self.host);
        // A task that takes most of the window goes on as it is, for as long as it fits.
        let spare = size.limit(window).saturating_sub(fresh.least);
        if spare < 4 * LEAST_GAIN {
            return Ok(false);
        }
        let recap = fresh.recap(&self.host, spare / 2);
        let (summary, usage) = match window.checked_sub(size.tokens + LEAST_GAIN) {
            Some(free) if recap.wants_summary() => summarise(&self.host, model, &recap, free).await,
            _ => Default::default(),
        };
        let summarised = summary.is_some();
        let step = Step::Compacted {
            message: fresh.request + &recap.write(summary.as_ref()),
            summary,
            with_images: true,
            usage,
        };
        self.restart(step, size, summarised).map(|()| true)
    }

    /// The server turned the request down as too long. It is not asked for a summary of it.
    pub fn overflowed(
        &mut self,
        model: &Model,
        told: Option<u32>,
        error: ModelError,
    ) -> Result<Option<End>> {
        let size = Size::of(&self.host.state().conversation);
        let again = self.window.overflows;
        let fresh = Fresh::of(&mut self.host);
        if again == MOST_OVERFLOWS || size.guess < fresh.least + LEAST_GAIN {
            return Ok(Some(End::Provider(cannot_fit(error))));
        }
        // An error with no number gives back what was guessed at the last one.
        let told = told.map(u64::from);
        let window = match told.filter(|told| Some(*told) != self.window.guessed) {
            Some(told) if again == 0 => told,
            Some(told) => size.tokens.clamp(told / 2, told),
            None => *self.window.guessed.insert(size.tokens),
        };
        model.assume_context_size(window.try_into().unwrap_or(u32::MAX));
        self.window.overflows += 1;
        let spare = size
            .limit(window)
            .min(size.guess)
            .saturating_sub(fresh.least);
        let recap = fresh.recap(&self.host, (spare / 2) >> again);
        let step = Step::Compacted {
            message: fresh.request + &recap.write(None),
            summary: None,
            with_images: again == 0,
            usage: Usage::default(),
        };
        self.restart(step, size, false).map(|()| None)
    }

    fn restart(&mut self, step: Step, before: Size, summarised: bool) -> Result<()> {
        self.host.record(step, &[Fact::Forgot])?;
        self.host.emit(Event::Compacted {
            from_tokens: before.tokens,
            to_tokens: Size::of(&self.host.state().conversation).tokens,
            summarised,
        });
        Ok(())
    }
}

/// What every fresh conversation holds, however little room there is.
struct Fresh {
    request: String,
    changed: BTreeSet<String>,
    /// The guess for the request with the system prompt and the tools.
    least: u64,
}

impl Fresh {
    fn of(host: &mut Host) -> Self {
        let request = brief::again(host);
        let images = host.state().conversation.attached_images();
        let least = Request {
            messages: &Vec::from_iter(images.chain([Message::User(request.clone())])),
            ..turn::request(&host.state().conversation)
        };
        Self {
            least: least.estimated_tokens(),
            changed: host.changed(),
            request,
        }
    }

    fn recap<'a>(&self, host: &'a Host, tokens: u64) -> Recap<'a> {
        Recap::new(
            host.state(),
            &self.changed,
            tokens as usize * BYTES_PER_TOKEN,
        )
    }
}

/// Asks at the end of the full conversation, which is cached. A run can do without the answer.
async fn summarise(
    host: &Host,
    model: &Model,
    recap: &Recap<'_>,
    free: u64,
) -> (Option<Summary>, Usage) {
    let words = (recap.log_room / 12)
        .min(free as usize / 2)
        .min(MOST_SUMMARY_WORDS);
    if words < 20 {
        return Default::default();
    }
    let conversation = &host.state().conversation;
    let prompt = SUMMARY_PROMPT.replace("{words}", &words.to_string());
    let request = Request {
        messages: &[&conversation.messages[..], &[Message::User(prompt)]].concat(),
        tool_choice: ToolChoice::None,
        max_output: Some(free.min(MOST_SUMMARY_TOKENS) as u32),
        ..turn::request(conversation)
    };
    match turn::send(host, model, request, schema::Turn::begin(host), &mut |_| {}).await {
        Ok(answered) => {
            let (text, moments) = (answered.reply.text.trim().into(), recap.latest_from);
            let summary = answered
                .reply
                .calls
                .is_empty()
                .then_some(Summary { text, moments });
            (summary, answered.usage)
        }
        Err(error) => (None, error.usage),
    }
}

fn cannot_fit(error: ModelError) -> ModelError {
    ModelError {
        message: format!(
            "the task does not fit the model's context window, even with its past steps left out: {error}"
        ),
        ..error
    }
}
