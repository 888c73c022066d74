//! A recursive-descent parser that evaluates as it reads.

mod atom;

use std::f64::consts::PI;

use super::complex::{Complex, wave};
use super::cursor::Cursor;
use super::object::Object;
use super::relation::relate;
use super::scalar::Scalar;

const DEEPEST: usize = 32;
const GREEK: &str = r"\alpha \beta \gamma \delta \epsilon \theta \lambda \mu \rho \sigma \tau \phi
    \varphi \psi \omega \ell";
const LETTERS: &str = "α β γ δ ε θ λ μ ρ σ τ φ ϕ ψ ω ℓ";
const SHORT_UNITS: &str =
    "cm mm km kg mg ml mL ft in mph sq deg rad sec min hr hrs lb lbs oz per day";
const DEGREES: &str = r"^\circ ^{\circ} ° \degree";

/// Takes normalised text.
pub fn parse(text: &str) -> Option<Object> {
    let with = |upper_sign| {
        let input = Cursor { rest: text };
        let mut parser =
            Parser { input, upper_sign, depth: 0, brackets: 0, in_angle: false, in_bars: false };
        parser.list().filter(|_| parser.input.peek().is_none())
    };
    if ![r"\pm", r"\mp", "±"].iter().any(|sign| text.contains(sign)) {
        return with(true);
    }
    Some(Object::Set([with(true)?.into_items(), with(false)?.into_items()].concat()))
}

pub fn function(name: &str) -> Option<fn(Scalar) -> Scalar> {
    Some(match name.trim_start_matches('\\') {
        "sin" => |x| x.map_real(|x| wave(f64::sin, x)),
        "cos" => |x| x.map_real(|x| wave(f64::cos, x)),
        "tan" => |x| x.map_real(|x| wave(f64::sin, x) / wave(f64::cos, x)),
        "cot" => |x| x.map_real(|x| wave(f64::cos, x) / wave(f64::sin, x)),
        "sec" => |x| x.map_real(|x| wave(f64::cos, x).recip()),
        "csc" => |x| x.map_real(|x| wave(f64::sin, x).recip()),
        "arcsin" => |x| x.map_real(f64::asin),
        "arccos" => |x| x.map_real(f64::acos),
        "arctan" => |x| x.map_real(f64::atan),
        "sinh" => |x| x.map_real(f64::sinh),
        "cosh" => |x| x.map_real(f64::cosh),
        "tanh" => |x| x.map_real(f64::tanh),
        "exp" => |x| x.map(Complex::exp),
        "ln" => |x| x.map(Complex::ln),
        "log" => |x| x.map(Complex::ln).over(Scalar::integer(10).map(Complex::ln)),
        "abs" => |x| x.map(|z| Complex::real(z.abs())),
        _ => return None,
    })
}

struct Parser<'a> {
    input: Cursor<'a>,
    /// Whether `±` is read as plus in this pass.
    upper_sign: bool,
    depth: usize,
    brackets: usize,
    /// Degrees are a mere unit, except in the argument of a function.
    in_angle: bool,
    in_bars: bool,
}

impl<'a> Parser<'a> {
    fn separated(
        &mut self,
        by: &'static str,
        item: fn(&mut Self) -> Option<Object>,
    ) -> Option<Vec<Object>> {
        let mut items = vec![item(self)?];
        while self.input.has(by) {
            self.input.eat("or and");
            items.push(item(self)?);
        }
        Some(items)
    }

    fn list(&mut self) -> Option<Object> {
        let items = self.separated(", ; or and", Self::relation)?;
        one_or(items, Object::List)
    }

    fn relation(&mut self) -> Option<Object> {
        const SIGNS: &str = r"<= >= < > = ≤ ≥ ≈ ∈ \le \leq \ge \geq \lt \gt \approx \in";
        let (mut sides, mut signs) = (vec![self.union()?], Vec::new());
        while let Some(sign) = self.input.eat(SIGNS) {
            signs.push(sign);
            sides.push(self.union()?);
        }
        relate(sides, &signs)
    }

    fn union(&mut self) -> Option<Object> {
        let parts = self.separated(r"\cup ∪", |parser| {
            one_or(parser.separated(":", Self::sum)?, |terms| Object::Sequence([':'; 2], terms))
        })?;
        one_or(parts, |parts| Object::Set(parts.into_iter().flat_map(Object::into_items).collect()))
    }

    /// Whether the next sign is a minus, if there is one.
    fn sign(&mut self) -> Option<bool> {
        Some(match self.input.eat(r"+ - \pm ± \mp")? {
            "+" => false,
            "-" => true,
            sign => (sign == r"\mp") == self.upper_sign,
        })
    }

    fn signed(&mut self, operand: fn(&mut Self) -> Option<Object>) -> Option<Object> {
        let mut negative = false;
        while let Some(minus) = self.sign() {
            negative ^= minus;
        }
        Some(match operand(self)? {
            value if !negative => value,
            Object::Infinity { .. } => Object::Infinity { negative },
            Object::Percent(value) => Object::Percent(value.negated()),
            value => Object::Scalar(value.scalar()?.negated()),
        })
    }

    fn sum(&mut self) -> Option<Object> {
        let mut sum = self.signed(Self::product)?;
        while self.input.sees(r"+ - \pm ± \mp") {
            sum = Object::Scalar(sum.scalar()?.plus(self.signed(Self::product)?.scalar()?));
        }
        Some(sum)
    }

    fn product(&mut self) -> Option<Object> {
        let mut product = self.power()?;
        loop {
            let value = if self.input.has(r"* \cdot \times × ·") {
                product.scalar()?.times(self.signed(Self::power)?.scalar()?)
            } else if self.input.has(r"/ \div ÷ \over") {
                product.scalar()?.over(self.signed(Self::power)?.scalar()?)
            } else if let Some(unit) = self.unit() {
                return self.after_unit(product, unit);
            } else if self.sees_factor() {
                product.scalar()?.times(self.power()?.scalar()?)
            } else {
                return Some(product);
            };
            product = Object::Scalar(value);
        }
    }

    fn sees_factor(&self) -> bool {
        const STARTS: &str = r"( { √ π \pi \frac \dfrac \tfrac \sqrt \binom \dbinom \lfloor \lceil";
        let input = self.input;
        input.sees(STARTS)
            || input.sees(GREEK)
            || function(input.word()).is_some()
            || input.sees("|") && !self.in_bars
            || input.peek().is_some_and(char::is_alphabetic) && !input.sees("or and")
    }

    /// Words after a value: in `\text{}`, or unlike a row of variables.
    fn unit(&mut self) -> Option<&'a str> {
        if self.input.has("⟦") {
            return self.input.until('⟧');
        }
        let word = self.input.word();
        let is_long =
            word.len() > 3 && !word.starts_with('\\') && word != "sqrt" && function(word).is_none();
        let is_unit = is_long || self.input.sees(SHORT_UNITS);
        let set_off = self.input.rest.starts_with(' ') || word.len() > 4;
        (is_unit && set_off).then(|| self.input.take(word.len()))
    }

    fn after_unit(&mut self, value: Object, unit: &str) -> Option<Object> {
        loop {
            if self.input.has("^") {
                self.argument()?;
            } else if !self.input.has("/") && self.unit().is_none() {
                break;
            }
        }
        let scale =
            |exponent| Some(Object::Scalar(value.scalar()?.times(Scalar::decimal("1", exponent)?)));
        match unit.split(' ').next()? {
            "percent" => Some(Object::Percent(value.scalar()?)),
            "thousand" => scale(3),
            "million" => scale(6),
            "billion" => scale(9),
            _ => Some(value),
        }
    }

    /// Every cycle of the grammar passes through here.
    fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.depth += 1;
        let value = (self.depth <= DEEPEST).then(|| inner(self))?;
        self.depth -= 1;
        value
    }

    fn power(&mut self) -> Option<Object> {
        let mut base = self.nested(Self::atom)?;
        loop {
            base = if self.input.has(DEGREES) {
                let unit = Scalar::constant(PI / 180.0, 0.0);
                if self.in_angle { Object::Scalar(base.scalar()?.times(unit)) } else { base }
            } else if self.input.has("^ **") {
                // Plain `2^10` is 1024, though LaTeX would raise only the 1.
                let exponent = self.nested(|parser| match parser.input.sees("{") {
                    true => parser.atom(),
                    false => parser.signed(Self::power),
                })?;
                Object::Scalar(base.scalar()?.power(exponent.scalar()?))
            } else if self.input.has("!") {
                // A double factorial is something else.
                let value = base.scalar().filter(|_| !self.input.sees("!"))?;
                Object::Scalar(value.factorial()?)
            } else if self.input.has(r"\% %") {
                Object::Percent(base.scalar()?)
            } else {
                return Some(base);
            };
        }
    }
}

fn one_or(mut items: Vec<Object>, many: impl FnOnce(Vec<Object>) -> Object) -> Option<Object> {
    if items.len() == 1 { items.pop() } else { Some(many(items)) }
}
