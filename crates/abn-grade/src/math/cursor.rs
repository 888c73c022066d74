//! Reads signs, words and numbers from LaTeX or plain notation.

use super::scalar::Scalar;
use crate::numeral::{lowered, vulgar};

/// Spacing, sizing, fonts and currencies, which carry no meaning.
const IGNORED: &str = r"\left. \right. \left \right \displaystyle \big \Big \bigl \bigr \Bigl \Bigr
    \quad \qquad \boxed \mathbf \boldsymbol \, \! \; \: \( \) \[ \] \$ $ € £ ~";
const TEXT: &str = r"\text \textbf \textrm \textit \mbox \mathrm \operatorname";

/// Rewrites what has several spellings, and unwraps `\text{}` around anything but words.
pub fn normalise(text: &str) -> String {
    let mut cursor = Cursor { rest: text };
    let mut out = String::new();
    loop {
        let rest = cursor.rest;
        let Some(c) = rest.chars().next() else {
            return out;
        };
        if cursor.eat_here(r"\\").is_some() {
            out.push_str(r"\\");
        } else if cursor.eat_here(r",\! {,}").is_some() {
            cursor.rest = cursor.rest.trim_start();
            out.push_str(if cursor.digits().len() == 3 { "" } else { ", " });
        } else if rest.starts_with(r"\ ") {
            cursor.rest = &rest[1..];
        } else if cursor.eat_here(IGNORED).is_some() {
            out.push(' ');
        } else if let Some(words) = cursor.text() {
            let words = words.trim_matches([' ', '~', '\\']);
            let letter = words.trim_matches(['(', ')']).len() == 1 && out.trim().is_empty();
            let is_math = letter
                || !words.contains(char::is_alphabetic)
                || words.contains(|c: char| c.is_ascii_digit())
                || ["e", "i", "or", "and"].contains(&words)
                || super::parse::function(words).is_some();
            out += &if is_math { format!(" {words} ") } else { format!("⟦{words}⟧") };
        } else if lowered(c).is_some() {
            cursor.rest = rest.trim_start_matches(|c| lowered(c).is_some());
            out += &format!("^{{{}}}", rest.chars().map_while(lowered).collect::<String>());
        } else {
            cursor.rest = &rest[c.len_utf8()..];
            match (c, vulgar(c)) {
                (_, Some((top, bottom))) => out += &format!(r"\frac{top}{bottom}"),
                ('−' | '–', _) => out.push('-'),
                _ => out.push(c),
            }
        }
    }
}

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub rest: &'a str,
}

impl<'a> Cursor<'a> {
    /// Takes the first of the space-separated `signs` that comes next.
    pub fn eat(&mut self, signs: &'static str) -> Option<&'static str> {
        let mut ahead = Self { rest: self.rest.trim_start() };
        let sign = ahead.eat_here(signs)?;
        *self = ahead;
        Some(sign)
    }

    fn eat_here(&mut self, signs: &'static str) -> Option<&'static str> {
        let letter = |c: char| c.is_ascii_alphabetic();
        let sign = signs.split_ascii_whitespace().find(|sign| {
            let rest = self.rest.strip_prefix(sign);
            rest.is_some_and(|rest| !(sign.ends_with(letter) && rest.starts_with(letter)))
        })?;
        self.rest = &self.rest[sign.len()..];
        Some(sign)
    }

    pub fn has(&mut self, signs: &'static str) -> bool {
        self.eat(signs).is_some()
    }

    pub fn sees(mut self, signs: &'static str) -> bool {
        self.has(signs)
    }

    pub fn peek(self) -> Option<char> {
        self.rest.trim_start().chars().next()
    }

    pub fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.trim_start().split_at(bytes);
        self.rest = rest;
        taken
    }

    /// Takes everything up to `close`, and drops `close`.
    pub fn until(&mut self, close: char) -> Option<&'a str> {
        let (inside, rest) = self.rest.split_once(close)?;
        self.rest = rest;
        Some(inside)
    }

    fn text(&mut self) -> Option<&'a str> {
        let mut ahead = *self;
        ahead.eat_here(TEXT)?;
        ahead.eat("{")?;
        let inside = ahead.until('}').filter(|inside| !inside.contains('{'))?;
        *self = ahead;
        Some(inside)
    }

    /// The letters that come next, with the backslash of a command.
    pub fn word(self) -> &'a str {
        let rest = self.rest.trim_start();
        let name = rest.strip_prefix('\\').unwrap_or(rest);
        let after = name.trim_start_matches(|c: char| c.is_ascii_alphabetic());
        let word = &rest[..rest.len() - after.len()];
        // `sinx` is the sine of x.
        let is_function = |word| super::parse::function(word).is_some();
        match word.get(..word.len().saturating_sub(1)) {
            Some(head) if word.ends_with(['x', 'y']) && is_function(head) => head,
            _ => word,
        }
    }

    fn digits(self) -> &'a str {
        &self.rest[..self.rest.bytes().take_while(u8::is_ascii_digit).count()]
    }

    fn take_digits(&mut self) -> &'a str {
        let digits = self.digits();
        self.rest = &self.rest[digits.len()..];
        digits
    }

    /// `grouped` allows `58,500`, which between brackets would be two numbers.
    pub fn number(&mut self, grouped: bool) -> Option<Scalar> {
        self.rest = self.rest.trim_start();
        let mut digits = self.take_digits().to_owned();
        let mut ahead = *self;
        let mut groups = Vec::new();
        while let Some(rest) = ahead.rest.strip_prefix([',', ' ']).filter(|rest| {
            (grouped || ahead.rest.starts_with(' ')) && !Self { rest }.digits().is_empty()
        }) {
            ahead.rest = rest;
            groups.push(ahead.take_digits());
        }
        if (1..=3).contains(&digits.len())
            && !digits.starts_with('0')
            && groups.iter().all(|group| group.len() == 3)
        {
            digits.extend(groups);
            *self = ahead;
        }
        let mut exponent = 0;
        if self.eat_here(".").is_some() {
            let decimals = self.take_digits();
            exponent -= decimals.len() as i64;
            digits += decimals;
            if self.has(r"\overline \bar") {
                let cycle = if self.has("{") { self.until('}')? } else { self.take_digits() };
                cycle.parse::<u128>().ok().filter(|_| !cycle.starts_with('+'))?;
                let tail = Scalar::decimal(cycle, exponent)?
                    .over(Scalar::decimal(&"9".repeat(cycle.len()), 0)?);
                return Some(Scalar::decimal(&format!("0{digits}"), exponent)?.plus(tail));
            }
        }
        // `2e-1` could as well be twice Euler's number less one, but `2.5e-1` and `1e-5` are not.
        if let Some(rest) = self.rest.strip_prefix(['e', 'E']) {
            let mut ahead = Self { rest };
            let sign = ahead.eat_here("- +");
            if let Ok(size) = ahead.take_digits().parse::<i32>()
                && (sign.is_none() || exponent < 0 || digits == "1")
            {
                exponent += i64::from(if sign == Some("-") { -size } else { size });
                *self = ahead;
            }
        }
        Scalar::decimal(&digits, exponent)
    }
}
