//! Answering the gate: each real invocation is admitted, journaled and judged on its own.

use std::cell::Cell;
use std::path::Path;

use super::{Follow, Tracked, Tracker, concluded, file_reader};
use crate::error::Result;
use crate::exec::gate::{Invocation, Knock, Order, Tap, Ticket};
use crate::objective::recognise::{Recognised, Request, descriptor};
use crate::objective::{Fact, Fate, Refusal, admit_effect};
use crate::tools::{Host, permit, refusal};

impl Tracker {
    /// Cancel-safe, and never ready when there is no gate.
    pub async fn knock(&mut self) -> Knock {
        match &mut self.gate {
            Some(gate) => gate.next().await,
            None => std::future::pending().await,
        }
    }

    pub fn answer(&mut self, host: &mut Host, knock: Knock) -> Result<()> {
        match knock {
            Knock::May(ticket, invocation, reply) => {
                let _ = reply.send(self.order(host, ticket, &invocation)?);
                Ok(())
            }
            Knock::Ended(ticket, code) => {
                self.settle(host, ticket, |how| self.fate_at_gate(ticket, how, code))
            }
        }
    }

    /// Gives a fate to each effect that the invocation has claimed, if it has none yet.
    fn settle(
        &self,
        host: &mut Host,
        ticket: Ticket,
        fate: impl Fn(&Recognised) -> Fate,
    ) -> Result<()> {
        let claimed = |t: &&Tracked| t.follow == Follow::Gated(Some(ticket));
        let facts = self.tracked.iter().filter(claimed).filter_map(|tracked| {
            let effect = host.objective().ledger.get(tracked.id?)?;
            (effect.fate == Fate::Pending)
                .then(|| concluded(&tracked.how, effect.id, fate(&tracked.how)))
        });
        host.observe(&Vec::from_iter(facts.flatten()))
    }

    pub(super) fn fate_at_gate(&self, ticket: Ticket, how: &Recognised, code: Option<i32>) -> Fate {
        let file = self
            .gate
            .as_ref()
            .map(|gate| gate.file(ticket, &headers(&how.request, "log")));
        let headers = file
            .and_then(|file| std::fs::read(file).ok())
            .unwrap_or_default();
        let statuses: Vec<u16> = (String::from_utf8_lossy(&headers).lines())
            .filter_map(|line| {
                line.strip_prefix("HTTP/")?
                    .split(' ')
                    .nth(1)?
                    .trim()
                    .parse()
                    .ok()
            })
            .collect();
        how.request.fate(code, &how.absent_on, &statuses)
    }

    fn order(&mut self, host: &mut Host, ticket: Ticket, invocation: &Invocation) -> Result<Order> {
        let Some(gate) = &self.gate else {
            return Ok(Order::Refuse("the command is over".into()));
        };
        let effects = match recognise(host, invocation) {
            Ok(effects) => effects,
            Err(input) => return Ok(Order::Save(input, gate.file(ticket, &input.to_string()))),
        };
        self.seen.extend(invocation.argv.first().cloned());
        let (mut extra, mut taps) = (Vec::new(), Vec::new());
        for part in effects.chunk_by(|a, b| a.request.end == b.request.end) {
            let (how, request) = (&part[0], &part[0].request);
            let [pipe, log] = ["pipe", "log"].map(|it| gate.file(ticket, &headers(request, it)));
            let filled = |word: &String| word.replace("{file}", &pipe.to_string_lossy());
            extra.push((request.end, how.gate_args.iter().map(filled).collect()));
            let copy = request.headers_to.clone();
            taps.extend(request.watched.then_some(Tap { pipe, log, copy }));
        }
        for how in effects {
            if let Some(why) = self.claim(host, ticket, how)? {
                // An invocation runs whole or not at all.
                self.settle(host, ticket, |_| Fate::NotRun)?;
                return Ok(Order::Refuse(format!("refused, and not run: {why}")));
            }
        }
        let claimed = |t: &Tracked| t.follow == Follow::Gated(Some(ticket));
        Ok(match self.tracked.iter().any(claimed) {
            true => Order::Watch { extra, taps },
            false => Order::Run,
        })
    }

    /// Ties one effect to the invocation, or says why it may not happen.
    fn claim(
        &mut self,
        host: &mut Host,
        ticket: Ticket,
        how: Recognised,
    ) -> Result<Option<String>> {
        if let Some(barrier) = permit::effect(host, &how.intent) {
            permit::record_refused(host, &how.intent, self.by)?;
            return Ok(Some(barrier.meet(host)));
        }
        let follow = Follow::Gated(Some(ticket));
        let foreseen = self.tracked.iter_mut().find(|tracked| {
            tracked.follow == Follow::Gated(None)
                && tracked.id.is_some()
                && tracked.how.intent == how.intent
        });
        if let Some(foreseen) = foreseen {
            (foreseen.follow, foreseen.how) = (follow, how);
            return Ok(None);
        }
        // An effect that is followed some other way passes the gate too, and is in the ledger.
        let ungated = |t: &Tracked| !matches!(t.follow, Follow::Gated(_));
        let targets_alike = |t: &Tracked| {
            let (a, b) = (&t.how.intent.identity, &how.intent.identity);
            a == b || (t.how.dynamic && a.kind == b.kind)
        };
        if self.tracked.iter().any(|t| ungated(t) && targets_alike(t)) {
            return Ok(None);
        }
        if let Err(refused) = admit_effect(host.objective(), &how.intent, &self.inverses) {
            let twice = |t: &Tracked| t.follow == follow && t.how.intent == how.intent;
            let refused = if self.tracked.iter().any(twice) {
                Refusal::Twice
            } else {
                refused
            };
            host.observe(&[Fact::Barred(refused)])?;
            return Ok(Some(refusal::explain(host, refused)));
        }
        let id = Some(host.objective().ledger.next_id());
        host.observe(&[Fact::Intended {
            intent: how.intent.clone(),
            by: self.by,
            lasting: false,
        }])?;
        self.tracked.push(Tracked { id, how, follow });
        Ok(None)
    }
}

/// Names a file for the response headers of the request's part.
fn headers(request: &Request, form: &str) -> String {
    format!("{}.{form}", request.end.unwrap_or_default())
}

/// The invocation's effects, or a descriptor whose input must be saved before they can be known.
fn recognise(host: &Host, invocation: &Invocation) -> Result<Vec<Recognised>, i32> {
    let (files, unsaved) = (file_reader(&invocation.folder), Cell::new(None));
    let read = |path: &Path| {
        let Some(input) = descriptor(path) else {
            return files(path);
        };
        let saved = invocation.saved.get(&input);
        unsaved.set(unsaved.get().or(saved.is_none().then_some(input)));
        files(saved?)
    };
    let mut effects = host.recognisers.recognise_argv(&invocation.argv, &read);
    for how in &mut effects {
        host.secrets.hide(&mut how.intent.identity.target);
    }
    unsaved.get().map_or(Ok(effects), Err)
}
