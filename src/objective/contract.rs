//! What a run must achieve. A contract changes only by amendment, and each amendment can do only
//! what its author may.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::id::{CriterionId, EffectId};
use super::intent::Probe;
use crate::digest::Digest;

const SHAPE: &str = "the answer is JSON that fits the output schema";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    User,
    Host,
    Model,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verifier {
    Command(String),
    Probe(Probe),
}

impl std::fmt::Display for Verifier {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Command(command) => f.write_str(command),
            Self::Probe(Probe::Http(url)) => write!(f, "GET {url}"),
            Self::Probe(Probe::Tcp { address, .. }) => write!(f, "greeting from {address}"),
        }
    }
}

/// A check that the model gave up for another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Replaced {
    pub check: String,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Criterion {
    pub id: CriterionId,
    pub description: String,
    pub source: Source,
    pub verifier: Option<Verifier>,
    /// From `--until`: once all such pass, the work is over.
    pub sufficient: bool,
    /// The effect that a criterion of the host is about.
    pub effect: Option<EffectId>,
    pub replaced: Vec<Replaced>,
    /// The user replaced their checks, or the effect was undone on purpose.
    withdrawn: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Amendment {
    /// The user's checks, which replace any that the user gave before.
    Checks {
        check: Vec<String>,
        until: Vec<String>,
    },
    /// The answer must fit the output schema with this digest, in place of any before.
    Shape(Digest),
    /// Words of the user after the request, with the question that they answer.
    Said {
        text: String,
        question: Option<String>,
    },
    /// The host requires that what an effect made can be reached.
    Reachable {
        effect: EffectId,
        description: String,
        probe: Probe,
    },
    Proposed(Proposal),
}

/// All that a model can do to a contract.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Proposal {
    Criterion {
        description: String,
        verifier: Option<Verifier>,
    },
    Replacement {
        criterion: CriterionId,
        verifier: Verifier,
        reason: String,
    },
    Exclusion(String),
    Unknown(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Contract {
    pub request: Option<Digest>,
    criteria: Vec<Criterion>,
    shape: Option<CriterionId>,
    pub exclusions: Vec<String>,
    pub unknowns: Vec<String>,
    /// Every amendment so far; their number is the contract's version.
    pub amendments: Vec<Amendment>,
}

impl Contract {
    pub fn new(request: Digest) -> Self {
        Self {
            request: Some(request),
            ..Self::default()
        }
    }

    /// The criteria of the work that are in force.
    pub fn criteria(&self) -> impl Iterator<Item = &Criterion> + Clone {
        (self.criteria.iter()).filter(|c| !c.withdrawn && Some(c.id) != self.shape)
    }

    /// That the answer fits the output schema. It stands apart because it vouches for no file and
    /// no effect: it lifts no blocker, and ends no work.
    pub fn shape(&self) -> Option<&Criterion> {
        self.criteria.get(self.shape?.index())
    }

    pub fn criterion(&self, id: CriterionId) -> Option<&Criterion> {
        self.criteria.get(id.index()).filter(|c| !c.withdrawn)
    }

    pub(super) fn amend(&mut self, amendment: &Amendment) {
        self.amendments.push(amendment.clone());
        match amendment {
            Amendment::Checks { check, until } => self.set_checks(check, until),
            Amendment::Shape(_) if self.shape.is_none() => {
                self.shape = Some(self.add(Source::User, SHAPE, None).id);
            }
            Amendment::Shape(_) | Amendment::Said { .. } => {}
            Amendment::Reachable {
                effect,
                description,
                probe,
            } => {
                let verifier = Some(Verifier::Probe(probe.clone()));
                self.add(Source::Host, description, verifier).effect = Some(*effect);
            }
            Amendment::Proposed(proposal) => self.accept(proposal),
        }
    }

    pub(super) fn withdraw_for(&mut self, effect: EffectId) {
        for criterion in &mut self.criteria {
            criterion.withdrawn |= criterion.effect == Some(effect);
        }
    }

    fn set_checks(&mut self, check: &[String], until: &[String]) {
        for criterion in &mut self.criteria {
            criterion.withdrawn |= criterion.source == Source::User && criterion.verifier.is_some();
        }
        // A command given twice, or as both kinds, is one criterion.
        for command in until.iter().chain(check) {
            let verifier = Some(Verifier::Command(command.clone()));
            let same = |c: &&mut Criterion| c.source == Source::User && c.verifier == verifier;
            let criterion = match self.criteria.iter_mut().find(same) {
                Some(criterion) => criterion,
                None => self.add(Source::User, command, verifier),
            };
            criterion.withdrawn = false;
            criterion.sufficient = until.contains(command);
        }
    }

    fn accept(&mut self, proposal: &Proposal) {
        match proposal {
            Proposal::Criterion {
                description,
                verifier,
            } => {
                self.add(Source::Model, description, verifier.clone());
            }
            Proposal::Replacement {
                criterion,
                verifier,
                reason,
            } => {
                let own = self.criteria.get_mut(criterion.index());
                if let Some(own) = own.filter(|c| c.source == Source::Model) {
                    let old = own.verifier.replace(verifier.clone());
                    own.replaced.extend(old.map(|old| Replaced {
                        check: old.to_string(),
                        reason: reason.clone(),
                    }));
                }
            }
            Proposal::Exclusion(text) => self.exclusions.push(text.clone()),
            Proposal::Unknown(text) => self.unknowns.push(text.clone()),
        }
    }

    fn add(
        &mut self,
        source: Source,
        description: &str,
        verifier: Option<Verifier>,
    ) -> &mut Criterion {
        self.criteria.push_mut(Criterion {
            id: CriterionId::at(self.criteria.len()),
            description: description.into(),
            source,
            verifier,
            sufficient: false,
            effect: None,
            replaced: Vec::new(),
            withdrawn: false,
        })
    }
}
