use abn_sandbox::Error;

use crate::files::{snapshot, texts};
use crate::*;

/// So that an attempt can be a task of its own. The check is that this compiles.
fn _futures_are_send(backend: &Backend, sandbox: &Sandbox, mcp: &mut abn_sandbox::Mcp) {
    fn send(_: impl Send) {}
    let (config, files) = (SandboxConfig::default(), Files::default());
    send(Backend::prepare(&config, Path::new("."), &[]));
    send((backend.start(&files), sandbox.snapshot(), mcp.tools()));
}

#[tokio::test]
async fn mistakes_name_their_key() {
    let base = tempfile::tempdir().unwrap();
    for (keys, key) in [
        (json!({"pass_env": "ABN_TEST_UNSET"}), "pass_env"),
        (json!({"read_only": "missing"}), "read_only"),
        (json!({"read_only": "/usr", "hide": "/usr/missing"}), "hide"),
        (json!({"read_only": "/usr", "hide": "/usr"}), "hide"),
        (json!({"read_only": "/usr", "hide": "/usr/**/.env"}), "hide"),
        (json!({"read_only": "/usr", "hide": "/usr/*.env"}), "hide"),
        (json!({"read_only": "/usr", "hide": "/usr/missing/.env"}), "hide"),
        (json!({"hide": "/usr/bin"}), "hide"),
        (json!({"read_only": "."}), "read_only"),
        (json!({"read_only": "~"}), "read_only"),
        (json!({"read_only": "/"}), "read_only"),
        (json!({"read_only": "/usr/bin", "workdir": "/usr"}), "read_only"),
    ] {
        let config = config("bubblewrap", keys);
        match Backend::prepare(&config, base.path(), &[base.path().into()]).await {
            Err(Error::Config(problem)) => assert_eq!(problem.path, [key]),
            other => panic!("{config:?}: {:?}", other.err()),
        }
    }
}

#[tokio::test]
async fn a_missing_back_end_says_how_to_get_one() {
    if env::var(INNER).is_err() {
        return assert_passes(this_test("1").env("PATH", "/nowhere"));
    }
    for (keys, advice) in
        [(json!({}), "apt install bubblewrap"), (json!({"image": "a"}), "install Docker or Podman")]
    {
        let config = serde_json::from_value(keys).unwrap();
        let error = Backend::prepare(&config, Path::new("."), &[]).await.err().unwrap();
        assert!(error.to_string().contains(advice), "{error}");
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn paths_are_hidden_even_under_system_folders() {
    let hidden = ["/usr/share".into(), "/bin/env".into()];
    let config = config("bubblewrap", json!({"read_only": "/usr/share/doc/bash"}));
    let backend = Backend::prepare(&config, Path::new("."), &hidden).await.unwrap();
    let sandbox = backend.start(&Files::default()).await.unwrap();
    assert_eq!(
        say(&sandbox, "echo /usr/share/* /usr/share/*/*").await,
        "/usr/share/doc /usr/share/doc/bash"
    );
    fails(&sandbox, "test -s /usr/bin/env").await;
    fails(&sandbox, "test -e /etc/shadow").await;
}

#[tokio::test]
#[ignore = "needs Podman or Docker, and ABN_TEST_IMAGE"]
async fn a_dockerfile_is_built_once_for_each_content() {
    let folder = tempfile::tempdir().unwrap();
    let base = env::var("ABN_TEST_IMAGE").expect("ABN_TEST_IMAGE");
    let dockerfile = format!(
        "FROM {base}\nWORKDIR /app\nENV MODE=built\nCOPY data old ./\nENTRYPOINT [\"false\"]\n"
    );
    fs::write(folder.path().join("Dockerfile"), dockerfile).unwrap();
    fs::write(folder.path().join("old"), "").unwrap();
    let config = serde_json::from_value(json!({"type": engine(), "build": "."})).unwrap();
    let mut built = vec![];
    for data in ["1", "2", "1"] {
        fs::write(folder.path().join("data"), data).unwrap();
        built.push(Backend::prepare(&config, folder.path(), &[]).await.unwrap());
    }
    assert_ne!(built[0].identity(), built[1].identity());
    assert_eq!(built[0].identity(), built[2].identity());

    // A task's files add to the image's, while a snapshot also repeats deletions.
    let sandbox = built[1].start(&texts(&[("task", "3")])).await.unwrap();
    assert_eq!(say(&sandbox, "echo $MODE $PWD $(cat data task); rm old").await, "built /app 23");
    let again = built[1].start(&snapshot(&sandbox).await).await.unwrap();
    assert_eq!(say(&again, "echo *").await, "data task");
}

#[tokio::test]
#[ignore = "needs Podman or Docker, and ABN_TEST_IMAGE"]
async fn an_image_holds_nothing_that_is_hidden_or_ignored_and_does_not_change_with_it() {
    let folder = tempfile::tempdir().unwrap();
    let base = env::var("ABN_TEST_IMAGE").expect("ABN_TEST_IMAGE");
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    write("Dockerfile", &format!("FROM {base}\nWORKDIR /app\nCOPY . .\n"));
    write("Containerfile", "not for abn");
    write(".dockerignore", ".*\n*file");
    write("app", "");
    fs::create_dir(folder.path().join("store")).unwrap();
    let config = serde_json::from_value(json!({"type": engine(), "build": "."})).unwrap();
    let (hidden, mut built) = ([folder.path().join("tasks.jsonl")], vec![]);
    for text in ["1", "2"] {
        [".env", "tasks.jsonl", "store/abn.sqlite"].iter().for_each(|name| write(name, text));
        built.push(Backend::prepare(&config, folder.path(), &hidden).await.unwrap());
    }
    assert_eq!(built[0].identity(), built[1].identity());
    let sandbox = built[1].start(&Files::default()).await.unwrap();
    assert_eq!(say(&sandbox, "shopt -s dotglob; echo *").await, "app");
}
