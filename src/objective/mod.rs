//! What a run must achieve and what it has shown so far. Pure: no I/O, clock or model.
//!
//! [`Fact`]s fold into an [`Objective`]. From that alone, [`admit`] says whether a call may run and
//! [`reconcile`] says what happens next.

mod admit;
mod contract;
mod convergence;
mod fact;
mod id;
pub mod intent;
mod ledger;
pub mod recognise;
mod reconcile;
mod signal;
mod state;
pub mod urls;
mod verification;

pub use admit::{Plan, admit, admit_effect};
pub use contract::{Amendment, Contract, Criterion, Proposal, Replaced, Source, Verifier};
pub use convergence::{Convergence, Limits, Rung, fingerprint};
pub use fact::{Action, Claim, Fact, Offer, Outcome, Question, Refusal};
pub use id::{CriterionId, EffectId, EvidenceId};
pub use ledger::{Effect, EffectState, Fate, Ledger, Made, ProcessId, Ruling};
pub use reconcile::{Blocker, Decision, Delivery, Objection, needs_no_answer, reconcile, suffices};
pub use signal::Signal;
pub use state::Objective;
pub use verification::{Receipt, Verdict};
