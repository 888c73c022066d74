//! Keeps credentials out of an experiment, which is stored and shown. No error here quotes one.

use url::Url;

use crate::{Model, Problem};

const FIX: &str = "put it in an environment variable, and name that in `api_key_env` or as `${NAME}` in `headers`";

/// Splits a header's value into pairs of plain text and the `${VARIABLE}` that follows, if any.
pub fn header_parts(value: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    let mut rest = Some(value);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let Some((plain, (variable, after))) =
            text.split_once("${").and_then(|(plain, after)| Some((plain, after.split_once('}')?)))
        else {
            return Some((text, None));
        };
        rest = Some(after);
        Some((plain, Some(variable)))
    })
}

/// Whether a header, a query key or a parameter is one that carries a credential.
pub(super) fn names_credential(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace('_', "-");
    let last = name.rsplit('-').next().unwrap_or_default();
    let harmless = ["cache-key", "idempotency-key", "routing-key", "os-token"];
    #[rustfmt::skip]
    let telling = [
        "key", "apikey", "token", "secret", "password", "auth", "authorization", "authentication",
        "credential", "credentials", "cookie", "sig", "signature", "jwt",
    ];
    telling.contains(&last) && !harmless.iter().any(|end| name.ends_with(end))
}

fn looks_like_credential(text: &str) -> bool {
    let starts = ["sk-", "sk_", "gsk_", "xai-", "hf_", "AIza", "eyJ"];
    text.split([' ', '/', '=', ',', ';'])
        .any(|word| word.len() >= 20 && starts.iter().any(|start| word.starts_with(start)))
}

fn is_variable(name: &str) -> bool {
    // Some keys are valid names, but no name is one long run of letters and digits.
    let random = |word: &str| word.len() >= 24 && word.contains(|c: char| c.is_ascii_digit());
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !name.split('_').any(random)
        && !looks_like_credential(name)
}

pub(super) fn check_url(url: &Url) -> Result<(), Problem> {
    if !url.username().is_empty()
        || url.password().is_some()
        || url.query_pairs().any(|(name, _)| names_credential(&name))
        || looks_like_credential(url.as_str())
    {
        let cause = "the URL holds a credential, and the experiment is stored";
        return Err(Problem::new("base_url", cause, FIX));
    }
    Ok(())
}

impl Model {
    pub(super) fn check_credentials(&self) -> Result<(), Problem> {
        if !self.api_key_env.as_deref().is_none_or(is_variable) {
            return Err(Problem::new(
                "api_key_env",
                "this is not the name of an environment variable",
                "write the bare name, such as MY_KEY, and never the key itself",
            ));
        }
        for (name, value) in &self.headers {
            let problem = |cause, fix| Err(Problem::new(name, cause, fix).under(&["headers"]));
            let parts = || header_parts(value);
            if parts().any(|(plain, name)| plain.contains("${") || !name.is_none_or(is_variable)) {
                return problem(
                    "`${` does not enclose the name of an environment variable",
                    "write it as `${MY_KEY}`",
                );
            }
            let literal = parts().all(|(_, variable)| variable.is_none());
            if literal && (names_credential(name) || value.starts_with("Bearer "))
                || parts().any(|(plain, _)| looks_like_credential(plain))
            {
                return problem("the header holds a credential, and the experiment is stored", FIX);
            }
        }
        Ok(())
    }
}
