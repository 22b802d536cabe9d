//! The `python` suite: the same copies from Python, beside Rust's and PyTorch's, and the time of other calls.

use super::plain::Times;
use super::{Choice, Suite};
use crate::harness::{Result, row};
use crate::python::Python;
use crate::typed;

const OURS: &str = "warpiter";
const LIBRARIES: [&str; 3] = ["torch", "cupy", "view"];
const CALLS: [&str; 7] =
    ["copy", "permuted-copy", "reduce", "scan", "built-in-op", "python-op", "sort"];
const LARGE: [&str; 8] = [
    "add-f32",
    "add-u8",
    "scale-f32",
    "less-f32",
    "add-transposed",
    "max-f32",
    "sum-i32-to-i64",
    "scan-i32",
];

/// The jobs that have a function for their op.
const JOBS: [&str; 5] = ["transform", "sum", "byte-scan", "select", "merge-sort"];
const OTHERS: [&str; 9] = [
    "more/softmax",
    "more/by-index",
    "more/group",
    "more/expand",
    "more/join",
    "map/bias-gelu",
    "map/normalise",
    "map/add-transposed",
    "cpu/sum",
];

/// Takes ours out of a script's answer.
fn take_ours(times: &mut Vec<(String, f64)>) -> Option<f64> {
    Some(times.remove(times.iter().position(|(name, _)| name == OURS)?).1)
}

pub fn run(choice: &Choice) -> Result<()> {
    let mut suite = Suite::start(choice, vec![OURS.into(), "torch".into()])?;
    for case in &choice.cases()? {
        // PyTorch has no negative strides.
        if [&case.from, &case.to].iter().any(|side| side.strides().iter().any(|&stride| stride < 0))
        {
            continue;
        }
        let Times { ours: rust, memcpy, mut peers } = suite.time_plain(case)?;
        let ours = take_ours(&mut peers).ok_or("Python did not time the copy")?;
        peers.push(("rust".into(), rust));
        suite.report("python", case, Times { ours, memcpy, peers });
    }
    suite.summarise();
    if choice.is_only_plain() {
        return Ok(());
    }
    let calls =
        LIBRARIES.iter().flat_map(|library| CALLS.map(|call| format!("call/{library}/{call}")));
    let large = LARGE.map(|name| format!("large/{name}"));
    ask_all(
        &suite,
        include_str!("../../peers/calls.py"),
        calls.chain(["import".into()]).chain(large),
    )?;
    let jobs = ["first", "later", "warm", "op"]
        .iter()
        .flat_map(|kind| JOBS.map(|job| format!("{kind}/{job}")));
    ask_all(&suite, include_str!("../../peers/fusion.py"), jobs.chain(OTHERS.map(String::from)))
}

fn ask_all(suite: &Suite, script: &str, cases: impl Iterator<Item = String>) -> Result<()> {
    let mut python = Python::start(script, &["serve".into()])?;
    for case in cases.filter(|case| suite.bench.wants(case)) {
        let mut times = python.ask(&case)?;
        let ours = take_ours(&mut times).ok_or("Python did not time the call")?;
        times.extend(typed::time(&suite.bench, &case)?.map(|time| ("rust".into(), time)));
        if times.is_empty() {
            row("python", &case, 0, ours, None, None);
        }
        times
            .iter()
            .for_each(|(peer, time)| row("python", &case, 0, ours, Some((peer, *time)), None));
    }
    Ok(())
}
