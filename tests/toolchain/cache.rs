//! The disk cache under other processes, damage and change. Each child is `deployment::child`.

use crate::deployment::{NO_COMPILER, Result, child_command, run_child};
use crate::{cpu, needs_core};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;
use warpiter::prelude::*;

fn entries(cache: &Path) -> Vec<PathBuf> {
    let inside =
        |dir: PathBuf| fs::read_dir(dir).into_iter().flatten().map(|entry| entry.unwrap().path());
    inside(cache.into())
        .flat_map(inside)
        .filter(|path| path.extension().is_some_and(|end| end == "ptx"))
        .collect()
}

#[test]
fn processes_fill_it_at_once_and_are_killed_and_damage_is_mended() -> Result<()> {
    needs_core();
    let (program, cache) =
        (&std::env::current_exe()?, tempfile::Builder::new().prefix("the cäche").tempdir()?);
    let (cache, litter) = (cache.path(), tempfile::tempdir()?);
    let is_filled =
        || run_child(program, cache, &[(NO_COMPILER.0, NO_COMPILER.1.as_ref())]).is_ok();
    assert!(!is_filled());
    let doomed = (0..6).map(|_| {
        child_command(program, cache)
            .env("TMPDIR", litter.path())
            .stdout(std::process::Stdio::null())
            .spawn()
    });
    let doomed = doomed.collect::<std::io::Result<Vec<_>>>()?;
    std::thread::scope(|scope| {
        (0..3).for_each(|_| _ = scope.spawn(|| run_child(program, cache, &[]).unwrap()));
        for mut child in doomed {
            std::thread::sleep(Duration::from_millis(250));
            child.kill().and_then(|()| child.wait()).unwrap();
        }
    });
    assert!(is_filled());

    let (all, whole) = (entries(cache), fs::read(&entries(cache)[0])?);
    for damaged in [&whole[..whole.len() / 2], b"\xff"] {
        fs::write(&all[0], damaged)?;
        assert!(!is_filled() && run_child(program, cache, &[]).is_ok() && is_filled());
    }
    Ok(())
}

#[test]
fn a_cache_that_takes_nothing_only_costs_time() -> Result<()> {
    needs_core();
    let (program, dir) = (&std::env::current_exe()?, tempfile::tempdir()?);
    // Not even the administrator can make a folder in a file.
    assert!(run_child(program, &program.join("cache"), &[])?.contains("a kernel cannot be cached"));
    run_child(program, dir.path(), &[("WARPITER_CACHE_MAX_MIB", "0".as_ref())])?;
    assert_eq!(entries(dir.path()), [] as [PathBuf; 0]);
    Ok(())
}

#[test]
#[cfg(unix)]
fn another_compiler_has_other_entries_and_tracing_says_what_happens() -> Result<()> {
    needs_core();
    let (program, dir) = (&std::env::current_exe()?, tempfile::tempdir()?);
    let (first, second) =
        (run_child(program, dir.path(), &[])?, run_child(program, dir.path(), &[])?);
    assert!(
        first.contains("compiled") && first.contains("deployment.rs") && first.contains("planned"),
        "{first}"
    );
    assert!(second.contains("found in the cache") && !second.contains("compiled"), "{second}");

    // It has a version, and compiles nothing.
    let other = dir.path().join("rustc");
    fs::write(
        &other,
        "#!/bin/sh\ncase $1 in --version) echo rustc 9.0.0;; --print=sysroot) echo /none;; *) exit 1;; esac\n",
    )?;
    fs::set_permissions(&other, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    let settings = [
        ("WARPITER_RUSTC", other.as_os_str()),
        ("WARPITER_CACHE_DIR", dir.path().as_os_str()),
        ("CARGO_NET_OFFLINE", "true".as_ref()),
    ];
    assert!(
        run_child(program, dir.path(), &settings)
            .unwrap_err()
            .contains("rustc 9.0.0 has no `core`")
    );
    Ok(())
}

#[test]
fn a_change_to_an_op_or_to_what_it_calls_is_a_new_kernel() -> Result<()> {
    needs_core();
    macro_rules! ptx {
        ($inner:literal, $outer:literal) => {{
            #[device]
            fn deep(v: u32) -> u32 {
                v ^ $inner
            }
            #[device]
            fn helper(v: u32) -> u32 {
                deep(v).count_ones()
            }
            cpu().zeros(1)?.iter().map(op!(|v| helper(v) ^ $outer)).sum().ptx()?.remove(0)
        }};
    }
    let numbers = ["111111", "222222", "333333", "444444"];
    let all = [ptx!(111_111, 333_333), ptx!(222_222, 333_333), ptx!(111_111, 444_444)];
    let found = all.map(|ptx| numbers.map(|number| u8::from(ptx.contains(&format!(" {number};")))));
    assert_eq!(found, [[1, 0, 1, 0], [0, 1, 1, 0], [1, 0, 0, 1]]);
    Ok(())
}
