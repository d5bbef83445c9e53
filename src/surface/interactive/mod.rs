//! The interactive session. This thread only reads keys and draws; each run has a thread of its own.

mod block;
mod call;
mod choice;
mod closing;
mod commands;
mod conversation;
mod diff;
mod editor;
mod hearing;
mod history;
mod keys;
mod link;
mod markdown;
mod screen;
mod session;
mod terminal;
mod view;

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

pub use self::commands::Commands;
use self::session::Session;
use self::terminal::Input;
pub use self::terminal::Terminal;
use super::{Desk, Signal, Signals};
use crate::error::Result;
use crate::journal::Journal;

/// Text that streams is drawn no more often than this.
const FRAME: Duration = Duration::from_millis(16);

/// Runs until the person leaves or a signal comes, which it gives. The first message follows `newest` up.
pub async fn run(
    desk: Desk,
    newest: Option<Journal>,
    commands: Arc<dyn Commands>,
) -> Result<Option<Signal>> {
    let mut signals = Signals::listen()?;
    let mut session = Session::open(desk, newest, commands)?;
    let (link, mut ended_by) = (session.link.clone(), None);
    while session.goes_on() {
        session.draw();
        let (ticks, listens) = (session.is_moving(), ended_by.is_none());
        tokio::select! {
            biased;
            signal = signals.next() => match signal {
                // Ctrl-C is a signal only while a prompt for a password has the terminal.
                Signal::Interrupt if session.has_lent_the_terminal() => session.stop(),
                signal => {
                    ended_by = Some(signal);
                    session.leave();
                }
            },
            input = session.terminal.next(), if listens => match input {
                Input::Key(key) => session.press(key),
                Input::Resized => session.redraw(),
                Input::Continued => session.take_the_terminal_again(),
                Input::Closed => {
                    ended_by = Some(Signal::HangUp);
                    session.leave();
                }
            },
            done = session.work.done() => session.finish(done),
            () = async { link.changed().await; sleep(FRAME).await } => {}
            () = sleep(view::TICK), if ticks => {}
        }
    }
    session.close();
    Ok(ended_by)
}
