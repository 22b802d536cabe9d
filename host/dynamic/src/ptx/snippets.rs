//! The operators that rustc has compiled, from the functions that the CPU runs.

use super::writer::{Number, Register, Writer, emit};
use super::{mark, number};
use crate::lock;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use warpiter::Result;
use warpiter_compile::Source;
use warpiter_device::desc::Desc;
use warpiter_device::dynamic::{FAIL_SNIPPET, Scalar};

/// A snippet of more lines than this is called, and not pasted.
const MOST_PASTED_LINES: usize = 96;

/// Stands for the entry point's parameter, which a failure reads.
const PARAMETER: &str = "$parameter";

struct Snippet {
    /// The functions and tables that it uses, under names that no other snippet has.
    items: String,
    /// The entry point's body, less what reads its parameter.
    lines: Vec<String>,
}

fn is_in_a_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_$".contains(c)
}

impl Snippet {
    fn parse(text: &str, id: u128) -> Self {
        let is_header = |line: &&str| {
            [".version", ".target", ".address_size"].iter().any(|word| line.starts_with(word))
        };
        let declared = text
            .lines()
            .filter(|line| line.starts_with('.') && !is_header(line) && !line.contains(".entry"));
        let name_in = |line| {
            let words = str::split(line, |c: char| !is_in_a_name(c) && c != '.');
            { words }.find(|word| {
                word.starts_with(|c: char| c.is_alphabetic() || "_$".contains(c))
                    && *word != "func_retval0"
            })
        };
        let names: Vec<_> = declared.filter_map(name_in).collect();
        let renamed = |line: &str| {
            let pieces = line.split_inclusive(|c| !is_in_a_name(c));
            let rename = |piece: &str| {
                let is_declared = names.contains(&piece.trim_end_matches(|c| !is_in_a_name(c)));
                if is_declared { format!("s{id:x}{piece}") } else { piece.to_owned() }
            };
            pieces.map(rename).collect::<String>()
        };
        let (mut snippet, mut lines) = (
            Self { items: String::new(), lines: Vec::new() },
            text.lines().filter(|line| !is_header(line)),
        );
        while let Some(line) = lines.next() {
            if line.contains(".entry ") {
                let body = lines
                    .by_ref()
                    .skip_while(|&line| line != "{")
                    .skip(1)
                    .take_while(|&line| line != "}");
                let entry = line
                    .split(|c| !is_in_a_name(c))
                    .rfind(|word| !word.is_empty())
                    .unwrap_or_default();
                let own = format!("{entry}_param_0");
                let has_code =
                    |line: &&str| !line.trim().is_empty() && !line.trim().starts_with("//");
                let kept = body
                    .filter(has_code)
                    .filter(|line| !line.contains(&own) || line.contains("// raises"));
                snippet.lines = kept.map(|line| renamed(line).replace(&own, PARAMETER)).collect();
            } else {
                snippet.items += &(renamed(line) + "\n");
            }
        }
        snippet
    }

    fn get(desc: &'static Desc) -> Result<Arc<Self>> {
        static PARSED: Mutex<BTreeMap<u128, Arc<Snippet>>> = Mutex::new(BTreeMap::new());
        if let Some(known) = lock(&PARSED).get(&desc.id) {
            return Ok(known.clone());
        }
        let ptx = warpiter_compile::find(&Source::new(&desc.into())?)?;
        Ok(lock(&PARSED)
            .entry(desc.id)
            .or_insert_with(|| Self::parse(ptx.text(), desc.id).into())
            .clone())
    }

    /// The lines before the return, if they have no label and no comment that would swallow later ones.
    fn straight_lines(&self) -> Option<&[String]> {
        let (last, lines) = self.lines.split_last()?;
        let is_plain = |line: &String| !line.contains("//") && !line.contains(':');
        (last.trim() == "ret;" && lines.iter().all(is_plain)).then_some(lines)
    }

    /// The body as a block, which takes these words and gives those. `unique` sets its labels apart.
    fn block(
        &self,
        operands: &[impl ToString],
        results: &[impl ToString],
        unique: usize,
    ) -> String {
        let line = |line: &String| match mark(line).as_deref() {
            Some(&["out", word, to]) => {
                format!("mov.b32 {to}, {};\n", operands[number(word)].to_string())
            }
            Some(&["in", _, word, from]) => {
                format!("mov.b32 {}, {from};\n", results[number(word)].to_string())
            }
            _ if line.trim() == "ret;" => format!("bra $S{unique}_end;\n"),
            _ => line.replace("$L__", &format!("$S{unique}_")) + "\n",
        };
        // A block on one line does not part the divisions before it from those after.
        if let Some(lines) = self.straight_lines() {
            let text: String = lines.iter().map(line).collect();
            return format!("{{ {} }}\n", text.split_whitespace().collect::<Vec<_>>().join(" "));
        }
        format!("{{\n{}$S{unique}_end:\n}}\n", self.lines.iter().map(line).collect::<String>())
    }
}

impl Writer {
    /// Fails the job, unless the first of a fault and its two details is 0. Only the entry point can.
    pub(super) fn fail_unless_zero(&mut self, failure: [Register; 3]) -> Result<()> {
        let (snippet, is_well, unique) =
            (Snippet::get(FAIL_SNIPPET)?, self.predicate(), self.unique());
        if self.snippets.insert(FAIL_SNIPPET.id) {
            self.items += &snippet.items;
        }
        emit!(self, "setp.eq.u64 {is_well}, {}, 0", failure[0]);
        emit!(self, "@{is_well} bra $well{unique}");
        let words =
            self.assemble(&[0, 1, 2].map(|k| (8 * k, Number::new(failure[k], Scalar::U64, true))));
        self.text += &snippet.block(&words, &words, unique).replace(PARAMETER, &self.parameter.0);
        self.text += &format!("$well{unique}:\n");
        Ok(())
    }

    /// Applies a snippet to two numbers of its type. One with one operand ignores the second.
    pub(super) fn snippet(
        &mut self,
        desc: &'static Desc,
        [a, b]: [Number; 2],
        result: Scalar,
    ) -> Result<Number> {
        let (snippet, name) = (Snippet::get(desc)?, format!("s{:x}", desc.id));
        let operands = self.assemble(&[(0, a), (a.scalar.bytes(), b)]);
        let results: Vec<_> = (0..result.bytes().div_ceil(4)).map(|_| self.narrow()).collect();
        let is_called = snippet.lines.len() > MOST_PASTED_LINES;
        if self.snippets.insert(desc.id) {
            self.items += &snippet.items;
            if is_called {
                let names = |stem: &str, count: usize| {
                    (0..count).map(|k| format!("%{stem}{k}")).collect::<Vec<_>>()
                };
                let (taken, given) =
                    (names("taken", operands.len()), names("given", results.len()));
                let stores = given
                    .iter()
                    .enumerate()
                    .map(|(k, word)| format!("st.param.b32 [result+{}], {word};\n", 4 * k));
                self.items += &format!(
                    ".func (.param .align 8 .b8 result[8]) {name}(.reg .b32 {})\n{{\n.reg .b32 %given<2>;\n{}{}ret;\n}}\n",
                    taken.join(", .reg .b32 "),
                    snippet.block(&taken, &given, 0),
                    stores.collect::<String>()
                );
            }
        }
        if is_called {
            let list: Vec<_> = operands.iter().map(ToString::to_string).collect();
            emit!(
                self,
                "{{\n.param .align 8 .b8 returned[8];\ncall (returned), {name}, ({})",
                list.join(", ")
            );
            results
                .iter()
                .enumerate()
                .for_each(|(k, word)| emit!(self, "ld.param.b32 {word}, [returned+{}]", 4 * k));
            self.text += "}\n";
        } else {
            let unique = self.unique();
            self.text += &snippet.block(&operands, &results, unique);
        }
        Ok(self.extract(&results, 0, result))
    }
}
