//! The `sql` grader. The database is the agent's work, so it is opened as hostile.

use std::time::{Duration, Instant};

use abn_core::{Check, Files, Problem};
use abn_grade::{Known, Templates, Verdict, is_expected, shown};
use rusqlite::config::DbConfig;
use rusqlite::limits::Limit;
use rusqlite::types::{Value as Sql, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags};
use serde_json::Value;

const TIME_LIMIT: Duration = Duration::from_secs(10);
/// For one value, and for the whole result.
const MOST_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub struct SqlCheck {
    path: String,
    query: String,
    /// Each `:name` of the query, with the template that gives its value.
    parameters: Vec<(String, Value)>,
    equals: Value,
}

impl SqlCheck {
    pub fn new(check: &Check, templates: &mut Templates) -> Result<Self, Problem> {
        let Check::Sql { path, query, equals } = check else {
            unreachable!("the caller has matched the type")
        };
        abn_grade::check_path("path", path)?;
        let wrong = |cause: String| {
            Problem::new("query", cause, "write one `SELECT`, with `:name` for a field of the task")
        };
        let bare = without_quotes(query);
        let start = bare.trim_start().to_lowercase();
        if !["select", "with"].iter().any(|word| start.starts_with(word))
            || bare.trim_end().trim_end_matches(';').contains([';', '?'])
            || query.contains("{{")
        {
            return Err(wrong("this is not one plain query".into()));
        }
        // SQLite parses all of a statement before it looks for the tables.
        if let Err(error) = Connection::open_in_memory().and_then(|db| db.prepare(query).map(drop))
            && !error.to_string().contains("no such table")
        {
            return Err(wrong(format!("SQLite cannot run this: {error}")));
        }

        let mut parameters = Vec::new();
        for rest in bare.split(':').skip(1) {
            let name =
                rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or(rest);
            let template = Value::from(format!("{{{{ {name} }}}}"));
            templates.add_value("query", &template)?;
            parameters.push((format!(":{name}"), template));
        }
        let equals = equals.clone().unwrap_or_else(|| "{{ target }}".into());
        templates.add_value("equals", &equals)?;
        Ok(Self { path: path.clone(), query: query.clone(), parameters, equals })
    }

    pub async fn apply(
        &self,
        state: &Files,
        templates: &Templates,
        known: &Known<'_>,
    ) -> Result<Verdict, String> {
        let (mut filled, state) = (self.clone(), state.clone());
        for value in
            filled.parameters.iter_mut().map(|(_, value)| value).chain([&mut filled.equals])
        {
            *value = templates.value(value, known)?;
        }
        let work = tokio::task::spawn_blocking(move || filled.compare(&state));
        work.await.map_err(|error| error.to_string())?
    }

    fn compare(&self, state: &Files) -> Result<Verdict, String> {
        let Self { path, equals, .. } = self;
        let Some(database) = state.read(path) else {
            return Ok(Verdict::void(format!("there is no plain file {path}")));
        };
        // A rollback journal is left behind: it can name files of the host for SQLite to delete.
        let copy = || {
            let folder = tempfile::tempdir()?;
            std::fs::write(folder.path().join("db"), database)?;
            if let Some(log) = state.read(&format!("{path}-wal")) {
                std::fs::write(folder.path().join("db-wal"), log)?;
            }
            Ok(folder)
        };
        let folder = copy()
            .map_err(|error: std::io::Error| format!("{path} could not be copied: {error}"))?;
        let rows = match self.rows(&folder.path().join("db")) {
            Ok(Some(rows)) => rows,
            Ok(None) => return Ok(Verdict::void("the result is too large")),
            Err(error) => {
                use ErrorCode::{CannotOpen, DiskFull, OperationInterrupted, SystemIoFailure};
                return match error.sqlite_error_code() {
                    Some(CannotOpen | DiskFull | SystemIoFailure) => Err(error.to_string()),
                    Some(OperationInterrupted) => Ok(Verdict::void("the query ran out of time")),
                    _ => Ok(Verdict::void(format!("{path}: {error}"))),
                };
            }
        };

        // The result as rows, and as the one column, the one row or the one value that it may be.
        let mut shapes = vec![Value::from(rows.clone())];
        if rows.iter().all(|row| row.len() == 1) {
            shapes.push(rows.concat().into());
        }
        if let [row] = &rows[..] {
            shapes.push(row.clone().into());
            shapes.extend(row.first().filter(|_| row.len() == 1).cloned());
        }
        let found = shown(&shapes[shapes.len() - 1]);
        let expected = as_sqlite_has_it(equals);
        Ok(match shapes.iter().any(|shape| is_expected(shape, &expected)) {
            true => Verdict::of(true, format!("the result is {found}")),
            false => Verdict::of(false, format!("the result is {found}, not {}", shown(equals))),
        })
    }

    /// `None` if they are too many.
    fn rows(&self, file: &std::path::Path) -> rusqlite::Result<Option<Vec<Vec<Value>>>> {
        let mut db = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false)?;
        // Otherwise a column in double quotes that the agent dropped would be read as text.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
        db.set_limit(Limit::SQLITE_LIMIT_LENGTH, MOST_BYTES as i32)?;
        db.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
        let start = Instant::now();
        db.progress_handler(100, Some(move || start.elapsed() > TIME_LIMIT))?;
        db.execute_batch("PRAGMA cell_size_check = ON")?;

        let mut statement = db.prepare(&self.query)?;
        for (name, value) in &self.parameters {
            let value = match as_sqlite_has_it(value) {
                Value::Number(n) => n.as_i64().map_or(n.as_f64().into(), Sql::Integer),
                Value::String(text) => Sql::Text(text),
                other => Sql::Text(other.to_string()),
            };
            statement.raw_bind_parameter(name.as_str(), value)?;
        }
        let (columns, mut found, mut bytes) = (statement.column_count(), Vec::new(), 0);
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next()? {
            let mut values = Vec::new();
            for column in 0..columns {
                let value = match row.get_ref(column)? {
                    ValueRef::Null => Value::Null,
                    ValueRef::Integer(number) => number.into(),
                    ValueRef::Real(number) => number.into(),
                    ValueRef::Text(text) | ValueRef::Blob(text) => {
                        String::from_utf8_lossy(text).into()
                    }
                };
                bytes += size_of::<Value>() + value.as_str().map_or(0, str::len);
                if bytes > MOST_BYTES {
                    return Ok(None);
                }
                values.push(value);
            }
            found.push(values);
        }
        Ok(Some(found))
    }
}

/// SQLite has 1 and 0 for true and false.
fn as_sqlite_has_it(value: &Value) -> Value {
    match value {
        Value::Bool(truth) => u8::from(*truth).into(),
        Value::Array(items) => items.iter().map(as_sqlite_has_it).collect(),
        other => other.clone(),
    }
}

/// A query with a space for each string, quoted name and comment.
fn without_quotes(mut query: &str) -> String {
    const PAIRS: [(&str, &str); 6] =
        [("'", "'"), ("\"", "\""), ("`", "`"), ("[", "]"), ("--", "\n"), ("/*", "*/")];
    let mut bare = String::new();
    while let Some(first) = query.chars().next() {
        let quoted = PAIRS.iter().find_map(|(open, close)| {
            Some(query.strip_prefix(open)?.split_once(close).map_or("", |(_, rest)| rest))
        });
        bare.push(if quoted.is_some() { ' ' } else { first });
        query = quoted.unwrap_or(&query[first.len_utf8()..]);
    }
    bare
}
