//! Checks a loop's promise that its iterations do not depend on each other.
//!
//! Only memory that others can see counts, since front ends keep even the counter in a variable.

use super::access::Direction;
use rustc_hash::FxHashMap;

// These bound an invocation's time and memory. Past them a dependency can be missed, but none is made up.
const MAX_LOOPS: usize = 4;
const MAX_ADDRESSES: usize = 1024;

/// A loop with `DependencyInfinite` or `DependencyLength`.
#[derive(Clone, Copy)]
pub(super) struct Independent {
    pub function: u32,
    pub header: u32,
    /// Iterations that are closer than this may not depend on each other.
    pub distance: u64,
}

/// The latest iterations that touched an address.
#[derive(Default)]
struct Touches {
    store: Option<u64>,
    load: Option<u64>,
    /// The latest before `load`.
    earlier_load: Option<u64>,
}

struct Running {
    promise: Independent,
    iteration: u64,
    touched: FxHashMap<u64, Touches>,
}

impl Running {
    fn conflicts(&mut self, direction: Direction, address: u64) -> bool {
        if self.touched.len() == MAX_ADDRESSES && !self.touched.contains_key(&address) {
            self.touched.clear();
        }
        let (now, touches) = (self.iteration, self.touched.entry(address).or_default());
        let is_near = |then: Option<u64>| then.is_some_and(|then| (1..self.promise.distance).contains(&(now - then)));
        match direction {
            Direction::Load => {
                if touches.load != Some(now) {
                    touches.earlier_load = touches.load.replace(now);
                }
                is_near(touches.store)
            }
            Direction::Store => {
                [touches.store.replace(now), touches.load, touches.earlier_load].into_iter().any(is_near)
            }
        }
    }
}

/// The independent loops that an invocation is in.
#[derive(Default)]
pub(super) struct Dependences(Vec<Running>);

impl Dependences {
    #[inline(always)]
    pub fn is_watching(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn begin_iteration(&mut self, promise: Independent) {
        if let Some(running) = self.0.iter_mut().find(|it| it.promise.header == promise.header) {
            running.iteration += 1;
        } else if self.0.len() < MAX_LOOPS {
            self.0.push(Running { promise, iteration: 0, touched: FxHashMap::default() });
        }
    }

    pub fn leave_loop(&mut self, header: u32) {
        self.0.retain(|it| it.promise.header != header);
    }

    pub fn leave_function(&mut self, function: u32) {
        self.0.retain(|it| it.promise.function != function);
    }

    /// Records an access to a scalar, and tells whether it breaks a promise.
    pub fn conflicts(&mut self, direction: Direction, address: u64) -> bool {
        self.0.iter_mut().fold(false, |found, running| running.conflicts(direction, address) | found)
    }
}
