//! A tool call while it runs, and its lines in the transcript.

use serde_json::{Map, Value};

use super::block::{BAD, Block, DIM, GOOD, PLAIN, brief, fit, paint};
use super::hearing::Hearing;
use crate::config::Grant;
use crate::objective::{EvidenceId, Outcome};
use crate::surface::summary;
use crate::text::count;

/// How many of its last lines a result shows, when it went well and when it did not.
const GOOD_LINES: usize = 3;
const BAD_LINES: usize = 8;

pub struct Call {
    pub id: EvidenceId,
    tool: String,
    pub title: String,
    pub details: Vec<Block>,
    pub hearing: Option<Hearing>,
    pub grant: Option<Grant>,
}

impl Call {
    pub fn new(id: EvidenceId, tool: &str, arguments: &Map<String, Value>) -> Self {
        Self {
            id,
            tool: tool.into(),
            title: summary::describe_call(tool, arguments),
            details: Vec::new(),
            hearing: None,
            grant: None,
        }
    }

    /// The report says what these said.
    pub fn speaks_to_the_user(&self) -> bool {
        ["ask", "blocked"].contains(&self.tool.as_str())
    }

    pub fn finish(self, outcome: Outcome, text: &str, width: usize) -> Vec<Block> {
        let good = outcome == Outcome::Succeeded;
        if good && self.speaks_to_the_user() {
            return Vec::new();
        }
        let output = || text.split_once('\n').map_or("", |(_status, output)| output);
        let (remark, text, lines) = match (outcome, &self.grant) {
            (Outcome::Interrupted, _) => ("stopped".into(), "", 0),
            (Outcome::Refused(_), Some(grant)) => (format!("needs {grant}"), "", 0),
            (Outcome::Exited(code), _) => (format!("exit {code}"), output(), BAD_LINES),
            (Outcome::Succeeded, _) if self.tool == "shell" => {
                (String::new(), output(), GOOD_LINES)
            }
            _ if good || self.hearing.is_some() => (String::new(), "", 0),
            _ => (String::new(), text, BAD_LINES),
        };
        let mut blocks = vec![heading(good, &self.title, &remark, width)];
        blocks.extend(last_lines(text, lines));
        blocks.extend(self.hearing.iter().flat_map(|it| it.blocks("·", width)));
        blocks.extend(self.details);
        blocks
    }
}

fn heading(good: bool, title: &str, remark: &str, width: usize) -> Block {
    let mark = if good {
        paint(&GOOD, "✓")
    } else {
        paint(&BAD, "✗")
    };
    ending_in(&format!("{mark} {}", brief(&PLAIN, title)), remark, width)
}

/// A row whose start is cut to leave room for the remark.
pub fn ending_in(start: &str, remark: &str, width: usize) -> Block {
    if remark.is_empty() {
        return Block::Cut(start.into());
    }
    let remark = paint(&DIM, &format!(" · {remark}"));
    let room = width.saturating_sub(console::measure_text_width(&remark));
    Block::Cut(fit(start, room.max(width / 2)) + &remark)
}

fn last_lines(text: &str, most: usize) -> Vec<Block> {
    let lines = Vec::from_iter(text.lines().filter(|line| !line.trim().is_empty()));
    let (hidden, shown) = lines.split_at(lines.len().saturating_sub(most));
    let more = format!("… {}", count(hidden.len(), "earlier line"));
    let more = (most > 0 && !hidden.is_empty()).then_some(more.as_str());
    let block = |line| Block::Cut(format!("  {}", paint(&DIM, line)));
    more.into_iter()
        .chain(shown.iter().copied())
        .map(block)
        .collect()
}

/// The result of a check or of a sub-agent.
pub fn result(title: &str, good: bool, text: &str, width: usize) -> Vec<Block> {
    let mut blocks = vec![heading(good, title, "", width)];
    blocks.extend(last_lines(text, if good { GOOD_LINES } else { BAD_LINES }));
    blocks
}
