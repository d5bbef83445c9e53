//! The message that is being typed, and its rows on the screen.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::keys::Motion;
use crate::error::{Error, Result};
use crate::text::printable;

pub const MOST_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Editor {
    /// Printable.
    text: String,
    caret: usize,
    /// The word or the part of a line that was last deleted.
    killed: String,
}

pub struct Layout {
    pub rows: Vec<String>,
    /// The caret's row, and its byte in that row.
    pub caret: (usize, usize),
}

impl Editor {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn set(&mut self, text: &str) {
        self.text = printable(text).into();
        self.caret = self.text.len();
    }

    pub fn take(&mut self) -> String {
        self.caret = 0;
        std::mem::take(&mut self.text)
    }

    pub fn insert(&mut self, text: &str) -> Result<()> {
        // A terminal sends each line break of a paste as a return.
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let text = printable(&text);
        if self.text.len() + text.len() > MOST_BYTES {
            let message = format!("a message holds at most {} KiB", MOST_BYTES >> 10);
            return Err(Error::usage(message).hint("save the text in a file, and name the file"));
        }
        self.text.insert_str(self.caret, &text);
        self.caret += text.len();
        Ok(())
    }

    pub fn yank(&mut self) -> Result<()> {
        self.insert(&self.killed.clone())
    }

    pub fn go(&mut self, motion: Motion) {
        self.caret = self.target(motion);
    }

    pub fn delete(&mut self, motion: Motion) {
        let target = self.target(motion);
        let range = self.caret.min(target)..self.caret.max(target);
        self.caret = range.start;
        let deleted: String = self.text.drain(range).collect();
        if !matches!(motion, Motion::Left | Motion::Right) && !deleted.is_empty() {
            self.killed = deleted;
        }
    }

    /// Goes to the line above or below, if there is one.
    pub fn change_line(&mut self, up: bool) -> bool {
        let line = self.line_at(self.caret);
        let within = match up {
            true => line.start.checked_sub(1),
            false => Some(line.end + 1).filter(|at| *at <= self.text.len()),
        };
        let Some(other) = within.map(|at| self.line_at(at)) else {
            return false;
        };
        let column = self.text[line.start..self.caret].graphemes(true).count();
        let before = self.text[other.clone()].graphemes(true).take(column);
        self.caret = other.start + before.map(str::len).sum::<usize>();
        true
    }

    fn line_at(&self, at: usize) -> Range<usize> {
        let start = self.text[..at].rfind('\n').map_or(0, |newline| newline + 1);
        start
            ..self.text[at..]
                .find('\n')
                .map_or(self.text.len(), |end| at + end)
    }

    fn target(&self, motion: Motion) -> usize {
        let (before, after) = self.text.split_at(self.caret);
        let in_word = |c: char| !c.is_whitespace();
        match motion {
            Motion::Left => self.caret - before.graphemes(true).next_back().map_or(0, str::len),
            Motion::Right => self.caret + after.graphemes(true).next().map_or(0, str::len),
            Motion::WordLeft => before.trim_end().trim_end_matches(in_word).len(),
            Motion::WordRight => {
                self.text.len() - after.trim_start().trim_start_matches(in_word).len()
            }
            Motion::Start => self.line_at(self.caret).start,
            Motion::End => self.line_at(self.caret).end,
        }
    }

    pub fn layout(&self, width: usize) -> Layout {
        let (mut rows, mut row, mut used) = (Vec::new(), String::new(), 0);
        let mut caret = None;
        for (at, grapheme) in self.text.grapheme_indices(true) {
            let shown = match grapheme {
                "\n" => "",
                "\t" => "    ",
                other => other,
            };
            if used + shown.width() > width {
                rows.push(std::mem::take(&mut row));
                used = 0;
            }
            if at >= self.caret {
                caret.get_or_insert((rows.len(), row.len()));
            }
            row.push_str(shown);
            used += shown.width();
            if grapheme == "\n" {
                rows.push(std::mem::take(&mut row));
                used = 0;
            }
        }
        let caret = caret.unwrap_or((rows.len(), row.len()));
        rows.push(row);
        Layout { rows, caret }
    }
}
