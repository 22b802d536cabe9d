//! What can go wrong between a description and its PTX.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A place in a source file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// The file, as `file!()` names it.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1.
    pub column: u32,
}

impl Location {
    #[doc(hidden)]
    pub fn new(file: &str, line: u32, column: u32) -> Self {
        Self { file: file.to_owned(), line, column }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// Why a kernel could not be had.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CompileError {
    /// The kernel is in no bundle or cache, and there is no compiler to build it.
    #[error(
        "this kernel is in no bundle or cache, and {reason}.{}\n\
         On a machine with Rust, run `cargo warpiter build-ptx {}`, and put the \
         `{}` that it writes beside the program (or name it in WARPITER_BUNDLE). \
         Or install Rust here and set WARPITER_RUSTC to its rustc.",
        unusable.iter().map(|note| format!("\n{note}.")).collect::<String>(),
        std::env::current_exe().unwrap_or_else(|_| "PROGRAM".into()).display(),
        crate::paths::BUNDLE_FILE
    )]
    NoCompiler {
        /// Why the compiler cannot be used.
        reason: String,
        /// Bundles that were found but are damaged or stale.
        unusable: Vec<String>,
    },
    /// The compiler has no `core` for the GPU, and none could be built.
    #[error(
        "rustc {version} has no `core` for nvptx64-nvidia-cuda ({tried}). Run \
         `rustup target add nvptx64-nvidia-cuda`, or `cargo warpiter doctor --fix` to fetch it with micromamba or \
         conda, or set WARPITER_RUST_SRC to that version's `library` folder."
    )]
    NoCore {
        /// The compiler's version.
        version: String,
        /// What was tried.
        tried: String,
    },
    /// The user's code cannot be compiled for the GPU, or would mean something else there.
    #[error("{}{message}", location.as_ref().map_or(String::new(), |at| format!("{at}: ")))]
    Refused {
        /// The op or device code at fault, if the kernel has any.
        location: Option<Location>,
        /// What is wrong with it.
        message: String,
    },
    /// A step of building the device library failed.
    #[error("{step} failed:\n{output}")]
    Tool {
        /// The step.
        step: String,
        /// What the command printed.
        output: String,
    },
    /// A file could not be read or written.
    #[error("{}: {error}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// The system's error.
        error: Arc<std::io::Error>,
    },
    /// A job's types and device modules nest too deeply, or are too many.
    #[error(
        "this job is too complex: its types can nest {} deep, with {} parts in all",
        crate::tree::MOST_DEPTH,
        crate::tree::MOST_PARTS
    )]
    TooComplex,
    /// A description does not follow the format.
    #[error("a kernel's description is malformed")]
    Malformed,
}

/// Attaches a path to an I/O error.
pub(crate) fn at(path: &Path) -> impl FnOnce(std::io::Error) -> CompileError {
    move |error| CompileError::Io { path: path.to_owned(), error: Arc::new(error) }
}

pub(crate) type Result<T, E = CompileError> = std::result::Result<T, E>;
