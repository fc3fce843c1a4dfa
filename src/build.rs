//! Compiles the two preloaded libraries, which the `braid` library embeds, and tunes the link.
//!
//! They are not crates of the workspace because Cargo cannot yet depend on a shared library, and
//! because they must be optimised and free of `std` whatever profile Braid is built in.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=src/preload");
    println!("cargo::rustc-check-cfg=cfg(preload)");
    let target = variable("TARGET");
    let architecture = variable("CARGO_CFG_TARGET_ARCH");
    if !target.ends_with("-linux-gnu") || !matches!(&*architecture, "x86_64" | "aarch64") {
        return;
    }
    library(&target, "preload", "src/preload/lib.rs", "-z,defs");
    // Without libc at the link, no symbol gets a version. Before glibc 2.34, `dlsym` is in libdl.
    library(&target, "intercept", "src/preload/intercept/lib.rs", "--no-as-needed,-l:libdl.so.2");
    println!("cargo::rustc-cfg=preload");
    shorten_start(&target);
}

fn library(target: &str, name: &str, source: &str, linker_options: &str) {
    let mut rustc = rustc(target);
    rustc.args([source, &format!("--crate-name=braid_{name}"), "--crate-type=cdylib"]);
    rustc.args(["-Copt-level=2", "-Cpanic=abort", "-Clto", "-Ccodegen-units=1", "-Cstrip=symbols"]);
    rustc.arg("-Clink-arg=-nostartfiles");
    rustc.arg(format!("-Clink-arg=-Wl,{linker_options},-Bsymbolic-functions"));
    rustc.arg("-o").arg(PathBuf::from(variable("OUT_DIR")).join(name).with_extension("so"));
    let status = rustc.status().expect("rustc cannot be started");
    assert!(status.success(), "{source} did not compile");
}

/// Links `braid` at a fixed address and with its own unwinder, where the toolchain can. The gRPC and
/// TLS code has thousands of pointers to relocate, which would slow every cache hit by a tenth.
fn shorten_start(target: &str) {
    const ARGUMENTS: [&str; 2] =
        ["-no-pie", "-Wl,--whole-archive,-l:libgcc_eh.a,--no-whole-archive"];
    let source = PathBuf::from(variable("OUT_DIR")).join("empty.rs");
    std::fs::write(&source, "fn main() {}").expect("the build folder is writable");
    let mut trial = rustc(target);
    trial.arg(&source).arg("-o").arg(source.with_extension(""));
    trial.args(variable("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    trial.args(ARGUMENTS.map(|argument| format!("-Clink-arg={argument}")));
    let is_static = variable("CARGO_CFG_TARGET_FEATURE").contains("crt-static");
    if !is_static && trial.output().is_ok_and(|output| output.status.success()) {
        ARGUMENTS.iter().for_each(|argument| println!("cargo::rustc-link-arg-bins={argument}"));
    }
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

fn rustc(target: &str) -> Command {
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["--edition=2024", "--target", target]);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc
}
