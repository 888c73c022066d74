//! A model's `params`, and the choice of the next token.

use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;
use rand::rngs::Xoshiro256PlusPlus;
use serde_json::{Map, Value};

use crate::Error;

#[derive(Clone, Debug)]
pub struct Sampling {
    temperature: f64,
    top_k: usize,
    top_p: f64,
    pub stop: Vec<String>,
}

impl Sampling {
    pub fn new(params: &Map<String, Value>) -> Result<Self, Error> {
        let mut sampling =
            Self { temperature: 1.0, top_k: usize::MAX, top_p: 1.0, stop: Vec::new() };
        for (key, value) in params {
            let must_be = |what| Error::Params(format!("`{key}` is {value}, and must be {what}"));
            match key.as_str() {
                "temperature" => {
                    let temperature = value.as_f64().filter(|&t| t >= 0.0);
                    sampling.temperature =
                        temperature.ok_or_else(|| must_be("a number, 0 or more"))?;
                }
                "top_k" => {
                    let k = value.as_u64().filter(|&k| k > 0);
                    sampling.top_k =
                        k.ok_or_else(|| must_be("a whole number, 1 or more"))? as usize;
                }
                "top_p" => {
                    let p = value.as_f64().filter(|&p| p > 0.0 && p <= 1.0);
                    sampling.top_p = p.ok_or_else(|| must_be("above 0 and at most 1"))?;
                }
                "stop" => {
                    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                    let texts = items.iter().map(|item| {
                        item.as_str().filter(|text| !text.is_empty()).map(String::from)
                    });
                    let texts: Option<_> = texts.collect();
                    sampling.stop = texts
                        .ok_or_else(|| must_be("a string or a list of strings, none empty"))?;
                }
                _ => {
                    return Err(Error::Params(format!(
                        "`{key}` is unknown; use temperature, top_p, top_k or stop \
                         (the grid's `output_tokens` limits the length, and the experiment's `seed` sets the seeds)"
                    )));
                }
            }
        }
        if sampling.temperature == 0.0 {
            (sampling.temperature, sampling.top_k) = (1.0, 1);
        }
        Ok(sampling)
    }

    /// Applies the temperature, then `top_k`, then `top_p`, in the order that transformers does.
    pub fn odds(&self, logits: &[f32]) -> Result<Odds, Error> {
        let highest = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        let weigh = |&logit: &f32| (f64::from(logit - highest) / self.temperature).exp();
        let mut weights: Vec<f64> = logits.iter().map(weigh).collect();
        if self.top_k < weights.len() || self.top_p < 1.0 {
            let likelier = |&a: &usize, &b: &usize| logits[b].total_cmp(&logits[a]).then(a.cmp(&b));
            let mut best: Vec<usize> = (0..weights.len()).collect();
            if self.top_k < best.len() {
                best.select_nth_unstable_by(self.top_k, likelier);
                best.drain(self.top_k..).for_each(|token| weights[token] = 0.0);
            }
            best.sort_unstable_by(likelier);
            let mut wanted = self.top_p * weights.iter().sum::<f64>();
            for token in best {
                if wanted <= 0.0 {
                    weights[token] = 0.0;
                }
                wanted -= weights[token];
            }
        }
        match WeightedIndex::new(weights) {
            Ok(index) if !logits.iter().any(|logit| logit.is_nan()) => Ok(Odds(index)),
            _ => Err(Error::compute("its output is not a number, so its weights may be damaged")),
        }
    }
}

/// The chances of each next token.
pub struct Odds(WeightedIndex<f64>);

impl Odds {
    pub fn draw(&self, rng: &mut Xoshiro256PlusPlus) -> u32 {
        self.0.sample(rng) as u32
    }
}
