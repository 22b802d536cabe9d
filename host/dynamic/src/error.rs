//! The errors of the bindings, and the kinds that they are sorted into.

pub use warpiter::ErrorKind as Kind;

/// The result of anything here that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something could not be done.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The library's own.
    #[error("{}", Unplaced(.0))]
    Core(#[from] warpiter::Error),
    /// What the Rust compiler would have refused.
    #[error("{1}")]
    Refused(Kind, String),
}

/// An error without the place in Rust's source where its job was run, which means nothing to a binding's users.
struct Unplaced<'a>(&'a warpiter::Error);

impl std::fmt::Display for Unplaced<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self.0 {
            warpiter::Error::BadIndex { index: Some(index), len, .. } => {
                write!(f, "index {index} is out of range for {len} items")
            }
            warpiter::Error::BadIndex { len, .. } => {
                write!(f, "an index is out of range for {len} items")
            }
            ref other => other.fmt(f),
        }
    }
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
}

impl From<Error> for warpiter::Error {
    fn from(error: Error) -> Self {
        if let Error::Core(core) = error { core } else { Self::other(error) }
    }
}
