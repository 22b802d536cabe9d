//! A plan, as users see it.

use super::operands::{Item, Operand, Operands};
use super::transform::{Method, Plan, Target, Work};
use crate::error::{Error, Result};
use crate::layout::{Extent, Layout};
use std::fmt::{self, Write};
use warpiter_device::kernel::tiles::TilesPlan;
use warpiter_device::tuning::Tuning;

/// How a GPU does a copy, or any other transform. Print it; the text is for people, and can change. A newer GPU can take larger tiles.
///
/// ```
/// # use warpiter::{CopyPlan, Layout};
/// let dense = Layout::row_major(&[4096, 4096])?;
/// let plan = CopyPlan::new(&dense.permute(&[1, 0])?, &dense, 4, [0, 0])?;
/// assert!(plan.to_string().starts_with("tiles of [64, 64]"));
/// # Ok::<(), warpiter::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CopyPlan(String);

impl CopyPlan {
    /// The plan for items of `item_bytes` bytes, in buffers that start at these two addresses. Only
    /// their alignment matters, and a GPU's [`Buffer`](crate::Buffer) is as good as 0.
    ///
    /// [`Transform::plan`](crate::job::Transform::plan) gives the plan of a job.
    pub fn new(
        from: &Layout,
        to: &Layout,
        item_bytes: usize,
        addresses: [usize; 2],
    ) -> Result<Self> {
        Extent::shaped(from).filling(Extent::shaped(to))?;
        to.check_distinct()?;
        if from.is_empty() || item_bytes == 0 {
            return Ok(Self::nothing());
        }
        let array = |layout: &'_ Layout, address: usize| {
            let bytes = layout
                .bytes_spanned(item_bytes)
                .ok_or(Error::Overflow { what: "the size of a view" });
            bytes.map(|_| {
                address.wrapping_add((layout.offset() as usize).wrapping_mul(item_bytes))
                    % TilesPlan::SECTOR
            })
        };
        let item = Item { bytes: item_bytes, align: 1 };
        let list = [
            Operand::Array { first: array(from, addresses[0])?, item, layout: Some(from) },
            Operand::Array { first: array(to, addresses[1])?, item, layout: Some(to) },
        ];
        let operands =
            Operands { list: list.into_iter().collect(), inputs: 1, ..Operands::default() };
        Ok(Self::of(&Plan::new(Work::Copy, Target::Gpu(Tuning::COMPILED), to.shape(), &operands)))
    }

    pub(crate) fn nothing() -> Self {
        Self("nothing to do".into())
    }

    pub(crate) fn in_order() -> Self {
        Self("item by item, in C order".into())
    }

    pub(crate) fn of(plan: &Plan) -> Self {
        let space = &plan.space;
        let mut text = match &plan.method {
            Method::InOrder | Method::Host(_) => return Self::in_order(),
            Method::Memcpy { bytes, .. } => return Self(format!("memcpy of {bytes} bytes")),
            Method::Rows(rows) => format!("rows, by {} vectors", rows.vectors),
            Method::Transpose(plan) => format!(
                "transposes of {} by {} items of {} bytes, in tiles of {} by {} and a halo of {}, {} in {} blocks",
                plan.rows.len,
                plan.columns.len,
                plan.item_bytes.get(),
                plan.rows.in_tile,
                plan.own_columns,
                plan.columns.in_tile - plan.own_columns,
                plan.order.tiles,
                plan.order.blocks,
            ),
            Method::Tiles(tiled) => format!(
                "tiles of {:?}, {} in {} blocks, written by {} in {} rows of {}, with {} bytes of shared memory and {}",
                tiled.extents.iter().rev().collect::<Vec<_>>(),
                tiled.plan.order.tiles,
                tiled.plan.order.blocks,
                if tiled.has_vectors { "vectors" } else { "items" },
                tiled.plan.rows,
                tiled.columns,
                tiled.plan.shared_bytes,
                match tiled.bank_turns {
                    1 => "no bank conflicts".into(),
                    turns => format!("{turns}-way bank conflicts"),
                },
            ),
        };
        let axes = space.axes.iter().rev();
        let _ = write!(
            text,
            "\n  shape {:?}",
            axes.clone().map(|axis| axis.extent).collect::<Vec<_>>()
        );
        for (number, item) in space.arrays() {
            let role = if number < space.inputs { "from" } else { "to" };
            let strides: Vec<_> =
                axes.clone().map(|axis| axis.strides[number] / item.bytes as isize).collect();
            let _ = write!(text, "\n  {role} strides {strides:?}, in {}-byte items", item.bytes);
        }
        Self(text)
    }
}

impl fmt::Display for CopyPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
