//! Cuts a job whose views are reversed, skipped or cut short into parts, in each of which every operand has strides again.
//!
//! A run of a view's items in C order is a few boxes: the rest of a row, the rest of a plane, whole planes, and so on back
//! down. The first view that has several axes gives the boxes, and each other operand must fit them.

use super::operands::{Indices, Operand, Operands};
use crate::layout::{Axes, Layout};
use smallvec::SmallVec;

/// Below this many items, one kernel that goes item by item takes less time than the launches of several parts.
pub(crate) const LEAST_SPLIT: usize = 1 << 18;

/// A box of a job's items.
#[derive(Debug)]
pub(crate) struct Part {
    pub(crate) shape: Axes<usize>,
    /// For each operand, its value at the box's first item in units of its own items, and its strides.
    operands: Vec<(isize, Layout)>,
}

/// How an operand's value follows from its own index. Without a layout, it is that index.
fn layout_of(operand: &Operand<'_>) -> Option<Layout> {
    match *operand {
        Operand::Array { layout, .. } => layout.cloned(),
        Operand::Coordinate { axis, shape } => {
            let strides: Axes<_> = (0..shape.len()).map(|own| isize::from(own == axis)).collect();
            Layout::new(shape, &strides, 0).ok()
        }
        Operand::Index | Operand::Number { .. } => None,
    }
}

/// The shape of the largest box that starts at `start` in `shape` and has at most `most` items.
fn largest_box(shape: &[usize], start: usize, most: usize) -> Axes<usize> {
    let (mut taken, mut inner) = (Axes::new(), 1);
    for &extent in shape.iter().rev() {
        let count = (extent - start / inner % extent).min(most / inner);
        taken.insert(0, count);
        if count < extent {
            break;
        }
        inner *= extent;
    }
    taken
}

/// The offset of the first item and the strides, for a box of this shape whose items are `indices` of these merged axes.
fn fit(axes: &[(usize, isize)], indices: Indices, shape: &[usize]) -> Option<(isize, Layout)> {
    let len: usize = shape.iter().product();
    let (offset, own): (_, Axes<_>) = if axes.len() <= 1 {
        let stride = axes.first().map_or(0, |axis| axis.1);
        (
            indices.first.checked_mul(stride)?,
            [(len, stride.checked_mul(indices.step)?)].into_iter().collect(),
        )
    } else {
        let extents: Axes<_> = axes.iter().map(|axis| axis.0).collect();
        let taken =
            largest_box(&extents, indices.first.min(indices.at(len as isize - 1)) as usize, len);
        if indices.step.unsigned_abs() != 1 || taken.iter().product::<usize>() != len {
            return None;
        }
        let place = |(rest, offset), &(extent, stride): &(usize, isize)| {
            (rest / extent, offset + (rest % extent) as isize * stride)
        };
        let strides = axes[axes.len() - taken.len()..].iter().map(|axis| axis.1 * indices.step);
        (
            axes.iter().rev().fold((indices.first as usize, 0), place).1,
            taken.into_iter().zip(strides).collect(),
        )
    };
    // Each of the operand's axes is one or more of the box's.
    let (mut own, mut strides, mut rest) =
        (own.into_iter().rev().filter(|axis| axis.0 > 1), Axes::new(), (1, 0));
    for &extent in shape.iter().rev() {
        if extent > 1 && rest.0 == 1 {
            rest = own.next()?;
        }
        strides.insert(0, rest.1);
        rest = rest
            .0
            .is_multiple_of(extent)
            .then(|| (rest.0 / extent, rest.1.wrapping_mul(extent as isize)))?;
    }
    Some((offset, Layout::from_origin(shape, &strides).ok()?))
}

impl Operands<'_> {
    /// Whether each operand has one stride. Going item by item is then a tenth quicker than going by parts.
    pub(crate) fn are_flat(&self) -> bool {
        self.list.iter().filter_map(layout_of).all(|layout| layout.merged_axes().len() <= 1)
    }
}

impl Part {
    /// The parts of a job of `len` items, if the first `count` operands all fit them.
    pub(crate) fn all(operands: &Operands<'_>, count: usize, len: usize) -> Option<Vec<Self>> {
        let indices =
            |number: usize| operands.indices.get(number).copied().unwrap_or(Indices::SAME);
        let layouts: Vec<_> = operands.list[..count].iter().map(layout_of).collect();
        let axes_of = |layout: &Option<Layout>| {
            layout.as_ref().map_or(smallvec::smallvec![(len, 1)], Layout::merged_axes)
        };
        let axes: Vec<Axes<_>> = layouts.iter().map(axes_of).collect();
        let lead = axes.iter().position(|axes| axes.len() > 1);
        let (shape, run) = match lead {
            Some(lead) => (layouts[lead].as_ref()?.shape(), indices(lead)),
            None => (&[len][..], Indices::SAME),
        };
        let (mut parts, mut done) = (Vec::new(), 0);
        while done < len {
            // A reversed box ends where the same box of the reversed shape starts.
            let start = match (run.step, run.at(done as isize) as usize) {
                (1, start) => start,
                (-1, start) => shape.iter().product::<usize>() - 1 - start,
                _ => return None,
            };
            let shape = largest_box(shape, start, len - done);
            let fitted = axes.iter().enumerate().map(|(number, axes)| {
                fit(
                    axes,
                    Indices { first: indices(number).at(done as isize), ..indices(number) },
                    &shape,
                )
            });
            let operands = fitted.collect::<Option<_>>()?;
            done += shape.iter().product::<usize>();
            parts.push(Self { shape, operands });
        }
        Some(parts)
    }

    /// The operands of the part, given those of the job. Any that it was not made for stay as they are.
    pub(crate) fn operands<'a, 'b: 'a>(&'a self, whole: &Operands<'b>) -> Operands<'a> {
        let mut list: SmallVec<[Operand<'a>; _]> = whole.list.iter().copied().collect();
        for (operand, &(offset, ref layout)) in list.iter_mut().zip(&self.operands) {
            *operand = match *operand {
                Operand::Array { first, item, .. } => Operand::Array {
                    first: first.wrapping_add_signed(offset * item.bytes as isize),
                    item,
                    layout: Some(layout),
                },
                number => Operand::Number { first: offset, layout, is_slow: number.is_slow() },
            };
        }
        Operands { list, inputs: whole.inputs, indices: Vec::new() }
    }
}

/// Says that a large job over views goes item by item.
pub(crate) fn warn_if_slow(len: usize) {
    if len >= LEAST_SPLIT {
        tracing::warn!(len, "this job over views has no plan, and goes item by item in C order");
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn offsets(layout: &Layout) -> Vec<isize> {
        layout.axes().fold(vec![0], |all, (extent, stride)| {
            all.into_iter()
                .flat_map(|offset| (0..extent as isize).map(move |k| offset + k * stride))
                .collect()
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: proptest::test_runner::RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn parts_have_just_the_items_of_the_run(
            axes in prop::collection::vec((1..5usize, -30..30isize), 1..5),
            ends in any::<[prop::sample::Index; 2]>(),
            is_reversed: bool,
            shift in 0..3isize,
        ) {
            let (shape, strides): (Vec<_>, Vec<_>) = axes.into_iter().unzip();
            let layout = Layout::from_origin(&shape, &strides).unwrap();
            let [a, b] = ends.map(|end| end.index(layout.len()) as isize);
            let (len, step) = (a.abs_diff(b) + 1, if is_reversed { -1 } else { 1 });
            let run = Indices { first: if is_reversed { a.max(b) } else { a.min(b) }, step };
            let mut operands = Operands::default();
            operands.reindexed(run, |to| {
                to.array(std::ptr::null_mut::<u8>(), Some(&layout));
                to.list.push(Operand::Coordinate { axis: 0, shape: &shape });
            });
            operands.reindexed(Indices { first: 7, step: 3 }, |to| to.list.push(Operand::Index));
            // The same view a little further on fits only at times.
            let is_inside = a.max(b) + shift < layout.len() as isize;
            let shifted = Indices { first: run.first + shift, step };
            operands.reindexed(shifted, |to| to.array(std::ptr::null_mut::<u8>(), Some(&layout)));
            let (all, inner) = (offsets(&layout), (layout.len() / shape[0]) as isize);
            for count in 3..4 + usize::from(is_inside) {
                let Some(parts) = Part::all(&operands, count, len) else {
                    prop_assert!(count == 4 && shift > 0);
                    continue;
                };
                prop_assert!(parts.len() < 2 * shape.len());
                for number in 0..count {
                    let values = |part: &Part| {
                        let (first, layout) = &part.operands[number];
                        offsets(layout).into_iter().map(|offset| first + offset).collect::<Vec<_>>()
                    };
                    let expected = (0..len as isize).map(|k| match number {
                        0 => all[run.at(k) as usize],
                        1 => run.at(k) / inner,
                        2 => 7 + 3 * k,
                        _ => all[shifted.at(k) as usize],
                    });
                    prop_assert!(parts.iter().flat_map(values).eq(expected));
                }
            }
        }
    }
}
