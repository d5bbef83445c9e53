//! A run's calls and its closing summary, in the host's words.

use std::collections::HashSet;

use serde_json::{Map, Value};

use crate::journal::{CriterionReport, EffectReport, Report, Standing, Status};
use crate::objective::urls::{self, Provenance};
use crate::objective::{EffectState, Source};
use crate::text::{count, one_line};

const MOST_NAMES: usize = 20;

/// When `quiet`, only what a caller must not miss.
pub fn lines(report: &Report, quiet: bool) -> Vec<String> {
    let mut lines = Vec::new();
    if !quiet || !report.status.is_final() {
        lines.push(format!(
            "{} after {}, {} tokens in and {} out{}",
            report.status,
            count(report.turns as usize, "turn"),
            report.usage.input_tokens,
            report.usage.output_tokens,
            (report.usage.cost).map_or_else(String::new, |cost| format!(", {cost}")),
        ));
        lines.extend(facts(report));
        lines.extend(last_failure(report));
    }
    lines.extend(unverified(report).map(|what| {
        format!("warning: not verified: the run changed {what}, and no check of yours was run (see --check)")
    }));
    lines.extend(cautions(report));
    if let Some(reason) = &report.reason {
        let label = match report.status {
            Status::Failed | Status::ProviderError => "error",
            _ => "reason",
        };
        lines.push(format!("{label}: {}", reason.message));
        lines.extend(reason.hint.iter().map(|hint| format!("hint: {hint}")));
    }
    lines.extend(
        report
            .resume
            .iter()
            .map(|command| format!("to go on: {command}")),
    );
    lines
}

/// Where the criteria and the effects stand.
pub fn standing(criteria: &[CriterionReport], effects: &[EffectReport]) -> Vec<String> {
    let mut lines: Vec<String> = criteria.iter().flat_map(criterion).collect();
    for effect in effects.iter().take(MOST_NAMES) {
        let (kind, target) = (&effect.kind, one_line(&effect.target, 200));
        lines.push(format!("  effect {kind} {target}: {}", effect.state));
    }
    if effects.len() > MOST_NAMES {
        lines.push(format!(
            "  and {}",
            count(effects.len() - MOST_NAMES, "more effect")
        ));
    }
    lines
}

pub fn facts(report: &Report) -> Vec<String> {
    let mut lines = standing(&report.criteria, &report.effects);
    lines.extend(names("  changed", &report.changed_files));
    lines.extend(names("  changed tests", &report.changed_tests));
    lines.extend(names("  left out", &report.exclusions));
    lines.extend(names("  unknown", &report.unknowns));
    lines
}

fn last_failure(report: &Report) -> Vec<String> {
    let mut lines = Vec::new();
    let failure = report
        .last_failure
        .as_ref()
        .filter(|_| report.question.is_none());
    if let Some(failure) = failure {
        let end: Vec<&str> = failure.lines().rev().take(12).collect();
        lines.push("  last failure:".into());
        lines.extend(
            end.iter()
                .rev()
                .map(|line| format!("    {}", one_line(line, 200))),
        );
    }
    lines
}

fn criterion(criterion: &CriterionReport) -> Vec<String> {
    let standing = match criterion.status {
        Standing::Satisfied => "holds",
        Standing::Open => "open",
        Standing::Unchecked => "not checked",
    };
    let whose = match criterion.source {
        Source::User => "",
        Source::Host => " (the host's)",
        Source::Model => " (the model's own)",
    };
    let first = format!(
        "  {standing}: {}{whose}",
        one_line(&criterion.description, 200)
    );
    let replaced = criterion.replaced.iter().map(|old| {
        let (check, reason) = (one_line(&old.check, 100), one_line(&old.reason, 200));
        format!("    its check was `{check}`, until: {reason}")
    });
    [first].into_iter().chain(replaced).collect()
}

/// What the run changed with no check of the user's, if anything.
pub fn unverified(report: &Report) -> Option<&'static str> {
    let acted = (report.effects.iter()).any(|effect| effect.state == EffectState::Applied);
    let vouches = |it: &CriterionReport| it.source != Source::Model && !it.is_shape();
    let unchecked = report.status.is_final() && !report.criteria.iter().any(vouches);
    (unchecked && (acted || !report.changed_files.is_empty())).then_some(if acted {
        "the outside world"
    } else {
        "files"
    })
}

pub fn cautions(report: &Report) -> Vec<String> {
    let mut lines = Vec::new();
    if report.already_satisfied {
        let spared = match report.has_output_schema() {
            true => "no tool ran",
            false => "no model was called",
        };
        lines.push(format!(
            "already satisfied: every --until passed at the start, so {spared}"
        ));
    }
    lines.extend(names(
        "warning: protected files were changed",
        &report.changed_protected,
    ));
    let unbacked = report
        .urls
        .iter()
        .filter(|url| url.receipt == Provenance::None);
    let answer = report.answer.as_deref().filter(|_| !report.urls.is_empty());
    let left: HashSet<&str> = urls::find(answer.unwrap_or_default()).collect();
    let (shown, withheld): (Vec<String>, Vec<String>) =
        (unbacked.map(|url| url.url.clone())).partition(|url| left.contains(url.as_str()));
    lines.extend(names("warning: no receipt for", &shown));
    if !withheld.is_empty() {
        lines.push(format!(
            "warning: withheld {} with no receipt",
            count(withheld.len(), "URL")
        ));
    }
    for process in &report.processes {
        let (pid, command) = (process.id.pid, one_line(&process.command, 200));
        lines.push(format!("still running, as process {pid}: {command}"));
    }
    lines
}

fn names(label: &str, names: &[String]) -> Option<String> {
    let mut shown: Vec<String> = names
        .iter()
        .take(MOST_NAMES)
        .map(|name| one_line(name, 200))
        .collect();
    if names.len() > MOST_NAMES {
        shown.push(format!("and {} more", names.len() - MOST_NAMES));
    }
    (!names.is_empty()).then(|| format!("{label}: {}", shown.join(", ")))
}

/// A call by its most telling argument. A tool that is called through `use` goes by its own name.
pub fn describe_call(tool: &str, arguments: &Map<String, Value>) -> String {
    let field = |name| arguments.get(name).filter(|_| tool == "use");
    let inner =
        (field("id").and_then(Value::as_str)).zip(field("arguments").and_then(Value::as_object));
    let (tool, arguments) = inner.unwrap_or((tool, arguments));
    let tool = tool.trim_start_matches("tool.");
    let telling = [
        "command", "pattern", "path", "question", "reason", "need", "id", "task", "url", "query",
    ];
    let text = telling
        .iter()
        .find_map(|name| arguments.get(*name)?.as_str());
    one_line(&format!("{tool} {}", text.unwrap_or_default()), 160)
}
