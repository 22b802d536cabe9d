//! Stackful coroutines: corosensei's on the hosts that it supports, and threads that take turns on the others.

core::cfg_select! {
    any(target_arch = "x86_64", all(target_arch = "aarch64", not(windows))) => {
        pub(super) use corosensei::stack::DefaultStack;
        pub(super) use corosensei::{Coroutine, CoroutineResult, Yielder};
        #[cfg(test)]
        mod threads;
    }
    _ => {
        mod threads;
        pub(super) use threads::{Coroutine, CoroutineResult, DefaultStack, Yielder};
    }
}
