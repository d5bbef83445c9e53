//! `shell`: run a command, with its external effects accounted for.

use std::io;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::json;

use super::done::{Done, Halt, Ran};
use super::effects::{self, Declared, Tracker, file_reader};
use super::host::Host;
use super::permit::{self, privilege};
use super::{job, placeholders};
use crate::digest::Digest;
use crate::exec::{Exit, Job, Launch};
use crate::model::ToolSpec;
use crate::objective::intent::Footprint;
use crate::objective::recognise::Analysis;
use crate::objective::{EffectId, EffectState, Fact, Fate, Outcome, Plan, fingerprint};

const LONGEST_TIMEOUT: f64 = 24.0 * 3600.0;
/// Linux starts no program with a longer argument.
const MOST_BYTES: usize = 128 << 10;
/// Long enough to see a background command fail to start.
const FIRST_LOOK: Duration = Duration::from_millis(200);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Args {
    command: String,
    timeout_seconds: Option<f64>,
    #[serde(default)]
    background: bool,
    #[serde(default)]
    keep: bool,
    effect: Option<Declared>,
    probes: Option<String>,
    #[serde(default)]
    elevate: bool,
    /// Many models add one out of habit. Any other stray argument might have changed the meaning.
    #[serde(rename = "description")]
    _description: Option<String>,
}

pub fn spec() -> ToolSpec {
    super::spec(
        "shell",
        "Run a bash command in the workspace, with no terminal. keep lets a background job outlive \
         the run. Declare any effect outside the workspace that must not happen twice. probes names \
         an effect that the command looks for: exit 0 if it happened, 1 if not.",
        &["command"],
        json!({
            "command": {"type": "string"},
            "timeout_seconds": {"type": "number"},
            "background": {"type": "boolean"},
            "keep": {"type": "boolean"},
            "effect": {
                "type": "object",
                "properties": {"kind": {"type": "string"}, "target": {"type": "string"}},
                "required": ["kind", "target"],
            },
            "probes": {"type": "string"},
        }),
    )
}

/// How the wait for a command ended.
#[derive(Clone, Copy)]
enum End {
    Exited(Exit),
    TimedOut(Duration),
    Running,
}

/// Why the command is not worth analysing, if it is not.
pub(super) fn too_long(command: &str) -> Option<String> {
    let most = MOST_BYTES >> 10;
    (command.len() >= MOST_BYTES).then(|| {
        format!("a command must be under {most} KiB; put long text in a file with `write`")
    })
}

pub async fn run(host: &mut Host, args: Args) -> Ran {
    if let Some(why) = too_long(&args.command) {
        return Ok(Done::void(format!("not run: {why}")));
    }
    let probes = args.probes.as_deref().unwrap_or_default();
    let mut analysis = (host.recognisers).analyse(&args.command, &file_reader(&host.root));
    host.secrets.mind_command(&host.root, &args.command);
    for effect in &mut analysis.effects {
        // sudo sets a PATH of its own, with no gate on it.
        effect.via_path &= !args.elevate;
        effect.hook.take_if(|_| args.elevate);
        host.secrets.hide(&mut effect.intent.identity.target);
    }
    // Other spacing does not make another action, unless it goes into a file.
    let words: Vec<&str> = match analysis.footprint {
        Footprint::Edits => vec![args.command.trim()],
        _ => args.command.split_whitespace().collect(),
    };
    let action = Digest::of_parts(["shell", probes].into_iter().chain(words));
    let ran = execute(host, &args, &analysis, action).await;
    ran.map(|done| done.of(action))
        .map_err(|halt| halt.of(action))
}

async fn execute(host: &mut Host, args: &Args, analysis: &Analysis, action: Digest) -> Ran {
    if args.command.trim().is_empty() {
        return Ok(Done::void("not run: the command is empty"));
    }
    placeholders::in_command(host, &args.command)?;
    let elevate = || privilege::elevate(host, &args.command, args.background || args.keep);
    let elevation = args.elevate.then(elevate).transpose()?;
    if elevation.is_none() {
        permit::command(host, analysis)?;
    }
    let probed = probed(host, args)?;
    if let Some(twin) = twin(host, args, action).filter(|_| analysis.effects.is_empty()) {
        return Ok(Done::ok(format!(
            "not started again: it is running as {twin}"
        )));
    }
    let background = args.background || args.keep;
    let declared = match args.keep {
        true => Some(Declared::kept(&args.command)),
        false => Declared::of(host, action, args.effect.clone()),
    };
    let is_declared = declared.is_some() && !args.keep && analysis.effects.is_empty();
    let mut tracker = Tracker::new(host, analysis, declared, background);
    let footprint = analysis.footprint.max(tracker.footprint());
    let plan = Plan {
        action,
        footprint,
        intents: &tracker.intents(),
        inverses: &analysis.inverses,
    };
    let command = tracker.preamble.clone() + &args.command;
    let launch = Launch {
        name: tracker.by.to_string(),
        command: &command,
        variables: tracker.variables(host),
        lasting: background || tracker.has_lasting(),
        shown: host.shown(),
    };
    let mut facts = tracker.intend(host);
    facts.extend(is_declared.then(|| Fact::Declared {
        command: action,
        effect: host.objective().ledger.next_id(),
    }));
    host.dispatch(&plan, true, facts)?;
    let written = permit::written(host, analysis).into_iter();
    host.claim(&Vec::from_iter(written.map(|target| target.path)))?;

    let start = Instant::now();
    let mut job = match host.processes.spawn_with(&launch, elevation.as_ref()) {
        Ok(job) => job,
        Err(cause) => {
            tracker.never_ran(host)?;
            return Err(Halt::of_io("the command did not start", &cause));
        }
    };
    let watch = privilege::watch(elevation.as_ref(), host.events.clone());
    let end = tokio::select! {
        end = wait(host, &mut job, &mut tracker, args) => end?,
        never = watch => match never {},
    };
    if elevation.is_some_and(|elevation| !elevation.was_granted()) {
        tracker.never_ran(host)?;
        return Ok(privilege::not_granted(&report(host, job, end, None).text));
    }
    tracker.conclude(host, &mut job, matches!(end, End::TimedOut(_)))?;
    let by = tracker.by;
    let mut done = report(host, job, end, (!args.elevate).then_some(analysis));
    done.footprint = footprint;
    // A search that finds nothing, however often, is not a check that keeps failing.
    done.failure.take_if(|_| footprint == Footprint::Reads);
    if analysis.waits {
        done.waited = start.elapsed();
    }
    if tracker.is_open(host) {
        host.trackers.push(tracker);
    }
    done.text += &effects::describe(host, by);
    if args.keep && !host.sandbox.has_network() {
        done.text += "\nThe user cannot reach its ports, since the run has no --network.";
    }
    if let Some(effect) = probed {
        settle(host, effect, &mut done)?;
    }
    Ok(done)
}

async fn wait(
    host: &mut Host,
    job: &mut Job,
    tracker: &mut Tracker,
    args: &Args,
) -> Result<End, Halt> {
    let asked = args.timeout_seconds.filter(|seconds| *seconds > 0.0);
    let timeout = asked.map_or(host.state().settings.options.command_timeout(), |seconds| {
        Duration::from_secs_f64(seconds.min(LONGEST_TIMEOUT))
    });
    let lost = |cause: io::Error| crate::error::Error::failed(format!("lost a command: {cause}"));
    if tracker.in_foreground() {
        let deadline = tokio::time::Instant::now() + timeout;
        loop {
            tokio::select! {
                exit = job.wait() => break exit.map(drop).map_err(lost)?,
                knock = tracker.knock() => tracker.answer(host, knock)?,
                () = tokio::time::sleep_until(deadline) => {
                    job.stop().await.map_err(lost)?;
                    return Ok(End::TimedOut(timeout));
                }
            }
        }
    } else {
        job.log();
        job.outlast(FIRST_LOOK).await.map_err(lost)?;
    }
    tracker.await_endpoints(job, timeout).await.map_err(lost)?;
    Ok(job.exit().map_or(End::Running, End::Exited))
}

/// `confined` is the analysis of a command that ran in the sandbox.
fn report(host: &mut Host, mut job: Job, end: End, confined: Option<&Analysis>) -> Done {
    let handle = job.is_active().then(|| job::handle(&job));
    let output = job.take_output();
    let restored = host.processes.release(job);
    let (outcome, status) = match end {
        End::Exited(exit) => (Outcome::of_status(exit.status()), exit.to_string()),
        End::TimedOut(after) => {
            let after = humantime::format_duration(after);
            (
                Outcome::TimedOut,
                format!("timed out after {after}, and was stopped"),
            )
        }
        End::Running => (Outcome::Succeeded, "running".into()),
    };
    let mut done = Done::new(outcome, format!("{status}\n{output}").trim_end());
    if outcome != Outcome::Succeeded {
        done.failure = Some(fingerprint(&output.shown()));
    }
    if let Some(handle) = handle {
        done.text += &format!("\nIt goes on in the background as {handle}");
    }
    if let Some(analysis) = confined {
        permit::review(host, analysis, restored, &mut done);
    }
    done
}

/// The handle of a job that runs this same command, if starting another would be a slip.
fn twin(host: &mut Host, args: &Args, action: Digest) -> Option<String> {
    let command = args.command.trim();
    let unedited = host.objective().convergence.would_repeat(action);
    if !(args.background || args.keep || (command.ends_with('&') && unedited)) {
        return None;
    }
    let jobs = host.processes.jobs().iter_mut();
    (jobs.filter(|job| job.command.trim() == command))
        .find_map(|job| job.is_active().then(|| job::handle(job)))
}

/// The effect that `probes` names: by its own ID, by that of its call, or by its target.
fn probed(host: &Host, args: &Args) -> Result<Option<EffectId>, Halt> {
    let Some(name) = args.probes.as_deref().filter(|name| !name.is_empty()) else {
        return Ok(None);
    };
    let (id, call) = (name.parse().ok(), host.state().conversation.evidence(name));
    let effect = host.objective().ledger.all().iter().rfind(|effect| {
        Some(effect.id) == id || Some(effect.by) == call || effect.intent.identity.target == name
    });
    let unknown = || Done::void("not run: `probes` must name an earlier effect, such as fx1");
    Ok(Some(effect.ok_or_else(unknown)?.id))
}

fn settle(host: &mut Host, id: EffectId, done: &mut Done) -> Result<(), Halt> {
    let Some(effect) = host.objective().ledger.get(id) else {
        return Ok(());
    };
    let fate = match (done.outcome, effect.fate.state()) {
        // The host watches a process itself.
        _ if effect.lasting => None,
        (_, EffectState::Pending) => None,
        (Outcome::Succeeded, _) => Some(Fate::Applied),
        (Outcome::Exited(1), EffectState::Unknown) => Some(Fate::Failed),
        (Outcome::Exited(1), EffectState::Applied) => Some(Fate::Undone),
        _ => None,
    };
    done.text += &match fate {
        Some(fate) => format!("\nThe probe settles {effect} as {}", fate.describe()),
        None => format!("\nThe probe leaves {effect} {}", effect.fate.describe()),
    };
    done.facts.extend(fate.map(|fate| Fact::Settled {
        effect: id,
        fate,
        made: None,
    }));
    Ok(())
}
