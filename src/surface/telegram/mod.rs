//! The Telegram bot: messages become runs, and their results become replies.
//!
//! One task owns the ledger. It changes it, saves it, and only then lets a poll confirm an update,
//! a run start or a reply go out. So a crash at any point leaves a ledger that knows of each.

mod api;
mod conversation;
mod inbox;
mod job;
mod layout;
mod ledger;
mod outbox;
mod poll;
mod words;

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use self::api::{Api, Failure, Me, Update};
pub use self::inbox::Allowlist;
use self::inbox::{Incoming, Wish};
use self::ledger::{Conversation, Ledger, LedgerFile, Letter, Seat};
use super::Desk;
use crate::error::Result;
use crate::journal::{Report, now};
use crate::secrets::Secrets;
use crate::text::one_line;

/// Telegram shows that a bot is typing for five seconds.
const TYPING: Duration = Duration::from_millis(4_500);
/// How long a stop waits for the replies in flight.
const GRACE: Duration = Duration::from_secs(5);
/// How many strangers are remembered, so that each is named once.
const MOST_STRANGERS: usize = 1_000;

/// Takes a line for the operator.
pub type Log = fn(&str);

pub struct Setup {
    pub desk: Desk,
    pub allowlist: Allowlist,
    pub api_url: String,
    pub max_runs: usize,
    pub log: Log,
}

type Working<'a> = LocalBoxFuture<'a, (Seat, Result<Report>)>;
type Sending<'a> = LocalBoxFuture<'a, (i64, Option<Failure>)>;

struct Bot<'a> {
    setup: &'a Setup,
    api: &'a Api,
    me: Me,
    ledger: Ledger,
    secrets: Secrets,
    strangers: HashSet<Seat>,
    closing: CancellationToken,
    /// What stops each of the `runs`.
    live: HashMap<Seat, CancellationToken>,
    runs: FuturesUnordered<Working<'a>>,
    sends: FuturesUnordered<Sending<'a>>,
}

/// Serves until `stop` is ready. The runs that it interrupts go on at the next start.
pub async fn serve(setup: Setup, stop: impl Future<Output = ()>) -> Result<()> {
    setup.allowlist.check()?;
    let (api, log) = (Api::new(&setup.api_url)?, setup.log);
    let (mut file, mut ledger) = LedgerFile::open(&setup.desk.store, api.bot)?;
    let mut stop = std::pin::pin!(stop);
    let ready = async {
        job::check(&setup.desk).await?;
        poll::me(&api, log).await
    };
    let me = tokio::select! {
        me = ready => me?,
        () = &mut stop => return Ok(()),
    };
    log(&format!("listening as @{}", one_line(&me.username, 64)));
    ledger.lose_flights(now()).iter().for_each(|it| log(it));
    let is_heard = |seat| setup.allowlist.lacks(seat).is_none();
    ledger.conversations.retain(|it| is_heard(it.seat));
    ledger.outbox.retain(|it| is_heard(it.seat));
    let mut bot = Bot {
        setup: &setup,
        api: &api,
        me,
        ledger,
        secrets: Secrets::around(&setup.desk.workspace, &[]),
        strangers: HashSet::new(),
        closing: CancellationToken::new(),
        live: HashMap::new(),
        runs: FuturesUnordered::new(),
        sends: FuturesUnordered::new(),
    };
    let served = tokio::select! {
        Err(error) = bot.serve(&mut file) => Err(error),
        () = stop => Ok(()),
    };
    served.and(bot.close(&mut file).await)
}

impl<'a> Bot<'a> {
    async fn serve(&mut self, file: &mut LedgerFile) -> Result<Infallible> {
        let (api, log) = (self.api, self.setup.log);
        // What was written while the bot was down may cancel what it was doing, so that comes first.
        let backlog = poll::updates(api, None, Duration::ZERO, log).await?;
        let mut polling = Box::pin(poll::updates(api, self.take(backlog), poll::WAIT, log));
        loop {
            let (runs, sends) = (self.due_runs(), self.due_sends());
            file.save(&self.ledger)?;
            self.runs.extend(runs);
            self.sends.extend(sends);
            self.stop_fenced_runs();
            let pause = self.ledger.pauses.values().min();
            let pause = pause.map(|until| Duration::from_millis(until.saturating_sub(now())));
            tokio::select! {
                updates = &mut polling => {
                    polling.set(poll::updates(api, self.take(updates?), poll::WAIT, log));
                }
                Some((seat, outcome)) = self.runs.next() => self.conclude(seat, &outcome),
                Some(sent) = self.sends.next() => self.land(sent),
                () = sleep(pause.unwrap_or_default()), if pause.is_some() => {}
            }
        }
    }

    /// Each job stays in the ledger, and finds its run's result in the journal at the next start.
    async fn close(&mut self, file: &mut LedgerFile) -> Result<()> {
        self.closing.cancel();
        let has_sends = !self.sends.is_empty();
        let landings = async {
            while let Some(sent) = self.sends.next().await {
                self.land(sent);
            }
        };
        let _ = timeout(GRACE, landings).await;
        while self.runs.next().await.is_some() {}
        // After a save that failed, the ledger may mark replies that never went out.
        match has_sends {
            true => file.save(&self.ledger),
            false => Ok(()),
        }
    }

    /// Gives the offset that confirms the updates. An offset is never kept for longer, since after
    /// a quiet week it could lie beyond the next update, and confirm that unseen.
    fn take(&mut self, updates: Vec<Update>) -> Option<i64> {
        for update in &updates {
            if self.ledger.take(update.update_id)
                && let Some(incoming) = inbox::read(&update.message, &self.me)
                && self.admits(&incoming)
            {
                self.hear(incoming);
            }
        }
        updates.last().map(|it| it.update_id.saturating_add(1))
    }

    fn admits(&mut self, Incoming { seat, name, .. }: &Incoming) -> bool {
        let Some(flags) = self.setup.allowlist.lacks(*seat) else {
            return true;
        };
        if self.strangers.len() >= MOST_STRANGERS {
            self.strangers.clear();
        }
        if self.strangers.insert(*seat) {
            let name = one_line(name, 40);
            (self.setup.log)(&format!("ignoring {seat} ({name:?}); to allow: {flags}"));
        }
        false
    }

    fn hear(&mut self, mut incoming: Incoming) {
        if let Wish::Say(text) | Wish::Remark(text) | Wish::New(text) = &mut incoming.wish {
            self.secrets.hide(text);
        }
        let (seat, message) = (incoming.seat, incoming.message);
        if let Some(notice) = self.ledger.hear(seat, message, incoming.wish) {
            self.ledger.post(Letter::new(seat, message, notice, now()));
        }
    }

    /// The oldest work that there is room for.
    fn due_runs(&mut self) -> Vec<Working<'a>> {
        let mut due = Vec::new();
        let (api, desk, log) = (self.api, &self.setup.desk, self.setup.log);
        let most = self.setup.max_runs;
        for conversation in &mut self.ledger.conversations {
            let (seat, live) = (conversation.seat, &mut self.live);
            let neighbours = live.keys().filter(|it| it.chat == seat.chat).count();
            let has_room = live.len() < most && neighbours < most.div_ceil(2);
            if has_room
                && !live.contains_key(&seat)
                && let Some(job) = conversation.job(|run| job::told(desk, run))
            {
                let stop = self.closing.child_token();
                live.insert(seat, stop.clone());
                let run = async move {
                    tokio::select! {
                        biased;
                        outcome = job::run(desk, seat, job, stop, log) => (seat, outcome),
                        never = keep_typing(api, seat) => match never {},
                    }
                };
                due.push(run.boxed_local());
            }
        }
        due
    }

    /// One that a crash left behind is taken up already stopped, to end its processes and calls.
    fn stop_fenced_runs(&self) {
        for Conversation { seat, job, .. } in &self.ledger.conversations {
            let is_fenced = job.as_ref().is_some_and(|job| job.fence.is_some());
            if let Some(stop) = self.live.get(seat).filter(|_| is_fenced) {
                stop.cancel();
            }
        }
    }

    fn conclude(&mut self, seat: Seat, outcome: &Result<Report>) {
        self.live.remove(&seat);
        let Setup { desk, log, .. } = self.setup;
        let Some(conversation) = self.ledger.conversation(seat) else {
            return;
        };
        let Some(job) = conversation.end_job(outcome.as_ref().ok()) else {
            return;
        };
        let account = words::account(&job, outcome);
        log(&format!("{seat}: {}", self.secrets.redact(&account)));
        let vouch = |text: &str| job::vouch(desk, &job.run, text);
        if job.fence.is_none()
            && let Some(reply) = words::reply(outcome, seat.is_group(), vouch)
        {
            conversation.waits = reply.waits;
            self.ledger.post(Letter {
                waits: reply.waits,
                run: Some(job.run),
                ..Letter::new(seat, job.input.message, &reply.text, now())
            });
        }
    }

    fn due_sends(&mut self) -> Vec<Sending<'a>> {
        (self.ledger.expire(now()).iter()).for_each(|it| (self.setup.log)(it));
        let api = self.api;
        let send = |letter: &Letter| {
            let chat = letter.seat.chat;
            (api.send(letter).map(move |sent| (chat, sent.err()))).boxed_local()
        };
        self.ledger.launch().map(send).collect()
    }

    fn land(&mut self, (chat, failure): (i64, Option<Failure>)) {
        if let Some(warning) = self.ledger.land(chat, failure, now()) {
            (self.setup.log)(&warning);
        }
    }
}

async fn keep_typing(api: &Api, seat: Seat) -> Infallible {
    loop {
        match api.show_typing(seat).await {
            Err(Failure::Limited(pause)) => sleep(pause.max(TYPING)).await,
            _ => sleep(TYPING).await,
        }
    }
}
