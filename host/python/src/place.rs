//! Places, grids and partitions.

use crate::convert::{Shape, Size};
use crate::device::{Device, Given, Place};
use crate::drops::Detached;
use crate::error::Raise;
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use std::cell::Cell;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use warpiter::place::{self, Split};

type Object<'a, 'py> = &'a Bound<'py, PyAny>;

fn hash(value: &impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

impl From<place::Place> for Place {
    fn from(place: place::Place) -> Self {
        Self(place.into())
    }
}

/// A place, a device or a stream.
pub(crate) fn place_of(object: Object) -> PyResult<place::Place> {
    if let Ok(place) = object.cast::<Place>() {
        Ok(place::Place::clone(&place.get().0))
    } else if let Ok(device) = object.cast::<Device>() {
        Ok((&device.get().0).into())
    } else if object.is_instance_of::<pyo3::types::PyInt>() {
        Err(crate::error::not_a("a place, a device or a stream", object))
    } else {
        Given::of(object)
            .map_err(|_| crate::error::not_a("a place, a device or a stream", object))?
            .exactly(object.py())?
            .place()
            .raise()
    }
}

#[pymethods]
impl Place {
    #[new]
    fn new(r#where: Object) -> PyResult<Self> {
        place_of(r#where).map(Self::from)
    }

    /// The CPU.
    #[staticmethod]
    fn host() -> Self {
        place::Place::host().into()
    }

    /// The device whose memory its tasks use.
    #[getter]
    fn device(&self) -> Device {
        Device(self.0.device().clone())
    }

    /// How many its kernels run on, unless it is on the CPU.
    #[getter]
    fn multiprocessors(&self) -> Option<usize> {
        self.0.multiprocessors()
    }

    fn __eq__(&self, other: &Self) -> bool {
        *self.0 == *other.0
    }

    fn __hash__(&self) -> u64 {
        hash(&*self.0)
    }

    fn __repr__(&self) -> String {
        format!("<warpiter.Place {}>", *self.0)
    }
}

/// A list of places with a shape of 1 to 4 axes, in C order.
#[pyclass(module = "warpiter", frozen)]
#[derive(Debug)]
pub(crate) struct Grid(Detached<place::Grid>);

fn grid(grid: warpiter::Result<place::Grid>) -> PyResult<Grid> {
    Ok(Grid(grid.raise()?.into()))
}

#[pymethods]
impl Grid {
    #[new]
    #[pyo3(signature = (places, shape = None))]
    fn new(places: Object, shape: Option<Shape>) -> PyResult<Self> {
        let line = place::Grid::new(
            places.try_iter()?.map(|place| place_of(&place?)).collect::<PyResult<Vec<_>>>()?,
        );
        grid(line.and_then(|line| shape.map_or(Ok(line.clone()), |shape| line.reshape(&shape.0))))
    }

    /// The extent of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.shape())
    }

    /// The places in C order.
    #[getter]
    fn places(&self) -> Vec<Place> {
        self.0.places().iter().cloned().map(Place::from).collect()
    }

    /// The same places in the same order, with another shape. No extent is inferred.
    fn reshape(&self, shape: Shape) -> PyResult<Self> {
        grid(self.0.reshape(&shape.0))
    }

    /// The same, with the axes from `first` to `last`, both included, made into one.
    fn collapse_axes(&self, first: Size, last: Size) -> PyResult<Self> {
        grid(self.0.collapse_axes(first.0, last.0))
    }

    fn __getitem__(&self, coordinates: Shape) -> PyResult<Place> {
        let place = self.0.get(&coordinates.0).cloned().map(Place::from);
        place.ok_or_else(|| {
            PyIndexError::new_err(format!(
                "{:?} is outside a grid of shape {:?}",
                coordinates.0,
                self.0.shape()
            ))
        })
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, pyo3::types::PyIterator>> {
        self.places().into_pyobject(py)?.try_iter()
    }

    fn __len__(&self) -> usize {
        self.0.places().len()
    }

    fn __eq__(&self, other: &Self) -> bool {
        *self.0 == *other.0
    }

    fn __hash__(&self) -> u64 {
        hash(&*self.0)
    }

    fn __repr__(&self) -> String {
        format!("<warpiter.Grid of shape {:?}>", self.0.shape())
    }
}

/// An array's shape, cut into a part for each place of a grid.
#[pyclass(module = "warpiter", frozen)]
#[derive(Debug)]
pub(crate) struct Partition(pub(crate) Detached<place::Partition>);

/// A `Split` of `_splits.py`.
#[derive(FromPyObject)]
struct Rule<'py> {
    grid_axis: Option<Size>,
    block: Option<Size>,
    mapper: Option<Bound<'py, PyAny>>,
}

#[pymethods]
impl Partition {
    #[new]
    #[pyo3(signature = (grid, shape, splits = None))]
    fn new(grid: &Grid, shape: Shape, splits: Option<Vec<Rule<'_>>>) -> PyResult<Self> {
        let Some(rules) = splits else {
            return Ok(Self(place::Partition::blocked(&grid.0, &shape.0).raise()?.into()));
        };
        // A place that does not exist ends the mapping.
        let raised = &Cell::new(None);
        let map = |rule: &Rule<'_>, index: usize| {
            let place = rule
                .mapper
                .as_ref()
                .map_or(Ok(0), |mapper| Ok(mapper.call1((index,))?.extract::<Size>()?.0));
            place.map_err(|error: PyErr| raised.set(Some(error))).unwrap_or(usize::MAX)
        };
        let mappers: Vec<_> = rules.iter().map(|rule| move |index| map(rule, index)).collect();
        let splits = rules.iter().zip(&mappers).map(|(rule, mapper)| {
            match (rule.grid_axis, rule.block, &rule.mapper) {
                (None, ..) => Split::WHOLE,
                (Some(axis), _, Some(_)) => Split::mapped(axis.0, mapper),
                (Some(axis), Some(block), _) => Split::block_cyclic(axis.0, block.0),
                (Some(axis), ..) => Split::blocked(axis.0),
            }
        });
        let partition = place::Partition::new(&grid.0, &shape.0, &splits.collect::<Vec<_>>());
        raised.take().map_or_else(|| Ok(Self(partition.raise()?.into())), Err)
    }

    /// The grid.
    #[getter]
    fn grid(&self) -> Grid {
        Grid(self.0.grid().clone().into())
    }

    /// The array's shape.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.shape())
    }

    /// The index in the grid of the place that has this item.
    fn owner(&self, coordinates: Shape) -> PyResult<usize> {
        self.0.owner(&coordinates.0).ok_or_else(|| {
            PyIndexError::new_err(format!(
                "{:?} is outside the shape {:?}",
                coordinates.0,
                self.0.shape()
            ))
        })
    }

    /// A part's indices along an axis.
    fn indices(&self, part: Size, axis: Size) -> PyResult<Vec<usize>> {
        let own = self
            .0
            .parts()
            .nth(part.0)
            .ok_or_else(|| PyValueError::new_err(format!("there is no part {}", part.0)))?;
        Ok(own.indices(axis.0).raise()?.collect())
    }
}
