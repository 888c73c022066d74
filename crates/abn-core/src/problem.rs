/// A mistake in an experiment. Whoever holds the file's text turns `path` into a line.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{}: {cause}\nhelp: {fix}", path.join("."))]
pub struct Problem {
    /// Keys and list positions from the top of the file, such as `["tasks", "0", "file"]`.
    pub path: Vec<String>,
    pub cause: String,
    pub fix: String,
}

impl Problem {
    pub fn new(key: &str, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { path: vec![key.to_owned()], cause: cause.into(), fix: fix.into() }
    }

    /// The same problem, seen from further up the file.
    pub fn under(mut self, parents: &[&str]) -> Self {
        self.path.splice(0..0, parents.iter().map(ToString::to_string));
        self
    }
}
