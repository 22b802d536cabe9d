//! Cache policies for loads from and stores to device memory. The CPU back end ignores them.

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

/// A PTX cache operator for stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StoreOperator {
    /// `st.global`, which is `st.global.wb`
    Wb,
    /// `st.global.cg`
    Cg,
    /// `st.global.cs`
    Cs,
    /// `st.global.wt`
    Wt,
}

/// How a store uses the GPU's caches.
pub trait StoreModifier: crate::desc::Describe + Copy + Send + Sync + 'static {
    /// The operator on each store.
    const OPERATOR: StoreOperator;
}

/// Write back from the caches when they need the room (`st.global.wb`), as plain buffers do.
#[derive(Clone, Copy, Debug)]
pub struct WriteBack;
describe!(cache::WriteBack);

/// Write through L2 to system memory (`st.global.wt`).
#[derive(Clone, Copy, Debug)]
pub struct WriteThrough;
describe!(cache::WriteThrough);

macro_rules! store_modifiers {
    ($($name:ident = $operator:ident;)*) => {$(
        impl StoreModifier for $name {
            const OPERATOR: StoreOperator = StoreOperator::$operator;
        }
    )*};
}
store_modifiers! {
    WriteBack = Wb;
    Global = Cg;
    Streaming = Cs;
    WriteThrough = Wt;

}
