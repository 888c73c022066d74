//! From records to tasks.

mod choices;
mod corpus;
mod dates;
mod files;
mod harbor;
mod ids;
mod images;
mod input;
mod maker;
mod mapping;
mod select;
mod target;
mod variants;
mod world;

use std::path::Path;
use std::sync::Arc;

use abn_core::{Check, Extraction, Problem, Task, TaskFile, TaskRow};

use crate::ExperimentFile;
use crate::error::{Error, Flaw, Place, quote, quote_all};
use crate::experiment::folder_of;
use crate::records::{Datum, Layout, Options, Record, Records, too_large};

pub use corpus::read_corpus;
use dates::Dates;
use harbor::Access;
use ids::Content;
use images::Images;
use input::Templates;
use maker::Maker;
use mapping::{Mapping, Names};
use target::Targets;
use variants::Variants;
use world::Worlds;

/// The largest task file, once decompressed, and the most input that its tasks may hold.
const MAX_BYTES: u64 = 1 << 30;
const MAX_ROWS: usize = 2_000_000;

/// A task whose id is not yet known to be unique.
struct Draft {
    row: TaskRow,
    place: Place,
    has_own_id: bool,
}

pub fn load(experiment: &ExperimentFile) -> Result<Vec<TaskRow>, Error> {
    let files = &experiment.experiment.tasks;
    let mut drafts = Vec::new();
    for index in 0..files.len() {
        load_file(experiment, index, &mut drafts)?;
    }
    ids::make_unique(&mut drafts)?;
    select::sample(&mut drafts, files);
    corpus::perturb(experiment, &mut drafts)?;
    Ok(drafts.into_iter().map(|draft| draft.row).collect())
}

fn load_file(
    experiment: &ExperimentFile,
    index: usize,
    drafts: &mut Vec<Draft>,
) -> Result<(), Error> {
    let explain =
        |problem: Problem| experiment.explain(problem.under(&["tasks", &index.to_string()]));
    let file = &experiment.experiment.tasks[index];
    let path: Arc<Path> = experiment.beside(&file.file).into();
    check(file, &path).map_err(explain)?;
    if corpus::is_corpus(&path) {
        return corpus::load(experiment, index, &path, drafts);
    }
    let templates = Templates::new(file).map_err(explain)?;
    let ((mut records, layout), folders) = match path.is_dir() {
        true => harbor::open(&path).map(|(records, folders)| ((records, None), folders))?,
        false => (read(&path, file, &templates)?, Vec::new()),
    };
    if layout.is_none() && !file.columns.is_empty() {
        return Err(explain(Problem::new(
            "columns",
            "only CSV and TSV files have columns to name",
            "use `fields` to pick fields",
        )));
    }
    let graders = experiment.experiment.graders_of(file);
    let names = Names::of(&records);
    let mapping = Mapping::new(file, &names, &templates).map_err(explain)?;
    let worlds = Worlds::new(experiment, file, &names, folder_of(&path)).map_err(explain)?;
    let dates = Dates::new(file, &names, &records).map_err(explain)?;
    let variants = Variants::new(file, &names).map_err(explain)?;
    select::filter(&mut records, file, &mapping.id, &variants).map_err(explain)?;

    let answer = file.answer.as_ref().or(experiment.experiment.answer.as_ref());
    let wants_letter = answer == Some(&Extraction::Choice)
        || graders.iter().any(|grader| matches!(grader.check, Check::Choice { .. }));
    let image_folder = file.image_folder.as_ref().map(|folder| experiment.folder().join(folder));
    let mut maker = Maker {
        file,
        mapping,
        templates,
        targets: Targets::new(file, layout, graders).map_err(explain)?,
        images: Images::new(folder_of(&path), image_folder),
        worlds,
        dates,
        variants,
        content: Content::default(),
        adopts_choices: wants_letter && file.fields.choices.is_none(),
    };
    let (first, mut bytes) = (drafts.len(), 0);
    let mut labels = Vec::new();
    drafts.reserve(records.len());
    for Record { place, fields } in records {
        let folder = folders.get((place.number() as usize).saturating_sub(1));
        let (path, place) = folder.map_or((&path, place), |folder| (&folder.path, Place::Line(1)));
        let locate = |flaw: Flaw| flaw.at(place).of(path);
        let mut made = maker.make(&fields).map_err(locate)?;
        if let Some(folder) = folder {
            let access = Access::new(experiment, index);
            let world = made.world.get_or_insert_default();
            folder
                .complete(world, &access, &mut maker.worlds.shelf)
                .map_err(|flaw| flaw.of(path))?;
        }
        let texts =
            made.input.iter().flat_map(|message| message.images.iter().chain([&message.text]));
        bytes += texts.map(|text| text.len() as u64).sum::<u64>();
        if bytes > MAX_BYTES {
            return Err(locate(too_large("the input of the tasks up to here", MAX_BYTES)));
        }
        if !made.task.choices.is_empty() && made.task.target.is_some() {
            labels.push((drafts.len() - first, made.labels));
        }
        let (setting, hidden) = made.world.map(|world| world.split()).unwrap_or_default();
        let row = TaskRow {
            task: Task { file: index, ..made.task },
            input: made.input,
            setting,
            hidden,
            path: path.clone(),
            line: place.number(),
        };
        drafts.push(Draft { row, place, has_own_id: made.has_own_id });
    }
    choices::letter_targets(&mut drafts[first..], &labels, file.target_is)
        .map_err(|flaw| flaw.of(&path))
}

fn check(file: &TaskFile, path: &Path) -> Result<(), Problem> {
    if !path.exists() {
        let cause = format!("there is no file {}", path.display());
        return Err(Problem::new("file", cause, "give a path from the experiment file's folder"));
    }
    if file.sample == Some(0) {
        return Err(Problem::new("sample", "a sample of 0 would run nothing", "use 1 or more"));
    }
    if file.human_minutes.is_some_and(|minutes| !is_duration(minutes)) {
        return Err(Problem::new(
            "human_minutes",
            "a task must take some time",
            "give a number above 0",
        ));
    }
    Ok(())
}

fn is_duration(minutes: f64) -> bool {
    minutes > 0.0 && minutes.is_finite()
}

fn read(
    path: &Path,
    file: &TaskFile,
    templates: &Templates,
) -> Result<(Vec<Record>, Option<Layout>), Error> {
    let known_names = mapping::known_names(file, templates);
    let options =
        Options { known_names: &known_names, columns: &file.columns, max_bytes: MAX_BYTES };
    let stream = Records::open(path, options)?;
    let layout = stream.layout();
    let mut records = stream.take(MAX_ROWS + 1).collect::<Result<Vec<_>, _>>()?;
    if records.len() > MAX_ROWS {
        return Err(Flaw::new(
            format!("the file is past the limit of {MAX_ROWS} tasks"),
            "split it",
        )
        .of(path));
    }
    if records.is_empty() {
        return Err(Flaw::new(
            "the file is empty: it has no tasks",
            "add a row with an `input` and a `target`",
        )
        .on_line(1)
        .of(path));
    }
    if layout.is_some_and(|layout| !layout.is_named) {
        name_as_mmlu(&mut records).map_err(|flaw| flaw.of(path))?;
    }
    Ok((records, layout))
}

/// The one table without a header that explains itself: a question, four choices and a letter.
fn name_as_mmlu(records: &mut [Record]) -> Result<(), Flaw> {
    let fits = |record: &Record| matches!(record.fields.entries(), [_, _, _, _, _, (_, last)] if matches!(last.text().map(str::trim), Some("A" | "B" | "C" | "D")));
    if !fits(&records[0]) {
        let cells: Vec<_> =
            records[0].fields.entries().iter().filter_map(|(_, cell)| cell.text()).collect();
        let cause = format!("no header names the input; the first row is {}", quote_all(&cells));
        let fix = "pick columns with `fields: {input: NAME, target: NAME}` or, if there is no header, name them with `columns: [input, target]`";
        return Err(Flaw::new(cause, fix).at(records[0].place));
    }
    let names = ["input", "A", "B", "C", "D", "target"].map(Arc::<str>::from);
    for record in records {
        if !fits(record) {
            let cause = "this row does not end in A, B, C or D, as the first one does";
            return Err(
                Flaw::new(cause, "correct it, or name the columns with `columns`").at(record.place)
            );
        }
        if let Datum::Map(cells) = &mut record.fields {
            cells.iter_mut().zip(&names).for_each(|(cell, name)| cell.0 = name.clone());
        }
    }
    Ok(())
}

/// A value that has to be text or a number.
fn scalar<'a>(value: &'a Datum, field: &str) -> Result<&'a str, Flaw> {
    value.text().ok_or_else(|| {
        let cause = format!("{} holds {}, where text should be", quote(field), value.kind());
        Flaw::new(
            cause,
            "under `fields`, name another field, or a path into this one such as `name.part`",
        )
    })
}
