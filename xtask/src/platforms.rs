//! `check-platforms`: the library builds for other hosts and beside other users of cudarc, and a nightly rustc compiles its kernels.

use crate::cargo::{output, workspace};
use crate::install::newest_rust;
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::Path;
use std::process::Command;

const TARGETS: [&str; 2] = ["x86_64-pc-windows-msvc", "aarch64-apple-darwin"];
/// Between them, these have folds, groups, sorts and a user's kernel.
const NIGHTLY_EXAMPLES: [&str; 4] = ["quickstart", "group_by", "stencil", "block_scan"];

/// A crate that links cudarc as candle does, but names its CUDA version, which candle gets from nvcc.
const LINKING: &str = r#"
package = { name = "linking", edition = "2024" }
lib.path = "lib.rs"
workspace = {}

[dependencies]
cudarc = { version = "0.19", default-features = false, features = ["std", "driver", "dynamic-linking", "cuda-13000"] }
warpiter = { path = 'CHECKOUT/host/warpiter', default-features = false }
"#;

fn check(mut cargo: Command) -> Result<()> {
    cargo.args(["--quiet", "--target-dir"]).arg(workspace().join("target/platforms"));
    output(cargo.env("WARPITER_NO_BUNDLE", "1").env("PYO3_NO_PYTHON", "1")).map(drop)
}

/// conda-forge has these targets' `std` for its newest Rust.
fn check_targets() -> Result<()> {
    let tools = newest_rust(&TARGETS)?;
    for target in TARGETS {
        let mut cargo = Command::new(tools.join("cargo"));
        cargo.env("RUSTC", tools.join("rustc")).current_dir(workspace());
        cargo.args(["check", "--locked", "--target", target]);
        cargo.args(["-pwarpiter-capi", "-pwarpiter-python", "-pcargo-warpiter", "-pxtask"]);
        check(cargo)?;
        println!("the libraries and the tools pass `cargo check` for {target}");
    }
    Ok(())
}

fn check_linking() -> Result<()> {
    let (dir, mut cargo) = (tempfile::tempdir()?, Command::new(env!("CARGO")));
    fs::write(
        dir.path().join("Cargo.toml"),
        LINKING.replace("CHECKOUT", &workspace().to_string_lossy()),
    )?;
    fs::write(dir.path().join("lib.rs"), "")?;
    fs::copy(workspace().join("Cargo.lock"), dir.path().join("Cargo.lock"))?;
    // cudarc's build script wants a toolkit's folder, though nothing is linked.
    cargo.current_dir(workspace()).env("CUDA_HOME", dir.path());
    cargo.args(["check", "--manifest-path"]).arg(dir.path().join("Cargo.toml"));
    check(cargo).map(|()| println!("a crate that links cudarc can depend on warpiter"))
}

/// The text of a source file that rustdoc has rendered, without the documentation that it takes from other files.
fn from_html(page: &str) -> Result<String> {
    let code = page.split_once("<pre class=\"rust\">").context("the page has no source")?.1;
    let markup = regex::Regex::new(r"<a [^>]*data-nosnippet[^>]*>\d+</a>|<[^>]*>")?;
    let entities = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&#39;", "'"), ("&amp;", "&")];
    let text = markup.replace_all(code, "").into_owned();
    let text = entities.iter().fold(text, |text, (entity, letter)| text.replace(entity, letter));
    Ok(text.replace("include_str!", "stringify!"))
}

fn recover(pages: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(pages)? {
        let page = entry?.path();
        match (page.is_dir(), page.file_stem().unwrap_or_default()) {
            // `core` includes these two from beside its own folder.
            (true, name) if name == "stdarch" || name == "portable-simd" => {
                recover(&page, &to.join("../..").join(name))?
            }
            (true, name) => recover(&page, &to.join(name))?,
            (false, name) => fs::write(to.join(name), from_html(&fs::read_to_string(&page)?)?)?,
        }
    }
    Ok(())
}

/// No package has a nightly's source. Unless it has `rust-src` or the GPU's target, `core` is recovered from its docs.
fn check_nightly() -> Result<()> {
    let list =
        output(Command::new("rustup").args(["toolchain", "list", "--verbose"])).unwrap_or_default();
    let line = list.lines().find(|line| line.starts_with("nightly"));
    let Some(sysroot) = line.and_then(|line| Some(Path::new(&line[line.find('/')?..]))) else {
        println!("there is no nightly toolchain to check");
        return Ok(());
    };
    let (source, pages) = (tempfile::tempdir()?, sysroot.join("share/doc/rust/html/src/core"));
    if pages.is_dir() {
        recover(&pages, &source.path().join("core/src"))?;
    }
    let mut examples = crate::cargo::build(&["--workspace", "--examples"])?;
    examples.retain(|path| NIGHTLY_EXAMPLES.iter().any(|name| path.ends_with(name)));
    ensure!(examples.len() == NIGHTLY_EXAMPLES.len(), "an example is missing");
    let mut bundle = Command::new(std::env::current_exe()?);
    bundle.arg("build-ptx").args(examples).arg("--out").arg(source.path().join("bundle"));
    bundle.env("WARPITER_RUSTC", sysroot.join("bin/rustc")).env("WARPITER_RUST_SRC", source.path());
    output(bundle.env("CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT", "true"))?;
    println!(
        "{} compiles some examples' kernels",
        sysroot.file_name().unwrap_or_default().display()
    );
    Ok(())
}

pub(crate) fn run() -> Result<()> {
    check_targets().and_then(|()| check_linking()).and_then(|()| check_nightly())
}
