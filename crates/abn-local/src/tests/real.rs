use std::path::Path;

use abn_core::{Stop, Usage};
use serde_json::json;

use super::{ask, params};
use crate::{Engine, Files};

#[tokio::test]
#[ignore = "needs SmolLM2-135M-Instruct from Hugging Face"]
async fn smollm2_agrees_with_llama_cpp() {
    let files =
        Files::fetch("HuggingFaceTB/SmolLM2-135M-Instruct", Path::new("."), &|_| {}).await.unwrap();
    assert_eq!((files.weights(), files.context()), (134_515_008, 8192));
    let engine = Engine::new(files, &params(json!({"temperature": 0}))).unwrap();
    // What llama-server gives for the same weights in f32.
    let rainbow = "The rainbow is a beautiful sight, but it's not just about the colors of the rainbow itself. It's a beautiful sight that's also a sight";
    for (question, text, stop, output) in [
        ("What is the capital of France?", "The capital of France is Paris.", Stop::Finished, 8),
        ("Name three colours of the rainbow.", rainbow, Stop::Length, 30),
    ] {
        let mut request = ask(question, 0);
        request.max_output_tokens = Some(30);
        let reply = engine.send(&request).await.unwrap();
        assert_eq!(
            (&*reply.text, reply.stop, reply.usage),
            (text, stop, Some(Usage::plain(37, output)))
        );
    }
}
