//! Sorts rows that fit in a block, or takes the first `k` of each, in one read of memory.

use super::OrdinalOf;
use super::network::{self, Network};
use crate::group::read;
use crate::index::SmallDivisor;
use crate::iter::{OutputOf, RawInput};
use crate::key::{Ordinal, Placed, SortKey};
use crate::op::RawOp;
use crate::tile::{Grid, Kernel};
use crate::tuning::THREADS;
use crate::unroll::{each, instance};
use crate::{arch, shared, thread};
use core::mem::MaybeUninit;

/// The kernel. Each row has a power of two of a network's places. The output gets each item with its position in its row.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct SortRows<I, K, O> {
    /// The number of rows.
    pub rows: usize,
    /// The items in a row, from 1 to [`Self::MOST`].
    pub len: u32,
    /// The slots for each row, from 1 to `len`.
    pub k: SmallDivisor,
    /// Whether the greatest keys come first.
    pub is_descending: bool,
    /// The items.
    pub input: I,
    /// Takes the key from an item.
    pub key: K,
    /// The output.
    pub output: O,
}
describe!(kernel::sort::SortRows<I, K, O> as "<$0, $1, $2>");

type Entry<K, T> = <OrdinalOf<K, T> as Ordinal>::Short;

impl<T: Copy, I: RawInput<Item = T>, K: RawOp<(T,), Out: SortKey>, O: OutputOf<(usize, T)>>
    SortRows<I, K, O>
{
    const PER_THREAD: usize = network::per_thread(size_of::<Entry<K, T>>());
    /// The longest row.
    pub const MOST: usize = THREADS * Self::PER_THREAD;
    /// Whether shared memory keeps the items, after the network. Others are fetched again.
    const KEEPS_ITEMS: bool = size_of::<T>() * Self::PER_THREAD <= 64;

    /// The logarithm of a row's places.
    #[inline(always)]
    fn bits(&self) -> u32 {
        network::places_for(self.len).trailing_zeros()
    }

    #[inline(always)]
    unsafe fn run_with<const N: usize>(&self) {
        const AT_ONCE: usize = 8;
        let (network, bits, len) = (Network::<Entry<K, T>, N>::new(0), self.bits(), self.len);
        let first_row = thread::block_idx_x() * (Self::MOST >> bits);
        let rows = (self.rows - first_row).min(Self::MOST >> bits) as u32;
        let (first, count) = (first_row * len as usize, rows << bits);
        let items = shared::address(network::bytes::<Entry<K, T>>() as u32);
        let at_once =
            if const { size_of::<I::Fetched>() <= 16 && N >= AT_ONCE } { AT_ONCE } else { 1 };
        // SAFETY: a position below `len` in one of the block's rows has an item. Padding sorts after every item, so each of
        // the first `k` entries of a row has such a position, whatever the key op does.
        unsafe {
            let mut start = thread::thread_here();
            while start < count {
                arch::keep_rolled();
                let mut fetched = [MaybeUninit::<I::Fetched>::uninit(); AT_ONCE];
                let place = |k: usize| start + (k * THREADS) as u32;
                let position = |k: usize| place(k) & ((1 << bits) - 1);
                let exists = |k: usize| (position(k) < len) & (place(k) < count);
                each!(AT_ONCE, |k| {
                    if k < at_once && exists(k) {
                        let index = (place(k) >> bits) * len + position(k);
                        fetched[k].write(self.input.fetch(first + index as usize));
                    }
                });
                each!(AT_ONCE, |k| {
                    if k < at_once {
                        let mut entry = Entry::<K, T>::LAST;
                        if exists(k) {
                            let item = self.input.finish(fetched[k].assume_init());
                            entry = Placed::new(
                                self.key.apply((item,)).ordinal(self.is_descending),
                                position(k),
                            );
                            if Self::KEEPS_ITEMS {
                                shared::store(items + place(k) * size_of::<T>() as u32, item);
                            }
                        }
                        network.write(place(k), entry);
                    }
                });
                start += (at_once * THREADS) as u32;
            }
            let kept = network::places_for(self.k.value.max(N as u32)).min(1 << bits);
            network.sort(count, 1 << bits, kept);
            let (mut slot, first_slot) = (thread::thread_here(), first_row * self.k.value as usize);
            while slot < rows * self.k.value {
                let (row, rank) = self.k.div_rem(slot);
                let position = network.read(row * kept + rank).position();
                let item = if Self::KEEPS_ITEMS {
                    read::<T, 1>(items + ((row << bits) + position) * size_of::<T>() as u32)[0]
                } else {
                    self.input.get(first + (row * len + position) as usize)
                };
                self.output.put(first_slot + slot as usize, (position as usize, item));
                slot += THREADS as u32;
            }
        }
    }
}

impl<T: Copy, I: RawInput<Item = T>, K: RawOp<(T,), Out: SortKey>, O: OutputOf<(usize, T)>> Kernel
    for SortRows<I, K, O>
{
    crate::tile::uses_table!(I, O);
    const SHARED_BYTES: usize = network::bytes::<Entry<K, T>>()
        + if Self::KEEPS_ITEMS { Self::MOST * size_of::<T>() } else { 0 };

    fn plan(&mut self, _: &mut Grid<'_>) -> usize {
        self.rows.div_ceil(Self::MOST >> self.bits())
    }

    #[inline(always)]
    unsafe fn run(&self) {
        // SAFETY: the launch follows the plan, and the host has checked the iterators for its rows.
        unsafe { instance!(Self::run_with::<N>; N = Self::PER_THREAD, in [1, 4, 8, 16];)(self) }
    }
}
