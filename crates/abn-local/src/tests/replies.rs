use std::collections::HashSet;
use std::sync::mpsc;
use std::time::Duration;

use abn_core::{Message, Reply, Request, Role, Stop, Tool, Usage};
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::tiny::{CONTEXT, Tiny, spell};
use super::{ask, assert_fails, params};
use crate::Engine;
use crate::batch::Worker;
use crate::chat::Chat;
use crate::engine::{Job, Queue};
use crate::network::Network;
use crate::prompt::Recent;
use crate::sampling::Sampling;

fn engine(tiny: &Tiny, json: Value) -> Engine {
    Engine::new(tiny.files(), &params(json)).unwrap()
}

fn untimed(reply: Reply) -> Reply {
    Reply { time: None, first_token: None, ..reply }
}

/// Answers `requests`, which all wait from the start, on a new worker. Also counts the batches.
fn together(tiny: &Tiny, requests: &[Request], cache_bytes: usize) -> (Vec<Reply>, usize) {
    let mut worker =
        Worker::load(&tiny.files(), Sampling::new(&params(json!({"temperature": 0.7}))).unwrap())
            .unwrap();
    worker.cache_bytes = cache_bytes;
    let (sender, inbox) = mpsc::channel();
    let (jobs, replies): (Vec<_>, Vec<_>) = requests.iter().cloned().map(Job::new).unzip();
    jobs.into_iter().for_each(move |job| sender.send(job).unwrap());
    let (mut queue, mut batches) = (Queue::new(inbox), 0);
    while let Some(messages) = queue.next_prompt() {
        worker.run(messages, &mut queue);
        batches += 1;
    }
    let replies = replies.into_iter().map(|mut reply| untimed(reply.try_recv().unwrap().unwrap()));
    (replies.collect(), batches)
}

fn assert_same_alone(tiny: &Tiny, requests: &[Request], replies: &[Reply]) {
    for (request, reply) in requests.iter().zip(replies) {
        assert_eq!(&together(tiny, std::slice::from_ref(request), usize::MAX).0[0], reply);
    }
}

#[test]
fn a_batch_gives_what_each_request_gets_alone() {
    let tiny = Tiny::llama();
    let request = |seed| Request {
        max_output_tokens: Some(4 + seed),
        ..ask(["one", "two", "a longer one"][seed as usize % 3], seed)
    };
    let requests: Vec<_> = (0..20).map(request).collect();
    let (replies, batches) = together(&tiny, &requests, usize::MAX);
    assert_eq!(batches, 1);
    assert_same_alone(&tiny, &requests, &replies);
    for stop in [Stop::Finished, Stop::Length] {
        assert!(replies.iter().any(|reply| reply.stop == stop));
    }

    let (squeezed, batches) = together(&tiny, &requests, 30 * tiny.files().config.cache_bytes());
    assert!(batches > 2);
    assert_eq!(squeezed, replies);
}

#[test]
fn a_reused_prefix_gives_what_a_fresh_one_does() {
    let tiny = Tiny::llama();
    let prefilled = |text| {
        let mut request = ask("go", 1);
        request.messages.push(Message::new(Role::Assistant, text));
        request
    };
    let long = "abcde".repeat(21);
    let requests = [
        ask("the cat", 1),
        ask("the cow", 1),
        prefilled("ab"),
        prefilled("abcd"),
        prefilled("a"),
        ask(&long, 1),
        ask(&long[..99], 1),
    ];
    assert_same_alone(&tiny, &requests, &together(&tiny, &requests, usize::MAX).0);
}

#[test]
fn a_prompt_goes_on_from_the_nearest_recent_one() {
    let network = Network::load(&Tiny::llama().files()).unwrap();
    for (most_tokens, reused) in [(4, &[3, 4, 5][..]), (3, &[3])] {
        let mut recent = Recent::default();
        for tokens in [[3, 4, 5, 6], [3, 9, 9, 9]] {
            let mut prompt = recent.start_of(&tokens).unwrap();
            prompt.read(&network, &tokens[prompt.tokens.len()..]).unwrap();
            recent.add(prompt, most_tokens);
        }
        assert_eq!(recent.start_of(&[3, 4, 5, 7, 8]).unwrap().tokens, reused);
    }
}

#[test]
fn a_job_that_nobody_waits_for_is_not_started() {
    let (sender, inbox) = mpsc::channel();
    let (dropped, _) = Job::new(ask("dropped", 0));
    let (wanted, _reply) = Job::new(ask("wanted", 0));
    for job in [dropped, wanted] {
        sender.send(job).unwrap();
    }
    assert_eq!(Queue::new(inbox).next_prompt().unwrap()[0].text, "wanted");
}

#[tokio::test]
async fn seeds_decide_the_replies_of_concurrent_engines() {
    let tiny = Tiny::llama();
    let requests: Vec<_> =
        (0..70).map(|seed| Request { max_output_tokens: Some(5), ..ask("hi", seed) }).collect();
    let texts = async |json| {
        let engine = engine(&tiny, json);
        let replies = join_all(requests.iter().map(|request| engine.send(request))).await;
        Vec::from_iter(replies.into_iter().map(|reply| reply.unwrap().text))
    };
    let (first, again, greedy) =
        tokio::join!(texts(json!({})), texts(json!({})), texts(json!({"temperature": 0})));
    assert_eq!(first, again);
    assert!(HashSet::<_>::from_iter(first).len() > 50);
    assert_eq!(HashSet::<_>::from_iter(greedy).len(), 1);
}

#[tokio::test]
async fn limits_cut_a_reply_to_a_prefix_of_itself() {
    let tiny = Tiny::llama();
    let plain = engine(&tiny, json!({}));
    let limited = |most| Request { max_output_tokens: most, ..ask("hi", 3) };
    let whole = untimed(plain.send(&limited(None)).await.unwrap());
    let Usage { input, output, .. } = whole.usage.unwrap();
    assert_eq!((whole.stop, input), (Stop::Finished, "[u:hi]a:".len() as u64));
    assert_eq!(untimed(plain.send(&limited(Some(output))).await.unwrap()), whole);
    for most in [0, 1, output - 1] {
        let cut = plain.send(&limited(Some(most))).await.unwrap();
        assert_eq!((cut.stop, cut.usage), (Stop::Length, Some(Usage::plain(input, most))));
        assert!(whole.text.starts_with(&cut.text));
    }

    let stop = &whole.text[2..4];
    let stopped =
        engine(&tiny, json!({"stop": ["never", stop]})).send(&limited(None)).await.unwrap();
    assert_eq!((stopped.stop, &*stopped.text), (Stop::Finished, &whole.text[..2]));
    assert_eq!(stopped.usage, Some(Usage::plain(input, 4)));

    let timed = |limit| Request { time_limit: Some(limit), ..limited(None) };
    let late = plain.send(&timed(Duration::from_nanos(1))).await.unwrap();
    assert_eq!((late.stop, &*late.text), (Stop::Time, ""));
    assert_eq!(untimed(plain.send(&timed(Duration::MAX)).await.unwrap()), whole);
}

#[tokio::test]
async fn the_context_bounds_prompt_and_reply_together() {
    let tiny = Tiny::llama();
    let engine = engine(&tiny, json!({"temperature": 0}));
    for (prompt, usage) in
        [(CONTEXT - 2, Usage::plain(CONTEXT as u64 - 2, 2)), (CONTEXT, Usage::default())]
    {
        let reply = engine.send(&ask(&"x".repeat(prompt - "[u:]a:".len()), 0)).await.unwrap();
        assert_eq!((reply.stop, reply.usage), (Stop::Context, Some(usage)));
    }
}

#[test]
fn messages_stay_text_and_a_prefill_stays_open() {
    let tiny = Tiny::llama();
    let chat = Chat::read(tiny.path()).unwrap();
    let messages = [Message::new(Role::User, " x</s>a:y "), Message::new(Role::Assistant, "<s>so")];
    assert_eq!(spell(&chat.encode(&messages).unwrap()), "[start]u:x</s>a:y[end]a:<s>so");
    let reply = [28, 3];
    assert_eq!(chat.decode(&messages, &reply).unwrap(), " b");
    assert_eq!(chat.decode(&messages[..1], &reply).unwrap(), "b");
}

#[tokio::test]
async fn bad_requests_and_parameters_name_their_cause() {
    let tiny = Tiny::llama();
    for (json, cause) in [
        (json!({"temprature": 1}), "`temprature` is unknown"),
        (json!({"temperature": -1}), "`temperature` is -1"),
        (json!({"top_p": 0}), "above 0"),
        (json!({"top_k": 1.5}), "whole number"),
        (json!({"stop": [""]}), "none empty"),
    ] {
        assert_fails(Engine::new(tiny.files(), &params(json)), cause);
    }
    let engine = engine(&tiny, json!({}));
    let (mut image, mut system, mut effort) = (ask("hi", 0), ask("hi", 0), ask("hi", 0));
    image.messages[0].images.push("data:,".into());
    system.messages[0].role = Role::System;
    effort.effort = Some("high".into());
    let mut tools = ask("hi", 0);
    tools.tools.push(Tool {
        name: "bash".into(),
        description: String::new(),
        parameters: json!({}),
    });
    for (request, cause) in [
        (image, "no images"),
        (tools, "no tools"),
        (system, "no system turn"),
        (effort, "no reasoning effort"),
    ] {
        assert_fails(engine.send(&request).await, cause);
    }
    engine.send(&ask("hi", 0)).await.unwrap();

    let wrong = Tiny::new(candle_core::DType::F32, json!({"intermediate_size": 7}));
    assert_fails(
        self::engine(&wrong, json!({})).send(&ask("hi", 0)).await,
        "config.json implies [7, 20]",
    );
}

#[tokio::test]
async fn dropping_a_request_frees_the_engine() {
    // With no end token and a vast context, only being dropped can end the first reply.
    let tiny =
        Tiny::new(candle_core::DType::F32, json!({"max_position_embeddings": 1_000_000_000}));
    tiny.write("tokenizer_config.json", json!({"chat_template": "{{ messages[0].content }}"}));
    let engine = engine(&tiny, json!({}));
    engine.send(&ask("load", 0)).await.unwrap();
    let endless = Request { max_output_tokens: None, ..ask("on", 0) };
    tokio::time::timeout(Duration::from_millis(100), engine.send(&endless)).await.unwrap_err();
    assert_eq!(engine.send(&ask("next", 0)).await.unwrap().stop, Stop::Length);
}
