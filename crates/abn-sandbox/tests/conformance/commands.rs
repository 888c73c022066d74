use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::*;

pub async fn endings_are_told_apart(kind: &str) {
    let sandbox = start(kind).await;
    let output = run(&sandbox, "echo out; echo err >/dev/stderr; exit 3").await;
    assert_eq!(output.ending, Ending::Exited(3));
    assert_eq!((&output.stdout[..], &output.stderr[..]), (&b"out\n"[..], &b"err\n"[..]));
    assert_eq!(run(&sandbox, "kill -9 $$").await.ending, Ending::Signalled(9));
    for (argv, code) in
        [(&["no-such-program"][..], 127), (&[], 127), (&["/"], 126), (&["echo", "\0"], 126)]
    {
        let output = sandbox.run(Command::new(argv.iter().copied())).await.unwrap();
        assert_eq!(output.ending, Ending::Exited(code), "{argv:?}");
        assert!(!output.stderr.is_empty());
    }
    assert_eq!(say(&sandbox, "pwd").await, sandbox.workdir());
}

pub async fn large_input_and_output_arrive_whole(kind: &str) {
    let sandbox = start(kind).await;
    let stdin: Vec<_> = (0..3_000_000).map(|index| abn_core::mix(1, index) as u8).collect();
    let copy = Command { stdin: stdin.clone(), ..Command::new(["cat"]) };
    let ignore = Command { stdin: stdin.clone(), ..Command::new(["true"]) };
    let (copied, ignored) = tokio::join!(sandbox.run(copy), sandbox.run(ignore));
    assert!(copied.unwrap().stdout == stdin);
    assert!(ignored.unwrap().succeeded());
}

pub async fn background_processes_live_until_stopped(kind: &str) {
    let (sandbox, sleeper) = (start(kind).await, Sleeper::new());
    let late = "until [ -e go ]; do sleep 0.01; done; echo unheard; touch went";
    let script = format!("{sleeper} & setsid {sleeper} & ({late}) & echo started");
    assert_eq!(say(&sandbox, &script).await, "started");
    say(&sandbox, "touch go; until [ -e went ]; do sleep 0.01; done").await;
    eventually("both sleep", || sleeper.count() == 2).await;
    sandbox.stop_processes().await.unwrap();
    assert_eq!(sleeper.count(), 0);
    say(&sandbox, "test -e went").await;
}

pub async fn a_time_limit_or_a_drop_kills_the_whole_command(kind: &str) {
    let (sandbox, earlier, sleeper) = (start(kind).await, Sleeper::new(), Sleeper::new());
    say(&sandbox, &format!("{earlier} &")).await;
    let command = Command::bash(&format!("setsid {sleeper} & {sleeper} & wait"));
    let limited = Command { time_limit: Some(Duration::from_millis(200)), ..command.clone() };
    assert_eq!(sandbox.run(limited).await.unwrap().ending, Ending::OutOfTime);
    assert_eq!(sleeper.count(), 0);
    tokio::select! {
        output = sandbox.run(command) => panic!("{output:?}"),
        () = eventually("both sleep", || sleeper.count() == 2) => {}
    }
    eventually("both die", || sleeper.count() == 0).await;
    assert_eq!(earlier.count(), 1);
}

pub async fn a_spawned_process_converses(kind: &str) {
    let sandbox = start(kind).await;
    let script = "sleep 300 & read line; echo $line; cat; head -c 300000 /dev/zero; echo bye >&2";
    let mut process = sandbox.spawn(Command::bash(script));
    let mut heard = vec![0; 3];
    process.stdin.write_all(b"hi\n").await.unwrap();
    process.stdout.read_exact(&mut heard).await.unwrap();
    drop(process.stdin);
    process.stdout.read_to_end(&mut heard).await.unwrap();
    assert_eq!((&heard[..3], heard.len()), (&b"hi\n"[..], 300_003));
    assert_eq!(process.running.wait().await.unwrap().stderr, b"bye\n");
}

pub async fn a_forwarded_service_is_reachable(kind: &str) {
    let sandbox = start(kind).await;
    let inside = sandbox.forward(echo_server().await).await.unwrap();
    // More connections than may be open at once.
    let many = format!("for _ in {{1..150}}; do {}; done | wc -l", ping(inside));
    assert_eq!(say(&sandbox, &many).await, "150");
    let large = format!(
        "exec 3<>/dev/tcp/127.0.0.1/{}; seq 500000 >sent; cat sent >&3 & head -n 500000 <&3 | cmp - sent",
        inside.port()
    );
    say(&sandbox, &large).await;
}
