//! Five claims about scaling, each held against the evidence.

use abn_stats::{Estimate, TAIL};
use serde::Serialize;

use super::generations::{BIASED, ROUNDING, never_above, shown, span};
use super::{AtQuality, Curve, Generations, Saturation, Scaling, Succession};
use crate::data::Data;
use crate::picks::Picker;
use crate::{Facet, Finding};

#[derive(Clone, Debug, Serialize)]
pub struct Claim {
    pub claim: &'static str,
    pub status: Support,
    pub evidence: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Support {
    Supported,
    Contradicted,
    Open,
}

const CLAIMS: [&str; 5] = [
    "Whole systems gain more between generations than controlled single agents do.",
    "The newer model needs less compute for a fixed quality.",
    "The newer model needs fewer agents for a fixed quality.",
    "Gains from more agents level off or reverse, at a point that depends on the task.",
    "The highest-quality cell is not the most efficient one.",
];

/// A status and its evidence, or what is missing.
type Judged = Result<(Support, String), String>;

impl Picker<'_> {
    /// The first three are judged on the two newest generations.
    pub(super) fn claims(
        &self,
        scaling: &Scaling,
        generations: &Generations,
        finding: Option<&Finding>,
    ) -> Vec<Claim> {
        let latest = generations.successions.result().map(|all| &all[all.len() - 1]);
        let latest =
            latest.and_then(|it| it.uncorrected_bias.map_or(Ok(it), |_| Err(BIASED.into())));
        let judged = [
            latest.clone().and_then(systems_gain_more),
            latest
                .clone()
                .and_then(|latest| needs_less(latest, &latest.cost_ratios, &self.unit.to_string())),
            latest.and_then(|latest| needs_less(latest, &latest.agent_ratios, "agents")),
            scaling
                .agents
                .result()
                .and_then(|curves| self.gains_level_off(curves, scaling.least_gain)),
            finding
                .ok_or("no cell has a score, other than an upper bound".to_owned())
                .and_then(|finding| self.leaders_differ(finding)),
        ];
        let claim = |(claim, judged): (&'static str, Judged)| {
            let (status, evidence) = judged
                .unwrap_or_else(|missing| (Support::Open, format!("Not measured: {missing}.")));
            Claim { claim, status, evidence }
        };
        CLAIMS.into_iter().zip(judged).map(claim).collect()
    }

    fn gains_level_off(&self, curves: &[Curve], least_gain: f64) -> Judged {
        let is_real = |curve: &&Curve| curve.cells.iter().all(|&cell| self.may_pick(cell));
        let curves: Vec<&Curve> = curves.iter().filter(is_real).collect();
        if curves.is_empty() {
            return Err("every curve over agents is an upper bound".to_owned());
        }
        let by_tier = self.data.split(|task| Facet::Tier.labels(task));
        let kinds = if by_tier.len() > 1 {
            by_tier
        } else {
            self.data.split(|task| Facet::Group.labels(task))
        };
        let tests = curves.iter().map(|curve| curve.cells.len() - 1).sum::<usize>() * kinds.len();
        for curve in &curves {
            let spots = kinds.iter().filter_map(|(kind, data)| {
                Some((data.sweet_spot(&curve.cells, least_gain)?, kind))
            });
            let Some((place, early)) = spots.min() else {
                continue;
            };
            // The other kind must gain more than the first one can, or they might be alike.
            let gains_on = |data: &Data| {
                let mut gains = curve.cells[place + 1..]
                    .iter()
                    .filter_map(|&later| data.gain(later, curve.cells[place]));
                gains.any(|gain| gain.p_at_most(least_gain) < TAIL / tests as f64)
            };
            if let Some((late, _)) = kinds.iter().find(|(_, data)| gains_on(data)) {
                let cell = &self.cells[curve.cells[place]].cell;
                return Ok((
                    Support::Supported,
                    format!(
                        "Past ({cell}), `{early}` tasks gain less than {least_gain}, and `{late}` tasks gain more."
                    ),
                ));
            }
        }
        let level =
            curves.iter().filter(|curve| curve.sweet_spot.is_some() || curve.reverses).count();
        if level == 0 && curves.iter().all(|curve| curve.saturation == Saturation::Rising) {
            return Ok((
                Support::Contradicted,
                "Quality still rises at the most agents measured.".to_owned(),
            ));
        }
        let evidence = format!(
            "{level} of {} curves are shown to level off or reverse, and no two tiers or groups are shown to differ in where.",
            curves.len()
        );
        Ok((Support::Open, evidence))
    }

    fn leaders_differ(&self, finding: &Finding) -> Judged {
        if !finding.favoured_over.is_empty() {
            return Err(BIASED.into());
        }
        let (best, cells) = (&self.cells[finding.best].cell, self.contenders().count());
        let (Some(efficient), Some(level), 2..) = (finding.efficient, finding.quality, cells)
        else {
            return Err(
                "it needs two cells with known costs, and a level of quality that one reaches"
                    .to_owned(),
            );
        };
        if let Some((gain, ratio)) = finding.gain.zip(finding.cost_ratio) {
            // At a lower level the cheaper cell is still the more efficient, so it need not be sure of this one.
            let status = if gain.low > 0.0 && ratio.low > 1.0 + ROUNDING {
                Support::Supported
            } else {
                Support::Open
            };
            let (other, gain, ratio) = (&self.cells[efficient].cell, text(gain), text(ratio));
            return Ok((
                status,
                format!(
                    "({other}) is the cheapest to reach {level}; ({best}) scores {gain} more at {ratio} times the cost."
                ),
            ));
        }
        // The best cell must be shown to beat each rival on quality, and to cost no more.
        let is_beaten = |rival: usize| {
            let is_worse =
                self.data.gain(finding.best, rival).is_some_and(|gain| gain.p_at_most(0.0) < TAIL);
            let ratio = self.data.cost_ratio(finding.best, rival, self.unit);
            is_worse && ratio.is_some_and(|ratio| ratio.high(TAIL) < 1.0 + ROUNDING)
        };
        Ok(match self.contenders().filter(|cell| *cell != finding.best).all(is_beaten) {
            true => (
                Support::Contradicted,
                format!("({best}) is shown to be both the best and the cheapest."),
            ),
            false => (
                Support::Open,
                format!(
                    "({best}) seems both the best and the cheapest to reach {level}, but is not shown to be at every level."
                ),
            ),
        })
    }
}

fn systems_gain_more(latest: &Succession) -> Judged {
    let excess = *latest.excess_gain.result()?;
    let status = match (excess.low > 0.0, excess.high < 0.0) {
        (true, _) => Support::Supported,
        (_, true) => Support::Contradicted,
        _ => Support::Open,
    };
    Ok((
        status,
        format!(
            "From {} to {}, the max-elicited gain less the controlled gain is {}.",
            latest.old,
            latest.new,
            text(excess)
        ),
    ))
}

fn needs_less(latest: &Succession, ratios: &[AtQuality<Estimate>], resource: &str) -> Judged {
    if ratios.is_empty() {
        return Err(format!(
            "it needs a quality that both generations reach, with known {resource}"
        ));
    }
    let (less, more) = shown(ratios);
    let (status, found) = match (span(&less), span(&more)) {
        (_, Some(levels)) => (Support::Contradicted, format!("needs more {resource} at {levels}")),
        (Some(levels), None) if never_above(ratios) => {
            (Support::Supported, format!("needs fewer {resource} at {levels}, and more at none"))
        }
        (Some(levels), None) => (
            Support::Open,
            format!("needs fewer {resource} at {levels}, but seems to need more at others"),
        ),
        (None, None) => (Support::Open, format!("is not shown to need more or fewer {resource}")),
    };
    Ok((status, format!("Against {}, {} {found}.", latest.old, latest.new)))
}

fn text(estimate: Estimate) -> String {
    let Estimate { mean, low, high } = estimate;
    match high.is_finite() {
        true => format!("{mean:.3} ({low:.3} to {high:.3})"),
        false => format!("{mean:.3} ({low:.3} or more)"),
    }
}
