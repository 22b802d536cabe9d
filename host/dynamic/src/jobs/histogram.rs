//! Histograms of even bins.

use super::carrier::store_count;
use super::copy::temporary;
use super::fusion::{Fusion, InPlace};
use super::transform::for_each;
use super::{common_len, templates};
use crate::dtype::Class;
use crate::error::refuse;
use crate::program::{Builder, Packing};
use crate::{Constant, DType, Result, Sequence, Stream, Value};

/// The narrowest of the templates' types that has the samples and the levels.
fn exact_type(samples: DType, levels: [Value; 2]) -> DType {
    let has = |dtype: DType, level: Value| match (dtype, level) {
        (DType::F32, _) => f64::from(level.real() as f32) == level.real(),
        (_, Value::Float(level)) => level.fract() == 0.0 && dtype.has(level as i128),
        _ => dtype.has(level.whole()),
    };
    let serves = |&dtype: &DType| {
        samples.promoted(dtype) == dtype && levels.iter().all(|&level| has(dtype, level))
    };
    [DType::I32, DType::I64, DType::U64, DType::F32].into_iter().find(serves).unwrap_or(DType::F64)
}

/// Counts the samples in each of so many equal parts of the range from the first level up to the second.
pub fn histogram_even(
    stream: &Stream,
    samples: &Sequence,
    output: &Sequence,
    levels: [Constant; 2],
    [bins, len]: [Option<usize>; 2],
) -> Result<()> {
    let (len, bins) = (common_len(stream, &[samples], len)?, common_len(stream, &[output], bins)?);
    if levels.iter().any(|level| level.own_dtype().class() == Class::Complex) {
        refuse!(Type, "a histogram's levels are real numbers");
    }
    let (mut reader, mut writer, levels) =
        (Builder::default(), Builder::default(), levels.map(|level| level.value));
    let (sample, totals) = (reader.item(samples, len)?, temporary(stream, bins, DType::U64)?);
    let (dtype, count) =
        (exact_type(sample.number()?.dtype(), levels), writer.item(&totals.clone().into(), bins)?);
    store_count(&mut writer, (count.number()?, len), output, bins)?;
    let (input, [lower, upper]) = (
        reader.returning(&sample, &Packing::of(dtype), true)?,
        levels.map(|level| level.word(dtype).to_le_bytes()),
    );
    let (widest, mut fusion) = (
        input.widest().unwrap_or(dtype.bytes()),
        Fusion::new(stream, [(input, len)], InPlace::All, None)?,
    );
    fusion.parts[0].0.follow_memory(len)?;
    fusion.run(|launcher, [hole]| {
        templates::histogram(
            launcher.with((hole, &totals.span, [&lower[..], &upper[..]])),
            dtype.scalar(),
            widest,
        )
    })?;
    for_each(stream, writer, bins)
}
