//! `check-ptx`: every kernel of the tests and examples compiles, assembles and does not spill.

use crate::cargo;
use anyhow::{Result, ensure};
use cargo_warpiter::{bundle, ptxas};
use std::num::NonZeroUsize;

pub(crate) const CAPABILITY: u32 = 90;

/// The others that the PTX must assemble for.
const OTHERS: [u32; 6] = [75, 80, 86, 89, 100, 120];
/// Unless all are asked for, each of those gets one kernel in so many.
const SAMPLE: usize = 24;
/// A kernel that limits its registers, so that more blocks are resident, can spill this much.
const TRADED_BYTES: usize = 256;

/// A fold of arrays of more bytes than this can need more registers than a thread has.
const LARGEST_IN_REGISTERS: usize = 128;

/// Whether a kernel has items too large for registers, and has used all of those. Its source asserts the size of each array.
fn is_out_of_registers(source: &str, report: &str) -> bool {
    let mut sizes = source
        .split("]>() == ")
        .skip(1)
        .filter_map(|rest| rest.split(',').next()?.parse::<usize>().ok());
    report.contains("Used 255 registers") && sizes.any(|bytes| bytes > LARGEST_IN_REGISTERS)
}

pub(crate) fn run(is_thorough: bool, one_in: NonZeroUsize) -> Result<()> {
    let find = |targets| bundle::find(&cargo::build(&["--workspace", targets])?);
    let mut sources = find("--examples")?;
    let known: Vec<_> = sources.iter().map(|source| source.key()).collect();
    let others = find(cargo::SUITE)?.into_iter().filter(|source| !known.contains(&source.key()));
    sources.extend(others);
    let kernels = bundle::compile(sources.into_iter().step_by(one_in.get()).collect())?;
    ensure!(!kernels.is_empty(), "the scan found no kernels");
    let Some(ptxas) = ptxas::find("ptxas") else {
        println!(
            "{} kernels compile; none was assembled, as there is no ptxas (`cargo xtask setup --ptxas`)",
            kernels.len()
        );
        return Ok(());
    };
    let mut spills = Vec::new();
    for ((source, ptx), assembled) in
        kernels.iter().zip(ptxas::assemble_all(&ptxas, &kernels, CAPABILITY)?)
    {
        // A recursive function must save its registers, and ptxas counts that as a spill.
        if ptx.stack_bytes().is_some() || is_out_of_registers(source.text(), &assembled.report) {
            continue;
        }
        let allowed = if ptx.text().contains(".minnctapersm") { TRADED_BYTES } else { 0 };
        let spilled = |line: &str| {
            line.split_once(" bytes spill stores")?.0.rsplit(' ').next()?.parse::<usize>().ok()
        };
        let lines = assembled
            .report
            .lines()
            .filter(|line| spilled(line).is_some_and(|bytes| bytes > allowed));
        let origin = source.origin().map_or(String::new(), |origin| format!(" ({origin})"));
        spills.extend(lines.map(|line| format!("{}{origin}:{line}", source.entry())));
    }
    ensure!(spills.is_empty(), "registers spill:\n{}", spills.join("\n"));
    println!("{} kernels compile, and assemble for sm_{CAPABILITY} with no spills", kernels.len());
    let (step, mut samples) = (if is_thorough { 1 } else { SAMPLE }, kernels);
    for capability in OTHERS {
        samples.rotate_left(1);
        let some: Vec<_> = samples.iter().step_by(step).collect();
        ptxas::assemble_all(&ptxas, &some, capability)?;
        println!("{} of them assemble for sm_{capability}", some.len());
    }
    Ok(())
}
