//! Finds descriptions in the bytes of a built program, and writes them in the same form.

use crate::tree::{MOST_DEPTH, MOST_PARTS, Tree};
use memchr::memmem::find_iter;
use std::collections::{BTreeMap, HashMap};

use std::sync::Arc;
use warpiter_device::desc::{KERNEL, Kind, NODE_MARK, TEXT_MARK, hash_node, hash_text};

const END: u8 = Kind::End as u8;
const TEXT: u8 = Kind::Text as u8;
const NUMBER: u8 = Kind::Number as u8;
const PAIR: u8 = Kind::Pair as u8;

struct Found {
    texts: HashMap<u128, Arc<str>>,
    nodes: BTreeMap<u128, (u8, [u128; 2])>,
}

/// Reads the node that follows a mark. Stray marks fail the hash.
fn read_node(bytes: &[u8]) -> Option<(u128, (u8, [u128; 2]))> {
    let (words, _) = bytes.get(..48)?.as_chunks();
    let [id, first, second] = [0, 1, 2].map(|i| u128::from_le_bytes(words[i]));
    let kind = *bytes.get(48)?;
    (hash_node(kind, [first, second]) == id).then_some((id, (kind, [first, second])))
}

impl Found {
    /// What is past the limits is cut off, so that [`Source`](crate::Source) refuses the rest.
    fn tree(&self, mut id: u128, depth: usize, parts: &mut usize) -> Option<Tree> {
        let mut items = Vec::new();
        *parts += 1;
        while depth <= MOST_DEPTH && *parts <= MOST_PARTS {
            match *self.nodes.get(&id)? {
                (TEXT, [hash, _]) => return Some(Tree::Text(self.texts.get(&hash)?.clone())),
                (NUMBER, [value, _]) => return Some(Tree::Number(value)),
                (END, _) => break,
                (PAIR, [first, rest]) => {
                    items.push(self.tree(first, depth + 1, parts)?);
                    id = rest;
                }
                _ => return None,
            }
        }
        Some(Tree::List(items.into()))
    }
}

/// The description of every kernel in a program or a library.
pub fn scan(bytes: &[u8]) -> Vec<Tree> {
    let text_after = |mark: usize| {
        let rest = &bytes[mark + TEXT_MARK.len()..];
        let text = str::from_utf8(&rest[..memchr::memchr(0, rest)?]).ok()?;
        Some((hash_text(text.as_bytes()), text.into()))
    };
    let found = Found {
        texts: find_iter(bytes, TEXT_MARK).filter_map(text_after).collect(),
        nodes: find_iter(bytes, &NODE_MARK)
            .filter_map(|mark| read_node(&bytes[mark + NODE_MARK.len()..]))
            .collect(),
    };
    let roots =
        found.nodes.iter().filter(|(_, (kind, fields))| *kind == PAIR && fields[0] == KERNEL.id);
    roots.filter_map(|(&id, _)| found.tree(id, 1, &mut 0)).collect()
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{CompileError, Source};
    use proptest::prelude::*;
    use warpiter_device::iter::{Contiguous, ContiguousOut};
    use warpiter_device::kernel::{Entry, Rows};

    fn kernel(inner: Tree) -> Tree {
        Tree::List([KERNEL.into(), inner, Tree::Number(48), Tree::Number(0)].into())
    }

    /// Trees that nearly follow the grammar.
    fn trees() -> impl Strategy<Value = Tree> {
        let text = "(\\$|\\$T|\\$alias|[0-2]|9{25}|::|é|\\.\\./|\n){0,4}"
            .prop_map(|text| Tree::Text(text.into()));
        let number = prop_oneof![0..9u128, any::<u128>()].prop_map(Tree::Number);
        prop_oneof![text.clone(), number.clone()].prop_recursive(4, 40, 4, move |inner| {
            let parts = (
                0..3usize,
                [text.clone(), text.clone(), text.clone(), text.clone()],
                number.clone(),
                prop::collection::vec(inner, 0..4),
            );
            parts.prop_map(|(kind, texts, number, rest)| {
                let twice = [&texts[..], &texts[..]].concat();
                let (head, texts, numbers) =
                    [("type", &texts[..2], 0), ("unit", &texts[..2], 2), ("crate", &twice[..], 1)]
                        [kind];
                Tree::List(
                    [&[Tree::Text(head.into())], texts, &vec![number; numbers], &rest]
                        .concat()
                        .into(),
                )
            })
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1500, rng_seed: proptest::test_runner::RngSeed::Fixed(9), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_tree_is_found_whole_or_not_at_all(inner in trees(), damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4)) {
            let (tree, mut bytes) = (kernel(inner), Vec::new());
            write_tree(&tree, &mut bytes);
            prop_assert_eq!(scan(&bytes), std::slice::from_ref(&tree));
            if let Ok(source) = Source::new(&tree) {
                (0..9).for_each(|line| _ = (source.locate(&source.file_name(), line, line), source.message(&source.file_name(), line, line)));
            }
            damage.into_iter().for_each(|(at, bits)| *at.get_mut(&mut bytes) ^= bits);
            prop_assert!(scan(&bytes).iter().all(|found| *found == tree));
        }
    }

    #[test]
    fn what_is_past_the_limits_is_refused_quickly() {
        for (levels, template, arguments, fits) in [
            (120, "[$0]", 1, true),
            (100_000, "[$0]", 1, false),
            (100, "", 2, false),
            (100, "$0$0", 1, false),
        ] {
            let mut bytes = Vec::new();
            let [head, name, none, end, root] = [
                Tree::Text("type".into()),
                Tree::Text(template.into()),
                Tree::Text("".into()),
                Tree::List([].into()),
                KERNEL.into(),
            ]
            .map(|tree| write_tree(&tree, &mut bytes));
            let number = write_tree(&Tree::Number(8), &mut bytes);
            let mut list = |items: &[u128]| {
                items.iter().rfold(end, |rest, &first| write_node(PAIR, [first, rest], &mut bytes))
            };
            let inner = (0..levels)
                .fold(number, |inner, _| list(&[head, name, none, inner, inner][..3 + arguments]));
            list(&[root, inner, number, number]);
            let made = Source::new(&scan(&bytes)[0]);
            assert!(
                if fits { made.is_ok() } else { matches!(made, Err(CompileError::TooComplex)) },
                "{levels} of {template}"
            );
        }
    }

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
