//! `transform` and `fill`.

use super::common_len;
use super::copy::{copy, copy_to_start, duplicate, through_fit};
use super::evaluate::{Written, fuse, launch};
use crate::dtype::Class;
use crate::program::{Builder, Form, Lowered};
use crate::{Array, Builtin, Constant, DType, Op, Result, Sequence, Stream, Value};
use warpiter::bindings::Parts;

/// What tells transforms from folds, to [`fuse`].
const NAME: u8 = u8::MAX;

/// Moves item `i` of `input` to slot `i` of `output`, and converts it to that type if NumPy would within a kind.
pub fn transform(
    stream: &Stream,
    input: &Sequence,
    output: &Sequence,
    len: Option<usize>,
) -> Result<()> {
    let (outputs, len) = (output.targets()?, common_len(stream, &[input, output], len)?);
    let source = match input {
        Sequence::Map(parts, Op::Builtin(Builtin::Identity)) if parts.len() == 1 => {
            parts[0].as_array()
        }
        _ => input.as_array(),
    };
    if let (Some(from), [to]) = (source, &outputs[..])
        && from.dtype == to.dtype
    {
        if from.shape() == to.shape() && from.len() == len {
            return copy(stream, from, to);
        } else if to.is_flat() && from.len() == len {
            return copy(stream, from, &to.part(0..len)?.reshaped(from.shape())?);
        }
        let flat = if from.is_flat() { from.clone() } else { duplicate(stream, from)? };
        return copy_to_start(stream, &flat.part(0..len)?, to);
    }
    if let Some(outcome) = super::pairs::transform(stream, input, &outputs, len) {
        return outcome;
    }
    let mut builder = Builder::default();
    let item = builder.item(input, len)?;
    let item = builder.converted(&item, output, false)?;
    store(
        stream,
        builder.into_input(&item, Form::of_arrays(outputs.iter().map(|output| output.dtype)))?,
        &outputs,
        len,
    )
}

/// Runs an input whose items have the form of these arrays.
fn store(stream: &Stream, mut input: Lowered, outputs: &[Array], len: usize) -> Result<()> {
    if len == 0 {
        return Ok(());
    }
    through_fit(stream, outputs, len, Array::is_aligned, |outputs| {
        input.keep_apart(stream, outputs)?;
        let outputs = &mut outputs.to_vec();
        input.follow_memory(outputs, len)?;
        let fused = || {
            let mut views = input.arrays().chain(&*outputs).filter(|array| !array.is_flat());
            let is_planned = views.next().is_some_and(|first| {
                first.len() == len && views.all(|view| view.shape() == first.shape())
            }) && input.sources.len() + outputs.len()
                <= warpiter_device::iter::MAX_OPERANDS;
            let run = if is_planned { fused::<true> } else { fused::<false> };
            // SAFETY: the arrays are aligned, long enough and apart, and the two programs meet in one form.
            unsafe { run(stream, &input, outputs, len) }
        };
        if fuse(stream, (NAME, &input), !input.has_functions, fused)? {
            Ok(())
        } else {
            input.interpret(stream, outputs, 0..len)
        }
    })
}

/// # Safety
/// As for [`warpiter::bindings::Late::new`], on any device.
unsafe fn fused<const PLANNED: bool>(
    stream: &Stream,
    input: &Lowered,
    outputs: &[Array],
    len: usize,
) -> Result<()> {
    let (leaves, written, parts) =
        (input.leaves(), Written::new(outputs, None), &mut Parts::default());
    // SAFETY: the caller guarantees that the programs fit their leaves, and only a GPU runs this job.
    let (input, output) =
        unsafe { (input.late::<(), PLANNED>(&leaves, len), written.late::<(), PLANNED>(len)) };
    input.read_in(parts).and_then(|()| output.written_in(parts))?;
    launch(stream, parts, warpiter::transform(input, output))
}

/// Sets every item of `output` to `value`.
pub fn fill(stream: &Stream, output: &Array, value: Constant) -> Result<()> {
    if output.dtype.class() != Class::Complex || output.is_split() {
        return transform(stream, &Sequence::Constant(value), &output.clone().into(), None);
    }
    let (dtype, axis) =
        (if output.dtype == DType::C64 { DType::F32 } else { DType::F64 }, output.shape().len());
    let (pieces, imaginary) = (
        output.span.split(dtype.bytes())?,
        if let Value::Complex(_, imaginary) = value.value { imaginary } else { 0.0 },
    );
    let part = |part| {
        Ok(Array {
            span: pieces.with(pieces.layout().index_axis(axis, part)?),
            dtype,
            ..output.clone()
        }
        .into())
    };
    let parts =
        [value.value.real(), imaginary].map(|part| Sequence::Constant(Value::Float(part).into()));
    transform(
        stream,
        &Sequence::Zip(parts.into()),
        &Sequence::Zip((0..2).map(part).collect::<Result<_>>()?),
        None,
    )
}
