//! The disk cache of compiled kernels. A missing, damaged or unwritable entry only costs time.

use crate::{Ptx, Result, error};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};
use xxhash_rust::xxh3::xxh3_128;

/// The path in an environment variable, unless it is unset or empty.
pub(crate) fn path_from_env(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The folder for everything that is built on demand: `WARPITER_CACHE_DIR`, or `warpiter` in the
/// user's cache folder.
pub fn cache_dir() -> PathBuf {
    let dir = path_from_env("WARPITER_CACHE_DIR").unwrap_or_else(|| {
        let base = path_from_env("XDG_CACHE_HOME").or_else(|| path_from_env("LOCALAPPDATA"));
        base.or_else(|| Some(env::home_dir()?.join(".cache")))
            .unwrap_or_else(|| ".cache".into())
            .join("warpiter")
    });
    std::path::absolute(&dir).unwrap_or(dir)
}

/// Makes a folder, and any above it, that only this user can enter.
pub(crate) fn create_private(dir: &Path) -> Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(dir).map_err(error::at(dir))
}

/// The kernels that one compiler has built.
pub(crate) struct Cache {
    dir: PathBuf,
}

impl Cache {
    pub(crate) fn new(compiler: &str) -> Self {
        let base = path_from_env("WARPITER_KERNEL_CACHE_DIR")
            .unwrap_or_else(|| cache_dir().join("kernels"));
        Self { dir: base.join(format!("{:016x}", xxh3_128(compiler.as_bytes()) as u64)) }
    }

    fn path(&self, key: u128) -> PathBuf {
        self.dir.join(format!("{key:032x}.ptx"))
    }

    fn checksum_line(text: &str) -> String {
        format!("// {:032x}", xxh3_128(text.as_bytes()))
    }

    pub(crate) fn get(&self, key: u128) -> Option<Ptx> {
        let entry = fs::read_to_string(self.path(key)).ok()?;
        let (checksum, text) = entry.split_once('\n')?;
        (checksum == Self::checksum_line(text)).then(|| Ptx::new(text.to_owned()))
    }

    /// Stores an entry whole or not at all.
    pub(crate) fn put(&self, key: u128, ptx: &Ptx) -> Option<()> {
        create_private(&self.dir).ok()?;
        let mut file = tempfile::NamedTempFile::new_in(&self.dir).ok()?;
        write!(file, "{}\n{}", Self::checksum_line(ptx.text()), ptx.text()).ok()?;
        file.persist(self.path(key)).ok().map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_truncated_entry_is_a_miss() {
        let dir = tempfile::tempdir().unwrap();
        let cache = Cache { dir: dir.path().join("new") };
        cache.put(7, &Ptx::new("one\ntwo\n".into())).unwrap();
        assert_eq!(cache.get(7).unwrap().text(), "one\ntwo\n");
        assert!(cache.get(8).is_none());
        let whole = fs::read(cache.path(7)).unwrap();
        fs::write(cache.path(7), &whole[..whole.len() - 4]).unwrap();
        assert!(cache.get(7).is_none());
    }
}
