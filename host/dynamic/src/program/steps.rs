//! A program as steps for the interpreter.

use super::{Lowered, Node};
use crate::Result;
use crate::error::refuse;
use warpiter::bindings::Span;
use warpiter_device::dynamic::{Action, Scalar, Step};

/// Where the interpreter finds a field, or puts one.
#[derive(Clone, Copy)]
pub(crate) enum Location<'a> {
    Index,
    Array(&'a Span),
    /// So many bytes after one of its bases.
    Based(u8, usize),
}

/// Adds a load to `register`, or a store from it.
fn transfer(
    steps: &mut Vec<Step>,
    location: Location<'_>,
    scalar: Scalar,
    register: u8,
    stores: bool,
) {
    let (base, value, axes) = match location {
        Location::Index => {
            return steps.push(Step {
                value: 0,
                action: Action::Index,
                scalar,
                to: register,
                from: [0; 3],
            });
        }
        Location::Based(base, offset) => (base, offset, Vec::new()),
        Location::Array(span) => {
            let axes = span.merged_axes().rev().flat_map(|(extent, stride)| {
                [extent as u64, (stride * span.item_bytes() as isize) as u64]
            });
            (0, span.origin().expose_provenance(), axes.collect())
        }
    };
    let rank = (axes.len() / 2) as u8;
    let (action, to, from) = if stores {
        (Action::Store(rank), base, register)
    } else {
        (Action::Load(rank), register, base)
    };
    let step = Step { value: value as u64, action, scalar, to, from: [from, 0, 0] };
    steps.push(step);
    steps.extend(axes.into_iter().map(|value| Step { value, action: Action::Axis, ..step }));
}

impl Lowered {
    /// All loads come before the first store. `read` takes the numbers of an argument and of its field.
    pub(crate) fn steps<'a>(
        &self,
        most_registers: usize,
        read: impl Fn(usize, usize) -> Location<'a>,
        written: impl Fn(usize) -> Location<'a>,
    ) -> Result<Vec<Step>> {
        let (nodes, results) = (&self.program.nodes, &self.program.results);
        let mut last_uses = vec![None; nodes.len()];
        results.iter().for_each(|&node| last_uses[node] = Some(usize::MAX));
        for (number, (_, node)) in nodes.iter().enumerate().rev() {
            if last_uses[number].is_some() {
                node.operands()
                    .into_iter()
                    .for_each(|operand| _ = last_uses[operand].get_or_insert(number));
            }
        }
        let (mut steps, mut registers, mut taken) = (Vec::new(), vec![0; nodes.len()], 0u64);
        for (number, &(scalar, node)) in
            nodes.iter().enumerate().filter(|(number, _)| last_uses[*number].is_some())
        {
            let (to, mut from) = (taken.trailing_ones() as u8, [0; 3]);
            if usize::from(to) == most_registers {
                refuse!(Value, "this job's ops hold more than {most_registers} numbers at once");
            }
            (registers[number], taken) = (to, taken | 1 << to);
            for (register, operand) in from.iter_mut().zip(node.operands()) {
                *register = registers[operand];
                taken &= !(u64::from(last_uses[operand] == Some(number)) << *register);
            }
            let (action, scalar, value) = match node {
                Node::Field(argument, field) => {
                    transfer(&mut steps, read(argument, field), scalar, to, false);
                    continue;
                }
                Node::Literal(word) => (Action::Constant, scalar, word),
                Node::Value(which) => (Action::Constant, scalar, self.values[which]),
                Node::Cast(a) => (Action::Cast(nodes[a].0), scalar, 0),
                Node::Unary(op, _) => (Action::Unary(op), scalar, 0),
                Node::Binary(op, ..) => (Action::Binary(op), scalar, 0),
                Node::Compare(op, a, _) => (Action::Compare(op), nodes[a].0, 0),
                Node::Select(..) => (Action::Select, scalar, 0),
            };
            steps.push(Step { value, action, scalar, to, from });
        }
        for (field, &node) in results.iter().enumerate() {
            transfer(&mut steps, written(field), nodes[node].0, registers[node], true);
        }
        Ok(steps)
    }
}
