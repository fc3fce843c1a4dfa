//! Named resources and what is in use of each. It knows nothing of tasks.

use std::cell::LazyCell;

/// One of a graph's resources.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Resource(usize);

/// What a task holds of a resource while it runs. A resource that nobody holds admits any claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    /// One unit.
    One(Resource),
    /// One unit, which the task keeps while it is repeated. It is for queues whose waves are of one.
    Kept(Resource),
    /// As many units as the task's [`Demand::size`](crate::Demand::size).
    Size(Resource),
    /// All of it.
    All(Resource),
}

/// The right to run one more task. It is dropped to return it.
pub type Token = Box<dyn Send>;

/// A jobserver. One running task needs no token, and each further one holds one.
pub trait Tokens {
    /// Asks for one token without waiting for it. `deliver` may be called at once, later from any
    /// thread, or never. A run has at most one request open.
    fn request(&self, deliver: Box<dyn FnOnce(Token) + Send>);
}

/// Asking the system costs time, so it waits until two tasks want a resource at once.
type Lazy<T> = LazyCell<T, Box<dyn FnOnce() -> T>>;

enum Capacity {
    Fixed(Lazy<u64>),
    Varying(Box<dyn Fn() -> u64>),
    Borrowed(Lazy<Option<Box<dyn Tokens>>>, Vec<Token>),
}

struct Supply {
    name: String,
    capacity: Capacity,
    in_use: u64,
    holders: usize,
}

/// The resources of a graph.
#[derive(Default)]
pub struct Resources(Vec<Supply>);

impl Claim {
    fn amount(self, size: u64) -> (Resource, u64) {
        match self {
            Self::One(resource) | Self::Kept(resource) => (resource, 1),
            Self::Size(resource) => (resource, size),
            Self::All(resource) => (resource, u64::MAX),
        }
    }
}

impl Resources {
    /// The resource called `name`. If it is new, it has as many units as `capacity` says.
    pub fn named(&mut self, name: &str, capacity: impl FnOnce() -> u64 + 'static) -> Resource {
        self.find_or_add(name, Capacity::Fixed(LazyCell::new(Box::new(capacity))))
    }

    /// A resource whose capacity is asked for anew whenever a task might start.
    pub fn varying(&mut self, name: &str, capacity: impl Fn() -> u64 + 'static) -> Resource {
        self.find_or_add(name, Capacity::Varying(Box::new(capacity)))
    }

    /// A resource whose units are a jobserver's tokens. Without a jobserver it has no limit.
    pub fn borrowed(
        &mut self,
        name: &str,
        source: impl FnOnce() -> Option<Box<dyn Tokens>> + 'static,
    ) -> Resource {
        self.find_or_add(name, Capacity::Borrowed(LazyCell::new(Box::new(source)), Vec::new()))
    }

    fn find_or_add(&mut self, name: &str, capacity: Capacity) -> Resource {
        Resource(self.0.iter().position(|supply| supply.name == name).unwrap_or_else(|| {
            self.0.push(Supply { name: name.to_owned(), capacity, in_use: 0, holders: 0 });
            self.0.len() - 1
        }))
    }

    /// The first of `claims` that does not fit.
    pub(crate) fn shortage(&self, claims: &[Claim], size: u64) -> Option<Claim> {
        claims.iter().copied().find(|claim| {
            let (resource, amount) = claim.amount(size);
            let Supply { capacity, in_use, holders, .. } = &self.0[resource.0];
            let capacity = || match capacity {
                Capacity::Fixed(units) => **units,
                Capacity::Varying(units) => units(),
                Capacity::Borrowed(source, _) if source.is_none() => u64::MAX,
                Capacity::Borrowed(_, held) => held.len() as u64 + 1,
            };
            *holders > 0 && in_use.checked_add(amount).is_none_or(|total| total > capacity())
        })
    }

    /// How many tasks with these claims the fixed resources admit, if that is not a great many.
    pub(crate) fn most_at_once(&self, claims: &[Claim]) -> usize {
        let units = claims.iter().filter_map(|claim| {
            match (claim, &self.0[claim.amount(0).0.0].capacity) {
                (Claim::One(_), Capacity::Fixed(units)) => Some(**units),
                _ => None,
            }
        });
        units.fold(1024, u64::min).max(1) as usize
    }

    pub(crate) fn acquire(&mut self, claims: &[Claim], size: u64) {
        for (resource, amount) in claims.iter().map(|claim| claim.amount(size)) {
            self.0[resource.0].in_use += amount;
            self.0[resource.0].holders += 1;
        }
    }

    pub(crate) fn release(&mut self, claims: impl Iterator<Item = Claim>, size: u64) {
        for (resource, amount) in claims.map(|claim| claim.amount(size)) {
            self.0[resource.0].in_use -= amount;
            self.0[resource.0].holders -= 1;
        }
    }

    /// The jobserver that can lend what `claim` lacks.
    pub(crate) fn lender(&self, claim: Claim) -> Option<(Resource, &dyn Tokens)> {
        let (resource, _) = claim.amount(0);
        match &self.0[resource.0].capacity {
            Capacity::Borrowed(source, _) => Some((resource, source.as_deref()?)),
            _ => None,
        }
    }

    pub(crate) fn hold(&mut self, resource: Resource, token: Token) {
        if let Capacity::Borrowed(_, held) = &mut self.0[resource.0].capacity {
            held.push(token);
        }
    }

    pub(crate) fn return_spare_tokens(&mut self) {
        for Supply { capacity, in_use, .. } in &mut self.0 {
            if let Capacity::Borrowed(_, held) = capacity {
                held.truncate(in_use.saturating_sub(1) as usize);
            }
        }
    }
}
