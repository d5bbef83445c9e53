//! A loaded model that answers conversations, one at a time, on the calling thread.

mod grammar;
pub mod keys;
mod listed;
mod opening;
mod sample;
pub mod template;
mod vocabulary;
mod writer;

use std::sync::Arc;

use llguidance::toktrie::TokenizerEnv;

use self::grammar::Grammars;
pub use self::opening::Opening;
use self::template::{Template, Turn};
use self::vocabulary::Vocabulary;
pub use self::writer::Listener;
use self::writer::{End, Writer};
use super::engine::gguf::Gguf;
use super::engine::shape::Shape;
use super::engine::{Engine, Token};
use crate::model::{ModelError, ModelErrorKind, Usage, size};
use crate::text::one_line;

pub struct Chat {
    engine: Engine,
    vocabulary: Arc<Vocabulary>,
    template: Template,
    grammars: Grammars,
    window: u32,
    /// Taken by the first job that has earlier exchanges.
    pub opening: Option<Opening>,
}

pub struct Job {
    pub turns: Vec<Turn>,
    pub schema: Option<String>,
    pub thinks: bool,
    pub temperature: f32,
    pub max_output: u32,
}

impl Chat {
    pub fn load(file: &Gguf, shape: Shape, window: u32) -> anyhow::Result<Self> {
        let template = Template::load(file)?;
        let vocabulary = Arc::new(Vocabulary::load(file, shape.vocabulary)?);
        Ok(Self {
            engine: Engine::load(file, shape)?,
            grammars: Grammars::new(vocabulary.clone()),
            vocabulary,
            template,
            window,
            opening: None,
        })
    }

    /// The listener gets the text.
    pub fn answer(&mut self, job: &Job, listener: &dyn Listener) -> Result<Usage, ModelError> {
        let tokens = self.prompt(&job.turns, job.thinks)?;
        let grammar = job.schema.as_ref().map(|it| self.grammars.compile(it));
        let grammar = grammar.transpose();
        let grammar = grammar.map_err(|cause| rejected("cannot keep to the schema", &cause))?;
        // A lone question, such as one about private evidence, leaves nothing on the disk.
        let opening = self.opening.take_if(|_| job.turns.len() > 2);
        opening.iter().for_each(|it| it.restore(&mut self.engine));
        let (read, cached) = (tokens.len(), self.engine.known(&tokens[..tokens.len() - 1]));
        if let Some(opening) = opening {
            // Without it the next run is slower, and right all the same.
            let _ = self.keep(&opening, job, &tokens, listener);
        }
        let mut writer = Writer {
            engine: &mut self.engine,
            vocabulary: &self.vocabulary,
            grammar,
            temperature: job.temperature,
            tokens,
            limit: (read + job.max_output as usize).min(self.window as usize),
            listener,
        };
        let end = writer.write();
        let usage = Usage {
            input_tokens: read as u64,
            cached_tokens: cached as u64,
            output_tokens: (writer.tokens.len() - read) as u64,
            cost: None,
        };
        let error = match end {
            Ok(End::Finished) => return Ok(usage),
            Ok(End::OutOfRoom) if size::filled(usage, Some(self.window)) => self.overflow(),
            Ok(End::OutOfRoom) => ModelError::new(
                ModelErrorKind::Truncated,
                format!("the reply was cut off after {} tokens", usage.output_tokens),
            ),
            Err(cause) => rejected("failed", &cause),
        };
        Err(ModelError { usage, ..error })
    }

    /// Reads and saves all that comes before the last message, unless most of it was known.
    fn keep(
        &mut self,
        opening: &Opening,
        job: &Job,
        tokens: &[Token],
        listener: &dyn Listener,
    ) -> anyhow::Result<()> {
        let mut turns = job.turns.clone();
        turns
            .last_mut()
            .into_iter()
            .for_each(|last| last.content.clear());
        let blank = self.prompt(&turns, job.thinks)?;
        let shared = blank.iter().zip(tokens).take_while(|(a, b)| a == b).count();
        let shared = &tokens[..shared.min(opening::MAX_TOKENS)];
        if 2 * self.engine.known(shared) < shared.len() {
            self.engine.predict(shared, 1, &|| listener.is_there())?;
            opening.save(&self.engine)?;
        }
        Ok(())
    }

    fn prompt(&self, turns: &[Turn], thinks: bool) -> Result<Vec<Token>, ModelError> {
        let bytes: usize = turns.iter().map(|turn| turn.content.len()).sum();
        // No tokenizing is needed to refuse a text of many megabytes.
        if bytes / self.vocabulary.tok_trie().max_token_len() > self.window as usize {
            return Err(self.overflow());
        }
        let turns = turns.iter().map(|turn| Turn {
            role: turn.role,
            content: self.vocabulary.guard(&turn.content),
        });
        let prompt = self.template.render(turns, thinks);
        let prompt = prompt.map_err(|cause| rejected("cannot take this conversation", &cause))?;
        match self.vocabulary.encode(&prompt) {
            tokens if tokens.is_empty() => Err(rejected("was given", &"an empty prompt")),
            tokens if tokens.len() >= self.window as usize => Err(self.overflow()),
            tokens => Ok(tokens),
        }
    }

    fn overflow(&self) -> ModelError {
        let window = Some(self.window);
        let message = format!(
            "the conversation does not fit the local model's window of {} tokens",
            self.window
        );
        ModelError::new(ModelErrorKind::Overflow { window }, message)
            .with_hint("give it less to read, or use a larger --context-size or model")
    }
}

fn rejected(what: &str, cause: &dyn std::fmt::Display) -> ModelError {
    let cause = one_line(&format!("{cause:#}"), 500);
    let message = format!("the local model {what}: {cause}");
    ModelError::new(ModelErrorKind::Rejected, message)
}
