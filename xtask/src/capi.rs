//! The C library: its header, its installation, and its test.

use crate::cargo::{self, output};
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The name that `host/capi/build.rs` gives the library, and the one that linkers look for.
const NAMES: [&str; 2] = if cfg!(target_vendor = "apple") {
    ["libwarpiter.0.dylib", "libwarpiter.dylib"]
} else {
    ["libwarpiter.so.0", "libwarpiter.so"]
};
pub(crate) const RELEASE: [&str; 2] = ["--package=warpiter-capi", "--release"];

fn home() -> PathBuf {
    cargo::workspace().join("host/capi")
}

fn header() -> Result<Vec<u8>> {
    let config =
        cbindgen::Config::from_file(home().join("cbindgen.toml")).map_err(anyhow::Error::msg)?;
    let mut text = Vec::new();
    cbindgen::Builder::new()
        .with_config(config)
        .with_src(home().join("src/lib.rs"))
        .generate()?
        .write(&mut text);
    Ok(text)
}

pub(crate) fn write_header() -> Result<()> {
    Ok(fs::write(home().join("include/warpiter.h"), header()?)?)
}

/// Builds the library with these arguments of cargo's, and puts it, its header and its pkg-config file under `prefix`.
pub(crate) fn install(prefix: &Path, build: &[&str]) -> Result<()> {
    ensure!(
        cfg!(unix),
        "on Windows, run `cargo build --release -p warpiter-capi`, and take warpiter_c.dll and the header"
    );
    let built = cargo::build_library(build, "warpiter_c")?;
    let (lib, include) = (prefix.join("lib"), prefix.join("include"));
    [&lib.join("pkgconfig"), &include].into_iter().try_for_each(fs::create_dir_all)?;
    // Programs that have the old one open keep it.
    for name in NAMES {
        let _ = fs::remove_file(lib.join(name));
    }
    fs::copy(built, lib.join(NAMES[0]))?;
    #[cfg(unix)]
    std::os::unix::fs::symlink(NAMES[0], lib.join(NAMES[1]))?;
    fs::copy(home().join("include/warpiter.h"), include.join("warpiter.h"))?;
    let package = concat!(
        "prefix=${pcfiledir}/../..\n\n",
        "Name: warpiter\n",
        "Description: Strided copies, algorithms and task flow for NVIDIA GPUs and the CPU\n",
        "Version: ",
        env!("CARGO_PKG_VERSION"),
        "\n",
        "Cflags: -I${prefix}/include\n",
        "Libs: -L${prefix}/lib -lwarpiter\n"
    );
    Ok(fs::write(lib.join("pkgconfig/warpiter.pc"), package)?)
}

pub(crate) fn build_test(prefix: &Path) -> Result<PathBuf> {
    build_program(&home().join("tests/main.c"), prefix, "test-c")
}

/// Builds a program beside an installed library, as a user would.
fn build_program(source: &Path, prefix: &Path, name: &str) -> Result<PathBuf> {
    let flags = output(
        Command::new("pkg-config")
            .args(["--cflags", "--libs", "warpiter"])
            .env("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig")),
    )?;
    let (program, mut compiler) =
        (prefix.join(name), Command::new(env::var_os("CC").unwrap_or("cc".into())));
    compiler.args([
        "-std=c11",
        "-g",
        "-Wall",
        "-Wextra",
        "-Wpedantic",
        "-Werror",
        "-Wl,-rpath,$ORIGIN/lib",
    ]);
    output(compiler.arg(source).args(flags.split_whitespace()).arg("-o").arg(&program))?;
    Ok(program)
}

pub(crate) fn check() -> Result<()> {
    let (header_path, header) = (home().join("include/warpiter.h"), header()?);
    ensure!(fs::read(&header_path)? == header, "the C header is stale: run `cargo xtask c-header`");
    output(
        Command::new("c++")
            .args(["-fsyntax-only", "-Wall", "-Werror", "-include"])
            .arg(header_path)
            .args(["-xc++", "/dev/null"]),
    )?;
    let (header, test) =
        (String::from_utf8(header)?, fs::read_to_string(home().join("tests/main.c"))?);
    let calls = header
        .split('(')
        .filter_map(|before| before.rsplit([' ', '*']).next())
        .filter(|name| name.starts_with("warpiter_") && !name.ends_with(')'));
    let unused: Vec<_> = calls.filter(|name| !test.contains(&format!("{name}("))).collect();
    ensure!(unused.is_empty(), "the C test does not call {unused:?}");

    let prefix = tempfile::tempdir()?;
    // Any test target gives the features of `cargo test --workspace`, whose build this shares.
    install(prefix.path(), &["--workspace", "--lib", "--test=random_ops"])?;
    // rayon's threads outlive `main`, and what they hold counts as possibly lost.
    let options = [
        "--quiet",
        "--error-exitcode=1",
        "--leak-check=full",
        "--errors-for-leak-kinds=definite,indirect",
        "--show-leak-kinds=definite,indirect",
    ];
    let (page, example) = (
        fs::read_to_string(cargo::workspace().join("docs/c.md"))?,
        prefix.path().join("example.c"),
    );
    fs::write(
        &example,
        page.split("```")
            .find_map(|block| block.strip_prefix("c\n"))
            .context("docs/c.md has no example")?,
    )?;
    for program in [build_test(prefix.path())?, build_program(&example, prefix.path(), "example")?]
    {
        let status = Command::new("valgrind")
            .args(options)
            .arg(&program)
            .env("WARPITER_DEVICE", "cpu")
            .status();
        ensure!(status.context("valgrind does not run")?.success(), "{} failed", program.display());
    }
    println!("the C test and the manual's example are clean under valgrind");
    Ok(())
}
