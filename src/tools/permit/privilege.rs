//! A need for privilege: an explicit `elevate`, or the host's own EACCES or EPERM. Never output.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use super::Barrier;
use crate::config::SandboxMode;
use crate::event::{Event, Sink};
use crate::exec::Elevation;
use crate::objective::{Outcome, Refusal};
use crate::text::one_line;
use crate::tools::Host;
use crate::tools::done::{Done, Halt};

const GRANT_POLL: Duration = Duration::from_millis(20);

/// The way to run a command that asks to be elevated.
pub fn elevate(host: &Host, command: &str, background: bool) -> Result<Elevation, Halt> {
    if !host.state().settings.options.allow_elevation {
        return Err(Barrier::Privilege("the command asks for it".into()).refuse(host));
    } else if host.sandbox.mode == SandboxMode::ReadOnly {
        return Err(Barrier::Write(None).refuse(host));
    } else if background {
        return Err(Done::void("not run: an elevated command cannot go to the background").into());
    }
    let found = Elevation::find(host.processes.temp());
    let elevation = found.map_err(|cause| not_granted(&cause.to_string()))?;
    let command = one_line(command, 2_000);
    host.emit(Event::Elevating {
        command: &host.secrets.redact(&command),
    });
    Ok(elevation)
}

/// Reports the grant, after which nothing asks on the terminal.
pub async fn watch(elevation: Option<&Elevation>, events: Sink) -> Infallible {
    if let Some(elevation) = elevation {
        while !elevation.was_granted() {
            tokio::time::sleep(GRANT_POLL).await;
        }
        events(Event::Elevated);
    }
    std::future::pending().await
}

pub fn not_granted(why: &str) -> Done {
    let text = format!("the privilege was not granted, so the command did not run: {why}");
    Done::new(Outcome::Refused(Refusal::Privilege), text)
}

/// The result of a file tool whose own system call failed.
pub fn failure(host: &Host, what: &str, cause: &io::Error) -> Halt {
    match cause.kind() {
        io::ErrorKind::PermissionDenied => {
            Barrier::Privilege(format!("{what}: {cause}")).refuse(host)
        }
        _ => Halt::of_io(what, cause),
    }
}
