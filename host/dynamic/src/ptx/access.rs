//! Loads and stores of runs of an array's items.

use super::writer::{Index, Number, Register, Writer, emit};
use crate::{Array, CachePolicy};
use warpiter_device::dynamic::Scalar;
use warpiter_device::memory::{VECTOR, word};

/// Indices and strides below this are worked on in 32 bits.
const NARROW: usize = 1 << 31;
/// An axis has a word with its extent and, in the top byte, a shift. Then come a multiplier and the stride in bytes.
const AXIS_WORDS: usize = 3;
const SHIFT_BIT: u32 = 56;

/// How neighbouring items lie along the fastest axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Neighbours {
    Dense,
    Same,
    Apart,
}

/// All that the code for an array depends on. Its address, extents and strides are values.
#[derive(Clone, Copy, Debug, Hash)]
pub(crate) struct Access {
    bytes: usize,
    policy: u8,
    first_value: usize,
    /// The number of its axes, once they are merged.
    rank: usize,
    neighbours: Neighbours,
    /// A run of up to so many items that starts at a multiple of its length stays in one row.
    run: usize,
    /// What the address of every dense row, or else of every item, is a multiple of, up to a vector.
    alignment: usize,
    is_wide: bool,
}

impl Access {
    /// Adds the values for a job on the first `len` items of a loadable array.
    pub(crate) fn new(
        array: &Array,
        policy: CachePolicy,
        len: usize,
        values: &mut Vec<u64>,
    ) -> Self {
        let (bytes, origin) = (array.dtype.bytes(), array.origin().expose_provenance());
        let mut access = Self {
            bytes,
            policy: policy as u8,
            first_value: values.len(),
            rank: 1,
            neighbours: Neighbours::Dense,
            run: VECTOR,
            alignment: word(origin),
            is_wide: true,
        };
        values.push(origin as u64);
        if array.is_flat() {
            return access;
        }
        let axes = array.axes();
        access.is_wide =
            len > NARROW || axes.iter().any(|(_, stride)| stride.unsigned_abs() >= NARROW);
        access.rank = axes.len();
        for (axis, (extent, stride)) in axes.into_iter().enumerate() {
            if axis > 0 || stride != bytes as isize {
                access.alignment = word(access.alignment | stride as usize);
            }
            if axis == 0 {
                access.run = if access.rank > 1 { word(extent) } else { VECTOR };
                access.neighbours = match stride {
                    0 => Neighbours::Same,
                    _ if stride == bytes as isize => Neighbours::Dense,
                    _ => Neighbours::Apart,
                };
            }
            // No index reaches a longer extent. With `l = ceil(log2(extent))`, `ceil(2^(n + l) / extent)` is exact below `2^n`.
            let (longest, bits) =
                if access.is_wide { ((1 << SHIFT_BIT) - 1, 64) } else { (NARROW, 32) };
            let extent = extent.min(longest) as u64;
            let shift = (extent - 1).ilog2();
            let multiplier = (1u128 << (bits + shift)).div_ceil(extent.into());
            values.extend([
                extent | u64::from(shift) << SHIFT_BIT,
                multiplier as u64,
                stride as u64,
            ]);
        }
        access
    }

    /// How many neighbouring items one instruction can move.
    pub(crate) fn vector_items(&self) -> usize {
        if self.neighbours == Neighbours::Dense {
            self.run.min(self.alignment / self.bytes.next_power_of_two()).max(1)
        } else {
            1
        }
    }

    fn is_flat(&self) -> bool {
        self.rank == 1 && self.neighbours == Neighbours::Dense
    }
}

/// Items that are side by side in memory.
struct Group {
    address: Register,
    offset: usize,
    /// How many of their bytes one instruction moves.
    piece: usize,
    lanes: std::ops::Range<usize>,
}

impl Group {
    /// The type, the registers and the address of each instruction that moves these words, or a part of the one.
    fn pieces(&self, words: &[Register]) -> impl Iterator<Item = (String, String, String)> {
        words.chunks(self.piece.div_ceil(4)).enumerate().map(|(number, words)| {
            let names: Vec<_> = words.iter().map(Register::to_string).collect();
            let place = format!("{}+{}", self.address, self.offset + number * self.piece);
            match self.piece {
                ..=4 => (format!("u{}", 8 * self.piece), names.concat(), place),
                _ => {
                    (format!("v{}.b32", self.piece / 4), format!("{{{}}}", names.join(", ")), place)
                }
            }
        })
    }
}

impl Writer {
    /// The address of the item that is `lane` after `index`.
    fn address(&mut self, access: &Access, index: Index, lane: usize) -> Register {
        let (mut address, mut rest) =
            (self.value(Scalar::U64, access.first_value, 0).register, self.wide());
        let Index { base, offset } = index;
        // Runs with one base then share all but a constant, which their instructions can hold.
        if access.is_flat() {
            match access.bytes.is_power_of_two() {
                true => emit!(self, "shl.b64 {rest}, {base}, {}", access.bytes.ilog2()),
                false => emit!(self, "mul.lo.u64 {rest}, {base}, {}", access.bytes),
            }
            emit!(self, "add.u64 {rest}, {rest}, {address}");
            emit!(self, "add.u64 {rest}, {rest}, {}", (offset + lane) * access.bytes);
            return rest;
        }
        emit!(self, "add.u64 {rest}, {base}, {}", offset + lane);
        let (scalar, bits, product) = if access.is_wide {
            (Scalar::U64, 64, "lo.s64")
        } else {
            (Scalar::U32, 32, "wide.s32")
        };
        if !access.is_wide {
            let wide = std::mem::replace(&mut rest, self.narrow());
            emit!(self, "cvt.u32.u64 {rest}, {wide}");
        }
        for axis in 0..access.rank {
            let (first, mut coordinate) = (access.first_value + 1 + AXIS_WORDS * axis, rest);
            if axis + 1 < access.rank {
                let [extent, multiplier] =
                    [first, first + 1].map(|word| self.value(scalar, word, 0).register);
                let shift = self.value(Scalar::U8, first, SHIFT_BIT as usize / 8).register;
                let (dividend, quotient) = (rest, self.register_for(scalar));
                (coordinate, rest) = (self.register_for(scalar), quotient);
                if access.is_wide {
                    emit!(self, "and.b64 {extent}, {extent}, {:#x}", (1u64 << SHIFT_BIT) - 1);
                }
                emit!(self, "mul.hi.u{bits} {quotient}, {dividend}, {multiplier}");
                emit!(self, "shr.u{bits} {quotient}, {quotient}, {shift}");
                emit!(self, "mul.lo.u{bits} {coordinate}, {quotient}, {extent}");
                emit!(self, "sub.u{bits} {coordinate}, {dividend}, {coordinate}");
            }
            let (stride, before) = (
                self.value(scalar, first + 2, 0).register,
                std::mem::replace(&mut address, self.wide()),
            );
            emit!(self, "mad.{product} {address}, {coordinate}, {stride}, {before}");
        }
        address
    }

    /// Calls `visit` on each group of neighbours that move together, among `count` items from `index`.
    fn for_groups(
        &mut self,
        access: &Access,
        index: Index,
        count: usize,
        mut visit: impl FnMut(&mut Self, Group),
    ) {
        let (run, is_dense) = (access.run.min(count), access.neighbours == Neighbours::Dense);
        let piece =
            word(access.alignment | if is_dense { run * access.bytes } else { access.bytes });
        let items = if !is_dense {
            1
        } else if piece >= 4 {
            run
        } else {
            piece / access.bytes
        };
        for start in (0..count).step_by(run) {
            let first = self.address(access, index, start);
            for lane in (0..run).step_by(items) {
                let mut address = first;
                if access.neighbours == Neighbours::Apart && lane > 0 {
                    let stride =
                        self.value(Scalar::U64, access.first_value + AXIS_WORDS, 0).register;
                    address = self.wide();
                    emit!(self, "mad.lo.u64 {address}, {stride}, {lane}, {first}");
                }
                let offset = if is_dense { lane * access.bytes } else { 0 };
                visit(
                    self,
                    Group { address, offset, piece, lanes: start + lane..start + lane + items },
                );
            }
        }
    }

    /// Loads `count` items from `index`, which is a multiple of that. Gives the words that have each, and its offset in them.
    pub(super) fn load_run(
        &mut self,
        access: &Access,
        index: Index,
        count: usize,
    ) -> Vec<(Vec<Register>, usize)> {
        let policy = ["ca", "cg", "cs", "cv", "nc"][usize::from(access.policy)];
        let mut lanes: Vec<(Vec<_>, _)> = Vec::new();
        self.for_groups(access, index, count, |writer, group| {
            if access.neighbours == Neighbours::Same
                && !group.lanes.start.is_multiple_of(access.run)
            {
                return lanes.push(lanes[group.lanes.start - 1].clone());
            }
            let words: Vec<_> = (0..(group.lanes.len() * access.bytes).div_ceil(4))
                .map(|_| writer.narrow())
                .collect();
            for (kind, to, place) in group.pieces(&words) {
                emit!(writer, "ld.global.{policy}.{kind} {to}, [{place}]");
            }
            lanes.extend((0..group.lanes.len()).map(|item| (words.clone(), item * access.bytes)));
        });
        lanes
    }

    /// Stores items from `index`, which is a multiple of their number. Each is its numbers with their offsets.
    pub(super) fn store_run(
        &mut self,
        access: &Access,
        index: Index,
        items: &[Vec<(usize, Number)>],
    ) {
        self.for_groups(access, index, items.len(), |writer, group| {
            let words = writer.assemble_items(&items[group.lanes.clone()], access.bytes);
            for (kind, from, place) in group.pieces(&words) {
                emit!(writer, "st.global.{kind} [{place}], {from}");
            }
        });
    }
}
