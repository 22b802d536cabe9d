//! Places, grids and partitions.

use crate::status::*;
use crate::{warpiter_device, warpiter_stream};
use std::ffi::c_void;
use warpiter::place::{Grid, Partition, Place, Split};
use warpiter_dynamic::Result;

/// Where a task runs: a device, a share of one, or a stream.
#[derive(Debug)]
pub struct warpiter_place(pub(crate) Place);

/// Frees the place.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_place_free(place: Option<Box<warpiter_place>>) {
    free(place)
}

/// All of a device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_place_from_device(
    device: Option<&warpiter_device>,
    place: *mut *mut warpiter_place,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `make` and the readers inside it refuse
    // null.
    unsafe { make(place, || Ok(warpiter_place(Place::from(&given!(device).0)))) }
}

/// Exactly this stream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_place_from_stream(
    stream: Option<&warpiter_stream>,
    place: *mut *mut warpiter_place,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `make` and the readers inside it refuse
    // null.
    unsafe { make(place, || given!(stream).0.place().map(warpiter_place)) }
}

/// Writes `count` places, which are equal shares of a GPU's multiprocessors. On the CPU they take turns. If it fails, it
/// writes none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_device_split(
    device: Option<&warpiter_device>,
    count: usize,
    places: *mut *mut warpiter_place,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and each is tested for null before it is
    // used.
    unsafe {
        call(|| {
            require_space(places, count)?;
            given!(device)
                .0
                .split(count)?
                .into_iter()
                .enumerate()
                .for_each(|(k, place)| places.add(k).write(handle(warpiter_place(place))));
            Ok(())
        })
    }
}

/// Whether two are the same place.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_place_equals(
    a: Option<&warpiter_place>,
    b: Option<&warpiter_place>,
    are_equal: *mut bool,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `answer` and the readers inside it
    // refuse null.
    unsafe { answer(are_equal, || Ok(given!(a).0 == given!(b).0)) }
}

/// The most axes that a grid can have.
pub const WARPITER_MAX_GRID_RANK: usize = 4;
const _: () = assert!(WARPITER_MAX_GRID_RANK == Grid::MAX_RANK);

/// A list of places with a shape, in C order.
#[derive(Debug)]
pub struct warpiter_grid(pub(crate) Grid);

/// Frees the grid.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_grid_free(grid: Option<Box<warpiter_grid>>) {
    free(grid)
}

/// The places along one axis.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_grid_new(
    count: usize,
    places: *const Option<&warpiter_place>,
    grid: *mut *mut warpiter_grid,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `make` and the readers inside it refuse
    // null.
    unsafe {
        make(grid, || {
            let places =
                list("places", places, count)?.iter().map(|&place| Ok(given!(place).0.clone()));
            Ok(warpiter_grid(Grid::new(places.collect::<Result<Vec<_>>>()?)?))
        })
    }
}

/// Makes a grid of the same places in the same order, with another shape.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_grid_reshape(
    grid: Option<&warpiter_grid>,
    rank: usize,
    shape: *const usize,
    reshaped: *mut *mut warpiter_grid,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `make` and the readers inside it refuse
    // null.
    unsafe {
        make(reshaped, || Ok(warpiter_grid(given!(grid).0.reshape(axes("shape", shape, rank)?)?)))
    }
}

/// Makes a grid with the axes from `first` to `last`, both included, made into one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_grid_collapse_axes(
    grid: Option<&warpiter_grid>,
    first: usize,
    last: usize,
    collapsed: *mut *mut warpiter_grid,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `make` and the readers inside it refuse
    // null.
    unsafe { make(collapsed, || Ok(warpiter_grid(given!(grid).0.collapse_axes(first, last)?))) }
}

/// Gives the grid's shape. `shape` must have space for WARPITER_MAX_GRID_RANK extents.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_grid_shape(
    grid: Option<&warpiter_grid>,
    rank: *mut usize,
    shape: *mut usize,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `answer` and the readers inside it
    // refuse null.
    unsafe {
        answer(rank, || {
            let own = given!(grid).0.shape();
            require_space(shape, own.len())?;
            shape.copy_from(own.as_ptr(), own.len());
            Ok(own.len())
        })
    }
}

/// The place with this index.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_grid_place(
    grid: Option<&warpiter_grid>,
    index: usize,
    place: *mut *mut warpiter_place,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `make` and the readers inside it refuse
    // null.
    unsafe {
        make(place, || {
            let places = given!(grid).0.places();
            places
                .get(index)
                .cloned()
                .map(warpiter_place)
                .ok_or_else(|| bad(format!("a grid of {} has no place {index}", places.len())))
        })
    }
}

/// Where index `i` of `n` goes, among `p` places.
pub type warpiter_split_kind = u32;
/// To all.
pub const WARPITER_SPLIT_WHOLE: warpiter_split_kind = 0;
/// To `i / ceil(n / p)`.
pub const WARPITER_SPLIT_BLOCKED: warpiter_split_kind = 1;
/// To `i % p`.
pub const WARPITER_SPLIT_CYCLIC: warpiter_split_kind = 2;
/// To `i / block % p`.
pub const WARPITER_SPLIT_BLOCK_CYCLIC: warpiter_split_kind = 3;
/// To `mapper(context, i)`, which is asked when the partition is made.
pub const WARPITER_SPLIT_MAPPED: warpiter_split_kind = 4;

/// How one axis of an array is shared among the places along one axis of a grid.
#[derive(Debug)]
#[repr(C)]
pub struct warpiter_split {
    /// The kind says which of the other fields are used.
    pub kind: warpiter_split_kind,
    /// The axis of the grid.
    pub grid_axis: usize,
    /// The indices in a block.
    pub block: usize,
    /// Gives an index's place.
    pub mapper: Option<unsafe extern "C" fn(context: *mut c_void, index: usize) -> usize>,
    /// For the mapper.
    pub context: *mut c_void,
}

impl warpiter_split {
    fn get<'a>(&self, mapper: &'a dyn Fn(usize) -> usize) -> Result<Split<'a>> {
        Ok(match self.kind {
            WARPITER_SPLIT_WHOLE => Split::WHOLE,
            WARPITER_SPLIT_BLOCKED => Split::blocked(self.grid_axis),
            WARPITER_SPLIT_CYCLIC => Split::cyclic(self.grid_axis),
            WARPITER_SPLIT_BLOCK_CYCLIC => Split::block_cyclic(self.grid_axis, self.block),
            WARPITER_SPLIT_MAPPED if self.mapper.is_some() => Split::mapped(self.grid_axis, mapper),
            WARPITER_SPLIT_MAPPED => return Err(bad("`mapper` is null".into())),
            kind => return Err(bad(format!("there is no kind of split {kind}"))),
        })
    }
}

/// An array's shape, cut into a part for each place of a grid.
#[derive(Debug)]
pub struct warpiter_partition(pub(crate) Partition);

/// Frees the partition.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_partition_free(partition: Option<Box<warpiter_partition>>) {
    free(partition)
}

/// There is a split for each axis of `shape`. Each axis of the grid is used once, or not at all if its extent is 1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_partition_new(
    grid: Option<&warpiter_grid>,
    rank: usize,
    shape: *const usize,
    splits: *const warpiter_split,
    partition: *mut *mut warpiter_partition,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `make` and the readers inside it refuse
    // null.
    unsafe {
        make(partition, || {
            let splits = axes("splits", splits, rank)?;
            let mappers: Vec<_> = splits
                .iter()
                .map(|split| |index| split.mapper.map_or(0, |mapper| mapper(split.context, index)))
                .collect();
            let splits = splits
                .iter()
                .zip(&mappers)
                .map(|(split, mapper)| split.get(mapper))
                .collect::<Result<Vec<_>>>()?;
            Ok(warpiter_partition(Partition::new(
                &given!(grid).0,
                axes("shape", shape, rank)?,
                &splits,
            )?))
        })
    }
}

/// The index in the grid of the place that owns the item with these coordinates.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_partition_owner(
    partition: Option<&warpiter_partition>,
    coordinates: *const usize,
    owner: *mut usize,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `answer` and the readers inside it
    // refuse null.
    unsafe {
        answer(owner, || {
            let partition = &given!(partition).0;
            let coordinates = axes("coordinates", coordinates, partition.shape().len())?;
            partition
                .owner(coordinates)
                .ok_or_else(|| bad(format!("{coordinates:?} is outside {:?}", partition.shape())))
        })
    }
}

/// How many indices a part has along an axis. Unless `indices` is null, they are written there too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_partition_indices(
    partition: Option<&warpiter_partition>,
    part: usize,
    axis: usize,
    count: *mut usize,
    indices: *mut usize,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `answer` and the readers inside it
    // refuse null.
    unsafe {
        answer(count, || {
            let part = given!(partition)
                .0
                .parts()
                .nth(part)
                .ok_or_else(|| bad(format!("there is no part {part}")))?;
            let own = part.indices(axis)?;
            if !indices.is_null() {
                own.enumerate().for_each(|(k, index)| indices.add(k).write(index));
            }
            Ok(part.shape()[axis])
        })
    }
}
