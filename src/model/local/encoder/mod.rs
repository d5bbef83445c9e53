//! all-MiniLM-L6-v2, which gives semantic search a vector for each text.

mod bert;

use std::path::Path;

use anyhow::{Context, anyhow};
use tokenizers::{Tokenizer, TruncationParams};

use self::bert::Bert;
use super::blocking;
use super::fetch::Fetcher;
use super::fetch::files::{CONFIG, TOKENIZER};
use super::fetch::source::Repository;
use crate::catalog::Encoder;
use crate::error::{Error, Result};
use crate::model::{Audience, Environment};
use crate::text::one_line;

const REPOSITORY: &str =
    "sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41";
const WEIGHTS: &str = "model.safetensors";
/// Where the model's authors cut a text.
const MAX_TOKENS: usize = 256;
/// Ample for that many tokens, and it spares the tokenizer a text of megabytes.
const MAX_BYTES: usize = 16 * MAX_TOKENS;
/// Tokens in one pass.
const BATCH: usize = 512;
/// Fewer texts than this are done before a notice could be read.
const MANY: usize = 100;

struct MiniLm {
    tokenizer: Tokenizer,
    bert: Bert,
    audience: Audience,
}

/// Downloads the model if that has not been done yet, and loads it.
pub async fn open(audience: &Audience, environment: Environment<'_>) -> Result<Box<dyn Encoder>> {
    let repository = Repository::parse(REPOSITORY).expect("the name is constant");
    let fetcher = Fetcher {
        environment,
        audience,
    };
    let folder = (fetcher.folder(&repository, &[CONFIG, TOKENIZER, WEIGHTS])).await?;
    let audience = audience.clone();
    blocking(move || match MiniLm::load(&folder, audience) {
        Ok(model) => Ok(Box::new(model) as _),
        Err(cause) => {
            let (folder, cause) = (folder.display(), one_line(&format!("{cause:#}"), 500));
            Err(Error::usage(format!("cannot load {folder}: {cause}"))
                .hint("delete that folder to download the model afresh"))
        }
    })
    .await
}

impl MiniLm {
    fn load(folder: &Path, audience: Audience) -> anyhow::Result<Self> {
        let mut tokenizer = Tokenizer::from_file(folder.join(TOKENIZER)).map_err(|e| anyhow!(e))?;
        let cut = TruncationParams {
            max_length: MAX_TOKENS,
            ..TruncationParams::default()
        };
        (tokenizer.with_padding(None).with_truncation(Some(cut))).map_err(|e| anyhow!(e))?;
        Ok(Self {
            tokenizer,
            bert: Bert::load(&folder.join(CONFIG), &folder.join(WEIGHTS))?,
            audience,
        })
    }

    fn tokens(&self, text: &str) -> anyhow::Result<Vec<u32>> {
        let text = &text[..text.floor_char_boundary(MAX_BYTES)];
        let encoding = self.tokenizer.encode_fast(text, true);
        Ok(encoding.map_err(|cause| anyhow!(cause))?.get_ids().into())
    }
}

impl Encoder for MiniLm {
    fn name(&self) -> &str {
        REPOSITORY
    }

    fn encode(&self, texts: &[String]) -> Result<Vec<f32>> {
        let bytes = |text: &String| text.len() as u64;
        let meter = (texts.len() >= MANY).then(|| {
            let what = format!("reading the meaning of {} entries, once", texts.len());
            self.audience.begin(&what, texts.iter().map(bytes).sum())
        });
        let tokens = texts.iter().map(|text| self.tokens(text));
        let tokens = tokens.collect::<anyhow::Result<Vec<_>>>()?;
        // Texts of one length go together, so they need neither padding nor a mask.
        let mut order = Vec::from_iter(0..texts.len());
        order.sort_by_key(|at| tokens[*at].len());
        let alike = order.chunk_by(|a, b| tokens[*a].len() == tokens[*b].len());
        let batches = alike.flat_map(|all| all.chunks(BATCH / tokens[all[0]].len().max(1)));
        let (mut vectors, mut done) = (vec![Vec::new(); texts.len()], 0);
        for batch in batches {
            let rows = Vec::from_iter(batch.iter().map(|at| &tokens[*at][..]));
            let found = self.bert.vectors(&rows).context("cannot run the encoder")?;
            for (at, vector) in batch.iter().zip(found) {
                vectors[*at] = vector;
                done += bytes(&texts[*at]);
            }
            meter.iter().for_each(|meter| meter(done));
        }
        Ok(vectors.concat())
    }
}
