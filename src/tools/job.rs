//! `job`: poll or stop a command that runs in the background.

use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::json;

use super::done::{Done, Ran};
use super::effects;
use super::host::Host;
use crate::digest::Digest;
use crate::exec::Job;
use crate::model::ToolSpec;
use crate::objective::{Fact, Fate, Outcome};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Args {
    job: String,
    #[serde(default)]
    stop: bool,
    wait_seconds: Option<f64>,
}

pub fn spec() -> ToolSpec {
    super::spec(
        "job",
        "Get a background job's state and new output, after waiting up to wait_seconds for it to \
         end; or stop it.",
        &["job"],
        json!({
            "job": {"type": "string"},
            "wait_seconds": {"type": "number"},
            "stop": {"type": "boolean"},
        }),
    )
}

/// How to come back to a job.
pub fn handle(job: &Job) -> String {
    let (name, pid) = (&job.name, job.pid());
    let log = job
        .log()
        .map(|log| format!(", output in {}", log.display()));
    format!(
        "job {name} (pid {pid}{}). To poll it, call `use` with id tool.job and arguments \
         {{\"job\":\"{name}\",\"wait_seconds\":10}}; to end it, add \"stop\":true.",
        log.unwrap_or_default()
    )
}

pub async fn run(host: &mut Host, args: Args) -> Ran {
    let Some(by) = host.state().conversation.evidence(&args.job) else {
        return Ok(Done::void(
            "there is no such job; a job has the ID of the result that began it",
        ));
    };
    let name = by.to_string();
    let mut done = match host
        .processes
        .jobs()
        .iter_mut()
        .find(|job| job.name == name)
    {
        Some(job) => attend(job, &args).await.map_err(Done::failed)?,
        None => Done::ok(format!("job {name} is not running")),
    };
    if args.stop {
        host.trackers.retain(|tracker| !tracker.lasts(by));
        let effects = host.objective().ledger.all().iter();
        let lasting = effects.filter(|effect| effect.by == by && effect.lasting);
        let undone = lasting.map(|effect| Fact::Settled {
            effect: effect.id,
            fate: Fate::Undone,
            made: None,
        });
        host.observe(&undone.collect::<Vec<_>>())?;
        // After a resume it is no job of ours, but it is still there.
        host.processes.sweep_job(&name).await;
    }
    host.tend()?;
    done.text += &effects::describe(host, by);
    Ok(done.of(Digest::of(format!("job {name} {}", args.stop))))
}

async fn attend(job: &mut Job, args: &Args) -> std::io::Result<Done> {
    let start = Instant::now();
    let wait = Duration::try_from_secs_f64(args.wait_seconds.unwrap_or(0.0).min(3600.0));
    if args.stop {
        job.stop().await?;
    } else {
        job.outlast(wait.unwrap_or_default()).await?;
    }
    let (outcome, state) = match job.exit() {
        _ if args.stop => (Outcome::Succeeded, "stopped".into()),
        Some(exit) if !job.is_active() => {
            (Outcome::of_status(exit.status()), format!("ended, {exit}"))
        }
        _ => (Outcome::Succeeded, "is running".into()),
    };
    let mut done = Done::new(
        outcome,
        format!("job {} {state}\n{}", job.name, job.take_output()),
    );
    done.waited = start.elapsed();
    Ok(done)
}
