//! An adjudication as a block: a row for each member of the panel, and then the decision.

use console::{Alignment, measure_text_width, pad_str};

use super::block::{ACCENT, BAD, BOLD, Block, DIM, GOOD, PLAIN, WARY, brief, paint};
use crate::event::Stage;

#[derive(Default)]
pub struct Hearing {
    record: Option<Block>,
    members: Vec<Member>,
    decision: Vec<Block>,
}

struct Member {
    role: String,
    focus: String,
    stage: Stage,
    latest: String,
}

impl Hearing {
    pub fn take(&mut self, role: &str, stage: Stage, text: &str) {
        let label = |label: &str| paint(&DIM, &format!("  {label:9}"));
        let block = match stage {
            Stage::Admitted => return self.record = Some(Block::led("  ", brief(&DIM, text))),
            Stage::Seated | Stage::Working | Stage::Found | Stage::Failed => {
                return self.update(role, stage, text);
            }
            Stage::Ruled => Block::led(label("ruling"), brief(&BOLD, text)),
            Stage::Explained => Block::led(label(""), paint(&PLAIN, text)),
            Stage::Dissented => {
                let text = format!("{role} found {text}");
                Block::led(label("dissent"), paint(&PLAIN, &text))
            }
            Stage::Held => Block::led(label("held"), paint(&WARY, text)),
            Stage::Filed => Block::Whole(label("receipt") + &paint(&PLAIN, text)),
        };
        self.decision.push(block);
    }

    fn update(&mut self, role: &str, stage: Stage, text: &str) {
        let (focus, latest) = match stage {
            Stage::Seated => (brief(&PLAIN, text), paint(&DIM, "reading")),
            Stage::Found => (String::new(), brief(&PLAIN, text)),
            _ => (String::new(), brief(&DIM, text)),
        };
        // Once there are seats, the planner has done its part.
        self.members
            .retain(|it| stage != Stage::Seated || !it.focus.is_empty());
        match self.members.iter_mut().find(|it| it.role == role) {
            Some(member) => (member.stage, member.latest) = (stage, latest),
            None => self.members.push(Member {
                role: role.into(),
                focus,
                stage,
                latest,
            }),
        }
    }

    /// A member that is still at work is marked with `busy`.
    pub fn blocks(&self, busy: &str, width: usize) -> Vec<Block> {
        let widest = self.members.iter().map(|it| measure_text_width(&it.focus));
        let column = widest.max().unwrap_or(0).min(width / 3);
        let row = |member: &Member| {
            let mark = match member.stage {
                Stage::Found => paint(&GOOD, "✓"),
                Stage::Failed => paint(&BAD, "✗"),
                _ => paint(&ACCENT, busy),
            };
            let focus = pad_str(&member.focus, column, Alignment::Left, Some("…"));
            let role = paint(&PLAIN, &format!("{:7}", member.role));
            Block::Cut(format!("  {mark} {role}{focus}  {}", member.latest))
        };
        let rows = self
            .record
            .clone()
            .into_iter()
            .chain(self.members.iter().map(row));
        rows.chain(self.decision.iter().cloned()).collect()
    }
}
