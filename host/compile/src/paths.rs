//! Where the caches and the bundle are, by the environment.

use std::env;
use std::path::PathBuf;

/// The name of the bundle that a program looks for beside its executable.
pub const BUNDLE_FILE: &str = "kernels.warpiter";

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
