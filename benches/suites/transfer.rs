//! The `transfer` suite: copies between the host and a GPU, from the call until they are done.

use crate::harness::{HEADER, Result, all, by_clock, list, position, random, row, unit};
use crate::python::Python;
use warpiter::prelude::*;

const PEERS: [&str; 2] = ["torch", "cupy"];
const GAP: f32 = -1.0;

#[derive(clap::Args)]
pub struct Options {
    /// Run only the cases whose names start with this
    #[arg(default_value = "")]
    prefix: String,
    /// The peers to time
    #[arg(long, num_args = 0..=1, require_equals = true, value_delimiter = ',', value_parser = PEERS, default_values = PEERS)]
    peers: Vec<String>,
}

/// Each case's memory, name and buffer's length, and its square view of the buffer.
fn cases(side: usize) -> Result<Vec<(&'static str, &'static str, usize, Layout)>> {
    let (dense, len) = (Layout::row_major(&[side, side])?, side * side);
    let (turned, wide) = (dense.permute(&[1, 0])?, side + side / 4);
    let crop =
        Layout::row_major(&[wide, wide])?.slice(0, 7..7 + side, 1)?.slice(1, 9..9 + side, 1)?;
    let rows = Layout::row_major(&[2 * side, side])?.slice(0, .., 2)?;
    let channel = Layout::row_major(&[side, 3 * side])?.slice(1, 1.., 3)?;
    Ok(vec![
        ("pinned", "dense", len, dense.clone()),
        ("pinned", "transposed", len, turned.clone()),
        ("pageable", "dense", len, dense),
        ("pageable", "transposed", len, turned),
        ("pageable", "alternate-rows", 2 * len, rows),
        ("pageable", "one-channel", 3 * len, channel),
        ("pageable", "crop", wide * wide, crop),
    ])
}

/// Times a download and then an upload, and checks both.
fn both_ways(
    s: &Stream,
    items: &[f32],
    layout: &Layout,
    len: usize,
    is_pinned: bool,
) -> Result<[f64; 2]> {
    let (x, mut y) = (s.upload(items)?, s.zeros(items.len())?);
    let mut pageable = vec![GAP; len];
    let mut pinned = s.pin(if is_pinned { &pageable } else { &[] })?;
    let host = if is_pinned { pinned.as_slice_mut() } else { SliceMut::from_host(&mut pageable) };
    let mut host = host.view(layout.clone())?;
    let down = by_clock(&mut || Ok(x.copy_to(&mut host).run(s).and_then(|()| s.synchronize())?))?;
    let up = by_clock(&mut || Ok(y.copy_from(&host).run(s).and_then(|()| s.synchronize())?))?;
    drop(host);
    let got = if is_pinned { pinned.read()? } else { &pageable };
    let is_right = all(items.len(), |i| got[position(layout, i)] == items[i])
        && got.iter().filter(|&&item| item == GAP).count() == len - items.len()
        && x.iter().zip(&y).map(op!(|(a, b)| u8::from(a != b))).max().run(s)? == Some(0);
    if is_right { Ok([down, up]) } else { Err("our output is wrong".into()) }
}

pub fn run(options: Options) -> Result<()> {
    let device = Device::cuda(0)?;
    eprintln!("on {device}");
    println!("{HEADER}");
    let (s, mut python) =
        (&device.stream()?, Python::start(include_str!("../peers/transfers.py"), &options.peers)?);
    for (size, side) in [("1MiB", 512), ("1GiB", 16_384)] {
        let (items, mut memcpy) = (random(side * side, 8, unit), None);
        for (memory, kind, len, layout) in cases(side)? {
            let name = format!("{size}/{memory}/{kind}");
            // The first case is one memcpy of pinned memory, which is the measure of the others.
            if memcpy.is_some() && !name.starts_with(&options.prefix) {
                continue;
            }
            let ours = both_ways(s, &items, &layout, len, memory == "pinned")
                .map_err(|error| format!("{name}: {error}"))?;
            let memcpy = *memcpy.get_or_insert(ours);
            for (way, direction) in ["down", "up"].into_iter().enumerate() {
                let request = format!(
                    "{direction} {memory} {} {} {},{len}",
                    list(layout.shape()),
                    list(layout.strides()),
                    layout.offset()
                );
                let peers = python.ask(&request)?;
                let mut peers: Vec<_> =
                    peers.iter().map(|(peer, time)| Some((peer.as_str(), *time))).collect();
                peers.resize(peers.len().max(1), None);
                let case = format!("{name}/{direction}");
                for peer in peers {
                    row("transfer", &case, 4 * items.len(), ours[way], peer, Some(memcpy[way]));
                }
            }
        }
    }
    Ok(())
}
