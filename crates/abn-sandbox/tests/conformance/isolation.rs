use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use crate::*;

pub async fn attempts_share_nothing(kind: &str) {
    let backend = backend(kind, json!({})).await;
    let first = backend.start(&Files::default()).await.unwrap();
    let places = "left /tmp/left ~/left /dev/shm/left /left";
    let commit =
        "git init -q && git -c user.name=a -c user.email=a@example.com commit -qm x --allow-empty";
    say(&first, &format!("touch {places} && {commit} && git log; sleep 300 &")).await;
    say(&first, &format!("ls {places} && git log")).await;
    let second = backend.start(&Files::default()).await.unwrap();
    assert_eq!(run(&second, &format!("ls {places}")).await.stdout, b"");
    assert_eq!(run(&second, "git log").await.ending, Ending::Exited(128));
    fails(&second, "grep -x sleep /proc/*/comm").await;
}

pub async fn only_named_variables_pass(kind: &str) {
    if env::var(INNER).is_err() {
        return assert_passes(this_test("named").env("ABN_TEST_SECRET", "swordfish"));
    }
    let sandbox = start_with(kind, json!({"pass_env": INNER, "env": {"FIXED": "a b"}})).await;
    let env = vec![("OWN".into(), "c".into())];
    let echo = Command::bash("echo $ABN_TEST_INNER,$FIXED,$OWN,$ABN_TEST_SECRET");
    assert_eq!(sandbox.run(Command { env, ..echo }).await.unwrap().stdout, b"named,a b,c,\n");
    if kind != "host" {
        fails(&sandbox, "cat /proc/*/environ | grep swordfish").await;
    }
}

pub async fn host_files_show_only_when_named(kind: &str) {
    let folder = tempfile::tempdir().unwrap();
    let base = folder.path();
    for name in ["secret", "shown/data", "shown/targets", "shown/graders/test"] {
        fs::create_dir_all(base.join(name).parent().unwrap()).unwrap();
        fs::write(base.join(name), name).unwrap();
    }
    fs::set_permissions(base.join("shown/data"), fs::Permissions::from_mode(0o666)).unwrap();
    let config = config(kind, json!({"read_only": ["shown"]}));
    let hidden = ["", "shown/targets", "shown/graders", "shown/store"].map(|name| base.join(name));
    let backend = Backend::prepare(&config, base, &hidden).await.unwrap();
    fs::create_dir(base.join("shown/store")).unwrap();
    fs::write(base.join("shown/store/late"), "store").unwrap();

    let sandbox = backend.start(&Files::default()).await.unwrap();
    let all = format!("cd {}; cat secret shown/* shown/*/*", base.display());
    assert_eq!(run(&sandbox, &all).await.stdout, b"shown/data");
    for path in ["shown/data", "shown/graders/new"] {
        fails(&sandbox, &format!("echo x >{}/{path}", base.display())).await;
    }
}

pub async fn keys_and_histories_show_only_when_named(kind: &str) {
    let folder = tempfile::tempdir().unwrap();
    let base = folder.path();
    let (git, env, link, python) = ("kit/.git", "kit/app/.env", "linked/.env", "python/.env");
    for (name, text) in [
        ("kit/.git/HEAD", "past "),
        (env, "key "),
        ("kit/run", "run"),
        ("linked/config", "linked"),
        ("python/bin/python", ""),
        (python, "beside"),
        ("venv/pyvenv.cfg", ""),
        ("venv/bin/activate", ""),
    ] {
        fs::create_dir_all(base.join(name).parent().unwrap()).unwrap();
        fs::write(base.join(name), text).unwrap();
    }
    for (name, target) in [
        (link, "linked/config"),
        ("kit/away.env", "linked/config"),
        ("venv/bin/python", "python/bin/python"),
    ] {
        std::os::unix::fs::symlink(base.join(target), base.join(name)).unwrap();
    }
    for (keys, expected) in [
        (json!({"read_only": "kit", "hide": git}), Err(env)),
        (json!({"read_only": ["kit", env]}), Err(git)),
        (json!({"read_only": "linked"}), Err(link)),
        (json!({"read_only": "venv"}), Err(python)),
        (
            json!({"read_only": "kit", "hide": [git, env, "kit/.env.local", "kit/away.env"]}),
            Ok("run"),
        ),
        (json!({"read_only": ["kit", git], "hide": env}), Ok("past run")),
        (json!({"read_only": [env, "kit"], "hide": git}), Ok("key run")),
        (json!({"read_only": ["linked", "venv"], "hide": [link, python]}), Ok("")),
        (json!({"read_only": ["linked", link]}), Ok("linked")),
    ] {
        match (Backend::prepare(&config(kind, keys), base, &[]).await, expected) {
            (Err(error), Err(path)) => assert!(error.to_string().contains(path), "{error}"),
            (Ok(backend), Ok(text)) => {
                let sandbox = backend.start(&Files::default()).await.unwrap();
                let all = format!("{git}/HEAD {env} kit/run kit/away.env linked/config {python}");
                let all = format!("cd {}; cat {all}", base.display());
                assert_eq!(run(&sandbox, &all).await.stdout, text.as_bytes());
            }
            (found, _) => panic!("{expected:?}: {:?}", found.err()),
        }
    }

    // A link shows under its own name too, and a hidden file can be copied like any other.
    std::os::unix::fs::symlink("kit", base.join("alias")).unwrap();
    let keys = json!({"read_only": "./alias/", "hide": [git, env]});
    let backend = Backend::prepare(&config(kind, keys), base, &[]).await.unwrap();
    let sandbox = backend.start(&Files::default()).await.unwrap();
    let copy = format!("cp -r {}/alias copy && cat copy/app/.env copy/run", base.display());
    assert_eq!(run(&sandbox, &copy).await.stdout, b"run");
}

pub async fn the_network_is_off_unless_asked_for(kind: &str) {
    let (sandbox, server) = (start(kind).await, echo_server().await);
    let inside = sandbox.forward(echo_server().await).await.unwrap();
    assert_eq!(say(&sandbox, &ping(inside)).await, "hello");
    if inside != server {
        fails(&sandbox, &ping(server)).await;
    }
    fails(&sandbox, "grep -v ^Iface /proc/net/route").await;
    // A container's network is the engine's, in which the host's loopback has no place.
    if kind == "bubblewrap" {
        let open = start_with(kind, json!({"network": true})).await;
        assert_eq!(say(&open, &ping(server)).await, "hello");
    }
}

pub async fn commands_cannot_break_the_sandbox(kind: &str) {
    let sandbox = start(kind).await;
    run(&sandbox, "kill -TERM 1; kill -STOP 1; kill -KILL 1; rm -rf $PWD /tmp").await;
    fails(&sandbox, "echo noise >/proc/1/fd/1").await;
    assert!(sandbox.write("/proc/self/fd/1", b"noise").await.unwrap().is_err());
    assert_eq!(say(&sandbox, "echo /proc/self/fd/*").await.split(' ').count(), 4);
    if kind == "bubblewrap" {
        say(&sandbox, "grep -E 'CapEff:\\s0+$' /proc/self/status").await;
        // Each would be a way round the limit on disk.
        fails(&sandbox, "unshare --user true").await;
        fails(&sandbox, "touch /dev/file").await;
    }
}

/// Leaves what is hardest to clear up: a locked folder and a daemon.
async fn occupy(sandbox: &Sandbox, sleeper: &Sleeper) {
    say(sandbox, &format!("mkdir -p a/b; chmod 0 a; setsid {sleeper} &")).await;
}

async fn assert_cleared(kind: &str, sleeper: &Sleeper, end: impl FnOnce()) {
    eventually("it sleeps", || sleeper.count() == 1).await;
    let process = sleeper.processes().pop().unwrap();
    let workdir = fs::read_link(process.join("cwd"));
    let groups = fs::read_to_string(process.join("cgroup")).unwrap();
    let listed = || {
        let list = std::process::Command::new(engine()).args(["ps", "--all", "--quiet"]).output();
        String::from_utf8(list.unwrap().stdout).unwrap().lines().any(|id| groups.contains(id))
    };
    assert!(kind != "container" || listed());
    end();
    eventually("it dies", || sleeper.count() == 0).await;
    match kind {
        "host" => {
            eventually("its files go", || !workdir.as_ref().unwrap().parent().unwrap().exists())
                .await
        }
        "container" => eventually("its container goes", || !listed()).await,
        _ => {}
    }
}

pub async fn nothing_survives_a_drop(kind: &str) {
    let (sandbox, sleeper) = (start(kind).await, Sleeper::new());
    occupy(&sandbox, &sleeper).await;
    let process = sandbox.spawn(Command::new(["cat"]));
    assert_cleared(kind, &sleeper, || drop(sandbox)).await;
    assert!(process.running.wait().await.is_err());
}

pub async fn nothing_survives_a_killed_parent(kind: &str) {
    if let Ok(seconds) = env::var(INNER) {
        let sandbox = start(kind).await;
        occupy(&sandbox, &Sleeper(seconds)).await;
        run(&sandbox, "sleep 300").await;
        return;
    }
    let sleeper = Sleeper::new();
    let mut parent = this_test(&sleeper.0).stdout(Stdio::null()).spawn().unwrap();
    assert_cleared(kind, &sleeper, || parent.kill().unwrap()).await;
    parent.wait().unwrap();
}
