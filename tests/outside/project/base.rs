#![no_std]

pub struct Square(pub u32);

#[cfg(feature = "area")]
impl Square {
    pub fn area(&self) -> u32 {
        self.0 * self.0
    }
}
