//! Compiles the kernels of `src/jobs/bundled.rs`, for the library to carry.

#[path = "src/jobs/bundled.rs"]
mod bundled;

use bundled::{Element, Fold, Visitor};
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::error::Error;
use warpiter::Job;
use warpiter_compile::{BundleWriter, Source};
use warpiter_device::desc::Desc;
use warpiter_device::dynamic::Scalar;

/// Kernels to one run of rustc.
const BATCH: usize = 24;

struct List<'a>(&'a mut Vec<&'static Desc>);

impl<A> Visitor<A> for List<'_> {
    fn visit<J: Job<Output = ()>>(self, _: impl FnOnce(A) -> J) -> warpiter::Result<()> {
        self.0.extend(J::kernels());
        Ok(())
    }
}

fn kernels() -> warpiter::Result<Vec<&'static Desc>> {
    use Scalar::*;
    let mut all = warpiter::job::Transfer::<u8>::kernels();
    let reals = [U8, U16, U32, U64, I8, I16, I32, I64, F32, F64, F16, Bf16];
    for scalar in reals {
        for wide in [U64, F32, F64] {
            bundled::widening_sum(List(&mut all), scalar, wide).transpose()?;
        }
        for (compares, is_constant) in [(false, false), (false, true), (true, false), (true, true)]
        {
            bundled::pairs(List(&mut all), scalar, compares, is_constant)?;
        }
    }
    for element in reals.map(Element::Real).into_iter().chain([F32, F64].map(Element::Complex)) {
        for op in bundled::FOLDING {
            for fold in [Fold::Reduce, Fold::InclusiveScan, Fold::ExclusiveScan] {
                bundled::fold(List(&mut all), fold, element, op).transpose()?;
            }
        }
    }
    for key_bytes in [1, 2, 4, 8] {
        for value_bytes in [0, 1, 2, 4, 8, 16] {
            bundled::sort(List(&mut all), key_bytes, value_bytes)?;
        }
    }
    bundled::interpret(List(&mut all)).map(|()| all)
}

fn bundle() -> Result<Vec<u8>, Box<dyn Error>> {
    let keyed =
        |desc: &'static Desc| Source::new(&desc.into()).map(|source| (source.key(), source));
    let sources = kernels()?.into_iter().map(keyed).collect::<Result<BTreeMap<_, _>, _>>()?;
    let sources: Vec<_> = sources.values().collect();
    warpiter_compile::fetch_core()?;
    warpiter_compile::prepare()?;
    let compiled: Vec<_> =
        sources.par_chunks(BATCH).flat_map_iter(warpiter_compile::compile).collect();
    let mut writer = BundleWriter::default();
    for (source, ptx) in sources.into_iter().zip(compiled) {
        writer.add_ptx(source, &ptx?);
    }
    Ok(writer.to_bytes())
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-env-changed=WARPITER_NO_BUNDLE");
    let is_wanted = std::env::var_os("WARPITER_NO_BUNDLE").is_none_or(|value| value.is_empty());
    let bytes = if is_wanted { bundle() } else { Ok(BundleWriter::default().to_bytes()) };
    match bytes {
        Ok(bytes) => std::fs::write(
            std::path::Path::new(&std::env::var("OUT_DIR")?).join("kernels.warpiter"),
            bytes,
        )?,
        Err(error) => {
            eprintln!("{error}\nTo build without the GPU's kernels, set WARPITER_NO_BUNDLE=1.");
            std::process::exit(1);
        }
    }
    Ok(())
}
