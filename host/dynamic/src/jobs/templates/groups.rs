//! The templates of chains over groups.

use super::{Bytes, Visitor, Word, read};
use warpiter::Result;
use warpiter::bindings::{Hole, fold_groups};
use warpiter::prelude::*;

/// The holes of a chain: its input, its output, its offsets, its last step, and then each fold's step and op. Each step takes the
/// slots of any position, of the input's word, and of the totals so far. The last one gives a word of the input's size.
pub(crate) type ChainHoles<'a> = [Hole<'a>; 8];

/// The holes, the width of any rows, and the bytes of any initial value of a fold that ends the chain.
pub(crate) type Chained<'a> = (ChainHoles<'a>, usize, Option<&'a [u8]>);

/// The folds of a chain, whose ops all commute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Folds {
    One,
    Two,
    /// The second ends the chain, and its totals go to the output.
    TwoAndEnd,
}

/// What a chain's kernels depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ChainForm {
    pub(crate) folds: Folds,
    /// The sizes of an input's word and of a total, which are among [`CHAIN_SIZES`].
    pub(crate) sizes: [usize; 2],
    pub(crate) has_offsets: bool,
    /// Only a form that [can do without](Self::can_lack_positions) has none.
    pub(crate) has_positions: bool,
}

/// From the least.
pub(crate) const CHAIN_SIZES: [[usize; 2]; 4] = [[2, 4], [4, 4], [4, 8], [8, 8]];

impl ChainForm {
    /// Rows of such items can stay in registers if no step needs a position.
    pub(crate) fn can_lack_positions(self) -> bool {
        self.sizes[0] == 2 && !self.has_offsets && self.folds != Folds::TwoAndEnd
    }
}

pub(crate) fn chain<'a>(visitor: impl Visitor<Chained<'a>>, form: ChainForm) -> Result<()> {
    macro_rules! stored {
        ($T:ty, $A:ty, |$input:ident, $offsets:pat_param, $width:pat_param| $groups:expr) => {
            if form.folds == Folds::One {
                job!(visitor, |([$input, output, $offsets, last, of, op, ..], $width, _)| {
                    let folded =
                        $groups.with_fold_of(of.step::<_, $A, 4>(), op.commuting::<_, 5>());
                    folded.map(last.step::<_, $T, 3>()).store(output.items::<$T, 1>())
                })
            } else {
                job!(visitor, |(
                    [$input, output, $offsets, last, of, op, later_of, later_op],
                    $width,
                    _,
                )| {
                    let folded =
                        $groups.with_fold_of(of.step::<_, $A, 4>(), op.commuting::<_, 5>());
                    let folded = folded
                        .with_fold_of(later_of.step::<_, $A, 6>(), later_op.commuting::<_, 7>());
                    folded.map(last.step::<_, $T, 3>()).store(output.items::<$T, 1>())
                })
            }
        };
    }
    macro_rules! ended {
        ($T:ty, $A:ty, |$input:ident, $offsets:pat_param, $width:pat_param| $groups:expr) => {
            if form.folds == Folds::TwoAndEnd {
                job!(visitor, |(
                    [$input, output, $offsets, _, of, op, later_of, later_op],
                    $width,
                    init,
                )| {
                    let folded =
                        $groups.with_fold_of(of.step::<_, $A, 4>(), op.commuting::<_, 5>());
                    let (items, init) =
                        (folded.map(later_of.step::<_, $A, 6>()), init.map(|init| read(init)));
                    fold_groups(items, later_op.commuting::<$A, 7>(), init)
                        .store(output.items::<$A, 1>())
                })
            } else {
                stored!($T, $A, |$input, $offsets, $width| $groups)
            }
        };
    }
    macro_rules! grouped {
        ($T:ty, $A:ty) => {
            if form.has_offsets {
                ended!($T, $A, |input, offsets, _| {
                    input.items::<$T, 0>().segments(offsets.items::<u64, 2>()).enumerate()
                })
            } else {
                ended!($T, $A, |input, _, width| input.items::<$T, 0>().rows(width).enumerate())
            }
        };
    }
    match form.sizes {
        _ if !form.has_positions => {
            stored!(u16, u32, |input, _, width| input.items::<u16, 0>().rows(width))
        }
        [2, _] => grouped!(u16, u32),
        [4, 4] => grouped!(u32, u32),
        [4, _] => grouped!(u32, u64),
        _ => grouped!(u64, u64),
    }
}

/// Writes the positions of the `k` greatest unsigned keys of each row. The numbers are the width and `k`.
pub(crate) fn greatest_of_rows<'a>(
    visitor: impl Visitor<([Hole<'a>; 2], [usize; 2])>,
    bytes: usize,
) -> Result<()> {
    with_word!(bytes: 4 8, K => job!(visitor, |([keys, positions], [width, k])| {
        keys.items::<K, 0>().rows(width).top_k(k).store((positions.items::<usize, 1>(), DiscardIterator::new()))
    }))
}
