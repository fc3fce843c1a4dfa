//! What a failing server costs: one warning, then no more calls. Both are remembered in files,
//! because under make every source file is compiled by a new process.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::watch;
use tonic::Code;

use crate::remote::{Address, Config};

/// How long other processes leave alone a service that wasted this one's time.
const REST: Duration = Duration::from_secs(60);
/// A fault that recurs within this time is the same trouble, and is not reported again.
const SAME_TROUBLE: Duration = Duration::from_secs(120);

/// What can be given up on separately. Without `Cache`, the other two are gone as well.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::remote) enum Service {
    Cache,
    Uploads,
    Workers,
}

impl Service {
    const ALL: [Self; 3] = [Self::Cache, Self::Uploads, Self::Workers];

    fn bit(self) -> u8 {
        1 << self as u8
    }

    fn is_among(self, lost: u8) -> bool {
        lost & (self.bit() | Self::Cache.bit()) != 0
    }
}

/// Why the server was of no use.
#[derive(Clone, Debug, thiserror::Error)]
pub(in crate::remote) enum Fault {
    /// The settings, or what the server supports. Found at once, so worth trying again.
    #[error("{0}")]
    Setup(String),
    /// No connection. Also found at once.
    #[error("cannot connect: {0}")]
    Unreachable(String),
    #[error("no answer in time")]
    Silent,
    #[error("{code:?}: {text}")]
    Status {
        code: Code,
        text: String,
        /// How long the server asked to be left alone.
        pause: Duration,
    },
    /// One result is unusable; others may be fine.
    #[error("{0}")]
    Damaged(&'static str),
    #[error("{0}")]
    Worker(String),
    /// The service was given up on earlier, and the user has been told.
    #[error("given up on")]
    Abandoned,
}

impl Fault {
    /// Whether the same call may work a moment later.
    pub(super) fn is_transient(&self) -> bool {
        use Code::*;
        // The last three are how a broken connection shows.
        [Unavailable, ResourceExhausted, Aborted, DeadlineExceeded, Internal, Unknown, Cancelled]
            .into_iter()
            .any(|code| self.is(code))
    }

    /// Whether it is how some server refuses a message that is too large.
    pub(super) fn may_be_size(&self) -> bool {
        let codes = [Code::ResourceExhausted, Code::InvalidArgument, Code::OutOfRange];
        codes.into_iter().any(|code| self.is(code))
    }

    pub(super) fn is(&self, wanted: Code) -> bool {
        matches!(self, Self::Status { code, .. } if *code == wanted)
    }

    fn wastes_time(&self) -> bool {
        self.is_transient() || matches!(self, Self::Silent | Self::Worker(_))
    }

    /// Faults of one kind share a warning.
    fn kind(&self) -> String {
        match self {
            Self::Setup(text) => format!("setup-{:.8}", blake3::hash(text.as_bytes()).to_hex()),
            Self::Status { code, .. } if !self.is_transient() => format!("{code:?}"),
            Self::Damaged(_) => "damaged".into(),
            Self::Worker(_) => "worker".into(),
            _ => "down".into(),
        }
    }
}

pub(in crate::remote) struct Health {
    server: String,
    /// Extensions are added to it to name the files that remember.
    stem: PathBuf,
    lost: watch::Sender<u8>,
    warned: Mutex<bool>,
}

impl Health {
    pub(in crate::remote) fn recall(address: &Address, config: &Config, folder: &Path) -> Self {
        // Changed settings deserve a new try. They hold no secret.
        let name = blake3::hash(format!("{config:?}").as_bytes()).to_hex();
        let health = Self {
            server: address.to_string(),
            stem: folder.join(&name[..16]),
            lost: watch::Sender::new(0),
            warned: Mutex::new(false),
        };
        for service in Service::ALL {
            if fs::metadata(health.rest_file(service)).is_ok_and(|file| is_within(&file, REST)) {
                health.abandon(service);
            }
        }
        health
    }

    pub(in crate::remote) fn has(&self, service: Service) -> bool {
        !service.is_among(*self.lost.borrow())
    }

    /// Ends when `service` is given up on.
    pub(super) async fn loss_of(&self, service: Service) {
        let _ = self.lost.subscribe().wait_for(|lost| service.is_among(*lost)).await;
    }

    /// Gives up on `service` without a word, and ends its calls.
    pub(in crate::remote) fn abandon(&self, service: Service) {
        self.lost.send_modify(|lost| *lost |= service.bit());
    }

    /// Tells the user, once, and gives up on `service` unless the fault concerns one result only.
    pub(in crate::remote) fn report(&self, service: Service, fault: &Fault) {
        let mut warned = self.warned.lock().unwrap_or_else(PoisonError::into_inner);
        if matches!(fault, Fault::Abandoned) || !self.has(service) {
            return;
        }
        tracing::debug!(?service, %fault, "remote fault");
        if fault.wastes_time() {
            let _ = touch(&self.rest_file(service));
        }
        if !std::mem::replace(&mut *warned, true)
            && !touch(&self.stem.with_extension(fault.kind())).unwrap_or(false)
        {
            let effect = match service {
                Service::Cache | Service::Workers => "building locally",
                Service::Uploads => "results are not uploaded",
            };
            let line = format!("braid: warning: {}: {fault}; {effect}\n", self.server);
            let _ = io::stderr().write_all(line.as_bytes());
        }
        // Last, since the build may end as soon as it hears of this.
        if !matches!(fault, Fault::Damaged(_)) {
            self.abandon(service);
        }
    }

    fn rest_file(&self, service: Service) -> PathBuf {
        self.stem.with_extension(format!("without-{service:?}"))
    }
}

fn is_within(file: &fs::Metadata, span: Duration) -> bool {
    let age = file.modified().ok().and_then(|time| time.elapsed().ok());
    file.len() > 0 && age.is_some_and(|age| age < span)
}

/// Renews a file, and says whether that was also done lately. Of racing processes, one hears no.
fn touch(path: &Path) -> io::Result<bool> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let mut file = File::options().write(true).create(true).truncate(false).open(path)?;
    file.lock()?;
    let lately = is_within(&file.metadata()?, SAME_TROUBLE);
    file.write_all(b"1")?;
    Ok(lately)
}
