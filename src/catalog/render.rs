//! Entries and hits as plain text, for a model, a pipe or a terminal.

use super::{Entry, Hit};
use crate::text::one_line;

/// A summary in a list of hits is cut here; the entry has the rest.
pub const SUMMARY_WIDTH: usize = 300;

/// A heading and what stands under it.
#[derive(Debug)]
pub struct Section {
    pub heading: &'static str,
    pub items: Vec<Item>,
}

/// One point, with labelled notes below it.
#[derive(Debug)]
pub struct Item {
    /// A dash, or a step's number.
    pub marker: String,
    pub line: Line,
    pub notes: Vec<Line>,
}

#[derive(Debug)]
pub enum Line {
    Prose(String),
    /// There to be pasted, so never wrapped.
    Command(String),
}

impl Line {
    pub fn text(&self) -> &str {
        let (Self::Prose(text) | Self::Command(text)) = self;
        text
    }
}

impl From<Line> for Item {
    fn from(line: Line) -> Self {
        Self {
            marker: "-".into(),
            line,
            notes: Vec::new(),
        }
    }
}

impl Item {
    pub fn new(text: impl Into<String>) -> Self {
        Line::Prose(text.into()).into()
    }

    pub fn command(text: impl Into<String>) -> Self {
        Line::Command(text.into()).into()
    }

    /// Adds a line below the item, if there is anything to say.
    pub fn note(mut self, label: &str, text: Option<&str>) -> Self {
        self.notes
            .extend(text.map(|text| Line::Prose(format!("{label}{text}"))));
        self
    }
}

/// One line a hit: `ID: summary`.
pub fn hits(hits: &[Hit]) -> String {
    if hits.is_empty() {
        return "no match".into();
    }
    let line = |hit: &Hit| format!("{}: {}", hit.id, one_line(&hit.summary, SUMMARY_WIDTH));
    Vec::from_iter(hits.iter().map(line)).join("\n")
}

/// What a model needs in order to use an entry, without the fields that only help to find it.
pub fn entry(entry: &Entry) -> String {
    if let Some(body) = &entry.body {
        return format!("{}\n{body}", entry.id);
    }
    let mut lines = vec![
        format!("{}: {}", entry.id, entry.title),
        entry.summary.clone(),
    ];
    for section in usage(entry) {
        lines.push(format!("{}:", section.heading));
        for item in section.items {
            let texts = Vec::from_iter([&item.line].into_iter().chain(&item.notes).map(Line::text));
            lines.push(format!("{} {}", item.marker, texts.join("; ")));
        }
    }
    lines.join("\n")
}

/// The sections on when and how to use the entry. Empty ones are left out.
pub fn usage(entry: &Entry) -> Vec<Section> {
    let interfaces = entry.interfaces.iter().map(|interface| {
        let about = match &interface.description {
            Some(description) => format!("{}: {description}", interface.r#type),
            None => interface.r#type.clone(),
        };
        Item::command(&interface.target).note("", Some(&about))
    });
    let steps = (1..).zip(&entry.workflow).map(|(number, step): (u32, _)| {
        let label = step.step.clone().unwrap_or_else(|| number.to_string());
        let item = Item {
            marker: format!("{label}."),
            notes: step.interface.iter().cloned().map(Line::Command).collect(),
            ..Item::new(&step.action)
        };
        item.note("expect: ", step.expected.as_deref())
    });
    let checks = entry.verification.iter();
    let checks = checks.map(|it| Item::command(&it.check).note("expect: ", Some(&it.expected)));
    let failures = entry.failure_modes.iter().map(|failure| {
        Item::new(&failure.symptom)
            .note("cause: ", Some(&failure.likely_cause))
            .note("recovery: ", Some(&failure.recovery))
    });
    sections([
        ("Use when", list(&entry.use_when)),
        ("Avoid when", list(&entry.avoid_when)),
        ("Prerequisites", list(&entry.prerequisites)),
        ("Inputs", list(&entry.inputs)),
        ("Outputs", list(&entry.outputs)),
        ("Interfaces", interfaces.collect()),
        ("Steps", steps.collect()),
        ("Verification", checks.collect()),
        ("Failure modes", failures.collect()),
        (
            "Related",
            entry
                .related
                .iter()
                .map(|id| Item::new(id.as_str()))
                .collect(),
        ),
    ])
}

/// The sections on how to find the entry and where it comes from. Empty ones are left out.
pub fn background(entry: &Entry) -> Vec<Section> {
    let references = entry.references.iter().map(|reference| {
        let relation = reference
            .relation
            .iter()
            .map(|relation| format!(", {relation}"));
        let relation = String::from_iter(relation);
        Item::new(format!(
            "{} ({}{relation})",
            reference.target, reference.r#type
        ))
    });
    let callable = entry
        .direct_callable
        .map(|yes| if yes { "yes" } else { "no" });
    let facts = [
        ("kind", entry.kind.as_str()),
        ("maturity", entry.maturity.as_deref().unwrap_or_default()),
        ("layer", entry.layer.as_deref().unwrap_or_default()),
        ("audiences", &entry.audiences.join(", ")),
        ("directly callable", callable.unwrap_or_default()),
        ("aliases", &entry.aliases.join(", ")),
        ("keywords", &entry.keywords.join(", ")),
        ("source of truth", &entry.source_of_truth.join(", ")),
    ];
    let facts = facts.iter().filter(|(_, value)| !value.is_empty());
    sections([
        ("Ways to ask for it", list(&entry.examples)),
        ("References", references.collect()),
        (
            "About",
            facts
                .map(|(name, value)| Item::new(format!("{name}: {value}")))
                .collect(),
        ),
    ])
}

pub fn sections(all: impl IntoIterator<Item = (&'static str, Vec<Item>)>) -> Vec<Section> {
    let filled = all.into_iter().filter(|(_, items)| !items.is_empty());
    filled
        .map(|(heading, items)| Section { heading, items })
        .collect()
}

fn list(texts: &[String]) -> Vec<Item> {
    texts.iter().map(Item::new).collect()
}
