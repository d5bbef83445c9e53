//! An edit as numbered lines.

use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use super::block::{BAD, Block, DIM, GOOD, paint};
use crate::text::count;

const CONTEXT: usize = 2;
const MOST_LINES: usize = 40;
/// A new file is all there in the workspace, so its start will do.
const MOST_NEW_LINES: usize = 12;
/// After this long a coarser diff will do, since the run cannot be stopped meanwhile.
const PATIENCE: Duration = Duration::from_millis(50);

pub fn blocks(before: &str, after: &str) -> Vec<Block> {
    let diff = (TextDiff::configure().timeout(PATIENCE)).diff_lines(before, after);
    let hunks = diff.grouped_ops(CONTEXT);
    let mut changes = (hunks.iter().flatten()).flat_map(|step| diff.iter_changes(step));
    let most = if before.is_empty() {
        MOST_NEW_LINES
    } else {
        MOST_LINES
    };
    let (mut blocks, mut next) = (Vec::new(), None);
    for change in changes.by_ref().take(most) {
        if let Some(at) = change.old_index() {
            if next.is_some_and(|next| next != at) {
                blocks.push(Block::Cut(paint(&DIM, "     ⋮")));
            }
            next = Some(at + 1);
        }
        let (sign, style) = match change.tag() {
            ChangeTag::Delete => ('-', BAD),
            ChangeTag::Insert => ('+', GOOD),
            ChangeTag::Equal => (' ', DIM),
        };
        let number = change.new_index().or(change.old_index()).unwrap_or(0) + 1;
        let line = change.value().trim_end_matches(['\r', '\n']);
        let number = paint(&DIM, &format!("{number:>6} "));
        blocks.push(Block::Cut(
            number + &paint(&style, &format!("{sign} {line}")),
        ));
    }
    let left = changes.filter(|it| it.tag() != ChangeTag::Equal).count();
    if left > 0 {
        let more = format!("     … {}", count(left, "more changed line"));
        blocks.push(Block::Cut(paint(&DIM, &more)));
    }
    blocks
}
