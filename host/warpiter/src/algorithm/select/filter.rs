//! Storing what a filter keeps.

use super::selector::Where;
use super::{Select, select};
use crate::iter::{DeviceIterator, FilterIterator};
use crate::op::{Builtin, builtin};
use crate::output::{DiscardIterator, Output, TransformOutputIterator};
use warpiter_device::{DeviceValue, op as raw};

pub(crate) type Stored<I, T, O, C> = Select<
    Where<I, Builtin<(Option<T>,), raw::Presence>>,
    TransformOutputIterator<Builtin<(Option<T>,), raw::Unwrap>, O, Option<T>>,
    DiscardIterator<Option<T>>,
    DiscardIterator<Option<T>>,
    C,
>;

impl<T: DeviceValue, I: DeviceIterator<Item = Option<T>>> FilterIterator<I> {
    /// Writes the items that are kept to `output`, and their number to `count`, as [`select`] does.
    pub fn store<O: Output<Item = T>, C: Output<Item = usize>>(
        self,
        output: O,
        count: C,
    ) -> Stored<I, T, O, C> {
        let (is_present, unwrap) = (builtin::<_, raw::Presence>(), builtin::<_, raw::Unwrap>());
        select(self.0, TransformOutputIterator::new(unwrap, output), count, is_present)
    }
}
