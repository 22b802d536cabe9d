//! Makes the GPU's copy of the `half` crate round an `f64` to an `f16` as the host's copy does.
//!
//! On the host, `half` uses the processor's instructions. Its portable code, which a GPU would get, drops the low half of
//! the `f64` first and so rounds some values the other way.

use crate::error::{self, CompileError, Result};
use crate::packages::{Package, copy_package, edit};
use std::fs;
use std::path::Path;

/// The settings that make cargo take the copy. A path in them counts from above their folder.
pub(crate) const CONFIG: &str = "half/patch.toml";
const PATCH: &str = "patch.warpiter.half.path = 'half'";

const PORTABLE: &str = "f64_to_f16_fallback";
const AS_HOST: &str = "f64_to_f16_as_on_the_host";

/// x86 goes by way of `f32`. Arm rounds once, which rounding to odd on the way imitates.
const BODY: &str = if cfg!(any(target_arch = "x86", target_arch = "x86_64")) {
    "f32_to_f16_fallback(value as f32)"
} else if cfg!(target_arch = "aarch64") {
    "let single = value as f32; \
     let toward_zero = single.to_bits() - ((single as f64).abs() > value.abs()) as u32; \
     f32_to_f16_fallback(f32::from_bits(toward_zero | (single as f64 != value) as u32))"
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
    edit(&copy.join("src/binary16/arch.rs"), |text| {
        let text = text
            .replace(PORTABLE, AS_HOST)
            .replace(&format!("fn {AS_HOST}"), &format!("fn {PORTABLE}"));
        format!("{text}\n#[inline]\nfn {AS_HOST}(value: f64) -> u16 {{ {BODY} }}\n")
    })?;
    fs::write(&config, PATCH).map_err(error::at(&config))
}
