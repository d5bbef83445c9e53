//! Answering the gate: each real invocation is admitted, journaled and judged on its own.

use std::cell::Cell;
use std::path::Path;

use super::{Follow, Tracked, Tracker, concluded, file_reader};
use crate::error::Result;
use crate::exec::gate::{Invocation, Knock, Order, Ticket};
use crate::objective::recognise::{Recognised, STDIN};
use crate::objective::{Fact, Fate, admit_effect};
use crate::tools::{Host, permit, refusal};

const HEADERS: &str = "headers";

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
                let claimed = Follow::Gated(Some(ticket));
                let tracked = self.tracked.iter().rfind(|t| t.follow == claimed);
                let Some((Some(id), how)) = tracked.map(|t| (t.id, &t.how)) else {
                    return Ok(());
                };
                host.observe(&concluded(how, id, self.fate_at_gate(ticket, how, code)))
            }
        }
    }

    pub(super) fn fate_at_gate(&self, ticket: Ticket, how: &Recognised, code: Option<i32>) -> Fate {
        let file = self.gate.as_ref().map(|gate| gate.file(ticket, HEADERS));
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
        Fate::of_program(code, &how.absent_on, &statuses)
    }

    fn order(&mut self, host: &mut Host, ticket: Ticket, invocation: &Invocation) -> Result<Order> {
        let Some(gate) = &self.gate else {
            return Ok(Order::Refuse("the command is over".into()));
        };
        let (stdin, headers) = (gate.file(ticket, "stdin"), gate.file(ticket, HEADERS));
        let (recognised, wants_stdin) = recognise(host, invocation);
        let how = match recognised {
            _ if wants_stdin => return Ok(Order::SaveStdin(stdin)),
            Some(how) => how,
            None => {
                self.seen.extend(invocation.argv.first().cloned());
                return Ok(Order::Run);
            }
        };
        self.seen.push(how.program.clone());
        let headers = headers.to_string_lossy();
        let extra = how
            .gate_args
            .iter()
            .map(|a| a.replace("{file}", &headers))
            .collect();
        if let Some(barrier) = permit::effect(host, &how.intent) {
            permit::record_refused(host, &how.intent, self.by)?;
            return Ok(Order::Refuse(format!(
                "refused, and not run: {}",
                barrier.meet(host)
            )));
        }
        let foreseen = self.tracked.iter_mut().find(|tracked| {
            tracked.follow == Follow::Gated(None)
                && tracked.id.is_some()
                && tracked.how.intent == how.intent
        });
        if let Some(foreseen) = foreseen {
            foreseen.follow = Follow::Gated(Some(ticket));
            return Ok(Order::Watch(extra));
        }
        // An effect that is followed some other way passes the gate too, and is in the ledger.
        let ungated = |t: &Tracked| !matches!(t.follow, Follow::Gated(_));
        let targets_alike = |t: &Tracked| {
            let (a, b) = (&t.how.intent.identity, &how.intent.identity);
            a == b || (t.how.dynamic && a.kind == b.kind)
        };
        if self.tracked.iter().any(|t| ungated(t) && targets_alike(t)) {
            return Ok(Order::Run);
        }
        if let Err(refused) = admit_effect(host.objective(), &how.intent, &self.inverses) {
            host.observe(&[Fact::Barred(refused)])?;
            let why = refusal::explain(host, refused);
            return Ok(Order::Refuse(format!("refused, and not run: {why}")));
        }
        let id = host.objective().ledger.next_id();
        host.observe(&[Fact::Intended {
            intent: how.intent.clone(),
            by: self.by,
            lasting: false,
        }])?;
        self.tracked.push(Tracked {
            id: Some(id),
            how,
            follow: Follow::Gated(Some(ticket)),
        });
        Ok(Order::Watch(extra))
    }
}

/// The invocation's effect, and whether that depends on standard input that has not been saved.
fn recognise(host: &Host, invocation: &Invocation) -> (Option<Recognised>, bool) {
    let (files, wants_stdin) = (file_reader(&invocation.folder), Cell::new(false));
    let read = |path: &Path| {
        if path != Path::new(STDIN) {
            return files(path);
        }
        wants_stdin.set(invocation.stdin.is_none());
        files(invocation.stdin.as_ref()?)
    };
    let mut recognised = host.recognisers.recognise_argv(&invocation.argv, &read);
    if let Some(how) = &mut recognised {
        host.secrets.hide(&mut how.intent.identity.target);
    }
    (recognised, wants_stdin.get())
}
