//! `check-install`: a project outside the checkout uses the last commit, in each of the ways that the docs give.

use crate::cargo::{output, workspace};
use anyhow::{Result, ensure};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const PACKAGES: [&str; 4] = ["warpiter", "warpiter-compile", "warpiter-device", "warpiter-macros"];

const MANIFEST: &str = r#"
[package]
name = "app"
edition = "EDITION"

[dependencies]
gpu = SOURCE
library = { path = "library", optional = true }

[workspace]

[profile.release.package]
app = { opt-level = 3, strip = true }
"#;

struct Project {
    /// Its name has a space and a letter that is not ASCII.
    dir: PathBuf,
    /// The first on the path.
    tools: Vec<PathBuf>,
}

impl Project {
    fn write(&self, source: &str, edition: &str, more: &str) -> Result<()> {
        let library = format!(
            "[package]\nname = \"library\"\nedition = \"2024\"\n[dependencies]\ngpu = {source}\n"
        );
        let files = [
            (
                "Cargo.toml",
                &*(MANIFEST.replace("SOURCE", source).replace("EDITION", edition) + more),
            ),
            ("src/main.rs", include_str!("../../tests/outside/app.rs")),
            ("library/Cargo.toml", &library),
            ("library/src/lib.rs", include_str!("../../tests/outside/library.rs")),
            ("library/src/kernels.warpiter", ""),
            (
                "library/examples/all.rs",
                "fn main() { library::count_odd(&gpu::Device::cpu().stream().unwrap(), 1).unwrap(); }",
            ),
        ];
        for (name, text) in files {
            let path = self.dir.join(name);
            fs::create_dir_all(path.parent().unwrap_or(&self.dir))?;
            fs::write(path, text)?;
        }
        Ok(())
    }

    /// A line of shell, with a kernel cache that starts empty and none of the settings of the cargo that runs us.
    fn shell(&self, line: &str) -> Result<Command> {
        let (mut shell, kernels) = (Command::new("sh"), self.dir.join("kernel cache"));
        _ = fs::remove_dir_all(&kernels);
        let path = env::var_os("PATH").unwrap_or_default();
        shell
            .args(["-ec", line])
            .current_dir(&self.dir)
            .env_remove("CARGO")
            .env_remove("LD_LIBRARY_PATH");
        shell.env(
            "PATH",
            env::join_paths(self.tools.iter().cloned().chain(env::split_paths(&path)))?,
        );
        // With one profile, the tool and the project share what they depend on.
        shell
            .env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0")
            .env("CARGO_PROFILE_RELEASE_OVERFLOW_CHECKS", "true")
            .env("CARGO_TARGET_DIR", "target")
            .env("WARPITER_KERNEL_CACHE_DIR", kernels)
            .env("WARPITER_DEVICE", "cpu");
        Ok(shell)
    }

    fn passes(&self, line: &str) -> Result<String> {
        eprintln!("$ {line}");
        output(&mut self.shell(line)?)
    }

    fn says(&self, line: &str, words: &str) -> Result<()> {
        let text = self.passes(&format!("{line} 2>&1"))?;
        ensure!(text.contains(words), "`{line}` did not say `{words}`:\n{text}");
        Ok(())
    }

    fn fails(&self, line: &str, words: &str) -> Result<()> {
        self.says(&format!("! {line}"), words)
    }
}

/// A program with no compiler to be found.
const BARE: &str = "env PATH=/nowhere WARPITER_RUSTC=rustc target/release/app";

fn by_git(project: &Project, url: &str, commit: &str) -> Result<()> {
    let source = format!(r#"{{ package = "warpiter", git = "{url}", rev = "{commit}" }}"#);
    project.passes(&format!(
        "cargo install --quiet --locked --root tools --git '{url}' --rev {commit} cargo-warpiter"
    ))?;
    project.says("cargo warpiter doctor", "compiles kernels")?;
    project.fails("WARPITER_RUSTC=none cargo warpiter doctor", "To mend: install Rust")?;

    project.write(&source, "2021", "")?;
    project.passes("cargo run --quiet --release")?;
    project.fails(BARE, "NoCompiler")?;
    project.passes(&format!("cargo warpiter build-ptx && {BARE}"))?;

    // The program's bundle was made without the library, so that must bring its own.
    project.passes("cargo build --quiet --release --features library && cargo build --quiet --release --package library --example all")?;
    project.fails(BARE, "BadBundle")?;
    project.passes(
        "cargo warpiter build-ptx target/release/examples/all --out library/src/kernels.warpiter",
    )?;
    project.passes(&format!("cargo build --quiet --release --features library && {BARE}"))?;

    project.write(&source, "2018", "")?;
    project.fails("cargo build --quiet --release", "device code needs edition 2021 or later")
}

/// The folder of programs of the newest Rust that conda-forge has, with `std` for this host and for these targets.
pub(crate) fn newest_rust(targets: &[&str]) -> Result<PathBuf> {
    let prefix = warpiter_compile::cache_dir().join("newest-rust");
    let fetch = |verb: &str, packages: &[String]| {
        let mut client = Command::new("micromamba");
        client.args([verb, "--yes", "--quiet", "--no-deps", "-c", "conda-forge", "-p"]);
        output(client.arg(&prefix).args(packages))
    };
    let own = ["rust".into(), format!("rust-std-{}-unknown-linux-gnu", env::consts::ARCH)];
    fetch(if prefix.exists() { "update" } else { "create" }, &own)?;
    let version = output(Command::new(prefix.join("bin/rustc")).arg("--version"))?;
    for target in targets {
        fetch(
            "install",
            &[format!("rust-std-{target}={}", version.split(' ').nth(1).unwrap_or_default())],
        )?;
    }
    Ok(prefix.join("bin"))
}

/// Settings of a user's that would break the device library's build. The patched `libm` has none of its functions.
const SETTINGS: &str = r#"
[build]
rustc-wrapper = "false"
rustflags = ["--no-such-flag"]

[patch.crates-io]
libm.path = "patched/libm"
unrelated.path = "patched/unrelated"

[profile.release]
panic = "unwind"
lto = "off"
"#;

/// Leaves the project with vendored crates and those settings.
fn vendor(project: &Project) -> Result<()> {
    project.passes("mkdir .cargo && cargo vendor >vendoring 2>/dev/null")?;
    let vendoring = fs::read_to_string(project.dir.join("vendoring"))?;
    fs::write(project.dir.join(".cargo/config.toml"), vendoring + SETTINGS)?;
    for name in ["libm", "unrelated"] {
        let dir = project.dir.join("patched").join(name);
        fs::create_dir_all(dir.join("src"))?;
        fs::write(
            dir.join("Cargo.toml"),
            format!("package = {{ name = '{name}', version = '0.2.999' }}"),
        )?;
        fs::write(dir.join("src/lib.rs"), "")?;
    }
    Ok(())
}

/// This also links with LTO, and starts from an empty cache, on a terminal, after a first try has been killed. The
/// device library is built offline from vendored crates, in cargo's new layout.
fn by_package(project: &mut Project, checkout: &Path, commit: &str) -> Result<()> {
    let (version, mut patches) = (env!("CARGO_PKG_VERSION"), String::from("[patch.crates-io]\n"));
    project.passes(&format!("rm -r target Cargo.lock && git clone --quiet '{}' copy && git -C copy checkout --quiet {commit}", checkout.display()))?;
    project.passes(&format!(
        "cd copy && cargo package --quiet --no-verify --exclude-lockfile -p {}",
        PACKAGES.join(" -p ")
    ))?;
    for package in PACKAGES {
        project.passes(&format!("tar xf copy/target/package/{package}-{version}.crate -C .."))?;
        patches += &format!("{package}.path = \"../{package}-{version}\"\n");
    }
    project.write(
        &format!(r#"{{ package = "warpiter", version = "{version}" }}"#),
        "2024",
        &patches,
    )?;
    project.tools.insert(0, newest_rust(&[])?);
    let build = "CARGO_PROFILE_RELEASE_LTO=thin cargo build --quiet --release";
    print!("{}", project.passes(&format!("rm -r copy && rustc --version && {build}"))?);

    let empty = "export WARPITER_CACHE_DIR=\"$PWD/cäche dir\"";
    project.says(&format!("{empty} && ! target/release/app"), "NoCore")?;
    // With no crates to be had, the tool fetches and builds `core`, and stops at the device library.
    let offline =
        "mkdir home && echo net.offline=true >home/config.toml && export CARGO_HOME=\"$PWD/home\"";
    project.says(
        &format!("{empty} && {offline} && ! cargo warpiter doctor --fix"),
        "building the device library failed",
    )?;
    vendor(project)?;
    let layout = "RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT=true";
    let fresh = format!("{empty} CARGO_HOME=\"$PWD/home\" {layout}");
    project
        .passes(&format!("{fresh} && ! timeout --foreground --signal=KILL 6 target/release/app"))?;
    project.says(
        &format!("{fresh} && script --quiet --return --command target/release/app /dev/null"),
        "warpiter: building the device library",
    )?;
    project.passes("cd cäche*/toolchain-*/workspace-*/target/nvptx*/release && ! test -d deps")?;
    // The tool was built by the other compiler.
    project
        .passes(&format!("{fresh} && cargo warpiter build-ptx target/release/app && {BARE}"))
        .map(drop)
}

pub(crate) fn run() -> Result<()> {
    let (checkout, scratch) = (workspace(), tempfile::tempdir()?);
    let commit = output(Command::new("git").current_dir(checkout).args(["rev-parse", "HEAD"]))?;
    let dir = scratch.path().join("my prøject");
    fs::create_dir(&dir)?;
    let project = &mut Project { tools: vec![dir.join("tools/bin")], dir };
    by_git(project, &format!("file://{}", checkout.display()), commit.trim())?;
    by_package(project, checkout, commit.trim())?;
    println!("another project can install warpiter, compile its own ops, and run with no Rust");
    Ok(())
}
