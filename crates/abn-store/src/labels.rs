//! Labels, filed under the name of the source that they speak of.

use abn_core::Label;

use crate::{Result, Store, codec};

impl Store {
    pub fn add_label(&self, source: &str, label: &Label) -> Result<()> {
        let mut insert =
            self.db.prepare_cached("INSERT INTO labels (source, body) VALUES (?, ?)")?;
        insert.execute((source, codec::json(label)?))?;
        Ok(())
    }

    /// Oldest first.
    pub fn labels(&self, source: &str) -> Result<Vec<Label>> {
        let mut select = self.db.prepare("SELECT body FROM labels WHERE source = ? ORDER BY id")?;
        select.query_and_then([source], |row| codec::parse(row, 0))?.collect()
    }
}
