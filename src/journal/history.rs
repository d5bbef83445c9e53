//! All that was said and done, whole, however much of it the model's window still holds.

use serde::{Deserialize, Serialize};

use crate::model::Call;
use crate::objective::EvidenceId;

#[derive(Clone, Debug, PartialEq)]
pub enum Moment {
    /// A request, or what the user said since.
    User(String),
    /// A reply of the model. The results of its calls are numbered from `first`.
    Turn {
        text: String,
        calls: Vec<Call>,
        first: EvidenceId,
    },
}

/// The model's own account of the first `moments`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub text: String,
    pub moments: usize,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    pub moments: Vec<Moment>,
    /// Where this run's request is. What comes before belongs to the runs that it follows up.
    pub request: usize,
    pub summary: Summary,
}

impl History {
    /// The call that has this result.
    pub fn call(&self, result: EvidenceId) -> Option<&Call> {
        self.moments.iter().find_map(|moment| match moment {
            Moment::Turn { calls, first, .. } => {
                calls.get(result.index().checked_sub(first.index())?)
            }
            Moment::User(_) => None,
        })
    }
}
