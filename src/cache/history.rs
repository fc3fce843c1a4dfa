//! What is remembered of a job's last run, to estimate the next one and to say why it is needed.

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use super::NotStored;
use super::digest::Digest;
use super::key::{self, Key};
use crate::model::job::Job;
use crate::model::outcome::Cost;
use crate::model::paths::{as_path, bytes_of, shown};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct History {
    pub cost: Cost,
    /// The stored format has a number here, which means nothing.
    reserved: u32,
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
            reserved: 0,
            key: key.map(|key| key.digest),
            not_stored: not_stored.map(NotStored::to_string),
            words: key::words(job),
            inputs: key.map(|key| inputs(job, key)).unwrap_or_default(),
        }
    }

    /// How the command line differs from last time.
    pub fn changed_words(&self, job: &Job) -> Option<String> {
        let words = key::words(job);
        let (gone, new) = (surplus(&self.words, &words), surplus(&words, &self.words));
        match (gone.is_empty(), new.is_empty()) {
            _ if words == self.words => None,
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
        let mut changed = now.iter().zip(&self.inputs).filter(|(now, then)| now.1 != then.1);
        let first = shown(as_path(&changed.next()?.0.0));
        Some(match changed.count() {
            0 => format!("{first} changed"),
            more => format!("{first} and {more} more changed"),
        })
    }
}
