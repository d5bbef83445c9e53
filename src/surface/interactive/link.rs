//! What a run's thread holds of the session: the view that it fills in, and a way to ask for the terminal.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Mutex, MutexGuard};

use indicatif::DecimalBytes;
use tokio::sync::Notify;

use super::block::DIM;
use super::terminal;
use super::view::View;
use crate::event::{Event, Sink};
use crate::model::{Console, Meter};
use crate::sync::lock;

/// The run waits until it is answered or dropped.
pub enum Request {
    /// A password may be asked for.
    Terminal(SyncSender<bool>),
    Confirm(String, SyncSender<bool>),
}

#[derive(Clone, Default)]
pub struct Link(Arc<Shared>);

#[derive(Default)]
struct Shared {
    view: Mutex<View>,
    request: Mutex<Option<Request>>,
    changed: Notify,
}

impl Link {
    pub fn view(&self) -> MutexGuard<'_, View> {
        lock(&self.0.view)
    }

    pub async fn changed(&self) {
        self.0.changed.notified().await;
    }

    pub fn take_request(&self) -> Option<Request> {
        lock(&self.0.request).take()
    }

    pub fn sink(&self) -> Sink {
        let link = self.clone();
        Arc::new(move |event| {
            link.view().take(event, terminal::size().0);
            match event {
                Event::Elevating { .. } => _ = link.ask(Request::Terminal),
                // Whatever else changes is drawn at the next tick.
                Event::Elevated | Event::Delta { .. } => link.0.changed.notify_one(),
                _ => {}
            }
        })
    }

    fn ask(&self, request: impl FnOnce(SyncSender<bool>) -> Request) -> bool {
        let (sender, answer) = sync_channel(1);
        *lock(&self.0.request) = Some(request(sender));
        self.0.changed.notify_one();
        answer.recv().unwrap_or(false)
    }
}

impl Console for Link {
    fn note(&self, text: &str) {
        self.view().note(&DIM, text);
    }

    fn begin(&self, what: &str, total: u64) -> Meter {
        let (link, total) = (self.clone(), DecimalBytes(total));
        self.note(&format!("{what} ({total})"));
        Box::new(move |done| {
            link.view()
                .set_doing(format!("{} of {total}", DecimalBytes(done)))
        })
    }

    fn is_attended(&self) -> bool {
        true
    }

    fn confirm(&self, question: &str) -> bool {
        self.ask(|answer| Request::Confirm(question.into(), answer))
    }
}
