//! Drives Chromium over the DevTools protocol, on a pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

/// The protocol runs on descriptors 3 and 4.
const START: &str = "exec chromium --headless --remote-debugging-pipe --disable-gpu --no-first-run \
    --disable-background-networking --disable-component-update --disable-sync --disable-quic \
    --window-size=1300,1000 $([ \"$(id -u)\" = 0 ] && echo --no-sandbox) --user-data-dir=\"$0\" \
    3<&0 4>&1 >/dev/null 2>&1";

pub struct Chromium {
    child: Child,
    replies: BufReader<ChildStdout>,
    serial: u64,
    session: Option<Value>,
    /// Errors, exceptions and dialogs.
    pub complaints: Vec<Value>,
    pub requests: Vec<String>,
    _profile: TempDir,
}

impl Chromium {
    pub fn open(url: &str) -> Self {
        let _profile = TempDir::new().unwrap();
        let mut command = Command::new("sh");
        command
            .args(["-c", START])
            .arg(_profile.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let replies = BufReader::new(child.stdout.take().unwrap());
        let (complaints, requests) = Default::default();
        let mut it =
            Self { child, replies, serial: 0, session: None, complaints, requests, _profile };
        let target =
            it.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        let mut attached =
            it.call("Target.attachToTarget", json!({"targetId": target, "flatten": true}));
        it.session = Some(attached["sessionId"].take());
        for domain in ["Runtime", "Log", "Network", "Page"] {
            it.call(&format!("{domain}.enable"), json!({}));
        }
        it.call("Page.navigate", json!({"url": url}));
        it
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.serial += 1;
        let mut message = json!({"id": self.serial, "method": method, "params": params});
        self.session.iter().for_each(|session| message["sessionId"] = session.clone());
        write!(self.child.stdin.as_mut().unwrap(), "{message}\0").unwrap();
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes).unwrap();
            bytes.pop().expect("chromium is on PATH, and running");
            let mut reply: Value = serde_json::from_slice(&bytes).unwrap();
            match reply["method"].as_str() {
                None => return reply["result"].take(),
                Some("Network.requestWillBeSent") => {
                    self.requests.push(reply["params"]["request"]["url"].as_str().unwrap().into())
                }
                Some("Page.javascriptDialogOpening") => panic!("text ran as a script: {reply}"),
                Some("Runtime.consoleAPICalled" | "Runtime.exceptionThrown" | "Log.entryAdded") => {
                    self.complaints.push(reply)
                }
                _ => {}
            }
        }
    }

    pub fn evaluate(&mut self, script: &str) -> Value {
        let asked = json!({"expression": script, "returnByValue": true});
        self.call("Runtime.evaluate", asked)["result"]["value"].take()
    }

    #[track_caller]
    fn wait(&mut self, script: &str) -> Value {
        let start = Instant::now();
        while start.elapsed() < Duration::from_secs(60) {
            match self.evaluate(script) {
                Value::Null | Value::Bool(false) => std::thread::sleep(Duration::from_millis(30)),
                value => return value,
            }
        }
        let shown = self.evaluate("document.body.innerText");
        panic!("waited in vain for {script}\n{shown}\n{:?}", self.complaints);
    }

    #[track_caller]
    pub fn sees(&mut self, selector: &str, text: &str) {
        let [selector, text] = [selector, text].map(Value::from);
        self.wait(&format!(
            "[...document.querySelectorAll({selector})].some((it) => it.textContent.includes({text}))"
        ));
    }

    /// With the mouse, so that whatever covers it gets the click instead.
    #[track_caller]
    pub fn click(&mut self, selector: &str) {
        // A page that has just been shown may still move its charts or its scroll position, so the
        // spot counts only once the element has stayed there for a while.
        self.evaluate("globalThis.aim = null");
        let spot = self.wait(&format!(
            "(() => {{ const it = document.querySelector({}), spot = () => {{
                const box = it?.getBoundingClientRect();
                return box?.width ? [box.x + box.width / 2, box.y + box.height / 2] : null }};
            const aim = globalThis.aim, now = performance.now();
            if (aim?.spot && aim.it === it && `${{aim.spot}}` === `${{spot()}}`)
                return now - aim.since > 200 ? aim.spot : null;
            it?.scrollIntoView({{block: 'center'}});
            globalThis.aim = {{it, spot: spot(), since: now}};
            return null }})()",
            json!(selector)
        ));
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({"type": kind, "x": spot[0], "y": spot[1], "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    pub fn press(&mut self, keys: &str) {
        for key in keys.chars() {
            self.call(
                "Input.dispatchKeyEvent",
                json!({"type": "keyDown", "key": key, "text": key}),
            );
        }
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        // It ends when its pipe closes, which `wait` does first.
        let _ = self.child.wait();
    }
}
