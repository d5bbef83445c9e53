//! A run's sandbox. Nothing is built until a tool or a check first needs it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use tokio::task::JoinSet;

use super::keeper::Keeper;
use super::loopback;
use super::platform::{self, Confinement};
use super::policy::{Grants, Policy, Terms};
use super::temp::TempFolder;
use super::vouchers::Vouchers;
use crate::config::{RunOptions, SandboxMode};
use crate::error::{Error, Result, os_code, shortage};
use crate::sync::lock;

const DISPOSABLE: &str = "pass --sandbox none where the machine or container is disposable";

/// Where a run works, by real paths.
pub struct Site<'a> {
    pub workspace: &'a Path,
    pub temp: &'a mut TempFolder,
    pub state: &'a Path,
    /// The run's own folder within the state.
    pub output: PathBuf,
    /// A process that an earlier cycle left running, whose loopback this one shares.
    pub survivor: Option<i32>,
}

pub struct Sandbox {
    pub mode: SandboxMode,
    terms: Terms,
    /// Where to put what a command left in a read-only place.
    aside: PathBuf,
    survivor: Option<i32>,
    warn: Box<dyn Fn(&str) + Send + Sync>,
    policy: OnceLock<Policy>,
    built: OnceLock<io::Result<Built>>,
}

struct Built {
    confinement: Arc<Confinement>,
    keeper: Mutex<Keeper>,
    /// They end with the run.
    _forwarders: JoinSet<()>,
}

/// What a confined run gets on this machine.
pub fn survey() -> Result<Option<String>> {
    require_confinement()?;
    let policy = Policy::default();
    let confinement = Confinement::new(&policy, None).map_err(unconfined)?;
    Ok(confinement.shortfall().map(String::from))
}

impl Sandbox {
    pub fn new(
        site: Site,
        options: &RunOptions,
        warn: impl Fn(&str) + Send + Sync + 'static,
    ) -> Result<Self> {
        let mode = options.sandbox.unwrap_or_default();
        let sandbox = Self {
            mode,
            terms: Terms {
                mode,
                workspace: site.workspace.into(),
                temp: site.temp.path().into(),
                state: site.state.into(),
                own_state: options.secluded.then(|| site.output.clone()),
                grants: Grants::of(site.workspace, options)?,
                network: options.network,
                ports: options.allow_port.clone(),
            },
            aside: site.output.join("set-aside"),
            survivor: site.survivor,
            warn: Box::new(warn),
            policy: OnceLock::new(),
            built: OnceLock::new(),
        };
        if sandbox.confines() {
            require_confinement()?;
            // Whether the journals can be sealed must be known before there is one.
            let writes_here = mode == SandboxMode::WorkspaceWrite;
            if (writes_here && site.state.starts_with(site.workspace))
                || sandbox.terms.grants.opens(site.state)
            {
                site.temp.make()?;
                let hint = format!("set OMNIUS_STATE_DIR to a folder elsewhere, or {DISPOSABLE}");
                (sandbox.built()).map_err(|cause| Error::usage(cause).hint(hint))?;
            }
        }
        Ok(sandbox)
    }

    pub fn confines(&self) -> bool {
        self.mode != SandboxMode::None
    }

    /// Whether this real path may be written.
    pub fn allows(&self, path: &Path) -> bool {
        !self.confines() || self.policy().allows(path)
    }

    /// Whether this real path is in a credential store that has not been granted.
    pub fn hides(&self, path: &Path) -> bool {
        self.confines() && self.policy().hides(path)
    }

    /// The credential stores that a walk from this real path would come to.
    pub fn hidden_below(&self, folder: &Path) -> Vec<PathBuf> {
        let stores = self.confines().then(|| &self.policy().hidden);
        let below = stores
            .into_iter()
            .flatten()
            .filter(|it| it.starts_with(folder));
        below.cloned().collect()
    }

    /// The read-only place within the writable ones that holds this real path.
    pub fn guard_of(&self, path: &Path) -> Option<&Path> {
        let guarded = self.confines().then(|| &self.policy().guarded)?;
        guarded
            .iter()
            .map(PathBuf::as_path)
            .find(|place| path.starts_with(place))
    }

    pub fn has_network(&self) -> bool {
        !self.confines() || self.terms.network
    }

    /// Whether this loopback port is the user's to tools.
    pub fn opens(&self, port: u16) -> bool {
        self.has_network() || self.terms.ports.contains(&port)
    }

    /// Whether tools without the network have a loopback of their own.
    pub fn has_own_loopback(&self) -> bool {
        self.own_loopback().is_some()
    }

    pub(super) fn own_loopback(&self) -> Option<&Confinement> {
        let built = self.built().ok().flatten()?;
        Some(&*built.confinement).filter(|it| it.has_own_loopback())
    }

    /// What confines the command that is about to start. While others are `running`, a change to a
    /// guarded path may be theirs.
    pub(super) fn prepare(&self, running: bool) -> io::Result<Option<Arc<Confinement>>> {
        let Some(built) = self.built()? else {
            return Ok(None);
        };
        built.keeper().note(running);
        Ok(Some(Arc::clone(&built.confinement)))
    }

    /// Puts back the guarded paths that the system could not keep commands from, and lists them.
    pub(super) fn restore(&self) -> Vec<PathBuf> {
        let built = self.built.get().and_then(|built| built.as_ref().ok());
        let restored = built.map_or_else(Vec::new, |built| built.keeper().restore(&self.aside));
        for (path, outcome) in &restored {
            let (path, aside) = (path.display(), self.aside.display());
            (self.warn)(&match outcome {
                Ok(()) => format!(
                    "put back {path}, which is read-only to commands; what was there is in {aside}"
                ),
                Err(cause) => {
                    format!("a command changed {path}, and it cannot be put back: {cause}")
                }
            });
        }
        restored.into_iter().map(|(path, _)| path).collect()
    }

    /// The run's processes have been ended, perhaps in the middle of a command.
    pub(super) fn note_end(&self) {
        if let Some(Ok(built)) = self.built.get() {
            built.keeper().note(true);
            self.restore();
        }
    }

    fn policy(&self) -> &Policy {
        self.policy.get_or_init(|| Policy::of(&self.terms))
    }

    fn built(&self) -> io::Result<Option<&Built>> {
        let built = self
            .confines()
            .then(|| self.built.get_or_init(|| self.build()).as_ref());
        built
            .transpose()
            .map_err(|cause| match shortage(cause).and(os_code(cause)) {
                Some(code) => io::Error::from_raw_os_error(code),
                None => io::Error::other(cause.to_string()),
            })
    }

    fn build(&self) -> io::Result<Built> {
        let policy = self.policy();
        // A run in a folder above this one can do that.
        if policy.workspace.canonicalize()? != policy.workspace {
            return Err(io::Error::other("a link has taken the workspace's place"));
        }
        let confinement = Arc::new(Confinement::new(policy, self.survivor)?);
        if let Some(state) = policy.sealed.first().filter(|_| !confinement.subtracts()) {
            return Err(io::Error::other(format!(
                "commands could write to the state folder {}, since this system denies namespaces",
                state.display()
            )));
        }
        confinement.shortfall().into_iter().for_each(&self.warn);
        let protected = |path: &Path| confinement.protects(path);
        let vouchers = Vouchers::of(&self.terms.state, &self.terms.workspace);
        Ok(Built {
            keeper: Mutex::new(Keeper::new(&policy.guarded, protected, vouchers)),
            _forwarders: loopback::forward(&confinement, &policy.ports)?,
            confinement,
        })
    }
}

impl Built {
    fn keeper(&self) -> MutexGuard<'_, Keeper> {
        lock(&self.keeper)
    }
}

fn require_confinement() -> Result<()> {
    platform::can_confine().map_err(unconfined)
}

fn unconfined(cause: io::Error) -> Error {
    Error::usage(format!("cannot confine what commands write: {cause}")).hint(DISPOSABLE)
}
