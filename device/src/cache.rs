//! Cache policies for loads from device memory. The CPU back end ignores them.

/// A PTX cache operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operator {
    /// `ld.global.ca`
    Ca,
    /// `ld.global.cg`
    Cg,
    /// `ld.global.cs`
    Cs,
    /// `ld.global.cv`
    Cv,
    /// `ld.global.nc`
    Nc,
}

/// How a load uses the GPU's caches.
pub trait CacheModifier: crate::desc::Describe + Copy + Send + Sync + 'static {
    /// The operator on each load.
    const OPERATOR: Operator;
}

macro_rules! modifiers {
    ($($(#[$doc:meta])* $name:ident = $operator:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name;
        impl CacheModifier for $name {
            const OPERATOR: Operator = Operator::$operator;
        }
        describe!(cache::$name);
    )*};
}
modifiers! {
    /// Cache at all levels (`ld.global.ca`).
    All = Ca;
    /// Cache in L2 and not in L1 (`ld.global.cg`).
    Global = Cg;
    /// The data is read once, so evict it first (`ld.global.cs`).
    Streaming = Cs;
    /// Fetch again on every read (`ld.global.cv`).
    Volatile = Cv;
    /// Use the read-only data path (`ld.global.nc`), as plain buffers do.
    NonCoherent = Nc;
}
