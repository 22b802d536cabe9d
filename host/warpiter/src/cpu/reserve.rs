//! Memory for the CPU's algorithms. A lack of it is an error, where `Vec`'s own methods would abort.

use crate::error::{Error, Result};

/// Makes room for `more` items after those that `items` has.
pub(crate) fn reserve<T>(items: &mut Vec<T>, more: usize) -> Result<()> {
    let bytes = items.len().saturating_add(more).saturating_mul(size_of::<T>());
    items.try_reserve(more).map_err(|_| Error::OutOfMemory { bytes })
}

pub(crate) fn with_capacity<T>(capacity: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    reserve(&mut items, capacity).map(|()| items)
}

pub(crate) fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut all = with_capacity(items.len())?;
    all.extend(items);
    Ok(all)
}

/// The items of all of the parts, or the first part's error. Each part is freed once it has been moved.
pub(crate) fn concat<T>(parts: Vec<Result<Vec<T>>>) -> Result<Vec<T>> {
    let len: usize = parts.iter().flatten().map(Vec::len).sum();
    let mut parts = parts.into_iter();
    let mut all = parts.next().unwrap_or(Ok(Vec::new()))?;
    let bytes = len.saturating_mul(size_of::<T>());
    all.try_reserve_exact(len - all.len()).map_err(|_| Error::OutOfMemory { bytes })?;
    parts.try_for_each(|part| part.map(|part| all.extend(part))).map(|()| all)
}
