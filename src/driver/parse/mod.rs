//! Stage 1, Parse: words to [`Args`]. It knows options, but not what any of them leads to.

mod cl;
mod options;
pub mod response;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub use options::Opt;
use options::Shape;

/// One option with its values, or one input, as a place in the words of [`Args`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arg {
    /// What it is.
    pub id: Opt,
    /// The index of its first word.
    pub index: usize,
    /// How many words it spans.
    pub len: usize,
    /// Where the value starts in the last word.
    value_at: usize,
}

/// A command's words, with response files already expanded, and what each one is.
#[derive(Clone, Debug, Default)]
pub struct Args {
    words: Vec<OsString>,
    args: Vec<Arg>,
    is_cl: bool,
}

impl Args {
    /// Reads `words`. For an option that Braid does not know, followed by a word that could be a
    /// value, `arity(option, next)` says how many values it takes.
    pub fn parse(words: Vec<OsString>, mut arity: impl FnMut(&OsStr, &OsStr) -> usize) -> Self {
        Self::split(words, |word, next| {
            if !is_option(word) {
                return (Opt::Input, Shape::Joined(0));
            }
            options::recognise(word.as_bytes()).unwrap_or_else(|| {
                let next = next.filter(|next| !is_option(next));
                (Opt::Other, Shape::Separate(next.map_or(0, |next| arity(word, next))))
            })
        })
    }

    /// The same in the mode that a compiler is in when it is called as `program`, in `cwd`.
    pub(crate) fn parse_for(
        program: &OsStr,
        words: Vec<OsString>,
        cwd: &Path,
        arity: impl FnMut(&OsStr, &OsStr) -> usize,
    ) -> Self {
        if !cl::is_chosen(program, &words) {
            return Self::parse(words, arity);
        }
        let exists = |path: &OsStr| cwd.join(path).exists();
        Self { is_cl: true, ..Self::split(words, |word, _| cl::recognise(word, exists)) }
    }

    /// `recognise` gets the first word of each option or input, and the word after it.
    fn split(
        words: Vec<OsString>,
        mut recognise: impl FnMut(&OsStr, Option<&OsStr>) -> (Opt, Shape),
    ) -> Self {
        let mut args = Vec::with_capacity(words.len());
        let mut index = 0;
        let mut only_inputs = false;
        while let Some(word) = words.get(index) {
            let (id, shape) = if only_inputs {
                (Opt::Input, Shape::Joined(0))
            } else {
                recognise(word, words.get(index + 1).map(|next| &**next))
            };
            only_inputs |= id == Opt::EndOfOptions;
            let (len, value_at) = match shape {
                Shape::Joined(at) => (1, at),
                Shape::Separate(values) => (values.saturating_add(1).min(words.len() - index), 0),
            };
            args.push(Arg { id, index, len, value_at });
            index += len;
        }
        Self { words, args, is_cl: false }
    }

    /// Whether they are the options of `clang-cl`.
    pub fn is_cl(&self) -> bool {
        self.is_cl
    }

    /// All the words.
    pub fn words(&self) -> &[OsString] {
        &self.words
    }

    /// The options and inputs, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Arg> {
        self.args.iter().copied()
    }

    /// The words that `arg` spans.
    pub fn spelling(&self, arg: Arg) -> &[OsString] {
        &self.words[arg.index..arg.index + arg.len]
    }

    /// The value of `arg`: what is joined to it, else its last word.
    pub fn value(&self, arg: Arg) -> &OsStr {
        OsStr::from_bytes(&self.words[arg.index + arg.len - 1].as_bytes()[arg.value_at..])
    }

    /// Whether the option is there.
    pub fn has(&self, id: Opt) -> bool {
        self.iter().any(|arg| arg.id == id)
    }

    /// The values of every use of the option.
    pub fn values(&self, id: Opt) -> impl DoubleEndedIterator<Item = &OsStr> {
        self.iter().filter(move |arg| arg.id == id).map(|arg| self.value(arg))
    }

    /// The value of the last use of the option.
    pub fn last(&self, id: Opt) -> Option<&OsStr> {
        self.values(id).next_back()
    }

    /// Whether `on` comes after `off`; `None` if neither is there.
    pub fn switch(&self, on: Opt, off: Opt) -> Option<bool> {
        self.iter().rfind(|arg| arg.id == on || arg.id == off).map(|arg| arg.id == on)
    }

    /// Each option with its values as one text, but for those that name the outputs.
    pub(crate) fn flags(&self) -> impl Iterator<Item = OsString> {
        let flags =
            self.iter().filter(|it| !matches!(it.id, Opt::Input | Opt::Output | Opt::Depfile));
        flags.map(|arg| self.spelling(arg).join(" ".as_ref()))
    }

    /// The values of `-arch`, each once.
    pub fn archs(&self) -> Vec<String> {
        let mut archs = Vec::new();
        for arch in self.values(Opt::Arch).map(|arch| arch.to_string_lossy().into_owned()) {
            if !archs.contains(&arch) {
                archs.push(arch);
            }
        }
        archs
    }
}

fn is_option(word: &OsStr) -> bool {
    matches!(word.as_bytes(), [b'-', _, ..])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parse(line: &str) -> Args {
        let words = line.split(' ').map(OsString::from).collect();
        Args::parse(words, |option, _| if option == "-sectcreate" { 3 } else { 0 })
    }

    #[test]
    fn values_are_not_inputs() {
        let args = parse("-I inc -MT a.o -sectcreate x y z -Wall a.c -Xclang -c -oapp -- -b.c");
        assert_eq!(args.values(Opt::Input).collect::<Vec<_>>(), ["a.c", "-b.c"]);
        assert_eq!(args.last(Opt::Output).unwrap(), "app");
        assert!(!args.has(Opt::StopAfterAssemble));
    }

    #[test]
    fn a_repeated_arch_counts_once() {
        assert_eq!(parse("-arch b -arch a -arch b").archs(), ["b", "a"]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]

        #[test]
        fn every_word_belongs_to_one_arg(
            words in prop::collection::vec("(-|--|-X|-o|-l|-x|-Wl,|-Xarch_|-flto)?[a-zM=-]{0,3}", 0..8),
            arity in prop_oneof![0..4usize, Just(usize::MAX)],
        ) {
            let words: Vec<OsString> = words.into_iter().map(OsString::from).collect();
            let args = Args::parse(words.clone(), |_, _| arity);
            let again: Vec<_> = args.iter().flat_map(|arg| args.spelling(arg)).cloned().collect();
            prop_assert_eq!(again, words);
            for arg in args.iter() {
                let last = args.spelling(arg).last().unwrap();
                prop_assert!(last.as_bytes().ends_with(args.value(arg).as_bytes()));
            }
        }
    }
}
