//! Shapes.

/// A width and a height.
#[derive(Clone, Copy, Debug)]
pub struct Rectangle(pub u32, pub u32);

impl Rectangle {
    /// The way round it, in small units.
    pub fn perimeter(self) -> u32 {
        in_parts!(2 * (self.0 + self.1))
    }
}

/// The longer side over the shorter. It panics if that is 0.
pub fn aspect(width: u32, height: u32) -> u32 {
    width.max(height) / width.min(height)
}
