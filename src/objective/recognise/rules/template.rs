//! Text with holes, such as `{--repo|origin}#{$1}`, by which a rule names parts of an invocation.

use std::sync::OnceLock;

use regex_lite::Regex;
use serde::Deserialize;

use super::call::Call;
use super::filter::Filter;
use super::git;

/// Of the URLs, files or names in one invocation; each may cost a copy of the rest.
const MAX_EACH: usize = 256;

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Template(Vec<Part>);

#[derive(Debug)]
enum Part {
    Text(String),
    /// The first alternative that has a value fills it.
    Hole(Vec<(Source, Vec<Filter>)>),
}

#[derive(Debug)]
enum Source {
    Literal(String),
    Option(String),
    Operand(usize),
    OperandsFrom(usize),
    Options,
    Stdin,
    Origin,
    Branch,
}

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut parts = Vec::new();
        let mut rest = text.as_str();
        while let Some((before, after)) = rest.split_once('{') {
            let end = split_unquoted(after, '}')
                .next()
                .filter(|hole| hole.len() < after.len());
            let hole = end.ok_or_else(|| format!("{text:?} has a {{ with no }}"))?;
            let alternatives = split_unquoted(hole, '|').map(alternative);
            parts.extend([
                Part::Text(before.into()),
                Part::Hole(alternatives.collect::<Result<_, _>>()?),
            ]);
            rest = &after[hole.len() + 1..];
        }
        parts.push(Part::Text(rest.into()));
        Ok(Self(parts))
    }
}

fn split_unquoted(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut quoted = false;
    text.split(move |c| {
        quoted ^= c == '\'';
        c == separator && !quoted
    })
}

fn alternative(text: &str) -> Result<(Source, Vec<Filter>), String> {
    let mut steps = split_unquoted(text, ':').map(str::trim);
    let name = steps.next().unwrap_or_default();
    let position = |text: &str| {
        text.strip_prefix('$')?
            .parse::<usize>()
            .ok()?
            .checked_sub(1)
    };
    let source = match name {
        "$*" => Some(Source::OperandsFrom(0)),
        "options" => Some(Source::Options),
        "stdin" => Some(Source::Stdin),
        "origin" => Some(Source::Origin),
        "branch" => Some(Source::Branch),
        _ if name.starts_with('-') => Some(Source::Option(name.into())),
        _ if name.starts_with('\'') => name[1..]
            .strip_suffix('\'')
            .map(|text| Source::Literal(text.into())),
        _ => match name.strip_suffix("..") {
            Some(from) => position(from).map(Source::OperandsFrom),
            None => position(name).map(Source::Operand),
        },
    };
    let source = source.ok_or_else(|| {
        format!(
            "{name:?} is none of --option, $1, $2.., $*, 'text', options, stdin, origin and branch"
        )
    })?;
    Ok((source, steps.map(str::parse).collect::<Result<_, _>>()?))
}

impl Template {
    /// The text, with several values of a hole joined by spaces.
    pub fn fill(&self, call: &Call) -> String {
        self.0
            .iter()
            .map(|part| part.values(call).join(" "))
            .collect()
    }

    /// One text for each value of the last hole.
    pub fn each(&self, call: &Call) -> Vec<String> {
        let [front @ .., hole, Part::Text(end)] = self.0.as_slice() else {
            return vec![self.fill(call)];
        };
        let front: String = front
            .iter()
            .map(|part| part.values(call).join(" "))
            .collect();
        let values = hole.values(call).into_iter().take(MAX_EACH);
        values.map(|value| format!("{front}{value}{end}")).collect()
    }

    /// The options that it names.
    pub fn options(&self) -> impl Iterator<Item = &str> {
        let holes = self.0.iter().flat_map(|part| match part {
            Part::Hole(alternatives) => alternatives.as_slice(),
            Part::Text(_) => &[],
        });
        holes.filter_map(|(source, _)| match source {
            Source::Option(name) => Some(name.as_str()),
            _ => None,
        })
    }
}

impl Part {
    fn values(&self, call: &Call) -> Vec<String> {
        match self {
            Self::Text(text) => vec![text.clone()],
            Self::Hole(alternatives) => alternatives
                .iter()
                .map(|(source, filters)| {
                    filters.iter().fold(source.values(call), |values, filter| {
                        filter.apply(values, call)
                    })
                })
                .find(|values| !values.is_empty())
                .unwrap_or_default(),
        }
    }
}

impl Source {
    fn values(&self, call: &Call) -> Vec<String> {
        let operands = |from: usize| (from..call.args.operands.len()).map(|n| call.operand(n));
        match self {
            Self::Literal(text) => vec![text.clone()],
            Self::Option(name) => {
                let is_switch = call.args.look_up(name).1 != Some(true);
                let shown = |value: &str| {
                    if is_switch && value.is_empty() {
                        name.clone()
                    } else {
                        value.to_owned()
                    }
                };
                call.args.values(name).into_iter().map(shown).collect()
            }
            Self::Operand(n) => operands(*n).take(1).collect(),
            Self::OperandsFrom(n) => operands(*n).collect(),
            Self::Options => {
                let mut all: Vec<_> = call
                    .args
                    .options
                    .iter()
                    .map(|(name, value)| format!("{name}={value}"))
                    .collect();
                all.sort();
                all
            }
            Self::Stdin => vec![call.content("-")],
            Self::Origin => git::origin(call).into_iter().collect(),
            Self::Branch => git::branch(call).into_iter().collect(),
        }
    }
}

/// A regular expression, compiled when it is first needed.
#[derive(Debug, Deserialize)]
#[serde(from = "String")]
pub struct Pattern(String, OnceLock<Result<Regex, regex_lite::Error>>);

impl From<String> for Pattern {
    fn from(text: String) -> Self {
        Self(text, OnceLock::new())
    }
}

impl Pattern {
    pub fn compiled(&self) -> Result<&Regex, &regex_lite::Error> {
        self.1.get_or_init(|| Regex::new(&self.0)).as_ref()
    }
}
