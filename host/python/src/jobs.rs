//! The algorithms, for the package `algorithms` to call.

use crate::arrays::LEGACY;
use crate::call::{Call, wait_for};
use crate::constant::{constant, nested, read_if_ready};
use crate::convert::Size;
use crate::device::{Given, borrow, or_best};
use crate::error::{Raise, not_a};
use crate::function::op;
use crate::keep::take_finished;
use crate::ranks::Communicator;
use crate::sequence::sequence;
use ::warpiter_dynamic as dynamic;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use warpiter::bindings::Streams;
use warpiter_dynamic::{
    Bound as Side, Constant, Error, Kind, Op, Order, Pair, Ranks, Result, Segments, Sequence, Set,
    SortBy, Stream,
};

type Object<'a, 'py> = &'a Bound<'py, PyAny>;
type List<'a, 'py> = &'a Bound<'py, PyTuple>;

/// A call's arguments of each kind. Those that it can do without are `None`.
struct Arguments {
    inputs: Vec<Option<Sequence>>,
    outputs: Vec<Option<Sequence>>,
    ops: Vec<Option<Op>>,
    /// Counts, bits and flags.
    sizes: Vec<Option<usize>>,
    init: Option<Sequence>,
    levels: Option<[Constant; 2]>,
    axis: Option<isize>,
}

fn required<'a, T>(given: Option<&'a Option<T>>, what: &str) -> Result<&'a T> {
    given
        .and_then(Option::as_ref)
        .ok_or_else(|| Error::Refused(Kind::Type, format!("expected {what}, not NoneType")))
}

impl Arguments {
    fn input(&self, number: usize) -> Result<&Sequence> {
        required(self.inputs.get(number), "an array or an iterator")
    }

    fn output(&self, number: usize) -> Result<&Sequence> {
        required(self.outputs.get(number), "an array or an iterator")
    }

    fn op(&self, number: usize) -> Result<&Op> {
        required(self.ops.get(number), "an OpKind or a function")
    }

    fn init(&self) -> Result<&Sequence> {
        required(Some(&self.init), "an initial value")
    }

    fn size(&self, number: usize) -> Option<usize> {
        self.sizes.get(number).copied().flatten()
    }

    fn flag(&self, number: usize) -> bool {
        self.size(number) == Some(1)
    }

    fn pair(&self, number: usize) -> Result<Pair<'_>> {
        Ok([self.input(number)?, self.output(number)?])
    }

    /// The second input and the second output, if there are values.
    fn values(&self) -> Result<Option<Pair<'_>>> {
        match (self.input(1), self.output(1)) {
            (Ok(input), Ok(output)) => Ok(Some([input, output])),
            (Err(_), Err(_)) => Ok(None),
            _ => Err(Error::Refused(
                Kind::Type,
                "the values' input and output must be given together".into(),
            )),
        }
    }

    /// The starts and the ends are the last inputs, and their number is the last size.
    fn segments(&self) -> Result<Segments<'_>> {
        let last = self.inputs.len().saturating_sub(1);
        Ok(Segments {
            starts: self.input(last.saturating_sub(1))?,
            ends: self.input(last)?,
            count: self.sizes.last().copied().flatten(),
        })
    }

    /// Runs one rank's part of a job.
    fn run_over(&self, name: &str, world: &warpiter::Communicator, stream: &Stream) -> Result<()> {
        let has_bits = name == "radix sort" && self.size(2).or(self.size(3)).is_some();
        let check = || match self.axis.is_some() || has_bits || name == "reduce in pairs" {
            true => Err(Error::Refused(
                Kind::Value,
                "a job over ranks takes no axis, bits or GPU_TO_GPU".into(),
            )),
            false => Ok(()),
        };
        if world.size() == 1 {
            return check().and_then(|()| self.run(name, stream));
        }
        Ranks::run(world, stream, |ranks| {
            let (len, init, pair) = (self.size(0), self.init.as_ref(), check().and(self.pair(0))?);
            match name {
                "reduce" => ranks.reduce(pair, self.op(0)?, len, init),
                "inclusive scan" => ranks.scan(pair, self.op(0)?, len, (init, false)),
                "exclusive scan" => ranks.scan(pair, self.op(0)?, len, (Some(self.init()?), true)),
                "histogram" => ranks.histogram_even(
                    pair,
                    *required(Some(&self.levels), "levels")?,
                    [self.size(1), len],
                ),
                "radix sort" | "argsort" => ranks.sort(
                    pair,
                    (self.values()?, name == "argsort"),
                    SortBy::Radix(self.flag(1)),
                    len,
                ),
                "merge sort" => {
                    ranks.sort(pair, (self.values()?, false), SortBy::Less(self.op(0)?), len)
                }
                "top k" => ranks.top_k(pair, self.values()?, self.flag(1), [self.size(2), len]),
                _ => Err(Error::Refused(Kind::Value, format!("there is no job {name} over ranks"))),
            }
        })
    }

    /// The first size is the number of items.
    fn run(&self, name: &str, stream: &Stream) -> Result<()> {
        let (len, init, less) = (self.size(0), self.init.as_ref(), self.op(0).ok());
        let (input, output) = (self.input(0)?, self.output(0)?);
        let (pair, both) = ([input, output], || Ok::<_, Error>([input, self.input(1)?, output]));
        match (name, self.axis) {
            ("transform", _) => {
                let inputs = (0..self.inputs.len())
                    .map(|number| self.input(number).cloned())
                    .collect::<Result<_>>()?;
                dynamic::transform(stream, &Sequence::Map(inputs, self.op(0)?.clone()), output, len)
            }
            (_, Some(_)) if len.is_some() => {
                Err(Error::Refused(Kind::Type, "a job along an axis takes no num_items".into()))
            }
            ("reduce" | "reduce in pairs", Some(axis)) => {
                dynamic::reduce_along(stream, pair, self.op(0)?, axis, init)
            }
            ("reduce", _) => dynamic::reduce(stream, input, output, self.op(0)?, len, init),
            ("reduce in pairs", _) => {
                dynamic::reduce_in_pairs(stream, input, output, self.op(0)?, len, init)
            }
            ("inclusive scan", Some(axis)) => {
                dynamic::scan_along(stream, pair, self.op(0)?, axis, init, false)
            }
            ("exclusive scan", Some(axis)) => {
                dynamic::scan_along(stream, pair, self.op(0)?, axis, Some(self.init()?), true)
            }
            ("inclusive scan", _) => {
                dynamic::inclusive_scan(stream, input, output, self.op(0)?, len, init)
            }
            ("exclusive scan", _) => {
                dynamic::exclusive_scan(stream, input, output, self.op(0)?, len, self.init()?)
            }
            ("radix sort" | "argsort", Some(axis)) => {
                dynamic::sort_along(stream, pair, self.values()?, self.flag(1), axis)
            }
            ("radix sort" | "argsort", _) => {
                let [begin, end] = [2, 3].map(|number| {
                    self.size(number).map(|bit| u32::try_from(bit).unwrap_or(u32::MAX))
                });
                dynamic::radix_sort(
                    stream,
                    pair,
                    self.values()?,
                    Order { is_descending: self.flag(1), bits: (begin, end) },
                    len,
                )
            }
            ("merge sort", Some(axis)) => {
                dynamic::merge_sort_along(stream, pair, self.values()?, self.op(0)?, axis)
            }
            ("top k", Some(axis)) => dynamic::top_k_along(
                stream,
                pair,
                self.values()?,
                self.flag(1),
                (axis, self.size(2)),
            ),
            ("merge sort", _) => {
                dynamic::merge_sort(stream, pair, self.values()?, self.op(0)?, len)
            }
            ("top k", _) => {
                dynamic::top_k(stream, pair, self.values()?, self.flag(1), [self.size(2), len])
            }
            ("segmented sort", _) => dynamic::segmented_sort(
                stream,
                pair,
                self.values()?,
                self.segments()?,
                self.flag(1),
                len,
            ),
            ("segmented reduce", _) => {
                dynamic::segmented_reduce(stream, pair, self.segments()?, self.op(0)?, init)
            }
            ("select", _) => dynamic::select(stream, pair, self.output(1)?, self.op(0)?, len),
            ("partition", _) => {
                let outputs = [output, self.output(1)?, self.output(2)?];
                dynamic::three_way_partition(
                    stream,
                    input,
                    outputs,
                    self.output(3)?,
                    [self.op(0)?, self.op(1)?],
                    len,
                )
            }
            ("unique", _) => dynamic::unique_by_key(
                stream,
                pair,
                self.values()?,
                self.output(2)?,
                self.op(0)?,
                len,
            ),
            ("keyed reduce", _) => dynamic::reduce_by_key(
                stream,
                pair,
                self.pair(1)?,
                self.output(2)?,
                [self.op(0)?, self.op(1)?],
                len,
            ),
            ("keyed scan", _) => {
                let init = if self.flag(1) { Some(self.init()?) } else { None };
                dynamic::scan_by_key(
                    stream,
                    self.input(1)?,
                    pair,
                    [self.op(0)?, self.op(1)?],
                    len,
                    init,
                )
            }
            ("reduce by index", _) => {
                dynamic::reduce_by_index(stream, both()?, self.op(0)?, self.flag(1), len)
            }
            ("group reduce", _) => dynamic::group_reduce(
                stream,
                pair,
                self.pair(1)?,
                (self.output(2)?, self.op(0)?),
                self.flag(1),
                len,
            ),
            ("expand", _) => {
                dynamic::expand(stream, input, self.op(0)?, [output, self.output(1)?], len)
            }
            ("histogram", _) => dynamic::histogram_even(
                stream,
                input,
                output,
                *required(Some(&self.levels), "levels")?,
                [self.size(1), len],
            ),
            ("search", _) => {
                let side = if self.flag(2) { Side::Upper } else { Side::Lower };
                dynamic::search(
                    stream,
                    input,
                    [self.input(1)?, output],
                    less,
                    side,
                    [len, self.size(1)],
                )
            }
            ("merge", _) => {
                let has_values = self.input(2).or(self.input(3)).or(self.output(1)).is_ok();
                let values = if has_values {
                    Some([self.input(2)?, self.input(3)?, self.output(1)?])
                } else {
                    None
                };
                dynamic::merge(stream, both()?, values, less)
            }
            ("set", _) if let Some(&set) = self.size(1).and_then(|number| Set::ALL.get(number)) => {
                dynamic::set_operation(stream, set, both()?, self.output(1)?, less)
            }
            _ => Err(Error::Refused(Kind::Value, format!("there is no job {name}"))),
        }
    }
}

fn each<'py, T>(
    list: List<'_, 'py>,
    mut take: impl FnMut(Object<'_, 'py>) -> PyResult<T>,
) -> PyResult<Vec<Option<T>>> {
    list.iter().map(|object| (!object.is_none()).then(|| take(&object)).transpose()).collect()
}

#[pyfunction]
#[pyo3(signature = (name, inputs, outputs, ops, sizes, stream, value = None, axis = None, over = None))]
#[expect(clippy::too_many_arguments, reason = "a call is quicker with no object to hold them")]
pub(crate) fn run<'py>(
    name: &str,
    inputs: List<'_, 'py>,
    outputs: List<'_, 'py>,
    ops: List<'_, 'py>,
    sizes: List<'_, 'py>,
    stream: Option<Object<'_, 'py>>,
    value: Option<Object<'_, 'py>>,
    axis: Option<isize>,
    over: Option<&Communicator>,
) -> PyResult<()> {
    let arity = match name {
        "transform" => inputs.len(),
        "select" | "partition" | "expand" => 1,
        _ => 2,
    };
    let (levels, init) = if name == "histogram" { (value, None) } else { (None, value) };
    let level = |levels: Object, number: usize| constant(&levels.get_item(number)?);
    let import = |call: &mut Call<'py>| {
        Ok(Arguments {
            outputs: call.outputs(|call| each(outputs, |output| sequence(call, output)))?,
            inputs: each(inputs, |input| sequence(call, input))?,
            ops: each(ops, |own| op(call, own, arity))?,
            sizes: each(sizes, |size| Ok(size.extract::<Size>()?.0))?,
            init: init.map(|init| initial(call, init)).transpose()?,
            levels: levels
                .map(|levels| Ok::<_, PyErr>([level(levels, 0)?, level(levels, 1)?]))
                .transpose()?,
            axis,
        })
    };
    if let Some(over) = over {
        return over.run((inputs.py(), stream), import, |arguments, world, stream| {
            arguments.run_over(name, world, stream)
        });
    }
    let call = &mut Call::new(inputs.py(), stream)?;
    let arguments = import(call)?;
    call.run(|stream| arguments.run(name, stream))
}

/// An initial value.
pub(crate) fn initial<'py>(call: &mut Call<'py>, object: Object<'_, 'py>) -> PyResult<Sequence> {
    nested(object, 0, &mut |object| {
        let array = call.try_array(object)?.filter(|array| array.len() == 1);
        array.map(read_if_ready).ok_or_else(|| not_a("a number, or an array of one", object))
    })
}

/// Waits for a stream, or else for the best device's default one, and raises any job's error.
#[pyfunction]
#[pyo3(signature = (stream = None))]
pub(crate) fn synchronize(py: Python<'_>, stream: Option<Object>) -> PyResult<()> {
    let given = stream.map(Given::of).transpose()?;
    let device = given.as_ref().map_or_else(|| or_best(py, None), |given| given.device(py))?;
    // Only our own handle to a stream knows of its jobs' failures.
    let wait = |handle| {
        wait_for(&device, handle).and_then(|()| {
            if device.is_cuda() { borrow(&device, handle, None)?.synchronize() } else { Ok(()) }
        })
    };
    let waited = py.detach(|| match &given {
        Some(Given::Ours(stream)) => stream.synchronize(),
        Some(Given::Foreign(handle, _)) => wait(*handle),
        None => wait(LEGACY),
    });
    drop(py.detach(take_finished));
    waited.raise()
}

/// The messages of the failures on GPUs that no call has raised.
#[pyfunction]
pub(crate) fn unreported(py: Python<'_>) -> Vec<String> {
    py.detach(|| {
        Streams::unreported().into_iter().map(|error| Error::from(error).to_string()).collect()
    })
}
