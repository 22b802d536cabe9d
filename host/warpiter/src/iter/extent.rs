//! How many items a sequence has, and the rules for putting two sequences together.

use crate::{Error, Layout, Result};

/// A counter of at most this many items ends by itself. A longer one would never be finished.
const LONGEST_FINITE_COUNTER: usize = 1 << 32;

/// The length of an input or an output.
#[derive(Clone, Copy, Debug)]
pub enum Extent<'a> {
    /// So many items.
    Flat(usize),
    /// The items of a view.
    Shaped(&'a Layout),
    /// As many as are asked for, up to the limit of a counter's type if there is one.
    Open(Option<usize>),
}

impl Extent<'_> {
    /// The number of items, for a job that takes them all.
    pub(crate) fn len(self) -> Result<usize> {
        match self {
            Self::Flat(len) => Ok(len),
            Self::Shaped(layout) => Ok(layout.len()),
            Self::Open(limit) => {
                limit.filter(|&limit| limit <= LONGEST_FINITE_COUNTER).ok_or(Error::Unbounded)
            }
        }
    }

    /// Checks that there are at least `asked` items.
    pub(crate) fn require(self, asked: usize) -> Result<()> {
        match self {
            Self::Open(Some(limit)) if asked > limit => {
                Err(Error::CounterOverflow { asked, limit })
            }
            Self::Open(_) => isize::try_from(asked)
                .map(drop)
                .map_err(|_| Error::Overflow { what: "the number of items" }),
            _ if asked > self.len()? => Err(Error::TooShort { asked, len: self.len()? }),
            _ => Ok(()),
        }
    }

    /// The extent of two sequences side by side.
    pub(crate) fn zip(self, other: Self) -> Result<Self> {
        Ok(match (self, other) {
            (Self::Open(a), Self::Open(b)) => Self::Open(a.into_iter().chain(b).min()),
            (open @ Self::Open(_), bounded) | (bounded, open @ Self::Open(_)) => {
                open.require(bounded.len()?)?;
                bounded
            }
            (Self::Shaped(a), Self::Shaped(b)) if a.shape() != b.shape() => {
                return Err(Error::ShapeMismatch {
                    from: a.shape().to_vec(),
                    to: b.shape().to_vec(),
                });
            }
            (shaped @ Self::Shaped(_), flat) | (flat, shaped @ Self::Shaped(_))
                if shaped.len()? <= flat.len()? =>
            {
                shaped
            }
            _ => Self::Flat(self.len()?.min(other.len()?)),
        })
    }

    /// The extent of several sequences side by side. Shapes are compared before any is cut short,
    /// and counters are asked only for the final length.
    pub(crate) fn zip_all(parts: &[Self]) -> Result<Self> {
        let stage = |part: &Self| match part {
            Self::Shaped(_) => 0,
            Self::Flat(_) => 1,
            Self::Open(_) => 2,
        };
        let mut in_stages =
            (0..3).flat_map(|now| parts.iter().filter(move |part| stage(part) == now));
        in_stages.try_fold(Self::Open(None), |all, &part| all.zip(part))
    }

    /// The extent of this sequence when it must fill `output` exactly.
    pub(crate) fn filling(self, output: Self) -> Result<Self> {
        let both = self.zip(output)?;
        if !matches!(self, Self::Open(_)) && self.len()? != output.len()? {
            return Err(Error::LengthMismatch { expected: output.len()?, found: self.len()? });
        }
        Ok(both)
    }
}
