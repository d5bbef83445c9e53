//! A run's events on stderr: plain lines for a log, with one live line below them on a terminal.

use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::cli::{out, waiting};
use crate::event::Event;
use crate::model::Audience;
use crate::objective::{Outcome, Rung};
use crate::surface::summary::describe_call;
use crate::text::one_line;

const WIDTH: usize = 160;

pub struct Progress {
    quiet: bool,
    live: Option<ProgressBar>,
}

impl Progress {
    pub fn new(quiet: bool) -> Self {
        let template = "{spinner} {elapsed} {prefix:.dim}{wide_msg}";
        let style = || ProgressStyle::with_template(template).expect("the template is valid");
        let live = (!quiet && std::io::stderr().is_terminal())
            .then(|| ProgressBar::new_spinner().with_style(style()));
        Self { quiet, live }
    }

    pub fn show(&self, event: Event) {
        if let Some(live) = &self.live {
            update(live, event);
        }
        match event {
            Event::Warning { text } => self.print(&format!("warning: {text}")),
            Event::Elevating { command } => self.print(&format!("running as root: {command}")),
            // A model that nobody named is worth a line even to a quiet caller.
            Event::Model {
                name,
                because: Some(because),
            } => self.print(&format!("using {name}, because {because}")),
            _ if self.quiet => {}
            _ => line(event).iter().for_each(|line| self.print(line)),
        }
    }

    /// Something about the run that a quiet caller needs too.
    pub fn notice(&self, text: &str) {
        self.print(text);
    }

    pub fn audience(&self) -> Audience {
        waiting::during_run(self.quiet, self.live.clone())
    }

    pub fn clear(&self) {
        self.live.iter().for_each(ProgressBar::finish_and_clear);
    }

    fn print(&self, text: &str) {
        match &self.live {
            Some(live) if !live.message().is_empty() => live.suspend(|| out::note(text)),
            _ => out::note(text),
        }
    }
}

fn update(live: &ProgressBar, event: Event) {
    let doing = match event {
        Event::Started { .. } => {
            live.enable_steady_tick(Duration::from_millis(100));
            "starting".into()
        }
        // The live line would write over a prompt for a password.
        Event::Elevating { .. } => {
            live.set_draw_target(ProgressDrawTarget::hidden());
            let _ = console::Term::stderr().clear_line();
            return;
        }
        Event::CallResult { .. } if live.is_hidden() => {
            return live.set_draw_target(ProgressDrawTarget::stderr());
        }
        Event::Reply { tokens, .. } => return live.set_prefix(format!("{tokens} tokens · ")),
        Event::Turn { turn } => format!("turn {turn}: the model is thinking"),
        Event::Call {
            tool, arguments, ..
        } => describe_call(tool, arguments),
        Event::Check { description, .. } => format!("checking {}", one_line(description, WIDTH)),
        _ => return,
    };
    live.set_message(doing);
}

/// The event's line in a log, if it has one.
fn line(event: Event) -> Option<String> {
    Some(match event {
        Event::Started { run_id, resumed } => {
            format!("run {run_id}{}", if resumed { ", resumed" } else { "" })
        }
        Event::Model { name, .. } => format!("using {name}"),
        Event::Notice { text } | Event::Warning { text } => text.into(),
        Event::Compacted {
            from_tokens,
            to_tokens,
            ..
        } => format!("shortened the conversation from about {from_tokens} tokens to {to_tokens}"),
        Event::Retry { wait_ms, cause, .. } => {
            format!("trying again in {:.1} s: {cause}", wait_ms as f64 / 1e3)
        }
        Event::Reply { text, calls, .. } if calls > 0 && !text.is_empty() => {
            format!("  {}", one_line(text, WIDTH))
        }
        Event::Call {
            id,
            tool,
            arguments,
        } => format!("{id} {}", describe_call(tool, arguments)),
        Event::CallResult { id, outcome, text } if outcome != Outcome::Succeeded => {
            format!("{id} → {}", one_line(text, WIDTH))
        }
        Event::AgentReply { agent, text, .. } if !text.is_empty() => {
            one_line(&format!("sub-agent {agent}: {text}"), WIDTH)
        }
        Event::AgentResult { agent, text, .. } => format!("{agent} → {}", one_line(text, WIDTH)),
        Event::Effect {
            id,
            kind,
            target,
            state,
        } => format!("{id} {kind} {}: {state}", one_line(target, WIDTH)),
        Event::CheckResult {
            criterion,
            description,
            outcome,
            ..
        } => format!("{criterion} {}: {outcome}", one_line(description, WIDTH)),
        Event::NoDelta { rung } => match rung {
            Rung::Scrutiny => "no progress: the model is told to look again".into(),
            _ => "no progress: a different action is required".into(),
        },
        _ => return None,
    })
}
