//! A program as Rust source.

use super::{Form, Node, Packing, Program};
use std::fmt::Write;
use std::hash::{Hash, Hasher};
use warpiter::bindings::Code;
use warpiter_device::dynamic::Scalar;

fn type_of(scalar: Scalar) -> String {
    let name = format!("{scalar:?}").to_lowercase();
    if matches!(scalar, Scalar::F16 | Scalar::Bf16) {
        format!("::warpiter_device::half::{name}")
    } else {
        name
    }
}

/// Pairs that are nested to the right.
fn nested(parts: impl DoubleEndedIterator<Item = String>) -> String {
    parts.rev().reduce(|rest, first| format!("({first}, {rest})")).unwrap_or("()".into())
}

impl Packing {
    fn lane_bits(&self) -> usize {
        8 * self.bytes.min(8)
    }
}

impl Form {
    fn name(&self) -> String {
        match self {
            Self::Nested(sizes) => {
                nested(sizes.iter().map(|&bytes| {
                    if bytes == 0 { "usize".into() } else { format!("u{}", 8 * bytes) }
                }))
            }
            Self::Packed(packing) if packing.bytes > 8 => format!("[u64; {}]", packing.bytes / 8),
            Self::Packed(packing) => format!("u{}", packing.lane_bits()),
            Self::Truth => "bool".into(),
        }
    }

    /// A `u64` that has a field of `whole` in its low bits.
    fn field(&self, whole: &str, field: usize) -> String {
        match self {
            Self::Nested(sizes) => format!(
                "({whole}{}{} as u64)",
                ".1".repeat(field),
                if field + 1 < sizes.len() { ".0" } else { "" }
            ),
            Self::Packed(packing) => {
                let offset = packing.fields[field].1;
                let lane =
                    if packing.bytes > 8 { format!("[{}]", offset / 8) } else { String::new() };
                format!("({whole}{lane} as u64) >> {}", 8 * (offset % 8))
            }
            Self::Truth => format!("({whole} as u64)"),
        }
    }

    /// The whole that has these nodes as its fields.
    fn whole(&self, nodes: &[usize]) -> String {
        match self {
            Self::Nested(sizes) => nested(
                nodes
                    .iter()
                    .zip(sizes)
                    .map(|(node, bytes)| format!("v{node}.to_word() as u{}", 8 * bytes)),
            ),
            Self::Packed(packing) => {
                let lane = |lane: usize| {
                    let fields =
                        nodes.iter().zip(&packing.fields).filter(|(_, field)| field.1 / 8 == lane);
                    let bits = fields.fold("0u64".to_owned(), |bits, (node, field)| {
                        format!("{bits} | v{node}.to_word() << {}", 8 * (field.1 % 8))
                    });
                    format!("({bits}) as u{}", packing.lane_bits())
                };
                if packing.bytes > 8 {
                    format!("[{}]", (0..packing.bytes / 8).map(lane).collect::<Vec<_>>().join(", "))
                } else {
                    lane(0)
                }
            }
            Self::Truth => format!("v{} != 0", nodes[0]),
        }
    }
}

/// Collects what is hashed, for one quick pass over all of it.
struct Bytes(smallvec::SmallVec<[u8; 1024]>);

impl Hasher for Bytes {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(&self.0)
    }
}

impl Code for Program {
    fn identity(&self) -> u128 {
        let mut bytes = Bytes(Default::default());
        self.hash(&mut bytes);
        xxhash_rust::xxh3::xxh3_128(&bytes.0)
    }

    fn text(&self) -> String {
        let arguments: String = self.arguments.iter().map(|form| form.name() + ", ").collect();
        let mut text = format!(
            "use ::warpiter_device::dynamic::{{Binary, Comparison, Number, Unary, Packed}};
pub type Item = {};
pub type Arguments = ({arguments});
pub type Out = {};
#[inline(always)]
fn body(values: &[u64; VALUES], arguments: Arguments) -> Out {{\n",
            self.arguments[0].name(),
            self.result.name()
        );
        for (number, &(scalar, node)) in self.nodes.iter().enumerate() {
            let value = match node {
                Node::Literal(word) => format!("Packed::from_word({word:#x})"),
                Node::Value(which) => format!("Packed::from_word(values[{which}])"),
                Node::Field(argument, field) => format!(
                    "Packed::from_word({})",
                    self.arguments[argument].field(&format!("arguments.{argument}"), field)
                ),
                Node::Cast(a) => format!("::warpiter_device::op::CastTo::cast_to(v{a})"),
                Node::Unary(op, a) => format!("Number::unary(Unary::{op:?}, v{a})"),
                Node::Binary(op, a, b) => format!("Number::binary(Binary::{op:?}, v{a}, v{b})"),
                Node::Compare(op, a, b) => format!("Comparison::{op:?}.of(v{a}, v{b})"),
                Node::Select(condition, a, b) => {
                    format!("if v{condition} != 0 {{ v{a} }} else {{ v{b} }}")
                }
            };
            let _ = writeln!(text, "    let v{number}: {} = {value};", type_of(scalar));
        }
        format!("{text}    {}\n}}", self.result.whole(&self.results))
    }
}
