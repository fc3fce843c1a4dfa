//! The questions about tools that the cache has to ask, mostly after a miss.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use bstr::BString;

use super::{Digest, NotStored};
use crate::model::job::Job;
use crate::model::paths::Relocation;
use crate::process::{Launcher, Observation};

/// What a job that cannot be observed will work from.
pub struct Preview {
    /// The text that its tool will compile.
    pub text: Vec<u8>,
    /// What else came of making that text.
    pub by_products: Vec<Vec<u8>>,
    /// Every path that may name a file which the job reads.
    pub paths: BTreeSet<BString>,
    /// The files that its tool is made of.
    pub code: Vec<PathBuf>,
    /// The variables that can reach the result without showing in the text.
    pub variables: Vec<&'static str>,
}

/// What is known of the tools that jobs run.
pub trait ToolRules: Send + Sync {
    /// Refuses a job whose command line shows that no two runs of it are alike.
    fn admit(&self, job: &Job) -> Result<(), NotStored>;

    /// Refuses a result whose outputs show that it rests on more than can be observed.
    fn admit_outputs(&self, job: &Job) -> Result<(), NotStored>;

    /// What was `observed` of `job`, in terms of what its tool is known to make of it.
    fn interpret<'a>(&self, job: &Job, observed: &'a Observation) -> Cow<'a, Observation>;

    /// Refuses an answer that depends on more than can be observed. `read` yields the variables'
    /// values and the files that the tool read, and `printed` is the answer.
    fn admit_answer(
        &self,
        read: &mut dyn Iterator<Item = Vec<u8>>,
        printed: &[u8],
    ) -> Result<(), NotStored>;

    /// Where a side `output` says when it was made, if that is only for people to read and took one
    /// look at the local time.
    fn time_of_making(&self, job: &Job, output: &[u8]) -> Option<Range<usize>>;

    /// Whether source text may ask for the times of files to be compared.
    fn compares_times(&self, source: &[u8]) -> bool;

    /// Whether a job that asks for the status of files is known to make nothing of their times.
    fn ignores_queried_times(&self, job: &Job) -> bool;

    /// A digest of those parts of `input` that can reach a result.
    fn reduce(&self, input: &[u8]) -> Option<Digest>;

    /// Whether `job`, whose chain starts from `origin`, is a test by which a build is configured.
    /// Any message could change what that finds.
    fn is_feature_test(&self, job: &Job, origin: &Path) -> bool;

    /// The variables that only shape messages.
    fn display_variables(&self) -> &'static [&'static str];

    /// Finds out what `job` will read, without observation.
    fn preview(&self, job: &Job, cx: &Launcher) -> Result<Preview, NotStored>;

    /// A job that reads the sources of `job` and does little else.
    fn scanning(&self, job: &Job, cx: &Launcher) -> Option<Job>;

    /// Whether the tool could reach `path` by itself, and so would go there from any checkout.
    fn is_toolchain(&self, job: &Job, path: &Path) -> bool;

    /// Whether `name` is a file that `job` may write besides its declared outputs.
    fn is_side_output(&self, job: &Job, name: &[u8]) -> bool;

    /// The folders that may differ between two runs of `job` with one result, in a fixed order.
    fn roots(&self, job: &Job) -> Vec<BString>;

    /// What in its command keeps `job` from sharing results with another checkout, or with another
    /// build folder for the same source. It is in users' words, with the cure if there is one.
    fn tie_to_folder(&self, job: &Job, is_same_source: bool) -> Option<String>;

    /// The same for a result that its sources have tied to `roots`.
    fn tie_by_source(&self, job: &Job, roots: &[BString]) -> String;

    /// The parts of the names of `roots` that can reach the result all the same.
    fn remainders<'a>(&self, job: &Job, roots: &'a [BString]) -> Vec<Option<&'a [u8]>>;

    /// Whether `job` reaches the files that it reads by way of `root`.
    fn reads_through(&self, job: &Job, root: &dyn Fn(&Path) -> bool) -> bool;

    /// Whether the main `output` of `job` may hold the name of its folder other than as plain text.
    fn may_hide_folder(&self, job: &Job, output: &[u8]) -> bool;

    /// `job` as it would be in another checkout.
    fn moved(&self, job: &Job, relocation: &Relocation) -> Job;

    /// What `job` would print, given what it printed in another checkout.
    fn moved_messages(&self, job: &Job, relocation: &Relocation, text: &[u8]) -> Option<BString>;

    /// Checks that `job` reads just the files in `read`, as it did in another checkout, and that
    /// their paths cannot reach its main output. Gives its other outputs if they differ here.
    fn confirm_move(
        &self,
        job: &Job,
        relocation: &Relocation,
        read: &[&[u8]],
        cx: &Launcher,
    ) -> Option<Vec<Vec<u8>>>;
}
