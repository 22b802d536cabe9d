//! Bundles: files of compiled kernels that ship with a program.
//!
//! All numbers are little-endian `u64`s, and a 128-bit hash is two of them.
//!
//! | Part | Fields |
//! |---|---|
//! | Header | `warpiter bundle\n`, hash of the library and the compiler, entry count, index checksum |
//! | Index, for each entry | key, kind (0 for PTX, else a cubin's compute capability), offset, length, checksum |
//! | Code | the entries' bytes, each deflated, which offsets count from |

use crate::mark::Build;
use crate::paths::{self, BUNDLE_FILE};
use crate::ptx::Ptx;
use crate::source::Source;
use miniz_oxide::deflate::compress_to_vec;
use miniz_oxide::inflate::decompress_to_vec_with_limit;
use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{Cursor, Read, Seek, SeekFrom};
use std::sync::{LazyLock, Mutex, PoisonError};
use xxhash_rust::xxh3::xxh3_64;

pub(crate) const PTX: u32 = 0;

const MAGIC: &[u8; 16] = b"warpiter bundle\n";
const HEADER_BYTES: u64 = 48;
const ENTRY_BYTES: u64 = 48;
const LEVEL: u8 = 6;
const MOST_CODE_BYTES: usize = 256 << 20;
const DAMAGED: &str = "is damaged";

/// Collects kernels into a bundle.
#[derive(Debug, Default)]
pub struct BundleWriter {
    entries: BTreeMap<(u128, u32), Vec<u8>>,
}

impl BundleWriter {
    /// Adds a kernel's PTX.
    pub fn add_ptx(&mut self, source: &Source, ptx: &Ptx) {
        self.entries.insert((source.key(), PTX), ptx.text().into());
    }

    /// Adds a kernel's machine code for one compute capability (90 for 9.0).
    pub fn add_cubin(&mut self, source: &Source, capability: u32, cubin: Vec<u8>) {
        self.entries.insert((source.key(), capability), cubin);
    }

    /// The bundle.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (mut index, mut code) = (Vec::new(), Vec::<u8>::new());
        for (&(key, kind), bytes) in &self.entries {
            let bytes = &compress_to_vec(bytes, LEVEL);
            index.extend(key.to_le_bytes());
            let fields = [kind.into(), code.len() as u64, bytes.len() as u64, xxh3_64(bytes)];
            index.extend(fields.into_iter().flat_map(u64::to_le_bytes));
            code.extend(bytes);
        }
        let (count, checksum) = (self.entries.len() as u64, xxh3_64(&index));
        [
            MAGIC,
            &Build::current().hash().to_le_bytes()[..],
            &count.to_le_bytes(),
            &checksum.to_le_bytes(),
            &index,
            &code,
        ]
        .concat()
    }
}

trait Storage: Read + Seek + Send {}
impl<T: Read + Seek + Send> Storage for T {}

/// An open bundle. Only its index is held in memory.
struct Bundle {
    storage: Box<dyn Storage>,
    code_start: u64,
    index: HashMap<(u128, u64), [u64; 3]>,
}

fn read_at(storage: &mut dyn Storage, offset: u64, len: u64) -> Result<Vec<u8>, &'static str> {
    let mut bytes = Vec::new();
    let read = storage
        .seek(SeekFrom::Start(offset))
        .and_then(|_| storage.take(len).read_to_end(&mut bytes));
    if read.is_ok_and(|read| read as u64 == len) { Ok(bytes) } else { Err(DAMAGED) }
}

/// The header and the index entries are both six words.
fn words(record: &[u8]) -> [u64; 6] {
    std::array::from_fn(|i| u64::from_le_bytes(record.as_chunks().0[i]))
}

fn join(low: u64, high: u64) -> u128 {
    u128::from(high) << 64 | u128::from(low)
}

impl Bundle {
    fn open(mut storage: Box<dyn Storage>) -> Result<Self, &'static str> {
        let header = read_at(&mut storage, 0, HEADER_BYTES)?;
        let [_, _, low, high, count, checksum] = words(&header);
        if !header.starts_with(MAGIC) {
            return Err("is not a bundle");
        }
        if join(low, high) != Build::current().hash() {
            return Err("is stale: it was made for another version of warpiter or of rustc");
        }
        let index = read_at(&mut storage, HEADER_BYTES, count.saturating_mul(ENTRY_BYTES))?;
        if xxh3_64(&index) != checksum {
            return Err(DAMAGED);
        }
        let entries = index.chunks_exact(ENTRY_BYTES as usize).map(words);
        let entries = entries.map(|[low, high, kind, place @ ..]| ((join(low, high), kind), place));
        Ok(Self {
            storage,
            code_start: HEADER_BYTES + index.len() as u64,
            index: entries.collect(),
        })
    }

    fn get(&mut self, key: u128, kind: u32) -> Result<Vec<u8>, &'static str> {
        let missing = "does not have this kernel: it was made for another program or build";
        let &[offset, len, checksum] = self.index.get(&(key, kind.into())).ok_or(missing)?;
        let bytes = read_at(&mut self.storage, self.code_start.saturating_add(offset), len)?;
        let is_whole = xxh3_64(&bytes) == checksum;
        is_whole
            .then(|| decompress_to_vec_with_limit(&bytes, MOST_CODE_BYTES).ok())
            .flatten()
            .ok_or(DAMAGED)
    }
}

/// Each bundle's name, and the bundle or what is wrong with it.
type Known = Vec<(String, Result<Bundle, &'static str>)>;

static BUNDLES: LazyLock<Mutex<Known>> = LazyLock::new(|| {
    let named = paths::path_from_env("WARPITER_BUNDLE");
    let beside = std::env::current_exe().ok().map(|exe| exe.with_file_name(BUNDLE_FILE));
    let paths =
        named.iter().flat_map(std::env::split_paths).chain(beside.filter(|path| path.exists()));
    let open = |path: std::path::PathBuf| {
        let file = File::open(&path).map_err(|_| "cannot be opened");
        (
            format!("The bundle {}", path.display()),
            file.and_then(|file| Bundle::open(Box::new(file))),
        )
    };
    Mutex::new(paths.map(open).collect())
});

/// Makes the kernels of an embedded bundle available. The error says what is wrong with it.
pub fn add_embedded(bytes: &'static [u8]) -> Result<(), &'static str> {
    static ADDED: Mutex<Vec<&'static [u8]>> = Mutex::new(Vec::new());
    let mut added = ADDED.lock().unwrap_or_else(PoisonError::into_inner);
    if added.iter().any(|&old| std::ptr::eq(old, bytes)) {
        return Ok(());
    }
    let bundle = Bundle::open(Box::new(Cursor::new(bytes)))?;
    added.push(bytes);
    BUNDLES
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .push(("An embedded bundle".into(), Ok(bundle)));
    Ok(())
}

/// Looks in every bundle, and notes why each one that was of no use was not.
pub(crate) fn find(key: u128, kind: u32, unusable: &mut Vec<String>) -> Option<Vec<u8>> {
    let mut bundles = BUNDLES.lock().unwrap_or_else(PoisonError::into_inner);
    bundles.iter_mut().find_map(|(name, bundle)| {
        let found =
            bundle.as_mut().map_err(|fault| *fault).and_then(|bundle| bundle.get(key, kind));
        found.map_err(|fault| unusable.push(format!("{name} {fault}"))).ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn word() -> impl Strategy<Value = u64> {
        prop_oneof![0..3u64, 0..90u64, (0..90u64).prop_map(|below| u64::MAX - below), any::<u64>()]
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4000, rng_seed: proptest::test_runner::RngSeed::Fixed(9), failure_persistence: None, ..ProptestConfig::default() })]

        /// The checksums are right, so that the reader goes on to what they cover.
        #[test]
        fn any_index_and_any_code_give_code_or_a_fault(
            places in prop::collection::vec([word(), word()], 0..4),
            extra in prop_oneof![Just(0), word()],
            mut code in prop::collection::vec(any::<u8>(), 0..60),
            is_deflated: bool,
        ) {
            let plain = code.clone();
            if is_deflated {
                code = compress_to_vec(&plain, LEVEL);
            }
            let places = [&places[..], &[[0, code.len() as u64]]].concat();
            let covered = |[offset, len]: [u64; 2]| code.get(offset as usize..).and_then(|rest| rest.get(..len as usize));
            let entries = (0..).zip(&places).flat_map(|(key, &place)| [key, 0, 0, place[0], place[1], covered(place).map_or(0, xxh3_64)]);
            let index: Vec<u8> = entries.flat_map(u64::to_le_bytes).collect();
            let counts = [(places.len() as u64).wrapping_add(extra), xxh3_64(&index)].map(u64::to_le_bytes).concat();
            let bytes = [MAGIC, &Build::current().hash().to_le_bytes()[..], &counts, &index, &code].concat();
            let opened = Bundle::open(Box::new(Cursor::new(bytes)));
            prop_assert_eq!(opened.is_ok(), extra == 0);
            if let Ok(mut bundle) = opened {
                for (key, &place) in (0..).zip(&places) {
                    prop_assert!(bundle.get(key, PTX).is_err() || covered(place).is_some());
                }
                prop_assert!(!is_deflated || bundle.get(places.len() as u128 - 1, PTX) == Ok(plain));
            }
        }
    }

    #[test]
    fn every_cut_and_every_changed_byte_is_noticed() {
        let read = |bytes: Vec<u8>| Bundle::open(Box::new(Cursor::new(bytes)))?.get(5, PTX);
        let whole = BundleWriter { entries: [((5, PTX), b"code".to_vec())].into() }.to_bytes();
        assert_eq!(read(whole.clone()).unwrap(), b"code");
        for at in 0..whole.len() {
            assert_eq!(read(whole[..at].to_vec()), Err(DAMAGED));
            let mut changed = whole.clone();
            changed[at] ^= 0x80;
            assert_eq!(read(changed).unwrap_err().contains("stale"), (16..32).contains(&at));
        }
    }
}
