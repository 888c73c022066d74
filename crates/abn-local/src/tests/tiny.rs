//! A random model with one token for each character.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use candle_core::{DType, Device, Tensor};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::{Map, Value, json};
use tempfile::TempDir;

use crate::Files;

pub const HIDDEN: usize = 20;
pub const HEADS: usize = 4;
pub const HEAD: usize = 6;
pub const KV_HEADS: usize = 2;
pub const LAYERS: usize = 2;
pub const CONTEXT: usize = 128;
const INNER: usize = 19;
const CHARACTERS: &str = "abcdefghijklmnopqrstuvwxyz <>/:";
const VOCABULARY: usize = 2 + CHARACTERS.len();
const TEMPLATE: &str = "{{ bos_token }}{% for m in messages %}
    {% if m.role == 'system' %}{{ raise_exception('no system turn') }}{% endif %}
{{ m.role[0] }}:{{ m.content.strip() }}{{ eos_token }}{% endfor %}
{% if add_generation_prompt %}a:{% endif %}";

pub struct Tiny {
    pub folder: TempDir,
    pub tensors: HashMap<String, Tensor>,
}

impl Tiny {
    pub fn llama() -> Self {
        Self::new(DType::BF16, json!({}))
    }

    /// `changes` replaces keys of the configuration.
    pub fn new(dtype: DType, changes: Value) -> Self {
        let mut config = super::params(json!({
            "model_type": "llama", "hidden_size": HIDDEN, "intermediate_size": INNER, "head_dim": HEAD,
            "num_attention_heads": HEADS, "num_key_value_heads": KV_HEADS, "num_hidden_layers": LAYERS,
            "max_position_embeddings": CONTEXT, "rms_norm_eps": 1e-5, "rope_theta": 100, "vocab_size": VOCABULARY,
            "tie_word_embeddings": false,
        }));
        config.extend(super::params(changes));
        let tiny =
            Self { folder: TempDir::new().unwrap(), tensors: random_tensors(&config, dtype) };
        tiny.write("config.json", config.into());
        tiny.write("tokenizer.json", tokenizer());
        tiny.write("tokenizer_config.json", json!({"chat_template": TEMPLATE, "bos_token": "<s>", "eos_token": {"content": "</s>"}}));

        let shard = |name: &str| format!("part-{}.safetensors", u8::from(name.contains("mlp")));
        for file in [shard(""), shard("mlp")] {
            let mut part = tiny.tensors.clone();
            part.retain(|name, _| shard(name) == file);
            candle_core::safetensors::save(&part, tiny.path().join(file)).unwrap();
        }
        let map: HashMap<_, _> = tiny.tensors.keys().map(|name| (name, shard(name))).collect();
        tiny.write("model.safetensors.index.json", json!({"weight_map": map}));
        tiny
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn files(&self) -> Files {
        Files::open(self.path()).unwrap()
    }

    pub fn write(&self, name: &str, json: Value) {
        fs::write(self.path().join(name), json.to_string()).unwrap();
    }
}

pub fn spell(tokens: &[u32]) -> String {
    let piece = |&token: &u32| match token as usize {
        0 => "[start]",
        1 => "[end]",
        token => &CHARACTERS[token - 2..token - 1],
    };
    tokens.iter().map(piece).collect()
}

fn tokenizer() -> Value {
    let specials = ["<s>", "</s>"];
    let pieces = specials.map(String::from).into_iter().chain(CHARACTERS.chars().map(String::from));
    let added = [0, 1].map(|id| {
        json!({
            "id": id, "content": specials[id], "special": true,
            "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
        })
    });
    json!({
        "added_tokens": added,
        // Like SentencePiece, it drops a space at the start.
        "decoder": {"type": "Sequence", "decoders": [{"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1, "stop": 0}]},
        "model": {"type": "BPE", "vocab": pieces.zip(0..).collect::<HashMap<_, u32>>(), "merges": []},
    })
}

fn random_tensors(config: &Map<String, Value>, dtype: DType) -> HashMap<String, Tensor> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut tensors = HashMap::new();
    let mut add = |name: String, shape: &[usize]| {
        let centre = f32::from(name.contains("norm"));
        let values = (0..shape.iter().product()).map(|_| centre + rng.random_range(-0.5..0.5f32));
        let tensor = Tensor::from_iter(values, &Device::Cpu).unwrap();
        tensors.insert(name, tensor.reshape(shape).unwrap().to_dtype(dtype).unwrap());
    };
    add("model.embed_tokens.weight".into(), &[VOCABULARY, HIDDEN]);
    add("model.norm.weight".into(), &[HIDDEN]);
    if config["tie_word_embeddings"] == false {
        add("lm_head.weight".into(), &[VOCABULARY, HIDDEN]);
    }
    for layer in 0..LAYERS {
        let mut add =
            |name: &str, shape: &[usize]| add(format!("model.layers.{layer}.{name}"), shape);
        for (name, heads) in [("q", HEADS), ("k", KV_HEADS), ("v", KV_HEADS)] {
            add(&format!("self_attn.{name}_proj.weight"), &[heads * HEAD, HIDDEN]);
            if config["model_type"] == "qwen2" {
                add(&format!("self_attn.{name}_proj.bias"), &[heads * HEAD]);
            }
        }
        add("self_attn.o_proj.weight", &[HIDDEN, HEADS * HEAD]);
        add("mlp.gate_proj.weight", &[INNER, HIDDEN]);
        add("mlp.up_proj.weight", &[INNER, HIDDEN]);
        add("mlp.down_proj.weight", &[HIDDEN, INNER]);
        add("input_layernorm.weight", &[HIDDEN]);
        add("post_attention_layernorm.weight", &[HIDDEN]);
    }
    tensors
}
