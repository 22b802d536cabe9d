//! A program as steps for the CPU's interpreter.

use super::{Lowered, Node};
use crate::error::refuse;
use crate::{Array, Result};
use warpiter_device::dynamic::{Action, REGISTERS, Scalar, Step};

/// Adds a load or a store of what is so many bytes into an array's item.
fn transfer(
    steps: &mut Vec<Step>,
    (array, offset): (&Array, usize),
    action: fn(u8) -> Action,
    scalar: Scalar,
    register: u16,
) {
    let (axes, value) = (array.axes(), (array.origin().expose_provenance() + offset) as u64);
    let step =
        Step { value, action: action(axes.len() as u8), scalar, to: register, from: [register; 3] };
    steps.push(step);
    let values = axes.into_iter().flat_map(|(extent, stride)| [extent as u64, stride as u64]);
    steps.extend(values.map(|value| Step { value, action: Action::Axis, ..step }));
}

impl Lowered {
    /// For each node, the one after which its register is free. A loop keeps all that it uses from before it.
    fn last_uses(&self, is_live: &[bool]) -> Vec<usize> {
        let (mut last_uses, mut starts): (Vec<_>, _) = ((0..is_live.len()).collect(), Vec::new());
        for (number, (_, node)) in
            self.program.nodes.iter().enumerate().filter(|(number, _)| is_live[*number])
        {
            node.operands().into_iter().for_each(|operand| last_uses[operand] = number);
            if *node == Node::Loop {
                starts.push(number);
            } else if let Some(start) = starts.pop_if(|_| *node == Node::Repeat) {
                last_uses[..start]
                    .iter_mut()
                    .filter(|last| **last > start)
                    .for_each(|last| *last = number);
            }
        }
        self.program.outcomes.iter().for_each(|outcome| last_uses[outcome.node] = usize::MAX);
        last_uses
    }

    /// All loads of sources come before the first store to a target.
    pub(crate) fn steps(&self) -> Result<Vec<Step>> {
        let (nodes, is_live) = (&self.program.nodes, self.program.live_nodes());
        let last_uses = self.last_uses(&is_live);
        let start =
            Step { value: 0, action: Action::Start, scalar: Scalar::U8, to: 0, from: [0; 3] };
        let (mut steps, mut registers, mut jumps) = (vec![start], vec![0; nodes.len()], Vec::new());
        // For each register, the last use of the node that has it.
        let mut taken_until = Vec::new();
        for (number, &(scalar, node)) in
            nodes.iter().enumerate().filter(|(number, _)| is_live[*number])
        {
            let free =
                taken_until.iter().position(|&last| last < number).unwrap_or(taken_until.len());
            if free == REGISTERS {
                refuse!(Value, "this job's ops hold more than {REGISTERS} numbers at once");
            }
            taken_until.resize(taken_until.len().max(free + 1), 0);
            (taken_until[free], registers[number]) = (last_uses[number], free as u16);
            let mut step = Step { scalar, to: free as u16, ..start };
            step.from
                .iter_mut()
                .zip(node.operands())
                .for_each(|(register, operand)| *register = registers[operand]);
            (step.action, step.value) = match node {
                Node::Source(source, offset) => {
                    transfer(
                        &mut steps,
                        (&self.sources[source].0, offset),
                        Action::Load,
                        scalar,
                        step.to,
                    );
                    continue;
                }
                Node::Loop => {
                    jumps.push(steps.len());
                    continue;
                }
                Node::Literal(word) => (Action::Constant, word),
                Node::Value(which) => (Action::Constant, self.values[which]),
                Node::Index => (Action::Index, 0),
                Node::Field(argument, offset) => (Action::Take(1 + argument as u8), offset as u64),
                Node::Cast(a) => (Action::Cast(nodes[a].0), 0),
                Node::Copy(_) => (Action::Copy, 0),
                Node::Unary(op, _) => (Action::Unary(op), 0),
                Node::Binary(op, ..) => (Action::Binary(op), 0),
                Node::MultiplyAdd(..) => (Action::MultiplyAdd, 0),
                Node::Compare(op, a, _) => {
                    step.scalar = nodes[a].0;
                    (Action::Compare(op), 0)
                }
                Node::Select(..) => (Action::Select, 0),
                Node::Gather(..) => (Action::Gather, 0),
                Node::Scatter(..) => (Action::Scatter, 0),
                Node::Fail(fault, ..) => (Action::Fail(fault), 0),
                Node::Break(_) => {
                    jumps.push(steps.len());
                    (Action::Break, 0)
                }
                Node::Update(..) => {
                    let [own, new, again] = step.from;
                    (step.to, step.from) = (own, [again, new, own]);
                    (Action::Select, 0)
                }
                Node::Repeat => {
                    let [exit, first] =
                        [(); 2].map(|()| jumps.pop().expect("a loop has a start and an exit"));
                    steps[exit].value = steps.len() as u64 + 1;
                    (Action::Repeat, first as u64)
                }
            };
            steps.push(step);
        }
        for outcome in &self.program.outcomes {
            let (scalar, register) = (nodes[outcome.node].0, registers[outcome.node]);
            match self.targets.get(outcome.target) {
                Some(target) => {
                    transfer(&mut steps, (target, outcome.offset), Action::Store, scalar, register)
                }
                None => steps.push(Step {
                    value: outcome.offset as u64,
                    action: Action::Give,
                    scalar,
                    to: 0,
                    from: [register; 3],
                }),
            }
        }
        let poll = warpiter::bindings::stop_if_interrupted as *const ();
        (steps[0].to, steps[0].value) = (taken_until.len() as u16, poll.expose_provenance() as u64);
        Ok(steps)
    }
}
