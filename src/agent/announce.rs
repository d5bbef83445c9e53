//! The first entries of a cycle: its request, its settings, and what the user has said since.

use std::path::Path;

use super::{Origin, answer, note};
use crate::config::{OutputSchema, RunOptions};
use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::journal::{Entry, Journal, Settings, State, Step, Store};
use crate::objective::{Amendment, Fact, Limits, Ruling};
use crate::secrets::Secrets;
use crate::tools::Host;
use crate::workspace::Guarded;

/// A new journal takes the `first` entries in as it is made, so that no crash can leave a request
/// without its checks.
pub fn journal(
    store: &Store,
    root: &Path,
    origin: Origin,
    first: &mut Vec<Entry>,
    secrets: &Secrets,
) -> Result<(Journal, Option<String>)> {
    let (id, request, mut entries) = match origin {
        Origin::Resumed { journal, answer } => return Ok((*journal, answer)),
        Origin::New { id, request, after } => (id, request, after),
    };
    let digest = Digest::of_parts([&request.task].into_iter().chain(&request.context));
    let task = secrets.redact(&request.task).into_owned();
    entries.push(Entry::now(
        Step::Requested(request),
        vec![Fact::Requested(digest)],
    ));
    entries.append(first);
    let entries = secrets.scrub(entries);
    Ok((store.create(&id, root, &task, entries)?, None))
}

/// The entries that begin a cycle.
pub fn entries(
    earlier: Option<&State>,
    mut settings: Settings,
    began: Fact,
    guarded: Guarded,
) -> Vec<Entry> {
    let checks = |options: &RunOptions| Amendment::Checks {
        check: options.check.clone(),
        until: options.until.clone(),
    };
    let old = earlier.map_or(checks(&RunOptions::default()), |state| {
        checks(&state.settings.options)
    });
    let amended = Some(checks(&settings.options)).filter(|new| *new != old);
    let permitted = earlier.filter(|state| !state.settings.options.permits_as(&settings.options));
    let old = earlier.and_then(|state| state.settings.options.output_schema.as_ref());
    let shape = (settings.options.output_schema.as_ref())
        .filter(|new| Some(new.digest()) != old.map(OutputSchema::digest));
    let told = shape.filter(|_| earlier.is_some_and(|state| state.conversation.briefed));
    let told = told.map(|schema| Entry::now(Step::Told(answer::demand(schema)), Vec::new()));
    let facts = (amended.into_iter())
        .chain(shape.map(|schema| Amendment::Shape(schema.digest())))
        .map(Fact::Amended)
        .chain([began])
        .chain(permitted.map(|_| Fact::Permitted))
        .collect();
    // Such a URL may hold a credential. Opening the model records it without.
    settings
        .model
        .base_url
        .take_if(|url| url.contains(['@', '?']));
    let entries = [
        Entry::now(Step::Guarded(guarded), Vec::new()),
        Entry::now(Step::Began(Box::new(settings)), facts),
    ];
    entries.into_iter().chain(told).collect()
}

/// Passes on what the user has said since the run stopped, if anything.
pub fn hear(host: &mut Host, answer: Option<String>) -> Result<()> {
    let question = host.objective().question.as_ref().map(|q| q.text.clone());
    let facts = answer.clone().map(|text| {
        let ruled = Fact::Ruled(Ruling::of(&text));
        vec![ruled, Fact::Amended(Amendment::Said { text, question })]
    });
    let step = match host.state().conversation.briefed {
        true => Step::Told(answer.unwrap_or(note::RESUMED.into())),
        false => Step::Observed,
    };
    host.record(step, &facts.unwrap_or_default())
}

pub fn cycle_began(options: &RunOptions) -> Result<Fact> {
    if (options.check.iter().chain(&options.until)).any(|check| check.trim().is_empty()) {
        return Err(
            Error::usage("a check is empty, and would pass whatever happened")
                .hint("see that the variable which holds it is set"),
        );
    }
    let limits = match &options.stall_limits[..] {
        [] => Some(Limits::default()),
        given => Limits::new(given),
    };
    let limits = limits.ok_or_else(|| {
        Error::usage(format!(
            "--stall-limits takes three rising numbers from 2 to {}",
            Limits::MOST
        ))
        .hint("the default is 2,4,6")
    })?;
    let repeatable = options.repeatable.clone();
    Ok(Fact::CycleBegan { limits, repeatable })
}
