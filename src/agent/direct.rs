//! A run of one call, which a client makes in the model's place. It takes the path of any other
//! call, and its result is offered as the answer.

use super::cycle::Cycle;
use super::{End, verify};
use crate::error::Result;
use crate::journal::{State, Step};
use crate::model::{Call, Reply};
use crate::objective::{Decision, Delivery, EvidenceId, Fact, Offer, Outcome, reconcile};
use crate::tools;

pub(super) async fn run(cycle: &mut Cycle, call: Call) -> Result<End> {
    let host = &mut cycle.host;
    if tools::DIRECT_WRITERS.contains(&call.name.as_str()) {
        host.watch_files();
    }
    let reply = Reply {
        calls: vec![call.clone()],
        ..Reply::default()
    };
    // It is no turn of the model's, so a resume would open the conversation afresh.
    let usage = Default::default();
    host.record(Step::Replied { reply, usage }, &[])?;
    tools::call(host, &call).await?;
    host.mind_the_background()?;
    let offer = Offer {
        text: result(host.state()).map_or("", |(_, text)| text).into(),
        changed: false,
        recalled: false,
    };
    host.observe(&[Fact::Offered(offer)])?;
    loop {
        match reconcile(host.objective()) {
            Decision::VerifyDue(criterion) => verify::run(host, criterion).await?,
            Decision::ExternallyBlocked(blocker) => return Ok(End::Blocked(blocker)),
            Decision::DeliverDue(Delivery::Verified) => return Ok(End::Verified),
            _ => return Ok(End::Answered),
        }
    }
}

/// How the call ended and what it said, once it has returned.
pub fn result(state: &State) -> Option<(Outcome, &str)> {
    let text = state.conversation.result(EvidenceId::at(0))?;
    Some((*state.objective.outcomes.first()?, text.split_once("] ")?.1))
}
