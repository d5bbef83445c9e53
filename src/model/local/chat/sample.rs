//! Choosing a token from the model's scores, and guessing the ones after it.

use crate::model::local::engine::Token;

/// A token less likely than this share of the best one is never drawn.
const LEAST_SHARE: f32 = 0.05;
/// With the token before them, these fill one pass of the matrix kernel.
const MAX_GUESSES: usize = 5;
/// A match this long is as good as any.
const LONG_MATCH: usize = 8;

/// None if no token is allowed, or if the scores are not numbers.
pub fn choose(scores: &[f32], allows: impl Fn(Token) -> bool, temperature: f32) -> Option<Token> {
    let open = || {
        let all = (0..).zip(scores.iter().copied());
        all.filter(|(token, score)| score.is_finite() && allows(*token))
    };
    let (best, most) = open().reduce(|best, next| if next.1 > best.1 { next } else { best })?;
    if temperature <= 0.0 {
        return Some(best);
    }
    let likely = open().filter(|(_, score)| score - most >= temperature * LEAST_SHARE.ln());
    // The best score after Gumbel noise is a draw from the softmax.
    let noisy = |(token, score)| (token, score / temperature - (-fastrand::f32().ln()).ln());
    let drawn = (likely.map(noisy)).max_by(|a: &(Token, f32), b| a.1.total_cmp(&b.1));
    drawn.map(|(token, _)| token)
}

/// What followed when the text last ran as it does now. An agent copies much of what it writes, and
/// checking several tokens costs little more than making one. A wrong guess changes nothing.
pub fn guess(tokens: &[Token]) -> &[Token] {
    let matched = |end: usize| {
        let pairs = tokens[..end].iter().rev().zip(tokens.iter().rev());
        pairs.take(LONG_MATCH).take_while(|(a, b)| a == b).count()
    };
    match (1..tokens.len()).map(|end| (matched(end), end)).max() {
        Some((length, end)) if length > 0 => {
            let count = (2 * length).min(MAX_GUESSES);
            &tokens[end..tokens.len().min(end + count)]
        }
        _ => &[],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draws_follow_the_scores_and_never_take_a_barred_or_unlikely_token() {
        fastrand::seed(1);
        let scores = [3_f32.ln(), 0.0, 9.0, -9.0];
        let mut counts = [0; 4];
        for _ in 0..4000 {
            counts[choose(&scores, |token| token != 2, 1.0).unwrap() as usize] += 1;
        }
        assert!((2900..3100).contains(&counts[0]), "{counts:?}");
        assert_eq!(counts[2..], [0, 0]);
    }

    #[test]
    fn the_guess_follows_the_longest_earlier_match() {
        assert_eq!(guess(&[1, 2, 3, 4, 9, 2, 7, 1, 2]), [3, 4, 9, 2]);
        assert!(guess(&[1, 2, 3]).is_empty());
    }
}
