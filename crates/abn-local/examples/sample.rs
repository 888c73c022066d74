//! Times a local model on a task file, and prints one JSON line for each task's samples.
//!
//! Usage: sample MODEL TASKS.jsonl TASKS SAMPLES MAX_TOKENS PARAMS_JSON

use std::error::Error;
use std::path::Path;
use std::time::Instant;

use abn_core::{Message, Request};
use abn_local::{Engine, Files};
use futures_util::future::try_join_all;
use serde_json::{Value, from_value, json};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [model, file, tasks, samples, max_tokens, params] = &args[..] else {
        return Err("usage: sample MODEL TASKS.jsonl TASKS SAMPLES MAX_TOKENS PARAMS_JSON".into());
    };
    let (samples, max_tokens): (u64, u64) = (samples.parse()?, max_tokens.parse()?);
    let files = Files::fetch(model, Path::new("."), &|line| eprintln!("{line}")).await?;
    let engine = Engine::new(files, &serde_json::from_str(params)?)?;
    for (line, number) in std::fs::read_to_string(file)?
        .lines()
        .zip(0..tasks.parse::<u64>()?)
    {
        let task: Value = serde_json::from_str(line)?;
        let mut messages = Vec::new();
        for message in task["input"]
            .as_array()
            .ok_or("`input` must be a list of messages")?
        {
            let text: String = from_value(message["content"].clone())?;
            messages.push(Message::new(from_value(message["role"].clone())?, text));
        }
        let request = |sample| Request {
            messages: messages.clone(),
            max_output_tokens: Some(max_tokens),
            seed: number * samples + sample,
            ..Request::default()
        };
        let requests: Vec<_> = (0..samples).map(request).collect();
        let started = Instant::now();
        let replies = try_join_all(requests.iter().map(|request| engine.send(request))).await?;
        let seconds = started.elapsed().as_secs_f64();
        println!(
            "{}",
            json!({"target": task["target"], "seconds": seconds, "replies": replies})
        );
    }
    Ok(())
}
