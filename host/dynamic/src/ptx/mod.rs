//! Pastes programs into the PTX of templates, which the driver then compiles.

mod access;
mod arithmetic;
mod known;
mod nodes;
mod run;
mod snippets;
mod writer;

pub(crate) use access::Access;

use crate::Binary;
use crate::program::{Node, Program};
use known::Known;
use smallvec::SmallVec;
use std::collections::VecDeque;
use std::sync::Arc;
use warpiter_compile::{Ptx, share_reciprocals};
use writer::{Index, Writer, emit};

/// Where a program finds one of its sources.
#[derive(Clone, Copy, Debug, Hash)]
pub(crate) enum Origin {
    Array(Access),
    /// The mark's argument with this number, whose items have so many bytes.
    Argument(usize, usize),
}

/// All that the code in a hole follows from.
#[derive(Clone, Debug, Hash)]
pub(crate) struct Code {
    pub(crate) program: Arc<Program>,
    /// Where the program's own values start among the job's.
    pub(crate) first_value: usize,
    pub(crate) origins: SmallVec<[Origin; 4]>,
    /// The arrays that take the results. If there are none, the mark does.
    pub(crate) targets: SmallVec<[Access; 2]>,
}

impl Code {
    /// The size of the largest item that the mark gives.
    fn argument_bytes(&self) -> usize {
        let sizes = self.origins.iter().map(|origin| match origin {
            Origin::Argument(_, bytes) => *bytes,
            Origin::Array(_) => 0,
        });
        sizes.fold(self.program.argument_bytes, usize::max)
    }
}

/// The words of a mark, which is a line like `/*run 0 4 %rd7 */`.
fn mark(line: &str) -> Option<Vec<&str>> {
    let words = line.trim().strip_prefix("/*")?.strip_suffix("*/")?;
    Some(words.split_whitespace().collect())
}

fn number(word: &str) -> usize {
    word.parse().expect("a mark has numbers where the device library puts them")
}

/// Whether the code before this line may not be what runs just before the code after it.
fn ends_a_block(line: &str) -> bool {
    let mut words = line.split(|c: char| c.is_whitespace() || c == '.' || c == ';');
    line.ends_with(':')
        || line.contains("callseq")
        || line == "}"
        || words.any(|word| ["bra", "brx", "ret", "exit"].contains(&word))
}

/// Code that waits until its result is needed, so that the loads of later marks start before it.
#[derive(Default)]
struct Deferred<'a>(VecDeque<(String, Option<&'a str>)>);

impl Deferred<'_> {
    /// Writes all that must come before `line`.
    fn flush_for(&mut self, line: &str, text: &mut String) {
        let names = |register: &str| {
            line.split(|c: char| !c.is_alphanumeric() && c != '%').any(|word| word == register)
        };
        let last_named = || self.0.iter().rposition(|(_, written)| written.is_some_and(names));
        let count =
            if ends_a_block(line) { self.0.len() } else { last_named().map_or(0, |last| last + 1) };
        self.0.drain(..count).for_each(|(code, _)| *text += &code);
    }
}

/// Fills the holes of a template, whose parameter gets so many values after its own bytes.
pub(crate) fn paste(template: &Ptx, holes: &[Code], values: usize) -> warpiter::Result<Ptx> {
    let text = template.text();
    let start = text.find(".visible .entry").expect("a template has an entry point");
    let (header, rest) = text[start..].split_once("\n{\n").expect("an entry point has a body");
    let (name, size) = header
        .split_once(".b8 ")
        .and_then(|(_, own)| own.split_once(']')?.0.split_once('['))
        .expect("an entry point has a parameter");
    let mut writer = Writer::new(name, number(size));
    let mut lanes = vec![0; holes.len()];
    for words in rest.lines().filter_map(mark) {
        if let ["run", hole, count, ..] = words[..] {
            lanes[number(hole)] += number(count);
        }
    }
    let bodies = holes.iter().zip(lanes).map(|(code, lanes)| writer.body_for(&code.program, lanes));
    let bodies = bodies.collect::<warpiter::Result<Vec<_>>>()?;

    let (mut arguments, mut results) = ([Vec::new(), Vec::new()], Vec::new());
    let (mut deferred, mut known) = (Deferred::default(), Known::default());
    for line in rest.lines() {
        if !deferred.0.is_empty() && !line.contains("/*out ") {
            deferred.flush_for(line, &mut writer.text);
        }
        match mark(line).as_deref() {
            Some(&["in", argument, _, register]) => {
                let copy = known.copy_of(register, || {
                    let copy = writer.narrow();
                    emit!(writer, "mov.b32 {copy}, {register}");
                    copy
                });
                let narrow = known.unmasked(register).map(|(whole, bytes)| {
                    let unmasked = writer.narrow();
                    emit!(writer, "mov.b32 {unmasked}, {whole}");
                    (unmasked, bytes)
                });
                arguments[number(argument)].push((copy, narrow));
            }
            Some(&["run", hole, count, register, _]) => {
                let (hole, (base, offset)) = (number(hole), known.sum(register));
                let index = Index { base: writer.wide(), offset };
                emit!(writer, "mov.b64 {}, {base}", index.base);
                let used = number(count) * holes[hole].argument_bytes();
                let words = std::mem::take(&mut arguments).map(|words: Vec<_>| {
                    let word = |(copy, narrow): (_, Option<_>)| {
                        narrow.filter(|&(_, bytes)| used <= bytes).map_or(copy, |narrow| narrow.0)
                    };
                    words.into_iter().map(word).collect()
                });
                let fields = writer.load(&holes[hole], index, number(count), &words);
                let loaded = writer.text.len();
                results = writer.compute(&holes[hole], &bodies[hole], index, fields)?;
                if holes[hole].origins.iter().any(|origin| matches!(origin, Origin::Array(_))) {
                    deferred.0.push_back((writer.text.split_off(loaded), None));
                }
            }
            Some(&["out", word, register]) => {
                known.forget(register);
                // A word that is all padding stays as it is.
                let Some(result) = results.get(number(word)) else { continue };
                let copy = format!("mov.b32 {register}, {result};\n");
                if deferred.0.is_empty() {
                    writer.text += &copy
                } else {
                    deferred.0.push_back((copy, Some(register)))
                }
            }
            _ => {
                known.note(line);
                writer.text.extend([line, "\n"]);
            }
        }
    }
    if holes
        .iter()
        .any(|code| code.program.has(|node| matches!(node, Node::Binary(Binary::Divide, ..))))
    {
        writer.text = share_reciprocals(&writer.text.lines().collect::<Vec<_>>());
    }
    let header = header.replace(&format!("[{size}]"), &format!("[{}]", number(size) + 8 * values));
    Ok(Ptx::new(
        [&text[..start], &writer.items, &header, "\n{\n", &writer.declarations(), &writer.text]
            .concat(),
    ))
}
