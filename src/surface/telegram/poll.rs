//! The calls that only read, and so are tried until they succeed or cannot.

use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use super::Log;
use super::api::{Api, Failure, Me, TOKEN, Update, backoff};
use crate::error::{Error, Result};

pub const WAIT: Duration = Duration::from_secs(25);
/// Between empty polls, for a server that does not wait.
const LEAST_WAIT: Duration = Duration::from_millis(250);
/// Fewer may be the overlap of a restart.
const MOST_CONFLICTS: u32 = 4;

pub async fn me(api: &Api, log: Log) -> Result<Me> {
    persist(|| api.me(), log).await
}

pub async fn updates(
    api: &Api,
    offset: Option<i64>,
    wait: Duration,
    log: Log,
) -> Result<Vec<Update>> {
    let earliest = Instant::now() + wait.min(LEAST_WAIT);
    let updates = persist(|| api.updates(offset, wait), log).await?;
    if updates.is_empty() {
        sleep_until(earliest).await;
    }
    Ok(updates)
}

async fn persist<T, F>(call: impl Fn() -> F, log: Log) -> Result<T>
where
    F: Future<Output = Result<T, Failure>>,
{
    let (mut pauses, mut conflicts) = (backoff(), 0);
    loop {
        let failure = match call().await {
            Ok(result) => return Ok(result),
            Err(failure) => failure,
        };
        let refused = |hint: &str| Error::usage(format!("Telegram refuses: {failure}")).hint(hint);
        let pause = match failure {
            Failure::Refused { code: 409, .. } if conflicts + 1 < MOST_CONFLICTS => {
                conflicts += 1;
                pauses.next()
            }
            Failure::Refused { code: 409, .. } => {
                return Err(refused(
                    "a bot has one reader: stop the other program, or delete the bot's webhook",
                ));
            }
            Failure::Refused {
                code: 300..=399 | 401 | 404,
                ..
            } => return Err(refused(&format!("check {TOKEN} and --api-url"))),
            Failure::Limited(pause) => Some(pause),
            _ => pauses.next(),
        };
        let pause = pause.unwrap_or_default();
        log(&format!(
            "warning: {failure}; trying again in {:.1} s",
            pause.as_secs_f32()
        ));
        sleep(pause).await;
    }
}
