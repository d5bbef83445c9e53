//! Times one model through the library, for scripts/bench_local.py: `rates PROVIDER/NAME`.

use std::time::Instant;

use omnius::model::{Message, Model, ModelErrorKind, Progress, Request, Settings, Usage};
use serde_json::json;

/// Real prose and real code, neither of which repeats itself.
const PROSE: &str = include_str!("../LICENSE");
const CODE: &str = include_str!("../src/digest.rs");
const REPLY_TOKENS: u32 = 128;

struct Timed {
    usage: Usage,
    /// Seconds until the first text, and from then until the last.
    reading: f64,
    writing: f64,
    text: String,
}

async fn time(model: &Model, prompt: String, max_output: u32) -> anyhow::Result<Timed> {
    let request = Request {
        system: "Do as you are asked.",
        messages: &[Message::User(prompt)],
        temperature: Some(0.0),
        max_output: Some(max_output),
        ..Request::default()
    };
    let (start, mut first, mut text) = (Instant::now(), None, String::new());
    let mut hear = |progress: Progress| {
        if let Progress::Text(piece) = progress {
            first.get_or_insert_with(Instant::now);
            text += piece;
        }
    };
    let usage = match model.ask(&request, &mut hear).await {
        Ok(answered) => answered.usage,
        Err(error) if error.kind == ModelErrorKind::Truncated => error.usage,
        Err(error) => return Err(error.into()),
    };
    let first = first.unwrap_or_else(Instant::now);
    Ok(Timed {
        usage,
        reading: (first - start).as_secs_f64(),
        writing: first.elapsed().as_secs_f64(),
        text,
    })
}

#[tokio::main(flavor = "current_thread")]
#[allow(clippy::print_stdout)]
async fn main() -> anyhow::Result<()> {
    let start = Instant::now();
    let model = Model::open(&Settings {
        model: std::env::args().nth(1),
        ..Settings::default()
    })
    .await?;
    time(&model, "Hello".into(), 1).await?;
    let load = start.elapsed().as_secs_f64();
    let long = time(&model, format!("{PROSE}\n{CODE}\nWhat is this?"), 1).await?;
    let story = "Write a long story about a lighthouse keeper.";
    let story = time(&model, story.into(), REPLY_TOKENS).await?;
    let copy = format!("Repeat this text word for word:\n\n{PROSE}");
    let copy = time(&model, copy, REPLY_TOKENS).await?;
    let rate = |timed: &Timed| timed.usage.output_tokens.saturating_sub(1) as f64 / timed.writing;
    let figures = json!({
        "load": load,
        "prompt_tokens": long.usage.input_tokens,
        "prompt": long.usage.input_tokens as f64 / long.reading,
        "generation": rate(&story),
        "copying": rate(&copy),
        "replies": [story.text, copy.text],
    });
    println!("{figures}");
    Ok(())
}
