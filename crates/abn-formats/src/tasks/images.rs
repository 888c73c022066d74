//! Images as URLs. A task file may come from anyone, so it can name only images in its own folder.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::error::{Flaw, quote};
use crate::records::{Datum, too_large};

const MAX_IMAGE: u64 = 32 << 20;

pub struct Images<'a> {
    /// What paths are relative to.
    base: &'a Path,
    /// What they must stay in.
    folder: PathBuf,
}

impl<'a> Images<'a> {
    pub fn new(base: &'a Path, folder: Option<PathBuf>) -> Self {
        Self { base, folder: folder.unwrap_or_else(|| base.to_owned()) }
    }

    /// Adds the image, or list of images, that `value` holds.
    pub fn read(&self, value: &Datum, urls: &mut Vec<String>) -> Result<(), Flaw> {
        let unpacked = value.unpacked();
        for image in unpacked.as_ref().unwrap_or(value).items() {
            // Hugging Face writes `{bytes, path}`, where the path is only a name if there are bytes.
            let inner = ["bytes", "url", "path"]
                .into_iter()
                .filter_map(|name| image.get(name))
                .find(|part| !part.is_blank());
            match inner.unwrap_or(image) {
                blank if blank.is_blank() => {}
                Datum::Bytes(bytes) => urls.push(data_url(bytes, "the image in this row")?),
                Datum::Text(text) => urls.push(self.url(text.trim())?),
                other => {
                    return Err(Flaw::new(
                        format!("an image is given as {}", other.kind()),
                        "give a path, a URL or bytes",
                    ));
                }
            }
        }
        Ok(())
    }

    fn url(&self, text: &str) -> Result<String, Flaw> {
        if text.starts_with("https://") {
            return Ok(text.to_owned());
        }
        if text.starts_with("data:") {
            let bytes =
                text.split_once(";base64,").and_then(|(_, data)| BASE64_STANDARD.decode(data).ok());
            return data_url(&bytes.unwrap_or_default(), "the `data:` URL in this row");
        }
        let name = quote(text);
        if text.contains("://") {
            return Err(Flaw::new(
                format!("the image {name} is not an https URL"),
                "use https, or save the image beside the task file",
            ));
        }
        let unreadable = |error: std::io::Error| {
            let fix = "give a path from the task file's folder or, if this is no image, add `fields: {images: []}`";
            Flaw::new(format!("the image {name} cannot be read: {}", error.kind()), fix)
        };
        let path = self.base.join(text.replace('\\', "/")).canonicalize().map_err(unreadable)?;
        if !self.folder.canonicalize().is_ok_and(|folder| path.starts_with(folder)) {
            let cause = format!("the image {name} is outside the folder {}", self.folder.display());
            return Err(Flaw::new(
                cause,
                "move it there, or allow a wider folder with `image_folder`",
            ));
        }
        let mut bytes = Vec::new();
        // Opening a pipe would wait for ever.
        if path.is_file() {
            File::open(&path)
                .and_then(|file| file.take(MAX_IMAGE + 1).read_to_end(&mut bytes))
                .map_err(unreadable)?;
        }
        data_url(&bytes, &name)
    }
}

fn data_url(bytes: &[u8], name: &str) -> Result<String, Flaw> {
    let kind = match bytes {
        _ if bytes.starts_with(b"\x89PNG\r\n\x1a\n") => "png",
        [0xff, 0xd8, 0xff, ..] => "jpeg",
        _ if bytes.starts_with(b"GIF87a") || bytes.starts_with(b"GIF89a") => "gif",
        _ if bytes.starts_with(b"RIFF") && bytes.get(8..12) == Some(b"WEBP") => "webp",
        _ => {
            return Err(Flaw::new(
                format!("{name} is not a PNG, JPEG, GIF or WebP image"),
                "convert it to one of these",
            ));
        }
    };
    if bytes.len() as u64 > MAX_IMAGE {
        return Err(too_large(name, MAX_IMAGE));
    }
    let mut url = format!("data:image/{kind};base64,");
    BASE64_STANDARD.encode_string(bytes, &mut url);
    Ok(url)
}
