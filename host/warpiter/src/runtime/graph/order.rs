//! The rule by which reads and writes order tasks.

use crate::runtime::Mode;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

#[derive(Debug, Default)]
struct Users {
    writer: Option<usize>,
    /// The tasks that have read since the last writer.
    readers: SmallVec<[usize; 2]>,
}

/// Who has used each of some things. A reader follows the last writer. A writer follows all the readers since, or that
/// writer if there are none.
#[derive(Debug, Default)]
pub(crate) struct Order(FxHashMap<usize, Users>);

impl Order {
    /// Adds a task, and gives those that it follows in ascending order.
    pub(crate) fn add(
        &mut self,
        task: usize,
        uses: impl Iterator<Item = (usize, Mode)>,
    ) -> SmallVec<[usize; 4]> {
        let mut after = SmallVec::<[usize; 4]>::new();
        for (thing, mode) in uses {
            let users = self.0.entry(thing).or_default();
            if mode == Mode::Read {
                after.extend(users.writer);
                users.readers.push(task);
            } else {
                let writer = users.writer.replace(task).filter(|_| users.readers.is_empty());
                after.extend(users.readers.drain(..).chain(writer));
            }
        }
        after.retain(|other| *other != task);
        after.sort_unstable();
        after.dedup();
        after
    }

    pub(crate) fn writer(&self, thing: usize) -> Option<usize> {
        self.0.get(&thing)?.writer
    }
}
