//! What is remembered of a job's last run, to estimate the next one and to say why it is needed.

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use super::NotStored;
use super::digest::{Digest, Fields};
use super::key::{self, Key};
use crate::model::job::Job;
use crate::model::outcome::Cost;
use crate::model::paths::{as_path, bytes_of, shown};

/// The words are a digest of the tool's, and then the user's.
const AS_TYPED: u32 = u32::MAX;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct History {
    pub cost: Cost,
    /// [`AS_TYPED`], or any other number if `words` are just the tool's.
    form: u32,
    /// The key that it had, if it had one.
    pub key: Option<Digest>,
    pub not_stored: Option<String>,
    words: Vec<BString>,
    inputs: Vec<(BString, Digest)>,
}

fn inputs(job: &Job, key: &Key) -> Vec<(BString, Digest)> {
    let name = |input: &crate::model::job::File| match input.name().file_name() {
        Some(name) if input.is_temp() => bytes_of(name).into(),
        _ => bytes_of(input.name()).into(),
    };
    job.inputs.iter().map(name).zip(key.inputs.iter().copied()).collect()
}

fn digest(words: &[BString]) -> BString {
    Fields::new("words").value(&words).digest().0[..16].into()
}

/// The words in the form [`AS_TYPED`].
fn words(job: &Job) -> Vec<BString> {
    let own = key::words(job);
    let typed = job.typed.iter().map(|flag| bytes_of(flag).into()).collect();
    [vec![digest(&own)], if job.typed.is_empty() { own } else { typed }].concat()
}

/// At most a few words, for a message.
fn some_of(words: &[&BString]) -> String {
    const SHOWN: usize = 6;
    let text = bstr::join(" ", words.iter().take(SHOWN)).to_str_lossy().into_owned();
    if words.len() > SHOWN { text + " ..." } else { text }
}

/// The words of `these` that are left when each of `those` has cancelled one.
fn surplus<'a>(these: &'a [BString], those: &[BString]) -> Vec<&'a BString> {
    let mut counts = foldhash::HashMap::<&BString, isize>::default();
    those.iter().for_each(|word| *counts.entry(word).or_default() += 1);
    let mut is_left = |word| {
        let count = counts.entry(word).or_default();
        *count -= 1;
        *count < 0
    };
    these.iter().filter(|word| is_left(*word)).collect()
}

impl History {
    pub fn new(job: &Job, key: Option<&Key>, cost: Cost, not_stored: Option<&NotStored>) -> Self {
        Self {
            cost,
            form: AS_TYPED,
            key: key.map(|key| key.digest),
            not_stored: not_stored.map(NotStored::to_string),
            words: words(job),
            inputs: key.map(|key| inputs(job, key)).unwrap_or_default(),
        }
    }

    /// How the command line differs from last time.
    pub fn changed_words(&self, job: &Job) -> Option<String> {
        let words = words(job);
        let (now, flags) = words.split_first()?;
        let old = match self.words.split_first().filter(|_| self.form == AS_TYPED) {
            Some((then, old)) => (then != now).then_some(old)?,
            None => return (digest(&self.words) != *now).then(|| "its flags changed".to_owned()),
        };
        let (gone, new) = (surplus(old, flags), surplus(flags, old));
        match (gone.is_empty(), new.is_empty()) {
            _ if flags == old => Some("the compiler adds other options to its flags".to_owned()),
            (true, true) => Some("the flags are in another order".to_owned()),
            (true, false) => Some(format!("{} was added", some_of(&new))),
            (false, true) => Some(format!("{} was removed", some_of(&gone))),
            (false, false) => Some(format!("{} became {}", some_of(&gone), some_of(&new))),
        }
    }

    /// How the declared inputs differ from last time.
    pub fn changed_inputs(&self, job: &Job, key: &Key) -> Option<String> {
        let now = inputs(job, key);
        if now.len() != self.inputs.len() {
            return Some(format!("it has {} inputs, not {}", now.len(), self.inputs.len()));
        }
        let is_changed = |at: &usize| now[*at].1 != self.inputs[*at].1;
        let changed: Vec<_> = (0..now.len()).filter(is_changed).collect();
        // Users do not know a temporary by its name.
        let named = changed.iter().find(|at| !job.inputs[**at].is_temp());
        Some(match (named.map(|at| shown(as_path(&now[*at].0))), changed.len()) {
            (_, 0) => return None,
            (None, _) if !job.cache.is_join => "its source gives other code".to_owned(),
            (None, 1) => "the code of a source changed".to_owned(),
            (None, count) => format!("the code of {count} sources changed"),
            (Some(first), 1) => format!("{first} changed"),
            (Some(first), count) => format!("{first} and {} more changed", count - 1),
        })
    }
}
