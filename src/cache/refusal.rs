//! Why a result is not stored.

use crate::process::Unobserved;

/// Why a job that succeeded was not stored.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotStored {
    /// It formatted the date or the time.
    #[error("uses __TIME__, __DATE__ or __TIMESTAMP__")]
    Clock,
    /// Its inputs could not all be seen.
    #[error(transparent)]
    Unobserved(#[from] Unobserved),
    /// It needs observation, because of this flag or feature, and there was none.
    #[error("{0} cannot be cached without observation")]
    NeedsObservation(String),
    /// This file is both an input and an output.
    #[error("updates {0} in place")]
    InPlace(String),
    /// This input is missing, or is a device or a pipe.
    #[error("{0} is not a readable file")]
    Unreadable(String),
    /// This output is a device, a pipe or a link.
    #[error("writes to {0}, which is not a plain file")]
    OddOutput(String),
    /// The command names this output, but the tool left it as it was.
    #[error("does not write {0}")]
    Unwritten(String),
    /// This input changed under the job, or so shortly before it that its timestamp cannot tell.
    #[error("{0} changed while the job ran")]
    Changed(String),
    /// The rules for its tool refuse it, in these words.
    #[error("{0}")]
    Refused(String),
    /// The result does not fit.
    #[error("the result is too large for the cache")]
    TooLarge,
    /// The cache is full, read-only or broken.
    #[error("the cache cannot be written: {0}")]
    Unwritable(std::io::ErrorKind),
    /// The cache is only to be read.
    #[error("the setting `cache_read_only` is on")]
    ReadOnly,
}

impl NotStored {
    /// The reason without the name of any file, for counting.
    pub(crate) fn kind(&self) -> String {
        match self {
            Self::InPlace(_) => "updates a file in place".to_owned(),
            Self::Unreadable(_) => "an input is not a readable file".to_owned(),
            Self::OddOutput(_) => "an output is not a plain file".to_owned(),
            Self::Unwritten(_) => "leaves an output unwritten".to_owned(),
            Self::Changed(_) => "a file changed while the job ran".to_owned(),
            other => other.to_string(),
        }
    }
}

impl From<std::io::Error> for NotStored {
    fn from(error: std::io::Error) -> Self {
        Self::Unwritable(error.kind())
    }
}
