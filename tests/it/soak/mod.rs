//! Builds under random faults. `BRAID_SOAK=1000 cargo test --test it soak` runs that many builds of
//! each kind, and `BRAID_SOAK_SEED` chooses others.

mod commands;
mod ninja;

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, ExitStatus};
use std::time::Duration;

use fastrand::Rng;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use walkdir::WalkDir;

use crate::support::{Sandbox, wait_for_group, wait_until};

/// How many builds to run, and the seed.
fn extent() -> (usize, u64) {
    let number = |name, usual| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    (number("BRAID_SOAK", 45) as usize, number("BRAID_SOAK_SEED", 1))
}

fn pause(rng: &mut Rng, most_ms: u64) {
    std::thread::sleep(Duration::from_micros(rng.u64(..most_ms * 1000)));
}

/// Waits for a build, and for every process of its group.
fn end(mut build: Child) -> (ExitStatus, String) {
    wait_until("the build ends", || build.try_wait().unwrap().is_some());
    wait_for_group(Pid::from_child(&build));
    let output = build.wait_with_output().unwrap();
    let printed = [output.stdout, output.stderr].concat();
    (output.status, String::from_utf8_lossy(&printed).into_owned())
}

/// Sends `signal` to a build or to its group, at some time. It may also end with the status `code`.
fn interrupt(rng: &mut Rng, build: Child, signal: Signal, code: i32) {
    pause(rng, 150);
    let send = if rng.bool() { kill_process } else { kill_process_group };
    let _ = send(Pid::from_child(&build), signal);
    let (status, errors) = end(build);
    let is_stopped = status.signal() == Some(signal.as_raw()) || status.code() == Some(code);
    assert!(status.success() || is_stopped, "{status}\n{errors}");
}

/// The words before a command that is to find only `kilobytes` of room in `folder`.
fn with_little_room(folder: &str, kilobytes: u32) -> String {
    let mount = format!("mount -t tmpfs -o size={kilobytes}k full {folder} && exec \"$@\"");
    format!(
        "export XDG_RUNTIME_DIR=$HOME; mkdir -p {folder} && exec unshare -rm sh -c '{mount}' sh"
    )
}

/// Flips one bit in about half of the files at or under `top`.
fn flip_bits(rng: &mut Rng, top: &Path) {
    let files = WalkDir::new(top).sort_by_file_name().into_iter().flatten();
    for file in files.filter(|file| file.file_type().is_file()) {
        let mut bytes = fs::read(file.path()).unwrap();
        if !bytes.is_empty() && rng.bool() {
            let at = rng.usize(..bytes.len());
            bytes[at] ^= 1 << rng.u8(..8);
            fs::write(file.path(), bytes).unwrap();
        }
    }
}

/// Only a build that `was_killed` may have left temporaries.
fn check_temporaries(sandbox: &Sandbox, was_killed: bool) {
    let temporaries = sandbox.beside("temporaries");
    if was_killed {
        fs::remove_dir_all(&temporaries).and_then(|()| fs::create_dir(&temporaries)).unwrap();
    }
    let left: Vec<_> = WalkDir::new(temporaries).min_depth(1).into_iter().collect();
    assert!(left.is_empty(), "temporaries were left: {left:?}");
}
