//! Which compiler a program takes, and what it does if that has no `core`.

use crate::deployment::{Result, run_child};
use crate::needs_core;

#[test]
fn a_later_compiler_stands_in_for_one_that_is_gone() -> Result<()> {
    needs_core();
    let (program, cache) = (&std::env::current_exe()?, tempfile::tempdir()?);
    let built_by =
        |version: &str| run_child(program, cache.path(), &[("BUILT_BY", version.as_ref())]);
    assert!(built_by("rustc 1.9.0 (gone)")?.contains("compiled"));
    assert!(built_by("rustc 1.1000.0 (gone)").unwrap_err().contains("nor a later one"));
    Ok(())
}

#[test]
#[cfg(unix)]
fn a_program_never_starts_conda() -> Result<()> {
    use std::fs;
    let (program, dir) = (&std::env::current_exe()?, tempfile::tempdir()?);
    let rustc =
        "case $1 in --version) echo rustc 9.0.0;; --print=sysroot) echo /none;; *) exit 1;; esac";
    let client = ": >\"$WARPITER_CACHE_DIR/started\"";
    for (name, text) in
        [("rustc", rustc), ("micromamba", client), ("mamba", client), ("conda", client)]
    {
        fs::write(dir.path().join(name), format!("#!/bin/sh\n{text}\n"))?;
        fs::set_permissions(
            dir.path().join(name),
            std::os::unix::fs::PermissionsExt::from_mode(0o700),
        )?;
    }
    let here = dir.path().as_os_str();
    let settings =
        [("WARPITER_RUSTC", "rustc".as_ref()), ("WARPITER_CACHE_DIR", here), ("PATH", here)];
    let complaint = run_child(program, dir.path(), &settings).unwrap_err();
    assert!(complaint.contains("`cargo warpiter doctor --fix`"), "{complaint}");
    assert!(!dir.path().join("started").exists());
    Ok(())
}
