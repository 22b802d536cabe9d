//! `transform` and `fill`.

use super::copy::{copy, duplicate};
use super::fusion::{Fusion, InPlace};
use super::launch::needs_kernels;
use super::{common_len, templates};
use crate::program::Builder;
use crate::ptx::Access;
use crate::{Array, Builtin, CachePolicy, Op, Result, Sequence, Stream};
use smallvec::SmallVec;
use warpiter::Job;
use warpiter_device::memory::VECTOR;

/// The room for values that the parameter of the tiled kernel has.
const MOST_VALUES_BESIDE_TILES: usize = 64;

/// Moves item `i` of `input` to slot `i` of `output`, and converts it to that type if NumPy would within a kind. Without `len`,
/// an array that has fewer items than the output is broadcast to its shape.
pub fn transform(
    stream: &Stream,
    input: &Sequence,
    output: &Sequence,
    len: Option<usize>,
) -> Result<()> {
    let broadcast = match (len, input.len(), output.len()) {
        (None, Some(own), Some(slots)) if own != slots => Some(broadcast(input, output)?),
        _ => None,
    };
    let input = broadcast.as_ref().unwrap_or(input);
    let len = common_len(stream, &[input, output], len)?;
    let source = match input {
        Sequence::Map(parts, Op::Builtin(Builtin::Identity)) if parts.len() == 1 => {
            parts[0].as_array()
        }
        _ => input.as_array(),
    };
    if let (Some(from), Sequence::Array(to, _)) = (source, output)
        && (from.dtype, from.len(), to.len()) == (to.dtype, len, len)
        && let Ok(to) = to.reshaped(from.shape())
    {
        return copy(stream, from, &to);
    }
    let mut builder = Builder::default();
    let item = builder.item(input, len)?;
    builder.store(&item, output, len)?;
    for_each(stream, builder, len)
}

/// The same for those of `len` items for which `condition` is true. The others are not looked at.
pub(super) fn transform_where(
    stream: &Stream,
    [input, output, condition]: [&Sequence; 3],
    len: usize,
) -> Result<()> {
    let mut builder = Builder::default();
    let holds = builder.item(condition, len).and_then(|holds| builder.truth(&holds))?;
    builder.guarded(holds, |builder| {
        builder.item(input, len).and_then(|item| builder.store(&item, output, len))
    })?;
    for_each(stream, builder, len)
}

/// The input with each array in the shape of the output's, if it can have that.
fn broadcast(input: &Sequence, output: &Sequence) -> Result<Sequence> {
    let arrays = output.arrays();
    input.map_leaves(&mut |leaf| match (leaf, arrays.first()) {
        (Sequence::Array(array, policy), Some(lead))
            if let Ok(wide) = array.broadcast(lead.shape()) =>
        {
            Ok(Sequence::Array(wide, *policy))
        }
        _ => Ok(leaf.clone()),
    })
}

/// Sets every item of `output` to a constant.
pub fn fill(stream: &Stream, output: &Array, value: &Sequence) -> Result<()> {
    transform(stream, value, &output.clone().into(), None)
}

/// Runs a program that loads and stores, for so many items.
pub(super) fn for_each(stream: &Stream, builder: Builder, len: usize) -> Result<()> {
    if len == 0 {
        return Ok(());
    }
    let mut fusion = Fusion::new(stream, [(builder.finish(), len)], InPlace::InStep, None)?;
    fusion.parts[0].0.follow_memory(len)?;
    if needs_kernels(stream) && !by_tiles(&mut fusion)? {
        in_order(&fusion)?;
    }
    if stream.is_cpu() {
        fusion.with_holes(None, |_, [hole]| {
            // SAFETY: the hole has the program's steps and arrays, which the fusion has kept apart.
            warpiter::for_each(len, unsafe { hole.in_batches([None; 2]) }).run(stream.get()?)
        })?;
    }
    fusion.finish()
}

/// Has a GPU go through the items in the outputs' order.
fn in_order(fusion: &Fusion<'_, 1>) -> Result<()> {
    let (lowered, len) = &fusion.parts[0];
    // A thread takes no more neighbours than it can store at once, or each store of a warp would have gaps.
    let at_once =
        |target| Access::new(target, CachePolicy::Ca, *len, &mut Vec::new()).vector_items();
    let neighbours = lowered.targets.iter().map(at_once).min().unwrap_or(1);
    let widest = lowered.widest().unwrap_or(1).max(VECTOR / neighbours);
    let bytes =
        lowered.arrays().map(|array| array.dtype.bytes()).reduce(|a, b| a + b).unwrap_or(widest);
    fusion.with_holes(Some(fusion.pasting(&[])), |launcher, [hole]| {
        templates::transform_in_order(launcher.only_on_gpus().with(hole), widest, bytes)
    })
}

/// Has a GPU take a transposed input through tiles, if there is one, and says whether it has. Any that the tiles do not take
/// are copied first.
fn by_tiles(fusion: &mut Fusion<'_, 1>) -> Result<bool> {
    let (stream, (lowered, len)) = (fusion.stream, &mut fusion.parts[0]);
    if !lowered.arrays().any(Array::is_transposed) {
        return Ok(false);
    }
    // The tiles take whole arrays that the job does not write.
    let is_whole = |array: &Array| {
        array.len() == *len && !lowered.targets.iter().any(|output| output.may_overlap(array))
    };
    let mut candidates: SmallVec<[_; 4]> =
        lowered.arrays().cloned().enumerate().filter(|(_, array)| is_whole(array)).collect();
    candidates.sort_by_key(|(_, array)| !array.is_transposed());
    let is_word =
        |array: &Array| !array.is_split() && array.is_aligned() && array.dtype.bytes() <= 8;
    let mut staged = SmallVec::<[(usize, Array); 2]>::new();
    if let ([output], Some((_, lead))) = (&lowered.targets[..], candidates.first())
        && lead.is_transposed()
        && [lead, output].into_iter().all(is_word)
        && output.is_flat()
        && output.origin().addr().is_multiple_of(VECTOR)
    {
        let is_alike = |array: &Array| {
            is_word(array)
                && [lead, output].iter().all(|own| own.dtype.bytes() == array.dtype.bytes())
        };
        let partners = candidates[1..]
            .iter()
            .filter(|(_, array)| is_alike(array) && (array.is_flat() || array.is_transposed()));
        let mut partners = partners
            .filter_map(|(number, array)| Some((*number, array.reshaped(lead.shape()).ok()?)));
        staged.extend([candidates[0].clone()].into_iter().chain(partners.next()));
    }
    let numbers: SmallVec<[_; 2]> = staged.iter().map(|(number, _)| *number).collect();
    for (number, array) in candidates
        .iter()
        .filter(|(number, array)| !numbers.contains(number) && array.is_transposed())
    {
        lowered.sources[*number].0 = duplicate(stream, array)?;
    }
    let (Some((_, first)), Some((_, last))) = (staged.first(), staged.last()) else {
        return Ok(false);
    };
    let (output, pasting) = (lowered.targets[0].part(0..*len)?, fusion.pasting(&numbers));
    if pasting.values.len() > MOST_VALUES_BESIDE_TILES {
        return Ok(false);
    }
    fusion.with_holes(Some(pasting), |launcher, [hole]| {
        let tiled = (
            [&first.span, &last.span],
            warpiter::bindings::Hole { written: &[], ..hole },
            &output.span,
        );
        let sizes = [first.dtype.bytes(), output.dtype.bytes()];
        templates::transform_by_tiles(launcher.only_on_gpus().with(tiled), sizes, staged.len() == 2)
    })?;
    Ok(true)
}
