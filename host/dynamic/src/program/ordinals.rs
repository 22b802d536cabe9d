//! Keys as unsigned words that have their order, so that one table or one sort serves keys of every type.

use super::{Builder, Node, Number, Typed};
use crate::dtype::Class;
use crate::tree::{Tree, Type};
use crate::{Binary, Comparison, DType, Result, Unary};
use warpiter_device::dynamic::Scalar;

/// The unsigned type in which a number has its ordinal.
fn unsigned(dtype: DType) -> DType {
    let least = if dtype.class() == Class::Float { 4 } else { 1 };
    DType::of('u', dtype.bytes().max(least)).unwrap_or(DType::U64)
}

/// The numbers that share each word, from its high bits, and the type of the words.
fn layout(key: &Type) -> (Vec<Vec<DType>>, DType) {
    let (mut words, mut used) = (vec![Vec::new()], 0);
    for dtype in key.leaves() {
        let bytes = unsigned(dtype).bytes();
        if used + bytes > 8 {
            words.push(Vec::new());
            used = 0;
        }
        used += bytes;
        words.last_mut().expect("there is a word").push(dtype);
    }
    let dtype = if words.len() == 1 && used <= 4 { DType::U32 } else { DType::U64 };
    (words, dtype)
}

impl Builder {
    fn sign_bit(&mut self, dtype: DType) -> usize {
        self.push(dtype.scalar(), Node::Literal(1 << (8 * dtype.bytes() - 1)))
    }

    /// Moves a word's bits by the size of one number's ordinal.
    fn shifted(&mut self, op: Binary, word: usize, dtype: DType) -> usize {
        let bits = self.push(self.nodes[word].0, Node::Literal(8 * unsigned(dtype).bytes() as u64));
        self.plain(op, word, bits)
    }

    fn ordinal_of(&mut self, number: Number) -> Result<usize> {
        let own = unsigned(number.dtype());
        Ok(match number.dtype().class() {
            Class::Float => self.sort_key(number, false).and_then(|key| self.node(key, own))?,
            Class::Signed => {
                let number = self.cast(number, number.dtype(), false)?;
                let (bits, sign) = (self.node(number, own)?, self.sign_bit(own));
                self.plain(Binary::Xor, bits, sign)
            }
            _ => self.node(number, own)?,
        })
    }

    /// The tuple of an item's words. They are equal if the keys are, as the sorts have those.
    pub(crate) fn ordinal(&mut self, item: &Typed) -> Result<Typed> {
        let ((words, dtype), mut numbers) = (layout(&item.item_type()), item.leaves().into_iter());
        let word = |dtypes: &Vec<DType>| {
            let mut node = self.push(dtype.scalar(), Node::Literal(0));
            for number in numbers.by_ref().take(dtypes.len()) {
                let own = self.ordinal_of(number)?;
                let own = self.push(dtype.scalar(), Node::Cast(own));
                node = match dtypes.len() {
                    1 => own,
                    _ => {
                        let earlier = self.shifted(Binary::ShiftLeft, node, number.dtype());
                        self.plain(Binary::Or, earlier, own)
                    }
                };
            }
            Ok(Tree::Leaf(Number::Computed { node, dtype, is_weak: false }))
        };
        Ok(Tree::Group(None, words.iter().map(word).collect::<Result<_>>()?))
    }

    /// The number whose ordinal is in the low bits of a word.
    fn number_of(&mut self, word: usize, dtype: DType) -> Result<Number> {
        let own = unsigned(dtype);
        let (bits, sign) = (self.push(own.scalar(), Node::Cast(word)), self.sign_bit(own));
        let flipped = self.plain(Binary::Xor, bits, sign);
        let (node, own) = match dtype.class() {
            Class::Signed => (flipped, own),
            Class::Float => {
                let is_negative =
                    self.push(Scalar::U8, Node::Compare(Comparison::Less, bits, sign));
                let inverted = self.push(own.scalar(), Node::Unary(Unary::Invert, bits));
                let bits = self.push(own.scalar(), Node::Select(is_negative, inverted, flipped));
                let float = DType::of('f', own.bytes()).unwrap_or(DType::F64);
                (self.push(float.scalar(), Node::Copy(bits)), float)
            }
            _ => (bits, own),
        };
        self.cast(Number::Computed { node, dtype: own, is_weak: false }, dtype, false)
    }

    /// The key of this type that has these words. A zero is positive.
    pub(crate) fn key_of(&mut self, words: &Typed, key: &Type) -> Result<Typed> {
        let mut numbers = Vec::new();
        for (word, dtypes) in words.leaves().into_iter().zip(layout(key).0).rev() {
            let mut node = self.node(word, word.dtype())?;
            for dtype in dtypes.into_iter().rev() {
                numbers.push(self.number_of(node, dtype)?);
                node = self.shifted(Binary::ShiftRight, node, dtype);
            }
        }
        Ok(key.with(numbers.into_iter().rev()))
    }
}
