//! Makes the GPU's copy of the `half` crate use the GPU's instructions, and round an `f64` to an `f16` as the host's does.
//!
//! On the host, `half` uses the processor's instructions. Its portable code, which a GPU would get, takes dozens of
//! instructions for a conversion. It also drops the low half of an `f64` first, and so rounds some values the other way.
//!
//! The copy also does without `zerocopy`, whose macros take longer to build than all the rest of the device library.

use crate::error::{self, CompileError, Result};
use crate::packages::{Package, copy_package, edit};
use std::fs;
use std::path::Path;

/// The settings that make cargo take the copy. A path in them counts from above their folder.
pub(crate) const CONFIG: &str = "half/patch.toml";
const PATCH: &str = "patch.warpiter.half.path = 'half'";

/// The module of GPU instructions that the copy gets.
pub(crate) const INSTRUCTIONS: &str = include_str!("../gpu-workspace/half.rs");
/// The functions of `binary16/arch.rs` that the module replaces.
const REPLACED: [&str; 6] =
    ["f32_to_f16", "f16_to_f32", "f16_to_f64", "add_f16", "subtract_f16", "multiply_f16"];

/// The macros that stand in for those of `zerocopy`, before the first module.
const CASTS: &str = "
macro_rules! transmute { ($value:expr) => { unsafe { ::core::mem::transmute($value) } } }
macro_rules! transmute_ref { ($value:expr) => { transmute!($value) } }
macro_rules! transmute_mut { ($value:expr) => { transmute!($value) } }
mod bfloat;";

const PORTABLE: &str = "f64_to_f16_fallback";
const AS_HOST: &str = "f64_to_f16_as_on_the_host";

/// x86 goes by way of `f32`. Arm rounds once, which rounding to odd on the way imitates.
const BODY: &str = if cfg!(any(target_arch = "x86", target_arch = "x86_64")) {
    "f32_to_f16(value as f32)"
} else if cfg!(target_arch = "aarch64") {
    "let single = value as f32; \
     let toward_zero = single.to_bits() - ((single as f64).abs() > value.abs()) as u32; \
     f32_to_f16(f32::from_bits(toward_zero | (single as f64 != value) as u32))"
} else {
    "f64_to_f16_fallback(value)"
};

/// Writes the changed copy into the workspace, unless an earlier build has.
pub(crate) fn patch(workspace: &Path, packages: &[Package]) -> Result<()> {
    let (copy, config) = (workspace.join("half"), workspace.join(CONFIG));
    if config.exists() {
        return Ok(());
    }
    let half =
        packages.iter().find(|package| package.name == "half").ok_or(CompileError::Malformed)?;
    copy_package(half.folder(), &copy)?;
    drop_zerocopy(&copy)?;
    let module = copy.join("src/gpu.rs");
    fs::write(&module, INSTRUCTIONS).map_err(error::at(&module))?;
    edit(&copy.join("src/lib.rs"), |text| {
        format!("#![feature(asm_experimental_arch)]\n{text}\nmod gpu;\n")
    })?;
    edit(&copy.join("src/binary16/arch.rs"), |text| {
        let text = text
            .replace(PORTABLE, AS_HOST)
            .replace(&format!("fn {AS_HOST}"), &format!("fn {PORTABLE}"));
        let text = REPLACED.iter().fold(text, |text, name| {
            text.replace(&format!("fn {name}("), &format!("fn portable_{name}("))
                + &format!("pub(crate) use crate::gpu::{name};\n")
        });
        format!("{text}\n#[inline]\nfn {AS_HOST}(value: f64) -> u16 {{ {BODY} }}\n")
    })?;
    edit(&copy.join("src/binary16.rs"), |text| compare_as_f32(text, "f16"))?;
    edit(&copy.join("src/bfloat.rs"), |text| {
        compare_as_f32(text, "bf16")
            .replace("Self::from_f32_const(value)", "bf16(crate::gpu::f32_to_bf16(value))")
            .replace("self.to_f32_const()", "crate::gpu::bf16_to_f32(self.0)")
    })?;
    fs::write(&config, PATCH).map_err(error::at(&config))
}

/// Takes `zerocopy` out of the manifest, and its traits out of the source. Its casts become plain ones, which the host's build
/// of the same source has checked.
fn drop_zerocopy(copy: &Path) -> Result<()> {
    edit(&copy.join("Cargo.toml"), |text| {
        let tables = text.split("\n[").filter(|table| !table.starts_with("dependencies.zerocopy]"));
        tables.collect::<Vec<_>>().join("\n[")
    })?;
    for file in ["bfloat/convert.rs", "bfloat.rs", "binary16.rs", "slice.rs", "lib.rs"] {
        edit(&copy.join("src").join(file), |text| {
            let is_kept = |line: &&str| {
                !["use zerocopy::", "#[derive(FromBytes,"]
                    .iter()
                    .any(|start| line.trim().starts_with(start))
            };
            let text: String = text.split_inclusive('\n').filter(is_kept).collect();
            text.replace(": FromBytes + IntoBytes + Immutable", "").replace("\nmod bfloat;", CASTS)
        })?;
    }
    Ok(())
}

/// Has each comparison of the type `name` return that of two `f32`s, in place of its own branches over bits.
fn compare_as_f32(text: String, name: &str) -> String {
    let methods = ["eq", "lt", "le", "gt", "ge"].map(|method| (method, "bool"));
    methods.into_iter().chain([("partial_cmp", "Option<Ordering>")]).fold(
        text,
        |text, (method, result)| {
            let start = format!("fn {method}(&self, other: &{name}) -> {result} {{");
            text.replace(
                &start,
                &format!("#[inline] {start} return self.to_f32().{method}(&other.to_f32());"),
            )
        },
    )
}
