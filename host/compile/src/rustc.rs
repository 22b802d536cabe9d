//! Runs rustc on generated source, many kernels at a time, and explains its refusals.

use crate::cache::Cache;
use crate::compiler::Compiler;
use crate::crates::{self, KEEP_CHECKS};
use crate::error::{self, CompileError, Result};
use crate::ptx::{Module, Ptx, TOO_DEEP};
use crate::source::Source;
use crate::toolchain::Toolchain;

use std::ffi::OsString;
use std::fmt::Write;
use std::fs;

pub(crate) const CRATE_ROOT: &str = include_str!("../gpu-workspace/kernels.rs");

/// The macros turn `%` into `__rem!`. The plain operator is tried first, and is right unless it meets floats.
const PLAIN_REMAINDER: &str = "\
macro_rules! __rem { ($a:expr, $b:expr) => { $a % $b } }
macro_rules! __rem_assign { ($a:expr, $b:expr) => { $a %= $b } }
";
/// The operator is still there, so that literals get the types that it gives them on the host.
const EXACT_REMAINDER: &str = "\
macro_rules! __rem { ($a:expr, $b:expr) => { match ($a, $b) { (a, b) => {
    match unsafe { ::warpiter_device::runtime::float_remainder(&a, &b) } { ::core::option::Option::Some(exact) => exact, _ => a % b }
}}}}
macro_rules! __rem_assign { ($a:expr, $b:expr) => { match ($b, &mut $a) { (b, a) => {
    match unsafe { ::warpiter_device::runtime::float_remainder(&*a, &b) } { ::core::option::Option::Some(exact) => *a = exact, _ => *a %= b }
}}}}
";

/// The fallbacks that an attempt uses. The first attempt uses none.
#[derive(Clone, Copy, Default)]
struct Fallbacks {
    exact_remainder: bool,
    parameter_in_place: bool,
    inline_all: bool,
    /// Whether the crate has the function that the checks on recursion call. It would slow every other build.
    too_deep: bool,
}

enum Outcome {
    Built(String),
    /// The code has a float `%`, which LLVM gets wrong on this target.
    InexactRemainder,
    Failed(String),
    /// A crate of the user's did not compile.
    CrateFailed(String),
}

/// One run of rustc, after those for the crates that it needs. The sources have the same flags.
fn run(sources: &[&Source], fallbacks: Fallbacks) -> Result<Outcome> {
    let toolchain = Toolchain::get()?;
    let dir = tempfile::tempdir().map_err(error::at(&std::env::temp_dir()))?;
    let io = || error::at(dir.path());
    let mut externs: Vec<OsString> = ["warpiter_device", "half", "num_complex", "num_traits"]
        .map(|name| format!("--extern={name}").into())
        .into();
    match crates::externs(sources.iter().flat_map(|source| &source.crates)) {
        Ok(flags) => externs.extend(flags),
        Err(error @ CompileError::Tool { .. }) => {
            let remedy = "A GPU has no `alloc` and no operating system: turn off any features of these crates that need those.";
            return Ok(Outcome::CrateFailed(format!("{error}\n{remedy}")));
        }
        Err(error) => return Err(error),
    }
    let rustc_for = |flags, externs: &[OsString]| {
        let mut rustc = toolchain.rustc_for(flags);
        rustc.args(externs).args(["-L.", "--edition=2024"]).current_dir(&dir);
        rustc
    };
    let remainder = if fallbacks.exact_remainder { EXACT_REMAINDER } else { PLAIN_REMAINDER };
    let start = [CRATE_ROOT, remainder].concat();
    let mut root = start.clone() + "warpiter_device::runtime!();\n";
    if fallbacks.too_deep {
        let _ =
            writeln!(root, "#[unsafe(no_mangle)] extern \"C\" fn {TOO_DEEP}() -> ! {{ panic!() }}");
    }
    for source in sources {
        let (entry, file, parts) = (source.entry(), source.file_name(), source.parts());
        for (number, (flags, text)) in parts.iter().enumerate() {
            fs::write(dir.path().join(&file), text).map_err(io())?;
            if number + 1 < parts.len() {
                let name = source.part_name(number);
                let module = format!(
                    "pub mod kernel {{ use crate::kernel as __kernel; include!({file:?}); }}"
                );
                fs::write(dir.path().join(format!("{name}.rs")), start.clone() + &module)
                    .map_err(io())?;
                let mut rustc = rustc_for(*flags, &externs);
                let output =
                    rustc.args(["--crate-type=rlib", KEEP_CHECKS, &format!("{name}.rs")]).output();
                let output = output.map_err(error::at(rustc.get_program().as_ref()))?;
                if !output.status.success() {
                    return Ok(Outcome::Failed(
                        String::from_utf8_lossy(&output.stderr).into_owned(),
                    ));
                }
                externs.push(format!("--extern={name}").into());
            }
        }
        let _ = writeln!(
            root,
            "mod m_{entry} {{ use crate::m_{entry} as __kernel; include!({file:?}); }}"
        );
        let how = if fallbacks.parameter_in_place { "in_place" } else { "by_value" };
        let _ = writeln!(root, "warpiter_device::entry!({entry}, m_{entry}::Parameter, {how});");
    }
    fs::write(dir.path().join("kernels.rs"), root).map_err(io())?;

    let mut rustc = rustc_for(sources[0].flags, &externs);
    if fallbacks.inline_all {
        rustc.arg("-Cllvm-args=--inline-threshold=1000000");
    }
    // Without `link` there is no LTO, and calls into the libraries stay unresolved.
    rustc.args([
        "--crate-type=staticlib",
        "-Clto=fat",
        "-Ccodegen-units=1",
        "--emit=asm=out.ptx,llvm-ir=out.ll,link=out.a",
    ]);
    let output =
        rustc.arg("kernels.rs").output().map_err(error::at(rustc.get_program().as_ref()))?;
    let read = |name| fs::read_to_string(dir.path().join(name)).map_err(io());
    Ok(if !output.status.success() {
        Outcome::Failed(String::from_utf8_lossy(&output.stderr).into_owned())
    } else if read("out.ll")?.contains(" = frem ") {
        Outcome::InexactRemainder
    } else {
        Outcome::Built(read("out.ptx")?)
    })
}

fn refuse(source: &Source, message: &str) -> CompileError {
    CompileError::Refused { location: source.origin(), message: message.to_owned() }
}

/// Points rustc's first error at the user's code.
fn explain(source: &Source, stderr: &str) -> CompileError {
    if stderr.contains("unsupported library call") {
        let message = "`as` from a float to `i128` or `u128` does not exist on a GPU: go through a 64-bit integer, or use `.cast()` on the iterator";
        return refuse(source, message);
    }
    let Some((place, message)) = stderr.lines().find_map(|line| line.split_once(": error")) else {
        return refuse(source, &format!("rustc cannot compile this for the GPU:\n{stderr}"));
    };
    let mut parts = place.rsplitn(3, ':');
    let location = (|| {
        let (column, line) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
        source.locate(parts.next()?, line, column)
    })();
    let message = format!(
        "this does not compile for the GPU: error{message}\n\
         Only `core`, `no_std` crates and code inside `#[device]` items go there; other impls, derives and traits stay on the host."
    );
    CompileError::Refused { location: location.or_else(|| source.origin()), message }
}

fn extract(source: &Source, module: &Module<'_>, fallbacks: Fallbacks) -> Result<Ptx> {
    let ptx = module.extract(&source.entry());
    match ptx.unresolved() {
        Some(name) => {
            Err(refuse(source, &format!("this needs `{name}`, which does not exist on a GPU")))
        }
        None if ptx.stack_bytes().is_some() && !fallbacks.too_deep => {
            build(&[source], Fallbacks { too_deep: true, ..fallbacks }).swap_remove(0)
        }
        None if ptx.misuses_threads() => {
            Err(refuse(source, "only a `#[kernel]` can use `thread`, `warp` and `block`"))
        }
        None if ptx.reads_parameter_elsewhere() && !fallbacks.inline_all => {
            build(&[source], Fallbacks { inline_all: true, ..fallbacks }).swap_remove(0)
        }
        None if ptx.reads_parameter_elsewhere() => Err(refuse(
            source,
            "an iterator over a view or a gather cannot be read in a function that is never inlined",
        )),
        None if ptx.local_bytes() >= source.parameter_bytes && !fallbacks.parameter_in_place => {
            build(&[source], Fallbacks { parameter_in_place: true, ..fallbacks }).swap_remove(0)
        }
        None => Ok(ptx),
    }
}

/// Compiles the sources together. If that fails they are halved, until the fault is alone.
fn build(sources: &[&Source], fallbacks: Fallbacks) -> Vec<Result<Ptx>> {
    match (run(sources, fallbacks), sources) {
        (Err(error), _) => vec![Err(error); sources.len()],
        (Ok(Outcome::Built(ptx)), _) => {
            let module = Module::parse(&ptx);
            sources.iter().map(|source| extract(source, &module, fallbacks)).collect()
        }
        (Ok(Outcome::Failed(stderr)), [source]) => vec![Err(explain(source, &stderr))],
        (Ok(Outcome::CrateFailed(message)), [source]) => vec![Err(refuse(source, &message))],
        (Ok(Outcome::InexactRemainder), [_]) if !fallbacks.exact_remainder => {
            build(sources, Fallbacks { exact_remainder: true, ..fallbacks })
        }
        (Ok(Outcome::InexactRemainder), [source]) => {
            let message = "a float remainder here would be inexact on the GPU; write it as `a % b` on two plain floats";
            vec![Err(refuse(source, message))]
        }
        _ => sources
            .chunks(sources.len().div_ceil(2))
            .flat_map(|half| build(half, fallbacks))
            .collect(),
    }
}

/// The PTX of each source, from the disk cache or from as few runs of rustc as will do.
pub fn compile(sources: &[&Source]) -> Vec<Result<Ptx>> {
    let cache = Cache::new(Compiler::version());
    let cached = |source: &&Source| {
        cache.get(source.key()).inspect(|_| tracing::debug!(kernel = %source, "found in the cache"))
    };
    let mut results: Vec<_> = sources.iter().map(|source| cached(source).map(Ok)).collect();
    let mut missing: Vec<usize> = (0..sources.len()).filter(|&i| results[i].is_none()).collect();
    missing.sort_by_key(|&i| sources[i].flags);
    for group in missing.chunk_by(|&a, &b| sources[a].flags == sources[b].flags) {
        let (batch, start): (Vec<_>, _) =
            (group.iter().map(|&i| sources[i]).collect(), std::time::Instant::now());
        for (&i, result) in group.iter().zip(build(&batch, Fallbacks::default())) {
            if let Ok(ptx) = &result {
                tracing::info!(kernel = %sources[i], took = ?start.elapsed(), "compiled");
                _ = cache
                    .put(sources[i].key(), ptx)
                    .inspect_err(|error| tracing::warn!(%error, "a kernel cannot be cached"));
            }
            results[i] = Some(result);
        }
    }
    if !missing.is_empty() {
        cache.trim();
    }
    results.into_iter().flatten().collect()
}
