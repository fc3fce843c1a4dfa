//! Shares the jobs that the scheduler has started between this machine's cores and the workers.

use std::sync::{Condvar, Mutex, PoisonError};

/// What a job is busy with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Here,
    /// Being preprocessed to find its inputs. That has lanes of its own, or the workers would
    /// stand idle behind long local compiles.
    Scan,
    Worker,
}

#[derive(Default)]
pub(super) struct Lanes {
    busy: Mutex<[usize; 3]>,
    freed: Condvar,
}

/// The right to occupy one place until it is dropped.
pub(crate) struct Lane<'a> {
    lanes: &'a Lanes,
    pub(super) place: Place,
}

impl Lanes {
    /// Waits until `choose`, which is told how busy each place is, names one.
    pub fn enter(&self, choose: impl Fn(&dyn Fn(Place) -> usize) -> Option<Place>) -> Lane<'_> {
        let mut busy = self.busy.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            if let Some(place) = choose(&|place| busy[place as usize]) {
                busy[place as usize] += 1;
                return Lane { lanes: self, place };
            }
            busy = self.freed.wait(busy).unwrap_or_else(PoisonError::into_inner);
        }
    }

    pub fn enter_within(&self, place: Place, limit: usize) -> Lane<'_> {
        self.enter(|busy| (busy(place) < limit).then_some(place))
    }
}

impl Drop for Lane<'_> {
    fn drop(&mut self) {
        self.lanes.busy.lock().unwrap_or_else(PoisonError::into_inner)[self.place as usize] -= 1;
        self.lanes.freed.notify_all();
    }
}
