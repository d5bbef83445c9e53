//! Models of a few kilobytes with arbitrary weights, saved as `transformers` saves real ones.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use candle_core::{Device, Tensor};
use serde_json::{Value, json};

pub type Files = BTreeMap<&'static str, Vec<u8>>;

const WIDTH: usize = 64;
const INNER: usize = 256;
const HEAD: usize = 32;
const CONTROLS: [&str; 2] = ["<|im_start|>", "<|im_end|>"];
const TOKENS: usize = 256 + CONTROLS.len();
const TEMPLATE: &str = "{% for message in messages %}
<|im_start|>{{ message.role }}
{{ message['content'].strip() }}<|im_end|>
{% endfor %}
{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}";

#[derive(Default)]
struct Weights(HashMap<String, Tensor>);

impl Weights {
    /// Numbers that are within `spread` of `mean`, and the same each time.
    fn add(&mut self, name: &str, shape: &[usize], mean: f32, spread: f32) {
        let mut state = crc32fast::hash(name.as_bytes());
        let numbers = (0..shape.iter().product::<usize>()).map(|_| {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            mean + spread * ((state >> 16) as f32 / 32_768.0 - 1.0)
        });
        let tensor = Tensor::from_vec(numbers.collect(), shape, &Device::Cpu).unwrap();
        self.0.insert(name.into(), tensor);
    }

    fn bytes(&self) -> Vec<u8> {
        let file = tempfile::NamedTempFile::new().unwrap();
        candle_core::safetensors::save(&self.0, file.path()).unwrap();
        std::fs::read(file.path()).unwrap()
    }
}

pub fn llama() -> Files {
    chat(json!({}))
}

/// Reads any text byte by byte, and writes small letters for ever. `changes` go in `config.json`.
pub fn chat(changes: Value) -> Files {
    let mut config = json!({
        "model_type": "llama", "num_hidden_layers": 2, "hidden_size": WIDTH,
        "intermediate_size": INNER, "num_attention_heads": 4, "num_key_value_heads": 2,
        "head_dim": HEAD, "vocab_size": TOKENS, "max_position_embeddings": 4096,
        "rms_norm_eps": 1e-6, "rope_theta": 1000.0, "tie_word_embeddings": false,
    });
    for (key, value) in changes.as_object().unwrap() {
        config[key] = value.clone();
    }
    let mut weights = Weights::default();
    weights.add("model.embed_tokens.weight", &[TOKENS, WIDTH], 0.0, 0.5);
    weights.add("model.norm.weight", &[WIDTH], 1.0, 0.5);
    weights.add("lm_head.weight", &[26, WIDTH], 0.0, 1.0);
    let letters = weights.0.get_mut("lm_head.weight").unwrap();
    *letters = letters.pad_with_zeros(0, 97, TOKENS - 97 - 26).unwrap();
    for layer in 0..2 {
        let mut add = |name: &str, shape: &[usize], mean, spread| {
            let name = format!("model.layers.{layer}.{name}.weight");
            weights.add(&name, shape, mean, spread);
        };
        add("input_layernorm", &[WIDTH], 1.0, 0.5);
        add("post_attention_layernorm", &[WIDTH], 1.0, 0.5);
        add("self_attn.q_proj", &[4 * HEAD, WIDTH], 0.0, 0.3);
        add("self_attn.k_proj", &[2 * HEAD, WIDTH], 0.0, 0.3);
        add("self_attn.v_proj", &[2 * HEAD, WIDTH], 0.0, 0.2);
        add("self_attn.o_proj", &[WIDTH, 4 * HEAD], 0.0, 0.2);
        add("mlp.gate_proj", &[INNER, WIDTH], 0.0, 0.2);
        add("mlp.up_proj", &[INNER, WIDTH], 0.0, 0.2);
        add("mlp.down_proj", &[WIDTH, INNER], 0.0, 0.05);
        if config["model_type"] == "qwen3" {
            add("self_attn.q_norm", &[HEAD], 1.3, 0.7);
            add("self_attn.k_norm", &[HEAD], 1.3, 0.7);
        }
    }
    let described = json!({"chat_template": TEMPLATE, "eos_token": CONTROLS[1]});
    let mut files = common(&config, &weights);
    files.insert("tokenizer_config.json", described.to_string().into());
    files
}

/// Gives equal texts equal vectors, and knows no more of meaning than that.
pub fn bert() -> Files {
    let config = json!({
        "hidden_size": HEAD, "intermediate_size": HEAD, "num_attention_heads": 2,
        "num_hidden_layers": 1, "layer_norm_eps": 1e-12,
    });
    let mut weights = Weights::default();
    for (table, rows) in [("word", TOKENS), ("position", 256), ("token_type", 2)] {
        let name = format!("embeddings.{table}_embeddings.weight");
        weights.add(&name, &[rows, HEAD], 0.0, 1.0);
    }
    let squares = "attention.self.query attention.self.key attention.self.value \
                   attention.output.dense intermediate.dense output.dense";
    let parts = (squares.split(' ')).chain(["attention.output.LayerNorm", "output.LayerNorm"]);
    let parts = parts.map(|part| format!("encoder.layer.0.{part}"));
    for part in parts.chain(["embeddings.LayerNorm".into()]) {
        weights.add(&format!("{part}.bias"), &[HEAD], 0.0, 0.1);
        match part.ends_with("Norm") {
            true => weights.add(&format!("{part}.weight"), &[HEAD], 1.0, 0.1),
            false => weights.add(&format!("{part}.weight"), &[HEAD, HEAD], 0.0, 0.1),
        }
    }
    common(&config, &weights)
}

pub fn save(files: &Files, folder: &Path) {
    std::fs::create_dir_all(folder).unwrap();
    for (name, bytes) in files {
        std::fs::write(folder.join(name), bytes).unwrap();
    }
}

fn common(config: &Value, weights: &Weights) -> Files {
    Files::from([
        ("config.json", config.to_string().into()),
        ("model.safetensors", weights.bytes()),
        ("tokenizer.json", tokenizer().to_string().into()),
    ])
}

/// Each byte is the token of its own number, under the name that GPT-2 gives it.
pub fn token_names() -> Vec<String> {
    let mut spare = 256..;
    let name = |byte: u32| match byte {
        33..=126 | 161..=172 | 174..=255 => byte,
        _ => spare.next().unwrap(),
    };
    let bytes = (0..256).map(name).filter_map(char::from_u32);
    (bytes.map(String::from).chain(CONTROLS.map(String::from))).collect()
}

fn tokenizer() -> Value {
    let bytes = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false});
    let control = |(id, content)| {
        json!({"id": id, "content": content, "special": true,
            "single_word": false, "lstrip": false, "rstrip": false, "normalized": false})
    };
    let vocab = BTreeMap::from_iter(token_names().into_iter().zip(0..));
    json!({
        "added_tokens": Vec::from_iter((256..).zip(CONTROLS).map(control)),
        "pre_tokenizer": bytes,
        "decoder": bytes,
        "model": {"type": "BPE", "vocab": vocab, "merges": []},
    })
}
