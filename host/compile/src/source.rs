//! Spells a description out as a Rust module, and maps that module's lines back to the user's.

use crate::crates::Crate;
use crate::error::{CompileError, Location, Result};
use crate::tree::{MOST_DEPTH, MOST_PARTS, Tree};
use std::collections::HashMap;
use std::fmt::Write;
use xxhash_rust::xxh3::Xxh3;

/// The macros start each line of the user's code with `/*+00003*/`: its distance from the op's line.
const LINE_MARK_LEN: usize = 10;
/// The macros put each line of a panic's message after this, just before the line that starts with the panic.
const MESSAGE_MARK: &str = "// says: ";
/// A template that repeats its argument doubles it at each level.
const MOST_NAME_BYTES: usize = 16 << 20;

/// The generated source of one kernel.
#[derive(Debug)]
pub struct Source {
    pub(crate) text: String,
    /// The flags of its last unit, which is where the host's compiler instantiates the job too.
    pub(crate) flags: u128,
    /// The size of the parameter, less its table.
    pub(crate) parameter_bytes: usize,
    pub(crate) crates: Vec<Crate>,
    key: u128,
    units: Vec<Unit>,
}

/// Where a unit is in the generated text, and where it came from. Neither is part of the key, so
/// moving an op in its file does not recompile it.
#[derive(Debug)]
struct Unit {
    lines: std::ops::Range<usize>,
    origin: Location,
    flags: u128,
}

#[derive(Default)]
struct Writer<'a> {
    text: String,
    flags: u128,
    units: Vec<Unit>,
    crates: Vec<Crate>,
    names: HashMap<&'a Tree, String>,
}

/// Declares `__d{index}`. Only `use` also carries a tuple struct's constructor and names a module.
fn alias(index: usize, target: &str) -> String {
    if target.contains("::") && target.chars().all(|c| c.is_alphanumeric() || "_:#".contains(c)) {
        format!("pub use {target} as __d{index};")
    } else {
        format!("pub type __d{index} = {target};")
    }
}

fn substitute(template: &str, arguments: &[String], this: &str) -> Result<String> {
    let mut out = String::new();
    let mut rest = template;
    while let Some((before, after)) = rest.split_once('$') {
        out += before;
        if let Some(after) = after.strip_prefix(['$', 'T']) {
            out += if rest[before.len()..].starts_with("$$") { "$" } else { this };
            rest = after;
            continue;
        }
        let number = after.strip_prefix("alias").unwrap_or(after);
        rest = number.trim_start_matches(|c: char| c.is_ascii_digit());
        let index: usize =
            number[..number.len() - rest.len()].parse().map_err(|_| CompileError::Malformed)?;
        let argument = arguments.get(index).ok_or(CompileError::Malformed)?;
        out += &if number.len() < after.len() { alias(index, argument) } else { argument.clone() };
        if out.len() > MOST_NAME_BYTES {
            return Err(CompileError::TooComplex);
        }
    }
    Ok(out + rest)
}

impl<'a> Writer<'a> {
    /// Writes whatever `tree` needs, once, and returns the source that names it.
    fn name(&mut self, tree: &'a Tree) -> Result<String> {
        let items = match tree {
            Tree::Text(text) => return Ok(text.to_string()),
            Tree::Number(value) => return Ok(value.to_string()),
            Tree::List(items) => items,
        };
        if let Some(name) = self.names.get(tree) {
            return Ok(name.clone());
        }
        use Tree::{Number, Text};
        let name = match &items[..] {
            [Text(head), Text(template), Text(checks), arguments @ ..] if &**head == "type" => {
                let arguments = self.names_of(arguments)?;
                let name = substitute(template, &arguments, "")?;
                if !checks.is_empty() {
                    self.check_layout(&substitute(checks, &arguments, &name)?);
                }
                name
            }
            [Text(head), Text(text), Text(file), Number(line), Number(flags), arguments @ ..]
                if &**head == "unit" =>
            {
                let text = substitute(text, &self.names_of(arguments)?, "")?;
                let (index, first) = (self.units.len(), self.text.lines().count() + 1);
                let _ = writeln!(
                    self.text,
                    "pub mod __u{index} {{ use super::__kernel; use crate::warpiter;\n{text}\n}}"
                );
                let lines = first..self.text.lines().count() + 1;
                self.units.push(Unit {
                    lines,
                    origin: Location::new(file, *line as u32, 1),
                    flags: *flags,
                });
                self.flags = *flags;
                format!("__kernel::__u{index}")
            }
            [Text(head), ..] if &**head == "crate" => {
                format!("::{}", self.crates.push_mut(Crate::new(tree)?).alias)
            }
            _ => return Err(CompileError::Malformed),
        };
        self.names.insert(tree, name.clone());
        Ok(name)
    }

    fn names_of(&mut self, trees: &'a [Tree]) -> Result<Vec<String>> {
        trees.iter().map(|tree| self.name(tree)).collect()
    }

    fn check_layout(&mut self, condition: &str) {
        let message = "a type's layout differs between the host and the GPU";
        let _ = writeln!(self.text, "const _: () = ::core::assert!({condition}, {message:?});");
    }
}

/// The start of its entry point's name, and its last op.
impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "warpiter_{:08x}", self.key >> 96)?;
        self.origin().map_or(Ok(()), |at| write!(f, " ({at})"))
    }
}

impl Source {
    /// Generates the source for a kernel's description.
    pub fn new(tree: &Tree) -> Result<Self> {
        if !tree.fits(MOST_DEPTH, &mut { MOST_PARTS }) {
            return Err(CompileError::TooComplex);
        }
        let Tree::List(items) = tree else { return Err(CompileError::Malformed) };
        let [_, kernel, Tree::Number(size), Tree::Number(words)] = &items[..] else {
            return Err(CompileError::Malformed);
        };
        let mut writer = Writer::default();
        let kernel = writer.name(kernel)?;
        let _ = writeln!(
            writer.text,
            "pub type Parameter = ::warpiter_device::kernel::Parameter<{kernel}, {words}>;"
        );
        writer.check_layout(&format!("size_of::<Parameter>() == {size}"));

        let Writer { text, flags, units, crates, .. } = writer;
        let mut hasher = Xxh3::new();
        hasher.update(&crate::mark::Build::current().hash().to_le_bytes());
        units.iter().for_each(|unit| hasher.update(&unit.flags.to_le_bytes()));
        hasher.update(text.as_bytes());
        Ok(Self {
            text,
            flags,
            parameter_bytes: size.saturating_sub(words.saturating_mul(8)) as usize,
            key: hasher.digest128(),
            units,
            crates,
        })
    }

    /// Identifies the kernel, the device library and the way they are compiled.
    pub fn key(&self) -> u128 {
        self.key
    }

    /// The text of its module.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The source's text as several crates, each with its flags, since rustc sets checks for a whole crate.
    /// Each has a run of units with equal flags, and imports the earlier ones from
    /// [`part_name`](Self::part_name). The last has the kernel too. Lines keep their numbers.
    pub(crate) fn parts(&self) -> Vec<(u128, String)> {
        let runs: Vec<_> = self.units.chunk_by(|a, b| a.flags == b.flags).collect();
        let (mut parts, mut imports, mut done) = (Vec::new(), String::new(), 0);
        for number in 0..runs.len().max(1) {
            let own = runs.get(number).copied().unwrap_or_default();
            let is_in =
                |units: &[Unit], line: usize| units.iter().any(|unit| unit.lines.contains(&line));
            let is_last = number + 1 >= runs.len();
            let is_kept =
                |line| if is_last { !is_in(&self.units[..done], line) } else { is_in(own, line) };
            let lines = self
                .text
                .lines()
                .zip(1..)
                .map(|(text, line)| if is_kept(line) { text } else { "" });
            parts.push((
                own.first().map_or(0, |unit| unit.flags),
                lines.collect::<Vec<_>>().join("\n") + "\n" + &imports,
            ));
            for unit in done..done + own.len() {
                let _ =
                    writeln!(imports, "pub use ::{}::kernel::__u{unit};", self.part_name(number));
            }
            done += own.len();
        }
        parts
    }

    pub(crate) fn part_name(&self, number: usize) -> String {
        format!("part{number}_{}", self.entry())
    }

    /// The name of the entry point.
    pub fn entry(&self) -> String {
        format!("warpiter_{:032x}", self.key)
    }

    /// The name that the compiler knows this source by.
    pub(crate) fn file_name(&self) -> String {
        self.entry() + ".rs"
    }

    /// Where the kernel's last op or other unit of user code is. Units follow what they use.
    pub fn origin(&self) -> Option<Location> {
        self.units.last().map(|unit| unit.origin.clone())
    }

    /// The literal message of the panic at this place in the generated file, if it has one.
    pub fn message(&self, file: &str, line: u32, column: u32) -> Option<String> {
        let lines: Vec<_> = self.text.lines().take(line as usize).collect();
        let (own, before) = lines.split_last().filter(|_| file.ends_with(&self.file_name()))?;
        // The macro is the first code on its line. Its operands can panic too, but they come later.
        let mark = if own.starts_with("/*") { LINE_MARK_LEN } else { 0 };
        let code = own.get(mark..)?.trim_start();
        let mut message: Vec<_> =
            before.iter().rev().map_while(|line| line.strip_prefix(MESSAGE_MARK)).collect();
        message.reverse();
        (!message.is_empty() && column as usize == own.len() - code.len() + 1)
            .then(|| message.join("\n"))
    }

    /// The place in the user's code that became this place in the generated file, if any did.
    pub fn locate(&self, file: &str, line: u32, column: u32) -> Option<Location> {
        let unit = self.units.iter().find(|unit| unit.lines.contains(&(line as usize)));
        let origin = &unit.filter(|_| file.ends_with(&self.file_name()))?.origin;
        let mark = self.text.lines().nth(line as usize - 1)?.get(..LINE_MARK_LEN);
        let distance =
            mark.and_then(|mark| mark.strip_prefix("/*")?.strip_suffix("*/")?.parse().ok());
        Some(distance.map_or(origin.clone(), |distance| {
            let column = column.saturating_sub(LINE_MARK_LEN as u32);
            Location::new(&origin.file, origin.line.saturating_add_signed(distance), column)
        }))
    }
}
