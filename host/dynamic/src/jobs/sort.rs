//! Sorts. Both are stable.

use super::bundled::{self, Sort};
use super::copy::{copy_to_start, packed, through_fit};
use super::evaluate::Pairwise;
use super::{Run, common_len, transform, with_packed};
use crate::dtype::Class;
use crate::error::refuse;
use crate::program::{Builder, Packing};
use crate::{Array, Builtin, Error, Op, Result, Sequence, Stream, Value};
use warpiter::Job;
use warpiter::bindings::Parts;
use warpiter_device::dynamic::Ascending;

/// What a radix sort goes by.
#[derive(Clone, Copy, Debug, Default)]
pub struct Order {
    /// Whether the greatest key comes first.
    pub is_descending: bool,
    /// The first bit of the keys that counts, and the first that does not, as in [`warpiter::job::RadixSort::bits`].
    pub bits: (Option<u32>, Option<u32>),
}

/// An input, and the output that its items go to.
type Pair<'a> = [&'a Sequence; 2];

/// The outputs of both, and the number of items.
fn check(
    stream: &Stream,
    keys: Pair<'_>,
    values: Option<Pair<'_>>,
    len: Option<usize>,
) -> Result<(Vec<Array>, usize)> {
    let sequences: Vec<_> = keys.into_iter().chain(values.into_iter().flatten()).collect();
    let outputs = sequences
        .iter()
        .skip(1)
        .step_by(2)
        .map(|output| output.targets())
        .collect::<Result<Vec<_>>>()?;
    Ok((outputs.concat(), common_len(stream, &sequences, len)?))
}

/// Sorts keys, in the type of their output, and moves any values with them. -0 equals +0, and every NaN is greatest.
pub fn radix_sort(
    stream: &Stream,
    keys: Pair<'_>,
    values: Option<Pair<'_>>,
    order: Order,
    len: Option<usize>,
) -> Result<()> {
    let (outputs, len) = check(stream, keys, values, len)?;
    let (dtype, all) = (outputs[0].dtype, 8 * outputs[0].dtype.bytes() as u32);
    if outputs.len() > 1 + usize::from(values.is_some()) || dtype.class() == Class::Complex {
        refuse!(
            Type,
            "a radix sort takes one array of real keys, and at most one of values: use a merge sort"
        );
    }
    let bits = order.bits.0.unwrap_or(0)..order.bits.1.unwrap_or(all);
    if bits.start > bits.end || bits.end > all {
        return Err(warpiter::Error::BadRange {
            start: bits.start as usize,
            end: bits.end as usize,
            len: all as usize,
        }
        .into());
    }
    let sign = 1 << (all - 1);
    let (zero, beyond, flips) = match dtype.class() {
        Class::Float => {
            let infinity = Value::Float(f64::INFINITY).word(dtype);
            (sign, [sign - 1, infinity, sign - 1], [sign, u64::MAX])
        }
        Class::Signed => (0, [0; 3], [sign; 2]),
        Class::Bool => (0, [u64::MAX, 0, 1], [0; 2]),
        _ => (0, [0; 3], [0; 2]),
    };
    let flips = flips.map(|flip| if order.is_descending { !flip } else { flip });
    let order = Ascending { zero, beyond, flips };
    // The sort would write its keys' slots while it read those of its values.
    let is_fit: fn(&Array) -> bool =
        if outputs[1..].iter().any(|values| values.may_overlap(&outputs[0])) {
            |_| false
        } else {
            Array::is_plain
        };
    through_fit(stream, &outputs, len, is_fit, |outputs| {
        let pair = |(input, output): (&Sequence, &Array)| {
            let is_fit = |array: &&Array| {
                array.dtype == output.dtype
                    && array.is_plain()
                    && !outputs.iter().any(|output| output.may_overlap(array))
            };
            let input = match input.as_array().filter(is_fit) {
                Some(array) => array.part(0..len)?,
                None => {
                    let new = Array::new(stream, &[len], output.dtype, false)?;
                    transform(stream, input, &new.clone().into(), Some(len)).map(|()| new)?
                }
            };
            Ok([input.span, output.part(0..len)?.span])
        };
        let inputs = [Some(keys[0]), values.map(|values| values[0])].into_iter().flatten();
        let pairs = inputs.zip(outputs).map(pair).collect::<Result<Vec<_>>>()?;
        let sort = Sort {
            keys: pairs[0].each_ref(),
            values: pairs[pairs.len() - 1].each_ref(),
            order,
            bits,
        };
        Ok(bundled::sort(
            Run(stream.get()?, sort),
            dtype.bytes(),
            outputs.get(1).map_or(0, |values| values.dtype.bytes()),
        )?)
    })
}

/// Sorts keys so that `less` holds of no key and an earlier one, and moves any values with them.
pub fn merge_sort(
    stream: &Stream,
    keys: Pair<'_>,
    values: Option<Pair<'_>>,
    less: &Op,
    len: Option<usize>,
) -> Result<()> {
    let (outputs, len) = check(stream, keys, values, len)?;
    if let Op::Builtin(builtin @ (Builtin::Less | Builtin::Greater)) = less
        && outputs.len() == 1 + usize::from(values.is_some())
    {
        let order = Order { is_descending: *builtin == Builtin::Greater, ..Order::default() };
        return radix_sort(stream, keys, values, order, Some(len));
    }
    let packing = Packing::new(outputs.iter().map(|output| output.dtype))?;
    let less = Builder::pairwise(less, &packing, keys[1], true)?;
    let less = Pairwise::new(stream, &less, &packing, true)?;
    let is_direct = outputs.len() == 1 && outputs[0].is_plain();
    let (words, columns) = if is_direct {
        (outputs[0].part(0..len)?.span, outputs.clone())
    } else {
        packed(stream, &packing, len)?
    };
    let input = values.map_or_else(
        || keys[0].clone(),
        |values| Sequence::Zip(vec![keys[0].clone(), values[0].clone()]),
    );
    transform(
        stream,
        &input,
        &Sequence::Zip(columns.iter().cloned().map(Sequence::from).collect()),
        Some(len),
    )?;
    let parts = &mut Parts::default();
    let sorted = with_packed!(packing, T => {
        // SAFETY: they are a plain array of the packing's words, which nothing else uses.
        let job = unsafe { warpiter::merge_sort_in_place(words.slice_mut::<T>(), less.op(parts)?) };
        parts.log(job)?.run(stream.get()?)
    });
    sorted.map_err(|error| Error::from(error).of_new_op())?;
    columns
        .iter()
        .zip(&outputs)
        .filter(|_| !is_direct)
        .try_for_each(|(column, output)| copy_to_start(stream, column, output))
}
