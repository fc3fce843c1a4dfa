//! make's jobserver protocol: taking slots from a parent, and offering them to a tool.

use std::io::Write;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::{Arc, Mutex};

use braid_graph::{Token, Tokens};

use super::sys;
use crate::model::Change;

type Deliver = Box<dyn FnOnce(Token) + Send>;

/// The jobserver of the make or ninja that started Braid.
pub(crate) struct Jobserver {
    helper: jobserver::HelperThread,
    waiting: Arc<Mutex<Option<Deliver>>>,
}

/// Whether the process that started this one has passed down a jobserver.
pub(crate) fn has_jobserver() -> bool {
    sys::parent_jobserver().is_some()
}

impl Jobserver {
    pub fn of_parent() -> Option<Self> {
        let waiting: Arc<Mutex<Option<Deliver>>> = Arc::default();
        let request = waiting.clone();
        let helper = sys::parent_jobserver()?.clone().into_helper_thread(move |token| {
            if let (Ok(token), Some(deliver)) = (token, request.lock().unwrap().take()) {
                deliver(Box::new(token));
            }
        });
        Some(Self { helper: helper.ok()?, waiting })
    }
}

impl Tokens for Jobserver {
    fn request(&self, deliver: Deliver) {
        *self.waiting.lock().unwrap() = Some(deliver);
        self.helper.request_token();
    }
}

/// Unless a parent has a jobserver: the ends of a new one's pipe, to be kept open, and the variable
/// with its address.
pub(super) fn offer(slots: usize) -> Option<([OwnedFd; 2], Change)> {
    if has_jobserver() {
        return None;
    }
    // No more tokens than any pipe holds. The tool itself has the remaining slot.
    let slots = slots.min(512);
    // Some clients know only this form, so the ends are left open to children.
    let (read, write) = rustix::pipe::pipe().ok()?;
    let mut write = std::fs::File::from(write);
    write.write_all(&vec![b'+'; slots - 1]).ok()?;
    let flags = format!(" -j{slots} --jobserver-auth={},{}", read.as_raw_fd(), write.as_raw_fd());
    Some(([read, write.into()], ("MAKEFLAGS".into(), Some(flags.into()))))
}
