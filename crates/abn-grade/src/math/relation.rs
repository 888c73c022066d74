//! Equations, and inequalities as the intervals that they describe.

use super::object::{Equation, Object};

/// `signs` stand between the `sides`.
pub fn relate(mut sides: Vec<Object>, signs: &[&str]) -> Option<Object> {
    if matches!(signs, [] | [r"\in" | "∈"]) {
        return sides.pop();
    }
    // In `\sqrt2 \approx 1.41`, the exact side is the answer.
    if let [exact @ .., r"\approx" | "≈"] = signs
        && !matches!(sides[exact.len()], Object::Variable(_))
    {
        sides.pop();
        return relate(sides, exact);
    }
    if signs.iter().all(|sign| matches!(*sign, "=" | "≈" | r"\approx")) {
        let right = sides.pop()?;
        let balance = (sides[0].scalar().zip(right.scalar())).map(|(a, b)| a.plus(b.negated()));
        return Some(match balance.filter(|balance| !balance.is_constant()) {
            Some(balance) => Object::Equation(Box::new(Equation {
                balance: balance.up_to_scale(),
                right,
                is_solved: matches!(sides[0], Object::Variable(_)),
            })),
            None => right,
        });
    }
    let strict = |less: &[&str], at_most: &[&str]| -> Option<Vec<bool>> {
        let is_strict =
            |sign| (less.contains(sign) || at_most.contains(sign)).then(|| less.contains(sign));
        signs.iter().map(is_strict).collect()
    };
    let strict = strict(&["<", r"\lt"], &["<=", "≤", r"\le", r"\leq"]).or_else(|| {
        sides.reverse();
        let mut strict = strict(&[">", r"\gt"], &[">=", "≥", r"\ge", r"\geq"])?;
        strict.reverse();
        Some(strict)
    })?;
    ascending(&sides, &strict)
}

fn ascending(sides: &[Object], strict: &[bool]) -> Option<Object> {
    let interval = |low: &Object, open_low, high: &Object, open_high| {
        let brackets = [if open_low { '(' } else { '[' }, if open_high { ')' } else { ']' }];
        Object::Sequence(brackets, vec![low.clone(), high.clone()])
    };
    let fixed = |side: &Object| side.scalar().is_none_or(|value| value.is_constant());
    let infinity = |negative| Object::Infinity { negative };
    Some(match (sides, strict) {
        ([low, Object::Variable(_), high], &[left, right]) => interval(low, left, high, right),
        ([Object::Variable(_), high], &[open]) if fixed(high) => {
            interval(&infinity(true), true, high, open)
        }
        ([low, Object::Variable(_)], &[open]) if fixed(low) => {
            interval(low, open, &infinity(false), true)
        }
        ([low, high], &[strictly]) => {
            let value = high.scalar()?.plus(low.scalar()?.negated());
            Object::Positive { value, strictly }
        }
        _ => return None,
    })
}
