//! The types of items, and numbers on the host.

use crate::error::refuse;
use crate::{Record, Result};
use std::fmt;
use warpiter::half::{bf16, f16};
use warpiter_device::dynamic::{Packed, Scalar};

macro_rules! dtypes {
    ($($name:ident $text:literal $class:ident $scalar:ident)*) => {
        /// The type of an array's items.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[expect(missing_docs, reason = "they are NumPy's")]
        pub enum DType { $($name,)* Other(&'static Record) }

        impl DType {
            /// The types of numbers, in the order in which the C API numbers them, so new ones go at the end.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// NumPy's name for it.
            pub fn name(self) -> &'static str {
                match self { $(Self::$name => $text,)* Self::Other(record) => &record.name }
            }

            pub(crate) fn class(self) -> Class {
                match self { $(Self::$name => Class::$class,)* Self::Other(_) => Class::Other }
            }

            /// What it is to a program, or what each part of a complex number is.
            pub(crate) fn scalar(self) -> Scalar {
                match self { $(Self::$name => Scalar::$scalar,)* Self::Other(_) => Scalar::U8 }
            }
        }
    };
}
dtypes! {
    Bool "bool" Bool U8
    U8 "uint8" Unsigned U8
    U16 "uint16" Unsigned U16
    U32 "uint32" Unsigned U32
    U64 "uint64" Unsigned U64
    I8 "int8" Signed I8
    I16 "int16" Signed I16
    I32 "int32" Signed I32
    I64 "int64" Signed I64
    F16 "float16" Float F16
    Bf16 "bfloat16" Float Bf16
    F32 "float32" Float F32
    F64 "float64" Float F64
    C64 "complex64" Complex F32
    C128 "complex128" Complex F64
}

/// A number converts silently to a class that is not before its own, or to any integer if it is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Class {
    Bool,
    Unsigned,
    Signed,
    Float,
    Complex,
    Other,
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl DType {
    /// Its size.
    pub fn bytes(self) -> usize {
        match self {
            Self::Other(record) => record.bytes,
            _ => self.scalar().bytes() << u8::from(self.class() == Class::Complex),
        }
    }

    /// The letter of its kind in NumPy's type strings. `bfloat16` has none, and nor has a type that is not a number.
    pub fn letter(self) -> Option<char> {
        ['b', 'u', 'i', 'f', 'c'].get(self.class() as usize).copied().filter(|_| self != Self::Bf16)
    }

    /// The one with this letter and this size.
    pub fn of(letter: char, bytes: usize) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|dtype| (dtype.letter(), dtype.bytes()) == (Some(letter), bytes))
    }

    pub(crate) fn is_integer(self) -> bool {
        matches!(self.class(), Class::Unsigned | Class::Signed)
    }

    /// Whether it is one real number, or a `bool`.
    pub(crate) fn is_real(self) -> bool {
        self.class() < Class::Complex
    }

    /// The type that holds the values of both. NumPy has no integer type for `uint64` and a signed one, so its own sign decides.
    pub(crate) fn common(self, other: Self) -> Self {
        match self.promoted(other) {
            Self::F64 if self.is_integer() && other.is_integer() => {
                if self.class() == Class::Signed { Self::I64 } else { Self::U64 }
            }
            promoted => promoted,
        }
    }

    /// Checks that it converts silently.
    pub(crate) fn check_fits(self, to: Self) -> Result<()> {
        if self.class() > to.class() && !(self.is_integer() && to.is_integer()) {
            refuse!(Type, "{self} is not converted to {to} silently: do that in an op");
        }
        Ok(())
    }

    /// NumPy's type for arithmetic on two real types.
    pub(crate) fn promoted(self, other: Self) -> Self {
        let (low, high) = if self.class() <= other.class() { (self, other) } else { (other, self) };
        let bytes = match low.class() {
            _ if low == high => return high,
            Class::Bool => return high,
            class if class == high.class() => {
                low.bytes().max(high.bytes()) << u8::from(low.bytes() == high.bytes())
            }
            _ if 2 * low.bytes() <= high.bytes() => return high,
            _ => 2 * low.bytes(),
        };
        Self::of(high.letter().unwrap_or('f'), bytes).unwrap_or(Self::F64)
    }

    /// Whether an integer type has this value.
    pub(crate) fn has(self, value: i128) -> bool {
        let bits = 8 * self.bytes();
        if self.class() == Class::Signed {
            matches!(value >> (bits - 1), -1 | 0)
        } else {
            value >> bits == 0
        }
    }
}

/// A number on the host.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "they are Python's")]
pub enum Value {
    Bool(bool),
    Int(i128),
    Float(f64),
    Complex(f64, f64),
}

impl Value {
    pub(crate) fn real(self) -> f64 {
        match self {
            Self::Bool(value) => f64::from(u8::from(value)),
            Self::Int(value) => value as f64,
            Self::Float(value) | Self::Complex(value, _) => value,
        }
    }

    pub(crate) fn whole(self) -> i128 {
        if let Self::Int(value) = self { value } else { self.real() as i128 }
    }

    /// As a real type, in the low bits. Integers wrap, and floats saturate.
    pub(crate) fn word(self, dtype: DType) -> u64 {
        match (dtype, self) {
            (DType::Bool, _) => (self.real() != 0.0).into(),
            (DType::F16, _) => f16::from_f64(self.real()).to_word(),
            (DType::Bf16, _) => bf16::from_f64(self.real()).to_word(),
            (DType::F32, Self::Int(value)) => (value as f32).to_word(),
            (DType::F32 | DType::C64, _) => (self.real() as f32).to_word(),
            (DType::F64 | DType::C128, _) => self.real().to_word(),
            (_, Self::Float(value)) => {
                warpiter_device::with_number!(dtype.scalar(), T => (value as T).to_word(), else 0)
            }
            _ => self.whole() as u64 & u64::MAX >> (64 - 8 * dtype.bytes()),
        }
    }

    fn of_word(word: u64, dtype: DType) -> Self {
        let unused = 64 - 8 * dtype.scalar().bytes();
        match (dtype.class(), dtype.scalar()) {
            (Class::Bool, _) => Self::Bool(word != 0),
            (Class::Unsigned, _) => Self::Int(word.into()),
            (Class::Signed, _) => Self::Int((((word << unused) as i64) >> unused).into()),
            (_, Scalar::F16) => Self::Float(f16::from_word(word).into()),
            (_, Scalar::Bf16) => Self::Float(bf16::from_word(word).into()),
            (_, Scalar::F32) => Self::Float(f32::from_word(word).into()),
            _ => Self::Float(f64::from_word(word)),
        }
    }
}

/// A number, and its type. One of Python's own has none, and takes that of what it meets.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs)]
pub struct Constant {
    pub value: Value,
    pub dtype: Option<DType>,
}

impl From<Value> for Constant {
    fn from(value: Value) -> Self {
        Self { value, dtype: None }
    }
}

impl Constant {
    /// The one in these bytes, which have the size of its type. That is a number's.
    pub fn from_bytes(bytes: &[u8], dtype: DType) -> Self {
        let mut parts = bytes.chunks(dtype.scalar().bytes()).map(|part| {
            Value::of_word(part.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)), dtype)
        });
        let value = match (parts.next(), parts.next()) {
            (Some(real), Some(imaginary)) => Value::Complex(real.real(), imaginary.real()),
            (real, _) => real.unwrap_or(Value::Int(0)),
        };
        Self { value, dtype: Some(dtype) }
    }

    /// Its type, or else NumPy's default for it.
    pub(crate) fn own_dtype(self) -> DType {
        self.dtype.unwrap_or(match self.value {
            Value::Bool(_) => DType::Bool,
            Value::Int(_) => DType::I64,
            Value::Float(_) => DType::F64,
            Value::Complex(..) => DType::C128,
        })
    }

    /// Its bits as a real type. One of Python's integers must be in range.
    pub(crate) fn word(self, dtype: DType) -> Result<u64> {
        if let (Value::Int(value), None) = (self.value, self.dtype)
            && dtype.is_integer()
            && !dtype.has(value)
        {
            refuse!(Overflow, "{value} is out of range for {dtype}");
        }
        Ok(self.value.word(dtype))
    }

    /// Converts it silently, into bytes of that type's size.
    pub(crate) fn write(self, dtype: DType, to: &mut [u8]) -> Result<()> {
        self.own_dtype().check_fits(dtype)?;
        let imaginary = Value::Float(if let Value::Complex(_, imaginary) = self.value {
            imaginary
        } else {
            0.0
        });
        for (part, word) in
            to.chunks_mut(dtype.scalar().bytes()).zip([self.word(dtype)?, imaginary.word(dtype)])
        {
            part.copy_from_slice(&word.to_le_bytes()[..part.len()]);
        }
        Ok(())
    }
}
