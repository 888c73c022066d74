use candle_core::{DType, Device, Tensor};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::params;
use super::tiny::{HEAD, HEADS, HIDDEN, KV_HEADS, LAYERS, Tiny};
use crate::network::{Cache, Network, Strand};
use crate::product::product;
use crate::sampling::Sampling;

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn distance(a: &[f32], b: &[f32]) -> f32 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).sum()
}

fn flat(tensor: &Tensor) -> Vec<f32> {
    tensor.to_dtype(DType::F32).unwrap().flatten_all().unwrap().to_vec1().unwrap()
}

/// The architecture written out one token at a time, with no code in common with the network.
fn reference(tiny: &Tiny, tokens: &[u32]) -> Vec<f32> {
    let get = |name: String| tiny.tensors.get(&name).map(flat);
    let linear = |name: &str, x: &[f32]| -> Vec<f32> {
        let bias = get(format!("{name}.bias"));
        let weight = get(format!("{name}.weight")).unwrap();
        let rows = weight.chunks(x.len()).enumerate();
        rows.map(|(i, row)| dot(row, x) + bias.as_ref().map_or(0.0, |bias| bias[i])).collect()
    };
    let norm = |name: &str, x: &[f32]| -> Vec<f32> {
        let rms = (dot(x, x) / x.len() as f32 + 1e-5).sqrt();
        x.iter()
            .zip(get(format!("{name}.weight")).unwrap())
            .map(|(x, gain)| x / rms * gain)
            .collect()
    };
    let turn = |mut x: Vec<f32>, position: usize| {
        for head in x.chunks_mut(HEAD) {
            for i in 0..HEAD / 2 {
                let (sin, cos) =
                    (position as f32 / 100f32.powf(2.0 * i as f32 / HEAD as f32)).sin_cos();
                let (a, b) = (head[i], head[i + HEAD / 2]);
                (head[i], head[i + HEAD / 2]) = (a * cos - b * sin, a * sin + b * cos);
            }
        }
        x
    };
    let add = |x: &mut Vec<f32>, y: Vec<f32>| x.iter_mut().zip(y).for_each(|(x, y)| *x += y);

    let table = get("model.embed_tokens.weight".into()).unwrap();
    let mut xs: Vec<_> =
        tokens.iter().map(|&token| table[token as usize * HIDDEN..][..HIDDEN].to_vec()).collect();
    for layer in 0..LAYERS {
        let name = |part: &str| format!("model.layers.{layer}.{part}");
        let (mut keys, mut values) = (Vec::new(), Vec::new());
        for (position, x) in xs.iter_mut().enumerate() {
            let normed = norm(&name("input_layernorm"), x);
            let query = turn(linear(&name("self_attn.q_proj"), &normed), position);
            keys.push(turn(linear(&name("self_attn.k_proj"), &normed), position));
            values.push(linear(&name("self_attn.v_proj"), &normed));
            let mut mixed = Vec::new();
            for (head, query) in query.chunks(HEAD).enumerate() {
                let at = head / (HEADS / KV_HEADS) * HEAD;
                let weights: Vec<_> = keys
                    .iter()
                    .map(|key| (dot(query, &key[at..]) / (HEAD as f32).sqrt()).exp())
                    .collect();
                let channel = |i| values.iter().map(|value| value[at + i]).collect::<Vec<f32>>();
                mixed.extend(
                    (0..HEAD).map(|i| dot(&weights, &channel(i)) / weights.iter().sum::<f32>()),
                );
            }
            add(x, linear(&name("self_attn.o_proj"), &mixed));
            let normed = norm(&name("post_attention_layernorm"), x);
            let gates = linear(&name("mlp.gate_proj"), &normed).into_iter();
            let ups = linear(&name("mlp.up_proj"), &normed);
            let inner: Vec<_> =
                gates.zip(ups).map(|(gate, up)| gate / (1.0 + (-gate).exp()) * up).collect();
            add(x, linear(&name("mlp.down_proj"), &inner));
        }
    }
    let head =
        if tiny.tensors.contains_key("lm_head.weight") { "lm_head" } else { "model.embed_tokens" };
    linear(head, &norm("model.norm", &xs[xs.len() - 1]))
}

#[test]
fn cached_and_branched_logits_match_the_reference() {
    let models = [
        Tiny::llama(),
        Tiny::new(DType::F16, json!({"model_type": "qwen2", "tie_word_embeddings": true})),
        Tiny::new(
            DType::F32,
            json!({"rope_theta": null, "rope_parameters": {"rope_type": "default", "rope_theta": 100}}),
        ),
    ];
    for tiny in models {
        let matches =
            |logits: &[f32], tokens: &[u32]| distance(logits, &reference(&tiny, tokens)) < 1e-3;
        let network = Network::load(&tiny.files()).unwrap();
        let (mut prompt, mut rows) = (Cache::default(), Cache::default());
        assert!(matches(&network.read(&mut prompt, &[3, 4, 9, 9]).unwrap(), &[3, 4, 9, 9]));
        prompt.truncate(2).unwrap();
        assert!(matches(&network.read(&mut prompt, &[5, 6, 7]).unwrap(), &[3, 4, 5, 6, 7]));
        network
            .step(vec![Strand { shared: &prompt, own: &mut rows, tokens: &[10, 11, 12] }])
            .unwrap();
        rows.select(&[2, 0, 2]).unwrap();
        let logits = network
            .step(vec![Strand { shared: &prompt, own: &mut rows, tokens: &[20, 21, 22] }])
            .unwrap();
        assert!(matches(&logits[0], &[3, 4, 5, 6, 7, 12, 20]));
        assert!(matches(&logits[1], &[3, 4, 5, 6, 7, 10, 21]));
        assert!(matches(&logits[2], &[3, 4, 5, 6, 7, 12, 22]));
        assert!(!matches(&logits[2], &[4, 3, 5, 6, 7, 12, 22]));
    }
}

#[test]
fn llama3_scaling_keeps_fast_channels_and_slows_the_rest() {
    let scaling = json!({
        "rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4,
        "original_max_position_embeddings": 64,
    });
    let tiny = Tiny::new(DType::F32, json!({"rope_theta": 1000, "rope_scaling": scaling}));
    // Unscaled they are 1, 0.1 and 0.01. The second turns 1.0186 times in 64 positions.
    let blended = 0.1 * (0.0062 + 0.9938 / 8.0);
    assert!(distance(&tiny.files().config.frequencies(), &[1.0, blended, 0.01 / 8.0]) < 1e-6);
}

#[test]
fn products_of_any_shape_are_right_and_ignore_the_other_rows() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    for dtype in [DType::F32, DType::BF16].repeat(20) {
        let [batch, m, n, k] = [3, 8, 70, 40].map(|most| rng.random_range(1..=most));
        let mut random = |rows| {
            let values = (0..batch * rows * k).map(|_| rng.random_range(-1.0..1f32));
            Tensor::from_iter(values, &Device::Cpu).unwrap().reshape((batch, rows, k)).unwrap()
        };
        let (left, right) = (random(m), random(n).to_dtype(dtype).unwrap());
        let all = product(&left, &right).unwrap();
        let expected = left.matmul(&right.to_dtype(DType::F32).unwrap().t().unwrap()).unwrap();
        assert!(distance(&flat(&all), &flat(&expected)) < 1e-5 * (batch * m * n) as f32);
        let last = |tensor: &Tensor| tensor.narrow(1, m - 1, 1).unwrap();
        assert_eq!(flat(&product(&last(&left), &right).unwrap()), flat(&last(&all)));
    }
}

#[test]
fn draws_follow_the_parameters() {
    const DRAWS: usize = 10_000;
    let logits = [0.2f32, 0.5, 0.05, 0.25].map(f32::ln);
    let follows = |json, expected: [f32; 4]| {
        let odds = Sampling::new(&params(json)).unwrap().odds(&logits).unwrap();
        let mut counts = [0.0; 4];
        // One draw from each of many neighbouring seeds, as a task's samples make them.
        for seed in 0..DRAWS as u64 {
            counts[odds.draw(&mut Xoshiro256PlusPlus::seed_from_u64(seed)) as usize] += 1.0;
        }
        let total: f32 = expected.iter().sum();
        counts.iter().zip(expected).all(|(count, weight)| {
            let (p, n) = (weight / total, DRAWS as f32);
            (count - n * p).abs() <= 4.0 * (n * p * (1.0 - p)).sqrt()
        })
    };
    assert!(follows(json!({}), [0.2, 0.5, 0.05, 0.25]));
    assert!(!follows(json!({"temperature": 1.2}), [0.2, 0.5, 0.05, 0.25]));
    assert!(follows(json!({"temperature": 0.5}), [0.04, 0.25, 0.0025, 0.0625]));
    assert!(follows(json!({"temperature": 0}), [0.0, 1.0, 0.0, 0.0]));
    assert!(follows(json!({"top_k": 2}), [0.0, 0.5, 0.0, 0.25]));
    assert!(follows(json!({"top_p": 0.8}), [0.2, 0.5, 0.0, 0.25]));
    assert!(follows(json!({"top_k": 2, "top_p": 0.6}), [0.0, 1.0, 0.0, 0.0]));
}
