use warpiter::prelude::*;

#[device]
mod grid {
    #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, DeviceValue)]
    pub struct Cell {
        pub x: u32,
        pub y: u32,
    }
}

// A GPU would call `Ord::max`.
impl grid::Cell {
    pub fn max(self, other: Self) -> Self {
        Self { x: Ord::max(self.x, other.x), y: Ord::max(self.y, other.y) }
    }
}

trait Vector {
    fn len(self) -> f32;
    fn double(self) -> Self;
}

impl Vector for [f32; 2] {
    fn len(self) -> f32 {
        self[0].hypot(self[1])
    }

    fn double(self) -> Self {
        self.map(|v| 2.0 * v)
    }
}

fn would_call_the_method_of_slices() {
    let _ = op!(|v: [f32; 2]| v.len() as u32);
}

fn would_find_no_method() {
    let _ = op!(|v: [f32; 2]| v.double());
}

#[device]
fn would_in_a_function_too(v: [f32; 2]) -> u32 {
    v.len() as u32
}

#[derive(Copy, DeviceValue)]
struct Ticket(u32);

impl Clone for Ticket {
    fn clone(&self) -> Self {
        Self(self.0 + 1)
    }
}

fn would_copy() {
    let _ = op!(|ticket: Ticket| ticket.clone().0);
}

fn main() {}
