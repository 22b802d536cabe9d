//! The layouts to copy between: from a file, or drawn at random.

use crate::harness::{Result, list, random};
use std::str::FromStr;
use warpiter::Layout;

const COLUMNS: &str = "name\titem_bytes\tshape\tsrc_strides\tsrc_offset\tdst_strides\tdst_offset";
const RANDOM_CASES: usize = 48;
/// Several times the L2 cache of any GPU.
const RANDOM_BYTES: usize = 384 << 20;

pub struct Case {
    pub name: String,
    pub item_bytes: usize,
    pub from: Layout,
    pub to: Layout,
}

/// The items in the shortest buffer that has all of a layout's.
pub fn buffer_len(layout: &Layout) -> usize {
    let axes = layout.shape().iter().zip(layout.strides());
    let above: usize =
        axes.map(|(extent, stride)| extent.saturating_sub(1) * stride.max(&0).unsigned_abs()).sum();
    layout.offset() as usize + above + 1
}

fn number<T: FromStr>(text: &str) -> Result<T> {
    text.trim().parse().map_err(|_| format!("{text:?} is not a whole number in range").into())
}

fn numbers<T: FromStr>(list: &str) -> Result<Vec<T>> {
    list.split(',').filter(|text| !text.trim().is_empty()).map(number).collect()
}

fn fields(line: &str) -> Vec<&str> {
    line.trim_end().split('\t').map(|field| field.trim().trim_matches('"')).collect()
}

impl Case {
    fn parse(line: &str) -> Result<Self> {
        let fields = fields(line);
        let [name, item_bytes, shape, from, from_offset, to, to_offset] = fields[..] else {
            return Err(format!(
                "it has {} tab-separated fields instead of {COLUMNS:?}",
                fields.len()
            )
            .into());
        };
        let layout = |strides, offset: &str| -> Result<_> {
            Ok(Layout::new(&numbers(shape)?, &numbers(strides)?, number(offset)?)?)
        };
        let (from, to) = (layout(from, from_offset)?, layout(to, to_offset)?);
        let case = Self { name: name.into(), item_bytes: number(item_bytes)?, from, to };
        case.plan()?;
        if case.bytes() == 0 { Err("it copies nothing".into()) } else { Ok(case) }
    }

    pub fn plan(&self) -> Result<warpiter::CopyPlan> {
        Ok(warpiter::CopyPlan::new(&self.from, &self.to, self.item_bytes, [0, 0])?)
    }

    /// The bytes that it writes.
    pub fn bytes(&self) -> usize {
        self.to.len() * self.item_bytes
    }

    /// As a line of the file, without the name.
    pub fn fields(&self) -> String {
        let [from, to] = [&self.from, &self.to]
            .map(|side| format!("{}\t{}", list(side.strides()), side.offset()));
        format!("{}\t{}\t{from}\t{to}", self.item_bytes, list(self.to.shape()))
    }
}

/// Reads the format of `benches/layouts.tsv`. Blank lines and those that start with `#` are skipped.
pub fn parse(text: &str) -> Result<Vec<Case>> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let lines = text.split(['\n', '\r']).zip(1..);
    let is_header =
        |line: &str| fields(line).join("\t").replace(' ', "_").eq_ignore_ascii_case(COLUMNS);
    let is_case =
        |line: &str| !(line.trim().is_empty() || line.starts_with('#') || is_header(line));
    let parse = |(line, number)| {
        Case::parse(line).map_err(|error| format!("line {number} of the layouts: {error}").into())
    };
    let cases: Vec<_> = lines.filter(|line| is_case(line.0)).map(parse).collect::<Result<_>>()?;
    if cases.is_empty() { Err("the layouts have no case".into()) } else { Ok(cases) }
}

/// Dense arrays of 2 to 7 axes, permuted. A third of the extents are tiny, and the others are odd.
pub fn draw(seed: u64) -> Result<Vec<Case>> {
    let mut bits = random(RANDOM_CASES * 256, seed, |bits| bits >> 8).into_iter().cycle();
    let mut below = move |end: usize| bits.next().unwrap_or(0) as usize % end;
    let draw = |number: usize| {
        let (rank, item_bytes) = (2 + number % 6, [1, 2, 3, 4, 6, 8, 12, 16][number / 6 % 8]);
        let large = below(rank);
        let mut shape: Vec<_> = (0..rank)
            .map(|axis| if axis != large && below(3) == 0 { 2 + below(7) } else { 0 })
            .collect();
        for axis in 0..rank {
            let others = shape[axis + 1..].iter().filter(|&&extent| extent == 0).count();
            if shape[axis] == 0 {
                let left = RANDOM_BYTES
                    / item_bytes
                    / shape.iter().map(|&extent| extent.max(1)).product::<usize>();
                let spread =
                    if others == 0 { 1.0 } else { 2f64.powf(below(201) as f64 / 100.0 - 1.0) };
                shape[axis] =
                    ((left as f64).powf(1.0 / (others + 1) as f64) * spread).max(3.0) as usize | 1;
            }
        }
        let mut order: Vec<_> = (0..rank).collect();
        while order.is_sorted() {
            (1..rank).for_each(|axis| order.swap(axis, below(axis + 1)));
        }
        let from = Layout::row_major(&shape)?.permute(&order)?;
        let name = format!("random/{item_bytes}B/{}/{}", list(&shape), list(&order));
        Ok(Case { name, item_bytes, to: Layout::row_major(from.shape())?, from })
    };
    (0..RANDOM_CASES).map(draw).collect()
}
