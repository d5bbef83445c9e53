//! Whether a failed request is tried again, and after how long.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

use super::fault::Fault;

const RETRIES: u32 = 5;
/// For a server that has never answered, and for a wait that has already been long.
const FEW_RETRIES: u32 = 2;
/// When a provider asks for more, it is better to stop and be resumed.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

pub(super) struct Retries {
    /// The user's bound, which replaces ours.
    limit: Option<u32>,
    made: u32,
    backoff: ExponentialBackoff,
}

impl Retries {
    pub fn new(limit: Option<u32>) -> Self {
        let backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(250))
            .with_max_delay(Duration::from_secs(15))
            .with_jitter()
            .without_max_times();
        Self {
            limit,
            made: 0,
            backoff: backoff.build(),
        }
    }

    /// How long to wait before trying again, or nothing to give up. A server that was `reached`
    /// before is likely to come back; one that never was is likely a wrong address.
    pub fn after(&mut self, fault: &Fault, reached: bool) -> Option<Duration> {
        let (usual, asked) = match fault {
            Fault::Connect { timed_out, .. } if !reached => {
                (if *timed_out { 0 } else { FEW_RETRIES }, None)
            }
            Fault::NoFirstByte(_) | Fault::Stalled(_) => (FEW_RETRIES, None),
            Fault::Connect { .. } | Fault::Dropped(_) => (RETRIES, None),
            Fault::Cut | Fault::Garbled(_) => (RETRIES, None),
            Fault::Reported(report) if report.is_transient() => (RETRIES, report.retry_after),
            _ => return None,
        };
        if self.made >= self.limit.unwrap_or(usual) || asked > Some(LONGEST_WAIT) {
            return None;
        }
        self.made += 1;
        let ours = self.backoff.next();
        asked.or(ours)
    }
}
