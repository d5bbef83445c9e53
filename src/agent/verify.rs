//! Verifying one criterion, and journaling the receipt.

use std::collections::BTreeSet;

use super::probe;
use crate::error::{Error, Result, shortage};
use crate::event::Event;
use crate::exec::Launch;
use crate::journal::Step;
use crate::objective::{
    Criterion, CriterionId, Fact, Receipt, Source, Verdict, Verifier, fingerprint,
};
use crate::text::one_line;
use crate::tools::Host;
use crate::undo::{Rewritten, Stamps};

/// What a verifier found, and its words for the model.
pub struct Found {
    pub verdict: Verdict,
    pub text: String,
    /// Protected paths that the check itself made.
    made: BTreeSet<String>,
    /// The checks that must run again, since this one changed files.
    outdated: Vec<CriterionId>,
}

impl Found {
    pub fn new(verdict: Verdict, text: impl Into<String>) -> Self {
        Self {
            verdict,
            text: text.into(),
            made: BTreeSet::new(),
            outdated: Vec::new(),
        }
    }
}

pub async fn run(host: &mut Host, id: CriterionId) -> Result<()> {
    let criterion = host.objective().contract.criterion(id).cloned();
    let criterion =
        criterion.ok_or_else(|| Error::failed(format!("there is no criterion {id}")))?;
    let description = &criterion.description;
    host.processes.make_temp()?;
    host.emit(Event::Check {
        criterion: id,
        description,
    });
    let jobs = host.processes.active_jobs();
    let found = match &criterion.verifier {
        Some(Verifier::Command(command)) => guarded(host, &criterion, command).await?,
        Some(Verifier::Probe(probe)) => {
            probe::run(&host.sandbox, probe, criterion.effect.is_some()).await
        }
        None => Found::new(Verdict::VerifierInvalid, "it has no check"),
    };
    host.emit(Event::CheckResult {
        criterion: id,
        description,
        outcome: found.verdict,
        text: &found.text,
    });
    let mut facts = vec![Fact::Verified(Receipt {
        criterion: id,
        revision: host.objective().revision,
        verdict: found.verdict,
        // A pass is never compared with another.
        output: fingerprint(if found.verdict.satisfies() {
            ""
        } else {
            &found.text
        }),
    })];
    if !found.outdated.is_empty() {
        facts.push(Fact::Outdated(found.outdated));
    }
    // A job that ended meanwhile may have written after the check looked.
    if host.processes.active_jobs() < jobs {
        facts.push(Fact::Touched);
    }
    let step = Step::Checked {
        criterion: id,
        text: found.text,
        made: found.made,
    };
    host.record(step, &facts)?;
    host.tend().map(drop)
}

/// Runs a check, which counts only if the protected files are intact both before and after it.
async fn guarded(host: &mut Host, criterion: &Criterion, command: &str) -> Result<Found> {
    let before = host.guard.scan();
    let mut tampered = host.guard.tampered(&host.state().guarded, &before);
    let was_intact = tampered.is_empty();
    if was_intact {
        let mut found = watched(host, criterion, command).await?;
        tampered = host
            .guard
            .tampered(&host.state().guarded, &host.guard.scan());
        if criterion.source == Source::User {
            let added = tampered.extract_if(.., |name| !before.contains_key(name));
            found.made = added.collect();
        }
        if tampered.is_empty() {
            return Ok(found);
        }
    }
    let names = Vec::from_iter(tampered.into_iter().take(20)).join(", ");
    let mut text = format!("no check counts until these protected files are as they were: {names}");
    if was_intact && criterion.source == Source::User {
        text += ". The check changed them; if it is meant to, only --protect '!GLOB' frees them";
    }
    Ok(Found::new(Verdict::VerifierInvalid, text))
}

/// Runs a check, and finds which others it has outdated. With none to outdate, no file is looked at.
async fn watched(host: &mut Host, criterion: &Criterion, command: &str) -> Result<Found> {
    let (objective, id) = (host.objective(), criterion.id);
    let is_tried = |other: &&Criterion| {
        let runs = matches!(other.verifier, Some(Verifier::Command(_)));
        other.id != id && runs && objective.verdict(other).is_some()
    };
    let others = Vec::from_iter(objective.contract.criteria().filter(is_tried).map(|c| c.id));
    let (revision, root) = (objective.revision, host.root.clone());
    let own = [host.store.root.clone(), host.processes.temp().into()];
    let before = (!others.is_empty())
        .then(|| Stamps::of(&root, &own))
        .flatten();
    if let Some(before) = &before {
        tokio::time::sleep(before.unsettled_for()).await;
    }
    host.rewrites.begin(id, revision);
    let mut found = check(host, criterion, command).await?;
    host.rewrites.end();
    // After a failure, nothing is delivered before all have run again.
    let before = before.filter(|_| found.verdict.satisfies());
    let rewritten =
        before.and_then(|before| Some(host.rewrites.judge(id, &before, &Stamps::of(&root, &own)?)));
    match rewritten {
        None | Some(Rewritten::Nothing) => {}
        Some(Rewritten::Something) => found.outdated = others,
        Some(Rewritten::Again(name)) => host.warn(&format!(
            "{} changes again whenever the checks run, so not all of them have seen it as it is \
             now; if it is a log or a cache, name it in .gitignore",
            one_line(&name.to_string_lossy(), 200)
        )),
    }
    Ok(found)
}

async fn check(host: &mut Host, criterion: &Criterion, command: &str) -> Result<Found> {
    let limit = host.state().settings.options.check_timeout();
    host.secrets.search(&host.root);
    match criterion.source {
        Source::Model => host.before_writing()?,
        _ => host.watch.doubt(),
    }
    // The journal holds a secret that the user wrote into a check only as its placeholder.
    let command = &match criterion.source {
        Source::User => host.secrets.restore(command),
        _ => command.into(),
    };
    let launch = Launch {
        name: format!("{}-{}", criterion.id, host.objective().revision),
        command,
        variables: Vec::new(),
        lasting: false,
        shown: host.shown(),
    };
    let mut job = match host.processes.spawn(&launch) {
        Ok(job) => job,
        Err(cause) if shortage(&cause).is_some() => {
            return Err(anyhow::Error::new(cause)
                .context("a check did not start")
                .into());
        }
        Err(cause) => {
            let text = format!("it did not start: {cause}");
            return Ok(Found::new(Verdict::VerifierInvalid, text));
        }
    };
    let in_time = tokio::time::timeout(limit, job.wait()).await.is_ok();
    // Whatever a check leaves running could change the files that it has vouched for.
    let exit =
        (job.stop().await).map_err(|cause| Error::failed(format!("lost a check: {cause}")))?;
    let output = job.take_output();
    host.processes.release(job);
    let status = match in_time {
        true => exit.to_string(),
        false => format!("timed out after {}", humantime::format_duration(limit)),
    };
    let verdict = Verdict::of_exit(in_time.then(|| exit.status()));
    Ok(Found::new(
        verdict,
        format!("{status}\n{output}").trim_end(),
    ))
}
