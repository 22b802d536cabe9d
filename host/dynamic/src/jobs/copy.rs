//! Copies, and the temporary arrays through which other jobs reach awkward ones.

use crate::error::refuse;
use crate::program::Packing;
use crate::tree::Type;
use crate::{Array, DType, Result, Sequence, Stream};
use warpiter::bindings::Span;

/// Copies between two arrays of one type and one shape, wherever they are. It has finished with the host's memory when it
/// returns.
pub fn copy(stream: &Stream, from: &Array, to: &Array) -> Result<()> {
    to.check_output()?;
    if from.dtype != to.dtype {
        refuse!(Type, "a copy does not convert {} to {}: use a transform", from.dtype, to.dtype);
    }
    if from.shape() != to.shape() {
        return Err(warpiter::Error::ShapeMismatch {
            from: from.shape().to_vec(),
            to: to.shape().to_vec(),
        }
        .into());
    }
    if from.may_overlap(to) {
        return if from.is_in_step(to) {
            Ok(())
        } else {
            copy(stream, &duplicate(stream, from)?, to)
        };
    }
    let (own, grain) = (stream.get()?, from.span.item_bytes().min(to.span.item_bytes()));
    // SAFETY: whoever made the arrays vouched for them, and they are apart.
    unsafe {
        if grain == to.dtype.bytes() {
            return Ok(to.span.copy_from(&from.span, own)?);
        }
        let shape = [to.shape(), &[to.dtype.bytes() / grain]].concat();
        let pieces = |array: &Array| {
            array.span.split(grain).and_then(|span| Ok(span.with(span.layout().reshape(&shape)?)))
        };
        Ok(pieces(to)?.copy_from(&pieces(from)?, own)?)
    }
}

/// A plain copy on the stream's device.
pub(crate) fn duplicate(stream: &Stream, array: &Array) -> Result<Array> {
    let new = Array::new(stream, array.shape(), array.dtype, false)?;
    copy(stream, array, &new).map(|()| new)
}

/// A plain array of so many numbers, with any values.
pub(super) fn temporary(stream: &Stream, len: usize, dtype: DType) -> Result<Array> {
    Array::new(stream, &[len], dtype, false)
}

/// The same for packed words of this size.
pub(super) fn words(stream: &Stream, len: usize, bytes: usize) -> Result<Array> {
    Ok(Array::of(Span::new(stream.get()?, &[len], bytes, false)?, DType::opaque("word", bytes)?))
}

/// The same for items of this type. It gives the words, and the sequence of the items in them.
pub(super) fn records(stream: &Stream, len: usize, packing: &Packing) -> Result<(Array, Sequence)> {
    let all = words(stream, len, packing.bytes)?;
    fields(&all, packing).map(|items| (all, items))
}

/// The items that are packed in some words.
pub(super) fn fields(words: &Array, packing: &Packing) -> Result<Sequence> {
    let field = |(dtype, offset)| words.field(dtype, offset).map(Sequence::from);
    let fields = packing.fields.leaves().into_iter().map(field).collect::<Result<Vec<_>>>()?;
    Ok(Sequence::shaped(&packing.item_type(), &mut fields.into_iter()))
}

/// A temporary for so many items of this type.
pub(super) fn items_for(stream: &Stream, len: usize, item: &Type) -> Result<Sequence> {
    Ok(records(stream, len, &Packing::new(item, 1))?.1)
}
