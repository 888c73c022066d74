//! Tidying a tree of files. Held out: orders name a file by what it holds.

use super::{Files, World};
use crate::draw::Draw;
use crate::text::between;

const FOLDERS: [&str; 4] = ["inbox", "drafts", "review", "archive"];

#[derive(Clone)]
struct Note {
    folder: &'static str,
    name: String,
    code: i64,
}

impl Note {
    fn new(draw: &mut Draw) -> Self {
        let folder = draw.shape.pick(&FOLDERS);
        Self { folder, name: draw.values.word(), code: draw.values.int(100_000, 999_999) }
    }

    fn path(&self) -> String {
        format!("work/{}/{}.txt", self.folder, self.name)
    }
}

#[derive(Clone)]
pub struct Folders(Vec<Note>);

impl Folders {
    fn is_clear(&self, note: &Note) -> bool {
        self.0.iter().all(|other| other.name != note.name && other.code != note.code)
    }
}

impl World for Folders {
    fn new(draw: &mut Draw) -> Self {
        let mut world = Self(Vec::new());
        while world.0.len() < 3 + draw.level / 2 {
            let note = Note::new(draw);
            world.0.extend(world.is_clear(&note).then_some(note));
        }
        world
    }

    fn layout(&self) -> &'static str {
        "The folders in work/ hold text files, each with one number. Make a folder when you need it; empty ones do not matter."
    }

    fn files(&self) -> Files {
        self.0.iter().map(|note| (note.path(), format!("{}\n", note.code))).collect()
    }

    fn change(&mut self, draw: &mut Draw) -> Option<String> {
        let (kind, (a, b)) = (draw.kind(5), draw.shape.pair(self.0.len()));
        let new = Some(Note::new(draw)).filter(|note| self.is_clear(note))?;
        let notes = &mut self.0;
        let [one, other] = [a, b].map(|at| match draw.held_out {
            false => notes[at].path(),
            true => format!("the file that holds {}", notes[at].code),
        });
        Some(match kind {
            0 => {
                notes[a].folder = new.folder;
                format!("Move {one} into work/{}/.", new.folder)
            }
            1 => {
                notes[a].name = new.name;
                format!("Rename {one} to {}.txt, in the same folder.", notes[a].name)
            }
            2 => {
                (notes[a].code, notes[b].code) = (notes[b].code, notes[a].code);
                format!("Exchange the contents of {one} and {other}.")
            }
            3 if notes.len() > 3 => {
                notes.remove(a);
                format!("Delete {one}.")
            }
            4 if notes.len() < 12 => {
                notes.push(new.clone());
                format!("Create {} with the number {}.", new.path(), new.code)
            }
            _ => return None,
        })
    }
}

pub fn obey(files: &mut Files, order: &str) -> Option<()> {
    let (verb, rest) = order.strip_suffix('.')?.split_once(' ')?;
    let find = |phrase: &str| {
        let code = phrase.strip_prefix("the file that holds ");
        let mut found =
            files.iter().filter(|(path, text)| *path == phrase || code == Some(text.trim()));
        found.next().filter(|_| found.next().is_none()).map(|file| file.0.clone())
    };
    let (from, to) = match verb {
        "Move" => {
            let (phrase, folder) = rest.split_once(" into ")?;
            let from = find(phrase)?;
            (from.clone(), format!("{folder}{}", from.rsplit('/').next()?))
        }
        "Rename" => {
            let from = find(rest.split_once(" to ")?.0)?;
            (from.clone(), format!("{}/{}", from.rsplit_once('/')?.0, between(rest, " to ", ",")))
        }
        "Exchange" => {
            let (one, other) = rest.strip_prefix("the contents of ")?.split_once(" and ")?;
            let (one, other) = (find(one)?, find(other)?);
            let text = files.insert(one.clone(), files[&other].clone())?;
            return files.insert(other, text).map(drop);
        }
        "Delete" => return find(rest).and_then(|path| files.remove(&path)).map(drop),
        _ => {
            let (path, code) = rest.split_once(" with the number ")?;
            return files.insert(path.into(), format!("{code}\n")).is_none().then_some(());
        }
    };
    let text = files.remove(&from)?;
    files.insert(to, text).is_none().then_some(())
}
