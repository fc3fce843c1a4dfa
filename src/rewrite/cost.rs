//! Which of the possible precompiled headers pay for themselves, and who uses each.

use std::collections::BinaryHeap;
use std::time::Duration;

/// Fewer files than this never repay a header that they share.
pub(crate) const FEWEST_FILES: usize = 3;
/// A kept header that takes this long to parse repays being looked up and restored each time.
pub(super) const WORTH_KEEPING: Duration = Duration::from_millis(30);
/// A C source of fewer bytes compiles so quickly that a second process is a noticeable part of it.
pub(super) const QUICK_C_SOURCE: usize = 16 << 10;

/// A possible precompiled header.
pub(super) struct Offer {
    /// How long its headers take to parse.
    pub parse: Duration,
    /// The files that could use it.
    pub files: Vec<usize>,
}

/// What a user saves: the parse, less the templates still to instantiate and the loading.
pub(super) fn saving(parse: Duration) -> Duration {
    (parse * 3 / 4).saturating_sub(Duration::from_millis(2))
}

/// What making it costs: a run of the preprocessor, the parse, and writing and storing the result.
pub(super) fn price(parse: Duration) -> Duration {
    parse * 7 / 4 + Duration::from_millis(15)
}

/// The offers to take, each with the files that use it. Offers are taken greedily by what they
/// gain over those already taken. With `eager`, they are taken whatever they cost.
pub(super) fn choose(offers: &[Offer], files: usize, eager: bool) -> Vec<(usize, Vec<usize>)> {
    let worth = |offer: &Offer| if eager { Duration::from_secs(1) } else { saving(offer.parse) };
    let mut taken: Vec<Option<usize>> = vec![None; files];
    let saved = |taken: Option<usize>| taken.map_or(Duration::ZERO, |it| worth(&offers[it]));
    let gain = |offer: &Offer, taken: &[Option<usize>]| {
        let more = offer.files.iter().map(|file| worth(offer).saturating_sub(saved(taken[*file])));
        more.sum::<Duration>().saturating_sub(if eager {
            Duration::ZERO
        } else {
            price(offer.parse)
        })
    };
    // A gain only falls as offers are taken, so one that still leads once updated is the best.
    let gains = offers.iter().enumerate().map(|(index, offer)| (gain(offer, &taken), index));
    let mut queue: BinaryHeap<_> = gains.collect();
    while let Some((hoped, index)) = queue.pop().filter(|(hoped, _)| !hoped.is_zero()) {
        let offer = &offers[index];
        match gain(offer, &taken) {
            now if now < hoped => queue.push((now, index)),
            _ => offer.files.iter().for_each(|file| {
                if worth(offer) > saved(taken[*file]) {
                    taken[*file] = Some(index);
                }
            }),
        }
    }
    let users = |(index, offer): (usize, &Offer)| {
        let users = offer.files.iter().copied().filter(|file| taken[*file] == Some(index));
        let users: Vec<_> = users.collect();
        // Better offers may since have drawn its users away.
        let pays = eager || worth(offer) * users.len() as u32 > price(offer.parse);
        (pays && !users.is_empty()).then_some((index, users))
    };
    offers.iter().enumerate().filter_map(users).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offer(milliseconds: u64, files: std::ops::Range<usize>) -> Offer {
        Offer { parse: Duration::from_millis(milliseconds), files: files.collect() }
    }

    #[test]
    fn light_headers_and_small_groups_do_not_pay() {
        assert!(
            choose(&[offer(2, 0..500), offer(900, 0..FEWEST_FILES - 1)], 500, false).is_empty()
        );
    }

    #[test]
    fn a_longer_opening_is_taken_only_for_what_it_adds() {
        let offers = [offer(100, 0..20), offer(101, 0..10), offer(400, 14..20)];
        let expected = [(0, (0..14).collect()), (2, (14..20).collect())];
        assert_eq!(choose(&offers, 20, false), expected);
    }
}
