//! The runs of one conversation, each following the last, and what the person has allowed them.

use std::path::Path;

use crate::agent::Origin;
use crate::config::{Grant, ModelOptions, SandboxMode};
use crate::error::{Error, Result};
use crate::event::Sink;
use crate::exec::Notice;
use crate::journal::{Journal, Report, RunId, Status};
use crate::model;
use crate::secrets::Secrets;
use crate::surface::{self, Desk, Prepared, Running, Task};

pub struct Conversation {
    desk: Desk,
    /// The newest run, and how it stopped if that is known.
    pub last: Option<(RunId, Option<Status>)>,
    /// The run that was last begun, which may have failed before it had a journal.
    begun: Option<RunId>,
    /// The runs that have files to put back, oldest first.
    pub undoable: Vec<RunId>,
    /// Allowed until the task is finished.
    grants: Vec<Grant>,
    /// The model has yet to hear that its changes were put back.
    pub undone: bool,
}

impl Conversation {
    pub fn new(desk: Desk) -> Self {
        Self {
            desk,
            last: None,
            begun: None,
            undoable: Vec::new(),
            grants: Vec::new(),
            undone: false,
        }
    }

    /// Forgets the conversation, and keeps the session's settings.
    pub fn restart(&mut self) {
        *self = Self::new(self.desk.clone());
    }

    pub fn send(&mut self, message: &str, events: Sink) -> Result<Running> {
        let mut text = message.to_owned();
        if self.undone {
            text += "\n\n[host] The user has undone your latest changes to the files.";
        }
        let open = |(id, _): &(RunId, _)| Journal::open(&self.desk.store.find(id.as_str())?);
        let task = Task {
            text,
            follows: self.last.as_ref().map(open).transpose()?,
            ..Task::default()
        };
        let Prepared::Order(mut order) = self.desk().begin(task, events)? else {
            return Err(Error::failed("the run still waits for an answer"));
        };
        order.on_stop = Notice::Brief;
        if let Origin::New { id, .. } = &order.origin {
            self.begun = Some(id.clone());
        }
        self.undone = false;
        surface::spawn(*order)
    }

    pub fn record(&mut self, report: &Report) {
        let id = &report.run_id;
        (self.last, self.begun) = (Some((id.clone(), Some(report.status))), None);
        if !report.changed_files.is_empty() && self.undoable.last() != Some(id) {
            self.undoable.push(id.clone());
        }
        if report.status.is_final() {
            self.grants.clear();
        }
    }

    /// A run that ends in an error may have acted first, and its ledger must not be left behind.
    pub fn record_error(&mut self) {
        let begun = self.begun.take();
        if let Some(id) = begun.filter(|id| self.desk.store.find(id.as_str()).is_ok()) {
            self.last = Some((id, Some(Status::Failed)));
        }
    }

    pub fn status(&self) -> Option<Status> {
        self.last.as_ref()?.1
    }

    pub fn allow(&mut self, grant: Grant, for_the_session: bool) {
        match for_the_session {
            true => grant.add_to(&mut self.desk.options, &self.desk.config.run),
            false => self.grants.push(grant),
        }
    }

    /// The desk for the next message.
    fn desk(&self) -> Desk {
        let mut desk = self.desk.clone();
        for grant in &self.grants {
            grant.add_to(&mut desk.options, &self.desk.config.run);
        }
        desk
    }

    pub fn model(&self) -> Option<String> {
        self.desk.settings().model.model
    }

    pub fn set_model(&mut self, name: &str) -> Result<()> {
        model::check_name(name, &self.model_settings())?;
        let named = ModelOptions {
            model: Some(name.into()),
            ..ModelOptions::default()
        };
        self.desk.model = named.over(self.desk.model.clone());
        Ok(())
    }

    fn model_settings(&self) -> model::Settings {
        (&self.desk.settings().model).into()
    }

    pub fn secrets(&self) -> Secrets {
        let settings = self.model_settings();
        let secrets = Secrets::around(
            &self.desk.workspace,
            &Vec::from_iter(settings.key_variables()),
        );
        secrets.search(&self.desk.workspace);
        secrets
    }

    pub fn withholds_urls(&self) -> bool {
        self.desk.settings().options.strict_urls
    }

    /// What tools may do, in a few words.
    pub fn permissions(&self) -> String {
        let options = self.desk().settings().options;
        let sandbox = match options.sandbox.unwrap_or_default() {
            SandboxMode::ReadOnly => "read-only",
            SandboxMode::WorkspaceWrite => "workspace-write",
            SandboxMode::None => "no sandbox",
        };
        let more = [
            (!options.add_dir.is_empty(), "more folders"),
            (!options.allow_read.is_empty(), "credentials"),
            (options.network, "network"),
            (!options.allow_port.is_empty(), "ports"),
            (!options.allow_host.is_empty(), "private hosts"),
            (options.allow_elevation, "root"),
        ];
        let more = more.into_iter().filter_map(|(on, name)| on.then_some(name));
        Vec::from_iter([sandbox].into_iter().chain(more)).join(" + ")
    }
}

/// How to ask for a grant, unless it is too wide to give with two keys.
pub fn question(grant: &Grant) -> Option<String> {
    let holds_home = |path: &Path| {
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
        path.parent().is_none() || home.is_some_and(|home| home.starts_with(path))
    };
    let what = match grant {
        Grant::Write(folder) if holds_home(folder) => return None,
        Grant::WorkspaceWrite => "write to the workspace".into(),
        Grant::Write(folder) => format!("write to {}", folder.display()),
        Grant::Read(path) => format!("read the credentials in {}", path.display()),
        Grant::Network => "use the network".into(),
        Grant::Port(port) => format!("reach your server on port {port}"),
        Grant::Host(host) => format!("fetch from {host}, which is not public"),
        Grant::Elevation => "run commands as root, outside the sandbox".into(),
    };
    Some(format!("Let the agent {what}?"))
}
