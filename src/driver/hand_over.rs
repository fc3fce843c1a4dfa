//! The reasons for which Braid leaves a command to the real compiler.

/// Why the real compiler gets a command unchanged. Each displays as the name that users see.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, serde::Serialize, serde::Deserialize,
)]
pub enum HandOver {
    /// The command asks the compiler a question, such as `--version` or `-###`, or names no input.
    #[error("query")]
    Query,
    /// The command calls a tool inside clang, such as `-cc1`.
    #[error("internal-tool")]
    InternalTool,
    /// The driver would do work of its own that its plan does not show, as under `-MJ` or `-time`.
    #[error("driver-does-work")]
    DriverDoesWork,
    /// The driver rejects the command.
    #[error("driver-error")]
    DriverError,
    /// SYCL or OpenACC, or a command for GPUs with a step or a failure that Braid cannot replay.
    #[error("offloading")]
    Offloading,
    /// A command of `clang-cl` with a tool that Braid does not know, or another mode of that kind.
    #[error("cl-mode")]
    ClMode,
    /// The program is neither clang nor gcc.
    #[error("unknown-compiler")]
    UnknownCompiler,
    /// The program is a script, or starts another compiler in a way that Braid cannot see.
    #[error("wrapper")]
    Wrapper,
    /// A preloaded library could change what the driver starts, as `mold -run` does.
    #[error("preloaded-library")]
    PreloadedLibrary,
    /// There is no current folder, an output stream is closed or cannot be written, or only a few
    /// processes are allowed.
    #[error("odd-surroundings")]
    OddSurroundings,
    /// An input is stdin or a pipe, which can be read only once, or a word names a descriptor.
    #[error("input-is-a-stream")]
    InputIsAStream,
    /// An input is in a language that Braid has no pipeline for.
    #[error("unknown-language")]
    UnknownLanguage,
    /// A word holds a line break, or a response file is past Braid's limits or reads differently
    /// from one compiler to the next.
    #[error("unreadable-arguments")]
    UnreadableArguments,
    /// The compiler's plan is not the one that Braid predicted.
    #[error("plan-mismatch")]
    PlanMismatch,
    /// A tool is missing, crashed or was killed, and the compiler has its own words for that.
    #[error("tool-died")]
    ToolDied,
    /// An object came to name Braid's folder of temporaries.
    #[error("names-temporary")]
    NamesTemporary,
    /// Under gcc's `-pipe`, a tool failed, or the assembler spoke or has an option that could
    /// show the pipe.
    #[error("trouble-in-pipe")]
    TroubleInPipe,
}
