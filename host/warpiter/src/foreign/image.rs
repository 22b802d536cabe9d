//! The driver is given no length for a module, and goes by its headers. So those are checked against the bytes.

const ELF: &[u8] = b"\x7fELF";
const FATBIN: &[u8] = &0xba55_ed50u32.to_le_bytes();
/// What a host program has in front of its fatbin. It holds an address.
const FATBIN_WRAPPER: &[u8] = &0x4662_43b1u32.to_le_bytes();
/// The type of an ELF section that has no bytes in the file.
const NO_BITS: usize = 8;
/// The flag of one with variables, which need have no bytes either, and has a type of NVIDIA's.
const IS_WRITTEN: usize = 1;

/// The little-endian number of so many bytes at this offset.
fn number(image: &[u8], at: usize, bytes: usize) -> Option<usize> {
    Some(
        image
            .get(at..)?
            .get(..bytes)?
            .iter()
            .rfold(0, |number, &byte| number << 8 | usize::from(byte)),
    )
}

fn has(image: &[u8], start: usize, len: usize) -> Option<()> {
    (start.checked_add(len)? <= image.len()).then_some(())
}

fn whole_elf(image: &[u8]) -> Option<()> {
    let table = |start, size, count| {
        Some((number(image, start, 8)?, number(image, size, 2)?, number(image, count, 2)?))
    };
    let (segments, (sections, size, count)) = (table(0x20, 0x36, 0x38)?, table(0x28, 0x3a, 0x3c)?);
    has(image, segments.0, segments.1 * segments.2)?;
    has(image, sections, size * count)?;
    (0..count).try_for_each(|index| {
        let field = |at, bytes| number(image, sections + index * size + at, bytes);
        let has_bytes = field(4, 4)? != NO_BITS && field(8, 8)? & IS_WRITTEN == 0;
        if has_bytes { has(image, field(0x18, 8)?, field(0x20, 8)?) } else { Some(()) }
    })
}

/// The error says what is wrong.
pub(super) fn check(image: &[u8]) -> Result<(), &'static str> {
    match image.get(..4) {
        Some(ELF) => whole_elf(image).ok_or("the cubin has been cut short"),
        Some(FATBIN) => (|| has(image, number(image, 6, 2)?, number(image, 8, 8)?))()
            .ok_or("the fatbin has been cut short"),
        Some(FATBIN_WRAPPER) => Err("these bytes point to a fatbin, and are not one"),
        _ if image.iter().all(|&byte| byte == 0) => Err("it is empty"),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::{FATBIN, check};

    #[test]
    fn every_truncation_is_found() {
        let fatbin = [FATBIN, &[1, 0, 16, 0], &40u64.to_le_bytes(), &[7; 40]].concat();
        // Any ELF file will do, and the linker ends this one with its table of sections.
        let elf = cfg!(target_os = "linux")
            .then(|| std::fs::read(std::env::current_exe().unwrap()).unwrap());
        for image in [fatbin].into_iter().chain(elf) {
            assert_eq!(check(&image), Ok(()));
            for len in (4..56).chain([image.len() / 2, image.len() - 1]) {
                assert!(check(&image[..len]).unwrap_err().contains("cut short"), "{len}");
            }
        }
        assert_eq!(check(b""), Err("it is empty"));
    }
}
