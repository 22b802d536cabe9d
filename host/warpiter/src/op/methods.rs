//! What the macros' checks on method look-up are written with. None of it ever runs.
//!
//! As in `probe`, a method that is called on `&&Step` takes the first impl that applies.

#![expect(missing_docs, reason = "only the macros name these items")]

use std::marker::PhantomData;
use std::ops::Deref;
use warpiter_device::num_complex::Complex;

/// Reserves names on a type. The compiler's error for a second definition names this macro, and so gives the remedy.
#[doc(hidden)]
#[macro_export]
macro_rules! rename_the_method_or_move_it_into_the_device_module {
    ([$($header:tt)*] $($name:ident)*) => {
        impl $($header)* { $(const $name: () = ();)* }
    };
}

pub fn place<'a, T: ?Sized>(_: *const T) -> &'a mut T {
    unreachable!()
}

pub fn slot<T>() -> PhantomData<T> {
    PhantomData
}

pub fn value<T>(_: &PhantomData<T>) -> T {
    unreachable!()
}

pub fn same<T>(_: &T, _: T) {}

/// What a decoy returns.
#[derive(Debug)]
pub struct Decoy;

#[diagnostic::on_unimplemented(
    message = "this method is defined outside device code, and a GPU would look for it behind the type's `Deref`",
    note = "move it into the type's `#[device] mod`"
)]
pub trait IsDecoy {}
impl IsDecoy for Decoy {}

pub fn is_decoy(_: impl IsDecoy) {}

#[diagnostic::on_unimplemented(
    message = "a GPU would copy this type and not call its own `clone`",
    note = "rename that method, or put the type and its impl in a `#[device] mod`"
)]
pub trait IsSame<T> {}
impl<T> IsSame<T> for T {}

pub fn is_the_derived_clone<A: IsSame<B>, B>(_: A, _: B) {}

/// A type whose device module gives it `Deref`.
pub trait DerefsInModule: Deref {}

/// A type with this trait has a method whose name has this hash, from its own module.
pub trait Declares<const NAME: u64> {}

/// A receiver that has no methods but the decoys.
#[expect(missing_debug_implementations, reason = "`fmt` would be a method")]
pub struct Nothing;

/// A step of the look-up for a receiver of type `R`, at which methods take a `T`. `NAME` is the hash of the method's name.
#[derive(Debug)]
pub struct Step<R: ?Sized, T: ?Sized = R, const NAME: u64 = 0>(PhantomData<R>, PhantomData<T>);

impl<R: ?Sized> Step<R> {
    pub fn first(_: &R) -> Self {
        Self(PhantomData, PhantomData)
    }

    pub fn calling<const NAME: u64>(&self) -> Step<R, R, NAME> {
        Step(PhantomData, PhantomData)
    }
}

impl<R: ?Sized, T: ?Sized> Step<R, T> {
    pub fn place<'a>(&self) -> &'a mut R {
        unreachable!()
    }
}

/// The traits that go from one step to the next.
pub mod steps {
    use super::*;
    use warpiter_device::num_traits::Float;

    macro_rules! choices {
        ($($name:ident $(<$life:lifetime>)?::$method:ident for [$($generics:tt)*] $type:ty => $answer:ty;)*) => {$(
            pub trait $name$(<$life>)? {
                type Answer;
                fn $method(&self) -> Self::Answer;
            }
            impl<$($generics)*> $name$(<$life>)? for $type {
                type Answer = $answer;
                fn $method(&self) -> $answer {
                    Step(PhantomData, PhantomData)
                }
            }
        )*};
    }
    choices! {
        __IsSized::__by_value for [R] &Step<R> => Step<R>;
        __IsUnsized::__by_value for [R: ?Sized] Step<R> => Step<Nothing>;

        __IsShared::__shared for ['a, R: ?Sized, T: ?Sized] &Step<&'a R, T> => Step<&'a R>;
        __NotShared<'a>::__shared for ['a, R: ?Sized + 'a, T: ?Sized] Step<R, T> => Step<R, &'a R>;
        __IsUnique::__unique for ['a, R: ?Sized, T: ?Sized] &Step<&'a mut R, T> => Step<Nothing>;
        __NotUnique<'a>::__unique for ['a, R: ?Sized + 'a, T: ?Sized] Step<R, T> => Step<R, &'a mut R>;

        __IsReference::__referent for [R: Reference] &Step<R> => Step<R::Target>;
        __NotReference::__referent for [R: ?Sized] Step<R> => Step<R>;

        __IsDeclared::__if_undeclared for [R: Declares<N>, const N: u64] &&Step<R, R, N> => Step<Nothing>;
        __IsUndeclared::__if_undeclared for [R: DerefsInModule, const N: u64] &Step<R, R, N> => Step<R>;
        __HasNoTarget::__if_undeclared for [R: ?Sized, const N: u64] Step<R, R, N> => Step<Nothing>;

        __StopsHere::__target for [R: Declares<N>, const N: u64] &&Step<R, R, N> => Step<R>;
        __GoesOn::__target for [R: DerefsInModule, const N: u64] &Step<R, R, N> => Step<R::Target>;
        __EndsHere::__target for [R: ?Sized, const N: u64] Step<R, R, N> => Step<R>;
    }

    // Each test leaves nothing to probe if one of the prelude's traits has a method at this step.
    macro_rules! tests {
        ($($method:ident, $yes:ident, $no:ident: [$($generics:tt)*] $taken:ty;)*) => {$(
            choices! {
                $yes::$method for [$($generics)*, R: ?Sized] &Step<R, $taken> => Step<Nothing>;
                $no::$method for [R: ?Sized, T: ?Sized] Step<R, T> => Step<R, T>;
            }
        )*};
    }
    tests! {
        __unless_clone, __IsClone, __NotClone: [T: Clone] &T;
        __unless_clone_mut, __IsCloneMut, __NotCloneMut: [T: Clone] &mut T;
        __unless_partial_eq, __IsEq, __NotEq: [T: PartialEq + ?Sized] &T;
        __unless_partial_ord, __IsPartialOrd, __NotPartialOrd: [T: PartialOrd + ?Sized] &T;
        __unless_ord, __IsOrd, __NotOrd: [T: Ord + ?Sized] &T;
        __unless_ord_value, __IsOrdValue, __NotOrdValue: [T: Ord] T;
        __unless_into_iterator, __IsIterable, __NotIterable: [T: IntoIterator] T;
        __unless_iterator, __IsIterator, __NotIterator: [T: Iterator + ?Sized] &T;
        __unless_iterator_value, __IsIteratorValue, __NotIteratorValue: [T: Iterator] T;
        __unless_iterator_mut, __IsIteratorMut, __NotIteratorMut: [T: Iterator + ?Sized] &mut T;
        __unless_exact_size, __IsExactSize, __NotExactSize: [T: ExactSizeIterator + ?Sized] &T;
        __unless_float, __IsFloat, __NotFloat: [T: Float] T;
    }
}

pub trait Reference: Deref {}
impl<T: ?Sized> Reference for &T {}
impl<T: ?Sized> Reference for &mut T {}

/// The names of the fields that other modules can see in a type, and in what it dereferences to.
#[derive(Debug)]
pub struct FieldNames(pub &'static [&'static str], pub Option<&'static FieldNames>);

pub trait Fields {
    const NAMES: &'static FieldNames;
}

macro_rules! fields {
    ($($type:ty, [$($parameter:ident)*] $($name:literal)*;)*) => {$(
        impl<$($parameter),*> Fields for $type {
            const NAMES: &'static FieldNames = &FieldNames(&[$($name),*], None);
        }
    )*};
}
fields! {
    Complex<A>, [A] "re" "im";
    std::num::Wrapping<A>, [A] "0";
    (A,), [A] "0";
    (A, B), [A B] "0" "1";
    (A, B, C), [A B C] "0" "1" "2";
    (A, B, C, D), [A B C D] "0" "1" "2" "3";
    (A, B, C, D, E), [A B C D E] "0" "1" "2" "3" "4";
    (A, B, C, D, E, F), [A B C D E F] "0" "1" "2" "3" "4" "5";
    (A, B, C, D, E, F, G), [A B C D E F G] "0" "1" "2" "3" "4" "5" "6";
    (A, B, C, D, E, F, G, H), [A B C D E F G H] "0" "1" "2" "3" "4" "5" "6" "7";
}

/// `Behind::<T>::NAMES` has the fields of what `T` dereferences to. If there are none, it is the trait's constant.
#[derive(Debug)]
pub struct Behind<T>(T);

impl<T: Deref<Target: Fields>> Behind<T> {
    pub const NAMES: Option<&'static FieldNames> = Some(T::Target::NAMES);
}

pub trait NothingBehind {
    const NAMES: Option<&'static FieldNames> = None;
}
impl<T> NothingBehind for Behind<T> {}

pub const fn has_field(mut fields: Option<&FieldNames>, name: &str) -> bool {
    use warpiter_device::desc::hash_text;
    while let Some(&FieldNames(mut names, behind)) = fields {
        while let [first, rest @ ..] = names {
            if hash_text(first.as_bytes()) == hash_text(name.as_bytes()) {
                return true;
            }
            names = rest;
        }
        fields = behind;
    }
    false
}
