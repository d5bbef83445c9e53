//! `omnius verify`: re-check receipts, offline, and name what fails.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::exit::Exit;
use super::out;
use crate::adjudication::fault::wire_name;
use crate::adjudication::proceedings::Status;
use crate::adjudication::signature::Signer;
use crate::adjudication::store;
use crate::adjudication::verify::{self, Problem, Verification};
use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::text::one_line;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A receipt.json, or a folder, for every receipt below it
    #[arg(value_name = "RECEIPT", required = true)]
    receipts: Vec<PathBuf>,
    /// Require a signature by a key in this file, which has the format that ssh-keygen and git use
    #[arg(long, value_name = "FILE")]
    allowed_signers: Option<PathBuf>,
    /// Print one JSON document for each receipt
    #[arg(long)]
    json: bool,
}

/// What a receipt says is left out unless it verifies.
#[derive(Serialize)]
struct Verified<'a> {
    schema: &'static str,
    receipt: String,
    valid: bool,
    status: Option<Status>,
    outcome: Option<&'a str>,
    record_hash: Option<Digest>,
    signer: Option<&'a Signer>,
    problems: &'a [Problem],
}

pub fn run(args: Args) -> Result<Exit> {
    if let Some(allowed) = args.allowed_signers.as_ref().filter(|file| !file.is_file()) {
        return Err(Error::usage(format!("there is no file {}", allowed.display()))
            .hint("each line of it is a name and then a public key: `ci@example.com ssh-ed25519 AAAA…`"));
    }
    let mut paths = Vec::new();
    for path in &args.receipts {
        paths.extend(receipts(path)?);
    }
    let several = paths.len() > 1;
    let mut invalid = 0;
    for path in &paths {
        invalid += usize::from(!check(path, &args, several)?);
    }
    if several {
        out::note(&format!("{} receipts, {invalid} invalid", paths.len()));
    }
    Ok(if invalid == 0 {
        Exit::Success
    } else {
        Exit::Failed
    })
}

/// A folder with no receipt is an error, so that a gate cannot pass on nothing.
fn receipts(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    match store::below(path) {
        Ok(found) if found.is_empty() => Err(unreadable(path, "it has no receipt.json")),
        Ok(found) => Ok(found),
        Err(cause) => Err(unreadable(path, cause)),
    }
}

fn unreadable(path: &Path, cause: impl Display) -> Error {
    Error::usage(format!("cannot read {}: {cause}", path.display()))
        .hint("receipts are at .omnius/adjudications/CASE/RUN/receipt.json")
}

/// Reports on one receipt, under its name if it is one of `several`, and says whether it is valid.
fn check(path: &Path, args: &Args, several: bool) -> Result<bool> {
    let verification = verify::file(path, args.allowed_signers.as_deref())
        .map_err(|cause| unreadable(path, cause))?;
    let Verification {
        receipt,
        signer,
        problems,
    } = &verification;
    let receipt = receipt.as_ref().filter(|_| problems.is_empty());
    let verified = Verified {
        schema: "omnius.verification.v1",
        receipt: path.display().to_string(),
        valid: receipt.is_some(),
        status: receipt.map(|receipt| receipt.decision.status),
        outcome: receipt.and_then(|receipt| receipt.decision.outcome.as_deref()),
        record_hash: receipt.map(|receipt| receipt.record_hash),
        signer: signer.as_ref(),
        problems,
    };
    if args.json {
        out::json(&verified)?;
    } else {
        let mut lines = verified.lines();
        if several {
            lines[0] += &format!(": {}", one_line(&verified.receipt, usize::MAX));
        }
        out::text(&lines.join("\n"))?;
    }
    Ok(verified.valid)
}

impl Verified<'_> {
    fn lines(&self) -> Vec<String> {
        let (Some(status), Some(hash)) = (self.status, self.record_hash) else {
            let line =
                |problem: &Problem| format!("  {}: {}", wire_name(&problem.check), problem.detail);
            return ["invalid".into()]
                .into_iter()
                .chain(self.problems.iter().map(line))
                .collect();
        };
        let outcome = self
            .outcome
            .map(|outcome| format!(", {}", one_line(outcome, 200)));
        let signature = match self.signer {
            None => "none, so the receipt is consistent but anyone could have written it".into(),
            Some(Signer {
                fingerprint,
                principal: Some(name),
            }) => format!("good, by {name} ({fingerprint})"),
            Some(Signer {
                fingerprint,
                principal: None,
            }) => {
                format!("good, by {fingerprint}; --allowed-signers checks whose key that is")
            }
        };
        vec![
            "valid".into(),
            format!("  status: {status}{}", outcome.unwrap_or_default()),
            format!("  record: {hash}"),
            format!("  signature: {signature}"),
        ]
    }
}
