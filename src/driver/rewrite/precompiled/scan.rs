//! What the preprocessor shows of an opening: whether an image can hold all that it does, and what
//! each use of that image has to know.

use std::collections::HashSet;

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use super::depfile::Search;
use super::pragmas::Pragmas;
use crate::driver::flags::Flags;
use crate::driver::text::directives::{self, Include, directive, split_word};
use crate::driver::text::markers::marked_file;
use crate::driver::text::source::words;

/// With these the preprocessor keeps each directive, and leaves the source's name unexpanded.
pub(super) const FLAGS: [&str; 5] = ["-E", "-dI", "-dD", "-w", "-D__BASE_FILE__=__BASE_FILE__"];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct OpeningScan {
    /// Each search for a header that was made.
    pub searches: HashSet<Search>,
    /// The files in which a pragma has some warning ignored.
    pub quiet_files: HashSet<BString>,
    /// Whether that goes on after the opening.
    pub stays_quiet: bool,
    /// In C++, the name of each macro.
    pub macros: Vec<BString>,
}

/// The macros that are defined before any header of the user's is read. gcc defines each anew after
/// it has loaded an image without it.
#[derive(Default)]
struct Predefined<'a> {
    names: foldhash::HashSet<&'a [u8]>,
    removed: Vec<&'a [u8]>,
}

impl<'a> Predefined<'a> {
    fn follow(&mut self, is_definition: bool, name: &'a [u8], file: &[u8]) {
        let is_early = file.starts_with(b"<") || file.ends_with(b"/stdc-predef.h");
        match (is_early, is_definition) {
            (true, true) => drop(self.names.insert(name)),
            (true, false) => drop(self.names.remove(name)),
            (false, true) => self.removed.retain(|it| *it != name),
            (false, false) => self.removed.extend(self.names.get(name)),
        }
    }
}

/// The word by which a `line` of code may reserve a register or change an option for the whole source.
fn sets_global_state(line: &[u8]) -> Option<&'static str> {
    let has = |word: &str| words(line).any(|it| it.trim_with(|c| c == '_') == word.as_bytes());
    let mut found =
        ["register", "optimize", "strub"].into_iter().filter(|word| line.contains_str(word));
    found.find(|word| has(word) && has(if *word == "register" { "asm" } else { "attribute" }))
}

impl OpeningScan {
    /// Reads the `text` that a job with these `flags` and [`FLAGS`] made of an opening.
    pub fn of(text: &[u8], flags: &Flags) -> Result<Self, String> {
        let (source, is_cxx) = (super::source_name(flags), super::is_cxx(flags));
        let (mut this, mut pragmas, mut predefined) =
            (Self::default(), Pragmas::default(), Predefined::default());
        // `#line` renames the file for messages, but not for searches.
        let (mut shown, mut includers) = (BString::default(), vec![BString::from(source)]);
        for line in text.lines() {
            if let Some(file) = marked_file(line) {
                match line.rsplit_str("\"").next() {
                    Some([b' ', b'1', ..]) if file == source => {
                        return Err("a header includes the source".into());
                    }
                    Some([b' ', b'1', ..]) => includers.push(file.clone()),
                    Some([b' ', b'2', ..]) => drop(includers.pop()),
                    _ => {}
                }
                shown = file;
            } else if let Some((name, rest)) = directive(line) {
                match name {
                    b"pragma" => pragmas.follow(rest).ok_or_else(|| {
                        format!("#pragma {} is not known to be saved", rest.as_bstr())
                    })?,
                    b"define" | b"undef" => {
                        let (is_definition, name) = (name == b"define", split_word(rest).0);
                        predefined.follow(is_definition, name, &shown);
                        this.macros.extend((is_cxx && is_definition).then(|| name.into()));
                        continue;
                    }
                    b"include" | b"include_next" => {
                        let found = Include::read(name, rest).zip(includers.last());
                        this.searches.extend(found.map(|(it, file)| Search::of(it, file, flags)));
                    }
                    b"ident" => {}
                    _ => return Err(format!("#{} is not known to be saved", name.as_bstr())),
                }
            } else if line.contains_str("__BASE_FILE__") {
                return Err("a header asks for the source's name".into());
            } else if let Some(word) = sets_global_state(line) {
                return Err(format!("what a header does with `{word}` is not saved"));
            }
            if pragmas.is_quiet() && !this.quiet_files.contains(&shown) {
                this.quiet_files.insert(shown.clone());
            }
        }
        if let Some(name) = pragmas.left_open() {
            Err(format!("a header leaves #pragma {name} in force"))
        } else if is_cxx && pragmas.is_quiet() {
            // From an image it would also hide what g++ says before it has parsed any pragma.
            Err("a header leaves #pragma GCC diagnostic in force".into())
        } else if let Some(name) = predefined.removed.first() {
            Err(format!("a header undefines {}", name.as_bstr()))
        } else if this.searches.is_empty() {
            // The rest of the source could then still use a precompiled header of the project's.
            Err("its opening includes nothing".into())
        } else if is_cxx && directives::asks_for_declarable_builtin(text) {
            Err(super::ASKS_FOR_BUILTIN.into())
        } else {
            Ok(Self { stays_quiet: pragmas.is_quiet(), ..this })
        }
    }
}
