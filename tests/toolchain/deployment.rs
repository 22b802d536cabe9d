//! A program finds its kernels in a bundle or the cache, and says what to run if it cannot.
//!
//! Each case is a process of its own: this test program, running only `child`.

use crate::{cpu, needs_core};
use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::Command;
use warpiter::prelude::*;
use warpiter_compile::{BUNDLE_FILE, Build, BundleWriter, Source};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
pub const NO_COMPILER: (&str, &str) = ("WARPITER_RUSTC", "no-such-rustc");

fn job(x: &Buffer<u64>) -> impl Job {
    x.iter().map(op!(|v| v.rotate_left(13))).to_vec()
}

/// Run on its own, this compiles the job. As a child it may be given a bundle to embed.
#[test]
fn child() -> Result<()> {
    if std::env::var_os("IS_CHILD").is_none() {
        needs_core();
    } else {
        if let Ok(compiler) = std::env::var("BUILT_BY") {
            Build { compiler, sysroot: "/gone".into(), ..Build::own() }.adopt()?;
        }
        tracing_subscriber::fmt()
            .with_max_level(tracing_subscriber::filter::LevelFilter::DEBUG)
            .init();
        transform(cpu().zeros::<u8>(6)?.shaped(&[2, 3])?.permute(&[1, 0])?, &mut cpu().zeros(6)?)
            .run(&cpu())?;
    }
    let embed = |path| warpiter::embed_bundle(fs::read(path).unwrap().leak());
    let ptx =
        std::env::var_os("EMBED").map_or(Ok(()), embed).and_then(|()| job(&cpu().zeros(1)?).ptx());
    let ptx = ptx.unwrap_or_else(|error| panic!("{error}"));
    assert!(ptx.iter().all(|variant| variant.contains(".entry warpiter_")));
    Ok(())
}

pub fn child_command(program: &Path, cache: &Path) -> Command {
    let mut child = Command::new(program);
    child.args(["--exact", "--nocapture", "deployment::child"]).env("IS_CHILD", "1");
    child.env("WARPITER_KERNEL_CACHE_DIR", cache).env_remove("WARPITER_BUNDLE");
    child
}

/// What the child printed, as an error if it failed.
pub fn run_child(
    program: &Path,
    cache: &Path,
    settings: &[(&str, &OsStr)],
) -> std::result::Result<String, String> {
    let output = child_command(program, cache).envs(settings.iter().copied()).output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if text.contains("1 passed") { Ok(text) } else { Err(text) }
}

#[test]
fn a_bundle_stands_in_for_the_compiler() -> Result<()> {
    needs_core();
    let dir =
        tempfile::Builder::new().prefix("with späce").tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let (program, bundle, cache) =
        (dir.path().join("program"), dir.path().join("elsewhere"), dir.path().join("cache"));
    fs::hard_link(std::env::current_exe()?, &program)?;
    let run = |setting: Option<&str>| {
        let settings = [(NO_COMPILER.0, NO_COMPILER.1.as_ref())]
            .into_iter()
            .chain(setting.map(|name| (name, bundle.as_os_str())));
        run_child(&program, &cache, &settings.collect::<Vec<_>>())
    };
    let complaint = run(None).unwrap_err();
    assert!(
        complaint.contains(&format!("cargo warpiter build-ptx {}", program.display())),
        "{complaint}"
    );

    let mut writer = BundleWriter::default();
    let trees = warpiter_compile::scan(&fs::read(&program)?);
    for tree in trees.iter().filter(|tree| format!("{tree:?}").contains("rotate_left")) {
        let source = Source::new(tree)?;
        // The last entry must be one that the child needs.
        if source.to_string().contains(file!()) {
            writer.add_ptx(&source, &warpiter_compile::find(&source)?);
        }
    }
    let mut bytes = writer.to_bytes();
    fs::write(&bundle, &bytes)?;
    assert!(
        run(Some("WARPITER_BUNDLE"))?.contains("found in a bundle") && run(Some("EMBED")).is_ok()
    );

    fs::write(&bundle, &bytes[..bytes.len() - 1])?;
    assert!(run(Some("WARPITER_BUNDLE")).unwrap_err().contains("is damaged"));

    bytes[20] ^= 1;
    fs::write(&bundle, &bytes)?;
    assert!(
        run(Some("WARPITER_BUNDLE")).unwrap_err().contains("is stale")
            && run(Some("EMBED")).unwrap_err().contains("is stale")
    );

    fs::write(dir.path().join(BUNDLE_FILE), writer.to_bytes())?;
    run(None)?;
    Ok(())
}
