//! The code for one mark: the loads for a run of items, the program for each, and where its outcomes go.

use super::nodes::Body;
use super::writer::{Index, Number, Register, Writer, emit};
use super::{Code, Origin};
use crate::program::Node;
use std::collections::HashMap;
use warpiter::Result;

/// Where each item of a run is: some words, and its offset in them.
type Run = Vec<(Vec<Register>, usize)>;

/// The items of a mark's arguments, and those of its program's sources.
pub(super) struct Loaded {
    count: usize,
    arguments: [Run; 2],
    sources: Vec<Run>,
}

impl Writer {
    /// Starts the loads for `count` items from `index`. `given` has the words of the mark's arguments.
    pub(super) fn load(
        &mut self,
        code: &Code,
        index: Index,
        count: usize,
        given: &[Vec<Register>],
    ) -> Loaded {
        let argument = |number: usize, bytes: usize| {
            (0..count).map(|lane| (given[number].clone(), lane * bytes)).collect()
        };
        let source = |origin: &Origin| match *origin {
            Origin::Array(access) => self.load_run(&access, index, count),
            Origin::Argument(number, bytes) => argument(number, bytes),
        };
        let sources = code.origins.iter().map(source).collect();
        Loaded {
            count,
            arguments: [0, 1].map(|number| argument(number, code.program.argument_bytes)),
            sources,
        }
    }

    /// Runs the program for each item. It stores the outcomes if the code has targets, and otherwise gives their words.
    pub(super) fn compute(
        &mut self,
        code: &Code,
        body: &Body<'_>,
        index: Index,
        loaded: Loaded,
    ) -> Result<Vec<Register>> {
        let (program, failure) = (&*code.program, self.failure_for(&code.program));
        let mut outcomes = vec![vec![Vec::new(); loaded.count]; code.targets.len().max(1)];
        // The items share each value's register, and so their divisions by it share a reciprocal.
        let mut values = HashMap::new();
        for lane in 0..loaded.count {
            let leaf = |(scalar, node)| {
                let (run, offset) = match node {
                    Node::Field(argument, offset) => (&loaded.arguments[argument], offset),
                    Node::Source(source, offset) => (&loaded.sources[source], offset),
                    Node::Value(which) => {
                        let value = || self.value(scalar, code.first_value + which, 0);
                        return *values.entry((which, scalar)).or_insert_with(value);
                    }
                    _ => {
                        let own = self.wide();
                        emit!(self, "add.u64 {own}, {}, {}", index.base, index.offset + lane);
                        return Number::new(own, scalar, true);
                    }
                };
                self.extract(&run[lane].0, run[lane].1 + offset, scalar)
            };
            let leaves = body.leaves().map(leaf).collect();
            for (outcome, number) in program.outcomes.iter().zip(self.run(body, leaves, failure)?) {
                outcomes[outcome.target][lane].push((outcome.offset, number));
            }
        }
        code.targets
            .iter()
            .zip(&outcomes)
            .for_each(|(target, items)| self.store_run(target, index, items));
        if let Some(failure) = failure {
            self.fail_unless_zero(failure)?;
        }
        Ok(if code.targets.is_empty() {
            self.assemble_items(&outcomes[0], program.result_bytes)
        } else {
            Vec::new()
        })
    }
}
