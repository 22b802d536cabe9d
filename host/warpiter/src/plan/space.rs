//! A job's shape with every operand's strides, and the ways to simplify it.

use super::operands::{Item, Operand, Operands};
use crate::layout::{Axes, merge_axes};
use smallvec::SmallVec;
use warpiter_device::iter::{MAX_OPERANDS, Steps};
use warpiter_device::kernel::tiles::TilesPlan;
use warpiter_device::memory::word;

/// One number for each operand.
pub(crate) type Values = [isize; MAX_OPERANDS];

/// An axis with a stride for each operand. Arrays have theirs in bytes.
pub(crate) type Axis = crate::layout::Axis<MAX_OPERANDS>;

#[derive(Clone, Debug)]
pub(crate) struct Space {
    /// For each operand, its items if it is an array.
    pub(super) items: SmallVec<[Option<Item>; 4]>,
    pub(super) inputs: usize,
    /// The operands that are coordinates along any axis but the last.
    pub(super) slow_coordinates: Axes<usize>,
    /// Each operand's value for the first item, less its [`Operand::base`].
    pub(super) origins: Values,
    /// The axes that the outputs have too, fastest first. None has just one item.
    pub(super) axes: Axes<Axis>,
    /// The axes that only the inputs have.
    pub(super) folded: Axes<Axis>,
}

impl Space {
    /// `folded` has a bit for each axis that the outputs lack.
    pub(super) fn new(shape: &[usize], folded: u64, operands: &Operands<'_>) -> Self {
        let moving = || shape.iter().copied().enumerate().rev().filter(|axis| axis.1 != 1);
        let is_folded = |axis: usize| folded >> axis & 1 != 0;
        let mut all: Axes<_> =
            moving().map(|(_, extent)| Axis { extent, strides: Values::default() }).collect();
        let (mut origins, mut items) = (Values::default(), SmallVec::new());
        for (number, operand) in operands.list.iter().enumerate() {
            let (item, layout) = match *operand {
                Operand::Array { first, item, layout } => {
                    origins[number] = first as isize - operand.base();
                    (Some(item), layout)
                }
                Operand::Number { layout, .. } => (None, Some(layout)),
                _ => (None, None),
            };
            items.push(item);
            let is_input = number < operands.inputs;
            // An empty view's strides were never checked against its buffer.
            if is_input && shape.contains(&0) {
                continue;
            }
            let mut own = layout.map(|layout| layout.axes().rev().filter(|axis| axis.0 != 1));
            let mut dense = 1;
            for ((axis, extent), out) in moving().zip(&mut all) {
                if is_input || !is_folded(axis) {
                    let stride = match (operand, &mut own) {
                        (&Operand::Coordinate { axis: along, .. }, _) => isize::from(along == axis),
                        (_, Some(own)) => own.next().map_or(0, |axis| axis.1),
                        (_, None) => dense,
                    };
                    out.strides[number] = stride * item.map_or(1, |item| item.bytes as isize);
                    dense *= extent as isize;
                }
            }
        }
        let with = |folded: bool| {
            let chosen = moving().zip(&all).filter(|((axis, _), _)| is_folded(*axis) == folded);
            chosen.map(|(_, axis)| *axis).collect()
        };
        let is_slow = |number: &usize| operands.list[*number].is_slow();
        let slow_coordinates = (0..items.len()).filter(is_slow).collect();
        Self {
            slow_coordinates,
            items,
            inputs: operands.inputs,
            origins,
            axes: with(false),
            folded: with(true),
        }
    }

    /// Each array's number and items.
    pub(super) fn arrays(&self) -> impl DoubleEndedIterator<Item = (usize, Item)> + Clone {
        self.items.iter().enumerate().filter_map(|(number, item)| Some((number, (*item)?)))
    }

    pub(super) fn input_arrays(&self) -> impl DoubleEndedIterator<Item = (usize, Item)> + Clone {
        self.arrays().filter(|array| array.0 < self.inputs)
    }

    pub(super) fn outputs(&self) -> impl Iterator<Item = (usize, Item)> + Clone {
        self.arrays().filter(|array| array.0 >= self.inputs)
    }

    /// The number of items, or of outputs if some axes are folded.
    pub(super) fn len(&self) -> usize {
        volume(&self.axes)
    }

    /// Whether an output, whose order the axes are in, has gaps that share sectors with its items.
    pub(super) fn has_gaps(&self, output: usize) -> bool {
        let (mut dense, mut starts) = (self.items[output].map_or(0, |item| item.bytes as isize), 0);
        for axis in &self.axes {
            if starts == 0 && axis.strides[output] == dense {
                dense *= axis.extent as isize;
            } else {
                starts |= axis.strides[output];
            }
        }
        starts != 0 && (starts | dense | self.origins[output]) % TilesPlan::SECTOR as isize != 0
    }

    /// Puts the axes in the first output's order, and merges them.
    pub(super) fn simplified(mut self) -> Self {
        order(&mut self.axes, &mut self.origins, self.inputs);
        merge_axes(&mut self.axes);
        self
    }

    /// How the operands go on in vectors of `width` items along `along`, while `others` stand still.
    pub(super) fn steps<'a>(
        &self,
        along: &Axis,
        width: usize,
        others: impl Iterator<Item = &'a Axis> + Clone,
    ) -> Steps {
        let is_vector = |&(number, item): &(usize, Item)| {
            let starts =
                others.clone().fold(self.origins[number], |bits, axis| bits | axis.strides[number]);
            let stride = along.strides[number];
            (width == 1 || stride == item.bytes as isize)
                && ((starts | stride.wrapping_mul(width as isize)) as usize)
                    .is_multiple_of(word(width * item.bytes))
        };
        let vectors = self.arrays().filter(is_vector).fold(0, |bits, array| bits | 1 << array.0);
        Steps { strides: along.strides, vectors }
    }
}

pub(super) fn volume(axes: &[Axis]) -> usize {
    axes.iter().map(|axis| axis.extent).product()
}

/// Sorts axes by the operand `lead`, and turns them so that it goes forwards along each.
pub(super) fn order(axes: &mut [Axis], origins: &mut Values, lead: usize) {
    for axis in axes.iter_mut().filter(|axis| axis.strides[lead] < 0) {
        for (origin, stride) in origins.iter_mut().zip(&mut axis.strides) {
            *origin += *stride * (axis.extent - 1) as isize;
            *stride = -*stride;
        }
    }
    axes.sort_by_key(|axis| axis.distance(lead));
}
