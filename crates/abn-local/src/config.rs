//! `config.json`: the shape of the network.

use std::f32::consts::TAU;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::files::{CONFIG, read_json};
use crate::{Error, InFile};

#[derive(Clone, Debug, Deserialize)]
pub struct Config {
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub max_position_embeddings: usize,
    pub num_attention_heads: usize,
    pub num_hidden_layers: usize,
    pub rms_norm_eps: f32,
    pub vocab_size: usize,
    #[serde(default)]
    pub tie_word_embeddings: bool,
    head_dim: Option<usize>,
    num_key_value_heads: Option<usize>,
    rope_theta: Option<f32>,
    rope_scaling: Option<Rope>,
    /// Where transformers 5 keeps the two above.
    rope_parameters: Option<Rope>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(tag = "rope_type", rename_all = "lowercase")]
enum Rope {
    Default {
        rope_theta: Option<f32>,
    },
    Llama3 {
        rope_theta: Option<f32>,
        factor: f32,
        low_freq_factor: f32,
        high_freq_factor: f32,
        original_max_position_embeddings: f32,
    },
}

impl Config {
    /// Refuses whatever the network would compute wrongly.
    pub fn read(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(CONFIG);
        let json: Value = read_json(&path)?;
        let supported: [(&str, &[Value]); 6] = [
            ("/model_type", &["llama".into(), "qwen2".into()]),
            ("/hidden_act", &["silu".into(), Value::Null]),
            ("/use_sliding_window", &[false.into(), Value::Null]),
            ("/quantization_config/quant_method", &[Value::Null]),
            ("/rope_scaling/type", &["default".into(), "llama3".into(), Value::Null]),
            ("/rope_scaling/rope_type", &["default".into(), "llama3".into(), Value::Null]),
        ];
        for (key, allowed) in supported {
            let value = json.pointer(key).unwrap_or(&Value::Null);
            if !allowed.contains(value) {
                let cause = format!(
                    "`{}` is {value}, and the local provider runs only plain Llama and Qwen2 models; \
                     run this one in a server such as llama-server and use `openai-chat`",
                    &key[1..]
                );
                return Err(Error::file(&path, cause));
            }
        }
        let config = Self::deserialize(json).in_file(&path)?;
        let heads = config.num_attention_heads;
        if heads == 0 || !heads.is_multiple_of(config.kv_heads()) {
            let cause = "`num_attention_heads` must be a multiple of `num_key_value_heads`";
            return Err(Error::file(&path, cause));
        }
        Ok(config)
    }

    pub fn head_size(&self) -> usize {
        self.head_dim.unwrap_or(self.hidden_size / self.num_attention_heads)
    }

    pub fn kv_heads(&self) -> usize {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    /// What one token's keys and values take.
    pub fn cache_bytes(&self) -> usize {
        2 * self.num_hidden_layers * self.kv_heads() * self.head_size() * size_of::<f32>()
    }

    /// The radians that each pair of a head's channels turns by from one position to the next.
    pub fn frequencies(&self) -> Vec<f32> {
        let rope = self.rope_parameters.or(self.rope_scaling);
        let theta =
            rope.and_then(|(Rope::Default { rope_theta } | Rope::Llama3 { rope_theta, .. })| {
                rope_theta
            });
        let theta = theta.or(self.rope_theta).unwrap_or(10_000.0);
        let size = self.head_size();
        let plain = (0..size).step_by(2).map(|i| theta.powf(i as f32 / size as f32).recip());
        let Some(Rope::Llama3 {
            factor,
            low_freq_factor: low,
            high_freq_factor: high,
            original_max_position_embeddings: context,
            ..
        }) = rope
        else {
            return plain.collect();
        };
        // Llama 3 slows the channels that turn only a few times within its first context.
        plain
            .map(|frequency| {
                let kept = ((context * frequency / TAU - low) / (high - low)).clamp(0.0, 1.0);
                frequency * (kept + (1.0 - kept) / factor)
            })
            .collect()
    }
}
