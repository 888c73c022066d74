//! Measures the CPU time of an attempt: start, one `bash -c` call, a snapshot, close. Then
//! times the snapshots of a larger folder.
//!
//! Usage: `attempt_cost [ATTEMPTS] [SANDBOX_KEYS_AS_JSON]`

use std::error::Error;
use std::path::Path;
use std::time::Instant;
use std::{env, fs};

use abn_core::Files;
use abn_sandbox::{Backend, Command};

/// Of this process and the children it has waited for. The kernel counts in hundredths of a second.
fn cpu_millis() -> Result<f64, Box<dyn Error>> {
    let stat = fs::read_to_string("/proc/self/stat")?;
    let ticks = stat.split(' ').skip(13).take(4).map(str::parse::<f64>);
    Ok(ticks.sum::<Result<f64, _>>()? * 10.0)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let attempts: u32 = env::args().nth(1).map_or(Ok(500), |count| count.parse())?.max(1);
    let config = serde_json::from_str(&env::args().nth(2).unwrap_or("{}".into()))?;
    let backend = Backend::prepare(&config, Path::new("."), &[]).await?;
    let (began, cpu) = (Instant::now(), cpu_millis()?);
    for _ in 0..attempts {
        let sandbox = backend.start(&Files::default()).await?;
        sandbox.run(Command::bash("echo 4 > answer")).await?;
        assert_eq!(sandbox.snapshot().await??.read("answer"), Some(&b"4\n"[..]));
        sandbox.close().await;
    }
    let cpu = (cpu_millis()? - cpu) / f64::from(attempts);
    println!("per attempt: {cpu:.2} ms of CPU, {:.2?} in all", began.elapsed() / attempts);

    let sandbox = backend.start(&Files::default()).await?;
    sandbox
        .run(Command::bash("for n in {1..2000}; do printf %10000d $n >$n; done; sleep 0.1"))
        .await?;
    for which in ["first", "next"] {
        sandbox.write("1", which.as_bytes()).await??;
        let began = Instant::now();
        sandbox.snapshot().await??;
        println!("{which} snapshot of 2,000 files of 10 KB: {:.2?}", began.elapsed());
    }
    Ok(())
}
