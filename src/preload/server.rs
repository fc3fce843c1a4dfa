//! Takes over a started tool, and runs its `main` once for each job that Braid sends.
//!
//! A server runs one job at a time, and forks another server when Braid asks for one. Each has a
//! socket as its stdin, and ends when that closes, however Braid ended. Its job dies with it.

use core::ffi::c_int;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::channel::{BRAID, Job, Message, answer};
use crate::hook::Any;
use crate::job::{Main, Tool};
use crate::snapshot::Snapshot;
use crate::sys::{self, Text};
use crate::wire::{SERVE_VARIABLE, STREAM_STATUS};
use crate::{gcc, lineage, streams};

/// The kernel keeps one peak of memory for a server and all its jobs, so it ends after a larger one.
const LARGE_JOB: u64 = 512 << 20;
/// The nanoseconds for which an idle server keeps its heap. A link may want the memory.
const LONGEST_REST: u64 = 250_000_000;

unsafe extern "C" {
    safe fn fork() -> c_int;
}

static MAIN: AtomicUsize = AtomicUsize::new(0);

/// Libc runs the program's constructors and then calls `main`, which is swapped for [`take_over`].
#[unsafe(no_mangle)]
unsafe extern "C" fn __libc_start_main(main: Main, a: Any, b: Any, c: Any, d: Any, e: Any, f: Any) {
    type Hidden = unsafe extern "C" fn(Main, Any, Any, Any, Any, Any, Any);
    let braid = sys::decimal(sys::variable(SERVE_VARIABLE.as_bytes()).bytes());
    MAIN.store(main as usize, Relaxed);
    let is_server = braid == Some(lineage::parent() as u64);
    if !is_server {
        // SAFETY: the third argument is `argv`, which has at least the null that ends it.
        gcc::expect(unsafe { *b.cast() });
    }
    let main = if is_server { take_over } else { main };
    // SAFETY: the hidden function has this signature, and gets the caller's own arguments.
    unsafe {
        core::mem::transmute::<usize, Hidden>(hidden!(__libc_start_main))(main, a, b, c, d, e, f)
    }
}

extern "C" fn take_over(_: c_int, _: *const Text, _: *const Text) -> c_int {
    // Jobs would lack the threads that constructors have started.
    let alone = lineage::is_alone();
    // SAFETY: `MAIN` was set to the tool's `main` before libc called this function.
    let main = unsafe { core::mem::transmute::<usize, Main>(MAIN.load(Relaxed)) };
    // Ctrl-C reaches the whole process group, and jobs must live long enough to clean up.
    let tool = Tool { main, signals: lineage::block_signals(u64::MAX) };
    if alone && answer([0; _]) {
        serve(&tool);
    }
    sys::quit(0)
}

/// A server may end between any two messages. Braid then finds another.
fn serve(tool: &Tool) -> Option<()> {
    // `None` until the first job. Without a snapshot, that job is also the last.
    let mut snapshot: Option<Option<Snapshot>> = None;
    loop {
        if let Some(Some(snapshot)) = &mut snapshot
            && !Message::comes_within(LONGEST_REST)
        {
            snapshot.restore()?;
            snapshot.shed();
        }
        let Some(message) = Message::receive() else { break };
        if let Some(snapshot) = &mut snapshot {
            snapshot.as_mut()?.restore()?;
        }
        if let [Some(socket), None] = message.fds {
            // Two processes that shared the heap's huge pages would split them on the first write.
            snapshot.iter_mut().flatten().for_each(Snapshot::shed);
            if fork() == 0 {
                sys::duplicate(socket, BRAID).ok()?;
            }
            sys::close(socket);
            while lineage::reap(false).is_some() {}
            continue;
        }
        let snapshot = snapshot.get_or_insert_with(Snapshot::take);
        let [status, memory] = tool.run(&Job::receive(message)?)?;
        snapshot.iter_mut().for_each(Snapshot::release);
        let killed = status & 0x7f != 0;
        let status = if streams::MET.load(Relaxed) { (STREAM_STATUS as u64) << 8 } else { status };
        (answer([status, memory]) && !killed && memory <= LARGE_JOB).then_some(())?;
    }
    // The servers forked from this one are ending too. None is left behind as a zombie.
    while lineage::reap(true).is_some() {}
    Some(())
}
