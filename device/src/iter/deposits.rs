//! Reproducible sums of pieces of an input.

use super::{Footprint, Raw, RawInput};
use crate::arch;
use crate::op::{Binned, Deposit, Summand};
use crate::tuning::LANES;
use crate::unroll::{array, instance};

/// The vectors that a thread loads at a time.
const AT_ONCE: usize = 4;
/// The most vectors in a piece. Each piece costs about as much as two more.
const MOST_VECTORS: usize = 64;
/// With so many pieces, a GPU's threads have about equal work.
const ENOUGH_PIECES: usize = 1 << 19;

/// Each item is the sum of one piece of the input. Each 32 pieces take turns at the vectors of one range, so that a warp's loads
/// are coalesced.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Deposits<I> {
    /// The most items that the input can have.
    len: usize,
    /// The vectors in a piece.
    vectors: usize,
    input: I,
}
describe!(iter::Deposits<I> as "<$0>");

impl<I: Raw> Raw for Deposits<I> {
    const FOOTPRINT: Footprint = Footprint { bytes: 128, ..I::FOOTPRINT.looked_up() };
}

impl<I: RawInput<Item: Summand>> Deposits<I> {
    const WIDTH: usize = if I::FOOTPRINT.width() < 8 { I::FOOTPRINT.width() } else { 8 };

    fn vectors(len: usize) -> usize {
        const { assert!((MOST_VECTORS + 1) * Self::WIDTH <= Deposit::MOST_ITEMS) };
        (len / Self::WIDTH / ENOUGH_PIECES).clamp(AT_ONCE, MOST_VECTORS).next_multiple_of(AT_ONCE)
    }

    /// The number of pieces of an input of at most `len` items, which is not 0.
    pub fn pieces(len: usize) -> usize {
        len.div_ceil(Self::vectors(len) * LANES * Self::WIDTH).max(1) * LANES
    }

    /// The pieces of an input of at most `len` items.
    pub fn new(input: I, len: usize) -> Self {
        Self { len, vectors: Self::vectors(len), input }
    }

    #[inline(always)]
    unsafe fn sum<const N: usize>(&self, piece: usize) -> Binned {
        let (input, mut sum) = (&self.input, Deposit::EMPTY);
        // SAFETY: every index is checked against the length, and vectors are used only where they are aligned.
        unsafe {
            let len = input.len_within(self.len);
            let head = (0..N).find(|&index| input.is_aligned(index, N));
            let start = head.unwrap_or(0);
            let mut at = start + (piece / LANES * self.vectors * LANES + piece % LANES) * N;
            let end = len.min(at + self.vectors * LANES * N);
            while at + ((AT_ONCE - 1) * LANES + 1) * N <= end {
                arch::keep_rolled();
                let fetched: [[_; N]; AT_ONCE] = match head {
                    Some(_) => array!(|row| input.fetch_vector(at + row * LANES * N)),
                    None => array!(|row| input.fetch_unaligned(at + row * LANES * N)),
                };
                if !sum.add_if_finite::<_, N, AT_ONCE>(array!(|row| input.finish_all(fetched[row])))
                {
                    break;
                }
                at += AT_ONCE * LANES * N;
            }
            // What is left goes singly. The first piece also has the items before the vectors.
            let mut singles = 0..if piece == 0 { start.min(len) } else { 0 };
            loop {
                arch::keep_rolled();
                match singles.next() {
                    Some(index) => sum.add(input.get(index)),
                    None if at < end => (singles, at) = (at..end.min(at + N), at + LANES * N),
                    None => return sum.sum(),
                }
            }
        }
    }
}

impl<I: RawInput<Item: Summand>> RawInput for Deposits<I> {
    type Item = Binned;
    type Fetched = Binned;

    #[inline(always)]
    unsafe fn fetch(&self, piece: usize) -> Binned {
        // With a few more registers there would be too few loads in flight.
        arch::expect_blocks::<3>();
        // SAFETY: the job keeps the input's memory alive.
        unsafe { instance!(Self::sum::<N>; N = Self::WIDTH, in [1, 2, 4, 8];)(self, piece) }
    }

    #[inline(always)]
    unsafe fn finish(&self, sum: Binned) -> Binned {
        sum
    }
}
