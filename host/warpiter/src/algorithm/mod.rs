//! The algorithms, each in a module with its job and its CPU version.
//!
//! A job is a thin typed shell. It checks lengths, lowers its iterators to raw ones, and gives the result to
//! [`dispatch::run`], which runs it on either back end.

mod aggregate;
mod axes;
mod between;
mod bins;
mod collect;
pub(crate) mod copy;
mod dispatch;
mod each;
mod expand;
mod feed;
mod find;
mod fold;
mod groups;
mod histogram;
mod index;
mod job;
mod merge;
mod methods;
mod neighbours;
mod over;
mod partial;
pub(crate) mod precision;
mod ranges;
mod reduce;
mod reproducible;
mod runs;
mod scan;
mod search;
mod seed;
mod segments;
mod select;
mod sets;
mod sort;
pub(crate) mod storage;
mod transform;
mod visit;
mod within;

pub(crate) use collect::copy_of;
pub use each::Domain;
pub use groups::Grouping;
pub use index::HashIndex;
pub use job::Job;
pub use methods::Algorithms;
pub use over::{Collective, Over, Pivots, Shares, SpreadIndex};
pub use ranges::Ranges;

/// The functions that make jobs. The crate's root and its prelude have them all.
pub(crate) mod functions {
    pub use super::axes::reduce_axes;
    pub use super::each::for_each;
    pub use super::histogram::{histogram_even, histogram_range};
    pub use super::merge::merge;
    pub use super::neighbours::adjacent_difference;
    pub use super::over::{exchange_halos, redistribute};
    pub use super::reduce::reduce_into;
    pub use super::runs::{reduce_by_key, run_length_encode};
    pub use super::scan::{
        exclusive_scan, exclusive_scan_by_key, exclusive_scan_in_place, exclusive_segmented_scan,
        inclusive_scan, inclusive_scan_by_key, inclusive_scan_in_place, inclusive_segmented_scan,
    };
    pub use super::search::{equal_range, lower_bound, upper_bound};
    pub use super::segments::{segmented_reduce, segmented_reduce_fixed};
    pub use super::select::{
        partition, select, select_flagged, three_way_partition, unique, unique_by_key,
    };
    pub use super::sets::{set_difference, set_intersection, set_symmetric_difference, set_union};
    pub use super::sort::{
        argsort, merge_sort, merge_sort_in_place, radix_sort, radix_sort_in_place, segmented_sort,
        segmented_sort_in_place, top_k,
    };
    pub use super::transform::{fill, map_in_place, transform, update};
}

/// The jobs' types, for the crate's `job` module.
pub(crate) mod jobs {
    pub use super::aggregate::{CollectAggregation, StoreAggregation};
    pub use super::axes::ReduceAxes;
    pub use super::collect::{CollectFiltered, IntoBuffer};
    pub use super::each::ForEach;
    pub use super::expand::{CollectExpansion, CountExpansion, FoldExpansion, StoreExpansion};
    pub use super::find::FindInto;
    pub use super::groups::{
        CollectGroups, FoldGroups, FoldWindows, SortGroups, StoreGroups, TopKOfGroups,
    };
    pub use super::histogram::Histogram;
    pub use super::index::BuildIndex;
    pub use super::job::WithScratch;
    pub use super::merge::Merge;
    pub use super::over::{ExchangeHalos, JoinAcross, Over, Redistribute};
    pub use super::ranges::BuildRanges;
    pub use super::reduce::ReduceInto;
    pub use super::reproducible::Reproducible;
    pub use super::runs::{ReduceByKey, RunLengths};
    pub use super::scan::Scan;
    pub use super::search::{EqualRange, Search};
    pub use super::seed::InitFrom;
    pub use super::segments::{SegmentedReduce, SegmentedReduceFixed};
    pub use super::select::{Retain, Select};
    pub use super::sets::{SetOperation, SortedSearch};
    pub use super::sort::{Argsort, MergeSort, RadixSort, SegmentedSort, TopK};
    pub use super::transform::{Transform, Update};
    pub use super::visit::ForEachItem;
    pub use super::within::CopyWithin;
}
