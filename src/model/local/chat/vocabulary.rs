//! Text to tokens and back. Control tokens come only from the template, never from a message.

use aho_corasick::{AhoCorasick, MatchKind};
use anyhow::{Context, Result, anyhow, ensure};
use llguidance::toktrie::{TokRxInfo, TokTrie, TokenizerEnv};
use serde::Deserialize;
use serde_json::Value;
use tokenizers::Tokenizer;

use super::{keys, listed};
use crate::model::local::engine::Token;
use crate::model::local::engine::gguf::Gguf;

/// A noncharacter, which keeps a control token's spelling from being found while a template renders.
const GUARD: char = '\u{fdd0}';

pub struct Vocabulary {
    tokenizer: Tokenizer,
    trie: TokTrie,
    controls: Vec<Token>,
    spellings: AhoCorasick,
}

impl Vocabulary {
    /// The model has a score for each of `size` tokens, which is often more than it uses.
    pub fn load(file: &Gguf, size: usize) -> Result<Self> {
        let json: Value = match file.text(keys::TOKENIZER) {
            Some(text) => serde_json::from_str(text).context("its tokenizer is not valid")?,
            None => listed::tokenizer(file)?,
        };
        let mut tokenizer = Tokenizer::deserialize(&json).context("its tokenizer is not valid")?;
        tokenizer.set_encode_special_tokens(true);
        (tokenizer.with_padding(None).with_truncation(None)).map_err(|cause| anyhow!(cause))?;
        let mut bytes = llguidance::token_bytes_from_tokenizer_json(&json)?;
        ensure!(bytes.len() <= size, "its tokenizer is another model's");
        bytes.resize(size, Vec::new());
        let spelling = |(token, bytes): (Token, &Vec<u8>)| match &bytes[..] {
            [TokTrie::SPECIAL_TOKEN_MARKER, spelling @ ..] if !spelling.is_empty() => {
                Some((token, spelling.to_vec()))
            }
            _ => None,
        };
        let (controls, spellings): (Vec<_>, Vec<_>) =
            (0..).zip(&bytes).filter_map(spelling).unzip();
        let end = *controls.first().context("it has no token to end a turn")?;
        let mut finder = AhoCorasick::builder();
        Ok(Self {
            tokenizer,
            trie: TokTrie::from(&TokRxInfo::new(size as u32, end), &bytes)
                .with_eos_tokens(&controls),
            controls,
            spellings: (finder.match_kind(MatchKind::LeftmostLongest)).build(spellings)?,
        })
    }

    /// A message's text, such that [`Self::encode`] finds no control token in it.
    pub fn guard(&self, text: &str) -> String {
        let mut guarded = String::with_capacity(text.len());
        let mut rest = text;
        while let Some(found) = self.spellings.find(rest) {
            let (seen, unseen) = rest.split_at(rest.ceil_char_boundary(found.start() + 1));
            guarded.push_str(seen);
            guarded.push(GUARD);
            rest = unseen;
        }
        guarded + rest
    }

    pub fn encode(&self, prompt: &str) -> Vec<Token> {
        let plain = |text: &str| self.encode_plain(&text.replace(GUARD, ""));
        let (mut tokens, mut start) = (Vec::new(), 0);
        for found in self.spellings.find_iter(prompt) {
            tokens.extend(plain(&prompt[start..found.start()]));
            tokens.push(self.controls[found.pattern()]);
            start = found.end();
        }
        tokens.extend(plain(&prompt[start..]));
        tokens
    }

    /// A model that writes any control token has left its turn, whichever one it is.
    pub fn ends_turn(&self, token: Token) -> bool {
        self.controls.binary_search(&token).is_ok()
    }

    pub fn bytes(&self, token: Token) -> &[u8] {
        self.trie.token(token)
    }

    fn encode_plain(&self, text: &str) -> Vec<Token> {
        match self.tokenizer.encode_fast(text, false) {
            Ok(encoding) => encoding.get_ids().into(),
            // The pattern that cuts words gives up on a very long one.
            Err(_) => self.trie.greedy_tokenize(text.as_bytes()),
        }
    }
}

impl TokenizerEnv for Vocabulary {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    /// The tokens must spell exactly these bytes. A tokenizer may add a space, or normalise.
    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<Token> {
        let usual = (self.trie).tokenize_with_greedy_fallback(bytes, |it| self.encode_plain(it));
        match self.trie.decode_raw(&usual) == bytes {
            true => usual,
            false => self.trie.greedy_tokenize(bytes),
        }
    }
}
