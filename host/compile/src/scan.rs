//! Finds descriptions in the bytes of a built program, and writes them in the same form.

use crate::Tree;
use memchr::memmem::find_iter;
use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use warpiter_device::desc::{KERNEL, Kind, NODE_MARK, TEXT_MARK, hash_node, hash_text};

const END: u8 = Kind::End as u8;
const TEXT: u8 = Kind::Text as u8;
const NUMBER: u8 = Kind::Number as u8;
const PAIR: u8 = Kind::Pair as u8;

struct Found<'a> {
    texts: HashMap<u128, &'a str>,
    nodes: BTreeMap<u128, (u8, [u128; 2])>,
}

/// Reads the node that follows a mark. Stray marks fail the hash.
fn read_node(bytes: &[u8]) -> Option<(u128, (u8, [u128; 2]))> {
    let (words, _) = bytes.get(..48)?.as_chunks();
    let [id, first, second] = [0, 1, 2].map(|i| u128::from_le_bytes(words[i]));
    let kind = *bytes.get(48)?;
    (hash_node(kind, [first, second]) == id).then_some((id, (kind, [first, second])))
}

impl Found<'_> {
    fn tree(&self, mut id: u128) -> Option<Tree> {
        let mut items = Vec::new();
        loop {
            match *self.nodes.get(&id)? {
                (TEXT, [hash, _]) => return Some(Tree::Text((*self.texts.get(&hash)?).into())),
                (NUMBER, [value, _]) => return Some(Tree::Number(value)),
                (END, _) => return Some(Tree::List(items.into())),
                (PAIR, [first, rest]) => {
                    items.push(self.tree(first)?);
                    id = rest;
                }
                _ => return None,
            }
        }
    }
}

/// The description of every kernel in a program, a library or a `WARPITER_RECORD` file.
pub fn scan(bytes: &[u8]) -> Vec<Tree> {
    let text_after = |mark: usize| {
        let rest = &bytes[mark + TEXT_MARK.len()..];
        let text = str::from_utf8(&rest[..memchr::memchr(0, rest)?]).ok()?;
        Some((hash_text(text.as_bytes()), text))
    };
    let found = Found {
        texts: find_iter(bytes, TEXT_MARK).filter_map(text_after).collect(),
        nodes: find_iter(bytes, &NODE_MARK)
            .filter_map(|mark| read_node(&bytes[mark + NODE_MARK.len()..]))
            .collect(),
    };
    let roots =
        found.nodes.iter().filter(|(_, (kind, fields))| *kind == PAIR && fields[0] == KERNEL.id);
    roots.filter_map(|(&id, _)| found.tree(id)).collect()
}

fn write_node(kind: u8, fields: [u128; 2], out: &mut Vec<u8>) -> u128 {
    let id = hash_node(kind, fields);
    out.extend(NODE_MARK);
    out.extend([id, fields[0], fields[1]].iter().flat_map(|word| word.to_le_bytes()));
    out.push(kind);
    id
}

fn write_tree(tree: &Tree, out: &mut Vec<u8>) -> u128 {
    match tree {
        Tree::Text(text) => {
            out.extend([TEXT_MARK, text, "\0"].iter().flat_map(|part| part.bytes()));
            write_node(TEXT, [hash_text(text.as_bytes()), 0], out)
        }
        Tree::Number(value) => write_node(NUMBER, [*value, 0], out),
        Tree::List(items) => {
            let end = write_node(END, [0, 0], out);
            items
                .iter()
                .rfold(end, |rest, item| write_node(PAIR, [write_tree(item, out), rest], out))
        }
    }
}

/// The hash by which descriptions name it.
pub(crate) fn identity(tree: &Tree) -> u128 {
    write_tree(tree, &mut Vec::new())
}

/// Appends `tree` to the file that `WARPITER_RECORD` names, if it is set.
pub fn record(tree: &Tree) -> crate::Result<()> {
    let Some(path) = crate::cache::path_from_env("WARPITER_RECORD") else { return Ok(()) };
    let mut bytes = Vec::new();
    write_tree(tree, &mut bytes);
    let file = std::fs::File::options().create(true).append(true).open(&path);
    file.and_then(|mut file| file.write_all(&bytes)).map_err(crate::error::at(&path))
}

#[cfg(test)]
mod tests {
    use super::*;
    use warpiter_device::iter::{Contiguous, ContiguousOut};
    use warpiter_device::kernel::{Entry, Rows};

    #[test]
    fn a_program_and_a_record_give_the_same_tree() {
        let tree = Tree::from(Entry::<Rows<Contiguous<u32>, ContiguousOut<u32>>>::DESC);
        let program = std::fs::read(std::env::current_exe().unwrap()).unwrap();
        assert!(scan(&program).contains(&tree));

        let mut bytes = Vec::new();
        write_tree(&tree, &mut bytes);
        assert_eq!(scan(&bytes), [tree]);
        for len in 0..bytes.len() {
            assert_eq!(scan(&bytes[..len]), [], "cut at {len}");
        }
    }
}
