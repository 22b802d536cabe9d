//! The graph of a flow's tasks, to inspect or to draw.

use super::Flow;
use crate::runtime::{Mode, Order, Task};
use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

#[derive(Debug)]
struct Entry {
    label: String,
    after: Vec<u64>,
}

/// The tasks that a flow has been given, by their numbers, and which of them wait for which.
///
/// A scope has a number too, which it gets when it is opened. It has the edges to the tasks around it.
#[derive(Debug, Default)]
pub struct Trace {
    entries: BTreeMap<u64, Entry>,
    /// For the flow itself and for each scope, its tasks and their order.
    levels: HashMap<Option<u64>, (Vec<u64>, Order)>,
}

impl Trace {
    /// Each pair of a task and a later one that waits for it, by the later one.
    pub fn edges(&self) -> impl Iterator<Item = (u64, u64)> {
        self.entries
            .iter()
            .flat_map(|(&later, entry)| entry.after.iter().map(move |&earlier| (earlier, later)))
    }

    /// The graph in Graphviz's language, with a box around each scope.
    pub fn to_graphviz(&self) -> String {
        let mut text = String::from("digraph flow {\n");
        self.draw(None, 1, &mut text);
        self.edges().for_each(|(earlier, later)| _ = writeln!(text, "  t{earlier} -> t{later};"));
        text + "}\n"
    }

    fn draw(&self, scope: Option<u64>, depth: usize, text: &mut String) {
        let indent = "  ".repeat(depth);
        for number in self.levels.get(&scope).into_iter().flat_map(|(tasks, _)| tasks) {
            let label = self.entries[number]
                .label
                .replace('\\', "\\\\")
                .replace('"', "\\\"")
                .replace('\n', "\\n");
            if self.levels.contains_key(&Some(*number)) {
                _ = writeln!(
                    text,
                    "{indent}subgraph cluster_{number} {{\n{indent}  t{number} [label=\"{label}\", shape=box];"
                );
                self.draw(Some(*number), depth + 1, text);
                _ = writeln!(text, "{indent}}}");
            } else {
                _ = writeln!(text, "{indent}t{number} [label=\"{label}\"];");
            }
        }
    }
}

impl Flow<'_> {
    /// Adds a task, or gives a scope its edges.
    pub(super) fn trace_task(
        &mut self,
        task: &Task,
        place: impl FnOnce() -> String,
        uses: impl Iterator<Item = (usize, Mode)>,
    ) {
        let Some(Trace { entries, levels }) = &mut self.trace else { return };
        let (tasks, order) =
            levels.entry(self.scopes.last().map(|scope| scope.task.number)).or_default();
        let entry = entries.entry(task.number).or_insert_with(|| {
            tasks.push(task.number);
            Entry {
                label: format!("{}: {}\n{}", task.number, task.name, place()),
                after: Vec::new(),
            }
        });
        let after = order
            .add(task.number as usize, uses.map(|(slot, mode)| (self.store[slot].serial, mode)));
        entry.after = after.into_iter().map(|earlier| earlier as u64).collect();
    }
}
