//! Reads Braid's messages from a socket, and answers them.

use core::ffi::c_int;
use core::slice;

use crate::sys::{self, Outcome, Text, syscall};
use crate::wire::{Answer, MessageHead};

/// The socket to Braid.
pub const BRAID: c_int = 0;

pub struct Message {
    head: MessageHead,
    pub fds: [Option<c_int>; 2],
}

impl Message {
    pub fn comes_within(nanoseconds: u64) -> bool {
        let (mut fd, mut timeout) = ([BRAID, sys::POLLIN], [0, nanoseconds]);
        // SAFETY: the kernel updates one `pollfd` and one `timespec`.
        unsafe { syscall!(PPOLL, &raw mut fd, 1, &raw mut timeout) != Ok(0) }
    }

    /// Gives `None` once Braid has hung up.
    pub fn receive() -> Option<Self> {
        const MSG_WAITALL: usize = 0x100;
        /// A `cmsghdr` with room for two descriptors.
        #[repr(C)]
        struct Control([usize; 2], [c_int; 2]);

        let mut head: MessageHead = [0; _];
        let mut control = Control([0; 2], [-1; 2]);
        let data = [&raw mut head as usize, size_of_val(&head)];
        let mut message =
            [0, 0, data.as_ptr() as usize, 1, &raw mut control as usize, size_of::<Control>(), 0];
        // SAFETY: `message` is a `msghdr` whose pointers are to live locals of the given sizes.
        let length = unsafe { syscall!(RECVMSG, BRAID, &raw mut message, MSG_WAITALL) };
        let fds = control.1.map(|fd| (fd >= 0).then_some(fd));
        (length == Ok(size_of_val(&head))).then_some(Self { head, fds })
    }
}

/// Gives whether Braid was there to take the answer.
pub fn answer(answer: Answer) -> bool {
    // SAFETY: the kernel only reads the answer.
    unsafe { syscall!(WRITE, BRAID, &raw const answer, size_of_val(&answer)) }.is_ok()
}

/// One run of the tool.
pub struct Job {
    pub streams: [c_int; 2],
    /// The folder, the arguments, a null, then the changes to the environment.
    texts: &'static [Text],
    arguments: usize,
}

impl Job {
    /// Reads the texts that follow a message, into memory that is mapped for the job.
    pub fn receive(Message { head, fds }: Message) -> Option<Self> {
        let streams = [fds[0]?, fds[1]?];
        let [length, arguments] = head.map(|word| word as usize);
        // Every text takes at least a byte.
        let table = (length + 1) * size_of::<Text>();
        let memory = sys::map(table + length, None).ok()?;
        // SAFETY: the mapping is fresh and zeroed, and the two slices are its two parts.
        let (texts, bytes) = unsafe {
            let texts = slice::from_raw_parts_mut(memory.cast::<Text>(), length + 1);
            (texts, slice::from_raw_parts_mut(memory.add(table), length))
        };
        sys::fill(BRAID, bytes).ok().filter(|read| *read == length)?;
        let slots = (0..).filter(|slot| *slot != 1 + arguments);
        let mut count = arguments + 2;
        for (slot, text) in slots.zip(bytes.split_inclusive(|byte| *byte == 0)) {
            texts[slot] = Text(text.as_ptr().cast());
            count = count.max(slot + 1);
        }
        Some(Self { streams, texts: &texts[..count], arguments })
    }

    /// The arguments. A null follows them in memory.
    pub fn argv(&self) -> &[Text] {
        &self.texts[1..=self.arguments]
    }

    pub fn changes(&self) -> &[Text] {
        &self.texts[self.arguments + 2..]
    }

    /// Takes on the job's folder and streams.
    pub fn enter(&self) -> Outcome<usize> {
        for (fd, standard) in self.streams.into_iter().zip([1, 2]) {
            sys::duplicate(fd, standard)?;
            sys::close(fd);
        }
        // SAFETY: the kernel only reads the path.
        unsafe { syscall!(CHDIR, self.texts[0].0) }
    }
}
