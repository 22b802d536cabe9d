//! The types in which a fold keeps its totals, and the programs that follow from those.

use super::bundled::FOLDING;
use super::fusion::Part;
use crate::dtype::Class;
use crate::error::refuse;
use crate::program::{Builder, MOST_PACKED_BYTES, Number, Packing, Typed};
use crate::tree::{Tree, Type};
use crate::{Builtin, Constant, DType, Op, Result, Sequence, Value};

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

/// The type of the totals of a fold of such items, from any initial value, into any such slots.
pub(super) fn total_type(
    op: &Op,
    item: &Typed,
    init: Option<&Sequence>,
    slots: Option<Type>,
) -> Result<Type> {
    if let &Op::Builtin(builtin) = op
        && !builtin.on(DType::Bool).is_some_and(|binary| FOLDING.contains(&binary))
    {
        refuse!(Value, "{builtin:?} is not associative, and cannot fold");
    }
    let init = init.map(|init| first_item(&mut Builder::default(), init)).transpose()?;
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
    Ok(shape.with(item.leaves().into_iter().enumerate().map(dtype).collect::<Result<Vec<_>>>()?))
}

/// The word that has an initial value, if the host knows that.
pub(super) fn packed(op: &Op, init: &Sequence, packing: &Packing) -> Result<Option<Vec<u8>>> {
    let init = first_item(&mut Builder::default(), init)?.shaped_as(&packing.item_type())?;
    packing.pack(&if op.is_logical() { init.map(&mut truth) } else { init })
}

/// The program that folds two totals.
pub(super) fn folder(op: &Op, packing: &Packing) -> Result<Part> {
    let mut builder = Builder::default();
    let arguments = [0, 1].map(|number| builder.argument(number, packing));
    let folded = builder.call(op, &arguments)?;
    Ok((builder.returning(&folded, packing, false)?, 0))
}

/// The output that takes words, and has so many slots.
pub(super) fn writer(output: &Sequence, packing: &Packing, slots: usize) -> Result<Part> {
    let mut builder = Builder::default();
    let item = builder.argument(0, packing);
    builder.store(&item, output, slots)?;
    Ok((builder.finish(), slots))
}

/// The number of this type that a built-in operator leaves any other unchanged by.
fn identity(op: Builtin, dtype: DType) -> Value {
    let (bits, is_signed) = (8 * dtype.bytes(), dtype.class() == Class::Signed);
    match (op, dtype.class()) {
        (Builtin::Multiplies | Builtin::LogicalAnd, _)
        | (Builtin::Minimum | Builtin::BitAnd, Class::Bool) => Value::Int(1),
        (Builtin::Minimum | Builtin::Maximum, Class::Float) => Value::Float(f64::NAN),
        (Builtin::Minimum, _) => Value::Int((1 << (bits - usize::from(is_signed))) - 1),
        (Builtin::Maximum, Class::Signed) => Value::Int(-1 << (bits - 1)),
        (Builtin::BitAnd, _) => Value::Int(-1),
        _ => Value::Int(0),
    }
}

/// The same for a whole total, without end.
pub(super) fn identities(op: Builtin, total: &Type) -> Sequence {
    match total {
        &Tree::Leaf(dtype) => {
            Sequence::Constant(Constant { value: identity(op, dtype), dtype: Some(dtype) })
        }
        Tree::Group(Some(tag), parts) if tag.class() == Class::Complex => Sequence::Zip(
            Some(*tag),
            vec![identities(op, &parts[0]), identities(Builtin::Plus, &parts[1])],
        ),
        Tree::Group(tag, parts) => {
            Sequence::Zip(*tag, parts.iter().map(|part| identities(op, part)).collect())
        }
    }
}

/// What the fold of no items is. A least or a greatest item, and a function's fold, have no such value.
pub(super) fn of_nothing(op: &Op, total: &Type) -> Option<Sequence> {
    match *op {
        Op::Builtin(Builtin::Minimum | Builtin::Maximum) => None,
        Op::Builtin(builtin) => Some(identities(builtin, total)),
        _ => None,
    }
}

impl Folding<'_> {
    pub(super) fn total_type(&self) -> Result<Type> {
        let item = Builder::default().item(self.input, self.len)?;
        total_type(self.op, &item, self.init, self.output.slot_type())
    }
}

impl<'a> Totals<'a> {
    /// A word has at least so many bytes.
    pub(super) fn new(folding: Folding<'a>, least: usize) -> Result<Self> {
        let (Folding { input, output, op, init, len }, mut builder) = (folding, Builder::default());
        let item = builder.item(input, len)?;
        let packing = Packing::new(&total_type(op, &item, init, output.slot_type())?, least);
        if packing.bytes > MOST_PACKED_BYTES {
            refuse!(
                Value,
                "this fold's totals have over {MOST_PACKED_BYTES} bytes, which is the limit"
            );
        }
        let init = init.map(|init| packed(op, init, &packing)).transpose()?.flatten();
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
        let (is_forced, is_first) = (self.folding.op.is_logical(), is_first(builder)?);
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
    pub(super) fn programs(&mut self, slots: usize) -> Result<[Part; 3]> {
        let (Folding { output, op, len, .. }, packing) = (self.folding, &self.packing);
        let input = std::mem::take(&mut self.builder).returning(
            &self.item,
            packing,
            self.folding.op.is_logical(),
        )?;
        Ok([(input, len), folder(op, packing)?, writer(output, packing, slots)?])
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
