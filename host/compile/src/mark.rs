//! Which library and which compiler a program was built with. Each program says so in its bytes.

use std::path::PathBuf;
use std::sync::OnceLock;
use xxhash_rust::xxh3::xxh3_128;

const HEAD: &str = "\0warpiter build\n";
const PARTS: [&str; 3] = [
    HEAD,
    warpiter_device::SOURCES_HASH,
    concat!(
        env!("WARPITER_RECIPE_HASH"),
        "\n",
        env!("WARPITER_BUILT_VERSION"),
        "\n",
        env!("WARPITER_BUILT_SYSROOT"),
        "\0"
    ),
];

static MARK: [u8; PARTS[0].len() + PARTS[1].len() + PARTS[2].len()] = {
    let mut mark = [0; _];
    let (head, rest) = mark.split_at_mut(PARTS[0].len());
    let (sources, rest) = rest.split_at_mut(PARTS[1].len());
    head.copy_from_slice(PARTS[0].as_bytes());
    sources.copy_from_slice(PARTS[1].as_bytes());
    rest.copy_from_slice(PARTS[2].as_bytes());
    mark
};

static CURRENT: OnceLock<Build> = OnceLock::new();

/// What kernels are made for. Another compiler could lay a type out differently, so kernels are keyed by both.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Build {
    /// A hash of the device library and of the way that it is compiled.
    pub library: String,
    /// What `rustc --version` said.
    pub compiler: String,
    /// Where that compiler was.
    pub sysroot: PathBuf,
}

impl Build {
    /// Finds the mark in the bytes of a program.
    pub fn find(bytes: &[u8]) -> Option<Self> {
        memchr::memmem::find_iter(bytes, HEAD).find_map(|at| {
            let rest = &bytes[at + HEAD.len()..];
            let mut lines = str::from_utf8(&rest[..memchr::memchr(0, rest)?]).ok()?.splitn(3, '\n');
            let library = lines.next().filter(|hash| {
                hash.len() == 64 && hash.bytes().all(|digit| digit.is_ascii_hexdigit())
            })?;
            Some(Self {
                library: library.into(),
                compiler: lines.next()?.into(),
                sysroot: lines.next()?.into(),
            })
        })
    }

    /// The mark of this program.
    pub fn own() -> Self {
        // The optimiser must leave the mark whole.
        Self::find(std::hint::black_box(&MARK)).unwrap_or_default()
    }

    /// Makes this process build kernels for a program with another compiler. It must come before any other call. The
    /// error says why it cannot.
    pub fn adopt(self) -> Result<(), &'static str> {
        if self.library != Self::own().library {
            return Err("it was built with another version of warpiter");
        }
        let current = CURRENT.get_or_init(|| self.clone());
        if current.compiler == self.compiler {
            Ok(())
        } else {
            Err("it was built with another compiler than the other programs")
        }
    }

    pub(crate) fn current() -> &'static Self {
        CURRENT.get_or_init(Self::own)
    }

    /// Changes whenever anything but a kernel's own source could change its PTX.
    pub(crate) fn hash(&self) -> u128 {
        xxh3_128([&*self.library, &self.compiler].concat().as_bytes())
    }
}

#[test]
fn a_program_has_its_mark_and_each_part_changes_the_hash() {
    let own = Build::own();
    assert_eq!(
        Build::find(&std::fs::read(std::env::current_exe().unwrap()).unwrap()),
        Some(own.clone())
    );
    assert!(own.compiler.starts_with("rustc ") && own.sysroot.is_dir());
    let (library, compiler) = (
        Build { library: "0".repeat(64), ..own.clone() },
        Build { compiler: "rustc 9".into(), ..own.clone() },
    );
    assert!(library.hash() != own.hash() && compiler.hash() != own.hash());
    assert!(library.adopt().is_err() && own.adopt().is_ok() && compiler.adopt().is_err());
}
