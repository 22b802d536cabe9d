//! Compiles the kernels of `src/jobs/bundled.rs` and `templates`, and the snippets, for the library to carry.

#[expect(dead_code, reason = "only the CPU has some of the jobs")]
#[path = "src/jobs/bundled.rs"]
mod bundled;
#[path = "src/jobs/templates/mod.rs"]
mod templates;

use bundled::{Fold, Visitor};
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::error::Error;
use templates::Set;
use templates::groups::{self, CHAIN_SIZES, ChainForm, Folds};
use templates::tables::{self, Build, GROUP_SIZES, Probe};
use warpiter::Job;
use warpiter_compile::{BundleWriter, Source};
use warpiter_device::desc::Desc;
use warpiter_device::dynamic::{self, Binary, Scalar, Unary};

const WORDS: [usize; 9] = [1, 2, 4, 8, 16, 32, 64, 128, 256];
const FOLDS: [Fold; 3] = [Fold::Reduce, Fold::InclusiveScan, Fold::ExclusiveScan];

struct List<'a>(&'a mut Vec<&'static Desc>);

impl<A> Visitor<A> for List<'_> {
    fn visit<J: Job<Output = ()>>(self, _: impl FnOnce(A) -> J) -> warpiter::Result<()> {
        self.0.extend(J::kernels());
        Ok(())
    }
}

fn list_groups(all: &mut Vec<&'static Desc>) -> warpiter::Result<()> {
    for folds in [Folds::One, Folds::Two, Folds::TwoAndEnd] {
        for (sizes, has_offsets) in
            CHAIN_SIZES.into_iter().flat_map(|own| [(own, false), (own, true)])
        {
            let form = ChainForm { folds, sizes, has_offsets, has_positions: true };
            groups::chain(List(all), form)?;
            groups::chain(
                List(all),
                ChainForm { has_positions: !form.can_lack_positions(), ..form },
            )?;
        }
    }
    [4, 8].into_iter().try_for_each(|bytes| groups::greatest_of_rows(List(all), bytes))
}

fn list_tables(all: &mut Vec<&'static Desc>) -> warpiter::Result<()> {
    use Scalar::*;
    for index in [4, 8] {
        WORDS.into_iter().try_for_each(|bytes| tables::bins(List(all), [index, bytes], None))?;
        for sum in [U32, U64, F32, F64] {
            tables::bins(List(all), [index, 0], Some(sum))?;
        }
    }
    GROUP_SIZES.into_iter().try_for_each(|sizes| tables::groups(List(all), sizes))?;
    for probe in [Probe::Find, Probe::Join, Probe::LeftJoin] {
        tables::probe_narrow(List(all), probe)?;
        tables::probe_wide(List(all), probe)?;
    }
    all.extend([Build::<u64>::kernels(), Build::<u128>::kernels()].concat());
    let forms = [(4, true), (4, false), (8, false)];
    forms
        .into_iter()
        .try_for_each(|(bytes, is_narrow)| tables::expansion(List(all), bytes, is_narrow))
}

fn kernels() -> warpiter::Result<Vec<&'static Desc>> {
    use Scalar::*;
    let mut all = warpiter::job::Transfer::<u8>::kernels();
    for scalar in [U32, I32, U64, I64, F32, F64] {
        all.extend(Unary::ALL.iter().filter_map(|&op| dynamic::unary_snippet(scalar, op)));
        all.extend(Binary::ALL.iter().filter_map(|&op| dynamic::binary_snippet(scalar, op)));
    }
    all.extend([dynamic::BF16_SNIPPET, dynamic::FAIL_SNIPPET]);
    let pairs = WORDS.into_iter().flat_map(|bytes| WORDS.map(|other| [bytes, other]));
    for (sizes @ [bytes, other], flag) in pairs.flat_map(|sizes| [(sizes, false), (sizes, true)]) {
        templates::transform_in_order(List(&mut all), bytes, other)?;
        templates::transform_by_tiles(List(&mut all), sizes, flag)?;
        FOLDS
            .into_iter()
            .try_for_each(|fold| templates::fold(List(&mut all), fold, bytes, other, flag))?;
        templates::segments_fold(List(&mut all), bytes)?;
        templates::keyed_fold(List(&mut all), sizes)?;
        templates::keyed_scan(List(&mut all), sizes, flag)?;
        templates::selection(List(&mut all), bytes, flag)?;
        templates::three_ways(List(&mut all), bytes)?;
        templates::sort(List(&mut all), bytes)?;
        templates::segments_sort(List(&mut all), sizes)?;
        templates::greatest(List(&mut all), sizes)?;
        templates::bounds(List(&mut all), bytes, flag)?;
        templates::merged(List(&mut all), bytes)?;
        Set::ALL.into_iter().try_for_each(|set| templates::sets(List(&mut all), bytes, set))?;
        [I32, I64, U64, F32, F64]
            .into_iter()
            .try_for_each(|scalar| templates::histogram(List(&mut all), scalar, bytes))?;
    }
    list_groups(&mut all)?;
    list_tables(&mut all)?;
    for key_bytes in [1, 2, 4, 8] {
        for value_bytes in [0, 1, 2, 4, 8, 16] {
            bundled::sort(List(&mut all), key_bytes, value_bytes)?;
        }
    }
    Ok(all)
}

fn bundle() -> Result<Vec<u8>, Box<dyn Error>> {
    let mut kernels = kernels()?;
    kernels.sort_by_key(|desc| desc.id);
    kernels.dedup_by_key(|desc| desc.id);
    let keyed =
        |desc: &'static Desc| Source::new(&desc.into()).map(|source| (source.key(), source));
    let sources = kernels.into_iter().map(keyed).collect::<Result<BTreeMap<_, _>, _>>()?;
    let sources: Vec<_> = sources.values().collect();
    warpiter_compile::fetch_core()?;
    warpiter_compile::prepare()?;
    let compiled: Vec<_> = sources
        .par_chunks(warpiter_compile::BATCH)
        .flat_map_iter(warpiter_compile::compile)
        .collect();
    let mut writer = BundleWriter::default();
    for (source, ptx) in sources.into_iter().zip(compiled) {
        let ptx = ptx?;
        // A snippet's panic would need a kernel around it that is ready for one.
        if source.text().contains("Snippet<") && ptx.can_panic() {
            return Err(format!("this snippet can panic:\n{}", source.text()).into());
        }
        writer.add_ptx(source, &ptx);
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
