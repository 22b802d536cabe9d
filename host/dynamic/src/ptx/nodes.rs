//! A program's nodes for one item, pasted or as a function.

use super::writer::{Number, Register, Writer, emit, is_signed, register_bits};
use crate::program::{Node, Program};
use warpiter::Result;
use warpiter_device::dynamic::Scalar;

/// A program is called, and not pasted, if it has more lines than the first of these and its copies would have more than the
/// second in all. The driver takes about 20 ms for each thousand.
const MOST_PASTED_LINES: [usize; 2] = [96, 8000];

/// The registers for a fault, which is 0 until there is one, and for its two details.
pub(super) type Failure = Option<[Register; 3]>;

/// The nodes that a program needs, and the function that has them if it is not pasted.
pub(super) struct Body<'a> {
    program: &'a Program,
    is_live: Vec<bool>,
    function: Option<String>,
}

impl Body<'_> {
    /// The nodes that come from outside the program, with their types.
    pub(super) fn leaves(&self) -> impl Iterator<Item = (Scalar, Node)> {
        let live = self
            .program
            .nodes
            .iter()
            .zip(&self.is_live)
            .filter(|(_, is_live)| **is_live)
            .map(|(node, _)| *node);
        live.filter(|(_, node)| {
            matches!(node, Node::Field(..) | Node::Source(..) | Node::Value(_) | Node::Index)
        })
    }

    /// The size of what its function returns: the outcomes and then a failure, in 8 bytes each.
    fn returned_bytes(&self) -> usize {
        8 * (self.program.outcomes.len() + 3)
    }
}

impl Writer {
    pub(super) fn failure_for(&mut self, program: &Program) -> Failure {
        program
            .has(|node| matches!(node, Node::Fail(..)))
            .then(|| [(); 3].map(|()| self.literal(Scalar::U64, 0).register))
    }

    /// Keeps a fault and its details if the predicate holds, and there is none yet.
    fn note(&mut self, failure: Failure, holds: Register, new: [&dyn std::fmt::Display; 3]) {
        let Some(failure) = failure else { return };
        let is_first = self.predicate();
        emit!(self, "setp.eq.and.u64 {is_first}, {}, 0, {holds}", failure[0]);
        failure
            .iter()
            .zip(new)
            .for_each(|(to, from)| emit!(self, "@{is_first} mov.b64 {to}, {from}"));
    }

    fn evaluate(
        &mut self,
        body: &Body<'_>,
        leaves: Vec<Number>,
        failure: Failure,
    ) -> Result<Vec<Number>> {
        let (mut done, mut leaves, mut loops) =
            (Vec::<Option<Number>>::new(), leaves.into_iter(), Vec::new());
        for (&(scalar, node), &is_live) in body.program.nodes.iter().zip(&body.is_live) {
            let at = |operand: usize| done[operand].expect("an operand of a live node is live");
            let (bits, size) = (register_bits(scalar), 8 * scalar.bytes());
            let mut result = None;
            match node {
                _ if !is_live => {}
                Node::Field(..) | Node::Source(..) | Node::Value(_) | Node::Index => {
                    result = leaves.next()
                }
                Node::Literal(word) => result = Some(self.literal(scalar, word)),
                Node::Cast(a) => result = Some(self.cast(at(a), scalar)?),
                Node::Unary(op, a) => result = Some(self.unary(op, at(a))?),
                Node::Binary(op, a, b) => result = Some(self.binary(op, at(a), at(b))?),
                Node::MultiplyAdd(a, b, c) => {
                    let (to, [a, b, c]) =
                        (self.register_for(scalar), [a, b, c].map(|k| at(k).register));
                    emit!(self, "fma.rn.f{bits} {to}, {a}, {b}, {c}");
                    result = Some(Number::new(to, scalar, true));
                }
                Node::Compare(op, a, b) => result = Some(self.compare(op, at(a), at(b))),
                Node::Select(condition, a, b) => {
                    result = Some(self.select(at(condition), at(a), at(b)))
                }
                Node::Copy(a) => {
                    let to = self.register_for(scalar);
                    emit!(self, "mov.b{bits} {to}, {}", at(a).register);
                    result = Some(Number::new(to, scalar, false));
                }
                Node::Gather(guard, address) => {
                    let (holds, to) = (self.holds(at(guard)), self.literal(scalar, 0).register);
                    let sign = if is_signed(scalar) { 's' } else { 'u' };
                    emit!(
                        self,
                        "@{holds} ld.global.nc.{sign}{size} {to}, [{}]",
                        at(address).register
                    );
                    result = Some(Number::new(to, scalar, true));
                }
                Node::Scatter(guard, address, a) => {
                    let holds = self.holds(at(guard));
                    emit!(
                        self,
                        "@{holds} st.global.u{size} [{}], {}",
                        at(address).register,
                        at(a).register
                    );
                }
                Node::Fail(fault, condition, a, b) => {
                    let holds = self.holds(at(condition));
                    self.note(failure, holds, [&(fault as u32), &at(a).register, &at(b).register]);
                }
                Node::Loop => {
                    let label = self.unique();
                    self.text += &format!("$loop{label}:\n");
                    loops.push(label);
                }
                Node::Break(again) => {
                    let holds = self.holds(at(again));
                    // A loop that looks for an item would never end once it has run off its array.
                    if let Some([fault, ..]) = failure {
                        emit!(self, "setp.eq.and.u64 {holds}, {fault}, 0, {holds}");
                    }
                    emit!(self, "@!{holds} bra $after{}", loops[loops.len() - 1]);
                }
                Node::Update(own, new, _) => {
                    emit!(self, "mov.b{bits} {}, {}", at(own).register, at(new).register)
                }
                Node::Repeat => {
                    let label = loops.pop().expect("a loop has a start");
                    self.text += &format!("bra $loop{label};\n$after{label}:\n");
                }
            }
            done.push(result);
        }
        Ok(body.program.outcomes.iter().filter_map(|outcome| done[outcome.node]).collect())
    }

    /// Decides how a program is to be run for so many items in all, and writes its function if it gets one.
    pub(super) fn body_for<'a>(&mut self, program: &'a Program, copies: usize) -> Result<Body<'a>> {
        let mut body = Body { program, is_live: program.live_nodes(), function: None };
        if copies < 2 {
            return Ok(body);
        }
        let (outer, mut parameters, mut numbers) =
            (std::mem::take(&mut self.text), Vec::new(), Vec::new());
        for (k, (scalar, _)) in body.leaves().enumerate() {
            let (to, bits) = (self.register_for(scalar), register_bits(scalar));
            emit!(self, "mov.b{bits} {to}, %taken{k}");
            parameters.push(format!(".reg .b{bits} %taken{k}"));
            numbers.push(Number::new(to, scalar, false));
        }
        let (failure, moves) = (self.failure_for(program), numbers.len());
        let results = self.evaluate(&body, numbers, failure)?;
        let (lines, [each, all]) = (self.text.lines().count() - moves, MOST_PASTED_LINES);
        let failure =
            failure.into_iter().flatten().map(|register| Number::new(register, Scalar::U64, true));
        for (k, result) in results.into_iter().chain(failure).enumerate() {
            emit!(self, "st.param.b{} [results+{}], {}", result.bits(), 8 * k, result.register);
        }
        let text = std::mem::replace(&mut self.text, outer);
        if lines > each && lines * copies > all {
            let (name, bytes) = (format!("program{}", self.unique()), body.returned_bytes());
            let (parameters, registers) = (parameters.join(", "), self.declarations());
            self.items += &format!(
                ".func (.param .align 8 .b8 results[{bytes}]) {name}({parameters})\n{{\n{registers}{text}ret;\n}}\n"
            );
            body.function = Some(name);
        }
        Ok(body)
    }

    /// Runs a program for one item, and gives its outcomes.
    pub(super) fn run(
        &mut self,
        body: &Body<'_>,
        leaves: Vec<Number>,
        failure: Failure,
    ) -> Result<Vec<Number>> {
        let Some(name) = &body.function else { return self.evaluate(body, leaves, failure) };
        let list: Vec<_> = leaves.iter().map(|leaf| leaf.register.to_string()).collect();
        emit!(
            self,
            "{{\n.param .align 8 .b8 returned[{}];\ncall (returned), {name}, ({})",
            body.returned_bytes(),
            list.join(", ")
        );
        let outcomes =
            body.program.outcomes.iter().map(|outcome| body.program.nodes[outcome.node].0);
        let take = |(k, scalar): (usize, Scalar)| {
            let to = self.register_for(scalar);
            emit!(self, "ld.param.b{} {to}, [returned+{}]", register_bits(scalar), 8 * k);
            Number::new(to, scalar, false)
        };
        let mut results: Vec<_> = outcomes
            .chain(failure.into_iter().flat_map(|_| [Scalar::U64; 3]))
            .enumerate()
            .map(take)
            .collect();
        self.text += "}\n";
        if let [fault, first, second] = results.split_off(body.program.outcomes.len())[..] {
            let has_failed = self.predicate();
            emit!(self, "setp.ne.u64 {has_failed}, {}, 0", fault.register);
            self.note(failure, has_failed, [&fault.register, &first.register, &second.register]);
        }
        Ok(results)
    }
}
