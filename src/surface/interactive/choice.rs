//! A question that no key typed ahead can answer with yes. It listens only after a pause in the
//! typing, starts on no, and takes a move and then Enter. Letters go on into the draft.

use std::time::Duration;

use tokio::time::Instant;

use super::block::{ACCENT, BOLD, Block, DIM, PLAIN, WARY, paint};
use super::keys::Key;

const PAUSE: Duration = Duration::from_millis(600);

pub struct Choice {
    question: String,
    /// The first declines.
    options: &'static [&'static str],
    at: usize,
    listens_from: Instant,
}

pub enum Pressed {
    Chose(usize),
    Nothing,
    /// The key is the editor's.
    Other(Key),
}

impl Choice {
    pub fn new(question: String, options: &'static [&'static str]) -> Self {
        Self {
            question,
            options,
            at: 0,
            listens_from: Instant::now() + PAUSE,
        }
    }

    pub fn listens(&self) -> bool {
        Instant::now() >= self.listens_from
    }

    pub fn press(&mut self, key: Key) -> Pressed {
        match key {
            Key::Escape | Key::Interrupt => return Pressed::Chose(0),
            Key::Enter if self.listens() => return Pressed::Chose(self.at),
            Key::Up if self.listens() => self.at = self.at.saturating_sub(1),
            Key::Down if self.listens() => self.at = (self.at + 1).min(self.options.len() - 1),
            key => {
                (self.at, self.listens_from) = (0, Instant::now() + PAUSE);
                if !matches!(key, Key::Enter | Key::Up | Key::Down) {
                    return Pressed::Other(key);
                }
            }
        }
        Pressed::Nothing
    }

    pub fn blocks(&self) -> Vec<Block> {
        let mut blocks = vec![Block::BLANK, self.asked()];
        for (at, option) in self.options.iter().enumerate() {
            blocks.push(Block::Cut(match (self.listens(), at == self.at) {
                (true, true) => paint(&ACCENT, &format!("  ▸ {option}")),
                (true, false) => paint(&PLAIN, &format!("    {option}")),
                (false, _) => paint(&DIM, &format!("    {option}")),
            }));
        }
        blocks
    }

    /// What stays in the transcript.
    pub fn answered(&self, option: usize) -> [Block; 2] {
        [
            self.asked(),
            Block::led("  ", paint(&PLAIN, self.options[option])),
        ]
    }

    fn asked(&self) -> Block {
        Block::led(paint(&WARY, "? "), paint(&BOLD, &self.question))
    }
}
