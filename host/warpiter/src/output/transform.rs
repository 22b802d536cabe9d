//! An output that applies an op to what it is given.

use super::{Output, Usage};
use crate::error::Result;
use crate::layout::Extent;
use crate::op::Op;
use crate::plan::Operands;
use crate::runtime::Binder;
use crate::util::opaque_debug;
use std::marker::PhantomData;
use warpiter_device::DeviceValue;
use warpiter_device::iter::MapOut;

/// Takes items of type `T`, and writes an op's results to an output. The op's argument needs a type.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (x, mut mean) = (stream.upload(&[2.0, 4.0, 6.0, 8.0])?, stream.zeros::<f64>(1)?);
/// let quarter = TransformOutputIterator::new(op!(|sum: f64| sum / 4.0), &mut mean);
/// x.iter().sum().store(quarter).run(&stream)?;
/// assert_eq!(mean.to_vec(&stream)?, [5.0]);
/// # Ok::<(), warpiter::Error>(())
/// ```
#[doc(alias = "transform_output_iterator")]
pub struct TransformOutputIterator<F, O, T> {
    op: F,
    output: O,
    item: PhantomData<T>,
}

opaque_debug!(TransformOutputIterator [F, O, T] [F, O, T];);

impl<F: Op<(T,), Out = O::Item>, O: Output, T: DeviceValue> TransformOutputIterator<F, O, T> {
    /// Writes to `output` through `op`.
    pub fn new(op: F, output: O) -> Self {
        Self { op, output, item: PhantomData }
    }
}

// SAFETY: the adaptor has the output's slots, and lists the op's memory too.
unsafe impl<F: Op<(T,), Out = O::Item>, O: Output, T: DeviceValue> Output
    for TransformOutputIterator<F, O, T>
{
    type Item = T;
    type Raw = MapOut<O::Raw, F::Raw, T>;

    fn extent(&self) -> Result<Extent<'_>> {
        self.output.extent()
    }

    fn bind(&self, binder: &mut Binder, usage: Usage) -> Self::Raw {
        MapOut::new(self.output.bind(binder, usage), binder.bind_op(&self.op))
    }

    fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
        self.output.operands(operands);
    }
}
