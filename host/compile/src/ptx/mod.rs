//! Cuts one kernel, with just what it uses, out of the PTX that rustc wrote for many.

mod division;
mod recursion;

pub use division::share_reciprocals;

pub(crate) use recursion::TOO_DEEP;

use recursion::STACK_MARK;
use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

/// Ends the lines that only a kernel that can panic needs.
const IF_FALLIBLE: &str = "// if-fallible";
/// Splits a line into instructions for any GPU, and a shorter form of them that needs compute capability 8.0.
const ON_SM_80: &str = "// on sm_80:";
/// Starts a comment in a kernel's body that has directives for its header.
const HEADER: &str = "/* header:";
/// Appears in the panic handler.
const PANICS: &str = "// panics";
/// Appears where a kernel reports bad data.
const RAISES: &str = "// raises";

/// Appear in a user's kernel, and in what only those can call.
const OWN_KERNEL: &str = "/* own kernel */";
const OWN_KERNELS_ONLY: &str = "/* own kernels only */";

/// The one function that the driver provides.
const PRINT: &str = "vprintf";

/// Stands for the entry point's parameter, whose name the library cannot know.
const PARAMETER: &str = "warpiter_parameter";

/// A PTX module with one entry point.
#[derive(Clone, Debug)]
pub struct Ptx {
    text: String,
}

impl Ptx {
    /// The module with this text, which is that of another with code pasted in.
    pub fn new(text: String) -> Self {
        Self { text }
    }

    /// The module's text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The text to give a GPU of this compute capability, with the newer instructions that it has.
    pub fn text_for(&self, capability: u32) -> Cow<'_, str> {
        if capability < 80 || !self.text.contains(ON_SM_80) {
            return Cow::Borrowed(&self.text);
        }
        let newer = |line| match line {
            _ if str::starts_with(line, ".target ") => ".target sm_80",
            _ => line.split_once(ON_SM_80).map_or(line, |forms| forms.1),
        };
        self.text.lines().flat_map(|line| [newer(line), "\n"]).collect()
    }

    /// Whether any path through the kernel reaches the panic handler.
    pub fn can_panic(&self) -> bool {
        self.text.contains(PANICS)
    }

    /// Whether the kernel can panic, or find bad data.
    pub fn can_fail(&self) -> bool {
        self.can_panic() || self.text.contains(RAISES)
    }

    /// Whether an op in one of the library's kernels acts as if it had the block to itself.
    pub(crate) fn misuses_threads(&self) -> bool {
        self.text.contains(OWN_KERNELS_ONLY) && !self.text.contains(OWN_KERNEL)
    }

    /// Whether a function names the entry point's parameter, which only the entry point can.
    pub(crate) fn reads_parameter_elsewhere(&self) -> bool {
        let Some(entry) =
            self.text.lines().find(|line| line.contains(".entry ")).and_then(declared_name)
        else {
            return false;
        };
        let (parameter, module) = (format!("{entry}_param_0"), Module::parse(&self.text));
        let mut others = module.items.iter().filter(|(name, _)| *name != Some(entry));
        others.any(|(_, lines)| lines.iter().any(|line| line.contains(&parameter)))
    }

    /// The size of the largest stack frame.
    pub(crate) fn local_bytes(&self) -> usize {
        local_bytes(self.text.lines())
    }

    /// The stack that each thread needs, if the kernel is recursive. The driver works out that of any other.
    pub fn stack_bytes(&self) -> Option<usize> {
        self.text.lines().find_map(|line| line.strip_prefix(STACK_MARK)?.parse().ok())
    }

    /// A function that the module calls but does not define.
    pub(crate) fn unresolved(&self) -> Option<&str> {
        let declared = self.text.lines().filter(|line| line.starts_with(".extern .func"));
        declared.filter_map(declared_name).find(|&name| name != PRINT)
    }
}

/// The size of the largest variable on the stack that these lines declare.
pub(crate) fn local_bytes<'a>(lines: impl Iterator<Item = &'a str>) -> usize {
    let frames = lines.filter(|line| line.trim_start().starts_with(".local"));
    frames.filter_map(|line| line.split(['[', ']']).nth(1)?.parse().ok()).max().unwrap_or(0)
}

fn symbols(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !(c.is_ascii_alphanumeric() || "_$.%".contains(c)))
        .filter(|word| word.starts_with(|c: char| c.is_ascii_alphabetic() || "_$".contains(c)))
}

/// The name that a top-level line declares.
fn declared_name(line: &str) -> Option<&str> {
    symbols(line).find(|&word| word != "func_retval0")
}

/// The top-level items of a PTX file. Each starts with a directive in the first column.
pub(crate) struct Module<'a> {
    items: Vec<(Option<&'a str>, Vec<&'a str>)>,
    by_name: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Module<'a> {
    pub(crate) fn parse(ptx: &'a str) -> Self {
        let mut module = Self { items: Vec::new(), by_name: HashMap::new() };
        for line in ptx
            .lines()
            .filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with("//"))
        {
            if line.starts_with('.') && !line.starts_with(".noreturn") {
                let is_header = [".version", ".target", ".address_size"]
                    .iter()
                    .any(|word| line.starts_with(word));
                let name = declared_name(line).filter(|_| !is_header);
                module
                    .by_name
                    .entry(name.unwrap_or_default())
                    .or_default()
                    .push(module.items.len());
                module.items.push((name, Vec::new()));
            }
            if let Some((_, lines)) = module.items.last_mut() {
                lines.push(line);
            }
        }
        module
    }

    /// Each item's name, if it has one, and its lines.
    pub(crate) fn items(&self) -> impl Iterator<Item = (Option<&'a str>, &[&'a str])> {
        self.items.iter().map(|(name, lines)| (*name, &lines[..]))
    }

    fn lines_of(&self, name: &str) -> impl Iterator<Item = &'a str> {
        self.by_name.get(name).into_iter().flatten().flat_map(|&item| &self.items[item].1).copied()
    }

    /// The items that these lines name.
    fn named_in(&self, lines: impl Iterator<Item = &'a str>) -> impl Iterator<Item = &'a str> {
        lines.flat_map(symbols).filter(|word| self.by_name.contains_key(word))
    }

    /// The functions among `used` that can reach themselves. A call through a pointer can reach any whose address is taken.
    fn recursive(&self, used: &HashSet<&'a str>) -> HashSet<&'a str> {
        let is_call = |line: &&str| line.trim_start().starts_with("call");
        let is_function =
            |name: &&str| self.lines_of(name).next().is_some_and(|line| line.contains(".func"));
        let others = |name: &'a str| {
            let rest = self.lines_of(name).filter(|line| !is_call(line) && !line.contains(".func"));
            self.named_in(rest).filter(is_function)
        };
        let callees = |name: &'a str| {
            let is_indirect = self.lines_of(name).any(|line| line.contains(".callprototype"));
            let taken = used.iter().filter(move |_| is_indirect).flat_map(|name| others(name));
            self.named_in(self.lines_of(name).filter(is_call)).chain(taken).collect::<Vec<_>>()
        };
        let graph: HashMap<_, _> =
            used.iter().copied().filter(is_function).map(|name| (name, callees(name))).collect();
        let next = |name: &str| graph.get(name).cloned().unwrap_or_default();
        graph.keys().copied().filter(|name| reach(next(name), next).contains(name)).collect()
    }

    pub(crate) fn extract(&self, entry: &str) -> Ptx {
        let next = |name: &str| self.named_in(self.lines_of(name)).collect();
        let entries = self.by_name.keys().copied().filter(|name| *name == entry);
        let mut used = reach(entries.collect(), next);
        let recursive = self.recursive(&used);
        if !recursive.is_empty() && self.by_name.contains_key(TOO_DEEP) {
            used.extend(reach(vec![TOO_DEEP], next));
        }
        let items =
            self.items.iter().filter(|(name, _)| name.is_none_or(|name| used.contains(name)));
        let mut lines: Vec<&str> = items.flat_map(|(_, lines)| lines.iter().copied()).collect();
        if !lines.iter().any(|line| line.contains(PANICS)) {
            lines.retain(|line| !line.ends_with(IF_FALLIBLE));
        }
        move_to_header(&mut lines);
        let text = share_reciprocals(&lines).replace(PARAMETER, &format!("{entry}_param_0"));
        Ptx::new(if recursive.is_empty() {
            text
        } else {
            recursion::limit(&Module::parse(&text), &recursive)
        })
    }
}

/// Puts the directives that the entry point's body asks for before that body.
fn move_to_header(lines: &mut Vec<&str>) -> Option<()> {
    let directives = lines.iter().find_map(|line| line.split_once(HEADER)?.1.strip_suffix("*/"))?;
    let entry = lines.iter().position(|line| line.contains(".entry "))?;
    let body = entry + lines[entry..].iter().position(|&line| line == "{")?;
    lines.insert(body, directives);
    Some(())
}

/// Returns the names in `pending`, and all that `next` leads to from them.
fn reach<'a>(mut pending: Vec<&'a str>, next: impl Fn(&str) -> Vec<&'a str>) -> HashSet<&'a str> {
    let mut found = HashSet::new();
    while let Some(name) = pending.pop() {
        if found.insert(name) {
            pending.extend(next(name));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::{Module, Ptx};

    #[test]
    fn newer_instructions_go_only_to_newer_gpus() {
        let ptx = Ptx::new(".target sm_70\nold; // on sm_80: new;\nboth;\n".into());
        assert_eq!(ptx.text_for(75), ptx.text());
        assert_eq!(ptx.text_for(90), ".target sm_80\n new;\nboth;\n");
    }

    const TWO_KERNELS: &str = "\
.version 7.7
.extern .func  (.param .b32 func_retval0) missing
()
;
.func handler()
{
\tmov.b64 %rd1, file_$_0; // panics
}
.global .align 1 .b8 file_$_0[1] = {107};
.visible .entry a(
)
{
\tbarrier.sync 0; // if-fallible
\tcall.uni handler, ();
}
.visible .entry b(
)
{
\tbarrier.sync 0; // if-fallible
\tcall.uni missing, ();
}
";

    #[test]
    fn each_kernel_keeps_only_what_it_reaches() {
        let module = Module::parse(TWO_KERNELS);
        let (a, b) = (module.extract("a"), module.extract("b"));
        assert!(a.can_panic() && a.unresolved().is_none());
        assert!(
            a.text().starts_with(".version")
                && a.text().contains("= {107}")
                && a.text().contains("barrier")
        );
        assert!(!b.can_panic() && !b.text().contains("barrier") && !b.text().contains("handler"));
        assert_eq!(b.unresolved(), Some("missing"));
    }
}
