//! What a job tells the cache and the executor of its tool, so that they need know no tool. Each
//! default is what suits a program of which nothing is known.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// How a job's results are keyed and checked.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CachePolicy {
    /// What is kept of the job.
    pub caching: Caching,
    /// Above 0, it hides the results that were stored under a lower number.
    pub revision: u8,
    /// Whether the names of the outputs are in the key.
    pub output_names: OutputNames,
    /// The words that the key leaves out, by their places in ascending order.
    pub omitted: Vec<(usize, Omission)>,
    /// Whether the key holds only those parts of its input that the tools' rules say can matter.
    pub reduces_input: bool,
    /// Which files' modification times reach the result.
    pub times: Times,
    /// Whether their device and inode numbers do.
    pub records_inodes: bool,
    /// Whether the files that it reads are source text, which can ask for times to be compared.
    pub reads_source: bool,
    /// Whether the tool takes two files for one if their contents and times are equal.
    pub merges_copies: bool,
    /// Whether it joins other jobs' results. It is then known by its output, which may be a program.
    pub is_join: bool,
    /// Whether its main output, if a temporary, is read only by later jobs and never by Braid.
    pub is_output_opaque: bool,
    /// Whether that temporary is also text, and so much larger than what its reader makes of it that
    /// only its digest is stored.
    pub is_output_bulky: bool,
    /// Whether it is a question that is answered by failing.
    pub answers_by_failing: bool,
    /// What a server may do for it.
    pub sharing: Sharing,
}

/// What the cache keeps of a job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Caching {
    /// Nothing, and it is not observed.
    #[default]
    Nothing,
    /// What it prints. It is a question about a build, which depends on no input's contents.
    Answer,
    /// Only what it depended on, as part of the result of the job that it stands in for.
    Facts,
    /// Its whole result.
    Result,
}

/// How much the names of a job's outputs matter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum OutputNames {
    /// Even a temporary's name may be in its contents.
    #[default]
    AllKeyed,
    /// The name of an output that stays may be.
    Keyed,
    /// The contents are the same under any name.
    Omitted,
}

/// Why a word is not in the key. It is a condition on the results that it can have shaped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Omission {
    /// It only names files that the job might write.
    Name,
    /// It only shapes what the job might print.
    Display,
}

/// Which files' modification times reach a job's result.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Times {
    /// Those of all its files.
    #[default]
    All,
    /// Those of all but these.
    AllBut(Vec<OsString>),
    /// Those of the files whose status it asks for by name.
    Queried {
        /// But for this one.
        except: Option<OsString>,
    },
    /// Those that its main output holds, as 32-bit seconds.
    InOutput,
    /// None.
    None,
}

/// What a server may do for a job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Sharing {
    /// Nothing, since the job is quicker than a round trip.
    #[default]
    Local,
    /// Keep its results.
    Results,
    /// Also run it.
    Execution,
}

/// How a job's tool is started.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LaunchPolicy {
    /// When the tool is kept warm.
    pub warmth: Warmth,
    /// Whether it gets the build's private folder as `TMPDIR`, and not the user's.
    pub has_private_temp_dir: bool,
    /// Whether its main output could name that folder where it would have named the user's. If it
    /// does, the run ends in the error `InvalidData`.
    pub may_name_temp_dir: bool,
    /// If it reads response files: how many words, `argv[0]` included, stay out of one.
    pub words_before_response_file: Option<usize>,
    /// Whether it needs a jobserver, also where Braid's parent has none.
    pub wants_jobserver: bool,
    /// A program that it must find on `PATH`, after the name that it looks for.
    pub on_path: Option<(OsString, PathBuf)>,
    /// If a second tool finishes its work: the place among the words of that tool's path, which its
    /// own command line follows.
    pub second_tool: Option<usize>,
    /// Which of Braid's own streams it gets.
    pub inherited: Inherited,
    /// Whether it gets a process group of its own, which it may signal without harm to others.
    pub leads_group: bool,
    /// A guess at its time, for a job that has never run. Only how guesses compare matters much.
    pub base_time: Duration,
    /// What each byte of its chain's source adds to that.
    pub time_per_byte: Duration,
}

/// When a tool is started once for many jobs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Warmth {
    /// Never.
    #[default]
    Never,
    /// If the build has several jobs for it.
    IfFrequent,
    /// If it can load while a tool that is always warm works.
    IfEarly,
    /// Always.
    Always,
}

/// For each standard stream, whether a tool gets Braid's own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub struct Inherited {
    pub stdin: bool,
    pub stdout: bool,
    pub stderr: bool,
}
