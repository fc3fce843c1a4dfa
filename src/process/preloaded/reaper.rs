//! Waits for the servers that Braid started: in a container, nobody else may reap them.

use std::process::Child;
use std::sync::Mutex;

use crate::process::lock;

/// It must be dropped after the servers' sockets.
#[derive(Debug, Default)]
pub(super) struct Reaper(Mutex<Vec<Child>>);

impl Reaper {
    pub fn adopt(&self, server: Child) {
        lock(&self.0).push(server);
    }
}

impl Drop for Reaper {
    fn drop(&mut self) {
        for server in lock(&self.0).iter_mut() {
            let _ = server.wait();
        }
    }
}
