//! Cuts a view down until it leaves room for trials in its file, and says what it cut.

use abn_analysis::Report;
use serde_json::{Value, json};

use crate::figures::count;
use crate::html::embedded;

const MOST_BYTES: usize = 4_000_000;
const MOST_CELLS: usize = 2048;
const LONGEST_TEXT: usize = 2000;
/// The lists that can grow with the data, and that nothing refers to by position.
const LISTS: [&str; 14] = [
    "accounts",
    "caveats",
    "chapters",
    "details",
    "dots",
    "further",
    "gaps",
    "header",
    "lines",
    "notes",
    "notices",
    "plots",
    "rows",
    "sentences",
];

/// `view` as its file will hold it, and the cells that it still has. Its `columns`, like its
/// `cells`, are one for each of the report's.
pub(crate) fn trimmed(view: Value, report: &Report) -> (Value, Vec<usize>) {
    let mut cells = Vec::from_iter(0..report.cells.len());
    let fits = |view: &Value| embedded(view).len() <= MOST_BYTES;
    if fits(&view) {
        return (view, cells);
    }
    let mut is_top = vec![false; cells.len()];
    report.systems.iter().filter_map(|system| system.best).for_each(|cell| is_top[cell] = true);
    let merit = |cell: usize| {
        let row = &report.cells[cell];
        (row.pareto == Some(true), is_top[cell], row.quality.map(|quality| quality.mean))
    };
    cells.sort_by(|&a, &b| merit(b).partial_cmp(&merit(a)).expect("a quality is a number"));
    let mut most = MOST_CELLS;
    loop {
        let mut kept = cells[..most.min(cells.len())].to_vec();
        kept.sort_unstable();
        let mut cut = of_cells(view.clone(), &kept);
        shorten(&mut cut, most.max(16));
        let some = format!(
            "draws and lists {} of the {} cells, the Pareto set and each system's best first, and ",
            count(kept.len() as u64),
            count(cells.len() as u64)
        );
        cut["left_out"] = json!(format!(
            "To stay under 10 MB, this file {}cuts each list at {} entries and each text at {} characters. The finding is that of all the data, which `abn view` and `--json` have.",
            if kept.len() < cells.len() { &some } else { "" },
            count(most.max(16) as u64),
            count(LONGEST_TEXT as u64),
        ));
        if most == 1 || fits(&cut) {
            return (cut, kept);
        }
        most /= 2;
    }
}

/// `cells` are in ascending order.
fn of_cells(mut view: Value, cells: &[usize]) -> Value {
    let keep = |list: &mut Value, places: &[usize]| {
        *list = places.iter().filter_map(|&place| list.get_mut(place).map(Value::take)).collect();
    };
    keep(&mut view["cells"], cells);
    keep(&mut view["columns"], cells);
    let system = |place: usize| Some(view["cells"][place]["system"].as_u64()? as usize);
    let mut systems = Vec::from_iter((0..cells.len()).filter_map(system));
    systems.sort_unstable();
    systems.dedup();
    keep(&mut view["systems"], &systems);
    renumber(&mut view, "cell", &|cell| cells.binary_search(&cell).ok());
    renumber(&mut view, "system", &|system| systems.binary_search(&system).ok());
    view
}

/// Gives a new position to each number under `key`. What loses its own leaves its list.
pub(crate) fn renumber(value: &mut Value, key: &str, new: &dyn Fn(usize) -> Option<usize>) {
    if let Some(Value::Array(links)) = value.get("links") {
        let is_kept = |link: &Value| link[key].as_u64().is_none_or(|at| new(at as usize).is_some());
        let mut kept = Vec::from_iter(links.iter().map(is_kept)).into_iter();
        if let Some(rows) = value["rows"].as_array_mut() {
            let before = rows.len();
            rows.retain(|_| kept.next().unwrap_or(true));
            value["omitted"] = json!(before - rows.len() + omitted(value));
        }
    }
    match value {
        Value::Array(items) => items.retain_mut(|item| {
            let had = item[key].is_u64();
            renumber(item, key, new);
            !had || item[key].is_u64()
        }),
        Value::Object(fields) => {
            for (name, field) in fields {
                match field.as_u64().filter(|_| name == key) {
                    Some(old) => *field = json!(new(old as usize)),
                    None => renumber(field, key, new),
                }
            }
        }
        _ => {}
    }
}

fn omitted(table: &Value) -> usize {
    table["omitted"].as_u64().unwrap_or(0) as usize
}

fn shorten(value: &mut Value, most: usize) {
    if let Some(rows) = value["rows"].as_array().map(Vec::len).filter(|rows| *rows > most) {
        value["omitted"] = json!(rows - most + omitted(value));
    }
    match value {
        Value::String(text) => {
            if let Some((end, _)) = text.char_indices().nth(LONGEST_TEXT) {
                text.replace_range(end.., "…");
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| shorten(item, most)),
        Value::Object(fields) => {
            for (name, field) in fields {
                let is_list = LISTS.contains(&name.as_str()) || name == "links";
                if let Some(items) = field.as_array_mut().filter(|_| is_list) {
                    items.truncate(most);
                    // A row is as wide as its header.
                    items
                        .iter_mut()
                        .filter_map(Value::as_array_mut)
                        .for_each(|it| it.truncate(most));
                }
                shorten(field, most);
            }
        }
        _ => {}
    }
}
