//! The id that CUDA and HIP give a compilation unit. The driver hashes all its options into it, the
//! probe's `-###` among them, so the one in a listing is not the one that the command would get.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;
use md5::{Digest, Md5};

use crate::driver::parse::{Arg, Args, Opt};
use crate::driver::pipeline::last_phase;
use crate::driver::probe::position_after;
use crate::model::job::Phase;
use crate::model::paths::bytes_of;

const OPTION: &str = "-cuid=";
const CXX_MODE: &str = "--driver-mode=g++";

/// Options that the driver spells apart from their value, however they were typed.
const SEPARATE: &str = "-B -D -I -MF -MQ -MT -T -U -idirafter -imacros -include -iquote \
    -isysroot -isystem -o -u -x";
/// Options that it spells as one word with their value.
const JOINED: [&str; 3] = ["-F", "-L", "-l"];

/// Gives the `words` of a job for `source` the id that they would have without the probe.
///
/// That rests on spelling each option as the driver does. So the same spelling, with `-###` added,
/// must give the probe's id, and otherwise there is no answer.
pub(super) fn restore(
    words: &mut [OsString],
    source: &Path,
    args: &Args,
    cwd: &Path,
) -> Option<()> {
    let is_derived = |word: &OsString| {
        word.as_bytes().starts_with(OPTION.as_bytes()) && !args.words().contains(word)
    };
    let Some(at) = words.iter().position(is_derived) else { return Some(()) };
    // Older releases hash the real path.
    let paths = [Some(source.to_owned()), cwd.join(source).canonicalize().ok()];
    // A driver that links adds this option for itself.
    let added = position_after(words, &["-dumpdir"]).filter(|_| last_phase(args) == Phase::Link);
    let added = added.map(|at| [b"-dumpdir ", words[at].as_bytes()].concat());
    let mut lists = [as_typed(args, |_| true), with_gpus_last(args)];
    lists.iter_mut().for_each(|options| options.extend(added.clone()));
    let longest = lists.iter().map(Vec::len).max()?;
    words[at] = (0..=longest).find_map(|place| {
        // Before `-###` come the options of configuration files, and the mode of `clang++`.
        let mut forms = lists.iter().flat_map(|options| [(options, ""), (options, CXX_MODE)]);
        forms.find_map(|(options, mode)| {
            let (before, after) = options.split_at_checked(place)?;
            let (before, after) = (before.concat(), after.concat());
            let word = |path: &Path, probe: &str| {
                hashed(&[bytes_of(path), &before, mode.as_bytes(), probe.as_bytes(), &after])
            };
            Some(word(paths.iter().flatten().find(|path| word(path, "-###") == words[at])?, ""))
        })
    })?;
    Some(())
}

fn hashed(texts: &[&[u8]]) -> OsString {
    let low = Md5::digest(texts.concat()).first_chunk().copied().map(u64::from_le_bytes);
    format!("{OPTION}{:x}", low.unwrap_or_default()).into()
}

fn as_typed(args: &Args, keep: fn(Opt) -> bool) -> Vec<Vec<u8>> {
    let options = args.iter().filter(|arg| !matches!(arg.id, Opt::Input | Opt::EndOfOptions));
    let options = options.filter(|arg| keep(arg.id)).map(|arg| spelling(args, arg));
    // The file's own options take the place of the one that names it.
    options.filter(|it| !it.starts_with(b"--config=") && !it.starts_with(b"--config ")).collect()
}

/// Newer releases sort the GPUs, and turn each into an option for its own toolchain.
fn with_gpus_last(args: &Args) -> Vec<Vec<u8>> {
    let gpus = args.values(Opt::OffloadArch).flat_map(|list| list.as_bytes().split_str(","));
    let mut options = as_typed(args, |id| id != Opt::OffloadArch);
    options.extend(BTreeSet::from_iter(gpus).into_iter().map(|gpu| {
        let arch: &[u8] = if gpu.starts_with(b"sm_") { b"nvptx64" } else { b"amdgcn" };
        [b"-Xarch_", arch, b" --offload-arch=", gpu].concat()
    }));
    options
}

fn spelling(args: &Args, arg: Arg) -> Vec<u8> {
    let mut words: Vec<_> = args.spelling(arg).iter().map(|word| word.as_bytes()).collect();
    if JOINED.iter().any(|option| words[0] == option.as_bytes()) {
        return words.concat();
    }
    let is_whole = words.len() > 1;
    let mut options = SEPARATE.split(' ').map(str::as_bytes).filter(|_| !is_whole);
    if let Some(option) = options.find(|option| words[0].starts_with(option)) {
        words.splice(..1, [option, &words[0][option.len()..]]);
    }
    bstr::join(" ", words)
}
