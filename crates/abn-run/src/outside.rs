//! An outside agent: any command, in a sandbox whose only way out is a proxy to the system's model.

mod allowance;
mod call;
mod proxy;
mod requests;
mod serve;
mod stopwatch;
mod tools;

use std::net::{Ipv4Addr, SocketAddr};
use std::pin::pin;

use abn_core::{Ending, Event, Exit, Message, Role};
use abn_models::{Server, wire};
use abn_sandbox::{Command, Ending as Exited, Output};
use futures_util::stream::{FuturesUnordered, StreamExt};
use jiff::Timestamp;
use tokio::sync::Mutex;

use crate::halt::Lost;
use crate::recorder::{Hands, Recorder, Scene, Stopped};
use crate::tools::shorten;
use proxy::Proxy;

const KEPT_STDERR: usize = 16_000;

pub(crate) async fn work(
    recorder: &mut Recorder<'_>,
    input: &[Message],
    hands: &mut Hands<'_>,
    time: Timestamp,
) -> Result<(), Stopped> {
    let (scene, sandbox) = (recorder.scene, &hands.world.sandbox);
    let tools = Mutex::new(&mut hands.tools);
    let server = Server::bind((Ipv4Addr::LOCALHOST, 0).into()).await;
    let mut server =
        server.map_err(|error| Lost::Error(format!("the proxy cannot listen: {error}")))?;
    let address = sandbox.forward(server.address).await.map_err(Lost::from)?;
    let proxy = Proxy::new(recorder)?;
    let mut running = pin!(sandbox.run(Command {
        stdin: stdin(input).into_bytes(),
        env: variables(scene, address, &proxy.token, time),
        ..Command::new(&scene.harness.command)
    }));

    let (mut visits, mut stopped) = (FuturesUnordered::new(), pin!(proxy.stopped()));
    let exited = loop {
        tokio::select! {
            biased;
            () = &mut stopped => break None,
            output = &mut running => break Some(output),
            Some(()) = visits.next() => {}
            visit = server.next() => visits.push(proxy.serve(visit, &tools)),
        }
    };
    let verdict = proxy.close();
    let output = async {
        let output = match exited {
            Some(output) => output,
            None => sandbox.stop_processes().await.and(running.await),
        };
        drop(server);
        output
    };
    // Calls that are under way will be billed, so they are waited for.
    let (output, ()) = tokio::join!(output, visits.collect());
    let output = output.map_err(Lost::from)?;
    let own = proxy.finish(exit(&output), ending(&output));
    match verdict {
        Some(verdict) => Err(verdict),
        None if proxy.books.borrow().recorder.attempt.steps.is_empty() => {
            started(scene, &output).and(own)
        }
        None => own,
    }
}

/// One message is its text, and a conversation is JSON.
fn stdin(input: &[Message]) -> String {
    match input {
        [Message { role: Role::User, text, images, .. }] if images.is_empty() => text.clone(),
        _ => wire::chat_messages(input).to_string(),
    }
}

/// Every SDK is sent here, so that one of the wrong protocol is told what is wrong.
fn variables(
    scene: Scene<'_>,
    address: SocketAddr,
    token: &str,
    time: Timestamp,
) -> Vec<(String, String)> {
    let model = &scene.shop.endpoints[&scene.pool.system].model;
    let urls = [
        ("OPENAI_BASE_URL", "/v1"),
        ("OPENAI_API_BASE", "/v1"),
        ("ANTHROPIC_BASE_URL", ""),
        ("GOOGLE_GEMINI_BASE_URL", ""),
        ("GEMINI_API_BASE", "/v1beta"),
        ("ABN_EVENTS_URL", &format!("{}?key={token}", proxy::EVENTS)),
        ("ABN_TOOLS_URL", &format!("{}?key={token}", serve::TOOLS)),
    ];
    let urls = urls.map(|(name, path)| (name, format!("http://{address}{path}")));
    let keys = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"];
    let keys = keys.into_iter().chain(model.api_key_env.as_deref());
    let others = [
        ("ABN_MODEL", model.sent_name().to_owned()),
        ("ABN_SEED", (scene.seed as u32).to_string()),
        ("ABN_TIME", format!("{time:.0}")),
    ];
    let all = keys.map(|name| (name, token.to_owned())).chain(urls).chain(others);
    all.map(|(name, value)| (name.to_owned(), value)).collect()
}

fn exit(output: &Output) -> Event {
    Event::Exit(Box::new(Exit {
        how: output.ending.to_string(),
        stdout: String::from_utf8_lossy(&output.stdout).trim_end().to_owned(),
        stderr: shorten(&String::from_utf8_lossy(&output.stderr), KEPT_STDERR),
    }))
}

fn ending(output: &Output) -> Ending {
    match output.ending {
        Exited::Exited(0) => Ending::Finished,
        Exited::Exited(_) | Exited::Signalled(_) => Ending::Crashed,
        Exited::OutOfTime => Ending::OutOfTime,
        Exited::OutOfMemory => Ending::OutOfMemory,
        Exited::OutOfDisk | Exited::TooMuchOutput => Ending::OutOfSpace,
    }
}

/// A program that is not there has not been tried.
fn started(scene: Scene<'_>, output: &Output) -> Result<(), Stopped> {
    let said = String::from_utf8_lossy(&output.stderr);
    let is_missing = matches!(output.ending, Exited::Exited(126 | 127))
        && said.starts_with(&format!("{}: ", scene.harness.command[0]));
    if !is_missing {
        return Ok(());
    }
    let fix = "name a program that the sandbox has; `sandbox.read_only` shows it more of the host";
    let cause = format!("the agent cannot be started: {}\nhelp: {fix}", shorten(said.trim(), 500));
    Err(Lost::Error(cause).into())
}
