//! Depfiles that several jobs would write. Each job writes its own, and one file is made of them.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use super::Step;
use super::words::TempNames;
use crate::driver::flags::{Flags, Role};
use crate::driver::text::depfile::Rule;
use crate::model::job::{File, Word};

/// One depfile, and the steps that have a say in it.
#[derive(Clone, Debug)]
pub struct SharedDepfile {
    /// Its path, as the command spells it.
    pub path: PathBuf,
    /// The steps in order. The last output of each is its part.
    pub writers: Vec<usize>,
}

/// Gives each job that shares a depfile a temporary one, so that they can run at once.
pub(super) fn share(steps: &mut [Step], names: &mut TempNames) -> Vec<SharedDepfile> {
    let mut writers: BTreeMap<PathBuf, Vec<usize>> = BTreeMap::new();
    for (index, step) in steps.iter().enumerate() {
        if let Some(last) = step.job.outputs.last() {
            writers.entry(last.name().to_owned()).or_default().push(index);
        }
    }
    let has_depfile = |index: &usize| {
        let flags = Flags::of(&steps[*index].job);
        let depfiles = flags.iter().filter(|flag| flag.role == Role::Depfile);
        // CodeView holds the tool's command line, and so the depfile's name.
        depfiles.flat_map(|it| flags.words(it)).any(|word| matches!(word, Word::Output(_)))
            && !flags.has("-gcodeview")
    };
    writers.values_mut().filter(|all| all.len() > 1).for_each(|all| all.retain(has_depfile));
    // Each job's rule goes through a device or a pipe in turn.
    let is_plain =
        |path: &PathBuf| steps[0].job.cwd.join(path).metadata().map_or(true, |it| it.is_file());
    writers.retain(|path, writers| writers.len() > 1 && is_plain(path));
    for index in writers.values().flatten() {
        let step = &mut steps[*index];
        let stem = PathBuf::from(step.origin.file_name().unwrap_or_default());
        let name = stem.with_extension(format!("{}.d", step.job.triple.arch()));
        let slot = step.job.outputs.len() - 1;
        step.job.outputs[slot] = File::Temp(names.like(&name));
    }
    writers.into_iter().map(|(path, writers)| SharedDepfile { path, writers }).collect()
}

impl SharedDepfile {
    /// The rule of the `last` slice, with the prerequisites that only `others` have added to it.
    pub fn merge(last: &[u8], others: &[Vec<u8>]) -> Vec<u8> {
        if others.is_empty() {
            return last.to_vec();
        }
        let read = Rule::read;
        let rules: Option<Vec<_>> = others.iter().map(|text| read(text)).collect();
        let (Some(mut merged), Some(rules)) = (read(last), rules) else {
            // make also takes several rules for one target.
            let differing = others.iter().map(Vec::as_slice).filter(|other| *other != last);
            return bstr::concat(differing.chain([last]));
        };
        let mut seen: HashSet<_> = merged.files.iter().cloned().collect();
        for rule in rules {
            merged.phony = merged.phony.or(rule.phony);
            merged.files.extend(rule.files.into_iter().filter(|file| seen.insert(file.clone())));
        }
        merged.write()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_of_other_slices_are_added_with_their_phony_rules() {
        let other = b"a.o: a.c my\\ arm.h b.h\nmy\\ arm.h:\nb.h:\n".to_vec();
        let merged = SharedDepfile::merge(b"a.o: a.c b.h\nb.h:\n", &[other]);
        assert_eq!(merged, b"a.o: a.c b.h my\\ arm.h\nb.h:\nmy\\ arm.h:\n");
    }
}
