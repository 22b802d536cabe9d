//! Adds checks to the PTX of a recursive kernel, so that it panics before it overflows a thread's stack.
//!
//! Every function gets two more arguments: how many more recursive calls may be nested, and the lowest address that the
//! stack may reach. A function that can reach itself checks both as it starts.

use crate::ptx::{Module, local_bytes};
use std::collections::HashSet;
use std::fmt::Write;
use warpiter_device::recursion::MOST_DEPTH;

/// The function that panics, which only a crate with a recursive kernel has.
pub(crate) const TOO_DEEP: &str = "warpiter_too_deep";
/// Starts the line that says how much stack a thread needs.
pub(crate) const STACK_MARK: &str = "// stack bytes: ";

/// The driver reserves a stack for every thread that a GPU can hold, so large frames do not get the whole depth.
const MOST_RECURSION_BYTES: usize = 32 << 10;
/// What a frame has beside its variables, at most: saved registers and some spills.
const FRAME_BYTES: usize = 1536;

/// The size that a function's frame is likely to have. ptxas saves only the registers that live across a call.
fn likely_frame(lines: &[&str]) -> usize {
    let words = lines.iter().filter_map(|line| {
        let (kind, count) = line.trim().strip_prefix(".reg .")?.split_once('<')?;
        let count: usize = count.trim_end_matches([';', '>']).parse().ok()?;
        Some(
            count
                * if kind.starts_with("pred") {
                    0
                } else if kind[1..].starts_with("64") {
                    2
                } else {
                    1
                },
        )
    });
    local_bytes(lines.iter().copied()) + 32 + 4 * (words.sum::<usize>() / 2).min(64)
}

/// Adds to the list that ends with the last `)` of `text`.
fn extend_list(text: &str, more: &str) -> String {
    let Some((list, end)) = text.rsplit_once(')') else { return text.to_owned() };
    format!("{list}{}{more}){end}", if list.trim_end().ends_with('(') { "" } else { ", " })
}

/// Has a call or a prototype pass the two arguments. LLVM writes each on one line, with its arguments in the last list.
fn pass_on(line: &str) -> String {
    let statement = line.trim_start();
    if statement.contains(".callprototype") {
        extend_list(line, ".reg .b32 _, .reg .b64 _")
    } else if statement.starts_with("call") {
        extend_list(line, "%depth, %floor")
    } else {
        line.to_owned()
    }
}

/// Rewrites one top-level item. `start` goes before its first instruction.
fn rewrite(lines: &[&str], start: &str, text: &mut String) {
    let opening = lines.iter().position(|line| *line == "{").unwrap_or(lines.len());
    let mut header = lines[..opening].join("\n");
    if lines[0].contains(".func") && !lines[0].starts_with(".extern") {
        header = extend_list(&header, ".reg .b32 %depth_in, .reg .b64 %floor_in");
    }
    let _ = writeln!(text, "{header}");
    for (index, line) in lines[opening..].iter().enumerate() {
        let _ = writeln!(text, "{}", pass_on(line));
        if index == 0 {
            let _ = writeln!(
                text,
                "\t.reg .b32 %depth; .reg .b64 %floor, %top; .reg .pred %is_deep;\n\t{start}"
            );
        }
    }
}

/// The module with the checks. `recursive` has the functions that can reach themselves.
pub(crate) fn limit(module: &Module<'_>, recursive: &HashSet<&str>) -> String {
    let bodies = || module.items().filter(|(_, lines)| lines.contains(&"{"));
    let cycle = bodies().filter(|(name, _)| name.is_some_and(|name| recursive.contains(name)));
    let frame = cycle.map(|(_, lines)| likely_frame(lines)).max().unwrap_or(0);
    let budget = (MOST_DEPTH as usize * frame).min(MOST_RECURSION_BYTES) + FRAME_BYTES;
    // The kernel's own frame is above the budget. Below it, each function may be called once more before a check.
    let margin: usize =
        bodies().map(|(_, lines)| local_bytes(lines.iter().copied())).sum::<usize>()
            + 2 * FRAME_BYTES;

    let (mut text, mut is_declared) = (String::new(), false);
    for (name, lines) in module.items() {
        if name.is_some() && !std::mem::replace(&mut is_declared, true) {
            let _ = writeln!(text, "{STACK_MARK}{}", budget + margin);
            let _ = writeln!(
                text,
                ".visible .func {TOO_DEEP}(.reg .b32 %depth_in, .reg .b64 %floor_in) .noreturn;"
            );
        }
        let start = if lines[0].contains(".entry") {
            format!(
                "mov.b32 %depth, {MOST_DEPTH}; stacksave.u64 %top; sub.s64 %floor, %top, {budget};"
            )
        } else if name.is_some_and(|name| recursive.contains(name)) {
            format!(
                "sub.s32 %depth, %depth_in, 1; mov.b64 %floor, %floor_in; stacksave.u64 %top; setp.lt.s32 %is_deep, %depth, 0; \
                 setp.lt.or.s64 %is_deep, %top, %floor, %is_deep; @%is_deep call {TOO_DEEP}, (%depth, %floor);"
            )
        } else {
            "mov.b32 %depth, %depth_in; mov.b64 %floor, %floor_in;".to_owned()
        };
        rewrite(lines, &start, &mut text);
    }
    text
}
