//! What each key, command and finished run does to the session.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::SyncSender;

use tokio::task::JoinHandle;

use super::block::{ACCENT, BOLD, Block, DIM, PLAIN, brief, paint};
use super::choice::{Choice, Pressed};
use super::commands::{self, Command, Commands};
use super::conversation::{self, Conversation};
use super::editor::Editor;
use super::history::History;
use super::keys::{Key, Motion};
use super::link::{Link, Request};
use super::screen::{self, Frame, Screen};
use super::terminal::Terminal;
use crate::config::Grant;
use crate::error::{Error, Result};
use crate::journal::{Journal, Report, Status};
use crate::model::Audience;
use crate::surface::{Desk, Running};
use crate::text::{count, ends};

const GRANT_OPTIONS: [&str; 3] = ["No", "Yes, for this task", "Yes, for this session"];
/// A longer message is shown by its start.
const MOST_ECHOED: usize = 20;
const MOST_ECHOED_BYTES: usize = 3_000;

pub struct Session {
    pub terminal: Terminal,
    pub link: Link,
    pub work: Work,
    screen: Screen,
    editor: Editor,
    history: History,
    conversation: Conversation,
    commands: Arc<dyn Commands>,
    /// Sent while there was work in hand.
    queue: VecDeque<String>,
    choice: Option<(Choice, Subject)>,
    leaving: bool,
}

pub enum Work {
    None,
    Run(Running),
    Undo(JoinHandle<Result<String>>),
}

pub enum Done {
    Run(Box<Result<Report>>),
    Undo(Result<String>),
}

enum Subject {
    Grant(Grant),
    Confirmation(SyncSender<bool>),
}

impl Work {
    pub async fn done(&mut self) -> Done {
        match self {
            Self::None => std::future::pending().await,
            Self::Run(running) => Done::Run(Box::new(running.await)),
            Self::Undo(undoing) => {
                Done::Undo(undoing.await.unwrap_or_else(|it| Err(Error::failed(it))))
            }
        }
    }
}

impl Session {
    pub fn open(
        mut desk: Desk,
        newest: Option<Journal>,
        commands: Arc<dyn Commands>,
    ) -> Result<Self> {
        let (terminal, link) = (Terminal::open()?, Link::default());
        desk.audience = Audience(Arc::new(link.clone()));
        let place = format!(
            " {} in {}",
            env!("CARGO_PKG_VERSION"),
            desk.workspace.display()
        );
        link.view().aside([Block::led(
            "",
            paint(&BOLD, "omnius") + &paint(&DIM, &place),
        )]);
        let mut session = Self {
            terminal,
            link,
            work: Work::None,
            screen: Screen::default(),
            editor: Editor::default(),
            history: History::open(&desk.store.root),
            conversation: Conversation::new(desk),
            commands,
            queue: VecDeque::new(),
            choice: None,
            leaving: false,
        };
        if let Some(journal) = newest {
            session.recall(&journal);
        }
        Ok(session)
    }

    /// Shows where an earlier conversation stands, and goes on from it.
    fn recall(&mut self, journal: &Journal) {
        let state = journal.state();
        self.echo(&state.request.task);
        self.conversation.last = Some((journal.id.clone(), None));
        if let Some(report) = &state.stopped {
            self.link.view().conclude(report, None);
            self.conversation.record(report);
        }
    }

    fn is_busy(&self) -> bool {
        !matches!(self.work, Work::None)
    }

    pub fn goes_on(&self) -> bool {
        !self.leaving || self.is_busy()
    }

    /// Whether the screen changes with time alone.
    pub fn is_moving(&self) -> bool {
        self.is_busy() || self.choice.is_some()
    }

    pub fn has_lent_the_terminal(&self) -> bool {
        !self.terminal.is_taken()
    }

    pub fn draw(&mut self) {
        self.serve_the_run();
        if self.has_lent_the_terminal() {
            return self.screen.stamp(&self.link.view().clock());
        } else if self.terminal.has_keys() {
            return;
        }
        let footer = paint(&DIM, &self.footer());
        let mut view = self.link.view();
        let (transcript, mut live) = (view.take_transcript(), view.live(screen::live_width()));
        drop(view);
        live.extend(self.choice.iter().flat_map(|(choice, _)| choice.blocks()));
        live.extend(
            self.queue
                .iter()
                .map(|it| Block::Cut(brief(&DIM, &format!("↳ next: {it}")))),
        );
        self.screen.draw(Frame {
            transcript,
            live,
            editor: &self.editor,
            placeholder: match self.conversation.status() {
                Some(Status::NeedsInput) => "Type your answer",
                Some(status) if !status.is_final() => "Say how to go on, or /new",
                Some(_) => "",
                None => "Describe a task",
            },
            footer,
        });
    }

    fn footer(&self) -> String {
        let completions = commands::completions(self.editor.text());
        let keys = match (&self.choice, &self.work) {
            (Some((choice, _)), _) if choice.listens() => {
                return "↑ ↓ and Enter choose · Esc declines".into();
            }
            (Some(_), _) => return String::new(),
            _ if !completions.is_empty() => return completions.join("  "),
            (_, Work::Run(running)) if running.stop.is_cancelled() => "stopping",
            (_, Work::Run(_)) => "Esc stops",
            _ => "/help · Ctrl-D leaves",
        };
        let tokens = self.link.view().tokens() as usize;
        let parts = [
            Some(keys.into()),
            Some(self.conversation.permissions()),
            self.model(),
            (tokens > 0).then(|| count(tokens, "token")),
        ];
        Vec::from_iter(parts.into_iter().flatten()).join(" · ")
    }

    fn model(&self) -> Option<String> {
        self.link.view().model.clone().or(self.conversation.model())
    }

    /// Answers what the run's thread waits for, and takes back a terminal that it no longer needs.
    fn serve_the_run(&mut self) {
        if self.has_lent_the_terminal() && !self.link.view().awaits_password() {
            self.terminal.take_back();
            self.screen.start_afresh();
        }
        let stopping = matches!(&self.work, Work::Run(running) if running.stop.is_cancelled());
        match self.link.take_request() {
            Some(Request::Terminal(lent)) => {
                self.vacate();
                self.terminal.lend();
                let _ = lent.send(true);
            }
            Some(Request::Confirm(question, answer)) if !stopping => {
                let choice = Choice::new(question, &["No", "Yes"]);
                self.choice = Some((choice, Subject::Confirmation(answer)));
            }
            _ => {}
        }
    }

    fn vacate(&mut self) {
        let transcript = self.link.view().take_transcript();
        self.screen.vacate(&transcript);
    }

    pub fn redraw(&mut self) {
        self.screen.invalidate();
    }

    pub fn take_the_terminal_again(&mut self) {
        if self.terminal.is_taken() {
            self.terminal.take();
            self.redraw();
        }
    }

    pub fn press(&mut self, key: Key) {
        let pressed = match &mut self.choice {
            Some((choice, _)) => choice.press(key),
            None => Pressed::Other(key),
        };
        let done = match pressed {
            Pressed::Chose(option) => self.decide(option),
            Pressed::Nothing => Ok(()),
            Pressed::Other(key) => self.edit(key),
        };
        if let Err(error) = done {
            self.link.view().complain(&error);
        }
    }

    fn edit(&mut self, key: Key) -> Result<()> {
        match key {
            Key::Text(text) => self.editor.insert(&text)?,
            Key::Yank => self.editor.yank()?,
            Key::Move(motion) => self.editor.go(motion),
            Key::Delete(motion) => self.editor.delete(motion),
            Key::Up | Key::Down => self.browse(key == Key::Up),
            Key::Tab => {
                if let [only] = commands::completions(self.editor.text())[..] {
                    self.editor.set(&format!("{only} "));
                }
            }
            Key::Enter if self.leaving || self.editor.text().trim().is_empty() => {}
            Key::Enter => {
                let text = self.editor.take();
                let done = self.submit(&text);
                self.history.add(&text, || self.conversation.secrets());
                done?;
            }
            Key::Interrupt if !self.is_busy() => _ = self.editor.take(),
            Key::Escape | Key::Interrupt => self.stop(),
            Key::Leave if self.editor.text().is_empty() => self.leave(),
            Key::Leave => self.editor.delete(Motion::Right),
            Key::Suspend => {
                if self.terminal.is_taken() {
                    self.vacate();
                }
                self.terminal.suspend();
            }
            Key::Redraw => self.screen.clear(),
        }
        Ok(())
    }

    fn browse(&mut self, up: bool) {
        if self.editor.change_line(up) {
            return;
        }
        let entry = match up {
            true => self.history.older(self.editor.text()),
            false => self.history.newer(),
        };
        entry.iter().for_each(|entry| self.editor.set(entry));
    }

    fn submit(&mut self, text: &str) -> Result<()> {
        let command = Command::parse(text);
        let waits = match &command {
            Some(Ok((command, _))) => !command.only_looks(),
            other => other.is_none(),
        };
        if waits && self.is_busy() {
            self.queue.push_back(text.into());
            return Ok(());
        }
        self.echo(text.trim());
        match command.transpose()? {
            Some((command, argument)) => self.command(command, argument),
            None => self.send(text.trim()),
        }
    }

    fn echo(&self, text: &str) {
        let start = Vec::from_iter(text.lines().take(MOST_ECHOED)).join("\n");
        let mut blocks = Block::lines(
            &paint(&ACCENT, "› "),
            &BOLD,
            &ends(&start, MOST_ECHOED_BYTES),
        );
        if let more @ 1.. = text.lines().skip(MOST_ECHOED).count() {
            blocks.push(Block::led(
                "  ",
                paint(&DIM, &format!("… {}", count(more, "more line"))),
            ));
        }
        self.link.view().aside(blocks);
    }

    fn send(&mut self, message: &str) -> Result<()> {
        self.link
            .view()
            .begin("starting", !self.conversation.withholds_urls());
        let running = self.conversation.send(message, self.link.sink());
        self.work = Work::Run(running.inspect_err(|_| self.link.view().end())?);
        Ok(())
    }

    fn command(&mut self, command: Command, argument: &str) -> Result<()> {
        let say = |text: &str| Block::lines("", &PLAIN, text);
        let blocks = match command {
            Command::Help => commands::help(),
            Command::Discover => commands::page(&self.commands.discover(argument)?),
            Command::Show if argument.is_empty() => {
                return Err(Error::usage("/show takes an ID").hint("/discover finds one"));
            }
            Command::Show => commands::page(&self.commands.show(argument)?),
            Command::Model => {
                if !argument.is_empty() {
                    self.conversation.set_model(argument)?;
                    self.link.view().model = None;
                }
                say(&match self.model() {
                    Some(name) => format!("The model is {name}."),
                    None => "No model is named, so the first task picks one.".into(),
                })
            }
            Command::New => {
                self.conversation.restart();
                self.link.view().forget_refusals();
                say("This is a new conversation.")
            }
            Command::Undo => {
                let run = self.conversation.undoable.last().cloned();
                let run = run.ok_or(Error::usage("this conversation has no changes to undo"))?;
                let (commands, flags) = (Arc::clone(&self.commands), argument.to_owned());
                self.link.view().begin("putting the files back", false);
                self.work = Work::Undo(tokio::task::spawn_blocking(move || {
                    commands.undo(&run, &flags)
                }));
                return Ok(());
            }
        };
        self.link.view().aside(blocks);
        Ok(())
    }

    fn decide(&mut self, option: usize) -> Result<()> {
        let Some((choice, subject)) = self.choice.take() else {
            return Ok(());
        };
        self.link.view().aside(choice.answered(option));
        match subject {
            Subject::Confirmation(answer) => _ = answer.send(option > 0),
            Subject::Grant(_) if option == 0 => {}
            Subject::Grant(grant) => {
                let message =
                    format!("You now have {grant}. Go on from the step that was refused.");
                self.conversation
                    .allow(grant, option == GRANT_OPTIONS.len() - 1);
                self.link.view().forget_refusals();
                self.send(&message)?;
            }
        }
        Ok(())
    }

    pub fn finish(&mut self, done: Done) {
        self.work = Work::None;
        let went_well = match done {
            Done::Run(report) => (report.inspect_err(|_| self.conversation.record_error()))
                .map(|report| self.conclude(&report)),
            Done::Undo(said) => said.map(|said| {
                self.conversation.undoable.pop();
                self.conversation.undone = true;
                self.link.view().aside(Block::lines("", &PLAIN, &said));
                true
            }),
        };
        self.link.view().end();
        if let Err(error) = went_well.and_then(|well| self.send_what_waits(well && !self.leaving)) {
            self.link.view().complain(&error);
        }
        // What was written before a question or a failure was seen is no answer to it.
        if !self.is_busy() && !self.queue.is_empty() {
            self.queue
                .extend(Some(self.editor.take()).filter(|draft| !draft.is_empty()));
            self.editor
                .set(&Vec::from(std::mem::take(&mut self.queue)).join("\n"));
        }
    }

    /// Whether the task is over, with nothing to decide.
    fn conclude(&mut self, report: &Report) -> bool {
        self.conversation.record(report);
        let mut view = self.link.view();
        let refusal = view.refusal_behind(report);
        let offer = refusal.and_then(|grant| Some((conversation::question(&grant)?, grant)));
        view.conclude(report, offer.as_ref().map(|(_, grant)| grant));
        self.choice = offer.map(|(question, grant)| {
            (Choice::new(question, &GRANT_OPTIONS), Subject::Grant(grant))
        });
        report.status.is_final() && self.choice.is_none()
    }

    fn send_what_waits(&mut self, may: bool) -> Result<()> {
        while may
            && !self.is_busy()
            && let Some(text) = self.queue.pop_front()
        {
            self.submit(&text)?;
        }
        Ok(())
    }

    pub fn stop(&mut self) {
        if let Work::Run(running) = &self.work {
            running.stop.cancel();
            self.choice = None;
        }
    }

    /// The session ends once the work in hand has.
    pub fn leave(&mut self) {
        self.leaving = true;
        self.stop();
    }

    pub fn close(mut self) {
        self.serve_the_run();
        if let Some((id, status)) = &self.conversation.last {
            let command = match status {
                Some(Status::NeedsInput) => format!("omnius resume {id} \"<answer>\""),
                Some(status) if status.is_final() => "omnius --continue".into(),
                _ => format!("omnius resume {id}"),
            };
            self.link
                .view()
                .aside([Block::Whole(paint(&DIM, &format!("to go on: {command}")))]);
        }
        self.vacate();
    }
}
