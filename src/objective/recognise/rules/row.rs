//! The format of a file of recognisers, as docs/RECOGNISERS.md describes it.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::args::{Condition, Spellings};
use super::template::{Pattern, Template};
use crate::objective::intent::Footprint;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    #[serde(default, rename = "schema")]
    _schema: Option<Schema>,
    pub recognisers: Vec<Row>,
}

#[derive(Debug, Deserialize)]
enum Schema {
    #[serde(rename = "omnius.effects.v1")]
    V1,
}

/// Programs that share a command-line syntax, and what their invocations do.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Row {
    pub programs: Vec<String>,
    /// Those that take a value.
    #[serde(default)]
    pub options: Vec<Spellings>,
    #[serde(default)]
    pub switches: Vec<Spellings>,
    /// With one of these, the program has no effect.
    #[serde(default)]
    pub harmless: Vec<Condition>,
    /// Other names for the first operand.
    #[serde(default)]
    pub aliases: BTreeMap<String, String>,
    pub rules: Vec<Rule>,
}

/// The first rule that fits an invocation says what it does.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rule {
    /// Subcommands, any of which fits, such as `issue create`.
    pub commands: Vec<String>,
    pub options: Vec<Spellings>,
    pub switches: Vec<Spellings>,
    /// Whatever follows the first operand is an operand too.
    pub options_first: bool,
    /// The same, for a program that takes options on both sides of this many operands.
    pub options_after: Option<usize>,
    /// One of these must hold, and none of `unless`.
    pub when: Vec<Condition>,
    pub unless: Vec<Condition>,
    pub matches: Option<(Template, Pattern)>,

    pub effect: Option<Effect>,
    pub http: Option<Http>,
    pub tunnel: Option<Tunnel>,
    pub undoes: Option<Undoes>,
    pub runs: Option<Runs>,
    pub absent_on: Vec<i32>,

    pub footprint: Option<Footprint>,
    /// The footprint applies only if this names a file.
    pub writes: Option<Template>,
    pub waits: bool,
    /// The file of code that it runs.
    pub interprets: Option<Template>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Effect {
    pub kind: String,
    pub target: Template,
    #[serde(default)]
    pub identity: Vec<Template>,
    #[serde(default)]
    pub prints_handle: bool,
    pub probe: Option<Probe>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "snake_case")]
pub enum Probe {
    Http(Template),
    Tcp {
        address: Template,
        #[serde(default)]
        expect: String,
    },
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Http {
    /// Without it, the operands are HTTPie's: `[METHOD] URL [ITEM…]`.
    pub url: Option<Template>,
    /// What goes before a URL with no scheme; `http://` by default.
    pub base: Option<Template>,
    pub method: Option<Template>,
    /// The method that an option stands for, unless `method` gives one.
    pub implies: BTreeMap<String, String>,
    pub body: BTreeMap<String, BodyPart>,
    /// With one of these, fields go as a form and not as JSON.
    pub form: Vec<Condition>,
    /// The Unix socket that the request goes to.
    pub socket: Option<Template>,
    /// The option that starts another request.
    pub next: Vec<String>,
    /// With one of these a failure may follow a request that was sent, so `absent_on` is void.
    pub resends: Vec<Condition>,
    pub header_args: Vec<String>,
    /// Arguments that stop the program from sending a request again by itself.
    pub once_args: Vec<String>,
    /// With one of these, `header_args` would change what the command does.
    pub own_headers: Vec<Condition>,
    /// Likewise if the text of its settings matches.
    pub own_settings: Option<(Template, Pattern)>,
    /// Where the command wants the headers, which `header_args` takes over; `-` is standard output.
    pub header_file: Option<Template>,
    /// With one of these, it follows redirects.
    pub follows: Vec<Condition>,
    /// With one of these, it sends its requests in any order.
    pub parallel: Vec<Condition>,
}

/// What the value of an option adds to the body.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BodyPart {
    Text,
    File,
    /// Text, or `@file`.
    Data,
    /// `name=text` or `name@file`, yet to be encoded.
    Encoded,
    /// `name=text`, `name=@file` or `name=<file`.
    Form,
    /// `name=text`, as a string in a JSON object.
    Field,
    /// `name=value` or `name=@file`, where a value may be a number, a boolean or null.
    TypedField,
    /// `name=text`, for the query and not the body.
    Query,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tunnel {
    pub local: Template,
    #[serde(default)]
    pub ignore: Vec<String>,
    #[serde(default)]
    pub cues: Vec<String>,
    /// With one of these, the program puts itself in the background.
    #[serde(default)]
    pub detaches: Vec<Condition>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Undoes {
    pub kind: String,
    pub names: Template,
}

/// How a wrapper runs another command.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Runs {
    /// Operands before the command, such as the duration of `timeout`.
    pub skip: usize,
    /// The command follows one of these arguments, up to `;` or `+`.
    pub after: Vec<String>,
    /// It is a shell: `-c` takes source, an operand is a script, and else it reads its input.
    pub shell: bool,
    /// The command is this shell source.
    pub source: Option<Template>,
    /// Arguments come at run time, in place of this text or else at the end.
    pub fills: Option<Template>,
    pub folder: Option<Template>,
    pub detaches: bool,
    pub changes_path: bool,
    pub hides_status: bool,
}

impl Row {
    /// Finds what the types cannot rule out. The error starts with the field at fault.
    pub fn validate(&self) -> Result<(), String> {
        if self.programs.is_empty()
            || self
                .programs
                .iter()
                .any(|name| name.is_empty() || name.contains(['/', ' ']))
        {
            return Err("programs: give each program's base name, such as \"curl\"".into());
        }
        for (n, rule) in self.rules.iter().enumerate() {
            rule.validate(self)
                .map_err(|error| format!("rules[{n}].{error}"))?;
        }
        Ok(())
    }
}

impl Rule {
    fn validate(&self, row: &Row) -> Result<(), String> {
        let actions = [
            self.effect.is_some(),
            self.http.is_some(),
            self.tunnel.is_some(),
            self.runs.is_some(),
        ];
        if actions.into_iter().filter(|given| *given).count() > 1 {
            return Err("effect: a rule takes only one of effect, http, tunnel and runs".into());
        }
        if self
            .effect
            .as_ref()
            .is_some_and(|effect| effect.kind.trim().is_empty())
        {
            return Err("effect.kind: it is empty".into());
        }
        if let Some(Err(error)) = self.matches.as_ref().map(|(_, pattern)| pattern.compiled()) {
            return Err(format!("matches: {error}"));
        }
        // An undeclared option would pass for a switch, and every value of it for the same effect.
        let declared = || {
            [&self.options, &self.switches, &row.options, &row.switches]
                .into_iter()
                .flatten()
        };
        let mut used = self
            .templates()
            .flat_map(|(field, template)| template.options().map(move |name| (field, name)));
        let body = self.http.iter().flat_map(|http| http.body.keys());
        let undeclared =
            |(_, name): &(&str, &str)| !declared().any(|spellings| spellings.has(name));
        match used.find(undeclared).or_else(|| {
            body.map(|name| ("http.body", name.as_str()))
                .find(undeclared)
        }) {
            Some((field, name)) => Err(format!(
                "{field}: {name} is in neither \"options\" nor \"switches\""
            )),
            None => Ok(()),
        }
    }

    fn templates(&self) -> impl Iterator<Item = (&'static str, &Template)> {
        let (effect, http, runs) = (self.effect.as_ref(), self.http.as_ref(), self.runs.as_ref());
        let probe = effect.and_then(|effect| effect.probe.as_ref());
        let single = [
            (
                "matches",
                self.matches.as_ref().map(|(template, _)| template),
            ),
            ("effect.target", effect.map(|effect| &effect.target)),
            (
                "effect.probe",
                probe.map(|(Probe::Http(address) | Probe::Tcp { address, .. })| address),
            ),
            ("http.url", http.and_then(|http| http.url.as_ref())),
            ("http.base", http.and_then(|http| http.base.as_ref())),
            ("http.method", http.and_then(|http| http.method.as_ref())),
            (
                "http.header_file",
                http.and_then(|http| http.header_file.as_ref()),
            ),
            (
                "http.own_settings",
                http.and_then(|http| Some(&http.own_settings.as_ref()?.0)),
            ),
            ("http.socket", http.and_then(|http| http.socket.as_ref())),
            (
                "tunnel.local",
                self.tunnel.as_ref().map(|tunnel| &tunnel.local),
            ),
            (
                "undoes.names",
                self.undoes.as_ref().map(|undoes| &undoes.names),
            ),
            ("runs.source", runs.and_then(|runs| runs.source.as_ref())),
            ("runs.fills", runs.and_then(|runs| runs.fills.as_ref())),
            ("runs.folder", runs.and_then(|runs| runs.folder.as_ref())),
            ("writes", self.writes.as_ref()),
            ("interprets", self.interprets.as_ref()),
        ];
        let identity = effect.into_iter().flat_map(|effect| &effect.identity);
        let single = single
            .into_iter()
            .filter_map(|(field, template)| Some((field, template?)));
        single.chain(identity.map(|template| ("effect.identity", template)))
    }
}
