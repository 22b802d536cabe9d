//! The loads and stores of the library's scans, for users' kernels.

use super::sequence::Anywhere;
use super::{Sequence, Shared, Slot, require_any_bits, thread};
use crate::plumbing::value::DeviceValue;
use crate::shared;
use crate::tile::{self, stage_bytes};
use crate::tuning::LANES;
use crate::unroll::array;
use core::marker::PhantomData;

/// Shared memory through which each thread gets `N` neighbouring items, while memory is read and written in
/// whole lines. `N` is a power of two up to 32.
///
/// The block must be one row of whole warps. All of its threads call each method together, with the same `start`.
#[derive(Debug)]
pub struct Stage<T, const N: usize>(PhantomData<Slot<T>>);
describe!(user::Stage<T; const N: usize> as "<$0, $1>");

// SAFETY: a `Stage` is only an address, and its methods use the reserved bytes after it for items that any bits
// are.
unsafe impl<T: DeviceValue, const N: usize> Shared for Stage<T, N> {
    const ALIGNMENT: usize = 128;
    const NEEDS_WHOLE_WARPS: bool = true;

    #[inline(always)]
    fn bytes(threads: usize) -> usize {
        const {
            assert!(
                N.is_power_of_two() && N <= 32,
                "a stage gives each thread 1, 2, 4, 8, 16 or 32 items"
            )
        };
        threads / LANES * stage_bytes::<T>(N)
    }

    #[inline(always)]
    fn at(address: *mut u8, _: usize) -> *const Self {
        require_any_bits::<T>();
        address.cast()
    }
}

impl<T: DeviceValue, const N: usize> Stage<T, N> {
    /// This warp's memory, and the index of its first item.
    #[inline(always)]
    fn own(&self, start: usize) -> (tile::Stage, usize) {
        let (warp, offset) = (
            thread::thread_idx().x / LANES,
            core::ptr::from_ref(self).addr() - shared::dynamic::<u8>().addr(),
        );
        (
            tile::Stage(shared::address((offset + warp * stage_bytes::<T>(N)) as u32)),
            start.saturating_add(warp * LANES * N),
        )
    }

    /// Gives thread `t` the items from `start + t * N`. Those past the end are `fill`.
    #[inline(always)]
    pub fn load(&self, input: impl Sequence<Item = T>, start: usize, fill: T) -> [T; N] {
        let ((stage, first), len) = (self.own(start), input.len());
        if first >= len {
            return [fill; N];
        }
        // SAFETY: the input has those items, and each warp has its room.
        let items: [T; N] = unsafe { stage.load(&input.raw(), first, 0..len) };
        let left = (len - first).saturating_sub(crate::warp::lane_id() * N).min(N) as u32;
        array!(|k| if (k as u32) < left { items[k] } else { fill })
    }

    /// Writes thread `t`'s items to the slots from `start + t * N`, as far as there are any.
    #[inline(always)]
    pub fn store(&self, items: [T; N], output: &[Slot<T>], start: usize) {
        let (stage, first) = self.own(start);
        if first < output.len() {
            // SAFETY: only the output's slots are written, which are cells.
            unsafe {
                stage.store(
                    items,
                    &Anywhere(output.as_ptr().cast::<T>().cast_mut()),
                    first,
                    output.len(),
                )
            }
        }
    }
}
