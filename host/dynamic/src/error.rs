//! The errors of the bindings, and the kinds that they are sorted into.

use warpiter::CompileError;
pub use warpiter::ErrorKind as Kind;

/// The result of anything here that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something could not be done.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The library's own.
    #[error(transparent)]
    Core(#[from] warpiter::Error),
    /// What the Rust compiler would have refused.
    #[error("{1}")]
    Refused(Kind, String),
}

/// Returns an error of this kind, with a formatted message.
macro_rules! refuse {
    ($kind:ident, $($message:tt)*) => {
        return Err($crate::Error::Refused($crate::Kind::$kind, format!($($message)*)))
    };
}
pub(crate) use refuse;

impl Error {
    /// Its kind.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Refused(kind, _) => *kind,
            Self::Core(error) => error.kind(),
        }
    }

    /// Whether a kernel was not found, and cannot be compiled here.
    pub(crate) fn lacks_compiler(&self) -> bool {
        matches!(
            self,
            Self::Core(warpiter::Error::Compile(
                CompileError::NoCompiler { .. } | CompileError::NoCore { .. }
            ))
        )
    }

    /// The library's advice on bundles is for kernels that are in a program's bytes, which those of new ops are not.
    pub(crate) fn of_new_op(self) -> Self {
        let Self::Core(warpiter::Error::Compile(CompileError::NoCompiler { reason, .. })) = &self
        else {
            return self;
        };
        let message = format!(
            "a new op on a GPU needs rustc or a recorded bundle, and {reason}. Install that rustc, or name one in \
             WARPITER_RUSTC. Or run this program with WARPITER_RECORD=FILE and the same version of Python on a machine that has it (no GPU is needed), make a bundle with \
             `cargo warpiter build-ptx --from FILE`, and name that in WARPITER_BUNDLE."
        );
        Self::Refused(Kind::Compile, message)
    }
}

impl From<Error> for warpiter::Error {
    fn from(error: Error) -> Self {
        if let Error::Core(core) = error { core } else { Self::other(error) }
    }
}
