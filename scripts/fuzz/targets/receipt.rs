//! A receipt. Only the seed verifies as it stands. With its hashes forged, one that verifies as
//! `decided` still has a quorum, an allowed outcome that a seat found, and true quotes.
#![no_main]

use std::time::{Duration, SystemTime};

use omnius::adjudication::proceedings::Status;
use omnius::adjudication::receipt::{Receipt, Run};
use omnius::adjudication::record::canonical_hash;
use omnius::adjudication::{quote, verify};
use serde_json::Value;

const SEED: &str = include_str!("../../../tests/it/adjudication/receipt-v1.json");

libfuzzer_sys::fuzz_target!(|text: &str| {
    let checked = verify::text(text);
    let Some(receipt) = checked.receipt else {
        return assert_ne!(checked.problems, []);
    };
    if checked.problems.is_empty() {
        let hash = |text| canonical_hash(&serde_json::from_str::<Value>(text).unwrap());
        assert_eq!(hash(text), hash(SEED));
    }
    let run = Run::starting(SystemTime::UNIX_EPOCH);
    let (record, proceedings) = (receipt.record, receipt.proceedings);
    let (forged, _) = Receipt::issue(&run, Duration::ZERO, record, proceedings, receipt.usage);
    let checked = verify::text(&serde_json::to_string(&forged).unwrap());
    if checked.problems.is_empty() && forged.decision.status == Status::Decided {
        check(&forged);
    }
});

fn check(receipt: &Receipt) {
    let (record, seats) = (&receipt.record, &receipt.proceedings.seats);
    let outcome = receipt.decision.outcome.as_ref().unwrap();
    let findings = Vec::from_iter(seats.iter().filter_map(|seat| seat.finding.as_ref()));
    assert!(record.outcomes.contains(outcome));
    assert!(findings.len() >= record.quorum as usize);
    assert!(findings.iter().any(|finding| finding.outcome == *outcome));
    let ruling = receipt.proceedings.ruling.as_ref().unwrap();
    assert!(ruling.outcome == *outcome && !ruling.citations.is_empty());
    for citation in findings
        .iter()
        .chain([&ruling])
        .flat_map(|it| &it.citations)
    {
        let mut items = record.evidence.iter();
        let item = items.find(|item| item.id == citation.evidence_id).unwrap();
        assert!(quote::occurs(&citation.quote, &item.content));
    }
}
