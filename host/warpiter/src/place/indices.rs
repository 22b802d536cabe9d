//! The indices that one place has along one axis. This is pure arithmetic.

use std::ops::Range;

/// `count` blocks of `block` indices each, `stride` apart from `start` on. None of these but `start` is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Run {
    pub(super) start: usize,
    pub(super) block: usize,
    pub(super) stride: usize,
    pub(super) count: usize,
}

impl Run {
    pub(super) fn len(self) -> usize {
        self.block * self.count
    }

    fn below(self, index: usize) -> usize {
        let past = index.saturating_sub(self.start);
        (past / self.stride * self.block + (past % self.stride).min(self.block)).min(self.len())
    }
}

/// Runs that ascend.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Indices(pub(super) Vec<Run>);

impl Indices {
    /// What place number `own` gets if `0..len` is dealt in blocks to so many places. `len` fits in an `isize`.
    pub(super) fn dealt(len: usize, block: usize, (own, places): (usize, usize)) -> Self {
        let block = if places == 1 { len } else { block.min(len) }.max(1);
        let (whole, mut indices) = (len / block, Self::default());
        let count = whole.saturating_sub(own).div_ceil(places);
        if count > 0 {
            let stride = if count > 1 { block * places } else { block };
            indices.0.push(Run { start: own * block, block, stride, count });
        }
        if whole % places == own {
            indices.push(whole * block..len);
        }
        indices
    }

    /// Adds indices that come after the others.
    pub(super) fn push(&mut self, range: Range<usize>) {
        let (start, block) = (range.start, range.len());
        match self.0.last_mut() {
            _ if block == 0 => {}
            Some(last) if last.block == block && last.count == 1 => {
                (last.stride, last.count) = (start - last.start, 2)
            }
            Some(last) if last.block == block && start - last.start == last.count * last.stride => {
                last.count += 1
            }
            _ => self.0.push(Run { start, block, stride: block, count: 1 }),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.0.iter().map(|run| run.len()).sum()
    }

    /// How many are less than `index`.
    pub(super) fn below(&self, index: usize) -> usize {
        self.0.iter().map(|run| run.below(index)).sum()
    }

    pub(super) fn contains(&self, index: usize) -> bool {
        let later = self.0.partition_point(|run| run.start <= index);
        self.0[..later].last().is_some_and(|run| run.below(index + 1) > run.below(index))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = usize> + Clone {
        let starts =
            |run: Run| (0..run.count).map(move |k| (run.start + k * run.stride, run.block));
        self.0.iter().copied().flat_map(starts).flat_map(|(start, block)| start..start + block)
    }

    /// The indices as a range, if they have no gaps.
    pub(super) fn as_range(&self) -> Option<Range<usize>> {
        match self.0[..] {
            [] => Some(0..0),
            [Run { start, block, count: 1, .. }] => Some(start..start + block),
            _ => None,
        }
    }

    /// One run that starts with just these, if there is one.
    pub(super) fn as_run(&self) -> Option<Run> {
        match self.0[..] {
            [] => Some(Run { start: 0, block: 1, stride: 1, count: 1 }),
            [run] => Some(run),
            [run, Run { start, block, count: 1, .. }] if block < run.block => {
                let stride = if run.count == 1 { start - run.start } else { run.stride };
                (start - run.start == run.count * stride).then_some(Run { stride, ..run })
            }
            _ => None,
        }
    }
}
