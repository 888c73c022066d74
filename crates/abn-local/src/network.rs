//! The forward pass, for many continuations of a few prompts. Those of one prompt share its cache.

use candle_core::{D, DType, Device, Tensor};
use candle_nn::ops::{rms_norm, softmax_last_dim, swiglu};
use candle_nn::rotary_emb::rope_thd;
use rayon::prelude::*;

use crate::config::Config;
use crate::product::product;
use crate::weights::Weights;
use crate::{Error, Files};

type Computed<T = Tensor> = candle_core::Result<T>;

/// Which axis counts the tokens, in the keys and in the values.
const TOKEN_AXES: [usize; 2] = [2, 3];

/// For each layer, the keys of past tokens as `[kv heads, rows, tokens, head size]`, and their
/// values with the last two axes swapped, as [`product`] wants them.
#[derive(Clone, Default)]
pub struct Cache(Vec<[Tensor; 2]>);

impl Cache {
    pub fn tokens(&self) -> usize {
        self.0.first().map_or(0, |[keys, _]| keys.dims()[2])
    }

    pub fn truncate(&mut self, tokens: usize) -> Computed<()> {
        if tokens == 0 {
            self.0.clear();
        }
        self.change(|tensor, axis| tensor.narrow(axis, 0, tokens)?.contiguous())
    }

    /// Keeps these rows, in this order. A row may be named more than once.
    pub fn select(&mut self, rows: &[u32]) -> Computed<()> {
        if self.0.first().is_none_or(|[keys, _]| rows.iter().copied().eq(0..keys.dims()[1] as u32))
        {
            return Ok(());
        }
        let rows = Tensor::new(rows, &Device::Cpu)?;
        self.change(|tensor, _| tensor.index_select(&rows, 1))
    }

    fn change(&mut self, change: impl Fn(&Tensor, usize) -> Computed) -> Computed<()> {
        for (tensor, axis) in self.0.iter_mut().flat_map(|layer| layer.iter_mut().zip(TOKEN_AXES)) {
            *tensor = change(tensor, axis)?;
        }
        Ok(())
    }

    fn append(&mut self, layer: usize, new: [Tensor; 2]) -> Computed<&[Tensor; 2]> {
        match self.0.get_mut(layer) {
            None => self.0.push(new),
            Some(old) => {
                for ((old, new), axis) in old.iter_mut().zip(&new).zip(TOKEN_AXES) {
                    *old = Tensor::cat(&[old, new], axis)?;
                }
            }
        }
        Ok(&self.0[layer])
    }
}

/// Rows that follow the `shared` tokens, and the new tokens of each row in turn.
pub struct Strand<'a> {
    pub shared: &'a Cache,
    pub own: &'a mut Cache,
    pub tokens: &'a [u32],
}

struct Linear {
    weight: Tensor,
    bias: Option<Tensor>,
}

impl Linear {
    /// Stacks the projections `parts`, each with its number of outputs, to compute them as one.
    fn load(weights: &Weights, inputs: usize, parts: &[(String, usize)]) -> Result<Self, Error> {
        let (mut matrices, mut biases) = (Vec::new(), Vec::new());
        let biased = weights.contains(&format!("{}.bias", parts[0].0));
        for (name, outputs) in parts {
            matrices.push(weights.matrix(&format!("{name}.weight"), *outputs, inputs)?);
            if biased {
                biases.push(weights.vector(&format!("{name}.bias"), *outputs)?);
            }
        }
        Ok(Self {
            weight: Tensor::cat(&matrices, 0)?,
            bias: biased.then(|| Tensor::cat(&biases, 0)).transpose()?,
        })
    }

    fn apply(&self, x: &Tensor) -> Computed {
        let y = product(x, &self.weight)?;
        match &self.bias {
            Some(bias) => y.broadcast_add(bias),
            None => Ok(y),
        }
    }
}

struct Layer {
    attention_norm: Tensor,
    query_key_value: Linear,
    output: Linear,
    mlp_norm: Tensor,
    gate_up: Linear,
    down: Linear,
}

impl Layer {
    fn load(weights: &Weights, config: &Config, index: usize) -> Result<Self, Error> {
        let (hidden, inner) = (config.hidden_size, config.intermediate_size);
        let queries = config.num_attention_heads * config.head_size();
        let keys = config.kv_heads() * config.head_size();
        let norm =
            |name| weights.vector(&format!("model.layers.{index}.{name}_layernorm.weight"), hidden);
        let linear = |block, inputs, parts: &[(&str, usize)]| {
            let named =
                |&(name, outputs)| (format!("model.layers.{index}.{block}.{name}_proj"), outputs);
            Linear::load(weights, inputs, &parts.iter().map(named).collect::<Vec<_>>())
        };
        Ok(Self {
            attention_norm: norm("input")?,
            query_key_value: linear(
                "self_attn",
                hidden,
                &[("q", queries), ("k", keys), ("v", keys)],
            )?,
            output: linear("self_attn", queries, &[("o", hidden)])?,
            mlp_norm: norm("post_attention")?,
            gate_up: linear("mlp", hidden, &[("gate", inner), ("up", inner)])?,
            down: linear("mlp", inner, &[("down", hidden)])?,
        })
    }
}

pub struct Network {
    pub config: Config,
    frequencies: Tensor,
    embedding: Tensor,
    layers: Vec<Layer>,
    norm: Tensor,
    head: Linear,
}

impl Network {
    pub fn load(files: &Files) -> Result<Self, Error> {
        let (config, weights) = (&files.config, &files.tensors);
        let table = |name| weights.matrix(name, config.vocab_size, config.hidden_size);
        let embedding = table("model.embed_tokens.weight")?;
        let weight =
            if config.tie_word_embeddings { embedding.clone() } else { table("lm_head.weight")? };
        let layers = (0..config.num_hidden_layers).into_par_iter();
        Ok(Self {
            config: config.clone(),
            frequencies: Tensor::new(config.frequencies(), &Device::Cpu)?,
            embedding,
            layers: layers
                .map(|index| Layer::load(weights, config, index))
                .collect::<Result<_, _>>()?,
            norm: weights.vector("model.norm.weight", config.hidden_size)?,
            head: Linear { weight, bias: None },
        })
    }

    /// Adds `tokens` to the one row of `prompt`, and gives the logits of the token after them.
    pub fn read(&self, prompt: &mut Cache, tokens: &[u32]) -> Computed<Vec<f32>> {
        let strand = Strand { shared: &Cache::default(), own: prompt, tokens };
        Ok(self.forward(vec![strand], tokens.len())?.remove(0))
    }

    /// Adds one token to each row, and gives each row's logits.
    pub fn step(&self, strands: Vec<Strand<'_>>) -> Computed<Vec<Vec<f32>>> {
        self.forward(strands, 1)
    }

    /// Adds `new` tokens to each row. Only attention keeps the strands apart.
    fn forward(&self, mut strands: Vec<Strand<'_>>, new: usize) -> Computed<Vec<Vec<f32>>> {
        // From inside the pool, the many small parallel operations need not wake a thread each.
        rayon::scope(|_| {
            let config = &self.config;
            let places = strands.iter().map(|strand| self.place(strand, new));
            let places: Vec<_> = places.collect::<Computed<_>>()?;
            let tokens = strands.iter().flat_map(|strand| strand.tokens.iter().copied());
            let tokens = Tensor::from_iter(tokens, &Device::Cpu)?;
            let mut x = self.embedding.embedding(&tokens)?.to_dtype(DType::F32)?;
            for (index, layer) in self.layers.iter().enumerate() {
                let normed = rms_norm(&x, &layer.attention_norm, config.rms_norm_eps)?;
                let all = layer.query_key_value.apply(&normed)?;
                let (mut mixed, mut first) = (Vec::new(), 0);
                for (strand, place) in strands.iter_mut().zip(&places) {
                    let own = all.narrow(0, first, strand.tokens.len())?;
                    mixed.push(self.mix(&own, strand, place, index)?);
                    first += strand.tokens.len();
                }
                x = (x + layer.output.apply(&Tensor::cat(&mixed, 0)?)?)?;

                let normed = rms_norm(&x, &layer.mlp_norm, config.rms_norm_eps)?;
                x = (x + layer.down.apply(&swiglu(&layer.gate_up.apply(&normed)?)?)?)?;
            }
            let rows = tokens.elem_count() / new;
            let last = x.reshape((rows, new, ()))?.narrow(1, new - 1, 1)?.reshape((rows, ()))?;
            self.head.apply(&rms_norm(&last, &self.norm, config.rms_norm_eps)?)?.to_vec2()
        })
    }

    fn place(&self, strand: &Strand<'_>, new: usize) -> Computed<Place> {
        let past = strand.own.tokens();
        let start = strand.shared.tokens() + past;
        let positions = Tensor::from_iter((start..start + new).map(|at| at as f32), &Device::Cpu)?;
        let angles = positions.unsqueeze(1)?.broadcast_mul(&self.frequencies)?;
        let group = self.config.num_attention_heads / self.config.kv_heads();
        let mask = (new > 1).then(|| causal_mask(past, new, group)).transpose()?;
        Ok(Place { new, cos: angles.cos()?, sin: angles.sin()?, mask })
    }

    /// One layer's attention, from the queries, keys and values of a strand's new tokens.
    fn mix(&self, all: &Tensor, strand: &mut Strand<'_>, place: &Place, layer: usize) -> Computed {
        let (config, Place { new, cos, sin, mask }) = (&self.config, place);
        let (heads, kv_heads, size) =
            (config.num_attention_heads, config.kv_heads(), config.head_size());
        let (new, rows) = (*new, strand.tokens.len() / new);
        let all = all.reshape((rows, new, (), size))?;
        let turned = rope_thd(&all.narrow(2, 0, heads + kv_heads)?.contiguous()?, cos, sin)?;
        // The query heads that share a key head become rows of one matrix.
        let by_kv_head = |part: Tensor| {
            let part = part.reshape((rows, new, kv_heads, ()))?.permute((2, 0, 1, 3))?;
            part.contiguous()?.reshape((kv_heads, rows, (), size))
        };
        let queries = (by_kv_head(turned.narrow(2, 0, heads)?)? / (size as f64).sqrt())?;
        let keys = by_kv_head(turned.narrow(2, heads, kv_heads)?)?;
        let values = by_kv_head(all.narrow(2, heads + kv_heads, kv_heads)?)?;
        let own = strand.own.append(layer, [keys, values.t()?.contiguous()?])?;
        let mixed = attend(&queries, strand.shared.0.get(layer), own, mask.as_ref())?;
        mixed.reshape((kv_heads, rows * new, ()))?.transpose(0, 1)?.reshape((rows * new, ()))
    }
}

/// Where a strand's new tokens stand.
struct Place {
    new: usize,
    cos: Tensor,
    sin: Tensor,
    mask: Option<Tensor>,
}

/// Hides later tokens from each of the `group` queries of each new token.
fn causal_mask(past: usize, new: usize, group: usize) -> Computed {
    let row = |query| {
        (0..past + new).map(
            move |key| {
                if key > past + query / group { f32::NEG_INFINITY } else { 0.0 }
            },
        )
    };
    Tensor::from_iter((0..new * group).flat_map(row), &Device::Cpu)?.reshape((new * group, ()))
}

/// One softmax over the tokens that all rows share and each row's own.
fn attend(
    queries: &Tensor,
    shared: Option<&[Tensor; 2]>,
    [keys, values]: &[Tensor; 2],
    mask: Option<&Tensor>,
) -> Computed {
    let mut scores = product(queries, keys)?;
    if let Some(mask) = mask {
        scores = scores.broadcast_add(mask)?;
    }
    let Some([shared_keys, shared_values]) = shared else {
        return product(&softmax_last_dim(&scores)?, values);
    };
    let (kv_heads, rows, each, _) = queries.dims4()?;
    let for_all_rows = |left: &Tensor, right: &Tensor| {
        product(&left.reshape((kv_heads, 1, rows * each, ()))?, right)?.reshape((
            kv_heads,
            rows,
            each,
            (),
        ))
    };
    let shared_scores = for_all_rows(queries, shared_keys)?;
    let weights = softmax_last_dim(&Tensor::cat(&[&shared_scores, &scores], D::Minus1)?)?;
    let (first, rest) = (shared_keys.dim(2)?, keys.dim(2)?);
    for_all_rows(&weights.narrow(3, 0, first)?, shared_values)?
        + product(&weights.narrow(3, first, rest)?, values)?
}
