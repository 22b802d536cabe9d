//! The disk cache of compiled kernels. A missing, damaged or unwritable entry only costs time.

use crate::error::{self, Result};
use crate::folders;
use crate::paths::{cache_dir, path_from_env};
use crate::ptx::Ptx;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs};
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::xxh3_128;

const DEFAULT_MEBIBYTES: u64 = 512;
const UNFINISHED: &str = "unfinished-";

/// The folder of compiled kernels.
fn kernels_dir() -> PathBuf {
    path_from_env("WARPITER_KERNEL_CACHE_DIR").unwrap_or_else(|| cache_dir().join("kernels"))
}

/// The kernels that one compiler has built.
pub(crate) struct Cache {
    dir: PathBuf,
    /// The limit on the size of all compilers' kernels together.
    pub(crate) most_bytes: u64,
}

impl Cache {
    pub(crate) fn new(compiler: &str) -> Self {
        let mebibytes =
            env::var("WARPITER_CACHE_MAX_MIB").ok().and_then(|text| text.trim().parse().ok());
        Self {
            dir: kernels_dir().join(format!("{:016x}", xxh3_128(compiler.as_bytes()) as u64)),
            most_bytes: mebibytes.unwrap_or(DEFAULT_MEBIBYTES).saturating_mul(1 << 20),
        }
    }

    fn path(&self, key: u128) -> PathBuf {
        self.dir.join(format!("{key:032x}.ptx"))
    }

    /// The checksum covers the key too, so that an entry is of no use under another's name.
    fn checksum_line(key: u128, text: &str) -> String {
        format!("// {:032x}", xxh3_128(text.as_bytes()) ^ key)
    }

    pub(crate) fn get(&self, key: u128) -> Option<Ptx> {
        folders::check_private(&self.dir).ok()?;
        let entry = fs::read_to_string(self.path(key)).ok()?;
        let (checksum, text) = entry.split_once('\n')?;
        folders::touch(&self.path(key));
        (checksum == Self::checksum_line(key, text)).then(|| Ptx::new(text.to_owned()))
    }

    fn new_file(&self) -> Result<NamedTempFile> {
        folders::create_private(&self.dir)?;
        NamedTempFile::with_prefix_in(UNFINISHED, &self.dir).map_err(error::at(&self.dir))
    }

    /// Stores an entry whole or not at all.
    pub(crate) fn put(&self, key: u128, ptx: &Ptx) -> Result<()> {
        let mut file = self.new_file()?;
        write!(file, "{}\n{}", Self::checksum_line(key, ptx.text()), ptx.text())
            .map_err(error::at(&self.dir))?;
        file.persist(self.path(key)).map(drop).map_err(|failed| error::at(&self.dir)(failed.error))
    }

    /// All compilers' entries, and what killed processes have left, with when each was last used and its size.
    fn files(&self) -> Vec<(SystemTime, u64, PathBuf)> {
        let dirs = folders::entries(self.dir.parent().unwrap_or(&self.dir))
            .filter(|(.., dir)| folders::is_named(dir, ""));
        let is_ours = |path: &Path| {
            folders::is_named(path, "")
                || path
                    .file_name()
                    .is_some_and(|name| name.to_string_lossy().starts_with(UNFINISHED))
        };
        let files =
            dirs.flat_map(|(.., dir)| folders::entries(&dir)).filter(|(.., path)| is_ours(path));
        files.map(|(used, about, path)| (used, about.len(), path)).collect()
    }

    /// Removes the entries that were used longest ago, until the rest fit.
    pub(crate) fn trim(&self) {
        let (mut files, mut kept) = (self.files(), 0);
        files.sort_unstable_by(|a, b| b.cmp(a));
        for (_, bytes, path) in files {
            kept += bytes;
            if kept > self.most_bytes {
                _ = fs::remove_file(path);
            }
        }
    }
}

/// The folder of compiled kernels, their bytes and the limit on those, or why none can be stored.
pub fn check_cache() -> Result<(PathBuf, u64, u64)> {
    let cache = Cache::new(crate::compiler::Compiler::version());
    cache.new_file()?.write_all(&[0; 4096]).map_err(error::at(&cache.dir))?;
    Ok((kernels_dir(), cache.files().iter().map(|file| file.1).sum(), cache.most_bytes))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    fn cache_in(dir: &Path, compiler: u64) -> Cache {
        Cache { dir: dir.join(format!("{compiler:016x}")), most_bytes: 3200 }
    }

    #[test]
    fn a_cut_changed_or_renamed_entry_is_a_miss() {
        let dir = tempfile::tempdir().unwrap();
        let cache = cache_in(dir.path(), 1);
        cache.put(7, &Ptx::new("one\ntwo\n".into())).unwrap();
        assert_eq!(cache.get(7).unwrap().text(), "one\ntwo\n");
        fs::copy(cache.path(7), cache.path(8)).unwrap();
        assert!(cache.get(8).is_none() && cache_in(dir.path(), 2).get(7).is_none());
        let whole = fs::read(cache.path(7)).unwrap();
        for at in 0..whole.len() {
            for damaged in
                [whole[..at].to_vec(), [&whole[..at], &[whole[at] ^ 1], &whole[at + 1..]].concat()]
            {
                fs::write(cache.path(7), damaged).unwrap();
                assert!(cache.get(7).is_none());
            }
        }
    }

    #[test]
    #[cfg(unix)]
    fn a_folder_that_others_can_write_is_not_used() {
        use std::os::unix::fs::PermissionsExt;
        let dir = tempfile::tempdir().unwrap();
        let (cache, ptx) = (cache_in(&dir.path().join("new"), 1), Ptx::new("code".into()));
        cache.put(7, &ptx).unwrap();
        for path in [dir.path().join("new"), cache.dir.clone(), cache.path(7)] {
            assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o077, 0);
        }
        fs::set_permissions(&cache.dir, fs::Permissions::from_mode(0o707)).unwrap();
        assert!(cache.get(7).is_none() && cache.put(8, &ptx).is_err());
    }

    #[test]
    fn the_entries_that_were_used_last_are_kept() {
        let dir = tempfile::tempdir().unwrap();
        let (caches, notes) = (
            [1, 2].map(|compiler| cache_in(dir.path(), compiler)),
            cache_in(dir.path(), 1).dir.join("notes"),
        );
        let of = |key: u128| &caches[key as usize % 2];
        for key in 0..6 {
            of(key).put(key, &Ptx::new("x".repeat(1000))).unwrap();
            let used = SystemTime::now() - Duration::from_secs(100 - key as u64);
            fs::File::open(of(key).path(key)).unwrap().set_modified(used).unwrap();
        }
        fs::write(&notes, [0; 9000]).unwrap();
        of(1).get(1).unwrap();
        caches[0].trim();
        assert_eq!((0..6).filter(|&key| of(key).get(key).is_some()).collect::<Vec<_>>(), [1, 4, 5]);
        assert!(notes.exists());
    }
}
