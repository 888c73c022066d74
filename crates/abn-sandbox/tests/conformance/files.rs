use abn_core::{FileEntry, mix};
use abn_sandbox::{FromHost, Refusal};

use crate::*;

pub fn texts(texts: &[(&str, &str)]) -> Files {
    let mut files = Files::default();
    for (path, text) in texts {
        files.insert_text(path, text).unwrap();
    }
    files
}

pub async fn snapshot(sandbox: &Sandbox) -> Files {
    sandbox.snapshot().await.unwrap().unwrap()
}

/// Random edits, checked against the same edits made to a folder of the host.
pub async fn snapshots_follow_every_change(kind: &str) {
    let (sandbox, mirror) = (start(kind).await, tempfile::tempdir().unwrap());
    for step in 0..120 {
        let pick = |what| mix(what, step) as usize;
        let path = |what| ["a", "b", "a/a", "a/b", "a.b", "a/a/c"][pick(what) % 6];
        let (one, two) = (path(1), path(2));
        let edit = match pick(3) % 8 {
            0 | 1 => format!("printf {} > {one}", step % 10),
            2 => format!(
                "touch -r {one} {one}.t; printf x > {one}; touch -r {one}.t {one}; rm {one}.t"
            ),
            3 => format!("rm -rf {one}; mkdir -p {one}"),
            4 => format!("mv {one} {two}"),
            5 => format!("test -f {one} && chmod u+x {one}"),
            6 => format!("ln -s nowhere {one}"),
            _ => format!("rm -rf {one}"),
        };
        run(&sandbox, &edit).await;
        std::process::Command::new("bash")
            .args(["-c", &edit])
            .current_dir(&mirror)
            .output()
            .unwrap();
        // Files are trusted to be unchanged only once they have been still for a moment.
        tokio::time::sleep(Duration::from_millis(step % 2 * 25)).await;
        if step % 7 == 0 {
            tokio::select! { biased; _ = sandbox.snapshot() => {}, () = async {} => {} }
        }
        assert_eq!(snapshot(&sandbox).await, Files::from_host(mirror.path()).unwrap(), "{edit}");
    }
}

pub async fn a_snapshot_restores(kind: &str) {
    let backend = backend(kind, json!({})).await;
    let first = texts(&[("kept", "1"), ("gone", "2")]);
    let sandbox = backend.start(&first).await.unwrap();
    assert_eq!(snapshot(&sandbox).await.key(), first.key());
    say(
        &sandbox,
        "rm gone; mkdir empty; echo 'cat link' >go; chmod +x go; ln -s kept link; mkfifo pipe",
    )
    .await;
    let state = snapshot(&sandbox).await;
    assert_eq!(state.get("link"), Some(&FileEntry::Symlink("kept".into())));
    let again = backend.start(&state).await.unwrap();
    assert_eq!(say(&again, "test -d empty -a ! -e gone && ./go").await, "1");
    assert_eq!(snapshot(&again).await, state);
    say(&again, "rm -r $PWD").await;
    assert!(snapshot(&again).await.is_empty());
}

pub async fn the_last_snapshot_sees_mapped_writes(kind: &str) {
    let sandbox = start(kind).await;
    say(&sandbox, "printf a >file; sleep 0.05").await;
    snapshot(&sandbox).await;
    let edit = "import mmap; f = open('file', 'r+b'); m = mmap.mmap(f.fileno(), 0); m[0] += 1";
    say(&sandbox, &format!("python3 -c \"{edit}\"")).await;
    sandbox.stop_processes().await.unwrap();
    assert_eq!(snapshot(&sandbox).await, texts(&[("file", "b")]));
}

pub async fn too_large_a_folder_is_refused(kind: &str) {
    let sandbox = start_with(kind, json!({"snapshot": "100KB"})).await;
    say(&sandbox, "echo 1 >small; truncate -s 500M large").await;
    assert!(matches!(sandbox.snapshot().await, Ok(Err(Refusal::TooLarge(..)))));
    assert!(matches!(sandbox.read("large").await, Ok(Err(Refusal::TooLarge(..)))));
    say(&sandbox, "rm large; touch empty{1..500}").await;
    assert!(matches!(sandbox.snapshot().await, Ok(Err(Refusal::TooLarge(..)))));
    say(&sandbox, "rm empty*").await;
    assert_eq!(snapshot(&sandbox).await, texts(&[("small", "1\n")]));
}

pub async fn put_replaces_what_the_agent_left(kind: &str) {
    let sandbox = start(kind).await;
    say(&sandbox, "mkdir -p mine b/c; ln -s mine tests; ln -s /dev/null a; mkfifo d").await;
    assert!(matches!(sandbox.read("d").await, Ok(Err(Refusal::Other(..)))));
    assert!(matches!(sandbox.read("none").await, Ok(Err(Refusal::NotFound(_)))));
    sandbox.put("tests", &texts(&[("t", "0")])).await.unwrap().unwrap();
    sandbox.put(".", &texts(&[("a", "1"), ("b", "2"), ("d/e", "3")])).await.unwrap().unwrap();
    sandbox.write("new/f", b"4").await.unwrap().unwrap();
    assert_eq!(say(&sandbox, "cat tests/t a b d/e new/f; ls mine").await, "01234");
    for path in ["new", "never/there"] {
        sandbox.remove(path).await.unwrap().unwrap();
    }
    fails(&sandbox, "test -e new").await;
}

pub async fn symlinks_never_reach_the_host(kind: &str) {
    let (sandbox, outside) = (start(kind).await, tempfile::tempdir().unwrap());
    fs::write(outside.path().join("secret"), "host").unwrap();
    let before = Files::from_host(outside.path()).unwrap();
    let host = outside.path().display();
    say(
        &sandbox,
        &format!("ln -s {host} folder; ln -s {host}/secret file; ln -s {host}/new dangling"),
    )
    .await;
    for path in ["folder/secret", "file", "dangling"] {
        assert!(sandbox.read(path).await.unwrap().is_err());
        assert!(sandbox.write(path, b"agent").await.unwrap().is_err());
    }
    assert_eq!(snapshot(&sandbox).await.contents().count(), 0);
    let _ = sandbox.remove("folder/secret").await.unwrap();
    let files = texts(&[("folder/secret", "agent"), ("file", "agent"), ("dangling", "agent")]);
    sandbox.put(".", &files).await.unwrap().unwrap();
    let _ = sandbox.put(&host.to_string(), &files).await.unwrap();
    assert_eq!(Files::from_host(outside.path()).unwrap(), before);
}

pub async fn files_go_anywhere_and_locks_do_not_matter(kind: &str) {
    let sandbox = start_with(kind, json!({"workdir": "/my/app"})).await;
    say(&sandbox, "mkdir /tests locked; echo 1 >locked/file; chmod 0 /tests locked/file locked")
        .await;
    assert_eq!(snapshot(&sandbox).await, texts(&[("locked/file", "1\n")]));
    for folder in ["/tests", "/logs/verifier", "../beside"] {
        sandbox.put(folder, &texts(&[("file", "2")])).await.unwrap().unwrap();
    }
    for path in ["/tests/file", "/logs/verifier/file", "/my/beside/file"] {
        assert_eq!(sandbox.read(path).await.unwrap().unwrap(), b"2");
    }
}
