//! Compiles the preloaded library, which the `braid` library embeds.
//!
//! It is not a crate of the workspace because Cargo cannot yet depend on a shared library, and
//! because it must be optimised and free of `std` whatever profile Braid is built in.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=src/preload");
    println!("cargo::rustc-check-cfg=cfg(preload)");
    let variable = |name| env::var(name).unwrap_or_default();
    let target = variable("TARGET");
    let architecture = variable("CARGO_CFG_TARGET_ARCH");
    if !target.ends_with("-linux-gnu") || !matches!(&*architecture, "x86_64" | "aarch64") {
        return;
    }
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["src/preload/lib.rs", "--crate-name=braid_preload", "--crate-type=cdylib"]);
    rustc.args(["--edition=2024", "--target", &target]);
    rustc.args(["-Copt-level=2", "-Cpanic=abort", "-Clto", "-Ccodegen-units=1", "-Cstrip=symbols"]);
    rustc.args(["-Clink-arg=-nostartfiles", "-Clink-arg=-Wl,-z,defs,-Bsymbolic-functions"]);
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    rustc.arg("-o").arg(PathBuf::from(variable("OUT_DIR")).join("preload.so"));
    let status = rustc.status().expect("rustc cannot be started");
    assert!(status.success(), "the preloaded library did not compile");
    println!("cargo::rustc-cfg=preload");
}
