//! Who serves a model, in which protocol and at what address.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

use crate::{Model, Problem};

/// A protocol, or the name of a service that speaks one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Provider {
    #[default]
    OpenaiChat,
    OpenaiResponses,
    Anthropic,
    Gemini,
    Local,
    Http,
    Openai,
    Azure,
    Openrouter,
    Deepseek,
    Xai,
    Groq,
    Together,
    Fireworks,
    Vllm,
    Ollama,
    LlamaCpp,
    LmStudio,
}

/// A format of requests and replies over HTTP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Protocol {
    Chat,
    Responses,
    Anthropic,
    Gemini,
}

#[derive(Clone, Copy, Debug)]
pub struct Preset {
    pub provider: Provider,
    pub protocol: Protocol,
    pub base_url: &'static str,
    /// The variable that holds the key to the vendor's own host.
    pub key_env: Option<&'static str>,
}

/// Where two rows share a host, the first names the vendor.
#[rustfmt::skip]
const PRESETS: [Preset; 16] = {
    use {Protocol::{Chat, Responses}, Provider::*};
    const fn row(provider: Provider, protocol: Protocol, base_url: &'static str, key_env: Option<&'static str>) -> Preset {
        Preset { provider, protocol, base_url, key_env }
    }
    [
        row(Openai, Responses, "https://api.openai.com/v1", Some("OPENAI_API_KEY")),
        row(OpenaiChat, Chat, "https://api.openai.com/v1", Some("OPENAI_API_KEY")),
        row(OpenaiResponses, Responses, "https://api.openai.com/v1", Some("OPENAI_API_KEY")),
        row(Anthropic, Protocol::Anthropic, "https://api.anthropic.com/v1", Some("ANTHROPIC_API_KEY")),
        row(Gemini, Protocol::Gemini, "https://generativelanguage.googleapis.com/v1beta", Some("GEMINI_API_KEY")),
        row(Azure, Responses, "https://RESOURCE.openai.azure.com/openai/v1", Some("AZURE_OPENAI_API_KEY")),
        row(Openrouter, Chat, "https://openrouter.ai/api/v1", Some("OPENROUTER_API_KEY")),
        row(Deepseek, Chat, "https://api.deepseek.com/v1", Some("DEEPSEEK_API_KEY")),
        row(Xai, Responses, "https://api.x.ai/v1", Some("XAI_API_KEY")),
        row(Groq, Chat, "https://api.groq.com/openai/v1", Some("GROQ_API_KEY")),
        row(Together, Chat, "https://api.together.xyz/v1", Some("TOGETHER_API_KEY")),
        row(Fireworks, Chat, "https://api.fireworks.ai/inference/v1", Some("FIREWORKS_API_KEY")),
        row(Vllm, Chat, "http://127.0.0.1:8000/v1", None),
        row(Ollama, Chat, "http://127.0.0.1:11434/v1", None),
        row(LlamaCpp, Chat, "http://127.0.0.1:8080/v1", None),
        row(LmStudio, Chat, "http://127.0.0.1:1234/v1", None),
    ]
};

const AZURE_DOMAINS: [&str; 3] =
    [".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com"];

impl Provider {
    /// `None` for the embedded model and for an endpoint.
    pub fn preset(self) -> Option<Preset> {
        PRESETS.into_iter().find(|preset| preset.provider == self)
    }
}

impl Preset {
    /// The vendor whose own host this is.
    fn owning(url: &Url) -> Option<Self> {
        let host = url.domain()?;
        if url.scheme() != "https" || url.port().is_some() {
            return None;
        }
        if AZURE_DOMAINS.iter().any(|domain| host.ends_with(domain)) {
            return Provider::Azure.preset();
        }
        let owns = |preset: &Self| preset.base_url.split('/').nth(2) == Some(host);
        PRESETS.into_iter().find(owns)
    }

    fn path(&self) -> &'static str {
        self.base_url.splitn(4, '/').last().unwrap_or_default()
    }
}

impl Model {
    /// `None` for the embedded model and for an endpoint.
    pub fn protocol(&self) -> Option<Protocol> {
        self.provider.preset().map(|preset| preset.protocol)
    }

    /// The vendor that the calls really go to. The host decides, whatever `provider` says.
    pub fn vendor(&self) -> Option<Preset> {
        Preset::owning(&self.endpoint().ok()?)
    }

    /// Whether it runs on this machine, where a call need not cost money.
    pub fn is_on_this_machine(&self) -> bool {
        self.provider == Provider::Local || self.endpoint().is_ok_and(|url| is_loopback(&url))
    }

    /// The base URL in one spelling: with the API's version, and no route or final slash.
    pub fn endpoint(&self) -> Result<Url, Problem> {
        let problem = |cause, fix: &str| Problem::new("base_url", cause, fix);
        // The text is not quoted back, as it may hold a password.
        let parse = |text| {
            Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(
                || {
                    let fix = "write it in full, such as http://127.0.0.1:8000/v1";
                    problem("this is not an http or https URL", fix)
                },
            )
        };
        if self.provider == Provider::Http {
            let fix = "use the long form, with the URL to post to as `base_url`";
            return parse(
                self.base_url.as_deref().ok_or(problem("an endpoint needs an address", fix))?,
            );
        }
        let Some(preset) = self.provider.preset() else {
            return Err(problem("a `local` model has no address", "remove it"));
        };
        if self.provider == Provider::Azure && self.base_url.is_none() {
            let fix = format!("use the long form, with `base_url: {}`", preset.base_url);
            return Err(problem("Azure has an address for each resource", &fix));
        }
        let mut url = parse(self.base_url.as_deref().unwrap_or(preset.base_url))?;

        let path = url.path().trim_end_matches('/');
        let path = ["/chat/completions", "/responses", "/messages"]
            .iter()
            .find_map(|route| path.strip_suffix(route))
            .unwrap_or(path);
        let versioned = path.split('/').any(|part| part.starts_with("v1"));
        let any_server = [Provider::OpenaiChat, Provider::OpenaiResponses].contains(&self.provider);
        let path = match (preset.protocol, Preset::owning(&url)) {
            // These vendors' own clients take a base URL without the version.
            (Protocol::Anthropic | Protocol::Gemini, _) if !versioned => {
                format!("{path}/{}", preset.path())
            }
            (_, Some(vendor)) if path.is_empty() => vendor.path().to_owned(),
            _ if path.is_empty() && !any_server => preset.path().to_owned(),
            _ => path.to_owned(),
        };
        url.set_path(&path);
        url.set_fragment(None);
        Ok(url)
    }
}

fn is_loopback(url: &Url) -> bool {
    // Servers print 0.0.0.0 as their address, and connecting to it reaches this machine.
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(ip)) => ip.is_loopback() || ip.is_unspecified(),
        Some(Host::Ipv6(ip)) => ip.to_canonical().is_loopback() || ip.is_unspecified(),
        None => false,
    }
}
