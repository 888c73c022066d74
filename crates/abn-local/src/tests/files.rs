use std::fs::{self, File};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use axum::http::{HeaderMap, StatusCode, Uri};
use candle_core::DType;
use serde_json::json;
use tempfile::TempDir;
use tokio::net::TcpListener;

use super::tiny::Tiny;
use super::{assert_fails, params};
use crate::hub::Hub;
use crate::{Engine, Files};

const SHARD: &str = "part-1.safetensors";

fn touch(path: &Path) {
    let later = SystemTime::now() + Duration::from_secs(60);
    File::options().write(true).open(path).unwrap().set_modified(later).unwrap();
}

/// Serves `tiny` as the private repository `owner/tiny`, and lists the paths asked for.
async fn hub(tiny: &Tiny, cache: &TempDir) -> (Hub, Arc<Mutex<Vec<String>>>) {
    let asked = Arc::new(Mutex::new(Vec::new()));
    let (log, folder) = (asked.clone(), tiny.path().to_owned());
    let serve = async move |uri: Uri, headers: HeaderMap| {
        log.lock().unwrap().push(uri.path().to_owned());
        if headers.get("authorization").is_none_or(|value| value != "Bearer token") {
            return Err(StatusCode::UNAUTHORIZED);
        }
        let name = uri.path().strip_prefix("/owner/tiny/resolve/main/");
        name.and_then(|name| fs::read(folder.join(name)).ok()).ok_or(StatusCode::NOT_FOUND)
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let hub = Hub {
        endpoint: format!("http://{}/", listener.local_addr().unwrap()),
        token: Some("token".into()),
        cache: cache.path().to_owned(),
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(serve)).into_future());
    (hub, asked)
}

#[tokio::test]
async fn a_folder_is_found_under_the_base() {
    let tiny = Tiny::llama();
    let (base, name) = (tiny.path().parent().unwrap(), tiny.path().file_name().unwrap());
    let files = Files::fetch(name.to_str().unwrap(), base, &|_| {}).await.unwrap();
    let count: usize = tiny.tensors.values().map(|tensor| tensor.elem_count()).sum();
    assert_eq!((files.weights(), files.context()), (count as u64, 128));
    assert_fails(Files::fetch("./missing", tiny.path(), &|_| {}).await, "no such folder");
}

#[test]
fn the_version_follows_what_shapes_a_reply() {
    let tiny = Tiny::llama();
    let mut version = tiny.files().version();
    let mut changed = || std::mem::replace(&mut version, tiny.files().version()) != version;
    tiny.write("README.md", json!("notes"));
    assert!(!changed());
    for name in ["chat_template.jinja", "tokenizer.json", "generation_config.json"] {
        tiny.write(name, json!({}));
        assert!(changed(), "{name}");
    }
    touch(&tiny.path().join(SHARD));
    assert!(changed());
}

#[test]
fn unusable_models_name_their_cause() {
    for (changes, cause) in [
        (json!({"model_type": "gpt2"}), "`model_type` is \"gpt2\""),
        (json!({"use_sliding_window": true}), "use_sliding_window"),
        (json!({"rope_scaling": {"type": "yarn"}}), "yarn"),
        (json!({"quantization_config": {"quant_method": "awq"}}), "awq"),
        (json!({"num_key_value_heads": 0}), "a multiple of"),
    ] {
        assert_fails(Files::open(Tiny::new(DType::F32, changes).path()), cause);
    }
    let tiny = Tiny::llama();
    tiny.write("tokenizer_config.json", json!({}));
    assert_fails(Engine::new(tiny.files(), &params(json!({}))), "no chat template");
    let whole = fs::read(tiny.path().join(SHARD)).unwrap();
    for broken in [&whole[..whole.len() - 1], b"version 1\noid sha256:0\n", b""] {
        fs::write(tiny.path().join(SHARD), broken).unwrap();
        assert_fails(Files::open(tiny.path()), "not a whole safetensors file");
    }
    tiny.write("model.safetensors.index.json", json!({"weight_map": {"a": "../elsewhere"}}));
    assert_fails(Files::open(tiny.path()), "not in this folder");
}

#[tokio::test]
async fn a_repository_is_downloaded_once() {
    let (tiny, cache) = (Tiny::llama(), TempDir::new().unwrap());
    let (hub, asked) = hub(&tiny, &cache).await;
    let said = Mutex::new(String::new());
    let notify = |line: &str| said.lock().unwrap().push_str(line);
    let (first, second) =
        tokio::join!(hub.fetch("owner/tiny", &notify), hub.fetch("owner/tiny", &notify));
    let folder = first.unwrap();
    assert_eq!(second.unwrap(), folder);
    assert!(
        said.lock().unwrap().contains(&format!("Downloading owner/tiny from {}", hub.endpoint))
    );
    assert_eq!(asked.lock().unwrap().drain(..).filter(|path| path.ends_with(SHARD)).count(), 1);
    hub.fetch("owner/tiny", &notify).await.unwrap();
    assert!(asked.lock().unwrap().is_empty());

    let version = || Files::open(&folder).unwrap().version();
    let before = version();
    fs::remove_dir_all(&folder).unwrap();
    hub.fetch("owner/tiny", &notify).await.unwrap();
    assert_eq!(version(), before);
    touch(&folder.join(SHARD));
    assert_ne!(version(), before);
}

#[tokio::test]
async fn a_failed_download_is_never_taken_for_a_model() {
    let (tiny, cache) = (Tiny::llama(), TempDir::new().unwrap());
    let (mut hub, _) = hub(&tiny, &cache).await;
    let shard = tiny.path().join(SHARD);
    let whole = fs::read(&shard).unwrap();
    fs::write(&shard, &whole[..whole.len() / 2]).unwrap();
    assert_fails(hub.fetch("owner/tiny", &|_| {}).await, "not a whole");
    fs::write(&shard, whole).unwrap();
    Files::open(&hub.fetch("owner/tiny", &|_| {}).await.unwrap()).unwrap();

    assert_fails(hub.fetch("owner/other", &|_| {}).await, "no config.json in `owner/other`");
    hub.token = None;
    assert_fails(hub.fetch("owner/other", &|_| {}).await, "set HF_TOKEN");
}
