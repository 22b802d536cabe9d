//! How many items a sequence has, and the rules for putting two sequences together.

use super::{Axes, Layout};
use crate::error::{Error, Result};

/// A counter of at most this many items ends by itself. A longer one would never be finished.
const LONGEST_FINITE_COUNTER: usize = 1 << 32;

/// The length of an input or an output.
#[derive(Clone, Copy, Debug)]
pub struct Extent<'a> {
    /// The number of items, or `None` if the sequence gives as many as are asked for.
    len: Option<usize>,
    /// The view that it is the whole of.
    layout: Option<&'a Layout>,
    /// Where a counter in it leaves its type's range. Only reading past there is an error.
    limit: Option<usize>,
    /// Whether a count on the device can make it shorter.
    is_bounded: bool,
}

fn least(a: Option<usize>, b: Option<usize>) -> Option<usize> {
    a.into_iter().chain(b).min()
}

impl<'a> Extent<'a> {
    pub(crate) fn flat(len: usize) -> Self {
        Self { len: Some(len), layout: None, limit: None, is_bounded: false }
    }

    pub(crate) fn shaped(layout: &'a Layout) -> Self {
        Self { layout: Some(layout), ..Self::flat(layout.len()) }
    }

    pub(crate) fn open(limit: Option<usize>) -> Self {
        Self { len: None, layout: None, limit, is_bounded: false }
    }

    /// The number of items, for a job that takes them all.
    pub(crate) fn len(self) -> Result<usize> {
        let natural_end = self.limit.filter(|&limit| limit <= LONGEST_FINITE_COUNTER);
        let len = self.len.or(natural_end).ok_or(Error::Unbounded)?;
        self.require(len).map(|()| len)
    }

    /// The number of items or the host's bound on it, unless the sequence gives as many as are asked for.
    pub(crate) fn known_len(self) -> Option<usize> {
        self.len
    }

    /// The number of items, or the most that there can be if only the device knows.
    pub(crate) fn most(self) -> Result<usize> {
        if self.is_bounded { self.addressable() } else { self.len() }
    }

    /// The number of items that can be looked up, or slots that can be filled.
    pub(crate) fn addressable(self) -> Result<usize> {
        let len = self.len.unwrap_or(self.limit.unwrap_or(usize::MAX).min(isize::MAX as usize));
        self.require(len).map(|()| len)
    }

    /// The extent of a flat sequence whose length is `len` of this one's.
    pub(crate) fn resized(self, len: impl Fn(usize) -> usize) -> Self {
        Self { len: self.len.map(&len), layout: None, limit: self.limit.map(&len), ..self }
    }

    /// This extent, cut so that no index can overflow.
    pub(crate) fn limited(self) -> Self {
        Self { limit: least(self.limit, Some(isize::MAX as usize)), ..self }
    }

    /// The extent of the first items, up to a count on the device.
    pub(crate) fn bounded(self) -> Self {
        Self { layout: None, is_bounded: true, ..self }
    }

    /// The extent of an output with a slot for each of these items, which checks any bound itself.
    pub(crate) fn as_output(self) -> Self {
        Self { is_bounded: false, ..self }
    }

    pub(crate) fn is_bounded(self) -> bool {
        self.is_bounded
    }

    /// The extent of two inputs that must be equally long, as far as the host can tell.
    pub(crate) fn matching(self, other: Self) -> Result<Self> {
        if self.is_bounded || other.is_bounded { self.zip(other) } else { other.filling(self) }
    }

    /// The shape of the view that it is the whole of.
    pub(crate) fn view_shape(self) -> Option<&'a [usize]> {
        self.layout.map(Layout::shape)
    }

    /// The extent's shape, or else one axis with all of the items.
    pub(crate) fn shape(self) -> Result<Axes<usize>> {
        let len = self.len()?;
        Ok(Axes::from_slice(self.view_shape().unwrap_or(&[len])))
    }

    /// Checks that this output has a slot for each item of `shape`, and returns their number. A
    /// view must have that shape, give or take axes of one item.
    pub(crate) fn holding(self, shape: &[usize]) -> Result<usize> {
        let moves = |extent: &&usize| **extent != 1;
        let items = shape.iter().product();
        // An output with no end, as a discard has none, has as many slots as are asked for.
        let slots = self.len.unwrap_or(items);
        self.require(slots)?;
        match (self.view_shape(), slots, items) {
            (Some(own), ..) if own.iter().filter(moves).ne(shape.iter().filter(moves)) => {
                Err(Error::ShapeMismatch { from: shape.to_vec(), to: own.to_vec() })
            }
            (_, expected, found) if expected != found => {
                Err(Error::LengthMismatch { expected, found })
            }
            (_, len, _) => Ok(len),
        }
    }

    /// Checks that there are at least `asked` items.
    pub(crate) fn require(self, asked: usize) -> Result<()> {
        match (self.len, self.limit) {
            (Some(len), _) if asked > len => Err(Error::TooShort { asked, len }),
            (_, Some(limit)) if asked > limit => Err(Error::CounterOverflow { asked, limit }),
            _ if isize::try_from(asked).is_err() => {
                Err(Error::Overflow { what: "the number of items" })
            }
            _ => Ok(()),
        }
    }

    /// The extent of two sequences side by side.
    pub(crate) fn zip(self, other: Self) -> Result<Self> {
        if let (Some(a), Some(b)) = (self.layout, other.layout)
            && a.shape() != b.shape()
        {
            return Err(Error::ShapeMismatch { from: a.shape().to_vec(), to: b.shape().to_vec() });
        }
        let len = least(self.len, other.len);
        let layout = self.layout.or(other.layout).filter(|layout| Some(layout.len()) == len);
        Ok(Self {
            len,
            layout,
            limit: least(self.limit, other.limit),
            is_bounded: self.is_bounded || other.is_bounded,
        })
    }

    /// The extent of this sequence when it must fill `output` exactly, or if it is bounded, fit in it.
    pub(crate) fn filling(self, output: Self) -> Result<Self> {
        let both = self.zip(output)?;
        match (self.len, output.len) {
            (Some(found), Some(expected))
                if found > expected || found < expected && !self.is_bounded =>
            {
                Err(Error::LengthMismatch { expected, found })
            }
            _ => Ok(both),
        }
    }
}
