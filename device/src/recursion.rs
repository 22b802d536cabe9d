//! The limit on recursion in device code, which keeps a stack from overflowing.
//!
//! On the host, the macros put a [`Call`] in each function that may be recursive. For a GPU, the checks are added to the PTX.

/// How many calls of recursive functions can be under way in one op.
pub const MOST_DEPTH: u32 = 128;

#[cfg(not(target_arch = "nvptx64"))]
pub use on_host::{Call, swap_calls_left};

#[cfg(not(target_arch = "nvptx64"))]
mod on_host {
    use core::cell::Cell;

    std::thread_local! {
        /// Outside a job there is no limit.
        static CALLS_LEFT: Cell<u32> = const { Cell::new(u32::MAX) };
    }

    /// Sets how many more calls this thread may nest, and returns the number that it had.
    pub fn swap_calls_left(calls: u32) -> u32 {
        CALLS_LEFT.replace(calls)
    }

    /// Counts a call for as long as it lives.
    #[derive(Debug)]
    pub struct Call(u32);

    impl Call {
        /// Panics if the limit has been reached.
        #[inline]
        #[track_caller]
        pub fn enter() -> Self {
            let left = CALLS_LEFT.get();
            assert!(
                left > 0,
                "recursion in device code is more than {} calls deep",
                super::MOST_DEPTH
            );
            CALLS_LEFT.set(left - 1);
            Self(left)
        }
    }

    impl Drop for Call {
        #[inline]
        fn drop(&mut self) {
            CALLS_LEFT.set(self.0);
        }
    }
}
