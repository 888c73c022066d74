//! The result of an ablation, an audit, a chronology, a gate or a race, as `web/chapter.js` draws
//! it: on a page of its own, or within a report.

use serde::Serialize;
use serde_json::{Value, json};

use crate::further::Chart;
use crate::html::{MODULES, frame};
use crate::section::Section;
use crate::text::plain;

/// All its text is [`plain`].
#[derive(Default, Serialize)]
pub struct Chapter {
    pub(crate) title: &'static str,
    pub(crate) caveats: Vec<String>,
    pub(crate) headline: String,
    pub(crate) details: String,
    pub(crate) conditions: String,
    pub(crate) notices: Vec<String>,
    /// The `Plot`s and the `Evidence` of `web/view.d.ts`.
    pub(crate) plots: Vec<Value>,
    pub(crate) evidence: Option<Value>,
    pub(crate) charts: Vec<Chart>,
    pub(crate) sections: Vec<Section>,
    /// Text that is laid out already.
    pub(crate) figures: String,
}

/// One HTML file that loads nothing else. Without scripts, it shows `text`.
pub fn chapters_page(name: &str, text: &str, chapters: &[Chapter]) -> String {
    frame(name, text, &json!({"name": plain(name), "chapters": chapters}), &MODULES)
}
