//! Runs one job, as a child process that shares the server's memory.

use core::ffi::c_int;
use core::sync::atomic::Ordering::Relaxed;

use crate::channel::{BRAID, Job, answer};
use crate::sys::{self, Text};
use crate::{gcc, lineage, log, plan, streams};

pub type Main = unsafe extern "C" fn(c_int, *const Text, *const Text) -> c_int;

pub struct Tool {
    pub main: Main,
    /// The mask of blocked signals that the tool was started with.
    pub signals: u64,
}

struct Task<'a> {
    tool: &'a Tool,
    job: &'a Job,
    server: usize,
}

#[expect(improper_ctypes, reason = "`clone` only passes the task back")]
unsafe extern "C" {
    static mut program_invocation_name: Text;
    static mut program_invocation_short_name: Text;
    fn clone(run: extern "C" fn(&Task) -> !, stack: usize, flags: c_int, task: &Task) -> c_int;
    safe fn exit(status: c_int) -> !;
    fn putenv(entry: Text) -> c_int;
    fn unsetenv(name: Text) -> c_int;
}

impl Tool {
    /// Gives the job's status and peak memory, or `None` if the server must end.
    pub fn run(&self, job: &Job) -> Option<[u64; 2]> {
        const CLONE_VM: c_int = 0x100;
        let task = Task { tool: self, job, server: lineage::own_id() };
        // The job uses the main stack, which grows as the tool expects, well below these frames.
        let stack = (&raw const task as usize - (16 << 10)) & !15;
        // SAFETY: until the job ends, this process makes only direct system calls, in small frames.
        let child = unsafe { clone(begin, stack, CLONE_VM | lineage::SIGCHLD, &task) };
        job.streams.into_iter().for_each(sys::close);
        (child > 0).then(|| lineage::reap_unless_readable(child, BRAID))?
    }
}

/// Makes this process look as if it had been started for the job, and runs the tool.
extern "C" fn begin(&Task { tool, job, server }: &Task) -> ! {
    lineage::die_with(server);
    let ready = sys::open(Text::of(c"/dev/null"), 0).is_ok_and(|null| {
        let ready = job.enter().is_ok() && answer([lineage::own_id() as u64, 0]);
        let ready = ready && sys::duplicate(null, BRAID).is_ok();
        sys::close(null);
        ready
    });
    if !ready {
        sys::quit(0);
    }
    let argv = job.argv();
    let called = argv[0].bytes();
    let short = called.rsplit(|byte| *byte == b'/').next().unwrap_or(called);
    // SAFETY: this process has one thread, and the job's texts outlive it.
    unsafe {
        for change in job.changes() {
            if change.bytes().contains(&b'=') {
                putenv(*change)
            } else {
                unsetenv(*change)
            };
        }
        program_invocation_name = argv[0];
        program_invocation_short_name = Text(short.as_ptr().cast());
        log::reopen();
        streams::WARM.store(true, Relaxed);
        plan::expect(argv);
        gcc::expect(argv[0]);
        lineage::block_signals(tool.signals);
        exit((tool.main)(argv.len() as c_int, argv.as_ptr(), sys::environment()))
    }
}
