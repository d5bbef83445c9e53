//! Streams recorded from real providers, found under `$OMNIUS_TEST_DATA/streams`.

use std::path::PathBuf;

use omnius::model::ModelErrorKind::{self, Refused, Rejected, Truncated};

use super::streams::Player;
use super::*;

/// How the reply's gist ends and its input, cached and output tokens; or the kind of error.
type Expected = Result<(&'static str, [u64; 3]), ModelErrorKind>;

const TWO_CALLS: &str = "harbor_label{}|lookup_orchard_label{}";

#[rustfmt::skip]
const RECORDINGS: [(&str, Expected); 28] = [
    ("anthropic/cache-hit.sse", Ok(("ready", [4515, 4512, 6]))),
    ("anthropic/parallel-tool-calls.sse", Ok(("{}|pelican_name_generator{}", [542, 0, 62]))),
    ("anthropic/redacted-thinking.sse", Ok(("question?", [92, 0, 189]))),
    ("anthropic/text.sse", Ok(("Hello", [10, 0, 4]))),
    ("anthropic/thinking-tool-call.sse", Ok(("|fixed_version{}", [598, 0, 92]))),
    ("anthropic/tool-call.sse", Ok(("-stream\"}", [684, 0, 40]))),
    ("deepseek/empty-arguments-on-length.sse", Err(Truncated)),
    ("deepseek/reasoning-parallel-tool-calls.sse", Ok(("}|get_air_quality{\"city\":\"Tokyo\"}", [492, 384, 108]))),
    ("gemini/max-tokens.sse", Err(Truncated)),
    ("gemini/parallel-tool-calls.sse", Ok((TWO_CALLS, [170, 0, 26]))),
    ("gemini/signed-tool-call.sse", Ok(("|get_country{}", [29, 0, 212]))),
    ("gemini/text.sse", Ok(("Paris.\n", [13, 0, 8]))),
    ("llamacpp/parallel-tool-calls.sse", Ok((TWO_CALLS, [286, 0, 42]))),
    ("ollama-native/text.ndjson", Err(Truncated)),
    ("ollama-native/thinking-tool-call.ndjson", Ok(("\"Tokyo\"}", [234, 0, 517]))),
    ("openai-chat/parallel-tool-calls.sse", Ok((TWO_CALLS, [157, 0, 45]))),
    ("openai-chat/refusal.sse", Err(Refused)),
    ("openai-chat/text.sse", Ok(("London.", [78, 0, 9]))),
    ("openai-chat/tool-call.sse", Ok(("\"UK\"}", [53, 0, 15]))),
    ("openai-chat/truncated-tool-call.sse", Err(Truncated)),
    ("openai-responses/encrypted-reasoning-tool-call.sse", Ok((":6666}", [53, 0, 469]))),
    ("openai-responses/error-in-stream.sse", Err(Rejected)),
    ("openai-responses/incomplete-tool-call.sse", Err(Truncated)),
    ("openai-responses/parallel-tool-calls.sse", Ok((TWO_CALLS, [160, 0, 49]))),
    ("openai-responses/text.sse", Ok(("is Paris.", [278, 0, 9]))),
    ("openai-responses/tool-call.sse", Ok(("\"France\"}", [255, 0, 16]))),
    ("openrouter/error-in-200.sse", Err(Rejected)),
    ("openrouter/reasoning-details.sse", Ok(("= 4", [43, 0, 36]))),
];

fn load(file: &str) -> Option<(&'static str, Vec<u8>)> {
    let Some(folder) = std::env::var_os("OMNIUS_TEST_DATA").map(PathBuf::from) else {
        skip("OMNIUS_TEST_DATA does not name a folder of recordings");
        return None;
    };
    let provider = match file.split('/').next()? {
        "anthropic" => "anthropic",
        "gemini" => "gemini",
        "ollama-native" => "ollama",
        "openai-responses" => "openai",
        _ => "openai-compatible",
    };
    Some((
        provider,
        std::fs::read(folder.join("streams").join(file)).unwrap(),
    ))
}

#[tokio::test]
async fn each_recording_decodes_to_its_reply_or_error_however_it_is_split() {
    for (file, expected) in RECORDINGS {
        let Some((provider, bytes)) = load(file) else {
            return;
        };
        let player = Player::new(provider).await;
        match (player.play(&bytes, &[usize::MAX]).await, expected) {
            (Ok(Answered { reply, usage }), Ok((ending, tokens))) => {
                assert!(gist(&reply).ends_with(ending), "{file}: {}", gist(&reply));
                let counted = [usage.input_tokens, usage.cached_tokens, usage.output_tokens];
                assert_eq!(counted, tokens, "{file}");
            }
            (got, _) => assert_eq!(got.err().map(|e| e.kind), expected.err(), "{file}"),
        }
        let whole = player.decode(&bytes, &[usize::MAX]).await;
        for pieces in [&[1][..], &[2, 3, 5], &[61], &[1000, 1]] {
            assert_eq!(player.decode(&bytes, pieces).await, whole, "{file}");
        }
    }
}

#[tokio::test]
async fn no_cut_recording_gives_a_reply_that_differs_from_the_whole() {
    for (file, _) in RECORDINGS {
        let Some((provider, bytes)) = load(file) else {
            return;
        };
        let player = Player::new(provider).await;
        let whole = player.decode(&bytes, &[usize::MAX]).await;
        // Near the end every line end is tried, since only there can a cut look like an ending.
        let near_end = |end: usize| bytes.len() - end < 4000 && bytes[end].is_ascii_control();
        for end in (0..bytes.len()).filter(|end| end % (bytes.len() / 60) == 0 || near_end(*end)) {
            let cut = player.decode(&bytes[..end], &[usize::MAX]).await;
            assert!(cut.is_err() || cut == whole, "{file}, cut at {end}");
        }
    }
}

#[tokio::test]
async fn recorded_signatures_go_back_unchanged() {
    let signed = [
        ("anthropic/thinking-tool-call.sse", "signature"),
        ("anthropic/redacted-thinking.sse", "data"),
        ("gemini/signed-tool-call.sse", "thoughtSignature"),
        (
            "openai-responses/encrypted-reasoning-tool-call.sse",
            "encrypted_content",
        ),
        ("openrouter/reasoning-details.sse", "signature"),
    ];
    for (file, field) in signed {
        let Some((provider, bytes)) = load(file) else {
            return;
        };
        let text = String::from_utf8(bytes).unwrap();
        let server = Server::script([Response::raw("text/event-stream", text.clone())]);
        let model = impatient(&format!("{provider}/mock"), &server).await;
        let reply = ask(&model).await.unwrap().reply;
        converse(&model, &answered(&reply)).await.unwrap();
        let finished = text.split("response.completed").next().unwrap();
        let (_, after) = finished.rsplit_once(&format!("\"{field}\":")).unwrap();
        let signature = after.split('"').nth(1).unwrap();
        assert!(signature.len() > 100, "{file}");
        let sent = server.requests()[1].text();
        assert!(
            sent.contains(&format!("\"{field}\":\"{signature}\"")),
            "{file}"
        );
    }
}
