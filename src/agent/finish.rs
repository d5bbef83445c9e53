//! The end of a cycle: stop its processes, close its calls, and write the result document.

use super::answer::{self, Delivered};
use super::cycle::Cycle;
use super::{End, reason};
use crate::error::Result;
use crate::exec::{Notice, Spare, Survivor};
use crate::journal::{CriterionReport, RESULT_SCHEMA, ReasonKind, Report, Status, Step};
use crate::model::ModelErrorKind;
use crate::objective::{Fact, needs_no_answer, suffices};
use crate::tools::{self, Host};
use crate::{text, workspace};

pub(super) async fn conclude(mut cycle: Cycle, end: End, on_stop: Notice) -> Result<Report> {
    let host = &mut cycle.host;
    let mut end = match end {
        // The work is proven, and only the words about it are missing.
        End::Paused(_) | End::Provider(_) if needs_no_answer(host.objective()) => End::Verified,
        end => end,
    };
    let spare = match end {
        End::Interrupted | End::Failed(_) => Spare::default(),
        _ => host.spare(),
    };
    if !host.processes.jobs().is_empty() || host.state().conversation.in_flight {
        host.watch.doubt();
    }
    // What a job writes as it shuts down would change the files that the checks have vouched for.
    let notice = match end {
        End::Verified => Notice::None,
        End::Interrupted => on_stop,
        _ => Notice::Term,
    };
    host.extensions.close().await;
    let survivors = host.processes.finish(&spare, cycle.resumed, notice).await;
    // After one failure of the journal, the next says only that there was one.
    if let Err(error) = tools::abandon(host).and_then(|()| host.tend())
        && !matches!(end, End::Failed(_))
    {
        end = End::Failed(error);
    }
    let offer = (host.objective().offer.as_ref()).filter(|_| end.status().is_final());
    let answer = offer.map(|it| answer::deliver(host, cycle.output_schema.as_ref(), &it.text));
    // Since it was offered, a check may have shown a part of it to be a secret.
    let answer = answer.transpose().unwrap_or_else(|errors| {
        let recorded = host.observe(&[Fact::Misfit(errors)]);
        end = recorded.map_or_else(End::Failed, |()| End::Paused(ReasonKind::InvalidAnswer));
        None
    });
    let mut report = report(host, &end, answer, survivors);
    if !cycle.worked && end.status() == Status::Verified {
        let recorded = cycle.finished.map(|report| report.already_satisfied);
        report.already_satisfied = recorded.unwrap_or(suffices(host.objective()));
    }
    let done = report.status.is_final();
    host.processes
        .clean_up(!done || !report.processes.is_empty());
    // Whoever is told of a question or an effect will act on it, so the record must last.
    let weighty = report.question.is_some() || !report.effects.is_empty();
    let recorded = host.record(
        Step::Stopped(Box::new(report.clone())),
        done.then_some(Fact::Delivered).as_slice(),
    );
    match (
        recorded.and_then(|()| if weighty { host.journal.sync() } else { Ok(()) }),
        end,
    ) {
        (_, End::Provider(error)) if error.kind == ModelErrorKind::Usage => Err(error.into()),
        (Ok(()), _) | (_, End::Failed(_)) => Ok(report),
        (Err(error), _) => Ok(self::report(
            host,
            &End::Failed(error),
            None,
            report.processes,
        )),
    }
}

impl End {
    fn status(&self) -> Status {
        match self {
            Self::Verified => Status::Verified,
            Self::Answered => Status::Answered,
            Self::Question => Status::NeedsInput,
            Self::Blocked(_) => Status::Blocked,
            Self::Paused(_) => Status::Paused,
            Self::Provider(_) => Status::ProviderError,
            Self::Interrupted | Self::Queued => Status::Interrupted,
            Self::Failed(_) => Status::Failed,
        }
    }
}

fn report(
    host: &mut Host,
    end: &End,
    answer: Option<Delivered>,
    processes: Vec<Survivor>,
) -> Report {
    let changed_files = Vec::from_iter(host.close_changes());
    let (status, state, objective) = (end.status(), host.state(), host.objective());
    let (answer, urls, structured_output) = match answer {
        Some(Delivered { text, urls, value }) => (Some(text), urls, value),
        None => Default::default(),
    };
    let question = objective.question.as_ref();
    let tampered = host.guard.tampered(&state.guarded, &host.guard.scan());
    let tests = changed_files.iter().filter(|path| workspace::is_test(path));
    let (id, unfinished) = (&host.journal.id, !status.is_final());
    let last_failure = state.last_failure.as_ref().filter(|_| unfinished);
    host.secrets.scrub(Report {
        schema: RESULT_SCHEMA.into(),
        run_id: id.clone(),
        status,
        answer,
        structured_output,
        question: question.map(|question| question.text.clone()),
        resume_token: question.map(|question| question.token.clone()),
        criteria: CriterionReport::all(objective),
        effects: objective.ledger.own().iter().map(Into::into).collect(),
        changed_tests: tests.cloned().collect(),
        changed_files,
        changed_protected: Vec::from_iter(tampered),
        turns: state.turns,
        usage: state.usage,
        model: state.settings.model.model.clone(),
        already_satisfied: false,
        urls,
        processes,
        exclusions: objective.contract.exclusions.clone(),
        unknowns: objective.contract.unknowns.clone(),
        reason: reason::of(host, end),
        last_failure: last_failure.map(|failure| text::ends(failure, 2_000).into()),
        resume: unfinished.then(|| match question {
            Some(_) => format!("omnius resume {id} \"<answer>\""),
            None => format!("omnius resume {id}"),
        }),
    })
}
