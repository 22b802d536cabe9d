use warpiter::prelude::*;

#[allow(non_upper_case_globals)]
const limit: u32 = 3;

#[device]
mod allocates {
    pub fn count() -> usize {
        Vec::<u8>::new().len()
    }
}

fn main() {
    let _ = op!(|v: u32| match v {
        limit => 0,
        _ => 1,
    });
    let _ = op!(|_: u32| std::env::args().count());
}
