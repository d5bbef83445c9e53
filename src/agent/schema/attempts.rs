//! The first turns on a task that is small enough to be shown whole, and whose check fails.
//!
//! A very small model can often do such a task in one action, but it picks the wrong kind, and then
//! copies its own mistake. So it gets one try at each kind, with only the task before it each time.
//! The kinds go from the least destructive miss to the one that can undo the others.

use super::action::Action;
use super::shown::Shown;
use super::turn::Turn;
use crate::agent::{snapshot, verify};
use crate::error::Result;
use crate::objective::{Fact, Source};
use crate::tools::Host;

#[derive(Debug)]
pub enum Attempt {
    Shell,
    /// Of one of these files, with the texts that the model was shown.
    Edit(Vec<Shown>),
    /// Of one of these files, or of any if there are none.
    Write(Vec<String>),
}

#[derive(Debug, Default)]
pub struct Attempts {
    /// The next is last.
    left: Vec<Attempt>,
    planned: bool,
}

impl Attempts {
    /// Gives the turn its attempt. If that depends on a check of the user's, it tries the check
    /// instead, and says so.
    pub async fn prepare(&mut self, turn: &mut Turn, host: &mut Host) -> Result<bool> {
        if !std::mem::replace(&mut self.planned, true)
            && host.state().conversation.messages.len() == 1
        {
            self.left = plan(host);
        }
        let objective = host.objective();
        if self.left.is_empty() || objective.is_failing() {
            turn.attempt = self.left.pop();
            return Ok(false);
        }
        let untried = objective.unmet().find(|c| c.source == Source::User);
        if let Some(id) = untried.map(|criterion| criterion.id) {
            return verify::run(host, id).await.map(|()| true);
        }
        self.left.clear();
        if objective.outcomes.is_empty() {
            // A check that passes before any work says nothing of the task.
            host.observe(&[Fact::Touched])?;
        }
        Ok(true)
    }
}

impl Attempt {
    /// An edit is of the text that the model saw, whatever the attempt before has made of the file.
    pub fn rebase(&self, action: Action, host: &Host) -> Action {
        let (Self::Edit(shown), Action::Edit { file, line, new }) = (self, &action) else {
            return action;
        };
        let seen = shown.iter().find(|it| it.name == *file);
        match seen.filter(|seen| Shown::read(file, host).as_ref() != Some(seen)) {
            Some(Shown { text, .. }) => Action::Write {
                file: file.clone(),
                text: text.replacen(line.trim(), new.trim(), 1),
            },
            None => action,
        }
    }
}

fn plan(host: &Host) -> Vec<Attempt> {
    let listed = snapshot::listing(&host.root).0;
    let (is_empty, shown) = (listed.is_empty(), Shown::among(listed, host));
    if shown.is_empty() && !is_empty {
        return Vec::new();
    }
    // When the task names a file that is yet to be made, those that exist are its input.
    let words = host
        .state()
        .request
        .task
        .split(|c: char| c.is_whitespace() || "`'\",;:()".contains(c));
    let is_new = |word: &&str| {
        let extension = word.rsplit_once('.').map_or("", |(_, extension)| extension);
        let known = shown.iter().any(|file| file.name.ends_with(word));
        let lettered =
            (2..=5).contains(&extension.len()) && extension.bytes().all(|b| b.is_ascii_lowercase());
        lettered && !known && !host.root.join(word).exists()
    };
    let new: Vec<String> = words
        .map(|word| word.trim_end_matches('.'))
        .filter(is_new)
        .map(String::from)
        .collect();
    match new.is_empty() && !shown.is_empty() {
        true => vec![Attempt::Write(new), Attempt::Edit(shown), Attempt::Shell],
        false => vec![Attempt::Write(new), Attempt::Shell],
    }
}
