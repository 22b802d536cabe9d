//! What threads pass on about the segments that start among their items.

/// A count of marked items, kept only as exactly as a kernel needs.
pub trait HeadCount: Copy {
    /// The count of this many heads.
    fn of(count: u32) -> Self;
    /// The count of two ranges together.
    fn plus(self, other: Self) -> Self;
    /// The count, as far as it is known.
    fn get(self) -> usize;
}

macro_rules! head_counts {
    ($($type:ty: |$count:pat_param| $of:expr, |$a:pat_param, $b:pat_param| $plus:expr, |$this:pat_param| $get:expr;)*) => {$(
        impl HeadCount for $type {
            #[inline(always)]
            fn of($count: u32) -> Self {
                $of
            }

            #[inline(always)]
            fn plus(self, $b: Self) -> Self {
                let $a = self;
                $plus
            }

            #[inline(always)]
            fn get(self) -> usize {
                let $this = self;
                $get
            }
        }
    )*};
}
head_counts! {
    (): |_| {}, |(), ()| {}, |()| 0;
    bool: |count| count > 0, |a, b| a | b, |any| usize::from(any);
    usize: |count| count as usize, |a, b| a + b, |count| count;
}

/// A range's heads, which start segments, and the fold of its items from the last of those.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Segmented<C, T> {
    /// The heads.
    pub heads: C,
    /// The fold.
    pub open: T,
}

impl<C: HeadCount, T: Copy> Segmented<C, T> {
    /// The summary of this range and the next together.
    #[inline(always)]
    pub fn then(self, next: Self, op: impl Fn(T, T) -> T) -> Self {
        let open = if next.heads.get() > 0 { next.open } else { op(self.open, next.open) };
        Self { heads: self.heads.plus(next.heads), open }
    }
}
