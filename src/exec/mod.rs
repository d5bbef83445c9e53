//! Running commands: each in a session of its own, under the sandbox, with nothing left behind.

mod capture;
mod client;
mod custody;
mod elevate;
mod family;
pub mod gate;
mod job;
mod keeper;
mod loopback;
mod places;
mod platform;
mod policy;
mod sandbox;
pub mod shim;
mod sidecar;
mod tap;
mod temp;
mod vouchers;
mod worker;

use std::collections::HashSet;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use nix::unistd::Pid;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::capture::{Capture, Output};
pub use self::client::is_own_client;
use self::custody::Custody;
pub use self::elevate::Elevation;
pub use self::family::{Notice, is_running};
pub use self::job::{Exit, Job};
pub use self::places::credential_stores;
use self::platform::Process;
pub use self::policy::opens_more;
pub use self::sandbox::{Sandbox, Site, survey};
pub use self::sidecar::Sidecar;
pub use self::temp::TempFolder;
pub use self::vouchers::{Voucher, Vouchers};
pub use self::worker::Worker;
use crate::objective::ProcessId;
use crate::secrets::Secrets;

/// Nobody is there to page, edit or log in. Python must not cache bytecode: it takes an edit of the
/// same size within the same second for no edit, and would check the old code.
const UNATTENDED: [(&str, &str); 7] = [
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("PYTHONDONTWRITEBYTECODE", "1"),
];

pub struct Setup {
    pub run: String,
    pub workspace: PathBuf,
    pub sandbox: Arc<Sandbox>,
    pub temp: TempFolder,
    /// Where long output is kept.
    pub output: PathBuf,
    /// Variables that commands do not inherit.
    pub hidden: Vec<String>,
    pub secrets: Secrets,
}

pub struct Launch<'a> {
    /// Unique within the run.
    pub name: String,
    pub command: &'a str,
    pub variables: Vec<(&'static str, OsString)>,
    /// It may have to outlive omnius, so it does not die with it.
    pub lasting: bool,
    /// How many bytes of output to show.
    pub shown: usize,
}

/// A process that outlives its run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Survivor {
    #[serde(flatten)]
    pub id: ProcessId,
    pub command: String,
    pub log: Option<PathBuf>,
}

/// What must outlive the run: these processes, and the run's own listeners on these ports.
#[derive(Clone, Debug, Default)]
pub struct Spare {
    pub processes: Vec<ProcessId>,
    pub ports: Vec<u16>,
}

pub struct Processes {
    setup: Setup,
    shell: PathBuf,
    custody: Custody,
    /// The jobs that went on after their call returned.
    jobs: Vec<Job>,
    /// The group of the command that is being waited for.
    foreground: Option<Pid>,
}

impl Processes {
    pub fn new(setup: Setup) -> Self {
        Self {
            custody: Custody::begin(&setup.run),
            setup,
            shell: which("bash").unwrap_or("/bin/sh".into()),
            jobs: Vec::new(),
            foreground: None,
        }
    }

    /// Call it before each tool or check. A failure stops the run, which can resume.
    pub fn make_temp(&mut self) -> crate::error::Result<()> {
        self.setup.temp.make()
    }

    pub fn temp(&self) -> &Path {
        self.setup.temp.path()
    }

    /// Starts a command. Give the job to [`Self::release`] when done with waiting for it.
    pub fn spawn(&mut self, launch: &Launch) -> io::Result<Job> {
        self.spawn_with(launch, None)
    }

    /// With an `elevation` it runs as root, outside the sandbox.
    pub fn spawn_with(
        &mut self,
        launch: &Launch,
        elevation: Option<&Elevation>,
    ) -> io::Result<Job> {
        let confinement = self.setup.sandbox.prepare(self.custody.has_any())?;
        let confinement = confinement.filter(|_| elevation.is_none());
        let argv = match elevation {
            Some(elevation) => elevation.argv(&self.setup.workspace),
            None => {
                // A command that starts with a dash is still a command.
                let shell = [self.shell.clone().into(), "-c".into(), "--".into()];
                let wrapper = confinement.iter().flat_map(|it| it.wrapper());
                wrapper.cloned().chain(shell).collect()
            }
        };
        let mut process = tokio::process::Command::new(&argv[0]);
        process.args(&argv[1..]).arg(launch.command);
        process.stdin(elevation.map_or_else(Stdio::null, |_| Stdio::piped()));
        let prompts = elevation.is_some_and(|elevation| elevation.prompts);
        process.current_dir(&self.setup.workspace);
        for name in &self.setup.hidden {
            process.env_remove(name);
        }
        process.envs(UNATTENDED).env("TMPDIR", self.temp());
        process.envs(launch.variables.iter().cloned());
        let (lasting, stamp) = (launch.lasting, self.custody.stamp);
        let prepare = move || {
            if !prompts {
                nix::unistd::setsid()?;
            }
            platform::take_stamp(stamp);
            confinement.as_ref().map_or(Ok(()), |it| it.enter())?;
            if !lasting {
                platform::die_with_parent()?;
            }
            Ok(())
        };
        // SAFETY: `prepare` makes only system calls, and neither allocates nor locks.
        unsafe { process.pre_exec(prepare) };
        let log = self.setup.output.join(format!("{}.log", launch.name));
        let mark = format!("{}/{}", self.setup.run, launch.name);
        let capture = Capture::new(launch.shown, log, &self.setup.secrets);
        let job = Job::spawn(process, launch, mark, capture)?;
        self.custody.admit(job.pid());
        self.foreground = job.group();
        Ok(job)
    }

    /// Takes a job back, to keep if it goes on in the background. Gives the read-only paths
    /// that had to be put back.
    pub fn release(&mut self, mut job: Job) -> Vec<PathBuf> {
        self.foreground = None;
        if job.is_active() {
            self.jobs.push(job);
        }
        self.setup.sandbox.restore()
    }

    /// Whether this loopback port has a server of the user's, and none of the run's.
    pub fn only_the_user_serves(&self, port: u16) -> bool {
        let serves = |process: &Process| platform::listens(process.id.pid, port);
        platform::is_served(port) && !self.custody.all().iter().any(serves)
    }

    pub fn jobs(&mut self) -> &mut [Job] {
        &mut self.jobs
    }

    pub fn active_jobs(&mut self) -> usize {
        let active = self.jobs.iter_mut().map(Job::is_active);
        active.filter(|active| *active).count()
    }

    /// Whether anything runs in the background, or did until just now.
    pub fn tend(&mut self) -> bool {
        let running = self.jobs.iter_mut().filter_map(|job| match job.exit() {
            None => Some(job.pid()),
            Some(_) => None,
        });
        let running: HashSet<i32> = running.collect();
        self.custody.tend(&running) || !running.is_empty()
    }

    /// Ends what an earlier process of this run left when it was killed.
    pub async fn sweep(&self, spare: &Spare) {
        let spared = self.spared(spare);
        family::end(Notice::Term, &[], || self.doomed(&spared)).await;
    }

    /// Ends what is left of one job, even if an earlier process of this run started it.
    pub async fn sweep_job(&self, name: &str) {
        let mark = format!("{}/{name}", self.setup.run);
        family::end(Notice::Term, &[], || {
            family::find(|process| family::mark(process) == mark)
        })
        .await;
    }

    /// Ends every process of the run but those to spare, which it lists.
    pub async fn finish(&mut self, spare: &Spare, resumed: bool, notice: Notice) -> Vec<Survivor> {
        let is_idle = self.jobs.is_empty() && self.foreground.is_none();
        if !resumed && is_idle && !self.custody.has_any() {
            return Vec::new();
        }
        let spared = self.spared(spare);
        let kept: HashSet<i32> = spared.iter().map(|process| process.id.pid).collect();
        let (lasting, doomed): (Vec<Job>, Vec<Job>) = (self.jobs.drain(..))
            .partition(|job| job.members().iter().any(|p| kept.contains(&p.id.pid)));
        let groups = doomed.iter().filter_map(Job::group);
        let groups: Vec<Pid> = groups.chain(self.foreground.take()).collect();
        family::end(notice, &groups, || self.doomed(&spared)).await;
        self.setup.sandbox.note_end();
        for job in lasting {
            let _ = job.hand_over();
        }
        let listed = spared.iter().filter(|process| is_wanted(process, spare));
        listed.map(|process| self.survivor(process)).collect()
    }

    /// Removes the temporary folder. A run that may resume, or has survivors, keeps what is in it.
    pub fn clean_up(&self, keep_contents: bool) {
        self.setup.temp.remove(keep_contents);
    }

    /// The processes to spare, with the others of their jobs.
    fn spared(&self, spare: &Spare) -> Vec<Process> {
        if spare.processes.is_empty() {
            return Vec::new();
        }
        let own = self.custody.all();
        let wanted: Vec<&Process> = own.iter().filter(|p| is_wanted(p, spare)).collect();
        let marks: HashSet<String> = wanted.iter().map(|p| family::mark(p)).collect();
        let sessions: HashSet<i32> = wanted.iter().map(|p| p.session).collect();
        let same_job = |p: &Process| {
            let mark = family::mark(p);
            sessions.contains(&p.session) || (!mark.is_empty() && marks.contains(&mark))
        };
        own.iter().copied().filter(same_job).collect()
    }

    fn doomed(&self, spared: &[Process]) -> Vec<Process> {
        let mut own = self.custody.all();
        own.retain(|process| spared.iter().all(|kept| kept.session != process.session));
        own
    }

    fn survivor(&self, process: &Process) -> Survivor {
        let mark = family::mark(process);
        let name = mark.rsplit('/').next().unwrap_or_default();
        let log = self.setup.output.join(format!("{name}.log"));
        Survivor {
            id: process.id,
            command: platform::arguments(process.id.pid).join(" "),
            log: log.exists().then_some(log),
        }
    }
}

fn is_wanted(process: &Process, spare: &Spare) -> bool {
    spare.processes.contains(&process.id)
        || (spare.ports.iter()).any(|port| platform::listens(process.id.pid, *port))
}

/// The program of this name on the `PATH`.
pub fn which(name: &str) -> Option<PathBuf> {
    find_in(&std::env::var_os("PATH")?, name)
}

fn find_in(path: &std::ffi::OsStr, name: &str) -> Option<PathBuf> {
    use nix::unistd::{AccessFlags, access};
    (std::env::split_paths(path).map(|folder| folder.join(name)))
        .find(|file| access(file, AccessFlags::X_OK).is_ok() && file.is_file())
}
