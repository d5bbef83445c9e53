//! `ask`: suspend the run on one question.

use serde::Deserialize;
use serde_json::json;

use super::done::{Done, Ran};
use crate::model::ToolSpec;
use crate::objective::{Fact, Question};

#[derive(Deserialize)]
pub struct Args {
    question: String,
}

pub fn spec() -> ToolSpec {
    super::spec(
        "ask",
        "Ask the user one question that only they can answer. The run waits for the reply.",
        &["question"],
        json!({"question": {"type": "string"}}),
    )
}

pub fn run(args: Args) -> Ran {
    if args.question.trim().is_empty() {
        return Ok(Done::void("not asked: the question is empty"));
    }
    let question = Question {
        text: args.question.trim().into(),
        token: format!("{:032x}", fastrand::u128(..)),
    };
    Ok(Done::ok("The question has gone to the user.").with([Fact::Asked(question)]))
}
