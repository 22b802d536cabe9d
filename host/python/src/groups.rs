//! Chains over groups, for `algorithms/groups.py` to call.

use crate::call::Call;
use crate::convert::Size;
use crate::function::op;
use crate::jobs::initial;
use crate::sequence::sequence;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use warpiter_dynamic::{Grouping, Link, Op, Sequence};

type Object<'py> = Bound<'py, PyAny>;
/// A link's name, what it was given, and how many arguments any op that maps an item takes.
type Given<'py> = (String, Object<'py>, Object<'py>, usize);

/// An op of several arguments gets the items of a tuple.
fn mapping<'py>(call: &mut Call<'py>, object: &Object<'py>, arity: usize) -> PyResult<Op> {
    op(call, object, arity).map(|op| if arity > 1 { op.spread() } else { op })
}

fn init_of<'py>(call: &mut Call<'py>, object: &Object<'py>) -> PyResult<Option<Sequence>> {
    (!object.is_none()).then(|| initial(call, object)).transpose()
}

fn link<'py>(call: &mut Call<'py>, (name, first, second, arity): &Given<'py>) -> PyResult<Link> {
    Ok(match &**name {
        "map" => Link::Map(mapping(call, first, *arity)?),
        "zip" => Link::Zip(sequence(call, first)?),
        "enumerate" => Link::Enumerate,
        "with_fold" => Link::WithFold(mapping(call, first, *arity)?, op(call, second, 2)?),
        "scan" => Link::Scan(op(call, first, 2)?, init_of(call, second)?),
        _ => return Err(PyValueError::new_err(format!("a chain has no link {name}"))),
    })
}

#[pyfunction]
pub(crate) fn run_chain<'py>(
    groups: (String, Object<'py>, Object<'py>),
    links: Vec<Given<'py>>,
    ending: Option<(Object<'py>, Object<'py>)>,
    output: &Object<'py>,
    stream: Option<&Object<'py>>,
) -> PyResult<()> {
    let ((kind, input, detail), call) = (groups, &mut Call::new(output.py(), stream)?);
    let (output, input) = (call.outputs(|call| sequence(call, output))?, sequence(call, &input)?);
    let grouping = match &*kind {
        "rows" => Grouping::Rows(detail.extract::<Size>()?.0),
        "segments" => Grouping::Segments(sequence(call, &detail)?),
        _ => Grouping::Lanes(detail.extract()?),
    };
    let links = links.iter().map(|given| link(call, given)).collect::<PyResult<Vec<_>>>()?;
    let ending = ending
        .map(|(own, init)| Ok::<_, PyErr>((op(call, &own, 2)?, init_of(call, &init)?)))
        .transpose()?;
    let ending = ending.as_ref().map(|(op, init)| (op, init.as_ref()));
    call.run(|stream| warpiter_dynamic::chain(stream, [&input, &output], &grouping, &links, ending))
}
