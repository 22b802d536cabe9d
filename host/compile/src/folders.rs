//! Folders of built things, which other processes share and can leave in any state.

use crate::error::{self, Result};
use crate::progress;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use xxhash_rust::xxh3::Xxh3;

/// The file with the hash of all the others in a folder.
const SEAL: &str = "seal";
const PARTIAL: &str = "partial-";
/// A folder that was used more lately may be in use.
const IN_USE: Duration = Duration::from_secs(3600);

#[cfg(unix)]
fn user() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// Checks that no one but this user and the administrator can have put code in a folder.
pub(crate) fn check_private(dir: &Path) -> Result<()> {
    let metadata = fs::metadata(dir).map_err(error::at(dir))?;
    #[cfg(unix)]
    let is_private = {
        use std::os::unix::fs::MetadataExt;
        [0, user()].contains(&metadata.uid()) && metadata.mode() & 0o022 == 0
    };
    #[cfg(not(unix))]
    let is_private = metadata.is_dir();
    if is_private {
        Ok(())
    } else {
        Err(error::at(dir)(std::io::Error::new(
            ErrorKind::PermissionDenied,
            "other users can write it",
        )))
    }
}

/// Makes a folder, and any above it, that only this user can enter. One that exists must be private.
pub(crate) fn create_private(dir: &Path) -> Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(dir).map_err(error::at(dir))?;
    check_private(dir)
}

/// Where libraries are built if the cache cannot take them.
pub(crate) fn spare() -> Result<PathBuf> {
    #[cfg(not(unix))]
    let user = || "cache";
    let dir = std::env::temp_dir().join(format!("warpiter-{}", user()));
    create_private(&dir).map(|()| dir)
}

/// Takes note that a file or a folder has been used, if it can.
pub(crate) fn touch(path: &Path) {
    _ = filetime::set_file_mtime(path, filetime::FileTime::now());
}

/// What is in a folder, and when each was last used.
pub(crate) fn entries(
    dir: &Path,
) -> impl Iterator<Item = (SystemTime, fs::Metadata, PathBuf)> + use<> {
    let entry = |entry: fs::DirEntry| {
        entry.metadata().ok().and_then(|about| Some((about.modified().ok()?, about, entry.path())))
    };
    fs::read_dir(dir).into_iter().flatten().flatten().filter_map(entry)
}

/// Whether a name is this prefix and then a hash.
pub(crate) fn is_named(path: &Path, prefix: &str) -> bool {
    let hash = path.file_stem().and_then(|name| name.to_str()?.strip_prefix(prefix));
    hash.is_some_and(|hash| hash.len() >= 16 && hash.bytes().all(|digit| digit.is_ascii_hexdigit()))
}

/// Removes the folders with this prefix, but for so many that were used last and any that may be in use.
pub(crate) fn keep_newest(parent: &Path, prefix: &str, count: usize) {
    let mut all: Vec<_> = entries(parent).filter(|(.., path)| is_named(path, prefix)).collect();
    all.sort_by_key(|&(used, ..)| std::cmp::Reverse(used));
    for (_, _, path) in
        all.iter().skip(count).filter(|(used, ..)| used.elapsed().is_ok_and(|idle| idle > IN_USE))
    {
        _ = fs::remove_dir_all(path);
    }
}

fn hash_files(dir: &Path, hasher: &mut Xxh3) -> Result<()> {
    let mut all: Vec<_> = entries(dir).filter(|(.., path)| !path.ends_with(SEAL)).collect();
    all.sort_by(|a, b| a.2.cmp(&b.2));
    all.into_iter().try_for_each(|(_, about, path)| {
        hasher.update(path.file_name().unwrap_or_default().as_encoded_bytes());
        if about.is_dir() {
            hash_files(&path, hasher)
        } else {
            fs::read(&path).map(|bytes| hasher.update(&bytes)).map_err(error::at(&path))
        }
    })
}

fn seal_of(dir: &Path) -> Result<[u8; 16]> {
    let mut hasher = Xxh3::new();
    hash_files(dir, &mut hasher).map(|()| hasher.digest128().to_le_bytes())
}

fn is_whole(dir: &Path) -> bool {
    fs::read(dir.join(SEAL)).is_ok_and(|seal| seal_of(dir).is_ok_and(|found| seal == found))
}

/// Makes the folder `dir` unless it exists and is undamaged. It appears whole, and one process builds at a time.
pub(crate) fn build_once(
    dir: &Path,
    what: &str,
    build: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    if !is_whole(dir) {
        let (parent, lock_path) = (dir.parent().unwrap_or(dir), dir.with_file_name("lock"));
        let lock = fs::File::create(&lock_path).map_err(error::at(&lock_path))?;
        progress::showing(what, || {
            lock.lock().map_err(error::at(&lock_path))?;
            if is_whole(dir) {
                return Ok(());
            }
            // The compiler of a process that was killed may still be writing, so no name is used twice.
            let is_partial = |path: &Path| {
                path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PARTIAL))
            };
            entries(parent)
                .filter(|(.., path)| is_partial(path))
                .for_each(|(.., path)| _ = fs::remove_dir_all(path));
            let partial = tempfile::Builder::new()
                .prefix(PARTIAL)
                .tempdir_in(parent)
                .map_err(error::at(parent))?;
            build(partial.path())?;
            fs::write(partial.path().join(SEAL), seal_of(partial.path())?)
                .map_err(error::at(partial.path()))?;
            _ = fs::remove_dir_all(dir);
            fs::rename(partial.path(), dir).map_err(error::at(dir))
        })?;
    }
    touch(dir);
    Ok(dir.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::atomic::{AtomicUsize, Ordering};

    #[test]
    fn a_folder_is_built_once_and_again_if_it_is_damaged() {
        let (parent, builds) = (tempfile::tempdir().unwrap(), AtomicUsize::new(0));
        let (dir, left) = (parent.path().join("built"), parent.path().join("partial-left"));
        let file = dir.join("inner/file");
        let get = || {
            let build = |out: &Path| {
                builds.fetch_add(1, Ordering::Relaxed);
                create_private(&out.join("inner"))?;
                fs::write(out.join("inner/file"), "whole").map_err(error::at(out))
            };
            build_once(&dir, "it", build).unwrap();
            assert_eq!(fs::read(&file).unwrap(), b"whole");
        };
        assert!(
            build_once(&dir, "it", |_| Err(crate::error::CompileError::Malformed)).is_err()
                && !dir.exists()
        );
        fs::create_dir(&left).unwrap();
        std::thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(get)));
        assert!(builds.load(Ordering::Relaxed) == 1 && !left.exists());
        for damaged in ["who", "whale"] {
            fs::write(&file, damaged).unwrap();
            get();
        }
        fs::remove_file(&file).unwrap();
        get();
        assert_eq!(builds.load(Ordering::Relaxed), 4);
    }

    #[test]
    fn only_old_folders_of_ours_are_removed() {
        let parent = tempfile::tempdir().unwrap();
        let make = |name: String, hours: u32| {
            let dir = parent.path().join(name);
            fs::create_dir(&dir).unwrap();
            fs::File::open(&dir).unwrap().set_modified(SystemTime::now() - IN_USE * hours).unwrap();
            dir
        };
        let ours = [0, 0, 0, 2, 3]
            .into_iter()
            .zip(0..)
            .map(|(hours, k)| make(format!("device-{k:016x}"), hours));
        let all: Vec<_> = ours.chain([make("device-notes".into(), 9)]).collect();
        let left = || all.iter().map(|dir| dir.exists()).collect::<Vec<_>>();
        keep_newest(parent.path(), "device-", 4);
        assert_eq!(left(), [true, true, true, true, false, true]);
        keep_newest(parent.path(), "device-", 1);
        assert_eq!(left(), [true, true, true, false, false, true]);
    }
}
