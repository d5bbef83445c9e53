//! Tells a leading `<think>…</think>` block from the answer, while the text is still arriving.

use super::Progress;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

#[derive(Clone, Copy, Default)]
enum Phase {
    /// Too little has come to tell.
    #[default]
    Start,
    Thinking,
    /// In the space between the block and the answer.
    Gap,
    /// The answer starts at this offset.
    Answer(usize),
}

#[derive(Default)]
pub(super) struct Splitter {
    text: String,
    phase: Phase,
    /// How much of the text has been reported or skipped.
    seen: usize,
}

impl Splitter {
    pub fn push(&mut self, piece: &str, progress: &mut dyn FnMut(Progress<'_>)) {
        self.text.push_str(piece);
        while self.seen < self.text.len() && self.advance(progress) {}
    }

    /// Deals with some unseen text. False when nothing can be done until more comes.
    fn advance(&mut self, progress: &mut dyn FnMut(Progress<'_>)) -> bool {
        let rest = &self.text[self.seen..];
        let space = rest.len() - rest.trim_start().len();
        let (phase, seen) = match self.phase {
            Phase::Start | Phase::Gap if space > 0 => (self.phase, self.seen + space),
            Phase::Start if rest.starts_with(OPEN) => (Phase::Thinking, self.seen + OPEN.len()),
            Phase::Start if OPEN.starts_with(rest) => return false,
            Phase::Start => (Phase::Answer(0), 0),
            Phase::Thinking if rest.starts_with(CLOSE) => (Phase::Gap, self.seen + CLOSE.len()),
            Phase::Thinking => {
                let mut brackets = rest.match_indices('<').map(|(at, _)| at);
                let may_close =
                    |at: &usize| rest[*at..].starts_with(CLOSE) || CLOSE.starts_with(&rest[*at..]);
                let end = brackets.find(may_close).unwrap_or(rest.len());
                if end == 0 {
                    return false;
                }
                progress(Progress::Reasoning(&rest[..end]));
                (Phase::Thinking, self.seen + end)
            }
            Phase::Gap => (Phase::Answer(self.seen), self.seen),
            Phase::Answer(_) => {
                progress(Progress::Text(rest));
                (self.phase, self.text.len())
            }
        };
        (self.phase, self.seen) = (phase, seen);
        true
    }

    pub fn answer(&self) -> &str {
        match self.phase {
            Phase::Start => &self.text[self.seen..],
            Phase::Thinking | Phase::Gap => "",
            Phase::Answer(start) => &self.text[start..],
        }
    }
}
