//! All of a launch's arguments, and how they are checked and packed.

use super::argument::{Argument, Cursor};
use crate::error::{Error, Result};
use crate::runtime::Binder;
use std::mem::MaybeUninit;
use std::ops::Range;

/// Puts each argument where the kernel has its parameter.
#[derive(Debug)]
pub struct Packer<'a> {
    kernel: &'a str,
    parameters: &'a [Range<usize>],
    bytes: &'a mut [MaybeUninit<u8>],
    binder: &'a mut Binder,
}

#[cold]
fn wrong_size(kernel: &str, index: usize, expected: usize, found: usize) -> Error {
    Error::ArgumentSize { kernel: kernel.into(), index, expected, found }
}

impl<'a> Packer<'a> {
    pub(super) fn new(
        kernel: &'a str,
        parameters: &'a [Range<usize>],
        bytes: &'a mut [MaybeUninit<u8>],
        binder: &'a mut Binder,
    ) -> Self {
        bytes.fill(MaybeUninit::new(0));
        Self { kernel, parameters, bytes, binder }
    }

    /// The slot for an argument of this size. The kernel has a parameter with this index.
    #[inline]
    fn slot(&mut self, index: usize, found: usize) -> Result<Cursor<'_>> {
        match &mut self.bytes[self.parameters[index].clone()] {
            slot if slot.len() == found => Ok(Cursor::new(slot.as_mut_ptr().cast(), self.binder)),
            slot => Err(wrong_size(self.kernel, index, slot.len(), found)),
        }
    }

    fn put<A: Argument>(&mut self, index: usize, argument: &A) -> Result<()> {
        // SAFETY: the slot has the argument's size.
        self.slot(index, A::LAYOUT.size()).map(|to| unsafe { argument.write(to) })
    }
}

/// A tuple of up to 32 [`Argument`]s, or an [`ArgumentList`] or a reference to one.
///
/// # Safety
/// The type can be used from any thread.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tuple of arguments",
    note = "a tuple of one is `(x,)`"
)]
pub unsafe trait Arguments {
    #[doc(hidden)]
    fn count(&self) -> usize;

    #[doc(hidden)]
    fn pack(&self, packer: &mut Packer<'_>) -> Result<()>;
}

macro_rules! tuples {
    (@one $($name:ident $field:tt)*) => {
        // SAFETY: each part can.
        unsafe impl<$($name: Argument),*> Arguments for ($($name,)*) {
            fn count(&self) -> usize {
                <[usize]>::len(&[$($field),*])
            }

            fn pack(&self, _packer: &mut Packer<'_>) -> Result<()> {
                $(_packer.put($field, &self.$field)?;)*
                Ok(())
            }
        }
    };
    ([$($done:tt)*]) => { tuples!(@one $($done)*); };
    ([$($done:tt)*] $name:ident $field:tt $($rest:tt)*) => {
        tuples!(@one $($done)*);
        tuples!([$($done)* $name $field] $($rest)*);
    };
}
tuples! {
    [] A0 0 A1 1 A2 2 A3 3 A4 4 A5 5 A6 6 A7 7 A8 8 A9 9 A10 10 A11 11 A12 12 A13 13 A14 14 A15 15
    A16 16 A17 17 A18 18 A19 19 A20 20 A21 21 A22 22 A23 23 A24 24 A25 25 A26 26 A27 27 A28 28 A29 29 A30 30 A31 31
}

type Entry<'a> = Box<dyn Fn(&mut Packer<'_>, usize) -> Result<()> + 'a>;

/// Arguments whose number and types are known only at run time. A reference to it can be launched many times.
#[derive(Default)]
pub struct ArgumentList<'a>(Vec<Entry<'a>>);

impl<'a> ArgumentList<'a> {
    /// A list with no arguments.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds one at the end.
    pub fn push(&mut self, argument: impl Argument + 'a) -> &mut Self {
        self.0.push(Box::new(move |packer, index| packer.put(index, &argument)));
        self
    }

    /// Adds one that is already laid out as the kernel has it.
    pub fn push_bytes(&mut self, bytes: impl Into<Vec<u8>>) -> &mut Self {
        let bytes = bytes.into();
        self.0.push(Box::new(move |packer, index| {
            // SAFETY: the slot has that size.
            packer.slot(index, bytes.len()).map(|to| unsafe { to.copy(&bytes) })
        }));
        self
    }
}

impl std::fmt::Debug for ArgumentList<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "ArgumentList({} arguments)", self.0.len())
    }
}

// SAFETY: the list holds only bytes and arguments, which `Argument` requires to be usable from any thread.
unsafe impl Send for ArgumentList<'_> {}
// SAFETY: the list holds only bytes and arguments, which `Argument` requires to be usable from any thread.
unsafe impl Sync for ArgumentList<'_> {}

macro_rules! lists {
    ($($type:ty),*) => {$(
        // SAFETY: the list holds only arguments, which `Argument` requires to be usable from any thread.
        unsafe impl Arguments for $type {
            fn count(&self) -> usize {
                self.0.len()
            }

            fn pack(&self, packer: &mut Packer<'_>) -> Result<()> {
                self.0.iter().enumerate().try_for_each(|(index, entry)| entry(packer, index))
            }
        }
    )*};
}
lists!(ArgumentList<'_>, &ArgumentList<'_>);

#[cfg(test)]
mod tests {
    use super::*;
    use warpiter_device::num_complex::Complex;

    fn packed(parameters: &[Range<usize>], arguments: impl Arguments) -> Result<Vec<u8>> {
        let mut bytes = vec![MaybeUninit::new(0xff); parameters[parameters.len() - 1].end];
        arguments.pack(&mut Packer::new("k", parameters, &mut bytes, &mut Binder::default()))?;
        // SAFETY: each byte was set.
        Ok(bytes.into_iter().map(|byte| unsafe { byte.assume_init() }).collect())
    }

    #[test]
    fn a_tuple_and_a_list_go_where_the_kernel_has_its_parameters() {
        let (parameters, z) =
            ([0..1, 16..32, 32..38], Complex::new(f64::from_bits(2), f64::from_bits(3)));
        let mut expected = [0; 38];
        (expected[0], expected[16], expected[24], expected[32], expected[34], expected[37]) =
            (1, 2, 3, 4, 5, 6);
        assert_eq!(packed(&parameters, (true, z, [4u16, 5, 6 << 8])).unwrap(), expected);
        let mut list = ArgumentList::new();
        list.push(true).push(z).push_bytes([4, 0, 5, 0, 0, 6]);
        assert_eq!(packed(&parameters, &list).unwrap(), expected);
    }

    #[test]
    fn a_wrong_size_is_named() {
        let error = packed(&[0..4, 4..8], (1u32, 1.0f64)).unwrap_err();
        assert_eq!(error.to_string(), "argument 1 of `k` has 8 bytes, and its parameter has 4");
    }
}
