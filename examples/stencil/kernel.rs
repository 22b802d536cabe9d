//! The kernel, which the `launch` benchmarks time too.

use warpiter::kernel::*;
use warpiter::prelude::*;

/// The size of a block's tile.
const WIDTH: usize = 64;
const HEIGHT: usize = 32;
/// A block has a thread for each column, and this many rows of those.
const ROWS: usize = 4;
/// The rows that each thread loads, with those above and below the tile.
const LOADS: usize = (HEIGHT + 2).div_ceil(ROWS);

/// A block for each tile of an image.
pub fn launch([height, width]: [usize; 2]) -> Launch {
    Launch::new((width.div_ceil(WIDTH), height.div_ceil(HEIGHT)), (WIDTH, ROWS))
}

/// Moves each cell towards its four neighbours. At an edge, a cell is its own neighbour.
#[kernel]
pub fn diffuse(
    input: &NdSlice<f32, 2>,
    output: &NdSlice<Slot<f32>, 2>,
    rate: f32,
    #[shared] tile: &[[Slot<f32>; WIDTH + 2]; LOADS * ROWS],
) {
    // The remainders change nothing, but tell the compiler that the tile's indices are in range.
    let (x, y) = (thread::thread_idx().x % WIDTH, thread::thread_idx().y % ROWS);
    let (top, left) = (thread::block_idx().y * HEIGHT, thread::block_idx().x * WIDTH);
    // After this, the compiler needs no check of its own on the output.
    assert!(input.shape()[0] == output.shape()[0] && input.shape()[1] == output.shape()[1]);
    // Arithmetic on 32 bits takes a GPU half as long.
    let [last_row, last_column] =
        input.shape().map(|extent| u32::try_from(extent).unwrap().checked_sub(1).unwrap());
    let clamp = |place: usize, last: u32| ((place as u32).max(1) - 1).min(last) as usize;
    // The tile's places start one cell above and to the left.
    let cell = |row: usize, column: usize| {
        input[[clamp(top + row, last_row), clamp(left + column, last_column)]]
    };

    // All of a thread's loads are in flight before it waits for one.
    let loaded: [f32; LOADS] =
        core::array::from_fn(|k| cell((y + k * ROWS).min(HEIGHT + 1), x + 1));
    if y == 0 {
        let (row, column) = (1 + x / 2, x % 2 * (WIDTH + 1));
        tile[row][column].set(cell(row, column));
    }
    for (k, value) in loaded.into_iter().enumerate() {
        tile[y + k * ROWS][x + 1].set(value);
    }
    thread::sync_threads();

    if left + x > last_column as usize {
        return;
    }
    let at = |row: usize, column: usize| tile[row][column].get();
    let stepped = |row: usize| {
        let (own, around) = (
            at(row + 1, x + 1),
            at(row, x + 1) + at(row + 2, x + 1) + at(row + 1, x) + at(row + 1, x + 2),
        );
        own + rate * (around - 4.0 * own)
    };
    // As each row's test includes those before, the rows share their addresses' arithmetic.
    let mut is_inside = true;
    thread::unroll::<{ HEIGHT / ROWS }>(
        #[inline(always)]
        |k| {
            let row = y + k * ROWS;
            is_inside = is_inside && (top + row) as u32 <= last_row;
            if is_inside {
                output[[(top + row) as u32 as usize, left + x]].set(stepped(row));
            }
        },
    );
}
