//! Re-checking a receipt with no model: its hashes, scopes, quotes, quorum, dissent and status.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use super::admission::{self, open_regular};
use super::case::{Assignment, Constituents};
use super::fault::{Code, Fault, MAX_FAULTS, describe};
use super::proceedings::Role;
use super::receipt::{Receipt, SCHEMA, seal};
use super::record::canonical_hash;
use super::signature::{self, Signer};
use super::{plan, store};
use crate::digest::Digest;
use crate::text::{decode, one_line};

const MAX_RECEIPT_BYTES: u64 = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    Format,
    ReceiptHash,
    RecordHash,
    Admission,
    Scopes,
    Findings,
    Quotes,
    Quorum,
    Dissent,
    Status,
    Report,
    Signature,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Problem {
    pub check: Check,
    pub detail: String,
}

#[derive(Debug, Default)]
pub struct Verification {
    /// Absent when the text is no receipt at all.
    pub receipt: Option<Receipt>,
    pub signer: Option<Signer>,
    pub problems: Vec<Problem>,
}

/// Checks a receipt, with the report and the signature beside it if they are there. With a file of
/// `allowed` signers there must be a signature, by one of them.
pub fn file(path: &Path, allowed: Option<&Path>) -> io::Result<Verification> {
    let bytes = read(path)?;
    let mut verification = text(&decode(&bytes));
    if path.ends_with(store::RECEIPT) {
        verification.check_report(&path.with_file_name(store::REPORT));
    }
    let mut signature = path.as_os_str().to_owned();
    signature.push(".sig");
    let signature = PathBuf::from(signature);
    if signature.is_file() {
        match signature::check(&bytes, &signature, allowed) {
            Ok(signer) => verification.signer = Some(signer),
            Err(cause) => verification.fail(Check::Signature, cause),
        }
    } else if allowed.is_some() {
        verification.fail(
            Check::Signature,
            format!("there is no {}", signature.display()),
        );
    }
    Ok(verification)
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = open_regular(path)?;
    if file.metadata()?.len() > MAX_RECEIPT_BYTES {
        return Err(io::Error::other(format!(
            "larger than {} MiB",
            MAX_RECEIPT_BYTES >> 20
        )));
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Checks a receipt's own text.
pub fn text(text: &str) -> Verification {
    let mut verification = Verification::default();
    match parse(text) {
        Ok((receipt, sealed)) => {
            verification.check_hashes(&receipt, sealed);
            verification.check_admission(&receipt);
            // A record that was not admitted has no panel, and may be past every limit.
            if receipt.proceedings.admission.is_empty() {
                verification.check_scopes(&receipt);
                verification.check_findings(&receipt);
            }
            verification.check_decision(&receipt);
            verification.receipt = Some(receipt);
        }
        Err(cause) => verification.fail(Check::Format, cause),
    }
    verification
}

fn parse(text: &str) -> Result<(Receipt, Digest), String> {
    let json: Value = serde_json::from_str(text).map_err(|cause| format!("not JSON: {cause}"))?;
    match json["schema"].as_str() {
        Some(SCHEMA) => {}
        Some(other) if other.starts_with("omnius.receipt.") => {
            return Err(format!(
                "this release reads {SCHEMA}; a later one may read {other}"
            ));
        }
        _ => return Err(format!("not a receipt: `schema` is not {SCHEMA}")),
    }
    // From the text again, since a `Value` hides a key that stands twice.
    let receipt = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text));
    let receipt: Receipt = receipt.map_err(|cause| cause.to_string())?;
    if json["receipt_hash"] != receipt.receipt_hash.to_string() {
        return Err("receipt_hash is not in lower case".into());
    }
    Ok((receipt, seal(json)))
}

impl Verification {
    fn fail(&mut self, check: Check, detail: impl Display) {
        let detail = one_line(&detail.to_string(), 500);
        self.problems.push(Problem { check, detail });
    }

    fn compare<T: PartialEq + Serialize>(
        &mut self,
        check: Check,
        field: &str,
        stated: &T,
        derived: &T,
    ) {
        if stated != derived {
            let show = |value| one_line(&serde_json::to_string(value).unwrap_or_default(), 200);
            self.fail(
                check,
                format!(
                    "{field} is {}, but works out as {}",
                    show(stated),
                    show(derived)
                ),
            );
        }
    }

    fn check_hashes(&mut self, receipt: &Receipt, sealed: Digest) {
        self.compare(
            Check::ReceiptHash,
            "receipt_hash",
            &receipt.receipt_hash,
            &sealed,
        );
        self.compare(
            Check::RecordHash,
            "record_hash",
            &receipt.record_hash,
            &canonical_hash(&receipt.record),
        );
    }

    fn check_admission(&mut self, receipt: &Receipt) {
        let proceedings = &receipt.proceedings;
        let derived = admission::check(&receipt.record);
        let same = |a: &Fault, b: &Fault| a.code == b.code && a.field == b.field;
        if proceedings.admission.is_empty() && !derived.is_empty() {
            let faults = describe(&derived[..derived.len().min(MAX_FAULTS)]);
            self.fail(
                Check::Admission,
                format!("the record was admitted, but {faults}"),
            );
        }
        for stated in proceedings
            .admission
            .iter()
            .filter(|fault| !fault.code.is_circumstantial())
        {
            if !derived.iter().any(|fault| same(fault, stated)) {
                self.fail(
                    Check::Admission,
                    format!("the record does not show that {stated}"),
                );
            }
        }
        if !proceedings.admission.is_empty()
            && (!proceedings.seats.is_empty() || proceedings.ruling.is_some())
        {
            self.fail(Check::Admission, "a record that was not admitted was heard");
        }
    }

    fn check_scopes(&mut self, receipt: &Receipt) {
        let (record, seats) = (&receipt.record, &receipt.proceedings.seats);
        if seats.is_empty() {
            return;
        }
        if !seats.iter().map(|seat| seat.seat).eq(1..=seats.len()) {
            self.fail(Check::Scopes, "the seats are not numbered from 1");
        }
        let assignments = Vec::from_iter(seats.iter().map(|seat| Assignment {
            focus: seat.focus.clone(),
            evidence_ids: seat.evidence_ids.clone(),
            model: None,
        }));
        match &record.constituents {
            Constituents::Planned(_) => {
                for fault in plan::check(record, &assignments, "seats") {
                    self.fail(Check::Scopes, fault);
                }
                if plan::seat_to_widen(record, &assignments).is_some() {
                    self.fail(Check::Scopes, "no seat has the whole record");
                }
            }
            Constituents::Assigned(asked) => {
                let terms = |seat: &Assignment| {
                    (
                        seat.focus.clone(),
                        BTreeSet::from_iter(seat.evidence_ids.clone()),
                    )
                };
                if !asked.iter().map(terms).eq(assignments.iter().map(terms)) {
                    self.fail(
                        Check::Scopes,
                        "the seats are not those that the record assigns",
                    );
                }
            }
        }
    }

    fn check_findings(&mut self, receipt: &Receipt) {
        let (record, proceedings) = (&receipt.record, &receipt.proceedings);
        let seats = proceedings.findings().map(|(seat, finding)| {
            (
                Role::Seat(seat.seat),
                record.scope(&seat.evidence_ids),
                finding,
            )
        });
        let judge = proceedings
            .ruling
            .iter()
            .map(|ruling| (Role::Judge, Vec::from_iter(&record.evidence), ruling));
        for (role, scope, finding) in seats.chain(judge) {
            for fault in finding.check(record, &scope) {
                let check = match fault.code {
                    Code::UnassignedEvidence => Check::Scopes,
                    Code::QuoteNotFound => Check::Quotes,
                    _ => Check::Findings,
                };
                self.fail(check, format!("{role}: {fault}"));
            }
        }
    }

    fn check_decision(&mut self, receipt: &Receipt) {
        let (stated, derived) = (
            &receipt.decision,
            receipt.proceedings.decide(&receipt.record),
        );
        self.compare(Check::Quorum, "quorum", &stated.quorum, &derived.quorum);
        if receipt.proceedings.ruling.is_some() && !derived.quorum.met {
            self.fail(Check::Quorum, "the judge ruled without a quorum");
        }
        self.compare(Check::Dissent, "dissent", &stated.dissent, &derived.dissent);
        self.compare(Check::Status, "status", &stated.status, &derived.status);
        self.compare(Check::Status, "outcome", &stated.outcome, &derived.outcome);
        self.compare(Check::Status, "held", &stated.held, &derived.held);
    }

    fn check_report(&mut self, path: &Path) {
        let (Some(receipt), Ok(bytes)) = (&self.receipt, read(path)) else {
            return;
        };
        // A checkout on Windows changes line endings, and no word.
        if Digest::of(decode(&bytes).replace("\r\n", "\n")) != receipt.report_hash {
            self.fail(
                Check::Report,
                format!("{} is not the report of this receipt", store::REPORT),
            );
        }
    }
}
