//! A JSON Schema as a constraint on the next token.

use std::sync::{Arc, OnceLock};

use anyhow::{Result, anyhow};
use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::TokEnv;
use llguidance::{JsonCompileOptions, Matcher, ParserFactory};
use serde_json::{Value, json};

use super::vocabulary::Vocabulary;

pub struct Grammars {
    vocabulary: TokEnv,
    factory: OnceLock<Result<ParserFactory>>,
}

impl Grammars {
    pub fn new(vocabulary: Arc<Vocabulary>) -> Self {
        Self {
            vocabulary,
            factory: OnceLock::new(),
        }
    }

    pub fn compile(&self, schema: &str) -> Result<Matcher> {
        let mut schema: Value = serde_json::from_str(schema)?;
        if !schema.is_object() {
            schema = json!({"allOf": [schema]});
        }
        let options = JsonCompileOptions {
            // With the spacing fixed, all between two values is forced, and no reply drowns in space.
            whitespace_flexible: false,
            item_separator: ", ".into(),
            key_separator: ": ".into(),
            // A keyword that cannot be enforced is left to the host, which checks every reply.
            lenient: true,
            coerce_one_of: true,
            ..JsonCompileOptions::default()
        };
        options.apply_to(&mut schema);
        let factory = self.factory.get_or_init(|| {
            let mut factory = ParserFactory::new_simple(&self.vocabulary)?;
            let limits = factory.quiet().limits_mut();
            limits.verbose_errors = false;
            // An enum may hold every line of a long record.
            limits.initial_lexer_fuel *= 100;
            limits.step_lexer_fuel *= 100;
            Ok(factory)
        });
        let factory = factory.as_ref().map_err(|cause| anyhow!("{cause}"))?;
        let parser = factory.create_parser(TopLevelGrammar::from_json_schema(schema))?;
        Ok(Matcher::new(Ok(parser)))
    }
}
