//! Where the job that a thread is starting was run, which its faults are reported with.

use crate::error::Error;
use crate::util::lock;
use rustc_hash::FxHashMap;
use std::cell::Cell;
use std::panic::Location;
use std::sync::{LazyLock, Mutex};

/// The call of a job's `run`, if there is one.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Site(Option<&'static Location<'static>>);

thread_local! {
    static CURRENT: Cell<Site> = const { Cell::new(Site(None)) };
}

/// The sites that kernels have been told of, and the number of each by its address. Numbers count from 1.
#[derive(Default)]
struct Numbered {
    sites: Vec<Site>,
    numbers: FxHashMap<usize, u32>,
}

static NUMBERED: LazyLock<Mutex<Numbered>> = LazyLock::new(Mutex::default);

/// Keeps a site current until it is dropped.
pub(crate) struct Entered(Site);

impl Drop for Entered {
    #[inline]
    fn drop(&mut self) {
        CURRENT.set(self.0);
    }
}

impl Site {
    /// Makes the caller the current site, unless it is one job's step that runs another.
    #[inline]
    #[track_caller]
    pub(crate) fn enter() -> Entered {
        let outer = CURRENT.get();
        CURRENT.set(Self(outer.0.or(Some(Location::caller()))));
        Entered(outer)
    }

    pub(crate) fn current() -> Self {
        CURRENT.get()
    }

    /// A number that a kernel can carry.
    pub(crate) fn number(self) -> u32 {
        let Some(at) = self.0 else { return 0 };
        let Numbered { sites, numbers } = &mut *lock(&NUMBERED);
        *numbers.entry(std::ptr::from_ref(at).addr()).or_insert_with(|| {
            sites.push(self);
            sites.len() as u32
        })
    }

    pub(crate) fn with_number(number: u32) -> Self {
        lock(&NUMBERED).sites.get((number as usize).wrapping_sub(1)).copied().unwrap_or_default()
    }

    /// Gives an error this location, if it has a place for one that is empty.
    pub(crate) fn locate(self, mut error: Error) -> Error {
        if let Error::BadIndex { location: location @ None, .. } = &mut error {
            *location =
                self.0.map(|at| warpiter_compile::Location::new(at.file(), at.line(), at.column()));
        }
        error
    }
}
