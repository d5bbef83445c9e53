//! Drawing inline: the transcript is printed once and scrolls away, and a few rows below it are redrawn.
//!
//! A terminal may wrap those rows anew at any moment, when it is made narrower. So while they keep
//! changing, the cursor waits at their top, from where they can always be erased.

use std::fmt::Write;

use console::measure_text_width;

use super::block::{ACCENT, Block, DIM, fit, paint};
use super::editor::Editor;
use super::terminal;

/// From the second column on, since tmux keeps a copy of a screen that is erased from its corner.
const ERASE: &str = "\r\x1b[2K\x1b[C\x1b[J\r";
const MOST_DRAFT_ROWS: usize = 10;

pub struct Frame<'a> {
    pub transcript: Vec<Block>,
    pub live: Vec<Block>,
    pub editor: &'a Editor,
    pub placeholder: &'a str,
    pub footer: String,
}

#[derive(Default)]
pub struct Screen {
    /// The width of each row above the cursor, and of what is before it in its own.
    before_cursor: Vec<usize>,
    /// What was last drawn below the transcript.
    drawn: String,
}

impl Screen {
    pub fn draw(&mut self, frame: Frame) {
        let (width, height) = terminal::size();
        let live_width = live_width();
        let mut rows = Vec::from_iter(frame.live.iter().flat_map(|block| block.rows(live_width)));
        let is_still = rows.is_empty();
        rows.push(String::new());
        let most = MOST_DRAFT_ROWS.min(height / 3).max(1);
        let (draft, (row, column)) = draft(&frame, width, most, is_still);
        let below = draft.len() - row;
        rows.extend(draft);
        rows.push(format!("  {}", frame.footer));
        let shown = rows[rows.len().saturating_sub(height.max(3) - 1)..].iter();
        let rows = Vec::from_iter(shown.map(|row| fit(row, live_width)));

        let reset = if console::colors_enabled() {
            "\x1b[0m"
        } else {
            ""
        };
        // With wrapping off, a glyph that is wider than we think cannot add a row.
        let mut drawn = format!("\x1b[?7l{}{reset}\x1b[?7h\r", rows.join("\r\n"));
        let mut before_cursor = Vec::new();
        if is_still {
            let above = &rows[..rows.len().saturating_sub(below + 1)];
            before_cursor.extend(
                above
                    .iter()
                    .map(|row| measure_text_width(row))
                    .chain([column]),
            );
            let _ = write!(drawn, "\x1b[{below}A\x1b[{column}C\x1b[?25h");
        } else {
            let _ = write!(drawn, "\x1b[{}A", rows.len() - 1);
        }
        if drawn != self.drawn || !frame.transcript.is_empty() {
            let start = self.replace_with(&frame.transcript, width);
            terminal::write(&format!("\x1b[?2026h\x1b[?25l{start}{drawn}\x1b[?2026l"));
            (self.drawn, self.before_cursor) = (drawn, before_cursor);
        }
    }

    /// Prints the transcript and leaves the cursor below it, for another program.
    pub fn vacate(&mut self, transcript: &[Block]) {
        terminal::write(&self.replace_with(transcript, terminal::size().0));
    }

    /// Has the next frame drawn even if it is the same.
    pub fn invalidate(&mut self) {
        self.drawn.clear();
    }

    /// Another program has written, so the next frame starts on the first row that is free.
    pub fn start_afresh(&mut self) {
        *self = Self::default();
        // These spill into a new row unless the cursor is at the start of its own.
        terminal::write(&format!("{}\r", " ".repeat(terminal::size().0)));
    }

    pub fn clear(&mut self) {
        *self = Self::default();
        terminal::write("\x1b[H\x1b[2J");
    }

    /// Writes at the end of the cursor's row, beside another program's prompt.
    pub fn stamp(&mut self, text: &str) {
        let stamp = paint(&DIM, text);
        if stamp != self.drawn {
            let column = terminal::size().0.saturating_sub(text.len());
            terminal::write(&format!("\x1b7\x1b[{column}G{stamp}\x1b8"));
            self.drawn = stamp;
        }
    }

    fn replace_with(&mut self, transcript: &[Block], width: usize) -> String {
        let before_cursor = std::mem::take(self).before_cursor;
        let rewraps =
            std::env::var_os("XTERM_VERSION").is_none() || std::env::var_os("TMUX").is_some();
        let height = |used: &usize| {
            if rewraps {
                used.div_ceil(width).max(1)
            } else {
                1
            }
        };
        let mut text = match before_cursor.iter().map(height).sum::<usize>() {
            0 | 1 => ERASE.into(),
            rows => format!("\x1b[{}A{ERASE}", rows - 1),
        };
        for row in transcript.iter().flat_map(|block| block.rows(width)) {
            text.extend([&row, "\r\n"]);
        }
        text
    }
}

/// The last column stays free, since terminals differ in where they leave the cursor after it.
pub fn live_width() -> usize {
    terminal::size().0.saturating_sub(1)
}

/// The rows around the caret, and its row and column. Without the `real` cursor one is drawn.
fn draft(frame: &Frame, width: usize, most: usize, real: bool) -> (Vec<String>, (usize, usize)) {
    let mut layout = frame.editor.layout(width.saturating_sub(4));
    let (row, byte) = layout.caret;
    let column = 2 + measure_text_width(&layout.rows[row][..byte]);
    if frame.editor.text().is_empty() {
        layout.rows[0] = match real {
            true => paint(&DIM, frame.placeholder),
            false => String::new(),
        };
    }
    if !real {
        let rest = layout.rows[row].split_off(byte);
        let mut rest = unicode_segmentation::UnicodeSegmentation::graphemes(&*rest, true);
        let under = rest.next().unwrap_or(" ");
        let _ = write!(layout.rows[row], "\x1b[7m{under}\x1b[27m{}", rest.as_str());
    }
    let (first, last) = ((row + 1).saturating_sub(most), layout.rows.len() - 1);
    let led = |(at, text): (usize, &String)| match at {
        0 => paint(&ACCENT, "› ") + text,
        _ if at == first || (at + 1 == first + most && at < last) => paint(&DIM, "⋮ ") + text,
        _ => format!("  {text}"),
    };
    let rows = layout.rows.iter().enumerate().skip(first).take(most);
    (rows.map(led).collect(), (row - first, column))
}
