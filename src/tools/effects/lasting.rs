//! Effects that stand or fall with a process, such as a tunnel.

use std::io;
use std::time::{Duration, Instant};

use super::{Tracker, settled};
use crate::exec::{Exit, Job};
use crate::objective::intent::Probe;
use crate::objective::recognise::Recognised;
use crate::objective::{Amendment, Effect, EffectId, Fact, Fate, Made};

/// How long a call waits for a URL. One that comes later is still picked up.
const PATIENCE: Duration = Duration::from_secs(15);

impl Tracker {
    /// Waits until each endpoint has announced its URL, or its command has gone.
    pub async fn await_endpoints(&self, job: &mut Job, timeout: Duration) -> io::Result<()> {
        let endpoints = || self.tracked.iter().filter_map(|t| t.how.endpoint.as_ref());
        let start = Instant::now();
        while endpoints().any(|endpoint| endpoint.announced(&job.all_output()).is_none())
            && job.is_active()
            && start.elapsed() < timeout.min(PATIENCE)
        {
            job.outlast(Duration::from_millis(50)).await?;
        }
        Ok(())
    }
}

/// What has become of a lasting effect that is pending, or has no URL yet.
pub(super) fn assess(
    how: &Recognised,
    effect: &Effect,
    ledger: &[Effect],
    job: &mut Job,
) -> Vec<Fact> {
    let endpoint = how.endpoint.as_ref();
    let url = endpoint.and_then(|endpoint| endpoint.announced(&job.all_output()));
    let Some(process) = job
        .is_active()
        .then(|| job.process_of(&how.program))
        .flatten()
    else {
        let came_up = url.is_some() || effect.fate == Fate::Applied;
        let clean = endpoint.is_none() && job.exit() == Some(Exit::Code(0));
        let fate = if came_up || clean {
            Fate::Exited
        } else {
            Fate::Failed
        };
        return vec![settled(effect.id, fate, None)];
    };
    if effect.fate == Fate::Applied && url.is_none() {
        return Vec::new();
    }
    // It was admitted, so any like it before had gone or was unusable, and is now replaced.
    let replaced = ledger[..effect.id.index()].iter().filter(|earlier| {
        earlier.intent.identity == effect.intent.identity
            && matches!(earlier.fate, Fate::Applied | Fate::Exited)
            && earlier.made.url.is_some()
    });
    let mut facts: Vec<Fact> = replaced
        .map(|e| settled(e.id, Fate::Undone, None))
        .collect();
    let made = Made {
        url: url.clone(),
        handle: None,
        process: Some(process),
        origin_port: endpoint.and_then(|endpoint| endpoint.origin_port()),
    };
    facts.push(settled(effect.id, Fate::Applied, Some(made)));
    if let Some((endpoint, url)) = endpoint.zip(url) {
        facts.push(reachable(effect.id, &url, endpoint.probe(&url)));
    }
    facts
}

pub(super) fn reachable(effect: EffectId, name: &str, probe: Probe) -> Fact {
    Fact::Amended(Amendment::Reachable {
        effect,
        description: format!("{name} can be reached"),
        probe,
    })
}
