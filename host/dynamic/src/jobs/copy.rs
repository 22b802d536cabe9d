//! Copies, and the temporary arrays through which other jobs reach awkward ones.

use crate::error::refuse;
use crate::program::Packing;
use crate::{Array, Result, Stream};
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

/// Has `work` overwrite the first `len` items of each output. Those that are not `is_fit` go through plain temporaries.
pub(super) fn through_fit(
    stream: &Stream,
    outputs: &[Array],
    len: usize,
    is_fit: fn(&Array) -> bool,
    work: impl FnOnce(&[Array]) -> Result<()>,
) -> Result<()> {
    if outputs.iter().all(is_fit) {
        return work(outputs);
    }
    let fit = |output: &Array| match output.len() {
        _ if is_fit(output) => Ok(output.clone()),
        all if all == len => Array::new(stream, output.shape(), output.dtype, false),
        _ => duplicate(stream, output),
    };
    let staged = outputs.iter().map(fit).collect::<Result<Vec<_>>>()?;
    work(&staged)?;
    staged
        .iter()
        .zip(outputs)
        .filter(|(_, output)| !is_fit(output))
        .try_for_each(|(staged, output)| copy(stream, staged, output))
}

/// Copies a one-dimensional array to the start of an output.
pub(super) fn copy_to_start(stream: &Stream, line: &Array, output: &Array) -> Result<()> {
    if line.len() == output.len() {
        return copy(stream, &line.reshaped(output.shape())?, output);
    }
    through_fit(stream, std::slice::from_ref(output), line.len(), Array::is_flat, |flat| {
        copy(stream, line, &flat[0].part(0..line.len())?)
    })
}

/// A temporary array of packed words, and an array for each of their fields.
pub(super) fn packed(stream: &Stream, packing: &Packing, len: usize) -> Result<(Span, Vec<Array>)> {
    let words = Span::new(stream.get()?, &[len], packing.bytes, false)?;
    let column = |&(dtype, offset): &(crate::DType, usize)| {
        let pieces = words.split(dtype.bytes())?;
        Ok(Array::of(pieces.with(pieces.layout().index_axis(1, offset / dtype.bytes())?), dtype))
    };
    let columns = packing.fields.iter().map(column).collect::<Result<_>>()?;
    Ok((words, columns))
}
