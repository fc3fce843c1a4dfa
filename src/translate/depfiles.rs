//! Depfiles that several jobs would write. Each job writes its own, and one file is made of them.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use bstr::ByteSlice;

use super::Step;
use super::words::TempNames;
use crate::job::{File, Word};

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
    for (index, Step { job, .. }) in steps.iter().enumerate() {
        let mut options = ["-dependency-file", "-MF", "-MD", "-MMD"].into_iter();
        if let Some(Word::Output(slot)) = options.find_map(|option| job.value_of(option)) {
            writers.entry(job.outputs[*slot].name().to_owned()).or_default().push(index);
        }
    }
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
        let (rule, phony) = first_rule(last);
        let mut seen: HashSet<_> = words(rule).collect();
        let all = others.iter().flat_map(|other| words(first_rule(other).0));
        let added: Vec<_> = all.filter(|word| seen.insert(word)).collect();
        let mut text = rule.to_vec();
        added.iter().for_each(|word| text.extend([b" \\\n  ", *word].concat()));
        text.extend(phony);
        if others.iter().any(|other| first_rule(other).1.len() > 1) {
            added.iter().for_each(|word| text.extend([*word, b":\n"].concat()));
        }
        text
    }
}

/// Splits at the first line break that is not escaped.
fn first_rule(text: &[u8]) -> (&[u8], &[u8]) {
    let end = text.find_iter("\n").find(|at| !text[..*at].ends_with(b"\\"));
    text.split_at(end.unwrap_or(text.len()))
}

/// The words of a rule, still escaped for make.
fn words(rule: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut escaped = false;
    let is_gap = move |byte: &u8| !std::mem::replace(&mut escaped, *byte == b'\\') && *byte == b' ';
    rule.split(is_gap).filter(|word| !word.is_empty() && *word != b"\\\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_of_other_slices_are_added_with_their_phony_rules() {
        let other = b"a.o: a.c \\\n  my\\ arm.h b.h\nmy\\ arm.h:\nb.h:\n".to_vec();
        let merged = SharedDepfile::merge(b"a.o: a.c b.h\nb.h:\n", &[other]);
        assert_eq!(merged.as_bstr(), "a.o: a.c b.h \\\n  my\\ arm.h\nb.h:\nmy\\ arm.h:\n");
    }
}
