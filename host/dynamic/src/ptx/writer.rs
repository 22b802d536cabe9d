//! PTX as it is written: registers, numbers in them, and the bytes of items in words.

use std::collections::HashSet;
use std::fmt;
use warpiter_device::dynamic::Scalar;

/// A register that pasted code has declared: `w` has 32 bits, `x` has 64, and `q` is a predicate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Register(char, usize);

impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}{}", self.0, self.1)
    }
}

/// The index of a run's first item, as a register and a number to add to it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Index {
    pub(super) base: Register,
    pub(super) offset: usize,
}

/// A number in a register. One of 1 or 2 bytes is in the low bits of 32.
#[derive(Clone, Copy, Debug)]
pub(super) struct Number {
    pub(super) register: Register,
    pub(super) scalar: Scalar,
    /// Whether any bits above it are zeros, or copies of an integer's sign.
    pub(super) is_extended: bool,
    /// The word that it was taken from, and its offset in that.
    pub(super) place: Option<(Register, usize)>,
}

impl Number {
    pub(super) fn new(register: Register, scalar: Scalar, is_extended: bool) -> Self {
        Self { register, scalar, is_extended: is_extended || scalar.bytes() >= 4, place: None }
    }

    /// The size of its register, in bits.
    pub(super) fn bits(self) -> usize {
        register_bits(self.scalar)
    }
}

pub(super) fn register_bits(scalar: Scalar) -> usize {
    8 * scalar.bytes().max(4)
}

pub(super) fn is_signed(scalar: Scalar) -> bool {
    matches!(scalar, Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64)
}

/// Writes one instruction.
macro_rules! emit {
    ($writer:expr, $($instruction:tt)*) => {{
        use std::fmt::Write;
        let _ = write!($writer.text, $($instruction)*);
        $writer.text += ";\n";
    }};
}
pub(super) use emit;

#[derive(Debug, Default)]
pub(super) struct Writer {
    /// The body of the function that is being written.
    pub(super) text: String,
    /// The functions and the tables that go before the entry point.
    pub(super) items: String,
    /// The snippets whose own items are among those.
    pub(super) snippets: HashSet<u128>,
    /// The entry point's parameter, and where its values start.
    pub(super) parameter: (String, usize),
    /// How many registers of each kind there are.
    counts: [usize; 3],
    names: usize,
}

impl Writer {
    pub(super) fn new(parameter: &str, own_bytes: usize) -> Self {
        Self { parameter: (parameter.into(), own_bytes), ..Self::default() }
    }

    fn register(&mut self, kind: usize) -> Register {
        self.counts[kind] += 1;
        Register(['w', 'x', 'q'][kind], self.counts[kind])
    }

    pub(super) fn narrow(&mut self) -> Register {
        self.register(0)
    }

    pub(super) fn wide(&mut self) -> Register {
        self.register(1)
    }

    pub(super) fn predicate(&mut self) -> Register {
        self.register(2)
    }

    pub(super) fn register_for(&mut self, scalar: Scalar) -> Register {
        self.register(usize::from(scalar.bytes() == 8))
    }

    /// A number for a label or a function.
    pub(super) fn unique(&mut self) -> usize {
        self.names += 1;
        self.names
    }

    /// Declares every register so far.
    pub(super) fn declarations(&self) -> String {
        let [narrow, wide, predicates] = self.counts.map(|count| count + 1);
        format!(".reg .b32 %w<{narrow}>;\n.reg .b64 %x<{wide}>;\n.reg .pred %q<{predicates}>;\n")
    }

    /// Reads a number that starts so many bytes into the job's value `index`.
    pub(super) fn value(&mut self, scalar: Scalar, index: usize, offset: usize) -> Number {
        let (to, sign) = (self.register_for(scalar), if is_signed(scalar) { 's' } else { 'u' });
        let (name, first) = &self.parameter;
        emit!(
            self,
            "ld.param.{sign}{} {to}, [{name}+{}]",
            8 * scalar.bytes(),
            first + 8 * index + offset
        );
        Number::new(to, scalar, true)
    }

    /// The number's register, or another in which the bits above it are defined.
    pub(super) fn extended(&mut self, number: Number) -> Register {
        if number.is_extended {
            return number.register;
        }
        let (to, sign) = (self.narrow(), if is_signed(number.scalar) { 's' } else { 'u' });
        let (word, offset) = number.place.unwrap_or((number.register, 0));
        emit!(self, "bfe.{sign}32 {to}, {word}, {}, {}", 8 * offset, 8 * number.scalar.bytes());
        to
    }

    /// The number that is so many bytes into some words.
    pub(super) fn extract(&mut self, words: &[Register], offset: usize, scalar: Scalar) -> Number {
        let (word, within) = (words[offset / 4], offset % 4);
        let register = match (scalar.bytes(), within) {
            (8, _) => {
                let to = self.wide();
                emit!(self, "mov.b64 {to}, {{{word}, {}}}", words[offset / 4 + 1]);
                to
            }
            (_, 0) => word,
            _ => {
                let to = self.narrow();
                emit!(self, "shr.u32 {to}, {word}, {}", 8 * within);
                to
            }
        };
        Number { place: Some((word, within)), ..Number::new(register, scalar, false) }
    }

    /// The words that have these items side by side. Each has so many bytes, and is its numbers with their offsets.
    pub(super) fn assemble_items(
        &mut self,
        items: &[Vec<(usize, Number)>],
        bytes: usize,
    ) -> Vec<Register> {
        let placed = items.iter().enumerate().flat_map(|(lane, item)| {
            item.iter().map(move |&(offset, number)| (lane * bytes + offset, number))
        });
        self.assemble(&placed.collect::<Vec<_>>())
    }

    /// The words that have these numbers at these offsets. Other bytes can be anything.
    pub(super) fn assemble(&mut self, numbers: &[(usize, Number)]) -> Vec<Register> {
        let count = numbers
            .iter()
            .map(|(offset, number)| offset + number.scalar.bytes())
            .max()
            .unwrap_or(0)
            .div_ceil(4);
        let mut words = vec![None; count];
        for &(offset, number) in numbers {
            let (bytes, within) = (number.scalar.bytes(), offset % 4);
            if bytes == 8 {
                let halves = [self.narrow(), self.narrow()];
                emit!(self, "mov.b64 {{{}, {}}}, {}", halves[0], halves[1], number.register);
                words[offset / 4..][..2].copy_from_slice(&halves.map(Some));
                continue;
            }
            let (source, from) = number.place.unwrap_or((number.register, 0));
            words[offset / 4] = Some(match words[offset / 4] {
                // A word that is only passed on is not taken apart.
                None if from == within => source,
                Some(word) if (word, within) == (source, from) => word,
                earlier => {
                    let pick = |byte: usize| {
                        if (within..within + bytes).contains(&byte) {
                            4 + from + byte - within
                        } else {
                            byte
                        }
                    };
                    let (to, selector) =
                        (self.narrow(), (0..4).map(|byte| pick(byte) << (4 * byte)).sum::<usize>());
                    emit!(
                        self,
                        "prmt.b32 {to}, {}, {source}, {selector:#x}",
                        earlier.unwrap_or(source)
                    );
                    to
                }
            });
        }
        let padding = words.iter().flatten().next().copied();
        words.into_iter().filter_map(|word| word.or(padding)).collect()
    }
}
