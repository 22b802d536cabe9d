//! `check-ptx`: every kernel of the tests and examples compiles, assembles and does not spill.

use crate::{bundle, cargo, nvidia};
use anyhow::{Result, ensure};

const CAPABILITY: u32 = 90;

pub(crate) fn run() -> Result<()> {
    let kernels =
        bundle::compile_all(&cargo::build(&["--workspace", cargo::SUITE, "--examples"])?)?;
    ensure!(!kernels.is_empty(), "the scan found no kernels");
    let Some(ptxas) = nvidia::find("ptxas") else {
        println!(
            "{} kernels compile; none was assembled, as there is no ptxas (`cargo xtask setup --ptxas`)",
            kernels.len()
        );
        return Ok(());
    };
    let mut spills = Vec::new();
    for ((source, _), assembled) in
        kernels.iter().zip(nvidia::assemble_all(&ptxas, &kernels, CAPABILITY)?)
    {
        let lines = assembled
            .report
            .lines()
            .filter(|line| line.contains("spill") && !line.contains(" 0 bytes spill stores"));
        let origin = source.origin().map_or(String::new(), |origin| format!(" ({origin})"));
        spills.extend(lines.map(|line| format!("{}{origin}:{line}", source.entry())));
    }
    ensure!(spills.is_empty(), "registers spill:\n{}", spills.join("\n"));
    println!("{} kernels compile, and assemble for sm_{CAPABILITY} with no spills", kernels.len());
    Ok(())
}
