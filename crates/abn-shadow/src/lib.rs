//! A proxy that passes production traffic on, and copies a sample of it to a candidate: a model,
//! or a whole system.
//!
//! The [`Proxy`] only moves bytes. All that can be slow or fail is on the [`Shadow`]'s own thread,
//! and the one thing that they share is a budget of memory, for which the proxy never waits.

mod books;
mod difference;
mod proxy;
mod recorded;
mod redact;
mod shadow;
mod tap;

use abn_core::{Model, Protocol, Provider};
use anyhow::{Result, anyhow};

pub use books::Caps;
pub use proxy::{Proxy, TOKEN_HEADER};
pub use recorded::{Figures, Recorded, Summary, purge};
pub use shadow::{Candidate, Remote, Settings, Shadow};
pub use tap::Skips;

fn model(base_url: &str, protocol: Protocol, name: &str) -> Model {
    let provider = match protocol {
        Protocol::Chat => Provider::OpenaiChat,
        Protocol::Responses => Provider::OpenaiResponses,
        Protocol::Anthropic => Provider::Anthropic,
        Protocol::Gemini => Provider::Gemini,
    };
    Model { provider, name: name.into(), base_url: Some(base_url.into()), ..Model::default() }
}

/// The URL that `flag` gave, in one spelling.
fn endpoint(flag: &str, base_url: &str) -> Result<reqwest::Url> {
    let model = model(base_url, Protocol::Chat, "any");
    model.check().and_then(|()| model.endpoint()).map_err(|_| {
        anyhow!(
            "{flag} is not an http or https URL, or holds a credential\n\
             help: write it in full and with no key, such as http://127.0.0.1:8000/v1"
        )
    })
}
