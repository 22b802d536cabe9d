use warpiter::prelude::*;

const LIMIT: u32 = 3;
const TABLE: [u32; 2] = [1, 2];

#[device]
mod counts {
    pub static CALLS: u32 = 0;
}

#[device]
mod escapes {
    pub fn limit() -> u32 {
        super::LIMIT
    }
}

#[device]
fn sees_a_table(v: usize) -> u32 {
    TABLE[v]
}

#[derive(Clone, Copy, DeviceValue)]
#[repr(align(32))]
struct OverAligned(u8);

fn main() {
    op!(|v: u32| unsafe { v.unchecked_add(1) });
    op!(|v: u32| cfg!(unix));
    op!(|v: u32| {
        #[cfg(unix)]
        let v = v + 1;
        v
    });
    op!(|v: u32| println!("{v}"));
    op!(|v: u32| {
        static SEEN: u32 = 0;
        v + SEEN
    });
    op!(|v: u32| match v {
        LIMIT => 0,
        _ => 1,
    });
    op!(<T: Float> |v| v);
    op!(u32::abs_diff);
}
