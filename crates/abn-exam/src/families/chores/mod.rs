//! Long runs of orders that change files in a sandbox.
//!
//! Each order is encrypted with the state that the one before it leaves. So the sandbox holds
//! neither the final state nor a way to read ahead, and editing its script gains nothing.

pub mod accounts;
pub mod folders;
pub mod queue;

use std::collections::{BTreeMap, HashSet};

use aws_lc_rs::digest::{SHA256, digest};

use super::{Files, Made};
use crate::draw::Draw;

const DONE: &str = "There are no more orders. You are done.";
const ORDERS: &str = "orders.sealed";

/// Carries out an order, from its text, on the files. None if it cannot be done in exactly one way.
pub type Obey = fn(&mut Files, &str) -> Option<()>;

pub trait World: Clone {
    fn new(draw: &mut Draw) -> Self;
    /// Tells the agent what the files are.
    fn layout(&self) -> &'static str;
    fn files(&self) -> Files;
    /// Makes a change, and words it as an order. None if the one that was drawn is impossible.
    fn change(&mut self, draw: &mut Draw) -> Option<String>;
}

pub fn make<W: World>(draw: &mut Draw) -> Made {
    let mut world = W::new(draw);
    let mut files = world.files();
    let mut state = listing(&files);
    let (mut seen, mut sealed) = (HashSet::from([state.clone()]), Vec::new());
    while sealed.len() < draw.size() {
        let mut next = world.clone();
        let Some(order) = next.change(draw) else { continue };
        let after = listing(&next.files());
        // A state has one order, so it must never come back.
        if seen.insert(after.clone()) {
            sealed.push(seal(&state, &order));
            (world, state) = (next, after);
        }
    }
    sealed.push(seal(&state, DONE));
    sealed.sort_unstable();

    // A solution cannot delete a file, but an empty one is not listed.
    let mut solution_files: Files =
        files.keys().map(|path| (path.clone(), String::new())).collect();
    solution_files.extend(world.files());
    files.insert("next".into(), include_str!("next.sh").into());
    files.insert(ORDERS.into(), sealed.concat());
    let input = format!(
        "{}\n\nRun `./next` to get an order, and carry it out. It gives the following order only once \
        the files are right. Go on until it says that you are done. Keep the files' format, with no blank \
        lines, and put nothing else in work/. Only the final contents of work/ are graded.",
        world.layout()
    );
    Made { input, target: state.trim_end().into(), files, solution_files }
}

/// Does the task as an agent would, and gives the final state.
pub fn check(files: &Files, obey: Obey) -> Option<String> {
    let orders: BTreeMap<_, _> =
        files.get(ORDERS)?.lines().filter_map(|line| line.split_once(' ')).collect();
    let mut work = files.clone();
    work.retain(|path, _| path.starts_with("work/"));
    for _ in 0..orders.len() {
        let state = listing(&work);
        let key = hex(&hash(&state));
        let sealed = orders.get(&*tag(&key))?;
        let bytes =
            (0..sealed.len()).step_by(2).map(|at| u8::from_str_radix(&sealed[at..at + 2], 16));
        let order =
            String::from_utf8(mask(&key, &bytes.collect::<Result<Vec<_>, _>>().ok()?)).ok()?;
        if order == DONE {
            return Some(state.trim_end().into());
        }
        obey(&mut work, &order)?;
    }
    None
}

/// What `grep -rn . work | LC_ALL=C sort` prints.
fn listing(files: &Files) -> String {
    let mut lines = Vec::new();
    for (path, text) in files {
        lines.extend(text.lines().zip(1..).map(|(line, at)| format!("{path}:{at}:{line}\n")));
    }
    lines.sort_unstable();
    lines.concat()
}

fn seal(state: &str, order: &str) -> String {
    let key = hex(&hash(state));
    format!("{} {}\n", tag(&key), hex(&mask(&key, order.as_bytes())))
}

fn tag(key: &str) -> String {
    hex(&hash(&format!("{key}\n"))[..8])
}

fn mask(key: &str, bytes: &[u8]) -> Vec<u8> {
    let pad = (0..).step_by(64).flat_map(|at| hash(&format!("{key} {at}\n")));
    bytes.iter().zip(pad).map(|(byte, pad)| byte ^ pad).collect()
}

/// SHA-256, because a shell has it.
fn hash(text: &str) -> Vec<u8> {
    digest(&SHA256, text.as_bytes()).as_ref().to_vec()
}

fn hex(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(2 * bytes.len());
    for byte in bytes {
        text.push(b"0123456789abcdef"[usize::from(byte >> 4)].into());
        text.push(b"0123456789abcdef"[usize::from(byte & 15)].into());
    }
    text
}
