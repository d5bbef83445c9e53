//! Matching quotes, offering passages, and reading reasoning as it streams.

use omnius::adjudication::quote::{occurs, passages};
use omnius::adjudication::tap::Tap;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[test]
fn only_spacing_and_quotation_marks_may_differ() {
    let text = "It’s “down”:\r\n\tthe change was\u{a0}-5.0 ms.";
    assert!(occurs("It's \"down\": the  change\nwas -5.0", text));
    for quote in [
        "change was 5.0",
        "was -50 ms",
        "The change",
        "Its",
        "the change … ms",
        "",
        " \n",
    ] {
        assert!(!occurs(quote, text), "{quote:?}");
    }
}

#[test]
fn a_passage_is_a_sentence_or_a_line_with_its_fragments() {
    let text = "1. Install the tool. Is it fast enough? Answered: No\n\nok\nok";
    assert_eq!(
        passages(text),
        [
            "1. Install the tool.",
            "Is it fast enough? Answered: No",
            "ok"
        ]
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn passages_are_valid_quotes_that_leave_no_word_out(text in "([a-c“é\\\\]{1,9}[.?]?[ \n\r\t]{1,2}){0,60}") {
        let passages = passages(&text);
        prop_assert!(passages.iter().all(|passage| occurs(passage, &text)));
        prop_assert!(text.split_whitespace().all(|word| passages.iter().any(|passage| passage.contains(word))));
    }

    #[test]
    fn the_tap_gives_the_reasoning_and_nothing_else_however_it_is_cut(reasoning in "[a-c😀\"\\\\:{}. \n]{0,300}", size in 1..20_usize) {
        let reply = with(finding("reasoning", "\"reasoning\": \"no\"", "reasoning"), "reasoning", json!(reasoning));
        let chars = Vec::from_iter(format!("{reply:#}").chars());
        let mut tap = Tap::default();
        let lines = Vec::from_iter(chars.chunks(size).flat_map(|piece| tap.feed(&String::from_iter(piece))));
        prop_assert!(lines.join(" ").split_whitespace().eq(reasoning.split_whitespace()));
    }
}
