//! Lets the host's compiler say what the names in an op are.
//!
//! A macro sees only spelling. It therefore emits expressions whose types carry descriptions, and
//! where several answers are possible it calls a method on `&&Probe`: method lookup takes the first
//! impl that applies, and tries those with more `&`s first.

#![expect(missing_docs, reason = "only the macros name these items")]

use std::marker::PhantomData;
use warpiter_device::desc::{Desc, Describe};
use warpiter_device::num_complex::Complex;
use warpiter_device::op::{Binary, Borrowed, Callee, Comparison, Predicate, Table, Unary, Value};
use warpiter_device::user::{self, Atomic, NdSlice, NdTable, Slot, Stage};
use warpiter_device::{Concrete, named, number};

#[derive(Clone, Copy, Debug)]
pub struct Probe<T>(pub T);

macro_rules! markers {
    ($($(#[$doc:meta])* $name:ident [$($generics:tt)*] [$($arguments:tt)*] $holds:ty = $desc:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $name<$($generics)*>(PhantomData<$holds>);
        // SAFETY: a marker is never sent anywhere; it only carries another item's description.
        unsafe impl<$($generics)*> Describe for $name<$($arguments)*> {
            const DESC: &'static Desc = $desc;
        }
    )*};
}
markers! {
    /// A generic type without its arguments.
    Head [T: Open] [T] T = T::HEAD;
    /// The type `T`, spelled with the op's parameter number `INDEX` where `T` has `P`.
    Shape [T: MadeOf<P, FORM>, P, const FORM: u8, const INDEX: usize] [T, P, FORM, INDEX] (T, P) =
        named!("$0$1$2", T::BEFORE, named!("__P$0", number!(INDEX)), T::AFTER);
    /// What is at the path `Rest` in a device module.
    InModuleAt [M: Describe, Rest: Describe] [M, Rest] (M, Rest) = named!("$0::$1", M::DESC, Rest::DESC);
    CoreMin [] [] () = named!("::core::cmp::min");
    CoreMax [] [] () = named!("::core::cmp::max");
}

/// The type `T`.
#[derive(Debug)]
pub struct Named<T>(PhantomData<T>);
// SAFETY: the type is never sent to a device, and only carries another item's description.
unsafe impl<T: Describe> Describe for Named<T> {
    const DESC: &'static Desc = T::DESC;
}
impl<T: Concrete> Concrete for Named<T> {}
impl<T: Open> Concrete for Head<T> {}

/// A constant in a place that needs one, such as an array's length.
#[derive(Debug)]
pub struct Length<const N: usize>;
// SAFETY: the type is never sent to a device, and only carries another item's description.
unsafe impl<const N: usize> Describe for Length<N> {
    const DESC: &'static Desc = number!(N);
}

pub fn named<T>() -> Named<T> {
    Named(PhantomData)
}

pub fn type_of<T>(_: &T) -> PhantomData<T> {
    PhantomData
}

pub fn concrete<T: Concrete>(_: &T) {}

/// A capture whose method `apply` is the same one on a GPU, whatever the generic parameters around the op are.
pub trait Applies {}
impl<F, Real, Args, Out> Applies for Callee<F, Real, Args, Out> {}
impl<T: Concrete> Applies for Value<T> {}
impl<T: Concrete> Applies for Borrowed<T> {}

pub fn applies<T: Applies>(_: &T) {}

/// Before edition 2021, an array's `into_iter` gives references.
#[diagnostic::on_unimplemented(message = "device code needs edition 2021 or later")]
pub trait Edition2021 {}
impl Edition2021 for std::array::IntoIter<u8, 1> {}

pub fn edition_2021(_: impl Edition2021) {}

/// What a function that is not `#[device]` has for a namesake.
#[derive(Debug)]
pub enum Foreign {}

#[diagnostic::on_unimplemented(
    message = "this function cannot run on a GPU",
    label = "not a `#[device]` function",
    note = "mark it `#[device]`; if it is from `core` or a `no_std` crate, call it by its full path"
)]
pub trait DeviceItem: Copy {
    /// The type itself. If the trait is missing, so is this type, and the compiler has no second error for its use.
    type Itself;

    fn itself(self) -> Self::Itself;
}

pub trait DeviceModule: Describe + Copy {}
impl DeviceModule for user::thread::__Module {}
impl DeviceModule for user::warp::__Module {}
impl DeviceModule for user::block::__Module {}

/// The probe of a module that is not `#[device]`.
#[derive(Debug)]
pub struct NoModule;

impl NoModule {
    pub fn __member<Rest, Otherwise>(self, _: Rest, otherwise: Otherwise) -> Otherwise {
        otherwise
    }
}

impl<M: Describe, Rest: Describe> InModuleAt<M, Rest> {
    pub fn __item(&self) -> Self {
        Self(PhantomData)
    }
}

impl CoreMin {
    pub fn __call<T: Ord>(self, a: T, b: T) -> T {
        a.min(b)
    }
}

impl CoreMax {
    pub fn __call<T: Ord>(self, a: T, b: T) -> T {
        a.max(b)
    }
}

/// Fills in generic arguments that a path left out. No real type has it for an argument.
#[derive(Debug)]
pub struct Omitted;

/// A generic type whose arguments are all [`Omitted`].
///
/// # Safety
/// `HEAD` names the generic type.
pub unsafe trait Open {
    const HEAD: &'static Desc;
}
// SAFETY: `HEAD` is the path of this generic type.
unsafe impl Open for Complex<Omitted> {
    const HEAD: &'static Desc = named!("::num_complex::Complex");
}
// SAFETY: `HEAD` is the path of this generic type.
unsafe impl Open for std::num::Wrapping<Omitted> {
    const HEAD: &'static Desc = named!("::core::num::Wrapping");
}

macro_rules! open {
    ($($name:ident $(, $constant:literal)?;)*) => {$(
        // SAFETY: `HEAD` is the path of this generic type.
        unsafe impl Open for $name<Omitted $(, $constant)?> {
            const HEAD: &'static Desc = named!(concat!("::warpiter_device::user::", stringify!($name)));
        }
    )*};
}
open!(Slot; Atomic; NdSlice, 0; Stage, 0;);

/// A type that is spelled with some text before the type `P` and some after it.
pub trait MadeOf<P, const FORM: u8> {
    const BEFORE: &'static Desc;
    const AFTER: &'static Desc;
}

macro_rules! forms {
    ($($form:literal [$($extra:tt)*] $type:ty = $before:literal $after:literal $($argument:expr)?;)*) => {
        forms!(@in [] "" "" $($form [$($extra)*] $type = $before $after $($argument)?;)*);
        forms!(@in [Value] "::warpiter_device::op::Value<" ">" $($form + 10 [$($extra)*] $type = $before $after $($argument)?;)*);
        forms!(@in [Borrowed] "::warpiter_device::op::Borrowed<" ">" $($form + 20 [$($extra)*] $type = $before $after $($argument)?;)*);
        forms!(@in [Table] "::warpiter_device::op::Table<" ">" $($form + 30 [$($extra)*] $type = $before $after $($argument)?;)*);
    };
    (@in $wrapper:tt $open:literal $close:literal $($form:literal $(+ $base:literal)? [$($extra:tt)*] $type:ty = $before:literal $after:literal $($argument:expr)?;)*) => {$(
        impl<P, $($extra)*> MadeOf<P, { $form $(+ $base)? }> for forms!(@wrap $wrapper $type) {
            const BEFORE: &'static Desc = named!(concat!($open, $before));
            const AFTER: &'static Desc = named!(concat!($after, $close) $(, $argument)?);
        }
    )*};
    (@wrap [] $type:ty) => { $type };
    (@wrap [$wrapper:ident] $type:ty) => { $wrapper<$type> };
}
forms! {
    0 [] P = "" "";
    1 [const N: usize] [P; N] = "[" "; $0]" number!(N);
    2 [] Complex<P> = "::num_complex::Complex<" ">";
    3 [] Option<P> = "::core::option::Option<" ">";
    4 [] Atomic<P> = "::warpiter_device::user::Atomic<" ">";
}
forms! {
    @in [] "::warpiter_device::user::NdTable<" ""
    40 [const N: usize] NdTable<P, N> = "" ", $0>" number!(N);
    41 [const N: usize] NdTable<Atomic<P>, N> = "::warpiter_device::user::Atomic<" ">, $0>" number!(N);
}

forms! {
    @in [] "::warpiter_device::op::Table<::warpiter_device::user::Slot<" ">>"
    42 [] Table<Slot<P>> = "" "";
}
forms! {
    @in [] "::warpiter_device::user::NdTable<::warpiter_device::user::Slot<" ""
    43 [const N: usize] NdTable<Slot<P>, N> = "" ">, $0>" number!(N);
}

macro_rules! callees {
    ($($form:literal $name:ident;)*) => {$(
        impl<F: Describe, Real: Describe, P> MadeOf<P, $form> for $name<F, Real, P> {
            const BEFORE: &'static Desc =
                named!(concat!("::warpiter_device::op::", stringify!($name), "<$0, $1, "), F::DESC, Real::DESC);
            const AFTER: &'static Desc = named!(">");
        }
    )*};
}
callees!(50 Unary; 51 Binary; 52 Predicate; 53 Comparison;);

/// The traits that a probe needs in scope.
pub mod lookup {
    use super::*;

    pub trait IsModule: DeviceModule {
        fn __member<Rest: Describe, Otherwise>(
            self,
            _: Rest,
            _: Otherwise,
        ) -> InModuleAt<Self, Rest> {
            InModuleAt(PhantomData)
        }
    }
    impl<M: DeviceModule> IsModule for M {}

    pub trait InModule {
        fn __or<M>(&self, member: M) -> M {
            member
        }
    }
    impl<M: DeviceModule, F, G> InModule for &Probe<(M, F, G)> {}

    pub trait InNoModule: Copy {
        fn __or<M>(&self, _: M) -> Self {
            *self
        }
    }
    impl<T: Copy> InNoModule for Probe<T> {}

    pub trait IsDescribed<T> {
        fn __described_or<Otherwise>(&self, _: Otherwise) -> Named<T> {
            named()
        }
    }
    impl<T: Describe> IsDescribed<T> for &Probe<PhantomData<T>> {}

    pub trait IsUndescribed {
        fn __described_or<Otherwise>(&self, otherwise: Otherwise) -> Otherwise {
            otherwise
        }
    }
    impl<T> IsUndescribed for Probe<PhantomData<T>> {}

    pub trait Phantom: Sized {
        fn __phantom() -> PhantomData<Self> {
            PhantomData
        }
    }
    impl<T> Phantom for T {}

    macro_rules! choices {
        ($($name:ident $(<$($infer:ident),*>)?::$method:ident for [$($generics:tt)*] $type:ty => $answer:ty = $value:expr;)*) => {$(
            pub trait $name$(<$(const $infer: u8),*>)? {
                type Answer;
                fn $method(&self) -> Self::Answer;
            }
            impl<$($generics)*> $name$(<$($infer),*>)? for $type {
                type Answer = $answer;
                fn $method(&self) -> $answer {
                    $value
                }
            }
        )*};
    }
    type Candidates<A, B, C, T> = Probe<(PhantomData<(A, B, C)>, PhantomData<T>)>;
    choices! {
        IsOpen::__type for [T: Open] &Probe<PhantomData<T>> => Head<T> = Head(PhantomData);
        IsWhole::__type for [T] Probe<PhantomData<T>> => Named<T> = named();

        IsMin::__item for [F, G] &Probe<(F, F, G)> => CoreMin = CoreMin(PhantomData);
        IsMax::__item for [F, G] &Probe<(G, F, G)> => CoreMax = CoreMax(PhantomData);

        OfFirst<FORM>::__shape for [A, B, C, T: MadeOf<A, FORM>, const FORM: u8] &&&Candidates<A, B, C, T> => Shape<T, A, FORM, 0> = Shape(PhantomData);
        OfSecond<FORM>::__shape for [A, B, C, T: MadeOf<B, FORM>, const FORM: u8] &&Candidates<A, B, C, T> => Shape<T, B, FORM, 1> = Shape(PhantomData);
        OfThird<FORM>::__shape for [A, B, C, T: MadeOf<C, FORM>, const FORM: u8] &Candidates<A, B, C, T> => Shape<T, C, FORM, 2> = Shape(PhantomData);
    }

    // The last resorts put their bound on the method, so that a failure shows that bound's message.

    pub trait IsOurs<T> {
        fn __item(&self) -> T::Itself
        where
            T: DeviceItem;
    }
    impl<T, F, G> IsOurs<T> for Probe<(T, F, G)> {
        fn __item(&self) -> T::Itself
        where
            T: DeviceItem,
        {
            self.0.0.itself()
        }
    }

    pub trait OfNone<T> {
        fn __shape(&self) -> Named<T>
        where
            T: Concrete,
        {
            named()
        }
    }
    impl<A, B, C, T> OfNone<T> for Candidates<A, B, C, T> {}
}
