//! A unit, a selector, a number from a spreadsheet, or a grid.

use std::fmt::{Debug, Display};
use std::str::FromStr;

use abn_core::{Amount, ByteSize, Grid, MAX_CELLS, Merge, Model, Price, Time, ToolSpec, Usd};
use abn_formats::records::{Spelling, with_decimal_point};
use abn_logs::{Earlier, Label, Mapping, Selector};

pub fn check(input: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(input) else { return false };
    // Nearly any text is one of these.
    let _ = (text.parse::<Selector>(), text.parse::<Label>(), text.parse::<Mapping>());
    let _ = (text.parse::<Model>(), text.parse::<Price>(), text.parse::<ToolSpec>());
    let read = [
        round_trips::<Time>(text),
        round_trips::<ByteSize>(text),
        text.parse::<Amount>().is_ok_and(|amount| amount.to_string().parse::<Amount>().is_ok()),
        text.parse::<Usd>().is_ok_and(|usd| usd.to_string().starts_with('$')),
        earlier(text),
        number(text),
        grid(text),
    ];
    read.contains(&true)
}

fn round_trips<T: FromStr + Display + Debug + PartialEq>(text: &str) -> bool {
    let Ok(value) = text.parse::<T>() else { return false };
    assert_eq!(value.to_string().parse().ok(), Some(value));
    true
}

fn earlier(text: &str) -> bool {
    let Ok((_, Some(earlier))) = Earlier::split(text) else { return false };
    assert_eq!(Earlier::split(&format!("name,{earlier}")), Ok(("name", Some(earlier))));
    true
}

fn number(text: &str) -> bool {
    let is_number = Spelling::of(text) != Spelling::Other;
    assert!(!is_number || with_decimal_point(text).parse::<f64>().is_ok());
    is_number
}

fn grid(text: &str) -> bool {
    let Ok(grid) = serde_json::from_str::<Grid>(text) else { return false };
    let Ok(cells) = grid.cells("system", Merge::Vote) else { return false };
    assert!((1..=MAX_CELLS).contains(&cells.len()));
    cells.iter().for_each(|cell| _ = cell.share());
    // A stored experiment must give the cells that were bought.
    let stored: Grid = serde_json::from_str(&serde_json::to_string(&grid).unwrap()).unwrap();
    assert_eq!(stored.cells("system", Merge::Vote).ok(), Some(cells));
    true
}
