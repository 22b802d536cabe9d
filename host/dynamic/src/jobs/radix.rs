//! The radix sort. Its kernels read and write plain arrays, and any other input or output goes through a temporary.

use super::bundled::{self, Sort};
use super::copy::temporary;
use super::launch::Launcher;
use super::{Pair, common_len_of, transform};
use crate::dtype::Class;
use crate::error::refuse;
use crate::program::Builder;
use crate::tree::Tree;
use crate::{Array, DType, Result, Sequence, Stream, Value};
use warpiter_device::dynamic::Ascending;

/// What a radix sort goes by.
#[derive(Clone, Copy, Debug, Default)]
pub struct Order {
    /// Whether the greatest key comes first.
    pub is_descending: bool,
    /// The first bit of the keys that counts, and the first that does not, as in [`warpiter::job::RadixSort::bits`].
    pub bits: (Option<u32>, Option<u32>),
}

/// The type in which items are sorted, if they are single numbers or arrays' items. It is that of their output, if that has one.
fn dtype_of([input, output]: Pair<'_>, len: usize) -> Result<Option<DType>> {
    let own = output
        .slot_type()
        .map_or_else(|| Builder::default().item(input, len).map(|item| item.item_type()), Ok)?;
    Ok(match own {
        Tree::Leaf(dtype) | Tree::Group(Some(dtype), _) => Some(dtype),
        Tree::Group(None, parts) => {
            if let [Tree::Leaf(dtype)] = parts[..] {
                Some(dtype)
            } else {
                None
            }
        }
    })
}

/// Sorts keys, and moves any values with them. It is stable. -0 equals +0, and every NaN is greatest.
pub fn radix_sort(
    stream: &Stream,
    keys: Pair<'_>,
    values: Option<Pair<'_>>,
    order: Order,
    len: Option<usize>,
) -> Result<()> {
    let len = common_len_of(stream, keys, values, len)?;
    let Some(dtype) = dtype_of(keys, len)?.filter(|dtype| dtype.is_real()) else {
        refuse!(Type, "a radix sort's keys are real numbers: use a merge sort")
    };
    let is_word = |dtype: &DType| dtype.bytes() == warpiter_device::memory::word(dtype.bytes());
    let Some(values) = values else { return run(stream, &[(keys, dtype)], order, len) };
    if let Some(own) = dtype_of(values, len)?.filter(is_word) {
        return run(stream, &[(keys, dtype), (values, own)], order, len);
    }
    // The keys are written last, as the values may be read from their slots.
    let [sorted, indices] =
        [dtype, DType::U64].map(|dtype| temporary(stream, len, dtype).map(Sequence::from));
    let (sorted, indices) = (sorted?, indices?);
    run(
        stream,
        &[([keys[0], &sorted], dtype), ([&Sequence::indices(), &indices], DType::U64)],
        order,
        len,
    )?;
    let moved = Sequence::Zip(None, vec![sorted, values[0].at(indices)]);
    transform(
        stream,
        &moved,
        &Sequence::Zip(None, vec![keys[1].clone(), values[1].clone()]),
        Some(len),
    )
}

/// `columns` are the keys and any values, with their types.
fn run(stream: &Stream, columns: &[(Pair<'_>, DType)], order: Order, len: usize) -> Result<()> {
    let (dtype, all) = (columns[0].1, 8 * columns[0].1.bytes() as u32);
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
    let (mut outputs, mut last_steps) = (Vec::<Array>::new(), Vec::new());
    // An array serves as it is if it is plain, and apart from the outputs so far.
    let direct = |sequence: &Sequence, dtype, outputs: &[Array]| {
        let is_fit = |array: &&Array| {
            array.dtype == dtype
                && array.is_plain()
                && !outputs.iter().any(|output| output.may_overlap(array))
        };
        sequence.as_array().filter(is_fit).map(|array| array.part(0..len))
    };
    for &([_, output], dtype) in columns {
        let own = direct(output, dtype, &outputs);
        last_steps.extend(own.is_none().then_some((outputs.len(), output)));
        outputs.push(own.unwrap_or_else(|| temporary(stream, len, dtype))?);
    }
    outputs.iter().try_for_each(Array::check_output)?;
    let input = |&([input, _], dtype): &(Pair<'_>, DType)| {
        direct(input, dtype, &outputs).unwrap_or_else(|| {
            let new = temporary(stream, len, dtype)?;
            transform(stream, input, &new.clone().into(), Some(len)).map(|()| new)
        })
    };
    let (inputs, last) =
        (columns.iter().map(input).collect::<Result<Vec<_>>>()?, columns.len() - 1);
    let [keys, values] = [0, last].map(|column| [&inputs[column].span, &outputs[column].span]);
    let value_bytes = columns.get(1).map_or(0, |(_, dtype)| dtype.bytes());
    bundled::sort(
        Launcher::plain(stream).with(Sort { keys, values, order, bits }),
        dtype.bytes(),
        value_bytes,
    )?;
    last_steps.into_iter().try_for_each(|(column, output)| {
        transform(stream, &outputs[column].clone().into(), output, Some(len))
    })
}
