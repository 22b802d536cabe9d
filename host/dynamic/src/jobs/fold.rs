//! Reductions and scans. They fold in the type that [`totals`] chooses, and convert each result once.

use super::bundled::{self, Element, Fold, read, reduction};
use super::copy::{copy_to_start, duplicate, packed, through_fit};
use super::evaluate::{Pairwise, Written, fuse, launch};
use super::totals::{self, Totals};
use super::{Run, common_len, transform, with_packed};
use crate::array::memory_order;
use crate::dtype::Class;
use crate::error::refuse;
use crate::program::{Builder, Form, Lowered, Packing, Typed};
use crate::{Array, Binary, Builtin, Constant, DType, Op, Result, Sequence, Stream};
use warpiter::DeviceValue;
use warpiter::bindings::{Parts, Span};

/// The items that a reduction has interpreted at a time, which bounds its temporary array.
const CHUNK: usize = 1 << 22;

/// Folds `init` and the items with `op`, into the first slot of `output`. `op` must be associative.
pub fn reduce(
    stream: &Stream,
    input: &Sequence,
    output: &Sequence,
    op: &Op,
    len: Option<usize>,
    init: Option<&[Constant]>,
) -> Result<()> {
    let outputs = output.targets()?.iter().map(Array::first).collect::<Result<Vec<_>>>()?;
    common_len(stream, &[output], Some(1))?;
    let len = common_len(stream, &[input], len)?;
    if len == 0 && init.is_none() {
        return Err(warpiter::Error::EmptyInput.into());
    }
    run(stream, Fold::Reduce, input, (output, &outputs), op, len, init)
}

/// Sets slot `i` to the fold of `init`, if there is one, and items `0..=i`.
pub fn inclusive_scan(
    stream: &Stream,
    input: &Sequence,
    output: &Sequence,
    op: &Op,
    len: Option<usize>,
    init: Option<&[Constant]>,
) -> Result<()> {
    let (outputs, len) = (output.targets()?, common_len(stream, &[input, output], len)?);
    run(stream, Fold::InclusiveScan, input, (output, &outputs), op, len, init)
}

/// Sets slot `i` to the fold of `init` and items `0..i`.
pub fn exclusive_scan(
    stream: &Stream,
    input: &Sequence,
    output: &Sequence,
    op: &Op,
    len: Option<usize>,
    init: &[Constant],
) -> Result<()> {
    let (outputs, len) = (output.targets()?, common_len(stream, &[input, output], len)?);
    run(stream, Fold::ExclusiveScan, input, (output, &outputs), op, len, Some(init))
}

/// Folds into the outputs, or into temporaries that are then converted if the fold works in other types.
fn run(
    stream: &Stream,
    fold: Fold,
    input: &Sequence,
    (output, outputs): (&Sequence, &[Array]),
    op: &Op,
    len: usize,
    init: Option<&[Constant]>,
) -> Result<()> {
    let mut builder = Builder::default();
    let item = builder.item(input, len)?;
    let Totals { dtypes, init } = Totals::choose((input, &item), outputs, op, init, fold)?;
    let (items, init) = ((input, builder, item), init.as_deref());
    if outputs.iter().map(|output| output.dtype).eq(dtypes.iter().copied()) {
        return Folder::new(stream, fold, (output, outputs), op, len)?.run(items, init);
    }
    let slots = if fold == Fold::Reduce { 1 } else { len };
    let temporary = |&dtype| Array::new(stream, &[slots], dtype, false);
    let temporaries = dtypes.iter().map(temporary).collect::<Result<Vec<_>>>()?;
    let wide = totals::shaped_as(output, &mut temporaries.iter());
    Folder::new(stream, fold, (&wide, &temporaries), op, len)?.run(items, init)?;
    transform(stream, &wide, output, Some(slots))
}

/// A fold, but for its input. It works in the types of its outputs.
struct Folder<'a> {
    stream: &'a Stream,
    fold: Fold,
    output: &'a Sequence,
    /// For a reduction, just their first items.
    outputs: &'a [Array],
    packing: Packing,
    op: &'a Op,
    /// What the bundle has for the op.
    bundled: Option<(Element, Binary)>,
    len: usize,
}

impl<'a> Folder<'a> {
    fn new(
        stream: &'a Stream,
        fold: Fold,
        (output, outputs): (&'a Sequence, &'a [Array]),
        op: &'a Op,
        len: usize,
    ) -> Result<Self> {
        let folding = |builtin: Builtin, dtype| {
            builtin.on(dtype).filter(|binary| bundled::FOLDING.contains(binary))
        };
        let (dtype, mut bundled) = (outputs[0].dtype, None);
        if let &Op::Builtin(builtin) = op {
            if folding(builtin, DType::Bool).is_none() {
                refuse!(Value, "{builtin:?} is not associative, and cannot fold");
            }
            let element =
                if dtype.class() == Class::Complex { Element::Complex } else { Element::Real }(
                    dtype.scalar(),
                );
            bundled = folding(builtin, dtype)
                .filter(|_| outputs.len() == 1)
                .map(|binary| (element, binary));
        }
        Ok(Self {
            stream,
            fold,
            output,
            outputs,
            packing: Packing::new(outputs.iter().map(|output| output.dtype))?,
            op,
            bundled,
            len,
        })
    }

    fn slots(&self) -> usize {
        if self.fold == Fold::Reduce { 1 } else { self.len }
    }

    /// `item` is that of `input`, in `builder`.
    fn run(
        &self,
        (input, mut builder, item): (&Sequence, Builder, Typed),
        init: Option<&[Constant]>,
    ) -> Result<()> {
        let (stream, len, word) =
            (self.stream, self.len, init.map(|init| self.packing.pack(init)).transpose()?);
        // The kernel of an inclusive scan has no initial value.
        let (word, first) = if self.fold == Fold::InclusiveScan {
            (None, init)
        } else {
            (word.as_ref().map(|word| &word[..]), None)
        };
        if let (Some(array), Some(_), None) = (input.as_array(), self.bundled, first)
            && array.dtype == self.outputs[0].dtype
            // The bundle's folds are bitwise, and a true byte need not be 1.
            && array.dtype != DType::Bool
        {
            let turns = self.fold == Fold::Reduce && !array.is_flat() && array.len() == len;
            let array = if turns { &array.permuted(&memory_order(array))? } else { array };
            let is_apart = self.fold == Fold::Reduce
                || !array.may_overlap(&self.outputs[0])
                || array.is_in_step(&self.outputs[0]);
            if array.is_plain() && is_apart && self.outputs[0].is_plain() {
                return self.words_to_outputs(&array.part(0..len)?.span, None, word);
            } else if array.dtype.class() == Class::Complex {
                return self.words_to_outputs(
                    &duplicate(stream, array)?.part(0..len)?.span,
                    None,
                    word,
                );
            }
        }
        if let (Some(array), Fold::Reduce, Op::Builtin(Builtin::Plus), [output]) =
            (input.as_array(), self.fold, self.op, self.outputs)
            && array.is_plain()
            && output.is_plain()
            && array.dtype.check_fits(output.dtype).is_ok()
            && [array, output]
                .iter()
                .all(|array| !matches!(array.dtype.class(), Class::Bool | Class::Complex))
        {
            let ends = (&array.part(0..len)?.span, &output.part(0..1)?.span, word);
            if let Some(outcome) = bundled::widening_sum(
                Run(stream.get()?, ends),
                array.dtype.scalar(),
                output.dtype.scalar(),
            ) {
                return Ok(outcome?);
            }
        }
        let mut item = builder.converted(
            &item,
            self.output,
            matches!(self.op, Op::Builtin(builtin) if builtin.is_logical()),
        )?;
        if let Some(first) = first {
            item = builder.starting_from(first, item, self.op, self.output)?;
        }
        let mut input = builder.into_input(&item, Form::Packed(self.packing.clone()))?;
        let op = Builder::pairwise(self.op, &self.packing, self.output, false)?;
        if self.slots() == 0 {
            return Ok(());
        }
        input.keep_apart(stream, if self.fold == Fold::Reduce { &[] } else { self.outputs })?;
        if self.fold == Fold::Reduce && !op.has_functions {
            input.follow_memory(&mut [], len)?;
        }
        let pairwise = Pairwise::new(stream, &op, &self.packing, false)?;
        let fused = || {
            through_fit(stream, self.outputs, self.slots(), Array::is_aligned, |outputs| {
                // SAFETY: this is the packing's word, and the arrays are aligned, long enough and apart.
                with_packed!(self.packing, T => unsafe { self.fused::<T>(&input, outputs, &pairwise, !op.has_functions, word) })
            })
        };
        if fuse(
            stream,
            (self.fold as u8, &input),
            self.bundled.is_some() && !input.has_functions,
            fused,
        )? {
            return Ok(());
        }
        self.interpreted(&input, &pairwise, word)
    }

    unsafe fn fused<T: DeviceValue>(
        &self,
        input: &Lowered,
        outputs: &[Array],
        op: &Pairwise<'_>,
        commutes: bool,
        init: Option<&[u8]>,
    ) -> Result<()> {
        let (leaves, written, stream) =
            (input.leaves(), Written::new(outputs, Some(&self.packing)), self.stream);
        let parts = &mut Parts::default();
        // SAFETY: the programs fit their leaves, only a GPU runs this job, and a packed word can have any bits.
        let (input, output, op, init) = unsafe {
            (
                input.late::<T, false>(&leaves, self.len),
                written.late::<T, false>(self.slots()),
                op.op(parts)?,
                init.map(|init| read(init)),
            )
        };
        input.read_in(parts).and_then(|()| output.written_in(parts))?;
        match (self.fold, init) {
            (Fold::Reduce, _) if commutes => {
                launch(stream, parts, reduction(input, self.len, output, op, init).commutative())
            }
            (Fold::Reduce, _) => {
                launch(stream, parts, reduction(input, self.len, output, op, init))
            }
            (_, Some(init)) => {
                launch(stream, parts, warpiter::exclusive_scan(input, output, op, init))
            }
            (_, None) => launch(stream, parts, warpiter::inclusive_scan(input, output, op)),
        }
    }

    /// Works the items out as packed words, and folds those.
    fn interpreted(&self, input: &Lowered, op: &Pairwise<'_>, init: Option<&[u8]>) -> Result<()> {
        let (stream, len) = (self.stream, self.len);
        let worked_out = |items: std::ops::Range<usize>| {
            let (words, columns) = packed(stream, &self.packing, items.len())?;
            input.interpret(stream, &columns, items).map(|()| words)
        };
        let words = match self.outputs {
            _ if self.fold == Fold::Reduce && len > CHUNK => {
                let ((words, columns), (partials, _)) = (
                    packed(stream, &self.packing, CHUNK)?,
                    packed(stream, &self.packing, len.div_ceil(CHUNK))?,
                );
                let part = |span: &Span, range| {
                    span.layout().slice(0, range, 1).map(|layout| span.with(layout))
                };
                for (number, start) in (0..len).step_by(CHUNK).enumerate() {
                    let count = CHUNK.min(len - start);
                    input.interpret(stream, &columns, start..start + count)?;
                    self.words(
                        &part(&words, 0..count)?,
                        &part(&partials, number..number + 1)?,
                        Some(op),
                        None,
                    )?;
                }
                partials
            }
            [output] if self.fold != Fold::Reduce && output.is_plain() => {
                input.interpret(stream, self.outputs, 0..len)?;
                output.part(0..len)?.span
            }
            _ => worked_out(0..len)?,
        };
        self.words_to_outputs(&words, Some(op), init)
    }

    fn words_to_outputs(
        &self,
        words: &Span,
        op: Option<&Pairwise<'_>>,
        init: Option<&[u8]>,
    ) -> Result<()> {
        if let [output] = self.outputs
            && output.is_plain()
        {
            return self.words(words, &output.part(0..self.slots())?.span, op, init);
        }
        let (folded, columns) = packed(self.stream, &self.packing, self.slots())?;
        self.words(words, &folded, op, init)?;
        columns
            .iter()
            .zip(self.outputs)
            .try_for_each(|(column, output)| copy_to_start(self.stream, column, output))
    }

    /// Folds plain arrays of words. Unless the op is in the bundle, this is the CPU.
    fn words(
        &self,
        input: &Span,
        output: &Span,
        op: Option<&Pairwise<'_>>,
        init: Option<&[u8]>,
    ) -> Result<()> {
        let run = Run(self.stream.get()?, (input, output, init));
        let outcome = match (self.bundled, op) {
            (Some((element, binary)), _) => bundled::fold(run, self.fold, element, binary),
            (_, Some(op)) => with_packed!(self.packing, T => {
                // SAFETY: it is the packing's word.
                let op = unsafe { op.op(&mut Parts::default())? };
                Some(bundled::fold_by::<T>(run, self.fold, op))
            }),
            _ => None,
        };
        let Some(outcome) = outcome else {
            refuse!(Type, "{} cannot be folded by {:?}", self.outputs[0].dtype, self.op)
        };
        Ok(outcome?)
    }
}
