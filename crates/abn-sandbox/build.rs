//! Compiles the guest to a static program, which runs in an image whatever its C library.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=guest");
    let var = |name| env::var(name).expect("cargo sets it");
    let program = PathBuf::from(var("OUT_DIR")).join("guest");
    if var("CARGO_CFG_TARGET_OS") != "linux" {
        return fs::write(program, "").expect("OUT_DIR is writable");
    }
    let compile = |linking: &[&str]| {
        Command::new(var("RUSTC"))
            .args(["guest/main.rs", "--edition=2024", "--crate-name=guest"])
            .args(["-Copt-level=s", "-Clto", "-Cpanic=abort", "-Cstrip=symbols"])
            .args(["--target", &var("TARGET")])
            .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
            .args(linking)
            .arg("-o")
            .arg(&program)
            .status()
            .is_ok_and(|status| status.success())
    };
    if !compile(&["-Ctarget-feature=+crt-static", "-Crelocation-model=static"]) {
        assert!(compile(&[]), "the guest does not compile");
        println!(
            "cargo::warning=without a static C library (glibc-static), container images need a glibc as new as this one"
        );
    }
}
