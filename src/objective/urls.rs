//! Which URLs in an answer the host can vouch for.

use linkify::{LinkFinder, LinkKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::contract::Verifier;
use super::intent::Probe;
use super::state::Objective;

const WITHHELD: &str = "[URL withheld: no receipt]";

// Of two receipts that tools gave one URL, the later in this list counts.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Provenance {
    /// The user wrote it.
    Given,
    /// A search engine gave it as a result.
    Listed,
    /// The host requested it and got an answer.
    Fetched,
    /// An effect of the run made it, and the host's probe passed.
    Created,
    None,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct UrlReceipt {
    pub url: String,
    pub receipt: Provenance,
}

/// Each URL of the answer, once. `given` is all that the user has written.
pub fn receipts(objective: &Objective, answer: &str, given: &[String]) -> Vec<UrlReceipt> {
    let mut seen = std::collections::HashSet::new();
    let mut urls = find(answer).filter(|url| seen.insert(*url)).peekable();
    if urls.peek().is_none() {
        return Vec::new();
    }
    let given = given.iter().flat_map(|text| find(text));
    let mut known: std::collections::HashMap<String, Provenance> =
        given.map(|url| (normal(url), Provenance::Given)).collect();
    let sources = objective.sources.iter();
    known.extend(sources.map(|(receipt, url)| (normal(url), *receipt)));
    known.extend(shown(objective).map(|(url, receipt)| (normal(url), receipt)));
    urls.map(|url| UrlReceipt {
        url: url.into(),
        receipt: *known.get(&normal(url)).unwrap_or(&Provenance::None),
    })
    .collect()
}

/// Whether the text names a URL that the run created and verified.
pub fn names_a_creation(objective: &Objective, text: &str) -> bool {
    let receipts = receipts(objective, text, &[]);
    receipts.iter().any(|r| r.receipt == Provenance::Created)
}

/// The answer without the URLs that have no receipt.
pub fn withhold(answer: &str, receipts: &[UrlReceipt]) -> String {
    let unbacked: std::collections::HashSet<&str> = (receipts.iter())
        .filter(|r| r.receipt == Provenance::None)
        .map(|r| r.url.as_str())
        .collect();
    let spans = finder().spans(answer).map(|span| span.as_str());
    spans
        .map(|text| {
            if unbacked.contains(text) {
                WITHHELD
            } else {
                text
            }
        })
        .collect()
}

fn shown(objective: &Objective) -> impl Iterator<Item = (&str, Provenance)> {
    let holding = objective.contract.criteria().filter(|c| objective.holds(c));
    holding.filter_map(|criterion| {
        let effect = criterion.effect.and_then(|id| objective.ledger.get(id));
        match (effect, &criterion.verifier) {
            (Some(effect), _) => Some((effect.made.url.as_deref()?, Provenance::Created)),
            (_, Some(Verifier::Probe(Probe::Http(url)))) => Some((url, Provenance::Fetched)),
            _ => None,
        }
    })
}

pub fn finder() -> LinkFinder {
    let mut finder = LinkFinder::new();
    finder.kinds(&[LinkKind::Url]);
    finder
}

pub fn find(text: &str) -> impl Iterator<Item = &str> {
    finder().links(text).map(|link| link.as_str())
}

fn normal(url: &str) -> String {
    let Ok(mut parsed) = url::Url::parse(url) else {
        return url.into();
    };
    parsed.set_fragment(None);
    parsed.as_str().trim_end_matches('/').into()
}
