//! Stand-ins for inputs, outputs and ops.
//!
//! In a kernel, an input is a `Map` of its leaves, zipped from the right, and an output is a `MapOut`. The op has the
//! values, and is padded to the stand-in's size. The host keeps what it plans by in that padding.

use super::Parts;
use super::code::{Code, named, unit};
use crate::error::{Error, Result};
use crate::holes::Fill;
use crate::iter::DeviceIterator;
use crate::layout::Extent;
use crate::memory::Slice;
use crate::op::{Op, Request};
use crate::output::{Output, Usage};
use crate::plan::{Operand, Operands};
use crate::runtime::{Binder, Mode};
use crate::span::Span;
use crate::util::opaque_debug;
use smallvec::SmallVec;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::sync::Arc;
use warpiter_device::cache::{All, Global, NonCoherent, Operator, Streaming, Volatile};
use warpiter_device::desc::{Desc, Describe, HOLE, hash_node};
use warpiter_device::dynamic::{Interpreter, Step, run_once};
use warpiter_device::iter::{
    Contiguous, Footprint, Indices, MAX_OPERANDS, Raw, RawInput, RawOutput, Strided,
};
use warpiter_device::kernel::Tiles;
use warpiter_device::memory::word;
use warpiter_device::op::RawOp;
use warpiter_device::{DeviceValue, list, number};

const INPUT: u8 = 0;
const OUTPUT: u8 = 1;
const OP: u8 = 2;
const HOLES: [&Desc; 3] =
    [list!(HOLE, number!(INPUT)), list!(HOLE, number!(OUTPUT)), list!(HOLE, number!(OP))];

/// The room for leaves and values. An input and an output together are the most that the tiled kernel can take.
const INPUT_WORDS: usize = 42;
const OUTPUT_WORDS: usize = 16;
const OP_WORDS: usize = 32;
const _: () = assert!(crate::runtime::can_launch::<
    Tiles<RawLate<(), INPUT_WORDS, true>, RawLate<(), OUTPUT_WORDS, true>>,
>());

/// What a late input reads, or a late output writes. Its op sees unsigned integers.
#[derive(Clone, Copy, Debug)]
pub enum Leaf<'a> {
    /// The item's index, as a `usize`.
    Index,
    /// Items of 1, 2, 4 or 8 bytes that are aligned to that, and how they are loaded.
    Array(&'a Span, Operator),
}

/// A leaf without its values.
#[derive(Clone, Copy)]
enum Form {
    Index,
    Array { bytes: u8, is_flat: bool, policy: Operator },
}

impl Form {
    fn of(leaf: &Leaf<'_>) -> Self {
        match *leaf {
            Leaf::Index => Self::Index,
            Leaf::Array(span, policy) => {
                Self::Array { bytes: span.item_bytes() as u8, is_flat: span.is_flat(), policy }
            }
        }
    }

    fn words(self) -> usize {
        match self {
            Self::Index => 0,
            Self::Array { is_flat: true, .. } => size_of::<Contiguous<u8>>() / 8,
            Self::Array { .. } => size_of::<Strided<u8>>() / 8,
        }
    }

    fn footprint(self) -> Footprint {
        fn array<T: Copy>(is_flat: bool) -> Footprint {
            if is_flat { Contiguous::<T>::FOOTPRINT } else { Strided::<T>::FOOTPRINT }
        }
        match self {
            Self::Index => Indices::FOOTPRINT,
            Self::Array { bytes: 1, is_flat, .. } => array::<u8>(is_flat),
            Self::Array { bytes: 2, is_flat, .. } => array::<u16>(is_flat),
            Self::Array { bytes: 4, is_flat, .. } => array::<u32>(is_flat),
            Self::Array { is_flat, .. } => array::<u64>(is_flat),
        }
    }

    fn identity(self) -> u128 {
        match self {
            Self::Index => 0,
            Self::Array { bytes, is_flat, policy } => {
                u32::from_le_bytes([bytes, is_flat.into(), policy as u8, 0]).into()
            }
        }
    }

    fn name(self, is_output: bool) -> String {
        let Self::Array { bytes, is_flat, policy } = self else {
            return "::warpiter_device::iter::Indices".into();
        };
        let policy = match policy {
            _ if is_output => {
                return format!(
                    "::warpiter_device::iter::{}<u{}>",
                    if is_flat { "ContiguousOut" } else { "Strided" },
                    8 * bytes
                );
            }
            Operator::Ca => format!("{All:?}"),
            Operator::Cg => format!("{Global:?}"),
            Operator::Cs => format!("{Streaming:?}"),
            Operator::Cv => format!("{Volatile:?}"),
            _ => format!("{NonCoherent:?}"),
        };
        let name = if is_flat { "Contiguous" } else { "Strided" };
        format!(
            "::warpiter_device::iter::{name}<u{}, ::warpiter_device::cache::{policy}>",
            8 * bytes
        )
    }
}

/// An input or an output for a GPU, of `len` items. If `PLANNED`, a transform goes by their shape.
///
/// `T` has the layout of its code's items. A transform's parameter has no item, so there it can be any.
pub struct Late<'a, T, const PLANNED: bool> {
    leaves: &'a [Leaf<'a>],
    len: usize,
    values: &'a [u64],
    code: Arc<dyn Code>,
    item: PhantomData<T>,
}

opaque_debug!(Late ['a, T, const P: bool] ['a, T, P];);

impl<'a, T, const PLANNED: bool> Late<'a, T, PLANNED> {
    /// # Safety
    /// It is not run on the CPU. The code fits the leaves and `T`, and the arrays have `len` items, which are all that
    /// they have if `PLANNED`. Those that are written are apart from the others, or are read in step by [`Operator::Ca`].
    pub unsafe fn new(
        leaves: &'a [Leaf<'a>],
        len: usize,
        values: &'a [u64],
        code: Arc<dyn Code>,
    ) -> Self {
        Self { leaves, len, values, code, item: PhantomData }
    }

    fn arrays(&self) -> impl Iterator<Item = &'a Span> {
        self.leaves
            .iter()
            .filter_map(|leaf| if let Leaf::Array(span, _) = leaf { Some(*span) } else { None })
    }

    fn extent_within(&self, room: usize) -> Result<Extent<'_>> {
        let words = self.values.len()
            + self.leaves.iter().map(|leaf| Form::of(leaf).words()).sum::<usize>();
        if words > room {
            return Err(Error::ParametersTooLarge { bytes: 8 * words, limit: 8 * room });
        }
        if self.leaves.len() > MAX_OPERANDS {
            return Err(Error::TooManyOperands { found: self.leaves.len(), limit: MAX_OPERANDS });
        }
        let view = self.arrays().find(|span| PLANNED && !span.is_flat());
        Ok(view.map_or(Extent::flat(self.len), |span| Extent::shaped(span.layout())))
    }

    fn list<'b>(&'b self, operands: &mut Operands<'b>) {
        for leaf in self.leaves {
            operands.list.push(if let Leaf::Array(span, _) = leaf {
                span.operand()
            } else {
                Operand::Index
            });
        }
    }

    /// It has been found to fit.
    fn raw<const WORDS: usize>(&self, binder: &mut Binder, hole: u8) -> RawLate<T, WORDS, PLANNED> {
        let footprint = self
            .leaves
            .iter()
            .fold(Footprint::NONE, |all, leaf| all.and(Form::of(leaf).footprint()));
        let mut raw = RawLate {
            words: [MaybeUninit::new(0); WORDS],
            footprint,
            arrays: [(0, 0); _],
            item: PhantomData,
        };
        let mut used = 0;
        for (span, array) in self.arrays().zip(&mut raw.arrays) {
            span.bind(binder, self.len, if hole == INPUT { Mode::Read } else { Mode::Write });
            let room = &mut raw.words[used..][..Form::of(&Leaf::Array(span, Operator::Nc)).words()];
            used += room.len();
            if span.is_flat() {
                *array = (span.origin().addr() as u8, span.item_bytes() as u8);
                room[0].write(span.origin().expose_provenance() as u64);
            } else {
                let view = Strided::<u8>::new(span.origin(), binder.calculator(span.layout()));
                // SAFETY: the room has a view's size and alignment, whatever its items are.
                unsafe { room.as_mut_ptr().cast::<Strided<u8>>().write(view) };
            }
        }
        raw.words[used..]
            .iter_mut()
            .zip(self.values)
            .for_each(|(word, &value)| _ = word.write(value));
        binder.fills.0.push(self.fill::<WORDS>(hole));
        raw
    }

    /// It has been found to fit.
    fn fill<const WORDS: usize>(&self, hole: u8) -> Fill {
        let forms: SmallVec<[Form; MAX_OPERANDS]> = self.leaves.iter().map(Form::of).collect();
        let (code, values) = (self.code.clone(), self.values.len());
        let words = size_of::<RawLate<T, WORDS, PLANNED>>() / 8;
        let identity =
            forms.iter().fold(code.identity(), |id, form| hash_node(0, [id, form.identity()]));
        let tree = move || {
            let used: usize = forms.iter().map(|form| form.words()).sum();
            let names = forms.iter().rev().map(|form| form.name(hole == OUTPUT));
            let leaves = names
                .reduce(|rest, first| format!("::warpiter_device::iter::Zip2<{first}, {rest}>"));
            let leaves = leaves.unwrap_or("::warpiter_device::iter::Constant<()>".into());
            let template = match hole {
                INPUT => format!("::warpiter_device::iter::Map<{leaves}, $0::Op>"),
                _ => format!("::warpiter_device::iter::MapOut<{leaves}, $0::Op, $0::Item>"),
            };
            named(&template, unit(&code, values, words - used), words)
        };
        Fill { hole, identity, tree: Box::new(tree) }
    }

    /// Adds it to a job's parts, as the input.
    pub fn read_in(&self, parts: &mut Parts) -> Result<()> {
        parts.add(|| self.extent_within(INPUT_WORDS).map(|_| self.fill::<INPUT_WORDS>(INPUT)))
    }

    /// Adds it to a job's parts, as the output.
    pub fn written_in(&self, parts: &mut Parts) -> Result<()> {
        parts.add(|| self.extent_within(OUTPUT_WORDS).map(|_| self.fill::<OUTPUT_WORDS>(OUTPUT)))
    }
}

/// The raw form of a [`Late`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct RawLate<T, const WORDS: usize, const PLANNED: bool> {
    words: [MaybeUninit<u64>; WORDS],
    footprint: Footprint,
    /// For each flat array, the low byte of its address and the size of its items.
    arrays: [(u8, u8); MAX_OPERANDS],
    item: PhantomData<T>,
}

// SAFETY: whoever binds one fills the hole with a type of its size.
unsafe impl<T, const WORDS: usize, const PLANNED: bool> Describe for RawLate<T, WORDS, PLANNED> {
    const DESC: &'static Desc = HOLES[if WORDS == INPUT_WORDS { INPUT } else { OUTPUT } as usize];
}

impl<T: Copy, const WORDS: usize, const PLANNED: bool> Raw for RawLate<T, WORDS, PLANNED> {
    /// It may have arrays and views.
    const FOOTPRINT: Footprint = {
        let any = Contiguous::<u8>::FOOTPRINT.and(Strided::<u8>::FOOTPRINT);
        if PLANNED { any } else { any.by_index() }
    };

    fn footprint(&self) -> Footprint {
        self.footprint
    }

    fn is_aligned(&self, index: usize, width: usize) -> bool {
        self.arrays.iter().all(|&(low, bytes)| {
            bytes == 0
                || (usize::from(low) + index * usize::from(bytes))
                    .is_multiple_of(word(width * usize::from(bytes)))
        })
    }
}

impl<T: Copy, const PLANNED: bool> RawInput for RawLate<T, INPUT_WORDS, PLANNED> {
    type Item = T;
    type Fetched = T;

    unsafe fn fetch(&self, _: usize) -> T {
        unreachable!("only generated source reads a late input")
    }

    unsafe fn finish(&self, item: T) -> T {
        item
    }
}

impl<T: Copy, const PLANNED: bool> RawOutput for RawLate<T, OUTPUT_WORDS, PLANNED> {
    type Item = T;

    unsafe fn put(&self, _: usize, _: T) {
        unreachable!("only generated source writes a late output")
    }
}

// SAFETY: whoever made it vouched for its leaves, which it lists.
unsafe impl<T: DeviceValue, const PLANNED: bool> DeviceIterator for Late<'_, T, PLANNED> {
    type Item = T;
    type Raw = RawLate<T, INPUT_WORDS, PLANNED>;

    fn extent(&self) -> Result<Extent<'_>> {
        self.extent_within(INPUT_WORDS)
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        self.raw(binder, INPUT)
    }

    fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
        self.list(operands);
    }
}

// SAFETY: `Late::new` requires code that fits the leaves, and arrays with `len` items. That code also defines
// `Item`, of which `Arguments` is the tuple.
unsafe impl<T: DeviceValue, const PLANNED: bool> Output for Late<'_, T, PLANNED> {
    type Item = T;
    type Raw = RawLate<T, OUTPUT_WORDS, PLANNED>;

    fn extent(&self) -> Result<Extent<'_>> {
        self.extent_within(OUTPUT_WORDS)
    }

    fn bind(&self, binder: &mut Binder, _: Usage) -> Self::Raw {
        self.raw(binder, OUTPUT)
    }

    fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
        self.list(operands);
    }
}

/// The raw form of a [`late_op`]. It has values for a GPU, and for the CPU the address and the length of a program.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct RawLateOp<Out>([u64; OP_WORDS], PhantomData<Out>);

// SAFETY: whoever binds one fills the hole with a type of its size.
unsafe impl<Out> Describe for RawLateOp<Out> {
    const DESC: &'static Desc = HOLES[OP as usize];
}

impl<T: Copy, Out: Copy> RawOp<(T, T)> for RawLateOp<Out> {
    type Out = Out;
    type Precision = warpiter_device::op::Unchanged;

    unsafe fn apply(&self, (mut a, mut b): (T, T)) -> Out {
        let mut out = MaybeUninit::<Out>::zeroed();
        // SAFETY: the caller keeps the program alive, and whoever made the op vouched for what it does.
        unsafe {
            let steps = std::slice::from_raw_parts(
                std::ptr::with_exposed_provenance(self.0[0] as usize),
                self.0[1] as usize,
            );
            run_once(steps, &[out.as_mut_ptr().cast(), (&raw mut a).cast(), (&raw mut b).cast()]);
            out.assume_init()
        }
    }
}

/// An op of two arguments, which is added to a job's parts. On the CPU it has a program, whose bases are its result and its arguments.
///
/// # Safety
/// The code or the program fits `T` and `Out`, and there is a program just if it runs on the CPU.
pub unsafe fn late_op<'a, T: DeviceValue, Out: DeviceValue>(
    values: &[u64],
    code: Arc<dyn Code>,
    program: Option<Slice<'a, Step>>,
    parts: &mut Parts,
) -> Result<impl Op<(T, T), Out = Out> + use<'a, T, Out>> {
    let (mut words, count) = ([0; OP_WORDS], values.len());
    let too_many = Error::ParametersTooLarge { bytes: 8 * count, limit: 8 * OP_WORDS };
    words.get_mut(..count).ok_or(too_many)?.copy_from_slice(values);
    let fill = move || {
        let (identity, code) = (code.identity(), code.clone());
        let tree = move || named("$0::Op", unit(&code, count, OP_WORDS), OP_WORDS);
        Fill { hole: OP, identity, tree: Box::new(tree) }
    };
    parts.add(|| Ok(fill()))?;
    Ok(move |request: Request<'_, (T, T)>| {
        request.answer_with(|binder| {
            let mut words = words;
            if let Some(steps) = program {
                (words[0], words[1]) =
                    (steps.bind(binder, Mode::Read).expose_provenance() as u64, steps.len() as u64);
            }
            binder.fills.0.push(fill());
            RawLateOp(words, PhantomData)
        })
    })
}

/// One of the device library's ops.
///
/// # Safety
/// It reaches no memory.
pub unsafe fn raw_op<Args, R>(raw: R) -> impl Op<Args, Out = R::Out>
where
    R: RawOp<Args, Out: DeviceValue, Precision = warpiter_device::op::Unchanged>
        + Describe
        + Send
        + Sync,
{
    move |request: Request<'_, Args>| request.answer(raw)
}

/// The op of a `for_each` over [`Interpreter::indices`], which vectors a program for these items.
///
/// # Safety
/// The program is as the interpreter needs it, and uses only these arrays. Those that are written are apart from the
/// others, or are read in step.
pub unsafe fn interpreted<'a>(
    steps: Slice<'a, Step>,
    [read, written]: [&'a [&'a Span]; 2],
    items: std::ops::Range<usize>,
    is_for_gpu: bool,
) -> impl Op<(usize,), Out = ()> + 'a {
    move |request: Request<'_, (usize,)>| {
        request.answer_with(|binder| {
            read.iter().for_each(|span| span.bind(binder, items.end, Mode::Read));
            written.iter().for_each(|span| span.bind(binder, items.len(), Mode::Write));
            Interpreter {
                steps: steps.table(binder, Mode::Read),
                start: items.start,
                len: items.len(),
                is_for_gpu,
            }
        })
    }
}
