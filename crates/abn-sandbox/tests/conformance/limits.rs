//! Every hog is bounded, so that a limit that fails does not take the machine with it.

use crate::*;

pub async fn a_memory_hog_is_stopped(kind: &str) {
    let sandbox = start_with(kind, json!({"memory": "64MB"})).await;
    let hog = |megabytes| {
        format!("python3 -c 'import time; x = b\"x\" * ({megabytes} << 20); time.sleep(50)'")
    };
    assert_eq!(run(&sandbox, &hog(200)).await.ending, Ending::OutOfMemory);
    let crowd = format!("for _ in 1 2 3 4; do {} & done; wait", hog(30));
    assert_eq!(run(&sandbox, &crowd).await.ending, Ending::OutOfMemory);
    assert_eq!(say(&sandbox, "echo alive").await, "alive");
}

pub async fn shared_memory_counts_once(kind: &str) {
    let sandbox = start_with(kind, json!({"memory": "64MB"})).await;
    let forks = "x = b\"x\" * (30 << 20); reserved = mmap.mmap(-1, 1 << 30); os.fork(); os.fork(); time.sleep(0.3)";
    say(&sandbox, &format!("python3 -c 'import mmap, os, time; {forks}'")).await;
}

pub async fn a_disk_hog_is_stopped(kind: &str) {
    let sandbox = start_with(kind, json!({"disk": "4MB"})).await;
    for hog in [
        "head -c 30000000 /dev/zero >hog",
        "for n in {1..30}; do head -c 1000000 /dev/zero >hog$n; done",
        "for n in {1..6000}; do : >hog$n; done",
    ] {
        assert_eq!(run(&sandbox, hog).await.ending, Ending::OutOfDisk, "{hog}");
        say(&sandbox, "rm hog*").await;
    }
    say(&sandbox, "for _ in {1..5}; do head -c 3000000 /dev/zero >fits; done").await;
}

pub async fn endless_output_is_stopped(kind: &str) {
    let sandbox = start_with(kind, json!({"output": "100KB"})).await;
    for script in ["yes", "yes >&2"] {
        let output = run(&sandbox, script).await;
        assert_eq!(output.ending, Ending::TooMuchOutput);
        assert_eq!(output.stdout.len() + output.stderr.len(), 102_400);
    }
    say(&sandbox, "head -c 102400 /dev/zero").await;
}

pub async fn a_process_hog_is_stopped(kind: &str) {
    let backend = backend(kind, json!({"processes": 20})).await;
    let hog = "
import os, time
for count in range(1, 60):
    try:
        if os.fork() == 0:
            time.sleep(50)
            os._exit(0)
    except OSError:
        raise SystemExit(count)";
    // The first sandbox stays full while the second fills: each has its own count.
    let mut full = vec![];
    for _ in 0..2 {
        let sandbox = backend.start(&Files::default()).await.unwrap();
        let output = sandbox.run(Command::new(["python3", "-c", hog])).await.unwrap();
        assert!(matches!(output.ending, Ending::Exited(19 | 20)), "{output:?}");
        full.push(sandbox);
    }
    full[0].stop_processes().await.unwrap();
    assert_eq!(say(&full[0], "echo alive | cat").await, "alive");
}
