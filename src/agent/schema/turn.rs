//! What a turn by schema has that others lack: its attempt, and one look at the workspace's files.

use std::sync::OnceLock;

use super::attempts::Attempt;
use super::shown::Shown;
use crate::agent::snapshot;
use crate::config::Actions;
use crate::text::ends;
use crate::tools::Host;

pub const UNCHECKED: &str = "You changed files, and nothing checks them. Reply with \
    {\"action\":\"check\",\"command\":\"a command that exits 0 if the work is right\"}, \
    or answer again.";

#[derive(Default)]
pub struct Turn {
    pub(super) attempt: Option<Attempt>,
    shown: OnceLock<Vec<Shown>>,
}

pub fn is_in_use(host: &Host) -> bool {
    let opening = host.state().conversation.opening.as_ref();
    opening.is_some_and(|opening| opening.actions == Actions::Schema)
}

impl Turn {
    /// Nothing, if the model calls tools.
    pub fn begin(host: &Host) -> Option<Self> {
        is_in_use(host).then(Self::default)
    }

    pub(super) fn shown(&self, host: &Host) -> &[Shown] {
        (self.shown).get_or_init(|| Shown::among(snapshot::listing(&host.root).0, host))
    }

    /// Shown a check, a small model only runs the check. It does better with the task put afresh.
    pub fn task_again(&self, host: &Host) -> Option<String> {
        let (state, objective) = (host.state(), host.objective());
        let failed = objective.unmet().find(|c| objective.verdict(c).is_some());
        let output = &state.checks.get(&failed?.id)?.text;
        // The first message must end with the task, or the model answers the check's output.
        if state.turns == 0 {
            return None;
        }
        let printed = output
            .split_once('\n')
            .map_or_else(String::new, |(_, printed)| {
                format!(" Its check prints:\n{}", ends(printed, 900))
            });
        let files: String = self.shown(host).iter().map(Shown::framed).collect();
        let task = ends(&state.request.task, 900);
        Some(format!(
            "The task is not done yet.{printed}\n{files}\nTask: {task}"
        ))
    }
}
