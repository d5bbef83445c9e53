//! `objective`: add to the contract. Nothing here can take from it.

use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::done::{Done, Ran};
use super::effects::file_reader;
use super::host::Host;
use crate::model::ToolSpec;
use crate::objective::intent::Probe;
use crate::objective::{Amendment, Criterion, Fact, Proposal, Source, Verifier};

/// Every open criterion is repeated to the model each turn, and each check is run at each answer.
const MOST_CRITERIA: usize = 50;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Args {
    criteria: Vec<Proposed>,
    exclusions: Vec<String>,
    unknowns: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Proposed {
    description: String,
    check: Option<String>,
    probe: Option<String>,
    #[serde(alias = "id")]
    replaces: Option<String>,
    reason: Option<String>,
}

pub fn spec() -> ToolSpec {
    let strings = json!({"type": "array", "items": {"type": "string"}});
    super::spec(
        "objective",
        "Add criteria for the host to verify: check is a command that exits 0, probe an http(s), \
         ssh or tcp URL that must answer. To fix your own, give replaces (its ID) and reason.",
        &[],
        json!({
            "criteria": {"type": "array", "items": {
                "type": "object",
                "properties": {
                    "description": {"type": "string"},
                    "check": {"type": "string"},
                    "probe": {"type": "string"},
                    "replaces": {"type": "string"},
                    "reason": {"type": "string"},
                },
                "required": ["description"],
            }},
            "exclusions": strings,
            "unknowns": strings,
        }),
    )
}

pub fn run(host: &Host, args: Args) -> Ran {
    let unchanged = |why: String| Done::void(format!("nothing was changed: {why}"));
    let mut proposals = Vec::new();
    for proposed in args.criteria {
        proposals.extend(proposal(host, proposed).map_err(unchanged)?);
    }
    if host.objective().contract.criteria().count() + proposals.len() > MOST_CRITERIA {
        return Ok(unchanged(format!(
            "a run has at most {MOST_CRITERIA} criteria"
        )));
    }
    proposals.extend(args.exclusions.into_iter().map(Proposal::Exclusion));
    proposals.extend(args.unknowns.into_iter().map(Proposal::Unknown));
    let amendments = proposals.into_iter().map(Amendment::Proposed);
    Ok(Done::ok("Recorded. The host verifies each criterion.").with(amendments.map(Fact::Amended)))
}

/// `None` for a criterion that the contract has already.
fn proposal(host: &Host, proposed: Proposed) -> Result<Option<Proposal>, String> {
    let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
    let verifier = match (given(proposed.check), given(proposed.probe)) {
        (Some(_), Some(_)) => return Err("give a criterion a check or a probe, not both".into()),
        (Some(check), None) => Some(command(host, check)?),
        (None, Some(url)) => Some(Verifier::Probe(probe(&url)?)),
        (None, None) => None,
    };
    let (contract, description) = (&host.objective().contract, proposed.description);
    let named = given(proposed.replaces).map(|id| {
        let criterion = contract.criterion(id.parse()?);
        criterion.ok_or_else(|| format!("there is no criterion {id}"))
    });
    let own = |c: &&Criterion| c.source == Source::Model && c.description == description;
    let Some(old) = named.transpose()?.or_else(|| contract.criteria().find(own)) else {
        if description.trim().is_empty() {
            return Err("a criterion needs a description".into());
        }
        return Ok(Some(Proposal::Criterion {
            description,
            verifier,
        }));
    };
    let id = old.id;
    match (verifier, given(proposed.reason)) {
        _ if old.source != Source::Model => Err(format!("{id} is not yours to change")),
        (verifier, _) if verifier == old.verifier => Ok(None),
        (None, _) => Err(format!("{id} cannot lose its check")),
        (_, None) if old.verifier.is_some() => {
            Err(format!("give a reason to replace {id}'s check"))
        }
        (Some(verifier), reason) => Ok(Some(Proposal::Replacement {
            criterion: id,
            verifier,
            reason: reason.unwrap_or_default(),
        })),
    }
}

/// A check runs many times, and the ledger does not see it.
fn command(host: &Host, check: String) -> Result<Verifier, String> {
    if !super::permit::selection::allows(&host.state().settings.options, "shell") {
        return Err("this run has no shell, so you cannot add a check".into());
    } else if let Some(why) = super::shell::too_long(&check) {
        return Err(why);
    }
    let analysis = host.recognisers.analyse(&check, &file_reader(&host.root));
    match analysis
        .effects
        .first()
        .map(|effect| &effect.intent.identity)
    {
        Some(effect) => Err(format!(
            "a check runs many times, so it cannot have an external effect ({} {})",
            effect.kind, effect.target
        )),
        None => Ok(Verifier::Command(check)),
    }
}

fn probe(text: &str) -> Result<Probe, String> {
    let invalid = || "a probe is http(s)://…, ssh://HOST[:PORT] or tcp://HOST:PORT".to_owned();
    let url = Url::parse(text.trim()).map_err(|_| invalid())?;
    let (port, expect) = match url.scheme() {
        "http" | "https" => return Ok(Probe::Http(url.into())),
        "ssh" => (url.port().or(Some(22)), "SSH-"),
        "tcp" => (url.port(), ""),
        _ => (None, ""),
    };
    let (host, port) = url.host_str().zip(port).ok_or_else(invalid)?;
    Ok(Probe::Tcp {
        address: format!("{host}:{port}"),
        expect: expect.into(),
    })
}
