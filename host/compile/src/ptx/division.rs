//! Makes divisions of `f32` that have one divisor share its reciprocal.
//!
//! `ptxas` expands each `div.rn.f32` by itself, to a reciprocal, a refinement, a check of the exponents and a branch. A
//! norm divides a whole row by one number, and that was a third of its instructions. Here the reciprocal is a separate
//! step, which `ptxas` computes once, and neighbouring divisions have one branch. The quotients keep every bit: they take
//! the same steps, and any whose exponents are not safe for those are divided again.

use super::{ON_SM_80, symbols};
use std::collections::HashMap;

/// More divisions than this at once would hold too many registers, and so would more lines that wait for them.
const MOST_DIVISIONS: usize = 8;
const MOST_WAITING: usize = 64;

/// The starts of instructions that depend on nothing but their registers, and change nothing else.
const PURE: [&str; 24] = [
    ".reg",
    "abs.",
    "add.rn",
    "add.s",
    "add.u",
    "and.",
    "bfe.",
    "cvt.",
    "div.",
    "ex2.",
    "fma.",
    "ld.global.nc",
    "max.",
    "min.",
    "mov.b",
    "mul.",
    "neg.",
    "or.",
    "prmt.",
    "selp.",
    "setp.",
    "shl.",
    "shr.",
    "sub.rn",
];
/// The starts of plain loads.
const LOADS: [&str; 4] = ["ld.b", "ld.f", "ld.shared.", "ld.u"];

/// The registers of one `div.rn.f32`.
#[derive(Clone, Copy)]
struct Division<'a> {
    quotient: &'a str,
    dividend: &'a str,
    divisor: &'a str,
}

impl<'a> Division<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let operands = line.trim().strip_prefix("div.rn.f32")?.strip_suffix(';')?;
        let [quotient, dividend, divisor] =
            operands.split(',').map(str::trim).collect::<Vec<_>>().try_into().ok()?;
        let is_plain = [dividend, divisor].iter().all(|&r| r.starts_with('%') && r != quotient);
        is_plain.then_some(Self { quotient, dividend, divisor })
    }
}

fn registers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !(c.is_ascii_alphanumeric() || c == '%'))
        .filter(|word| word.starts_with('%'))
}

/// Whether each of a line's instructions has one of these starts.
fn has_only(line: &str, starts: &[&str]) -> bool {
    let instructions = line.split(ON_SM_80).flat_map(|form| form.split(';'));
    let mut instructions = instructions.map(|text| text.trim_start_matches(['{', '}', ' ', '\t']));
    instructions.all(|text| text.is_empty() || starts.iter().any(|start| text.starts_with(start)))
}

/// A part of a line that has every register that the line writes.
fn results(line: &str) -> &str {
    let is_simple =
        line.matches(';').count() == 1 && (has_only(line, &PURE) || has_only(line, &LOADS));
    let first = line.find(['{', ',']).filter(|_| is_simple);
    let end =
        first.and_then(
            |first| if line[first..].starts_with('{') { line.find('}') } else { Some(first) },
        );
    &line[..end.unwrap_or(line.len())]
}

/// Whether two lines of one basic block must keep their order.
fn are_ordered(a: &str, b: &str) -> bool {
    let writes_to = |writer, other| {
        registers(results(writer)).any(|written| registers(other).any(|r| r == written))
    };
    let commute =
        has_only(a, &PURE) || has_only(b, &PURE) || has_only(a, &LOADS) && has_only(b, &LOADS);
    !commute || writes_to(a, b) || writes_to(b, a)
}

/// Whether a line is whole instructions that neither start nor end a basic block.
fn is_straight(line: &str) -> bool {
    let is_flow = |word: &str| {
        ["bra", "brx", "call", "ret", "exit", "trap"].iter().any(|op| word.starts_with(op))
    };
    let is_whole = line.matches('{').count() == line.matches('}').count();
    is_whole && !line.replace(ON_SM_80, "").contains(':') && !symbols(line).any(is_flow)
}

/// Appends the instructions for divisions that have one divisor.
///
/// A quotient is right if it is normal and its remainder is exact, which needs a dividend above `2^-102`. Both hold if it
/// is at least `least`. An overflow makes it NaN, and a divisor with no normal reciprocal makes it NaN or zero.
fn write(divisions: &[Division<'_>], text: &mut String) {
    let Some(Division { divisor, .. }) = divisions.first() else { return };
    *text += &format!(
        "\t{{ .reg .f32 inverse, minus, rest, least; .reg .pred good;\n\
         \trcp.approx.ftz.f32 inverse, {divisor}; neg.f32 minus, {divisor};\n\
         \tfma.rn.f32 rest, minus, inverse, 0f3F800000; fma.rn.f32 inverse, inverse, rest, inverse;\n\
         \tabs.f32 least, inverse; fma.rn.f32 least, least, 0f0D800000, 0f01000000; setp.eq.b32 good, 0, 0;\n"
    );
    for Division { quotient, dividend, .. } in divisions {
        *text += &format!(
            "\tmul.rn.f32 {quotient}, {dividend}, inverse; fma.rn.f32 rest, minus, {quotient}, {dividend};\n\
             \tfma.rn.f32 {quotient}, inverse, rest, {quotient};\n\
             \tabs.f32 rest, {quotient}; setp.ge.and.f32 good, rest, least, good;\n"
        );
    }
    *text += "\t@good bra DIVIDED;\n";
    for Division { quotient, dividend, .. } in divisions {
        *text += &format!("\tdiv.rn.f32 {quotient}, {dividend}, {divisor};\n");
    }
    *text += "\tDIVIDED: }\n";
}

/// Joins the lines of a module, with each division whose divisor is also another's rewritten. A division is put off, with
/// the lines that depend on it, for as long as others can join it.
pub fn share_reciprocals(lines: &[&str]) -> String {
    let mut uses = HashMap::<_, usize>::new();
    for division in lines.iter().filter_map(|line| Division::parse(line)) {
        *uses.entry(division.divisor).or_default() += 1;
    }
    let shared = |line| Division::parse(line).filter(|division| uses[division.divisor] > 1);
    let (mut text, mut divisions, mut waiting) = (String::new(), Vec::new(), Vec::<&str>::new());
    for &line in lines {
        let division = shared(line);
        let mut must_wait = waiting.iter().any(|earlier| are_ordered(earlier, line));
        if let Some(Division { divisor, .. }) = divisions.first()
            && (division.is_some_and(|new| must_wait || new.divisor != *divisor)
                || divisions.len() == MOST_DIVISIONS
                || waiting.len() == MOST_WAITING
                || !is_straight(line))
        {
            write(&divisions, &mut text);
            let others = waiting.drain(..).filter(|line| shared(line).is_none());
            text.extend(others.flat_map(|line| [line, "\n"]));
            (divisions, must_wait) = (Vec::new(), false);
        }
        if must_wait || division.is_some() {
            divisions.extend(division);
            waiting.push(line);
        } else {
            text.extend([line, "\n"]);
        }
    }
    text
}

#[test]
fn divisions_wait_for_each_other_only_while_that_changes_nothing() {
    let rewrite = |between: &[&str], second: &str| {
        share_reciprocals(&[&["div.rn.f32 %r1, %r2, %r3;"], between, &[second, "ret;"]].concat())
    };
    let branches = |between: &[&str], second| rewrite(between, second).matches("@good bra").count();
    let (store, product) = ("st.b32 [%rd1], %r1;", "mul.rn.f32 %r5, %r10, %r11;");
    let second = "div.rn.f32 %r4, %r5, %r3;";
    let text = rewrite(&[store, product], second);
    assert!(
        text.starts_with(product) && text.ends_with(&format!("DIVIDED: }}\n{store}\nret;\n")),
        "{text}"
    );
    assert_eq!(branches(&[store, product], second), 1);
    assert_eq!(branches(&[], "div.rn.f32 %r4, %r5, %r6;"), 0);
    assert_eq!(branches(&[], "div.rn.f32 %r4, %r1, %r3;"), 2);
    assert_eq!(branches(&[], "div.rn.f32 %r2, %r5, %r3;"), 2);
    assert_eq!(branches(&[store, "ld.b32 %r5, [%rd2];"], second), 2);
    let rounding = "{ .reg .b32 x; cvt.rn.bf16x2.f32 x, 0f00000000, %r1; cvt.u16.u32 %rs1, x; }";
    assert_eq!(branches(&[rounding, "ld.b32 %r5, [%rd2];"], second), 1);
    for between in
        ["mov.b32 %r3, %r9;", "mov.b64 {%r9, %r3}, %rd1;", "@%p1 bra $L__BB0_2;", "$L__BB0_2:"]
    {
        assert_eq!(branches(&[between], second), 2, "{between}");
    }
}
