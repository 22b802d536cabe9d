//! Makes the GPU's copy of the `half` crate round an `f64` to an `f16` as the host's copy does.
//!
//! On the host, `half` uses the processor's instructions. Its portable code, which a GPU would get, drops the low half of
//! the `f64` first and so rounds some values the other way.

use crate::{CompileError, Result, error};
use std::fs;
use std::path::Path;

/// What makes cargo take the copy.
pub(crate) const CONFIG: &str = "--config=patch.crates-io.half.path='half'";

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

fn copy_folder(from: &Path, to: &Path) -> std::io::Result<()> {
    fs::create_dir_all(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let (from, to) = entry.map(|entry| (entry.path(), to.join(entry.file_name())))?;
        // A plain copy would keep a vendored file read-only.
        if from.is_dir() { copy_folder(&from, &to) } else { fs::write(to, fs::read(from)?) }
    })
}

/// Writes the changed copy into the workspace. `metadata` is what `cargo metadata` says of that.
pub(crate) fn patch(workspace: &Path, metadata: &str) -> Result<()> {
    let manifests =
        metadata.split("\"manifest_path\":\"").skip(1).filter_map(|rest| rest.split('"').next());
    let source = (manifests
        .map(|manifest| Path::new(&manifest.replace("\\\\", "\\")).with_file_name("")))
    .find(|dir| dir.join("src/binary16/arch.rs").is_file())
    .ok_or(CompileError::Malformed)?;
    let (copy, file) = (workspace.join("half"), workspace.join("half/src/binary16/arch.rs"));
    copy_folder(&source, &copy).map_err(error::at(&copy))?;
    let text = fs::read_to_string(&file).map_err(error::at(&file))?;
    let text = text
        .replace(PORTABLE, AS_HOST)
        .replace(&format!("fn {AS_HOST}"), &format!("fn {PORTABLE}"));
    fs::write(&file, format!("{text}\n#[inline]\nfn {AS_HOST}(value: f64) -> u16 {{ {BODY} }}\n"))
        .map_err(error::at(&file))
}
