//! Whether a layout names one address twice.
//!
//! A layout overlaps itself if some steps `d`, not all zero and with `|d[i]| < extent[i]`, have `sum(d[i] *
//! stride[i]) == 0`. The search fixes the longest stride's step first, and tries only steps that the shorter
//! strides can still cancel. Nested axes leave one choice each, so ordinary layouts cost one visit for each
//! axis.

use super::{Axes, Layout};
use crate::error::{Error, Result};

/// The question is NP-hard, so the search gives up after this many visits.
const MOST_VISITS: usize = 1 << 24;

struct Axis {
    stride: i128,
    most_steps: i128,
    /// How far all shorter strides together can move.
    reach_below: i128,
}

/// Whether `axes` can cancel `sum`. `None` if `visits` runs out.
fn can_cancel(axes: &[Axis], sum: i128, has_moved: bool, visits: &mut usize) -> Option<bool> {
    let Some((axis, below)) = axes.split_last() else { return Some(has_moved) };
    // Until something has moved, a solution's mirror image is one too.
    let fewest = (-(sum + axis.reach_below).div_euclid(axis.stride)).max(if has_moved {
        -axis.most_steps
    } else {
        0
    });
    let most = (axis.reach_below - sum).div_euclid(axis.stride).min(axis.most_steps);
    for steps in fewest..=most {
        *visits = visits.checked_sub(1)?;
        if can_cancel(below, sum + steps * axis.stride, has_moved || steps != 0, visits)? {
            return Some(true);
        }
    }
    Some(false)
}

impl Layout {
    fn overlaps(&self) -> Option<bool> {
        if self.is_empty() {
            return Some(false);
        }
        let mut axes = Axes::new();
        let mut reach_below = 0;
        for (stride, extent) in self.sorted_axes() {
            let (stride, most_steps) = (stride as i128, extent as i128 - 1);
            axes.push(Axis { stride, most_steps, reach_below });
            reach_below += stride * most_steps;
        }
        if axes.first().is_some_and(|axis| axis.stride == 0) || self.len as i128 > reach_below + 1 {
            return Some(true);
        }
        can_cancel(&axes, 0, false, &mut { MOST_VISITS })
    }

    /// Checks that all items have different addresses.
    pub(crate) fn check_distinct(&self) -> Result<()> {
        match self.overlaps() {
            Some(false) => Ok(()),
            Some(true) => {
                Err(Error::Overlap { shape: self.shape.to_vec(), strides: self.strides.to_vec() })
            }
            None => Err(Error::OverlapUndecided {
                shape: self.shape.to_vec(),
                strides: self.strides.to_vec(),
            }),
        }
    }
}
