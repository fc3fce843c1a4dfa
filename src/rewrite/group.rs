//! Decides which jobs get a precompiled header, and what is in each.

use std::hash::Hash;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::compile::{Compile, DebugInfo, Language};
use super::cost::{self, FEWEST_FILES, Offer, WORTH_KEEPING};
use super::flags::Role;
use super::headers::{Headers, Library};
use super::hoist::{Hoistable, STANDARD, Set};
use super::opening::{self, Step};
use super::shared::{Fidelity, SharedHeader, User};
use super::{Candidate, Options};

/// From this many edits in a row to a source alone, its opening is kept precompiled.
const EDITS_BEFORE_KEEPING: u32 = 2;
/// At most this many sets of standard headers are weighed for one set of flags.
const MOST_SETS: usize = 256;

/// A precompiled header, and its users with their indices among the candidates.
pub(super) type Group<'a> = (SharedHeader<'a>, Vec<(usize, User)>);

/// A job that could use a precompiled header.
struct Member<'a, 'b> {
    index: usize,
    compile: &'b Compile<'a>,
    is_edited: bool,
    /// The start of its source.
    start: Vec<u8>,
    steps: Vec<Step>,
}

/// What an offer would precompile.
enum Contents {
    /// This many steps of its files' openings.
    Opening(usize),
    Standard(Set),
}

/// Groups items by key, in the order in which the keys first appear.
fn bucket<K: Hash + Eq, T>(items: impl Iterator<Item = (K, T)>) -> Vec<Vec<T>> {
    let (mut places, mut buckets) = (HashMap::default(), Vec::<Vec<T>>::new());
    for (key, item) in items {
        match *places.entry(key).or_insert(buckets.len()) {
            place if place == buckets.len() => buckets.push(vec![item]),
            place => buckets[place].push(item),
        }
    }
    buckets
}

/// How faithful a precompiled opening can be under the job's flags, if it can be used at all.
fn fidelity(compile: &Compile, options: Options) -> Option<Fidelity> {
    // These warn of things in the opening itself, or of what headers leave out of a precompiled one.
    const WARNINGS: [&str; 5] =
        ["everything", "unused-macros", "system-headers", "unsafe-buffer-usage", "documentation"];
    // There, a `//` comment in the opening may be worth a warning.
    let is_c90 = compile.values("-std=").last().is_some_and(|name| {
        [&b"c89"[..], b"c90", b"gnu89", b"gnu90", b"iso9899:1990", b"iso9899:199409"]
            .contains(&name)
    });
    let source = super::compile::bytes_of(compile.source);
    let warns = WARNINGS.iter().any(|group| compile.warns_of(&[group]));
    if is_c90 || warns || source.iter().any(|byte| b";\\\n".contains(byte)) {
        None
    } else if compile.language == Language::C {
        Some(Fidelity::Exact)
    } else if options.share_headers {
        let differs = compile.debug_info() == DebugInfo::Full || compile.warns_of_private_fields();
        Some(if differs { Fidelity::Loose } else { Fidelity::Exact })
    } else {
        (compile.debug_info() != DebugInfo::Full).then_some(Fidelity::Exact)
    }
}

pub(super) fn groups<'a>(
    compiles: &[Option<Compile<'a>>],
    candidates: &[Candidate],
    options: Options,
) -> Vec<Group<'a>> {
    let keyed = compiles.iter().enumerate().filter_map(|(index, compile)| {
        let (compile, fidelity) = (compile.as_ref()?, fidelity(compile.as_ref()?, options)?);
        let roles = [Role::Code, Role::Diagnostic, Role::Search, Role::Prelude];
        let (job, flags) = (compile.job, compile.flags(&roles).collect::<Vec<_>>());
        let key = (&job.program, &job.cwd, &job.env, compile.language, job.outputs.len(), flags);
        Some((key, (index, compile, fidelity)))
    });
    let is_edited = |index: usize| {
        candidates[index].is_stored && candidates[index].source_edits >= EDITS_BEFORE_KEEPING
    };
    let (mut library, mut groups) = (Library::default(), Vec::new());
    for alike in bucket(keyed) {
        let (_, first, fidelity) = alike[0].clone();
        let many = alike.len() >= FEWEST_FILES;
        let wanted = alike.iter().filter(|(index, ..)| many || is_edited(*index));
        let members = wanted.filter_map(|&(index, compile, _)| {
            let start = opening::read_start(&compile.job.cwd.join(compile.source))?;
            let (is_edited, steps) = (is_edited(index), opening::steps(&start));
            let start = start[..steps.last().map_or(0, |step| step.end)].to_vec();
            Some(Member { index, compile, is_edited, start, steps })
        });
        let members = members.collect();
        let headers = Headers::new(&mut library, first);
        groups.extend(Alike { members, headers, fidelity, options }.groups());
    }
    groups
}

/// Jobs with the same flags.
struct Alike<'a, 'b> {
    members: Vec<Member<'a, 'b>>,
    headers: Headers<'b>,
    fidelity: Fidelity,
    options: Options,
}

impl<'a> Alike<'a, '_> {
    fn groups(mut self) -> Vec<Group<'a>> {
        let (edited, others): (Vec<_>, Vec<_>) =
            (0..self.members.len()).partition(|file| self.members[*file].is_edited);
        let (mut groups, mut rest) = (Vec::new(), others);
        for file in edited {
            let steps = self.members[file].steps.len();
            let parse = self.opening_time(file, steps, WORTH_KEEPING);
            if steps > 0 && (self.options.eager || parse >= WORTH_KEEPING) {
                groups.push(self.opening_group(steps, &[file], parse));
            } else {
                rest.push(file);
            }
        }
        let mut offers = Vec::new();
        self.offer_openings(&rest, 0, &mut offers);
        let hoistable = self.offer_standard(&rest, &mut offers);
        let (contents, offers): (Vec<_>, Vec<_>) = offers.into_iter().unzip();
        for (index, files) in cost::choose(&offers, self.members.len(), self.options.eager) {
            let parse = offers[index].parse;
            groups.push(match contents[index] {
                Contents::Opening(steps) => self.opening_group(steps, &files, parse),
                Contents::Standard(set) => self.standard_group(set, &files, parse, &hoistable),
            });
        }
        groups
    }

    fn opening_time(&mut self, file: usize, steps: usize, enough: Duration) -> Duration {
        let Member { compile, steps: all, .. } = &self.members[file];
        let source = compile.job.cwd.join(compile.source);
        let names = all[..steps].iter().flat_map(|step| &step.includes);
        let roots = names.filter_map(|name| self.headers.find(name, &source)).collect();
        self.headers.parse_time(roots, enough)
    }

    /// Offers each opening of more than `steps` steps that enough of `files` have in common. They
    /// agree on the first `steps`.
    fn offer_openings(
        &mut self,
        files: &[usize],
        steps: usize,
        offers: &mut Vec<(Contents, Offer)>,
    ) {
        let keyed = files.iter().filter_map(|file| {
            let member = &self.members[*file];
            let step = member.steps.get(steps)?;
            Some(((&step.text, step.is_local.then(|| member.compile.folder())), *file))
        });
        for files in bucket(keyed).into_iter().filter(|files| files.len() >= FEWEST_FILES) {
            let before = offers.len();
            self.offer_openings(&files, steps + 1, offers);
            // A longer opening that all of them share is better in every way.
            if offers[before..].iter().all(|(_, offer)| offer.files.len() < files.len()) {
                let parse = self.opening_time(files[0], steps + 1, Duration::MAX);
                offers.push((Contents::Opening(steps + 1), Offer { parse, files }));
            }
        }
    }

    /// Offers the sets of standard headers that files have, and that two of those have in common.
    fn offer_standard(
        &mut self,
        files: &[usize],
        offers: &mut Vec<(Contents, Offer)>,
    ) -> HashMap<usize, Hoistable> {
        let is_cxx = |file: &usize| self.members[*file].compile.language == Language::Cxx;
        if !self.options.share_headers || files.len() < FEWEST_FILES || !is_cxx(&files[0]) {
            return HashMap::default();
        }
        let walk = |file: &usize| Hoistable::of(self.members[*file].compile, &mut self.headers);
        let hoistable: Vec<_> = files.iter().map(walk).collect();
        let owned: Vec<Set> = hoistable.iter().map(Hoistable::set).collect();
        let (mut sets, mut seen) = (Vec::new(), HashSet::from_iter([0]));
        let common = owned.iter().copied().filter(|set| *set != 0).reduce(|a, b| a & b);
        for own in common.iter().chain(&owned) {
            let more: Vec<_> = sets.iter().map(|set| set & own).chain([*own]).collect();
            sets.extend(more.into_iter().filter(|set| seen.insert(*set)));
            if sets.len() >= MOST_SETS {
                break;
            }
        }
        for set in sets {
            let users = files.iter().zip(&owned).filter(|(_, own)| *own & set == set);
            let files: Vec<_> = users.map(|(file, _)| *file).collect();
            if files.len() >= FEWEST_FILES {
                let roots =
                    names(set).filter_map(|it| self.headers.find(it.as_bytes(), "".as_ref()));
                let roots = roots.collect();
                let parse = self.headers.parse_time(roots, Duration::MAX);
                offers.push((Contents::Standard(set), Offer { parse, files }));
            }
        }
        files.iter().copied().zip(hoistable).collect()
    }

    fn opening_group(&self, steps: usize, files: &[usize], parse: Duration) -> Group<'a> {
        let first = &self.members[files[0]];
        let shared = &first.steps[..steps];
        let text = shared.iter().flat_map(|step| step.text.iter().copied()).collect();
        let text =
            Step { text, is_local: shared.iter().any(|step| step.is_local), ..Step::default() };
        let user = |file: &usize| {
            let member = &self.members[*file];
            (member.index, User::Skipping(member.start[..member.steps[steps - 1].end].to_vec()))
        };
        let header =
            SharedHeader::new(first.compile, text, self.fidelity.clone(), parse, files.len());
        (header, files.iter().map(user).collect())
    }

    fn standard_group(
        &self,
        set: Set,
        files: &[usize],
        parse: Duration,
        hoistable: &HashMap<usize, Hoistable>,
    ) -> Group<'a> {
        let text: String = names(set).map(|name| format!("#include {name}\n")).collect();
        let text = Step { text: text.into(), ..Step::default() };
        let macros: Vec<_> = files.iter().map(|file| hoistable[file].macros_before(set)).collect();
        let fidelity = Fidelity::Reordered(macros.iter().flatten().cloned().collect());
        let first = self.members[files[0]].compile;
        let header = SharedHeader::new(first, text, fidelity, parse, files.len());
        let indices = files.iter().map(|file| self.members[*file].index);
        (header, indices.zip(macros.into_iter().map(User::Defining)).collect())
    }
}

fn names(set: Set) -> impl Iterator<Item = String> {
    let chosen = STANDARD.iter().enumerate().filter(move |(index, _)| set & 1 << index != 0);
    chosen.map(|(_, name)| format!("<{name}>"))
}
