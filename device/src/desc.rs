//! Descriptions: constants that spell out, as Rust source, the type of a kernel.
//!
//! A description is a tree of texts, numbers and lists. Each node is a plain record that names its
//! children by hash, so a byte scan of a built program recovers every tree without following a
//! pointer, and a text that many kernels share is stored once.
//!
//! A list starts with a text that says what it is:
//!
//! | List | Meaning |
//! |---|---|
//! | `type`, template, checks, arguments.. | A type. `checks` asserts its layout and calls it `$T`. |
//! | `unit`, text, file, line, flags, arguments.. | A module of the user's code. |
//! | `crate`, kind, package, version, name, edition, root, script, features, flags, origin, variables, dependencies | A `no_std` crate, or one that its build needs. The origin is its files, or its folder and address. |
//! | `kernel`, type, size, words | An entry point, the size of its parameter, and the words of table in that. |
//!
//! In a template or a unit, `$3` stands for argument 3, `$alias3` declares `__d3` as another name
//! for it, and `$$` is a dollar sign.

#[cfg(not(target_arch = "nvptx64"))]
pub use on_host::*;

/// Inside a kernel nothing needs a description.
#[cfg(target_arch = "nvptx64")]
pub trait Describe {}
#[cfg(target_arch = "nvptx64")]
impl<T: ?Sized> Describe for T {}

#[cfg(not(target_arch = "nvptx64"))]
mod on_host {
    /// Starts each node in a built program.
    pub const NODE_MARK: [u8; 16] = *b"\x01warpiter:node\x01\x02";
    /// Starts each text in a built program. A zero byte ends it.
    pub const TEXT_MARK: &str = "\x01warpiter:text\x01";

    /// Unit flag: integer overflow panics.
    pub const OVERFLOW_CHECKS: u128 = 1;
    /// Unit flag: `debug_assert!` is on.
    pub const DEBUG_ASSERTIONS: u128 = 2;

    /// A type that generated source can name.
    ///
    /// # Safety
    /// The description must name a type with the same layout and behaviour as `Self`.
    pub unsafe trait Describe {
        /// The description.
        const DESC: &'static Desc;
    }

    /// What a node holds.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[repr(u8)]
    pub enum Kind {
        /// The empty list.
        End = 1,
        /// A text, whose hash is the first field.
        Text,
        /// A number, in the first field.
        Number,
        /// The first element of a list and the rest, whose hashes are the two fields.
        Pair,
    }

    /// One node of a description.
    #[derive(Debug)]
    #[repr(C)]
    pub struct Desc {
        mark: [u8; 16],
        /// Identifies the whole tree under this node.
        pub id: u128,
        /// See [`Kind`].
        pub fields: [u128; 2],
        /// What the fields mean.
        pub kind: Kind,
        /// Whether the tree names a cell, through which an op can write memory.
        pub has_cells: bool,
        /// A pair's two nodes.
        pub children: Option<[&'static Desc; 2]>,
        marked_text: &'static str,
    }

    const fn mix(state: u128, word: u128) -> u128 {
        let x = (state ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
        x ^ (x >> 67)
    }

    /// The hash by which a node names its text.
    pub const fn hash_text(mut text: &[u8]) -> u128 {
        let mut state = mix(1, text.len() as u128);
        while let Some((word, rest)) = text.split_first_chunk() {
            state = mix(mix(state, u128::from_le_bytes(*word)), 0);
            text = rest;
        }
        let mut last = [0; 16];
        last.split_at_mut(text.len()).0.copy_from_slice(text);
        mix(state, u128::from_le_bytes(last))
    }

    /// The identity of a node with this kind and these fields.
    pub const fn hash_node(kind: u8, fields: [u128; 2]) -> u128 {
        let first = mix(mix(mix(2, kind as u128), fields[0]), 0);
        mix(mix(first, fields[1]), 0)
    }

    const fn unmarked(marked: &str) -> &str {
        let rest = marked.split_at(TEXT_MARK.len()).1;
        rest.split_at(rest.len() - 1).0
    }

    impl Desc {
        /// The empty list.
        pub const END: &'static Self = &Self::node(Kind::End, [0, 0]);

        const fn node(kind: Kind, fields: [u128; 2]) -> Self {
            let id = hash_node(kind as u8, fields);
            Self {
                mark: NODE_MARK,
                id,
                fields,
                kind,
                has_cells: false,
                children: None,
                marked_text: "",
            }
        }

        /// A text between its marks. Use [`text!`](crate::text).
        pub const fn marked(marked_text: &'static str) -> Self {
            let hash = hash_text(unmarked(marked_text).as_bytes());
            Self { marked_text, ..Self::node(Kind::Text, [hash, 0]) }
        }

        /// A number.
        pub const fn number(value: u128) -> Self {
            Self::node(Kind::Number, [value, 0])
        }

        /// A list's first element and the rest of it. Use [`list!`](crate::list).
        pub const fn pair(first: &'static Self, rest: &'static Self) -> Self {
            Self {
                has_cells: first.has_cells | rest.has_cells,
                children: Some([first, rest]),
                ..Self::node(Kind::Pair, [first.id, rest.id])
            }
        }

        /// The same node, for a type that is a cell.
        pub(crate) const fn cell(&self) -> Self {
            Self { has_cells: true, ..*self }
        }

        /// The text of a [`Kind::Text`] node.
        pub fn text(&self) -> Option<&'static str> {
            (self.kind == Kind::Text).then(|| unmarked(self.marked_text))
        }
    }

    /// Heads a type's list.
    pub const TYPE: &Desc = crate::text!("type");
    /// Heads a unit's list.
    pub const UNIT: &Desc = crate::text!("unit");
    /// Heads a crate's list.
    pub const CRATE: &Desc = crate::text!("crate");
    /// Heads a kernel's list.
    pub const KERNEL: &Desc = crate::text!("kernel");
}

/// A text node, from anything that `concat!` takes.
#[macro_export]
macro_rules! text {
    ($($part:expr),*) => {{
        const TEXT: &$crate::desc::Desc =
            &$crate::desc::Desc::marked(::core::concat!("\x01warpiter:text\x01", $($part,)* "\0"));
        TEXT
    }};
}

/// A number node.
#[macro_export]
macro_rules! number {
    ($value:expr) => {
        &$crate::desc::Desc::number($value as ::core::primitive::u128)
    };
}

/// A list of nodes.
#[macro_export]
macro_rules! list {
    () => { $crate::desc::Desc::END };
    ($first:expr $(, $rest:expr)* $(,)?) => {
        &$crate::desc::Desc::pair($first, $crate::list!($($rest),*))
    };
}

/// The description of a type whose layout follows from its arguments.
#[macro_export]
macro_rules! named {
    ($template:expr $(, $argument:expr)* $(,)?) => {
        $crate::list!($crate::desc::TYPE, $crate::text!($template), $crate::text!("") $(, $argument)*)
    };
}

/// Describes a `repr(C)` type of this crate by its path and its generic arguments.
macro_rules! describe {
    (cell $module:ident::$name:ident<T>) => {
        #[cfg(not(target_arch = "nvptx64"))]
        // SAFETY: the template names this very type, which is a transparent wrapper.
        unsafe impl<T: $crate::desc::Describe> $crate::desc::Describe for $name<T> {
            const DESC: &'static $crate::desc::Desc =
                &$crate::named!(concat!("::warpiter_device::", stringify!($module), "::", stringify!($name), "<$0>"), T::DESC).cell();
        }
    };
    ($module:ident::$inner:ident::$name:ident $($rest:tt)*) => { describe!(@[$module $inner] $name $($rest)*); };
    ($module:ident::$name:ident $($rest:tt)*) => { describe!(@[$module] $name $($rest)*); };
    (@[$($module:ident)*] $name:ident $(<$($param:ident $(: $bound:path)?),* $(; const $value:ident: $kind:ty)?>)? $(as $arguments:literal)?) => {
        #[cfg(not(target_arch = "nvptx64"))]
        // SAFETY: the template names this very type, and `repr(C)` fixes its layout.
        unsafe impl$(<$($param: $crate::desc::Describe $(+ $bound)?,)* $(const $value: $kind)?>)?
            $crate::desc::Describe for $name$(<$($param,)* $($value)?>)?
        {
            const DESC: &'static $crate::desc::Desc = $crate::named!(
                concat!("::warpiter_device::", $(stringify!($module), "::",)* stringify!($name) $(, $arguments)?)
                $($(, $param::DESC)* $(, $crate::number!($value))?)?
            );
        }
    };
}
