//! What a task says that it reads and writes.

use super::store::Key;
use super::views::Lends;
use super::{Data, Token};
use crate::memory::{Slice, SliceMut, View, ViewMut};
use crate::place::{DataPlace, Partition};
use crate::runtime::Mode;
use smallvec::SmallVec;
use std::marker::PhantomData;
use warpiter_device::DeviceValue;

/// One dependency, without its type.
#[derive(Clone, Debug)]
pub(super) struct Need<'d> {
    pub(super) key: &'d Key,
    pub(super) mode: Mode,
    pub(super) place: DataPlace,
    pub(super) cut: Cut<'d>,
}

/// What each member of a task across a grid gets.
#[derive(Clone, Copy, Debug)]
pub(super) enum Cut<'d> {
    Part,
    Whole,
    /// A part of another partition, which has a place for each member that has items.
    Partials(&'d Partition),
}

/// All of a task's dependencies, in order.
#[derive(Debug, Default)]
pub struct Needs<'d> {
    pub(super) list: SmallVec<[Need<'d>; 8]>,
    /// The length of each `Vec` among the dependencies.
    pub(super) lengths: Vec<usize>,
}

impl<'d> Need<'d> {
    pub(super) fn new(key: &'d Key, mode: Mode) -> Self {
        Self { key, mode, place: DataPlace::Affine, cut: Cut::Part }
    }
}

/// What a task can depend on, and what its body then gets.
///
/// | Dependency | A task gets | A host task gets |
/// |---|---|---|
/// | `&data`, [`data.read()`](Data::read) | [`Slice`] | `&[T]` |
/// | `&mut data`, [`data.read_write()`](Data::read_write), [`data.write()`](Data::write) | [`SliceMut`] | `&mut [T]` |
/// | those methods' results, [`.shaped()`](Read::shaped) | [`View`], [`ViewMut`] | the same slices |
/// | `&token`, `&mut token`, `()` | `()` | `()` |
/// | a tuple of up to 12, or a `Vec` | the same of each | the same of each |
///
/// # Safety
/// Only this crate can implement it.
pub unsafe trait Dependencies {
    #[doc(hidden)]
    type Lends: Lends;

    #[doc(hidden)]
    fn list<'d>(&'d self, needs: &mut Needs<'d>);
}

/// The dependency of [`Data::read`].
#[derive(Debug)]
#[must_use]
pub struct Read<'d, T>(Need<'d>, PhantomData<&'d Data<T>>);

/// The dependency of [`Data::read_write`] and [`Data::write`].
#[derive(Debug)]
#[must_use]
pub struct Write<'d, T>(pub(super) Need<'d>, PhantomData<&'d mut Data<T>>);

/// A dependency for which a body gets a view with the data's shape, or with its part's.
#[derive(Debug)]
#[must_use]
pub struct Shaped<D>(D);

impl<T> Data<T> {
    /// A dependency that reads the data, as `&data` does.
    pub fn read(&self) -> Read<'_, T> {
        Read(Need::new(&self.key, Mode::Read), PhantomData)
    }

    /// A dependency that reads and writes the data, as `&mut data` does.
    pub fn read_write(&mut self) -> Write<'_, T> {
        Write(Need::new(&self.key, Mode::Update), PhantomData)
    }

    /// A dependency that overwrites the data. The items are not fetched, and those that the task skips can have
    /// any value.
    pub fn write(&mut self) -> Write<'_, T> {
        Write(Need::new(&self.key, Mode::Write), PhantomData)
    }
}

impl<T> Read<'_, T> {
    /// Uses the copy at this place. Each member of a task across a grid then gets all of that.
    pub fn at(self, place: DataPlace) -> Self {
        Self(Need { place, ..self.0 }, self.1)
    }

    /// Gives each member of a task across a grid all of the items, and not just its part.
    pub fn whole(self) -> Self {
        Self(Need { cut: Cut::Whole, ..self.0 }, self.1)
    }

    /// Gives the body a [`View`].
    pub fn shaped(self) -> Shaped<Self> {
        Shaped(self)
    }
}

impl<T> Write<'_, T> {
    /// Uses the copy at this place. A task across a grid can write only its parts.
    pub fn at(self, place: DataPlace) -> Self {
        Self(Need { place, ..self.0 }, self.1)
    }

    /// Gives the body a [`ViewMut`].
    pub fn shaped(self) -> Shaped<Self> {
        Shaped(self)
    }
}

macro_rules! single {
    ($([$($generics:tt)*] |$this:ident: $type:ty| -> $lends:ty $need:block)*) => {$(
        // SAFETY: the implementation lists one datum of that type, as written only if it has borrowed that
        // mutably.
        unsafe impl<$($generics)*> Dependencies for $type {
            type Lends = $lends;

            fn list<'d>(&'d self, needs: &mut Needs<'d>) {
                let $this = self;
                needs.list.push($need);
            }
        }
    )*};
}
single! {
    [T: DeviceValue] |data: &Data<T>| -> Slice<'static, T> { Need::new(&data.key, Mode::Read) }
    [T: DeviceValue] |data: &mut Data<T>| -> SliceMut<'static, T> { Need::new(&data.key, Mode::Update) }
    [T: DeviceValue] |read: Read<'_, T>| -> Slice<'static, T> { read.0.clone() }
    [T: DeviceValue] |write: Write<'_, T>| -> SliceMut<'static, T> { write.0.clone() }
    [T: DeviceValue] |read: Shaped<Read<'_, T>>| -> View<'static, T> { read.0.0.clone() }
    [T: DeviceValue] |write: Shaped<Write<'_, T>>| -> ViewMut<'static, T> { write.0.0.clone() }
    [] |token: &Token| -> () { Need::new(&token.0, Mode::Read) }
    [] |token: &mut Token| -> () { Need::new(&token.0, Mode::Update) }
}

// SAFETY: the implementation lists its length and then its members, as its views are made.
unsafe impl<D: Dependencies> Dependencies for Vec<D> {
    type Lends = Vec<D::Lends>;

    fn list<'d>(&'d self, needs: &mut Needs<'d>) {
        needs.lengths.push(self.len());
        self.iter().for_each(|member| member.list(needs));
    }
}

macro_rules! tuple {
    ($($part:ident $field:tt),*) => {
        // SAFETY: the implementation lists its members in the order in which their views are made.
        unsafe impl<$($part: Dependencies),*> Dependencies for ($($part,)*) {
            type Lends = ($($part::Lends,)*);

            fn list<'d>(&'d self, _needs: &mut Needs<'d>) {
                $(self.$field.list(_needs);)*
            }
        }
    };
}
super::views::for_tuples!(tuple);
