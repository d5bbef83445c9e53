//! Judges one invocation by the first rule of the recognisers that fits it.

mod args;
mod body;
mod call;
mod filter;
mod git;
mod http;
mod library;
mod lookup;
mod row;
mod template;
mod wrapper;

use std::cell::Cell;

pub use library::Library;
pub use wrapper::{Inner, Wrapped};

use super::files::{Files, Stdin};
use super::{Endpoint, Recognised, Request, unknown};
use crate::digest::Digest;
use crate::objective::intent::{Footprint, Identity, Intent, Inverse, Probe};
use args::Args;
use call::Call;
use row::{Effect, Row, Rule, Tunnel};
use template::{Pattern, Template};

/// The shell's codes for a program that it could not run or find.
const NOT_STARTED: [i32; 2] = [126, 127];

/// What one invocation does.
pub struct Verdict {
    pub effects: Vec<Recognised>,
    pub inverses: Vec<Inverse>,
    pub wraps: Option<Wrapped>,
    pub footprint: Footprint,
    /// The files to which the footprint is confined, if the rule names them.
    pub writes: Option<Vec<String>>,
    pub waits: bool,
    pub interprets: Option<String>,
}

/// An effect whose texts may still have unknown parts.
#[derive(Default)]
struct Found {
    kind: String,
    target: String,
    identity: Vec<String>,
    loopback: bool,
    dynamic: bool,
    detached: bool,
    /// It may fail after a request that succeeded.
    resends: bool,
    gate_args: Vec<String>,
    request: Request,
    endpoint: Option<Endpoint>,
    probe: Option<Probe>,
    prints_handle: bool,
}

pub fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Library {
    /// Gives `None` if no rule fits.
    pub fn judge(&self, argv: &[String], files: &Files, stdin: &Stdin) -> Option<Verdict> {
        let (path, args) = argv.split_first()?;
        // `python3.12` is `python3`.
        let program = match base_name(path).split_once('.') {
            Some((name, version)) if version.parse::<u8>().is_ok() => name,
            _ => base_name(path),
        };
        self.rows(program).find_map(|row| {
            row.rules.iter().find_map(|rule| {
                Trial {
                    row,
                    rule,
                    files,
                    stdin,
                }
                .verdict(path, args)
            })
        })
    }
}

/// One rule, tried on one invocation.
struct Trial<'a> {
    row: &'a Row,
    rule: &'a Rule,
    files: &'a Files<'a>,
    stdin: &'a Stdin,
}

impl<'a> Trial<'a> {
    fn verdict(&self, path: &str, args: &'a [String]) -> Option<Verdict> {
        let rule = self.rule;
        let call = self.fit(args)?;
        let acts = rule.effect.is_some() || rule.http.is_some() || rule.tunnel.is_some();
        if (acts || rule.undoes.is_some())
            && (call.args.has("--help") || call.args.any(&self.row.harmless))
        {
            return None;
        }
        let found = if acts {
            Some(self.find(&call, args)).filter(|found| !found.is_empty())?
        } else {
            Vec::new()
        };
        let wraps = rule
            .runs
            .as_ref()
            .map(|runs| wrapper::wrapped(runs, &call, args));
        let inverses = rule.undoes.iter().flat_map(|undoes| {
            let names = undoes.names.each(&call).into_iter();
            let names = names.filter(|name| !name.is_empty() && !unknown::is_in(name));
            names.map(|name| Inverse {
                kind: undoes.kind.clone(),
                name,
            })
        });
        let usual = if wraps.is_some() {
            Footprint::Reads
        } else {
            Footprint::MayWrite
        };
        Some(Verdict {
            effects: Vec::from_iter(found.into_iter().map(|it| it.recognised(path, rule))),
            inverses: inverses.collect(),
            wraps,
            footprint: rule.footprint.unwrap_or(usual),
            writes: rule.writes.as_ref().map(|writes| {
                writes
                    .each(&call)
                    .into_iter()
                    .filter(|path| path != "-")
                    .collect()
            }),
            waits: rule.waits,
            interprets: rule
                .interprets
                .as_ref()
                .and_then(|script| script.each(&call).pop())
                .filter(|path| path != "-"),
        })
    }

    fn parse(&self, args: &'a [String], command: &str) -> Option<Call<'a>> {
        Some(Call {
            args: Args::parse(args, self.row, self.rule, command)?,
            aliases: &self.row.aliases,
            files: self.files,
            stdin: self.stdin,
            unsettled: Cell::new(false),
        })
    }

    fn fit(&self, args: &'a [String]) -> Option<Call<'a>> {
        let rule = self.rule;
        let call = match rule.commands.as_slice() {
            [] => self.parse(args, "")?,
            commands => commands
                .iter()
                .find_map(|command| self.parse(args, command))?,
        };
        let matches = || rule.matches.as_ref().is_none_or(|it| is_met(it, &call));
        ((rule.when.is_empty() || call.args.any(&rule.when))
            && !call.args.any(&rule.unless)
            && matches())
        .then_some(call)
    }

    fn find(&self, call: &Call, args: &'a [String]) -> Vec<Found> {
        let found = match (&self.rule.effect, &self.rule.tunnel, &self.rule.http) {
            (Some(effect), ..) => vec![declared(effect, call)],
            (_, Some(tunnel), _) => Vec::from_iter(opened(tunnel, call)),
            (.., Some(http)) if args.iter().any(|arg| http.next.contains(arg)) => {
                self.parts(http, args, call.args.any(&http.parallel))
            }
            (.., Some(http)) => http::writes(http, call),
            _ => Vec::new(),
        };
        settled_by(call, found).collect()
    }

    /// The writes of `curl … --next …`.
    fn parts(&self, http: &row::Http, args: &'a [String], parallel: bool) -> Vec<Found> {
        let (mut all, mut start) = (Vec::new(), 0);
        for part in args.split(|arg| http.next.contains(arg)) {
            let end = start + part.len();
            start = end + 1;
            let Some(call) = self.parse(part, "") else {
                continue;
            };
            for mut write in settled_by(&call, http::writes(http, &call)) {
                (write.resends, write.request.end) = (true, Some(end));
                write.request.unordered |= parallel;
                all.push(write);
            }
        }
        all
    }
}

/// What rests on a file that may still change is dynamic.
fn settled_by(call: &Call, found: Vec<Found>) -> impl Iterator<Item = Found> {
    found.into_iter().map(|found| Found {
        dynamic: found.dynamic || call.unsettled.get(),
        ..found
    })
}

fn is_met((template, pattern): &(Template, Pattern), call: &Call) -> bool {
    let regex = pattern.compiled();
    regex.is_ok_and(|regex| regex.is_match(&template.fill(call)))
}

fn declared(effect: &Effect, call: &Call) -> Found {
    let known = |text: String| (!unknown::is_in(&text)).then_some(text);
    let probe = effect.probe.as_ref().and_then(|probe| match probe {
        row::Probe::Http(url) => known(url.fill(call)).map(Probe::Http),
        row::Probe::Tcp { address, expect } => {
            known(address.fill(call)).map(|address| Probe::Tcp {
                address,
                expect: expect.clone(),
            })
        }
    });
    Found {
        kind: effect.kind.clone(),
        target: effect.target.fill(call).trim().to_owned(),
        identity: effect
            .identity
            .iter()
            .map(|field| field.fill(call).trim().to_owned())
            .collect(),
        probe,
        prints_handle: effect.prints_handle,
        ..Found::default()
    }
}

fn opened(tunnel: &Tunnel, call: &Call) -> Option<Found> {
    let locals = tunnel.local.each(call);
    let mut endpoints: Vec<_> = locals
        .iter()
        .map(|local| Endpoint::new(local, &tunnel.ignore, &tunnel.cues))
        .collect();
    endpoints.sort_by(|a, b| a.origin().cmp(b.origin()));
    Some(Found {
        kind: "tunnel".into(),
        target: endpoints
            .iter()
            .map(Endpoint::origin)
            .collect::<Vec<_>>()
            .join(" "),
        detached: call.args.any(&tunnel.detaches),
        endpoint: Some(endpoints.into_iter().next()?),
        ..Found::default()
    })
}

impl Found {
    fn recognised(self, path: &str, rule: &Rule) -> Recognised {
        let dynamic = self.dynamic
            || unknown::is_in(&self.target)
            || self.identity.iter().any(|field| unknown::is_in(field));
        let own_codes = if self.resends {
            &[][..]
        } else {
            &rule.absent_on
        };
        let identity = Identity {
            kind: self.kind,
            target: unknown::show(&self.target),
            payload: Digest::of_parts(&self.identity),
        };
        Recognised {
            intent: Intent {
                identity,
                loopback: self.loopback,
            },
            program: base_name(path).to_owned(),
            via_path: !path.contains('/'),
            hook: None,
            detached: self.detached,
            decides_status: true,
            dynamic,
            absent_on: own_codes.iter().chain(&NOT_STARTED).copied().collect(),
            gate_args: self.gate_args,
            request: self.request,
            endpoint: self.endpoint,
            probe: self.probe,
            prints_handle: self.prints_handle,
        }
    }
}
