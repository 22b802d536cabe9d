//! The cargo command that is running this compiler, reduced to what chooses features and profiles.
//!
//! Cargo tells a compiler only about its own crate. The features of that crate's dependencies follow from the whole
//! command line, so that is taken from the process.

use lexopt::Arg;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

const KEPT_FLAGS: &str = "all all-features all-targets benches bins doc examples ignore-rust-version lib \
                          no-default-features release tests workspace";
const KEPT_OPTIONS: &str = "bench bin config example exclude features manifest-path package profile target target-dir test";
/// The values of these options must not be taken for a subcommand or a program's arguments.
const OTHER_OPTIONS: &str = "artifact-dir branch color crate-type git index jobs message-format path print registry rev \
                             root tag version";
/// An alias can name another.
const MOST_ALIASES: usize = 16;

pub(super) fn cargo() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.env_remove("CARGO_MAKEFLAGS");
    cargo
}

/// A command that plans the same build as the running one.
pub(super) struct Invocation {
    pub(super) dir: PathBuf,
    pub(super) subcommand: &'static str,
    pub(super) options: Vec<OsString>,
    /// Whether the invocation comes from the real command, and is not only consistent with this crate's own
    /// flags.
    pub(super) is_known: bool,
    /// Whether the real command passes flags to just this crate's compiler.
    pub(super) has_own_flags: bool,
}

/// The folder and the arguments of the nearest cargo among this process's ancestors.
fn ancestor() -> Option<(PathBuf, Vec<OsString>)> {
    let cargo = PathBuf::from(env::var_os("CARGO")?).canonicalize().ok()?;
    let (mut system, mut pid, always) =
        (System::new().ok()?, Pid::from_u32(std::process::id()), UpdateKind::Always);
    loop {
        let wanted =
            ProcessRefreshKind::nothing().with_cmd(always).with_cwd(always).with_exe(always);
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, wanted);
        let process = system.process(pid)?;
        if process.exe().and_then(|exe| exe.canonicalize().ok()).as_ref() == Some(&cargo) {
            return Some((process.cwd()?.to_owned(), process.cmd().get(1..)?.to_vec()));
        }
        pid = process.parent()?;
    }
}

/// What an alias stands for.
fn expand(alias: &str, dir: &Path) -> Option<Vec<OsString>> {
    let list =
        String::from_utf8(cargo().arg("--list").current_dir(dir).output().ok()?.stdout).ok()?;
    list.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        (words.next() == Some(alias) && words.next() == Some("alias:"))
            .then(|| words.map(Into::into).collect())
    })
}

/// An option's value. The process's arguments lack those that are empty, as in `--features ""`.
fn value(parser: &mut lexopt::Parser) -> Option<OsString> {
    let is_value = |next: &OsStr| !next.as_encoded_bytes().starts_with(b"-");
    parser.optional_value().or_else(|| parser.try_raw_args()?.next_if(is_value))
}

/// The subcommand with its aliases expanded, and the options that matter.
fn parse(dir: &Path, arguments: Vec<OsString>) -> Option<(String, Vec<OsString>)> {
    let (mut parser, mut aliases) = (lexopt::Parser::from_args(arguments), 0);
    let (mut subcommand, mut options) = (None::<String>, Vec::new());
    let has = |names: &str, name: &str| names.split_whitespace().any(|own| own == name);
    while parser.try_raw_args().is_none_or(|rest| rest.peek().is_none_or(|next| next != "--"))
        && let Some(argument) = parser.next().ok()?
    {
        let name = match argument {
            Arg::Long(name) => name.to_owned(),
            Arg::Short('F') => "features".into(),
            Arg::Short('p') => "package".into(),
            Arg::Short('r') => "release".into(),
            Arg::Short('j' | 'C') => "jobs".into(),
            Arg::Short('Z') => {
                options.extend(["-Z".into(), parser.value().ok()?]);
                continue;
            }
            Arg::Short(_) => continue,
            Arg::Value(_) if subcommand.as_deref() == Some("run") => break,
            Arg::Value(_) if subcommand.is_some() => continue,
            Arg::Value(name) => {
                let name = name.into_string().ok()?;
                if has(
                    "bench build check doc fix install package publish run rustc rustdoc test",
                    &name,
                ) {
                    subcommand = Some(name);
                } else if aliases < MOST_ALIASES {
                    let rest: Vec<_> = parser.raw_args().ok()?.collect();
                    (parser, aliases) = (
                        lexopt::Parser::from_args([expand(&name, dir)?, rest].concat()),
                        aliases + 1,
                    );
                } else {
                    return None;
                }
                continue;
            }
        };
        if has(KEPT_FLAGS, &name) {
            options.push(format!("--{name}").into());
        } else if has(KEPT_OPTIONS, &name) {
            options.extend(
                value(&mut parser)
                    .map(|value| [format!("--{name}").into(), value])
                    .into_iter()
                    .flatten(),
            );
        } else if name == "debug" {
            options.extend(["--profile".into(), "dev".into()]);
        } else if has(OTHER_OPTIONS, &name) {
            parser.value().ok()?;
        } else {
            parser.optional_value();
        }
    }
    Some((subcommand?, options))
}

impl Invocation {
    /// `own` is the compiler that this macro is in.
    pub(super) fn find(own: &super::rustc::Flags) -> Self {
        let package = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
        let found = ancestor().and_then(|(dir, arguments)| Some((parse(&dir, arguments)?, dir)));
        let Some(((real, mut options), mut dir)) = found else { return Self::guess(package, own) };
        let subcommand = match &*real {
            "bench" => "bench",
            "check" | "fix" => "check",
            "doc" | "rustdoc" => "doc",
            "test" => "test",
            "build" | "run" | "rustc" => "build",
            // These subcommands build a package that they have fetched or copied, which is the root of its own
            // build.
            _ if env::var_os("CARGO_PRIMARY_PACKAGE").is_none() => {
                return Self::guess(package, own);
            }
            _ => {
                dir = package;
                while let Some(at) = options.iter().position(|option| option == "--manifest-path") {
                    options.drain(at..at + 2);
                }
                if real == "install" && !options.iter().any(|option| option == "--profile") {
                    options.push("--release".into());
                }
                "build"
            }
        };
        Self { dir, subcommand, options, is_known: true, has_own_flags: real == "rustc" }
    }

    /// A build of just this package, with its own features.
    fn guess(package: PathBuf, own: &super::rustc::Flags) -> Self {
        let mut options = ["--no-default-features", "--features", &own.features.join(",")]
            .map(OsString::from)
            .to_vec();
        options.extend(own.is_optimised.then(|| "--release".into()));
        options.extend(own.is_test.then(|| "--all-targets".into()));
        Self { dir: package, subcommand: "build", options, is_known: false, has_own_flags: false }
    }
}
