//! make's jobserver protocol: taking slots from a parent, and offering them to a linker.

use std::io::Write;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::{Arc, Mutex};

use braid_graph::Tokens;
use bstr::ByteSlice;

use crate::model::job::{Job, Tool};
use crate::process;

type Deliver = Box<dyn FnOnce(Box<dyn Send>) + Send>;

/// The jobserver of the make or ninja that started Braid.
pub(super) struct Jobserver {
    helper: jobserver::HelperThread,
    waiting: Arc<Mutex<Option<Deliver>>>,
}

impl Jobserver {
    pub fn of_parent() -> Option<Self> {
        let waiting: Arc<Mutex<Option<Deliver>>> = Arc::default();
        let request = waiting.clone();
        let helper = process::parent_jobserver()?.clone().into_helper_thread(move |token| {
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

/// If `job` is a link that wants a jobserver and no parent has one: the ends of a new one's pipe,
/// to be kept open, and the job with its address.
pub(super) fn offer(job: &Job, slots: impl FnOnce() -> usize) -> Option<([OwnedFd; 2], Job)> {
    let values = job.env.iter().filter_map(|(_, value)| value.as_deref()).chain(job.texts());
    let mut values = values.filter(|_| job.tool == Tool::Linker);
    let wanted = values.any(|value| value.as_encoded_bytes().contains_str("-flto=jobserver"));
    if !wanted || process::parent_jobserver().is_some() {
        return None;
    }
    // No more tokens than any pipe holds. The link itself has the remaining slot.
    let slots = slots().min(512);
    // gcc 12 knows only this form, so the ends are left open to children.
    let (read, write) = rustix::pipe::pipe().ok()?;
    let mut write = std::fs::File::from(write);
    write.write_all(&vec![b'+'; slots - 1]).ok()?;
    let flags = format!(" -j{slots} --jobserver-auth={},{}", read.as_raw_fd(), write.as_raw_fd());
    let mut job = job.clone();
    job.env.push(("MAKEFLAGS".into(), Some(flags.into())));
    Some(([read, write.into()], job))
}
