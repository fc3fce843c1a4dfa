//! Braid's own settings, from flags, `BRAID_*` variables and `braid.toml`, in that order of rank.

use std::ffi::{OsStr, OsString};
use std::num::{NonZeroU16, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;

use crate::remote;

/// How a build is run. Only `share_headers` can change the result.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Settings {
    /// How many jobs run at once; by default, as many as this process has cores.
    pub jobs: Option<NonZeroUsize>,
    /// The compiler for a command that names none.
    pub cc: Option<OsString>,
    /// Whether results are looked up and stored.
    pub cache: bool,
    /// Where they are kept. Without one there is no cache.
    pub cache_dir: Option<PathBuf>,
    /// The size in bytes that the cache is kept under.
    pub cache_size: u64,
    /// Whether the cache is only read.
    pub cache_read_only: bool,
    /// Whether what is stored belongs to the group of the cache's folder, and not to the user alone.
    pub cache_shared: bool,
    /// Whether a compiler is started once and used for many jobs.
    pub warm: bool,
    /// Whether tools are watched for what they read. If not, the cache runs the preprocessor.
    pub observe: bool,
    /// When shortcuts are taken.
    pub rewrite: Rewriting,
    /// Whether a compile may be done with system headers that it includes anyway moved first.
    pub share_headers: bool,
    /// Whether each hit and each shortcut is checked against the plain job.
    pub verify: bool,
    /// Where to write the JSON report.
    pub report: Option<PathBuf>,
    /// Where to write the timeline.
    pub trace: Option<PathBuf>,
    /// Which of Braid's own log messages to print, such as `debug`.
    pub log: Option<String>,
    /// The server for a shared cache and remote execution, if there is one.
    pub remote: remote::Config,
}

/// When jobs are rewritten to do less work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Rewriting {
    /// Not at all.
    Never,
    /// Where it is safe and expected to pay.
    Auto,
    /// Wherever it is safe.
    Always,
}

fn usual_cache_dir() -> Option<PathBuf> {
    dirs::cache_dir().map(|folder| folder.join("braid"))
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            jobs: None,
            cc: None,
            cache: true,
            cache_dir: usual_cache_dir(),
            cache_size: 5_000_000_000,
            cache_read_only: false,
            cache_shared: false,
            warm: true,
            observe: true,
            rewrite: Rewriting::Auto,
            share_headers: false,
            verify: false,
            report: None,
            trace: None,
            log: None,
            remote: remote::Config::default(),
        }
    }
}

/// The settings that a checked-out project may choose: none runs a program, names a server, or
/// decides what is read, written or evicted outside the build.
const OPEN_TO_PROJECTS: [&str; 6] =
    ["rewrite", "jobs", "cache", "warm", "observe", "share_headers"];

/// Why a value was not taken.
#[derive(Clone, Debug, thiserror::Error)]
pub enum BadSetting {
    /// No setting has that name.
    #[error("there is no such setting")]
    Unknown,
    /// The value is not of the kind described.
    #[error("expected {0}")]
    Expected(&'static str),
    /// The value is not a server's address.
    #[error(transparent)]
    Address(#[from] remote::BadAddress),
}

impl Settings {
    /// Whether the user can be counting on a cache. One with no home and no setting is not.
    pub(crate) fn expects_cache(&self) -> bool {
        self.cache_dir != usual_cache_dir() || self.cache_dir.as_ref().is_some_and(|it| it.exists())
    }

    /// The settings in force in `cwd`, and a warning for each value that was ignored.
    pub fn load(cwd: &Path) -> (Self, Vec<String>) {
        let (mut settings, mut warnings) = (Self::default(), Vec::new());
        let user = dirs::config_dir().map(|folder| folder.join("braid/braid.toml"));
        let mut projects = cwd.ancestors().map(|folder| folder.join("braid.toml"));
        let project = projects.find(|file| file.is_file()).filter(|it| Some(it) != user.as_ref());
        for (file, trusted) in [(user, true), (project, false)] {
            let Some(file) = file else { continue };
            let problems = settings.read(&file, trusted).unwrap_or_else(|problem| vec![problem]);
            warnings.extend(problems.iter().map(|it| format!("{}: {it}", file.display())));
        }
        for (name, value) in std::env::vars_os().filter(|(_, value)| !value.is_empty()) {
            let Some(key) = name.to_str().and_then(|name| name.strip_prefix("BRAID_")) else {
                continue;
            };
            match settings.set(&key.to_lowercase(), &value, cwd) {
                Ok(()) | Err(BadSetting::Unknown) => {}
                Err(problem) => warnings.push(format!("BRAID_{key} is ignored: {problem}")),
            }
        }
        (settings, warnings)
    }

    /// Sets `key`, as `braid.toml` names it. A relative path starts from `base`.
    pub fn set(&mut self, key: &str, value: &OsStr, base: &Path) -> Result<(), BadSetting> {
        let text = value.to_str().unwrap_or_default();
        let switch = || match text.to_lowercase().as_str() {
            "1" | "true" | "on" | "yes" => Ok(true),
            "0" | "false" | "off" | "no" => Ok(false),
            _ => Err(BadSetting::Expected("true or false, or 1 or 0")),
        };
        let path = || match (Path::new(value).strip_prefix("~"), dirs::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => base.join(value),
        };
        match key {
            "jobs" => self.jobs = Some(parse(text, "a whole number above 0")?),
            "cc" => self.cc = Some(value.to_owned()),
            "cache" => self.cache = switch()?,
            "cache_dir" => self.cache_dir = Some(path()),
            "cache_size" => self.cache_size = parse::<ByteSize>(text, "a size, such as 20GB")?.0,
            "cache_read_only" => self.cache_read_only = switch()?,
            "cache_shared" => self.cache_shared = switch()?,
            "warm" => self.warm = switch()?,
            "observe" => self.observe = switch()?,
            "rewrite" => {
                self.rewrite = match text {
                    "never" => Rewriting::Never,
                    "auto" => Rewriting::Auto,
                    "always" => Rewriting::Always,
                    _ => return Err(BadSetting::Expected("never, auto or always")),
                }
            }
            "share_headers" => self.share_headers = switch()?,
            "verify" => self.verify = switch()?,
            "report" => self.report = Some(path()),
            "trace" => self.trace = Some(path()),
            "log" => self.log = Some(text.to_owned()),
            "remote" => self.remote.address = Some(text.parse()?),
            "remote_instance" => self.remote.instance = text.to_owned(),
            "remote_read_only" => self.remote.read_only = switch()?,
            "remote_exec" => self.remote.exec = switch()?,
            "remote_jobs" => self.remote.jobs = parse(text, "a whole number above 0")?,
            "remote_platform" => {
                self.remote.platform = text.parse().map_err(BadSetting::Expected)?
            }
            "remote_headers_file" => self.remote.headers_file = Some(path()),
            "remote_ca" => self.remote.ca = Some(path()),
            "remote_certificate" => self.remote.certificate = Some(path()),
            "remote_key" => self.remote.key = Some(path()),
            "remote_timeout" => {
                let seconds: NonZeroU16 = parse(text, "a whole number of seconds above 0")?;
                self.remote.timeout = Duration::from_secs(seconds.get().into());
            }
            _ => return Err(BadSetting::Unknown),
        }
        Ok(())
    }

    fn read(&mut self, file: &Path, trusted: bool) -> Result<Vec<String>, String> {
        let text = match std::fs::read_to_string(file) {
            // In a folder that cannot be entered, too, there is no file to speak of.
            Err(_) if file.symlink_metadata().is_err() => return Ok(Vec::new()),
            other => other.map_err(|error| error.to_string())?,
        };
        // The parser's own rendering quotes the line, which may hold a secret.
        let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
            let before = text.bytes().take(error.span().map_or(0, |span| span.start));
            let line = before.filter(|byte| *byte == b'\n').count() + 1;
            format!("line {line}: {}; the file is ignored", error.message())
        })?;
        let base = file.parent().unwrap_or(file);
        let apply = |(name, value): (String, toml::Value)| {
            let key = name.replace('-', "_");
            let value = match value {
                toml::Value::String(text) => text,
                toml::Value::Integer(number) => number.to_string(),
                toml::Value::Boolean(switch) => switch.to_string(),
                _ => {
                    return Some(format!(
                        "`{name}` is ignored: expected text, a number or a switch"
                    ));
                }
            };
            let allowed = trusted || OPEN_TO_PROJECTS.contains(&key.as_str());
            let mut discarded = Self::default();
            let target = if allowed { &mut *self } else { &mut discarded };
            match target.set(&key, value.as_ref(), base) {
                Ok(()) if allowed => None,
                Ok(()) => Some(format!("`{name}` is ignored: a project's file cannot set it")),
                Err(problem) => Some(format!("`{name}` is ignored: {problem}")),
            }
        };
        Ok(table.into_iter().filter_map(apply).collect())
    }
}

fn parse<T: std::str::FromStr>(text: &str, expected: &'static str) -> Result<T, BadSetting> {
    text.parse().map_err(|_| BadSetting::Expected(expected))
}
