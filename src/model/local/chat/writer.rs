//! Writing one reply, token by token, with as few passes of the model as will do.

use anyhow::{Context, Result};
use llguidance::Matcher;

use super::sample::{choose, guess};
use super::vocabulary::Vocabulary;
use crate::model::local::engine::{Engine, Token};

pub struct Writer<'a> {
    pub engine: &'a mut Engine,
    pub vocabulary: &'a Vocabulary,
    pub grammar: Option<Matcher>,
    pub temperature: f32,
    /// The prompt, and then the reply as it grows.
    pub tokens: Vec<Token>,
    /// How long `tokens` may become.
    pub limit: usize,
    pub listener: &'a dyn Listener,
}

pub trait Listener {
    /// Whole characters of the reply.
    fn hear(&self, text: &str);
    fn is_there(&self) -> bool;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Finished,
    OutOfRoom,
}

/// Scores for the token at `from`, and for each later one should the guesses before it prove right.
#[derive(Default)]
struct Outlook {
    from: usize,
    guesses: Vec<Token>,
    scores: Vec<Vec<f32>>,
}

impl Writer<'_> {
    pub fn write(&mut self) -> Result<End> {
        let mut outlook = Outlook::default();
        let mut unsent = Vec::new();
        loop {
            let is_complete = self.grammar.as_ref().is_some_and(Matcher::is_stopped);
            if is_complete && self.tokens.len() <= self.limit {
                return Ok(End::Finished);
            }
            if self.tokens.len() >= self.limit {
                return Ok(End::OutOfRoom);
            }
            // What the schema forces needs no scores, and is read with the next pass.
            let forced = self.grammar.as_mut().map(Matcher::compute_ff_tokens);
            let next = match forced.filter(|forced| !forced.is_empty()) {
                Some(forced) => forced,
                None => vec![self.choose(&mut outlook)?],
            };
            if self.vocabulary.ends_turn(next[0]) {
                return Ok(End::Finished);
            }
            if let Some(grammar) = &mut self.grammar {
                grammar.consume_tokens(&next)?;
            }
            unsent.extend(next.iter().flat_map(|token| self.vocabulary.bytes(*token)));
            self.listener.hear(&take_characters(&mut unsent));
            self.tokens.extend(next);
        }
    }

    fn choose(&mut self, outlook: &mut Outlook) -> Result<Token> {
        if outlook.scores.is_empty() || !outlook.guesses.starts_with(&self.tokens[outlook.from..]) {
            *outlook = self.look_ahead()?;
        }
        let scores = &outlook.scores[self.tokens.len() - outlook.from];
        let mask = self
            .grammar
            .as_mut()
            .map(Matcher::compute_mask)
            .transpose()?;
        let allows = |token| mask.as_ref().is_none_or(|mask| mask.is_allowed(token));
        choose(scores, allows, self.temperature).context("its scores are not numbers")
    }

    fn look_ahead(&mut self) -> Result<Outlook> {
        let mut guesses = guess(&self.tokens).to_vec();
        if let Some(grammar) = &mut self.grammar {
            guesses.truncate(grammar.validate_tokens(&guesses)?);
        }
        let supposed = [&self.tokens[..], &guesses].concat();
        let is_wanted = || self.listener.is_there();
        Ok(Outlook {
            from: self.tokens.len(),
            scores: (self.engine).predict(&supposed, 1 + guesses.len(), &is_wanted)?,
            guesses,
        })
    }
}

/// Leaves behind a character whose remaining bytes are yet to come.
fn take_characters(bytes: &mut Vec<u8>) -> String {
    let tail = bytes.utf8_chunks().last().map(|chunk| chunk.invalid());
    let may_go_on = |tail: &&[u8]| str::from_utf8(tail).is_err_and(|it| it.error_len().is_none());
    let whole = bytes.len() - tail.filter(may_go_on).map_or(0, <[u8]>::len);
    String::from_utf8_lossy(bytes.drain(..whole).as_slice()).into_owned()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_character_split_over_tokens_arrives_whole() {
        let (mut unsent, mut heard) = (Vec::new(), String::new());
        for byte in b"a\xff".iter().chain("é🦀".as_bytes()) {
            unsent.push(*byte);
            heard += &super::take_characters(&mut unsent);
        }
        assert_eq!(heard, "a\u{fffd}é🦀");
    }
}
