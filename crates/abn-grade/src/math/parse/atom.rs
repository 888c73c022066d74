//! The operands: numbers, letters, commands, calls and whatever is in brackets.

use std::f64::consts::{E, PI};

use super::{Complex, GREEK, LETTERS, Object, Parser, Scalar, function, one_or};

impl Parser<'_> {
    /// A command's argument: a group, or one digit or letter.
    pub(super) fn argument(&mut self) -> Option<Scalar> {
        match self.input.peek()? {
            '0'..='9' => Scalar::decimal(self.input.take(1), 0),
            _ => self.nested(Self::atom)?.scalar(),
        }
    }

    fn closed_by(&mut self, close: &'static str) -> Option<Scalar> {
        let value = self.sum()?.scalar()?;
        self.input.eat(close).map(|_| value)
    }

    pub(super) fn atom(&mut self) -> Option<Object> {
        if let Some(open) = self.input.eat(r"( [ { \{ \langle") {
            return self.bracketed(open);
        }
        Some(if self.input.has(r"\begin") {
            self.matrix()?
        } else if self.input.has(r"\infty ∞ infinity inf") {
            Object::Infinity { negative: false }
        } else if self.input.has(r"\emptyset \varnothing ∅") {
            Object::Set(Vec::new())
        } else if self.input.has(r"\mathbb{R} ℝ") {
            Object::tuple([true, false].map(|negative| Object::Infinity { negative }).into())
        } else if self.input.peek()?.is_ascii_digit() || self.input.sees(".") {
            Object::Scalar(self.number()?)
        } else if let Some(name) = self.input.eat(
            r"\frac \dfrac \tfrac \cfrac \binom \dbinom \sqrt sqrt √ \pi pi π | \lfloor \lceil",
        ) {
            Object::Scalar(self.command(name)?)
        } else if function(self.input.word()).is_some() {
            Object::Scalar(self.call()?)
        } else {
            self.letter()?
        })
    }

    fn bracketed(&mut self, open: &str) -> Option<Object> {
        if open == r"\{" && self.input.has(r"\}") {
            return Some(Object::Set(Vec::new()));
        }
        let visible = usize::from(open != "{");
        self.brackets += visible;
        let inside = self.list()?;
        self.brackets -= visible;
        Some(match (open, self.input.eat(r") ] } \} \rangle")?, inside) {
            (r"\{", r"\}", inside) => Object::Set(inside.into_items()),
            (r"\langle", r"\rangle", inside) => Object::tuple(inside.into_items()),
            ("(" | "[", close @ (")" | "]"), Object::List(items)) => {
                Object::Sequence([open.chars().next()?, close.chars().next()?], items)
            }
            ("(", ")", inside) | ("[", "]", inside) | ("{", "}", inside) => inside,
            _ => return None,
        })
    }

    fn matrix(&mut self) -> Option<Object> {
        if self.input.eat("{pmatrix} {bmatrix} {matrix} {array}")? == "{array}" {
            self.input.until('}')?;
        }
        let mut rows = Vec::new();
        while !self.input.has(r"\end") {
            rows.push(one_or(self.separated("&", Self::sum)?, |row| {
                Object::Sequence(['&'; 2], row)
            })?);
            if self.input.has(r"\\[") {
                self.input.until(']')?;
            }
            self.input.eat(r"\\");
        }
        self.input.until('}')?;
        Some(Object::Sequence(['|'; 2], rows))
    }

    fn number(&mut self) -> Option<Scalar> {
        let value = self.input.number(self.brackets == 0)?;
        if self.input.has("_") {
            // The base in `52_8` is a unit: the question says which to use.
            self.argument()?;
        }
        Some(match self.proper_fraction(value) {
            Some(fraction) => value.plus(fraction),
            None => value,
        })
    }

    /// The second part of a mixed number, `1\frac{4}{5}` or `1 4/5`.
    fn proper_fraction(&mut self, whole: Scalar) -> Option<Scalar> {
        whole.as_integer()?;
        let mut ahead = self.input;
        let is_latex = ahead.has(r"\frac \dfrac \tfrac");
        let mut part = |separator| -> Option<i64> {
            match (is_latex, ahead.peek()?) {
                (true, '0'..='9') => ahead.take(1).parse().ok(),
                (true, _) => ahead.eat("{").and_then(|_| ahead.until('}'))?.trim().parse().ok(),
                (false, _) if separator && !ahead.has("/") => None,
                (false, _) => ahead.number(false)?.as_integer(),
            }
        };
        let (top, bottom) = (part(false)?, part(true)?);
        (0 < top && top < bottom).then(|| {
            self.input = ahead;
            Scalar::integer(top).over(Scalar::integer(bottom))
        })
    }

    fn command(&mut self, name: &str) -> Option<Scalar> {
        let two = Scalar::integer(2);
        Some(match name {
            r"\pi" | "pi" | "π" => Scalar::constant(PI, 0.0),
            r"\sqrt" => {
                let degree = if self.input.has("[") { self.closed_by("]")? } else { two };
                self.argument()?.root(degree)
            }
            "sqrt" | "√" => self.nested(Self::atom)?.scalar()?.root(two),
            r"\binom" | r"\dbinom" => {
                let (n, k) = (self.argument()?, self.argument()?);
                n.factorial()?.over(k.factorial()?).over(n.plus(k.negated()).factorial()?)
            }
            "|" => {
                self.in_bars = true;
                let inside = self.closed_by("|")?;
                self.in_bars = false;
                function("abs")?(inside)
            }
            r"\lfloor" => self.closed_by(r"\rfloor")?.map_real(f64::floor),
            r"\lceil" => self.closed_by(r"\rceil")?.map_real(f64::ceil),
            _ => self.argument()?.over(self.argument()?),
        })
    }

    fn call(&mut self) -> Option<Scalar> {
        let name = self.input.take(self.input.word().len()).trim_start_matches('\\');
        let base = if name == "log" && self.input.has("_") { Some(self.argument()?) } else { None };
        let exponent = if self.input.has("^") { self.argument()? } else { Scalar::integer(1) };
        let outer = std::mem::replace(&mut self.in_angle, true);
        let bracketed = self.input.sees("( {");
        let mut argument =
            if bracketed { self.nested(Self::atom)? } else { self.power()? }.scalar()?;
        while !bracketed && self.sees_factor() && function(self.input.word()).is_none() {
            argument = argument.times(self.power()?.scalar()?);
        }
        self.in_angle = outer;
        if exponent.as_integer() == Some(-1) {
            return Some(function(&format!("arc{name}"))?(argument));
        }
        let value = match base {
            Some(base) => argument.map(Complex::ln).over(base.map(Complex::ln)),
            None => function(name)?(argument),
        };
        Some(value.power(exponent))
    }

    fn letter(&mut self) -> Option<Object> {
        let mut name = match self.input.eat(GREEK) {
            Some(command) => {
                let index = GREEK.split_whitespace().position(|known| known == command)?;
                LETTERS.split(' ').nth(index)?
            }
            // As a product of letters, "east" would equal "seat".
            None if self.input.word().len() > 3 => return None,
            None => self.input.take(self.input.peek().filter(|c| c.is_alphabetic())?.len_utf8()),
        }
        .to_owned();
        if self.input.has("_") {
            name += match self.input.has("{") {
                true => self.input.until('}')?.trim(),
                false => self.input.take(self.input.peek()?.len_utf8()),
            };
        }
        Some(match name.as_str() {
            "i" => Object::Scalar(Scalar::constant(0.0, 1.0)),
            "e" => Object::Scalar(Scalar::constant(E, 0.0)),
            _ => Object::Variable(Scalar::variable(&name)),
        })
    }
}
