//! A throwaway copy of a project, with an environment of its own.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use tempfile::TempDir;

use crate::checkout;
use crate::corpus::Project;

/// Where the unversioned `dsymutil` and the like are.
const LLVM: &str = "/usr/lib/llvm-19/bin";

/// All contenders build in the same folder, since debug info holds its path.
pub struct Site {
    top: TempDir,
    pub project: Project,
}

impl Site {
    pub fn new(project: Project) -> Self {
        let site = Self { top: TempDir::with_prefix("bench-").unwrap(), project };
        site.project.lay_out(&site.path(""));
        for folder in ["bin", "home", "tmp"] {
            fs::create_dir(site.beside(folder)).unwrap();
        }
        std::os::unix::fs::symlink(format!("{LLVM}/llvm-lipo"), site.beside("bin/lipo")).unwrap();
        site
    }

    /// A path in the project.
    pub fn path(&self, name: &str) -> PathBuf {
        self.beside("project").join(name)
    }

    /// A path beside the project.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.top.path().join(name)
    }

    /// A command that runs in the project and inherits no setting of the user's.
    pub fn command(&self, argv: &[impl AsRef<OsStr>]) -> Command {
        let path = ["/usr/bin".into(), "/bin".into(), self.beside("bin"), LLVM.into()];
        let mut command = Command::new(&argv[0]);
        command.args(&argv[1..]).current_dir(self.path("")).stdin(Stdio::null()).env_clear();
        command.env("PATH", std::env::join_paths::<_, PathBuf>(path).unwrap());
        command.env("HOME", self.beside("home")).env("TMPDIR", self.beside("tmp"));
        command
    }

    /// The objects and the program.
    fn outputs(&self) -> Vec<PathBuf> {
        let files = walkdir::WalkDir::new(self.path("")).into_iter();
        let mut paths: Vec<_> = files.map(|entry| entry.unwrap().into_path()).collect();
        paths.retain(|path| {
            path.extension() == Some("o".as_ref()) || path.ends_with(Project::PROGRAM)
        });
        paths
    }

    pub fn remove_outputs(&self) {
        self.outputs().iter().for_each(|path| drop(fs::remove_file(path)));
    }

    /// The digest of the program if there is one, else of each object. Names start below the
    /// build folder, if there is one.
    pub fn digests(&self) -> BTreeMap<PathBuf, blake3::Hash> {
        let linked = self.project.link.is_some();
        let paths = if linked { vec![self.path(Project::PROGRAM)] } else { self.outputs() };
        assert!(linked || paths.len() >= self.project.sources.len(), "objects are missing");
        let digest = |path: PathBuf| {
            let name = path.strip_prefix(self.path("")).unwrap();
            let below = name.iter().skip(usize::from(name.iter().count() > 1)).collect();
            (below, blake3::hash(&fs::read(&path).unwrap()))
        };
        paths.into_iter().map(digest).collect()
    }

    /// Puts `text` after the first `anchor` in a file.
    pub fn insert(&self, file: &str, anchor: &str, text: &str) {
        let old = fs::read_to_string(self.path(file)).unwrap();
        assert!(old.contains(anchor), "{file} has no `{anchor}`");
        fs::write(self.path(file), old.replacen(anchor, &format!("{anchor}{text}"), 1)).unwrap();
    }
}

/// The path of `braid`, with `braid-ninja` beside it. They are copies, as an installer makes them:
/// the kernel is slower to map a file that a linker has just written.
pub fn braid() -> &'static str {
    static COPY: LazyLock<String> = LazyLock::new(|| {
        let built =
            std::env::var("BRAID_BENCH_BINARY").unwrap_or(env!("CARGO_BIN_EXE_braid").into());
        let copy = concat!(env!("CARGO_TARGET_TMPDIR"), "/braid").to_owned();
        fs::create_dir_all(env!("CARGO_TARGET_TMPDIR")).unwrap();
        for ending in ["", "-ninja"] {
            fs::copy(built.clone() + ending, copy.clone() + ending).expect("both programs exist");
        }
        copy
    });
    &COPY
}

/// A program that `tests/install` fetched.
pub fn tool(name: &str) -> String {
    checkout(".tools/bin").join(name).canonicalize().unwrap().display().to_string()
}

/// Runs a command that must succeed, and returns its stdout.
pub fn run(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap();
    let said =
        || String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{:?}: {}\n{}", command.get_program(), output.status, said());
    output.stdout
}
