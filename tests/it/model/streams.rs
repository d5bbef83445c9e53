//! However a stream is split or cut, it gives its one whole reply or none.

use omnius::model::ModelErrorKind;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::support::server::{delta, finished};
use crate::support::strict::{Dialect, PROVIDERS, Turn};

/// Serves any bytes to one model, over one connection.
pub struct Player {
    next: std::sync::Arc<std::sync::Mutex<Response>>,
    model: Model,
    _server: Server,
}

impl Player {
    pub async fn new(provider: &str) -> Self {
        let next = std::sync::Arc::new(std::sync::Mutex::new(Response::status(404, "")));
        let shared = next.clone();
        let server = Server::with(move |_| shared.lock().unwrap().clone());
        let model = impatient(&format!("{provider}/mock"), &server).await;
        Self {
            next,
            model,
            _server: server,
        }
    }

    pub async fn play(&self, bytes: &[u8], pieces: &[usize]) -> Result<Answered, ModelError> {
        *self.next.lock().unwrap() = Response::raw("text/event-stream", bytes).in_pieces(pieces);
        ask(&self.model).await
    }

    /// The reply without its IDs, or the kind of error.
    pub async fn decode(&self, bytes: &[u8], pieces: &[usize]) -> Result<String, ModelErrorKind> {
        let reply = self.play(bytes, pieces).await.map_err(|e| e.kind)?.reply;
        let opaque: Vec<_> = reply.calls.iter().map(|call| &call.opaque).collect();
        Ok(format!(
            "{}\n{}",
            gist(&reply),
            json!([reply.opaque, opaque])
        ))
    }
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_all().build().unwrap().block_on(future)
}

#[tokio::test]
async fn no_prefix_that_lacks_the_finish_gives_a_reply() {
    let turn = Turn::text("Héllo").call("shell", json!({"command": "rm -r ./build"}));
    for (provider, dialect) in PROVIDERS.into_iter().zip(Dialect::ALL) {
        let stream = dialect.render(&turn, 0, "signed");
        // Chat Completions is whole at its finish reason, since some servers send nothing after it.
        let finish = r#""finish_reason":"tool_calls"}]}"#;
        let whole_at = stream
            .find(finish)
            .map_or(stream.trim_end().len(), |at| at + finish.len());
        let (player, stream) = (Player::new(provider).await, stream.as_bytes());
        for end in 0..whole_at {
            let decoded = player.decode(&stream[..end], &[usize::MAX]).await;
            assert_eq!(
                decoded,
                Err(ModelErrorKind::Unreachable),
                "{provider}, cut at {end}"
            );
        }
        let whole = player.decode(stream, &[usize::MAX]).await.unwrap();
        assert_eq!(
            player.decode(&stream[..whole_at], &[usize::MAX]).await,
            Ok(whole)
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_reply_decodes_alike_however_its_bytes_are_split(
        which in 0..PROVIDERS.len(),
        text in "a(\\PC|\n|\r|\"){0,40}",
        commands in prop::collection::vec("(\\PC|\n|\\\\){0,20}", 0..3),
        pieces in prop::collection::vec(1..40_usize, 1..6),
    ) {
        let calls = commands.iter().map(|command| json!({"command": command}));
        let expected = calls.clone().fold(text.clone(), |gist, call| format!("{gist}|shell{call}"));
        let turn = calls.fold(Turn::text(&text), |turn, call| turn.call("shell", call));
        let stream = Dialect::ALL[which].render(&turn, 0, "signed ✓");
        let (split, whole) = block_on(async {
            let player = Player::new(PROVIDERS[which]).await;
            let split = player.decode(stream.as_bytes(), &pieces).await;
            (split, player.decode(stream.as_bytes(), &[usize::MAX]).await)
        });
        prop_assert_eq!(&split, &whole);
        prop_assert!(split.unwrap().starts_with(&(expected + "\n[")));
    }

    #[test]
    fn a_leading_think_block_is_reasoning_however_it_is_split(
        thought in "(a|é|<|</|</thin| |\n){0,12}",
        answer in "b(c|<think>|</think>| ){0,6}",
        size in 1..9_usize,
    ) {
        let text: Vec<char> = format!("\n<think>{thought}</think>\n\n{answer}").chars().collect();
        let pieces = text.chunks(size).map(|piece| delta(json!({"content": String::from_iter(piece)})));
        let server = Server::script([Response::events(pieces.chain([finished("stop")]))]);
        let (mut said, mut reasoned) = (String::new(), String::new());
        let mut progress = |progress: Progress| match progress {
            Progress::Text(piece) => said += piece,
            Progress::Reasoning(piece) => reasoned += piece,
            Progress::Retry { .. } => {}
        };
        let reply = block_on(async { chat(&server).await.ask(&Request::default(), &mut progress).await });
        prop_assert_eq!(&reply.unwrap().reply.text, &answer);
        prop_assert_eq!((said, reasoned), (answer, thought));
    }

    #[test]
    fn a_damaged_stream_never_panics(
        which in 0..PROVIDERS.len(),
        damage in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..4),
    ) {
        let turn = Turn::text("<think>é</think><function=shell>").call("shell", json!({"a": 1}));
        let mut stream = Dialect::ALL[which].render(&turn, 0, "signed").into_bytes();
        for (at, byte) in damage {
            *at.get_mut(&mut stream) = byte;
        }
        if let Ok(done) = block_on(async { Player::new(PROVIDERS[which]).await.play(&stream, &[7]).await }) {
            prop_assert!(done.reply.calls.iter().all(|c| !c.id.0.is_empty() && !c.name.is_empty()));
        }
    }
}
