//! The types in which a fold keeps its totals.

use super::bundled::Fold;
use crate::dtype::Class;
use crate::error::refuse;
use crate::program::Typed;
use crate::{Array, Builtin, Constant, DType, Op, Result, Sequence, Value};
use smallvec::SmallVec;

pub(super) struct Totals {
    /// One for each output array.
    pub(super) dtypes: SmallVec<[DType; 4]>,
    pub(super) init: Option<SmallVec<[Constant; 2]>>,
}

/// The type that holds the values of both. NumPy has no integer type for `uint64` and a signed one, so the input's sign decides.
fn common(input: DType, output: DType) -> DType {
    match input.promoted(output) {
        DType::F64 if input.is_integer() && output.is_integer() => {
            if input.class() == Class::Signed { DType::I64 } else { DType::U64 }
        }
        promoted => promoted,
    }
}

impl Totals {
    /// A field has the type of its initial value, if that has one of a kind that the items fit. Otherwise it has the common
    /// type of the items and the output.
    pub(super) fn choose(
        (input, item): (&Sequence, &Typed),
        outputs: &[Array],
        op: &Op,
        init: Option<&[Constant]>,
        fold: Fold,
    ) -> Result<Self> {
        if matches!(op, Op::Builtin(builtin) if builtin.is_logical()) {
            let truth = |value: &Constant| Value::Bool(value.value.real() != 0.0).into();
            let init = init.map(|init| init.iter().map(truth).collect());
            return Ok(Self { dtypes: outputs.iter().map(|_| DType::Bool).collect(), init });
        }
        let items = item.own_dtypes();
        if items.len() != outputs.len() {
            refuse!(
                Type,
                "items of {} numbers were given for an output of {} arrays",
                items.len(),
                outputs.len()
            );
        }
        // The bundle's kernels widen 16-bit floats themselves, but only a plain array goes straight to them.
        let is_widened = |total| {
            let is_direct = |array: &Array| array.is_plain() && array.dtype == total;
            let has_no_first_step = fold != Fold::InclusiveScan || init.is_none();
            matches!((input.as_array(), outputs), (Some(from), [to])
                if is_direct(from) && is_direct(to) && has_no_first_step && (!from.may_overlap(to) || from.is_in_step(to)))
        };
        let choose = |(field, (item, output)): (usize, (Option<DType>, &Array))| {
            let (item, output) = (item.unwrap_or(output.dtype), output.dtype);
            let given = init.and_then(|init| init.get(field)?.dtype);
            let total = match given {
                _ if [item, output].iter().any(|dtype| dtype.class() == Class::Complex) => output,
                Some(given) if item.check_fits(given).is_ok() => given,
                _ => common(item, output),
            };
            item.check_fits(output).and(total.check_fits(output))?;
            let is_arithmetic = matches!(op, Op::Builtin(Builtin::Plus | Builtin::Multiplies));
            let is_narrow = matches!(total, DType::F16 | DType::Bf16);
            Ok(if is_arithmetic && is_narrow && !is_widened(total) { DType::F32 } else { total })
        };
        let dtypes =
            items.into_iter().zip(outputs).enumerate().map(choose).collect::<Result<_>>()?;
        Ok(Self { dtypes, init: init.map(SmallVec::from_slice) })
    }
}

/// The next arrays, in the zips that `output` has.
pub(super) fn shaped_as(output: &Sequence, arrays: &mut std::slice::Iter<'_, Array>) -> Sequence {
    match output {
        Sequence::Zip(parts) => {
            Sequence::Zip(parts.iter().map(|part| shaped_as(part, arrays)).collect())
        }
        _ => arrays.next().map_or_else(|| output.clone(), |array| array.clone().into()),
    }
}
