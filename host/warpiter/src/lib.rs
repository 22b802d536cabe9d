//! Lazy iterators and parallel algorithms for NVIDIA GPUs, written in Rust from the kernel up.
//!
//! You compose iterators and closures on the host, and each composition becomes one fused kernel.
//! Where there is no GPU, the same program runs on the CPU.
//!
//! ```
//! use warpiter::prelude::*;
//!
//! let stream = Device::best()?.stream()?;
//! let x = stream.upload(&[1.0f32, 2.0, 3.0])?;
//! let scale = 0.5;
//! let energy = x.iter().map(op!(|v| scale * v * v)).sum().run(&stream)?;
//! assert_eq!(energy, 7.0);
//! # Ok::<(), warpiter::Error>(())
//! ```
//!
//! Start with [`DeviceIterator`] for the adaptors, [`op!`] for closures, and [`reduce_into`] and
//! [`transform`] for the algorithms.

mod algorithm;
#[doc(hidden)]
pub mod bindings;
mod cpu;
mod cuda;
mod error;
pub mod flow;
pub mod foreign;

mod interop;
mod iter;
mod launch;
mod layout;
mod memory;
mod op;
mod output;
mod pasting;
pub mod place;
mod plan;
mod runtime;
mod site;
mod span;
mod transfer;
mod user_kernel;
mod util;
mod world;

pub use algorithm::functions::*;
pub use algorithm::{Algorithms, HashIndex, Job, Ranges, SpreadIndex};
pub use cudarc;
pub use error::{Error, ErrorKind, Result};
pub use iter::into::Items;
pub use iter::{
    BufferIterator, CacheModifiedInputIterator, ChainIterator, ConstantIterator, CountingIterator,
    DeviceIterator, EnumerateIterator, FilterIterator, GeneratorIterator, IndexedIterator,
    IntoDeviceIterator, PermutationIterator, RandomIterator, ReverseIterator, ShuffleIterator,
    SkipIterator, StepByIterator, StridedIterator, TakeIterator, TransformIterator, Zip,
    ZipIterator, strided_iter,
};
pub use launch::Launch;
pub use layout::Layout;
pub use memory::{
    AtomicSlice, Buffer, PinnedBuffer, Ranked, Slice, SliceMut, SlotSlice, View, ViewMut,
};
#[cfg(feature = "mpi")]
pub use mpi;
pub use op::{BitAnd, BitOr, BitXor, Equal, Greater, Less, Max, Min, Op, Product, Sum};
pub use output::{
    CacheModifiedOutputIterator, DiscardIterator, InPlace, Output, PermutationOutputIterator,
    ReverseOutputIterator, StridedOutput, TransformOutputIterator, narrowed, strided_out,
};

pub use plan::CopyPlan;
pub use runtime::{Device, DeviceAllocator, Event, HostAllocator, Stream};
pub use transfer::{Source, Target};
pub use warpiter_compile::{CompileError, Location};
pub use warpiter_device::iter::Generator;
pub use warpiter_device::{DeviceValue, half, num_complex, num_traits};
pub use world::{Communicator, NcclId, Traffic};

/// Makes a closure into an [`Op`] that runs on both back ends.
///
/// The closure is checked by the ordinary compiler, and runs as it is on the CPU. Its text is
/// compiled again for the GPU. It takes what it names by `move`:
///
/// - Variables, fields (`self.k`) and constants are sent by value on each run, so a new value
///   never causes a recompile.
/// - A `&Buffer<T>` or a [`Slice`] is seen as a `&[T]`, with checked indexing.
/// - Another op is called as `f.apply((a, b))`. A closure that is written inside the op is called as usual.
/// - Functions must be [`#[device]`](macro@device), or from `core` and named in full.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let table = &stream.upload(&[10, 20, 30])?;
/// let keys = stream.upload(&[2u8, 0])?;
/// let looked_up = keys.iter().map(op!(|key| table[key as usize] + 1));
/// assert_eq!(looked_up.to_vec().run(&stream)?, [31, 11]);
///
/// // In generic code, an op declares the parameters that it uses.
/// fn norm<T: Float + DeviceValue>() -> impl Op<(T, T), Out = T> {
///     op!(<T: Float> |a: T, b: T| (a * a + b * b).sqrt())
/// }
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// Statics, `cfg`, `unsafe`, and macros other than the assertions, `panic!` and its kin and
/// `matches!` are refused, and so are the methods of the surrounding module's traits. A panic comes
/// back as [`Error::Panic`] at the next wait.
pub use warpiter_macros::op;

/// Makes a function, or everything in a module, usable in ops.
///
/// A module's whole text goes to the GPU: functions, constants, types, impls and traits. It can
/// import `core`, the prelude's number types, and other `#[device]` items. A lone function can call
/// other `#[device]` functions, but not in a cycle.
///
/// ```
/// use warpiter::prelude::*;
///
/// #[device]
/// mod geometry {
///     #[derive(Clone, Copy, DeviceValue)]
///     pub struct Point { pub x: f32, pub y: f32 }
///
///     impl Point {
///         pub fn norm(self) -> f32 { self.x.hypot(self.y) }
///     }
/// }
///
/// #[device]
/// fn relu(v: f32) -> f32 { v.max(0.0) }
///
/// # let stream = Device::best()?.stream()?;
/// let points = stream.upload(&[geometry::Point { x: 3.0, y: 4.0 }])?;
/// assert_eq!(points.iter().map(op!(|p| relu(p.norm() - 1.0))).sum().run(&stream)?, 4.0);
/// # Ok::<(), warpiter::Error>(())
/// ```
pub use warpiter_macros::device;

/// Lets a struct or an enum be an item, a capture or an initial value.
///
/// Only the type's fields go to the GPU. To use its methods or its other derives in an op, define
/// it in a [`#[device] mod`](macro@device).
pub use warpiter_macros::DeviceValue;

/// Makes a function into a kernel. Calling it with a [`Launch`] and its arguments gives the [`Job`] that launches it.
///
/// ```
/// use warpiter::kernel::*;
/// use warpiter::prelude::*;
///
/// #[kernel]
/// fn block_sums(input: &[u32], sums: &[Slot<u32>]) {
///     let own = input.get(thread::index().x).copied().unwrap_or(0);
///     let sum = block::reduce(own, |a, b| a + b);
///     if thread::rank() == 0 {
///         sums[thread::block_idx().x].set(sum);
///     }
/// }
///
/// # let stream = Device::best()?.stream()?;
/// let (x, mut sums) = (stream.full(100, 1)?, stream.zeros(2)?);
/// block_sums(Launch::covering(100, 64), &x, &mut sums).run(&stream)?;
/// assert_eq!(sums.to_vec(&stream)?, [64, 36]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// | Parameter | Argument |
/// |---|---|
/// | a [`DeviceValue`](trait@DeviceValue) | the same |
/// | `&[T]` | a `&Buffer<T>` or a [`Slice`] |
/// | `&[Slot<T>]`, `&[Atomic<T>]` | a `&mut Buffer<T>` or a [`SliceMut`] |
/// | `&NdSlice<T, RANK>` | a [`View`] with that many axes; for `Slot`s or `Atomic`s, a [`ViewMut`] |
/// | `impl Sequence<Item = T>` | any input |
/// | `impl Fn(A, B) -> R` | an [`Op`] |
/// | `#[shared] &S` | none: it is the block's `Slot`, `Atomic`, array of those, or `Stage` |
/// | `#[shared] &[S]` | none: it has the [`Launch::shared_bytes`] |
///
/// The body is safe code under the rules of [`#[device]`](macro@device), with the items of [`kernel`](mod@kernel).
/// On the CPU it runs one thread at a time, which suits tests.
pub use warpiter_macros::kernel;

/// Lets an op capture a struct of buffers and values whole, so that it can call the struct's methods and pass it on.
///
/// The struct is in a [`#[device]`](macro@device) module, and is `Copy`. A field whose type is one of its parameters holds
/// anything that an op can capture, and the op sees there what it would see of such a variable: a `&[T]` for a buffer.
/// Any other field is a device value.
///
/// ```
/// # use warpiter::prelude::*;
/// #[device]
/// mod graph {
///     #[derive(Clone, Copy, Capture)]
///     pub struct Csr<S> {
///         pub offsets: S,
///         pub columns: S,
///     }
///
///     impl Csr<&[u32]> {
///         pub fn neighbours(&self, v: usize) -> &[u32] {
///             &self.columns[self.offsets[v] as usize..self.offsets[v + 1] as usize]
///         }
///     }
/// }
///
/// # let stream = Device::best()?.stream()?;
/// let csr = &graph::Csr { offsets: stream.upload(&[0u32, 2, 3])?, columns: stream.upload(&[0u32, 1, 1])? };
/// let degrees = CountingIterator::new(0).take(2).map(op!(|v| csr.neighbours(v).len()));
/// assert_eq!(degrees.to_vec().run(&stream)?, [2, 1]);
/// # Ok::<(), warpiter::Error>(())
/// ```
pub use warpiter_macros::Capture;

/// What [`#[kernel]`](macro@kernel) functions and the ops of [`for_each`] are written with.
pub mod kernel {
    pub use warpiter_device::user::api::*;
}

/// Cache policies for [`CacheModifiedInputIterator`] and [`CacheModifiedOutputIterator`].
pub mod cache {
    pub use warpiter_device::cache::{
        All, CacheModifier, Global, NonCoherent, StoreModifier, Streaming, Volatile, WriteBack,
        WriteThrough,
    };
}

/// The types of [`rows`](DeviceIterator::rows), [`segments`](DeviceIterator::segments), [`lanes`](View::lanes) and
/// [`windows`](DeviceIterator::windows), and of what is done with them.
pub mod groups {
    pub use crate::algorithm::Grouping;
    pub use crate::iter::groups::{
        Chain, GroupFold, Groups, Lanes, Rows, Segments, SortedGroups, TopOfGroups, WindowFold,
        Windows,
    };
}

/// The types of jobs. Their methods are the algorithms' options.
pub mod job {
    pub use crate::algorithm::jobs::*;
    pub use crate::iter::{
        Aggregation, Collect, CountAggregation, Find, Length, Reduce, ReduceByIndex, ToBuffer,
        Total,
    };
    pub use crate::transfer::Transfer;
}

/// Bounds for code that is generic over item types.
pub mod bounds {
    pub use crate::algorithm::{Collective, Domain};
    pub use crate::iter::{Count, Sliceable};

    pub use crate::user_kernel::Lend;
    pub use warpiter_device::iter::{Countable, Draw, Index};
    pub use warpiter_device::kernel::histogram::{Counter, Sample};
    pub use warpiter_device::key::SortKey;
    pub use warpiter_device::op::{Arithmetic, Bits, CastTo, Ordered, Summand};
    pub use warpiter_device::user::AtomicValue;
}

/// Everything that most programs need.
pub mod prelude {
    pub use crate::algorithm::functions::*;
    pub use crate::flow::{Backend, Data, Flow, Input as _};
    pub use crate::place::{DataPlace, Grid, Partition, Place, Resources, Split};
    pub use crate::{
        Algorithms, BitAnd, BitOr, BitXor, Buffer, CacheModifiedInputIterator,
        CacheModifiedOutputIterator, Capture, Communicator, ConstantIterator, CountingIterator,
        Device, DeviceIterator, DeviceValue, DiscardIterator, Equal, GeneratorIterator, Greater,
        HashIndex, IntoDeviceIterator, Items, Job, Launch, Layout, Less, Max, Min, Op,
        PermutationIterator, PermutationOutputIterator, PinnedBuffer, Product, RandomIterator,
        Ranges, ReverseIterator, ReverseOutputIterator, ShuffleIterator, Slice, SliceMut, Stream,
        Sum, TransformIterator, TransformOutputIterator, Zip as _, ZipIterator, cache, device,
        kernel, narrowed, op, strided_iter, strided_out,
    };
    pub use warpiter_device::prelude::{Complex, Float, Generator, bf16, f16};
}

/// Makes the kernels in a bundle available, usually from `include_bytes!`.
///
/// A bundle beside the executable, or named by `WARPITER_BUNDLE`, needs no call. A program and its libraries can each
/// embed one, and a second call for the same one costs nothing. Like a shared library, a bundle is code that is trusted.
pub fn embed_bundle(bytes: &'static [u8]) -> Result<()> {
    warpiter_compile::add_embedded(bytes).map_err(|fault| Error::BadBundle { fault })
}

/// What the macros expand to. None of it is part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::foreign::argument::{Cursor, struct_layout};
    pub use crate::op::capture::{Capture, How, is_device_value};
    pub use crate::op::closure::{Code, flags, unit};
    pub use crate::op::constant::{arguments, bits_of, constant};
    pub use crate::op::field::{Field, PodField};
    pub use crate::op::probe::*;
    pub use crate::op::{Request, methods};
    pub use crate::rename_the_method_or_move_it_into_the_device_module;
    pub use crate::runtime::Binder;
    pub use crate::user_kernel::{
        UserLaunch, bind_function, bind_sequence, bind_value, kernel_body, user_kernel,
    };
    pub use std::println;
    pub use warpiter_device::desc::{CRATE, Desc, Describe, TYPE};
    pub use warpiter_device::op::{Both, Captured, Member, Value};
    pub use warpiter_device::recursion::Call;
    pub use warpiter_device::user::glue;
    pub use warpiter_device::{Concrete, list, named, number, precision_unchanged, text, traits};
}

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
#[doc = include_str!("../../../docs/guide.md")]
#[doc = include_str!("../../../docs/recipes.md")]
#[doc = include_str!("../../../docs/algorithms.md")]
#[doc = include_str!("../../../docs/sorting.md")]
#[doc = include_str!("../../../docs/groups.md")]
#[doc = include_str!("../../../docs/keys.md")]
#[doc = include_str!("../../../docs/kernels.md")]
#[doc = include_str!("../../../docs/memory.md")]
#[doc = include_str!("../../../docs/flow.md")]
#[doc = include_str!("../../../docs/places.md")]
#[doc = include_str!("../../../docs/ranks.md")]
struct ManualsCompile;
