//! For `--share-headers`: the standard headers that a C++ file is certain to include before it
//! does anything that could change their meaning.

use std::ops::ControlFlow::{self, Break, Continue};
use std::path::Path;
use std::rc::Rc;
use std::sync::LazyLock;

use bstr::ByteSlice;
use foldhash::HashMap;

use super::compile::Compile;
use super::condition::{Truth, and, evaluate, not, or};
use super::flags::Role;
use super::headers::{Header, Headers};
use super::scan::{Directive, Piece, first_word};

/// The headers that may be moved. `<cassert>` is not one: it is meant to be included afresh.
pub(super) static STANDARD: LazyLock<Vec<&str>> = LazyLock::new(|| {
    "algorithm any array atomic bit bitset charconv chrono codecvt compare complex concepts
    condition_variable coroutine deque exception expected filesystem format forward_list fstream
    functional future initializer_list iomanip ios iosfwd iostream istream iterator limits list
    locale map memory memory_resource mutex new numbers numeric optional ostream queue random ranges
    ratio regex set shared_mutex source_location span sstream stack stdexcept streambuf string
    string_view system_error thread tuple type_traits typeindex typeinfo unordered_map unordered_set
    utility valarray variant vector cctype cerrno cfloat cinttypes climits clocale cmath csignal
    cstdarg cstddef cstdint cstdio cstdlib cstring ctime cwchar ctype.h errno.h float.h inttypes.h
    limits.h math.h signal.h stdarg.h stddef.h stdint.h stdio.h stdlib.h string.h time.h wchar.h"
        .split_ascii_whitespace()
        .collect()
});

/// System headers that stay where they are, and are made to go before or after the standard ones.
const NEUTRAL: &str = "cassert assert.h version ciso646 cxxabi.h dirent.h dlfcn.h fcntl.h netdb.h
    poll.h pthread.h regex.h sched.h setjmp.h stdbool.h strings.h unistd.h wctype.h";

/// A walk ends after this many includes, or this deep.
const MOST_INCLUDES: usize = 4096;
const DEEPEST: usize = 64;

/// A set of indices into [`STANDARD`].
pub(super) type Set = u128;

/// What a walk over one source found.
#[derive(Default)]
pub(super) struct Hoistable {
    /// Each header, with how many of `macros` come before it.
    headers: Vec<(usize, usize)>,
    macros: Vec<Vec<u8>>,
}

impl Hoistable {
    pub fn of(compile: &Compile, headers: &mut Headers) -> Self {
        let mut walk = Walk {
            headers,
            found: Self::default(),
            defined: HashMap::default(),
            entered: HashMap::default(),
            braces: 0,
            includes: 0,
        };
        // No target that is rewritten is Windows.
        let built_in = [("__cplusplus", true), ("_WIN32", false), ("_MSC_VER", false)];
        walk.defined.extend(built_in.map(|(name, is_defined)| (name.into(), Some(is_defined))));
        for flag in compile.flags(&[Role::Prelude]) {
            match flag {
                (b"-include" | b"-imacros", _) => return Self::default(),
                (b"-D", Some(definition)) if is_risky(definition) => return Self::default(),
                (name, Some(value)) => {
                    walk.defined.insert(first_word(value).to_vec(), Some(name == b"-D"));
                }
                _ => {}
            }
        }
        if let Some(source) = walk.headers.open(&compile.job.cwd.join(compile.source)) {
            let _ = walk.file(&source, Some(true), 0);
        }
        walk.found
    }

    pub fn set(&self) -> Set {
        self.headers.iter().fold(0, |set, (index, _)| set | 1 << index)
    }

    /// The macros that the file defines or undefines before the last of `set`. If one of those
    /// headers mentions one, moving it would change its meaning.
    pub fn macros_before(&self, set: Set) -> Vec<Vec<u8>> {
        let last = self.headers.iter().rfind(|(index, _)| set & 1 << index != 0);
        self.macros[..last.map_or(0, |(_, count)| *count)].to_vec()
    }
}

/// Whether using a macro with this definition could open a scope or change the compiler's state.
fn is_risky(definition: &[u8]) -> bool {
    let count = |brace| definition.find_iter(brace).count();
    count("{") != count("}")
        || definition.contains_str("_Pragma") && !definition.contains_str("diagnostic")
}

/// The macro that the file's first two lines test and define, if all the file is under that test.
fn guard(pieces: &[Piece]) -> Option<&[u8]> {
    let [Piece::Directive(test), Piece::Directive(define), .., Piece::Directive(_)] = pieces else {
        return None;
    };
    let mut depth = 0;
    let closing = pieces.iter().position(|piece| {
        let Piece::Directive(line) = piece else { return false };
        depth += i32::from(line.name.starts_with("if")) - i32::from(line.name == "endif");
        depth == 0 || depth == 1 && line.name.starts_with("el")
    });
    let is_pair =
        test.name == "ifndef" && define.name == "define" && first_word(&define.rest) == test.rest;
    (is_pair && closing == Some(pieces.len() - 1)).then_some(&test.rest)
}

/// Follows a source and its includes in order. `Break` is for having met something risky.
struct Walk<'a, 'b> {
    headers: &'a mut Headers<'b>,
    found: Hoistable,
    defined: HashMap<Vec<u8>, Truth>,
    /// Whether each file with `#pragma once` has been entered.
    entered: HashMap<Rc<Path>, Truth>,
    braces: i64,
    includes: usize,
}

impl Walk<'_, '_> {
    /// `reached` is whether the compiler gets to this file.
    fn file(&mut self, file: &Header, reached: Truth, depth: usize) -> ControlFlow<()> {
        let guard = guard(&file.pieces);
        let guarded = guard.and_then(|name| self.defined.get(name));
        // What it may have done the first time has been counted.
        if guarded.or(self.entered.get(&file.path)).is_some_and(|it| *it != Some(false)) {
            return Continue(());
        }
        if let Some(name) = guard {
            self.defined.insert(name.to_vec(), Some(false));
        }
        // For each open conditional: whether it was reached, and whether a branch has been taken.
        let (mut open, mut live): (Vec<(Truth, Truth)>, Truth) = (Vec::new(), reached);
        for piece in file.pieces.iter() {
            match piece {
                Piece::Directive(line) if line.name.starts_with("if") => {
                    let taken = self.test(line);
                    open.push((live, taken));
                    live = and(live, taken);
                }
                Piece::Directive(line) if line.name.starts_with("el") => {
                    let Some((outer, taken)) = open.last_mut() else { return Break(()) };
                    let this = self.test(line);
                    live = and(*outer, and(not(*taken), this));
                    *taken = or(*taken, this);
                }
                Piece::Directive(line) if line.name == "endif" => {
                    live = open.pop().map_or(Break(()), Continue)?.0;
                }
                _ if live == Some(false) => {}
                Piece::Directive(line) => self.directive(line, file, live, (guard, depth))?,
                Piece::Code(code) if code.hides_directive => return Break(()),
                Piece::Code(code) => self.braces += code.braces,
            }
        }
        Continue(())
    }

    fn test(&self, line: &Directive) -> Truth {
        let is_defined = |name: &[u8]| self.defined.get(name).copied().flatten();
        match line.name.trim_start_matches("el") {
            "if" => evaluate(&line.rest, &is_defined),
            "ifdef" => is_defined(&line.rest),
            "ifndef" => not(is_defined(&line.rest)),
            _ => Some(true),
        }
    }

    fn directive(
        &mut self,
        line: &Directive,
        file: &Header,
        live: Truth,
        (guard, depth): (Option<&[u8]>, usize),
    ) -> ControlFlow<()> {
        let name = first_word(&line.rest);
        match line.name.as_str() {
            "include" => return self.include(&line.rest, file, live, depth),
            "define" | "undef" => {
                // The libraries' switches are reserved names.
                let is_switch = name.starts_with(b"_") && guard != Some(name) || name == b"NDEBUG";
                if is_switch || is_risky(&line.rest) {
                    return Break(());
                }
                self.defined.insert(name.to_vec(), live.map(|_| line.name == "define"));
                self.found.macros.push(name.to_vec());
            }
            "pragma" if name == b"once" => _ = self.entered.insert(file.path.clone(), live),
            // Other compilers' pragmas, which clang ignores.
            "pragma" if matches!(name, b"warning" | b"region" | b"endregion" | b"mark") => {}
            "error" | "warning" | "line" | "" => {}
            _ => return Break(()),
        }
        Continue(())
    }

    fn include(
        &mut self,
        name: &[u8],
        file: &Header,
        live: Truth,
        depth: usize,
    ) -> ControlFlow<()> {
        self.includes += 1;
        let [b'<' | b'"', bare @ .., _] = name else { return Break(()) };
        if self.braces != 0 || self.includes > MOST_INCLUDES || depth == DEEPEST {
            return Break(());
        }
        let Some(header) = self.headers.find(name, &file.path) else {
            // Unless it is for another system, it is somewhere that this search does not know.
            return if live.is_none() { Continue(()) } else { Break(()) };
        };
        let is_named = |it: &str| it.as_bytes() == bare;
        let standard = STANDARD.iter().position(|it| is_named(it));
        let neutral =
            || bare.starts_with(b"sys/") || NEUTRAL.split_ascii_whitespace().any(is_named);
        if !header.is_system || standard.is_none() && !neutral() {
            return self.file(&header, live, depth + 1);
        }
        if let Some(index) = standard.filter(|it| live.is_some() && self.found.set() & 1 << it == 0)
        {
            self.found.headers.push((index, self.found.macros.len()));
        }
        Continue(())
    }
}
