//! A heard case as text and as JSON.

use std::path::Path;

use serde::Serialize;

use crate::adjudication::Heard;
use crate::adjudication::proceedings::{Dissent, Hold, Status};
use crate::cli::out;
use crate::digest::Digest;
use crate::error::Result;
use crate::model::Usage;
use crate::text::one_line;

#[derive(Serialize)]
pub struct Summary<'a> {
    schema: &'static str,
    id: Option<&'a str>,
    status: Status,
    outcome: Option<&'a str>,
    reasoning: Option<&'a str>,
    dissent: &'a [Dissent],
    held: Option<Hold>,
    /// Why there is no verdict.
    reason: Option<String>,
    receipt: &'a Path,
    record_hash: Digest,
    model: Option<&'a str>,
    usage: Usage,
}

pub const SCHEMA: &str = "omnius.adjudication.v1";

impl<'a> From<&'a Heard> for Summary<'a> {
    fn from(heard: &'a Heard) -> Self {
        let receipt = &heard.receipt;
        Self {
            schema: SCHEMA,
            id: receipt.record.id.as_deref(),
            status: receipt.decision.status,
            outcome: receipt.decision.outcome.as_deref(),
            reasoning: receipt.verdict().map(|ruling| ruling.reasoning.as_str()),
            dissent: &receipt.decision.dissent,
            held: receipt.decision.held,
            reason: heard.obstacle(),
            receipt: &heard.path,
            record_hash: receipt.record_hash,
            model: receipt.proceedings.model.as_deref(),
            usage: receipt.usage,
        }
    }
}

/// Stdout gets the verdict and nothing else, so that a held case cannot be read as an answer.
pub fn conclusion(heard: &Heard, json: bool, quiet: bool) -> Result<()> {
    let receipt = &heard.receipt;
    if json {
        out::json(&Summary::from(heard))?;
    } else if let Some(ruling) = receipt.verdict() {
        out::text(&format!("{}\n\n{}", ruling.outcome, ruling.reasoning))?;
    }
    if let Some(obstacle) = heard.obstacle() {
        out::note(&format!("{}: {obstacle}", receipt.decision.status));
        if let Some(hint) = hint(heard) {
            out::note(&format!("hint: {hint}"));
        }
    } else if quiet {
        return Ok(());
    }
    for dissent in &receipt.decision.dissent {
        let reasoning = one_line(&dissent.reasoning, 200);
        out::note(&format!(
            "dissent: seat {} found {}: {reasoning}",
            dissent.seat, dissent.outcome
        ));
    }
    out::note(&format!("receipt: {}", heard.path.display()));
    Ok(())
}

pub fn hint(heard: &Heard) -> Option<&str> {
    let Some(hold) = heard.receipt.decision.held else {
        return heard.trouble.as_ref()?.hint.as_deref();
    };
    Some(match hold {
        Hold::Inadmissible => "no model was asked; correct the case and run it again",
        Hold::TooBigForModel => "shorten the evidence, or choose a model with a larger context",
        Hold::InvalidPlan => {
            "assign the seats yourself in `constituents`, or choose a stronger model"
        }
        Hold::NoQuorum | Hold::InvalidRuling => {
            "the receipt's `failures` say what was wrong; a stronger model may pass"
        }
        Hold::UnsupportedRuling => {
            "read the findings in report.md, and add the evidence that would settle it"
        }
    })
}
