//! The types in which a fold keeps its totals, and the programs that follow from those.

use super::bundled::FOLDING;
use crate::error::refuse;
use crate::program::{Builder, Lowered, Number, Packing, Typed};
use crate::tree::Type;
use crate::{Builtin, DType, Op, Result, Sequence, Value};
use std::ops::RangeInclusive;

/// What is folded.
#[derive(Clone, Copy)]
pub(super) struct Folding<'a> {
    pub(super) input: &'a Sequence,
    pub(super) output: &'a Sequence,
    pub(super) op: &'a Op,
    /// Its first item is the initial value.
    pub(super) init: Option<&'a Sequence>,
    pub(super) len: usize,
}

pub(super) struct Totals<'a> {
    folding: Folding<'a>,
    pub(super) packing: Packing,
    /// The input's program so far, and its item.
    builder: Builder,
    item: Typed,
    /// The initial value, if there is one and the host knows it.
    pub(super) init: Option<Vec<u8>>,
}

/// A number has the type of its initial value, if that has one of a kind that the items fit. Otherwise it has the common type
/// of the items and the output.
fn choose(op: &Op, item: Number, init: Option<Number>, output: Option<DType>) -> Result<DType> {
    let own = |number: Number| number.exact().is_none().then(|| number.dtype());
    let given = init.and_then(own);
    let item = own(item).or(output).or(given).unwrap_or(item.dtype());
    let others = output.or(init.map(Number::dtype).filter(|dtype| dtype.check_fits(item).is_err()));
    let total = given
        .filter(|&given| item.check_fits(given).is_ok())
        .unwrap_or(item.common(others.unwrap_or(item)));
    Ok(match op {
        Op::Builtin(builtin) if builtin.is_logical() => DType::Bool,
        _ if let Some(output) = output
            && let Err(error) = item.check_fits(output) =>
        {
            return Err(error);
        }
        // A sum or a product of 16-bit floats would soon stop changing.
        Op::Builtin(Builtin::Plus | Builtin::Multiplies)
            if matches!(total, DType::F16 | DType::Bf16) =>
        {
            DType::F32
        }
        _ => total,
    })
}

fn first_item(builder: &mut Builder, sequence: &Sequence) -> Result<Typed> {
    if sequence.len() == Some(0) {
        refuse!(Value, "the initial value is an empty array");
    }
    builder.item_at(sequence, Number::literal(Value::Int(0)))
}

impl<'a> Totals<'a> {
    /// `sizes` are those that the job's words can have.
    pub(super) fn new(folding: Folding<'a>, sizes: RangeInclusive<usize>) -> Result<Self> {
        let Folding { input, output, op, init, len } = folding;
        if let &Op::Builtin(builtin) = op
            && !builtin.on(DType::Bool).is_some_and(|binary| FOLDING.contains(&binary))
        {
            refuse!(Value, "{builtin:?} is not associative, and cannot fold");
        }
        let mut builder = Builder::default();
        let item = builder.item(input, len)?;
        let (init, slots) = (
            init.map(|init| first_item(&mut Builder::default(), init)).transpose()?,
            output.slot_type(),
        );
        // The op's arguments have the names that any of these gives them.
        let shapes = [init.as_ref().map(Typed::item_type), Some(item.item_type()), slots.clone()];
        let shape: Type = shapes
            .into_iter()
            .flatten()
            .max_by_key(|shape| shape.tags().len())
            .unwrap_or(item.item_type());
        let (item, init) =
            (item.shaped_as(&shape)?, init.map(|init| init.shaped_as(&shape)).transpose()?);
        let (firsts, slots) = (init.as_ref().map(Typed::leaves), slots.map(|slots| slots.leaves()));
        let slots = slots.filter(|slots| slots.len() == shape.leaves().len());
        let dtype = |(k, own): (usize, Number)| {
            choose(op, own, firsts.as_ref().map(|all| all[k]), slots.as_ref().map(|all| all[k]))
        };
        let dtypes =
            item.leaves().into_iter().enumerate().map(dtype).collect::<Result<Vec<_>>>()?;
        let packing = Packing::new(&shape.with(dtypes), *sizes.start());
        if packing.bytes > *sizes.end() {
            refuse!(
                Value,
                "this fold's totals have over {} bytes, which is the limit",
                sizes.end()
            );
        }
        let init = match init {
            Some(init) if folding.is_logical() => packing.pack(&init.map(&mut truth))?,
            Some(init) => packing.pack(&init)?,
            None => None,
        };
        Ok(Self { folding, packing, builder, item, init })
    }

    /// Whether there is an initial value that only the device knows.
    pub(super) fn has_init_on_device(&self) -> bool {
        self.folding.init.is_some() && self.init.is_none()
    }

    /// Has the input fold the initial value into each item for which `is_first` gives a true node.
    pub(super) fn start_items(
        &mut self,
        is_first: impl FnOnce(&mut Builder) -> Result<Number>,
    ) -> Result<()> {
        let (Some(init), builder, total) =
            (self.folding.init, &mut self.builder, self.packing.item_type())
        else {
            return Ok(());
        };
        let (is_forced, is_first) = (self.folding.is_logical(), is_first(builder)?);
        let (item, is_first) = (
            builder.converted(&self.item, &total, is_forced)?,
            builder.node(is_first, DType::Bool)?,
        );
        let started = builder.guarded(is_first, |builder| {
            let init = first_item(builder, init)?;
            let init = builder.converted(&init, &total, is_forced)?;
            let folded = builder.call(self.folding.op, &[init, item.clone()])?;
            builder.converted(&folded, &total, false)
        })?;
        (self.item, self.init, self.folding.init) =
            (builder.choose(is_first, &started, &item)?, None, None);
        Ok(())
    }

    /// The input, the op, and the output for so many results.
    pub(super) fn programs(&mut self, slots: usize) -> Result<[(Lowered, usize); 3]> {
        let (Folding { output, op, len, .. }, packing) = (self.folding, &self.packing);
        let input = std::mem::take(&mut self.builder).returning(
            &self.item,
            packing,
            self.folding.is_logical(),
        )?;
        let (mut folder, mut writer) = (Builder::default(), Builder::default());
        let arguments = [0, 1].map(|number| folder.argument(number, packing));
        let (folded, total) = (folder.call(op, &arguments)?, writer.argument(0, packing));
        writer.store(&total, output, slots)?;
        Ok([
            (input, len),
            (folder.returning(&folded, packing, false)?, 0),
            (writer.finish(), slots),
        ])
    }
}

/// A known number as a truth value.
fn truth(number: Number) -> Number {
    match number {
        Number::Known { constant, .. } => {
            Number::literal(Value::Bool(constant.value.real() != 0.0))
        }
        computed => computed,
    }
}

impl Folding<'_> {
    fn is_logical(&self) -> bool {
        matches!(self.op, Op::Builtin(builtin) if builtin.is_logical())
    }
}
