//! Waiting for other processes. The bounds only turn a hang into a failure.

use std::process::Command;
use std::time::Duration;

use rustix::process::{Pid, test_kill_process_group};

pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    for _ in 0..24_000 {
        if done() {
            return;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    panic!("gave up waiting until {what}");
}

/// Waits until no process of the group is alive. One that has ended may be left unreaped.
pub fn wait_for_group(group: Pid) {
    let mut live = Command::new("pgrep");
    live.args(["-g", &group.as_raw_pid().to_string(), "-r", "RSDT"]);
    wait_until("every process has ended", || {
        test_kill_process_group(group).is_err() || live.output().unwrap().stdout.is_empty()
    });
}
