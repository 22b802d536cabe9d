//! What an op can take from the scope around it.

use super::Op;
use crate::memory::{AtomicSlice, Buffer, Ranked, Slice, SlotSlice};
use crate::runtime::{Binder, Loan, Mode};
use warpiter_device::DeviceValue;
use warpiter_device::op::{Borrowed, Callee, Member, Table, Value};
use warpiter_device::user::{Atomic, AtomicValue, NdTable, Slot};

/// The `HOW` and the `Args` of a captured struct's field.
#[derive(Debug)]
pub struct How<const HOW: u8, Args>(Args);

#[expect(missing_docs, reason = "only the macros name it")]
pub const fn is_device_value<T: DeviceValue>() {}

/// A variable that an op can capture. `HOW` is inferred, and keeps the impls apart. So is `Args`, for an op.
#[diagnostic::on_unimplemented(
    message = "an op cannot capture `{Self}`",
    note = "it can capture numbers and other `DeviceValue`s, a `&Buffer<T>` as a slice, `view.ranked()`, other ops and structs that derive `Capture`; `stream.upload(..)` host data first",
    note = "a crate's `Pod` type is captured in a wrapper that derives `DeviceValue`, and that the op takes apart with `let`"
)]
#[expect(missing_docs, reason = "only the macros name these items")]
pub trait Capture<const HOW: u8, Args = ()> {
    type Raw: Member;

    fn capture(&self, binder: &mut Binder) -> Self::Raw;
}

impl<T: DeviceValue> Capture<0> for T {
    type Raw = Value<T>;

    fn capture(&self, _: &mut Binder) -> Value<T> {
        Value(*self)
    }
}

impl<T: DeviceValue> Capture<1> for &T {
    type Raw = Borrowed<T>;

    fn capture(&self, _: &mut Binder) -> Borrowed<T> {
        Borrowed(**self)
    }
}

macro_rules! tables {
    ($(|$this:ident: $type:ty| $slice:expr;)*) => {$(
        impl<T: DeviceValue> Capture<2> for $type {
            type Raw = Table<T>;

            fn capture(&self, binder: &mut Binder) -> Table<T> {
                let $this = self;
                $slice.table(binder, Mode::Read)
            }
        }
    )*};
}
tables! {
    |slice: Slice<'_, T>| slice;
    |slice: &Slice<'_, T>| slice;
    |buffer: &Buffer<T>| buffer.as_slice();
}

impl<T: DeviceValue> Capture<2> for Buffer<T> {
    type Raw = Table<T>;

    fn capture(&self, binder: &mut Binder) -> Table<T> {
        binder.loans.extend(self.as_slice().memory.allocation.map(Loan::new));
        self.as_slice().table(binder, Mode::Read)
    }
}

impl<T: AtomicValue> Capture<3> for AtomicSlice<'_, T> {
    type Raw = Table<Atomic<T>>;

    fn capture(&self, binder: &mut Binder) -> Self::Raw {
        self.0.table(binder, Mode::Update)
    }
}

impl<T: 'static, const RANK: usize> Capture<4> for Ranked<'_, T, RANK> {
    type Raw = NdTable<T, RANK>;

    fn capture(&self, binder: &mut Binder) -> Self::Raw {
        self.bind(binder)
    }
}

impl<T: DeviceValue> Capture<3> for SlotSlice<'_, T> {
    type Raw = Table<Slot<T>>;

    fn capture(&self, binder: &mut Binder) -> Self::Raw {
        self.0.table(binder, Mode::Update)
    }
}

#[diagnostic::do_not_recommend]
impl<Args, F: Op<Args>> Capture<5, Args> for F {
    type Raw = Callee<F::Raw, Args, Args, F::Out>;

    fn capture(&self, binder: &mut Binder) -> Self::Raw {
        Callee::new(binder.bind_writer(self))
    }
}
