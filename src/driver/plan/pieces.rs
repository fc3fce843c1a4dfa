//! Probes a command with very many sources in pieces, because the time that clang's driver takes
//! grows with the square of their number: about 16 s for 10,000.

use std::ffi::OsString;
use std::ops::Range;

use super::Found;
use crate::cache::SCRATCH;
use crate::driver::parse::{Args, Opt};
use crate::driver::pipeline::{Kind, SourceKind};
use crate::driver::probe::{Line, Listing, Prober};

/// How many sources one probe gets.
const PIECE: usize = 200;

/// The listing of `args`, if it has many sources in a row and their pieces fit together.
pub(super) fn probe_in_pieces(prober: Prober, found: &Found, args: &Args) -> Option<Listing> {
    let sources = row_of_sources(args).filter(|row| row.len() > 2 * PIECE)?;
    let (before, after) = (&args.words()[..sources.start], &args.words()[sources.end..]);
    let sources = &args.words()[sources];
    let pieces = braid_graph::map(sources.chunks(PIECE), prober.0.launcher.slots()(), |piece| {
        let listing = prober.probe(&found.driver(&[before, piece, after].concat()))?;
        let compiles = listing.lines.iter().take_while(|it| it.has("-cc1"));
        let plain = compiles.count() == piece.len() && listing.lines.len() <= piece.len() + 1;
        (plain && listing.accepted && listing.opening.is_empty()).then_some((piece.len(), listing))
    });
    let pieces: Option<Vec<_>> = pieces.into_iter().collect();
    let mut pieces = pieces?.into_iter();
    let (_, mut whole) = pieces.next()?;
    // A source's words can depend on the others: `-grecord-command-line` names them all.
    let pair = prober.probe(&found.driver(&[before, &sources[..2], after].concat()))?;
    if !lasting_words(pair.lines.first()?).eq(lasting_words(&whole.lines[0])) {
        return None;
    }
    let link = whole.lines.drain(PIECE..).next();
    whole.lines.extend(pieces.flat_map(|(count, piece)| piece.lines.into_iter().take(count)));
    if let Some(mut link) = link {
        let object = |compile: &Line| compile.value("-o").map(OsString::from);
        let objects: Vec<_> = whole.lines.iter().map(object).collect::<Option<_>>()?;
        let at = link.words.windows(PIECE).position(|words| words == &objects[..PIECE])?;
        link.words.splice(at..at + PIECE, objects);
        whole.lines.push(link);
    }
    Some(whole)
}

/// The places of the words that are sources, if nothing stands between them.
fn row_of_sources(args: &Args) -> Option<Range<usize>> {
    let inputs = args.iter().filter(|arg| arg.id == Opt::Input);
    let is_source = |word: &OsString| {
        matches!(Kind::of(word.as_ref()), Some(Kind::Source(_, SourceKind::Body)))
    };
    let places: Vec<_> =
        inputs.map(|arg| arg.index).filter(|at| is_source(&args.words()[*at])).collect();
    let row = *places.first()?..places.last()? + 1;
    (row.len() == places.len()).then_some(row)
}

/// The words that name no temporary, and so are the same in each probe.
fn lasting_words(line: &Line) -> impl Iterator<Item = &OsString> {
    line.words.iter().filter(|word| !word.as_encoded_bytes().starts_with(SCRATCH.as_bytes()))
}
