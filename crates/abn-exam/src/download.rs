//! A recipe's data, from Hugging Face.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, iter};

use reqwest::Client;

use crate::Recipe;
use crate::text::joined;

impl Recipe {
    /// Saves the test split under `folder`, and gives its files from there.
    pub async fn download(&self, folder: &Path) -> Result<Vec<PathBuf>, String> {
        let var = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let hub = var("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        let (hub, repository) = (hub.trim_end_matches('/'), self.repository);
        let failed = |error: reqwest::Error| {
            // After a redirect the address is a signed one.
            let (error, help) = (error.without_url(), "name a local copy with `--data PATH`");
            let causes = iter::successors(Some(&error as &dyn Error), |&error| error.source());
            let cause = joined(causes, ": ");
            format!("cannot download {repository}: {cause}\nhelp: {help}")
        };
        let patience = Duration::from_secs(60);
        let client = Client::builder().connect_timeout(patience).read_timeout(patience);
        let client = client.build().map_err(failed)?;
        let mut files = Vec::new();
        for name in self.hub_files() {
            let mut request =
                client.get(format!("{hub}/datasets/{repository}/resolve/main/{name}"));
            if let Some(token) = var("HF_TOKEN") {
                request = request.bearer_auth(token.trim());
            }
            let response = request.send().await.and_then(|response| response.error_for_status());
            let bytes = response.map_err(failed)?.bytes().await.map_err(failed)?;
            let file = Path::new("data").join(name);
            let path = folder.join(&file);
            fs::create_dir_all(path.parent().unwrap_or(folder))
                .and_then(|()| fs::write(&path, bytes))
                .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
            files.push(file);
        }
        Ok(files)
    }
}
