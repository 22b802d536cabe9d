//! Cuts a copy into boxes that follow the host side's memory.

use super::side::Side;
use crate::error::Result;

/// Reorders and turns the axes of both sides so that the first goes forwards, slowest axis first.
pub(super) fn in_order<'a, 'b>(host: Side<'a>, other: Side<'b>) -> Result<(Side<'a>, Side<'b>)> {
    let strides = host.layout.strides();
    let mut order: crate::layout::Axes<_> = (0..strides.len()).collect();
    order.sort_by_key(|&axis| std::cmp::Reverse(strides[axis].unsigned_abs().wrapping_sub(1)));
    let mut layouts = [host.layout.permute(&order)?, other.layout.permute(&order)?];
    for axis in (0..order.len()).filter(|&axis| strides[order[axis]] < 0) {
        layouts = [layouts[0].flip(axis)?, layouts[1].flip(axis)?];
    }
    let [first, second] = layouts;
    Ok((host.with(first), other.with(second)))
}

/// Calls `visit` on boxes with at most `most_bytes` of the host side, or one item, in order.
pub(super) fn each<'a, 'b>(
    host: &Side<'a>,
    other: &Side<'b>,
    most_bytes: usize,
    visit: &mut dyn FnMut(Side<'a>, Side<'b>) -> Result<()>,
) -> Result<()> {
    let slowest =
        host.layout.axes().enumerate().find(|&(_, (extent, stride))| extent > 1 && stride != 0);
    let Some((axis, (extent, _))) = slowest.filter(|_| host.bytes() > most_bytes) else {
        return visit(host.clone(), other.clone());
    };
    let step = (most_bytes / (host.bytes() / extent)).max(1);
    (0..extent).step_by(step).try_for_each(|start| {
        let cut =
            |layout: &crate::layout::Layout| layout.slice(axis, start..extent.min(start + step), 1);
        each(&host.with(cut(&host.layout)?), &other.with(cut(&other.layout)?), most_bytes, visit)
    })
}
