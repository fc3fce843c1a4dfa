//! Finds and outlines headers without the compiler, to judge what precompiling them would save.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::compile::{Compile, Language, as_path};
use super::scan::{Piece, Scanner};

/// A larger file is treated as if it were missing.
const LARGEST: u64 = 8 << 20;

/// The outlines of the files read so far, by absolute path. `None` is for no such file.
#[derive(Default)]
pub(super) struct Library(HashMap<PathBuf, Option<Rc<[Piece]>>>);

impl Library {
    fn outline(&mut self, path: &Path) -> Option<Rc<[Piece]>> {
        if let Some(known) = self.0.get(path) {
            return known.clone();
        }
        let readable = path.metadata().is_ok_and(|it| it.is_file() && it.len() <= LARGEST);
        let text = readable.then(|| std::fs::read(path).ok()).flatten();
        let outline = text.map(|text| Scanner::new(&text).collect());
        self.0.insert(path.to_owned(), outline.clone());
        outline
    }
}

#[derive(Clone)]
pub(super) struct Header {
    pub path: Rc<Path>,
    pub pieces: Rc<[Piece]>,
    /// Whether it was found in one of the compiler's own folders.
    pub is_system: bool,
    /// Where in the search `#include_next` goes on.
    next: usize,
}

/// The headers that one set of flags can reach.
pub(super) struct Headers<'a> {
    library: &'a mut Library,
    language: Language,
    /// The folders in the order of the search, and whether each is the compiler's own.
    folders: Vec<(PathBuf, bool)>,
    /// How many of them are only for quoted includes.
    quoted: usize,
    searched: HashMap<(usize, PathBuf), Option<Header>>,
    /// For each header weighed: its size and what it may include.
    edges: HashMap<Rc<Path>, Rc<(usize, Vec<Header>)>>,
}

impl<'a> Headers<'a> {
    pub fn new(library: &'a mut Library, compile: &Compile) -> Self {
        let options = [
            "-iquote",
            "-I",
            "-isystem",
            "-internal-isystem",
            "-internal-externc-isystem",
            "-idirafter",
        ];
        let folders = options.into_iter().flat_map(|option| {
            let is_system = option.starts_with("-internal");
            compile.values(option).map(move |it| (compile.job.cwd.join(as_path(it)), is_system))
        });
        Self {
            library,
            language: compile.language,
            folders: folders.collect(),
            quoted: compile.values("-iquote").count(),
            searched: HashMap::default(),
            edges: HashMap::default(),
        }
    }

    pub fn open(&mut self, path: &Path) -> Option<Header> {
        let pieces = self.library.outline(path)?;
        Some(Header { path: path.into(), pieces, is_system: false, next: 0 })
    }

    /// The header that `name`, with its quotes or brackets, means in the file `includer`.
    pub fn find(&mut self, name: &[u8], includer: &Path) -> Option<Header> {
        match name {
            [b'"', name @ .., b'"'] => {
                let beside = self.open(&includer.with_file_name(as_path(name)));
                beside.or_else(|| self.search(as_path(name), 0))
            }
            [b'<', name @ .., b'>'] => self.search(as_path(name), self.quoted),
            _ => None,
        }
    }

    fn search(&mut self, name: &Path, from: usize) -> Option<Header> {
        let search = || {
            self.folders.iter().enumerate().skip(from).find_map(|(index, (folder, is_system))| {
                let path = folder.join(name);
                let pieces = self.library.outline(&path)?;
                Some(Header { path: path.into(), pieces, is_system: *is_system, next: index + 1 })
            })
        };
        self.searched.entry((from, name.to_owned())).or_insert_with(search).clone()
    }

    fn edges(&mut self, header: &Header) -> Rc<(usize, Vec<Header>)> {
        if let Some(known) = self.edges.get(&header.path) {
            return known.clone();
        }
        let (mut size, mut included) = (0, Vec::new());
        for piece in header.pieces.iter() {
            match piece {
                Piece::Code(code) => size += code.size,
                Piece::Directive(line) => {
                    size += line.rest.len() / 2;
                    included.extend(match (line.name.as_str(), &line.rest[..]) {
                        ("include", name) => self.find(name, &header.path),
                        ("include_next", [_, name @ .., _]) => {
                            self.search(as_path(name), header.next)
                        }
                        _ => None,
                    });
                }
            }
        }
        self.edges.entry(header.path.clone()).or_insert(Rc::new((size, included))).clone()
    }

    /// About how long clang takes to parse `roots` and all that they may include, taking both
    /// sides of every conditional. The count stops once it has reached `enough`.
    pub fn parse_time(&mut self, mut roots: Vec<Header>, enough: Duration) -> Duration {
        let nanoseconds_a_byte = match self.language {
            Language::C => 40,
            Language::Cxx => 80,
        };
        let (mut seen, mut time) = (HashSet::default(), Duration::ZERO);
        while let Some(header) = roots.pop().filter(|_| time < enough) {
            if seen.insert(header.path.clone()) {
                let (size, included) = &*self.edges(&header);
                time += Duration::from_nanos(*size as u64 * nanoseconds_a_byte);
                roots.extend_from_slice(included);
            }
        }
        time
    }
}
