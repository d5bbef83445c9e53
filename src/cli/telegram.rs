//! `omnius telegram`: serve a bot until a signal comes.

use std::num::NonZeroUsize;

use super::exit::Exit;
use super::flags::DeskFlags;
use super::out;
use crate::error::Result;
use crate::surface::telegram::{self, Allowlist, Setup};
use crate::surface::{Signals, block_on};

#[derive(Debug, clap::Args)]
#[command(after_help = "The bot's token is read from OMNIUS_TELEGRAM_TOKEN. \
    `omnius show guide.telegram` has the rest.")]
pub struct Args {
    /// Where the Bot API is served
    #[arg(long, value_name = "URL", default_value = "https://api.telegram.org")]
    #[arg(env = "OMNIUS_TELEGRAM_API_URL", hide_env_values = true)]
    api_url: String,

    /// How many tasks run at once; one chat gets at most half
    #[arg(long, value_name = "N", default_value = "8")]
    max_runs: NonZeroUsize,

    #[command(flatten)]
    desk: DeskFlags,

    #[command(flatten)]
    allowlist: Allowlist,
}

pub fn run(args: Args) -> Result<Exit> {
    let setup = Setup {
        desk: args.desk.desk()?,
        allowlist: args.allowlist,
        api_url: args.api_url,
        max_runs: args.max_runs.get(),
        log: out::note,
    };
    block_on(async {
        let (mut signals, mut signal) = (Signals::listen()?, None);
        telegram::serve(setup, async { signal = Some(signals.next().await) }).await?;
        Ok(signal.map_or(Exit::Success, Exit::from))
    })
}
