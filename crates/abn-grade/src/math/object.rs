//! What a mathematical answer stands for, and when two are the same.

use super::scalar::Scalar;

#[derive(Clone, Debug, PartialEq)]
pub enum Object {
    Scalar(Scalar),
    Variable(Scalar),
    Percent(Scalar),
    Infinity {
        negative: bool,
    },
    /// A tuple, interval, ratio or matrix, told apart by their brackets.
    Sequence([char; 2], Vec<Object>),
    /// Items between commas, which are a set unless the target is a tuple.
    List(Vec<Object>),
    /// Also a union of intervals.
    Set(Vec<Object>),
    Equation(Box<Equation>),
    /// That the scalar is above 0, or at least 0.
    Positive {
        value: Scalar,
        strictly: bool,
    },
    /// Words, and whatever could not be parsed.
    Text(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Equation {
    /// Left minus right, up to scale.
    pub balance: Scalar,
    pub right: Object,
    /// Whether the left side is a single variable.
    pub is_solved: bool,
}

/// What the targets show of the kind of answer that is asked for, and nothing of its value.
#[derive(Clone, Copy, Default)]
pub struct Shape {
    pub tuple: bool,
    pub equation: bool,
}

impl Object {
    pub fn tuple(items: Vec<Self>) -> Self {
        Self::Sequence(['(', ')'], items)
    }

    pub fn scalar(&self) -> Option<Scalar> {
        match self {
            Self::Scalar(value) | Self::Variable(value) => Some(*value),
            Self::Percent(value) => Some(value.over(Scalar::integer(100))),
            _ => None,
        }
    }

    pub fn into_items(self) -> Vec<Self> {
        match self {
            Self::List(items) | Self::Set(items) => items,
            one => vec![one],
        }
    }

    pub fn has_equation(&self) -> bool {
        match self {
            Self::List(items) | Self::Set(items) => items.iter().any(Self::has_equation),
            one => matches!(one, Self::Equation(_)),
        }
    }

    /// One form for all the ways to write it. Nothing if a part has no value.
    pub fn canonical(self, shape: Shape) -> Option<Self> {
        let each = |items: Vec<Self>| -> Option<Vec<Self>> {
            let shape = Shape { tuple: false, ..shape };
            items.into_iter().map(|item| item.canonical(shape)).collect()
        };
        Some(match self {
            Self::Scalar(value) | Self::Variable(value) => Self::Scalar(value.canonical()?),
            Self::Percent(value) => Self::Percent(value.canonical()?),
            Self::Positive { value, strictly } => {
                Self::Positive { value: value.canonical()?, strictly }
            }
            Self::Sequence(brackets, items) => Self::Sequence(brackets, each(items)?),
            Self::List(items) if shape.tuple => Self::tuple(each(items)?),
            Self::List(items) | Self::Set(items) => {
                let mut items = each(items)?;
                items.sort_by_cached_key(|item| format!("{item:?}"));
                items.dedup();
                if items.len() == 1 { items.pop()? } else { Self::Set(items) }
            }
            Self::Equation(equation) if !shape.equation => equation.right.canonical(shape)?,
            Self::Equation(equation) => Self::Equation(Box::new(Equation {
                balance: equation.balance.canonical()?,
                right: equation.right.canonical(shape)?,
                is_solved: equation.is_solved,
            })),
            Self::Infinity { .. } | Self::Text(_) => self,
        })
    }

    /// Compares canonical forms.
    pub fn equals(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Scalar(a), Self::Scalar(b)) | (Self::Percent(a), Self::Percent(b)) => {
                a.equals(b)
            }
            (percent @ Self::Percent(a), Self::Scalar(b))
            | (Self::Scalar(b), percent @ Self::Percent(a)) => {
                a.equals(b) || percent.scalar().is_some_and(|share| share.equals(b))
            }
            (Self::Sequence(brackets, a), Self::Sequence(others, b)) => {
                brackets == others
                    && a.len() == b.len()
                    && a.iter().zip(b).all(|(a, b)| a.equals(b))
            }
            (Self::Set(a), Self::Set(b)) => {
                let within =
                    |a: &[Self], b: &[Self]| a.iter().all(|a| b.iter().any(|b| a.equals(b)));
                within(a, b) && within(b, a)
            }
            (Self::Equation(a), Self::Equation(b)) => a.balance.equals(&b.balance),
            (Self::Equation(equation), value) | (value, Self::Equation(equation)) => {
                equation.is_solved && equation.right.equals(value)
            }
            _ => self == other,
        }
    }
}
