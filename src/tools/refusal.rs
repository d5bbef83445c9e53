//! What a model is told when its call is refused: why, and what it can do instead.

use super::done::{Done, Halt};
use super::host::Host;
use super::permit::Barrier;
use crate::digest::Digest;
use crate::objective::{Effect, EffectState, Outcome, Refusal};

pub fn of(host: &Host, refusal: Refusal) -> Halt {
    let mut done = because(refusal, &explain(host, refusal));
    // However it is worded, a call for the same effect is the same action.
    if let Refusal::Duplicate(effect) = refusal {
        done.action = Some(Digest::of(effect.to_string()));
    }
    done.into()
}

pub fn because(refusal: Refusal, why: &str) -> Done {
    Done::new(
        Outcome::Refused(refusal),
        format!("refused, and not run: {why}"),
    )
}

pub fn explain(host: &Host, refusal: Refusal) -> String {
    match refusal {
        Refusal::Duplicate(id) => {
            let earlier = host.objective().ledger.get(id);
            earlier.map_or_else(String::new, |earlier| duplicate(host, earlier))
        }
        Refusal::Twice => "the command has the same external effect twice. Send it once.".into(),
        Refusal::Unneeded => "every criterion holds, so this external effect serves none. Give \
            your answer; or, if the task needs it, first add its criterion with `objective`."
            .into(),
        Refusal::Closing => "tool use has ended. Give your answer as text.".into(),
        Refusal::Repetition => "you have done this before, and nothing has been edited since. \
            Do something different, or call `ask` or `blocked`."
            .into(),
        Refusal::Sandbox
        | Refusal::Credentials
        | Refusal::Address
        | Refusal::Tool
        | Refusal::Privilege => "the run's permissions do not allow it.".into(),
        Refusal::Network => Barrier::Network.meet(host),
    }
}

fn duplicate(host: &Host, earlier: &Effect) -> String {
    let id = earlier.id;
    let advice = match earlier.fate.state() {
        EffectState::Applied => "Use that result. If you have cause to doubt it",
        _ => "It must not happen twice. To settle it",
    };
    let mut text = format!(
        "this would repeat the external effect {earlier}, which is {}. {advice}, run a command \
         that exits 0 if the effect is there and 1 if it is not, with \"probes\": \"{id}\"; or `ask` \
         the user.",
        earlier.fate.describe(),
    );
    if earlier.intent.loopback {
        text += " A request to this machine may also repeat after you edit a file.";
    }
    if let Some(url) = &earlier.made.url {
        text += &format!("\nIts URL: {url}");
    }
    if let Some(result) = host.state().conversation.result(earlier.by) {
        text += &format!("\nIts receipt: {}", crate::text::ends(result, 1_500));
    }
    text
}
