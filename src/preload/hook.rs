//! The ways of standing in front of a function of libc.

use core::ffi::{CStr, c_char, c_void};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A pointer that is only passed on.
pub type Any = *mut c_void;

unsafe extern "C" {
    fn dlsym(handle: *mut c_void, name: *const c_char) -> usize;
    fn dlvsym(handle: *mut c_void, name: *const c_char, version: *const c_char) -> usize;
}

/// Finds the definition of `name`, which ends in a zero byte, that this library hides.
pub fn resolve(name: &str, found: &AtomicUsize) -> usize {
    if found.load(Relaxed) == 0 {
        let next = usize::MAX as *mut c_void;
        // Before glibc 2.36, `dlsym` gives the oldest version here, and these behave differently.
        let version: Option<&CStr> = match name {
            "realpath\0" => Some(c"GLIBC_2.3"),
            "posix_spawn\0" | "posix_spawnp\0" => Some(c"GLIBC_2.15"),
            "glob\0" | "glob64\0" => Some(c"GLIBC_2.27"),
            _ => None,
        };
        let name = name.as_ptr().cast();
        // SAFETY: the name and the version are C strings.
        let address = unsafe {
            let exact = version.map_or(0, |version| dlvsym(next, name, version.as_ptr()));
            if exact == 0 { dlsym(next, name) } else { exact }
        };
        found.store(address, Relaxed);
    }
    found.load(Relaxed)
}

/// The address of the function that a hook hides.
macro_rules! hidden {
    ($name:ident) => {{
        static FOUND: core::sync::atomic::AtomicUsize = core::sync::atomic::AtomicUsize::new(0);
        $crate::hook::resolve(concat!(stringify!($name), "\0"), &FOUND)
    }};
}

/// Defines a hook whose body gets the hidden call as a closure.
///
/// A variadic function such as `open` is declared with its optional argument: both architectures
/// pass it in the register that a fixed one would take.
macro_rules! hook {
    ($name:ident ($($argument:ident: $type:ty),*) -> $result:ty = |$call:ident| $body:expr) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> $result {
            type Hidden = unsafe extern "C" fn($($type),*) -> $result;
            // SAFETY: the hidden function has this signature, and gets the caller's own arguments.
            let $call = || unsafe { core::mem::transmute::<usize, Hidden>(hidden!($name))($($argument),*) };
            $body
        }
    };
}

/// Defines hooks that only pass the call on unless there is a log.
macro_rules! around {
    ($($($name:ident),+: $parameters:tt -> $result:ty = |$call:ident| $body:expr;)+) => {
        $($(around!(@one $name $parameters -> $result = |$call| $body);)+)+
    };
    (@one $name:ident $parameters:tt -> $result:ty = |$call:ident| $body:expr) => {
        hook!($name $parameters -> $result
            = |$call| if $crate::log::is_open() { $body } else { $call() });
    };
}

/// Defines hooks that open a path, whose bodies run with or without a log.
macro_rules! opening {
    ($($($name:ident),+: $parameters:tt -> $result:ty = |$call:ident| $body:expr;)+) => {
        $($(hook!($name $parameters -> $result = |$call| $body);)+)+
    };
}

/// Defines hooks that make the hidden call and then take note of its result.
macro_rules! after {
    ($($($name:ident),+: $parameters:tt -> $result:ty = |$value:pat_param| $note:expr;)+) => {
        around! {$(
            $($name),+: $parameters -> $result = |call| {
                let result = call();
                let $value = result;
                $note;
                result
            };
        )+}
    };
}

/// Defines hooks that jump to the address which their body gives, with the stack and the argument
/// registers untouched. The body sees the first two arguments and the address of the hidden function.
///
/// This serves functions with any number of arguments, and those that look at who called them.
macro_rules! divert {
    ($($name:ident),+ = $choose:expr) => {$(
        const _: () = {
            extern "C" fn choose(first: $crate::sys::Text, second: usize) -> usize {
                let choose: fn(($crate::sys::Text, usize), usize) -> usize = $choose;
                choose((first, second), hidden!($name))
            }

            #[unsafe(no_mangle)]
            #[unsafe(naked)]
            unsafe extern "C" fn $name() {
                #[cfg(target_arch = "x86_64")]
                core::arch::naked_asm!(
                    "push rdi; push rsi; push rdx; push rcx; push r8; push r9; push rax",
                    "call {}; mov r11, rax",
                    "pop rax; pop r9; pop r8; pop rcx; pop rdx; pop rsi; pop rdi",
                    "jmp r11",
                    sym choose,
                );
                #[cfg(target_arch = "aarch64")]
                core::arch::naked_asm!(
                    "stp x29, x30, [sp, -80]!; stp x0, x1, [sp, 16]; stp x2, x3, [sp, 32]",
                    "stp x4, x5, [sp, 48]; stp x6, x7, [sp, 64]",
                    "bl {}; mov x16, x0",
                    "ldp x6, x7, [sp, 64]; ldp x4, x5, [sp, 48]",
                    "ldp x2, x3, [sp, 32]; ldp x0, x1, [sp, 16]; ldp x29, x30, [sp], 80",
                    "br x16",
                    sym choose,
                );
            }
        };
    )+};
}
