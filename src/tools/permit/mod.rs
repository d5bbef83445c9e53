//! What stands in a call's way, as typed evidence. It is known from the call and the policy, and
//! never from what a command prints.

mod network;
mod paths;
pub(super) mod privilege;
pub mod selection;

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use url::{Position, Url};

use self::network::Need;
pub(super) use self::paths::written;
use super::done::{Done, Halt};
use super::host::Host;
use crate::address::Scope;
use crate::config::{Grant, SandboxMode};
use crate::error::Result;
use crate::event::Event;
use crate::journal::ReasonKind;
use crate::objective::intent::{Footprint, Intent};
use crate::objective::recognise::Analysis;
use crate::objective::{EffectId, EvidenceId, Fact, Fate, Outcome, Refusal};

/// How a refusal ends for the model. A person is not shown it.
pub const ADVICE: &str = ". If the task needs that, call `blocked` with this result.";

#[derive(Debug)]
pub enum Barrier {
    /// With the real path, if the call names it.
    Write(Option<PathBuf>),
    Credentials(PathBuf),
    Network,
    /// A server of the user's on this loopback port.
    Port(u16),
    /// A host, with its port, that is not public.
    Address(String, Scope),
    Tool(String),
    /// An MCP tool that is not marked read-only, in a run that is.
    Unmarked(String),
    /// With what showed the need.
    Privilege(String),
}

impl Barrier {
    pub fn refusal(&self) -> Refusal {
        match self {
            Self::Write(_) | Self::Unmarked(_) => Refusal::Sandbox,
            Self::Credentials(_) => Refusal::Credentials,
            Self::Network | Self::Port(_) => Refusal::Network,
            Self::Address(..) => Refusal::Address,
            Self::Tool(_) => Refusal::Tool,
            Self::Privilege(_) => Refusal::Privilege,
        }
    }

    /// What would lift it. A tool that the user took away is not the sandbox's doing.
    fn grant(&self, host: &Host) -> Option<Grant> {
        match self {
            Self::Write(path) => to_write(host, path.as_deref()),
            Self::Credentials(path) => Some(Grant::Read(path.clone())),
            Self::Network => Some(Grant::Network),
            Self::Port(port) => Some(Grant::Port(*port)),
            // Cloud machines serve their credentials at such an address.
            Self::Address(_, Scope::LinkLocal) => None,
            Self::Address(name, _) => name.parse().ok().map(Grant::Host),
            Self::Privilege(_) if !host.state().settings.options.allow_elevation => {
                Some(Grant::Elevation)
            }
            Self::Unmarked(_) => Some(Grant::WorkspaceWrite),
            Self::Privilege(_) | Self::Tool(_) => None,
        }
    }

    /// Reports that the call at hand has met it, and gives the model the cause and the remedy.
    pub fn meet(&self, host: &Host) -> String {
        if let Some(grant) = &self.grant(host) {
            let id = host.objective().next_evidence();
            host.emit(Event::Refused { id, grant });
        }
        let cause = match self {
            Self::Write(path) => unwritable(host, path.as_deref()),
            Self::Credentials(path) => {
                let path = path.display();
                format!("{path} is in a credential store, which takes --allow-read {path}")
            }
            Self::Network => {
                "tools have no network without --network, and no token without --env NAME".into()
            }
            Self::Address(name, scope) => {
                let scope = match scope {
                    Scope::Loopback => "loopback",
                    Scope::LinkLocal => "link-local",
                    _ => "private",
                };
                format!("{name} has a {scope} address, which takes --allow-host {name}")
            }
            Self::Tool(name) => format!("this run has no `{name}` without --allow-tool {name}"),
            Self::Unmarked(id) => {
                format!("{id} is not marked read-only, so it takes --sandbox workspace-write")
            }
            Self::Privilege(what) if host.state().settings.options.allow_elevation => {
                return format!("{what}. `shell` with \"elevate\": true runs a command as root.");
            }
            Self::Privilege(what) => format!("more privilege takes --allow-elevation, and {what}"),
            Self::Port(port) => format!(
                "tools cannot reach the user's port {port} without --allow-port {port} or --network"
            ),
        };
        format!("{cause}{ADVICE}")
    }

    pub fn refuse(&self, host: &Host) -> Halt {
        super::refusal::because(self.refusal(), &self.meet(host)).into()
    }
}

fn to_write(host: &Host, path: Option<&Path>) -> Option<Grant> {
    let read_only = host.sandbox.mode == SandboxMode::ReadOnly;
    let Some(path) = path.filter(|path| !(read_only && path.starts_with(&host.root))) else {
        return Some(Grant::WorkspaceWrite);
    };
    let folder = host.sandbox.guard_of(path).map(|guarded| {
        // `--add-dir` takes what exists, and must not take a whole workspace for `.omnius`.
        let git = guarded.parent().filter(|up| up.join("HEAD").exists());
        git.filter(|_| !guarded.is_dir()).unwrap_or(guarded)
    });
    let folder = folder
        .or(path.ancestors().find(|up| up.is_dir()))
        .unwrap_or(path);
    (!path.starts_with(&host.store.root)).then(|| Grant::Write(folder.into()))
}

fn unwritable(host: &Host, path: Option<&Path>) -> String {
    let shown = path.unwrap_or(&host.root).display();
    match to_write(host, path) {
        None => format!("{shown} may not be written: it is the state of omnius"),
        Some(grant @ Grant::WorkspaceWrite) => format!(
            "the workspace may not be written: it is read-only, except for $TMPDIR, without {grant}"
        ),
        Some(grant) => format!("{shown} may not be written without {grant}; $TMPDIR may"),
    }
}

/// How the user is told of a refusal.
pub fn remedy(host: &Host, refusal: Refusal) -> (ReasonKind, &'static str) {
    match (refusal, host.sandbox.mode) {
        (Refusal::Privilege, _) if host.state().settings.options.allow_elevation => (
            ReasonKind::NeedsPrivilege,
            "resume on a terminal, where sudo can ask for your password; or do that step yourself",
        ),
        (Refusal::Tool, _) => (ReasonKind::ToolDenied, "resume with --allow-tool TOOL"),
        (Refusal::Privilege, _) => (
            ReasonKind::NeedsPrivilege,
            "resume with --allow-elevation; or do that step yourself, and resume",
        ),
        (Refusal::Network, _) => (
            ReasonKind::Network,
            "resume with --network, and --env NAME for each token that it needs; or with --allow-port N for a server of yours",
        ),
        (Refusal::Address, _) => (ReasonKind::Network, "resume with --allow-host HOST"),
        (Refusal::Credentials, _) => (ReasonKind::Sandbox, "resume with --allow-read PATH"),
        (_, SandboxMode::ReadOnly) => {
            (ReasonKind::Sandbox, "resume with --sandbox workspace-write")
        }
        _ => (
            ReasonKind::Sandbox,
            "resume with --add-dir DIR for the folder that it needs",
        ),
    }
}

/// Refuses a command that is sure to need the network that it lacks. Its effects enter the ledger,
/// so that the run cannot end well without them.
pub fn command(host: &mut Host, analysis: &Analysis) -> Result<(), Halt> {
    if host.sandbox.has_network() {
        return Ok(());
    }
    // What a script holds may never run, so only the gate or a failure speaks of that.
    let direct = analysis.invoked.iter().filter(|invoked| invoked.direct);
    let mut barriers = direct.filter_map(|invoked| {
        let effect = invoked.effect.map(|at| &analysis.effects[at].intent);
        certain(host, network::need(host, invoked, effect)?)
    });
    let Some(barrier) = barriers.next() else {
        return Ok(());
    };
    let intents = analysis.invoked.iter().filter(|invoked| invoked.direct);
    let intents = intents.filter_map(|invoked| Some(&analysis.effects[invoked.effect?].intent));
    let by = host.objective().next_evidence();
    for intent in intents
        .filter(|intent| effect(host, intent).is_some())
        .collect::<Vec<_>>()
    {
        record_refused(host, intent, by)?;
    }
    Err(barrier.refuse(host))
}

/// Refuses a URL unless each address of its host is public, or allowed by the user.
pub fn addresses(host: &Host, url: &Url, all: impl Iterator<Item = IpAddr>) -> Result<(), Halt> {
    let allowed = &host.state().settings.options.allow_host;
    let judged = all.filter(|address| !allowed.iter().any(|it| it.covers(url, *address)));
    let name = &url[Position::BeforeHost..Position::AfterPort];
    match judged.map(Scope::of).find(|scope| *scope != Scope::Public) {
        Some(scope) => Err(Barrier::Address(name.into(), scope).refuse(host)),
        None => Ok(()),
    }
}

/// What is sure to keep this effect from happening.
pub fn effect(host: &Host, intent: &Intent) -> Option<Barrier> {
    let need = (!host.sandbox.has_network()).then(|| network::need_of_effect(intent))??;
    certain(host, need)
}

pub fn record_refused(host: &mut Host, intent: &Intent, by: EvidenceId) -> Result<()> {
    record_unrun(host, intent, by, Fate::Refused)
}

/// Enters an effect that was never dispatched.
pub fn record_unrun(host: &mut Host, intent: &Intent, by: EvidenceId, fate: Fate) -> Result<()> {
    let (effect, intent): (EffectId, _) = (host.objective().ledger.next_id(), intent.clone());
    host.observe(&[
        Fact::Intended {
            intent,
            by,
            lasting: false,
        },
        Fact::Settled {
            effect,
            fate,
            made: None,
        },
    ])
}

fn certain(host: &Host, need: Need) -> Option<Barrier> {
    match need {
        Need::Remote => Some(Barrier::Network),
        Need::Loopback(port) if !host.sandbox.opens(port) && !host.sandbox.has_own_loopback() => {
            Some(Barrier::Port(port))
        }
        _ => None,
    }
}

/// Types the result of a command that ran into the sandbox. `restored` is what had to be put back.
pub fn review(host: &Host, analysis: &Analysis, restored: Vec<PathBuf>, done: &mut Done) {
    let failed = matches!(done.outcome, Outcome::Exited(_));
    if !host.sandbox.confines() || !(failed || done.outcome == Outcome::Succeeded) {
        return;
    }
    let read_only = host.sandbox.mode == SandboxMode::ReadOnly;
    let edits = failed && read_only && analysis.footprint == Footprint::Edits;
    let written = written(host, analysis);
    let barrier = (restored
        .into_iter()
        .next()
        .map(|path| Barrier::Write(Some(path))))
    .or_else(|| paths::barrier(host, analysis, &written, failed))
    .or_else(|| (edits && written.is_empty()).then_some(Barrier::Write(None)))
    .or_else(|| unreached(host, analysis, failed));
    if let Some(barrier) = barrier {
        done.outcome = Outcome::Refused(barrier.refusal());
        let why = barrier.meet(host);
        done.text = format!("stopped by the sandbox: {why}\n{}", done.text);
    } else if failed
        && analysis
            .invoked
            .iter()
            .any(|it| ["sudo", "doas", "pkexec"].contains(&it.program()))
    {
        done.text +=
            "\n[host] sudo cannot work in the sandbox. Leave it out, and pass \"elevate\": true.";
    } else if let Some(store) = paths::missed_login(host, analysis).filter(|_| failed) {
        let store = store.display();
        done.text +=
            &format!("\n[host] {store} is hidden from commands without --allow-read {store}");
    }
}

fn unreached(host: &Host, analysis: &Analysis, failed: bool) -> Option<Barrier> {
    let invoked = analysis
        .invoked
        .iter()
        .filter(|_| !host.sandbox.has_network());
    invoked
        .filter(|it| failed || it.direct)
        .find_map(|invoked| {
            let effect = invoked.effect.map(|at| &analysis.effects[at].intent);
            match network::need(host, invoked, effect)? {
                Need::Loopback(port) => {
                    let theirs =
                        !host.sandbox.opens(port) && host.processes.only_the_user_serves(port);
                    // The command may have served that port itself, for a while.
                    let alone = || analysis.invoked.iter().all(|it| !it.detached);
                    (theirs && alone()).then_some(Barrier::Port(port))
                }
                // A script that fails has many other reasons to.
                _ => (failed && invoked.direct).then_some(Barrier::Network),
            }
        })
}
