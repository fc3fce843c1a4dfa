//! One probe for all the compiles that differ only in the names of their files. Starting clang's
//! driver takes as long as many a compile that goes on from a saved opening.
//!
//! The first such command is noted as the exemplar. The others take its listing, which is cached and
//! checked like any other, and put their own names in it.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use bstr::{BString, ByteSlice};

use super::Found;
use crate::cache::Fields;
use crate::driver::flags::{Flags, Trust};
use crate::driver::parse::{Args, Opt};
use crate::driver::pipeline::{Kind, SourceKind};
use crate::driver::probe::{Listing, Prober};
use crate::model::job::{File, Job, Phase, Tool, Word};
use crate::model::paths::{as_path, base_name, bytes_of, is_never_quoted};
use crate::settings::Rewriting;

/// The source, the object, the depfile and its target, as far as a command gives them.
type Names = [Option<BString>; 4];

/// A command that compiles one source to an object.
struct Shape {
    /// Without the names.
    words: Vec<OsString>,
    /// The word that each name ends.
    places: [Option<usize>; 4],
}

/// Whether no compiler quotes `name`, or takes it for anything but a file's.
fn is_plain(name: &[u8]) -> bool {
    is_never_quoted(name)
        && !name.starts_with(b"-")
        && base_name(name).first().is_some_and(|first| *first != b'.')
}

impl Shape {
    fn of(args: &Args, cwd: &Path) -> Option<(Self, Names)> {
        let (mut words, mut places, mut names) =
            (args.words().to_vec(), [None; 4], Names::default());
        for arg in args.iter() {
            let (at, last) = (arg.index + arg.len - 1, args.spelling(arg));
            let index = match arg.id {
                Opt::Input => 0,
                Opt::Output => 1,
                Opt::Depfile => 2,
                _ if matches!(last, [flag, _] if flag == "-MT" || flag == "-MQ") => 3,
                _ => continue,
            };
            let (word, name) = (bytes_of(&args.words()[at]), bytes_of(args.value(arg)));
            (is_plain(name) && places[index].replace(at).is_none()).then_some(())?;
            words[at] = as_path(&word[..word.len() - name.len()]).into();
            names[index] = Some(name.into());
        }
        let source = as_path(names[0].as_ref()?);
        let is_compile = args.has(Opt::StopAfterAssemble)
            && matches!(Kind::of(source), Some(Kind::Source(_, SourceKind::Body)))
            && names[1].as_ref().is_none_or(|object| object.ends_with(b".o"))
            && cwd.join(source).is_file();
        is_compile.then_some((Self { words, places }, names))
    }

    fn with(&self, names: &Names) -> Option<Vec<OsString>> {
        let mut words = self.words.clone();
        for (place, name) in self.places.iter().zip(names).filter(|it| it.0.is_some()) {
            words[(*place)?].push(as_path(name.as_ref()?));
        }
        Some(words)
    }

    /// The listing for `new`, given that for `old`. `None` if the names may reach it in any other way
    /// than as the values of five flags.
    fn rename(&self, mut listing: Listing, [old, new]: [&Names; 2]) -> Option<Listing> {
        let is_silent = listing.opening.is_empty() && listing.configurations.is_empty();
        let [line] = &mut listing.lines[..] else { return None };
        let (source, words) = line.words.split_last_mut()?;
        let mut job = Job::new(
            Phase::Backend,
            listing.triple.clone(),
            Tool::Clang,
            "".into(),
            Path::new("").into(),
        );
        job.inputs = vec![File::Named(source.clone().into())];
        job.args = words.iter().skip(1).cloned().map(Word::Text).chain([Word::Input(0)]).collect();
        let flags = Flags::of(&job);
        let is_known =
            flags.trust >= Trust::Pausable && !flags.has("-dumpdir") && !flags.has("-cuid=");
        (listing.accepted && is_silent && is_known && bytes_of(source) == old[0].as_ref()?)
            .then_some(())?;
        *source = as_path(new[0].as_ref()?).into();
        for ((name, old), (_, new)) in derived(old)?.into_iter().zip(derived(new)?) {
            let mut uses = flags.iter().filter(|flag| flag.name == name);
            let Some(flag) = uses.next() else { continue };
            // Another word may have the same text by chance, as `-Wp,-MD,a.d` does.
            let is_elsewhere = self.words.iter().any(|word| bytes_of(word).contains_str(&old));
            (flag.value == old && uses.next().is_none() && !is_elsewhere).then_some(())?;
            words[flag.last + 1] = as_path(&new).into();
        }
        Some(listing)
    }
}

/// The flags that clang's driver makes of a command's names.
fn derived([source, object, depfile, target]: &Names) -> Option<[(&'static str, BString); 4]> {
    let base = base_name(source.as_ref()?);
    let renamed = |name: &[u8], ending: &str| {
        Some(BString::from([name.rsplit_once_str(".")?.0, ending.as_bytes()].concat()))
    };
    let object = object.clone().or_else(|| renamed(base, ".o"))?;
    Some([
        ("-main-file-name", base.into()),
        ("-dependency-file", depfile.clone().or_else(|| renamed(&object, ".d"))?),
        ("-MT", target.clone().unwrap_or_else(|| object.clone())),
        ("-o", object),
    ])
}

/// The listing of a command for clang, if it is a plain compile.
pub(super) fn probe(prober: Prober, found: &Found, args: &Args) -> Option<Listing> {
    let settings = &prober.0.settings;
    let is_on = settings.rewrite != Rewriting::Never && !settings.verify;
    let cache = prober.0.cache.as_ref().filter(|_| is_on && args.words() == found.words)?;
    let (shape, own) = Shape::of(args, &found.command.cwd)?;
    let kind = as_path(own[0].as_ref()?).extension().map(OsStr::to_owned);
    let (compiler, cwd) = (&found.compiler, &found.command.cwd);
    let mut fields = Fields::new("exemplar");
    fields.value(&(compiler.path.as_os_str(), &compiler.called, cwd.as_os_str()));
    let note = fields.value(&(&shape.words, shape.places, kind)).digest();
    let ask = |names: &Names| prober.probe(&found.driver(&shape.with(names)?));
    let exemplar: Option<Names> = cache.note(note);
    exemplar.as_ref().and_then(|names| shape.rename(ask(names)?, [names, &own])).or_else(|| {
        let listing = ask(&own)?;
        if shape.rename(listing.clone(), [&own, &own]).is_some() {
            cache.set_note(note, &own);
        }
        Some(listing)
    })
}
