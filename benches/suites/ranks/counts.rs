//! The rounds and bytes of each job, counted by processes that share one GPU and talk through NCCL over loopback.

use crate::data::random;
use crate::harness::Result;
use std::io::{Read, Write};
use std::process::{Command, Stdio};
use warpiter::NcclId;
use warpiter::prelude::*;

/// The argument that makes this program one rank, which reads NCCL's id from its input.
pub const CHILD: &str = "count-rank";
/// Each rank's items.
const SHARE: usize = 1 << 22;

pub fn run() -> Result<()> {
    println!("ranks\tjob\trounds\tmost_bytes_sent\tof_share");
    for size in [2, 4, 8] {
        // NCCL takes several ranks on one GPU only as separate hosts.
        let start = |rank: usize| {
            Command::new(std::env::current_exe()?)
                .args([CHILD, &rank.to_string(), &size.to_string()])
                .envs([
                    ("NCCL_SOCKET_IFNAME", "lo"),
                    ("NCCL_IB_DISABLE", "1"),
                    ("NCCL_RAS_ENABLE", "0"),
                ])
                .env("NCCL_HOSTID", format!("rank{rank}"))
                .stdin(Stdio::piped())
                .stderr(if rank == 0 { Stdio::piped() } else { Stdio::inherit() })
                .spawn()
        };
        let mut ranks = (0..size).map(start).collect::<std::io::Result<Vec<_>>>()?;
        let (mut id, mut errors) = ([0; 128], ranks[0].stderr.take().ok_or("no pipe")?);
        errors.read_exact(&mut id)?;
        for rank in &mut ranks[1..] {
            rank.stdin.take().ok_or("no pipe")?.write_all(&id)?;
        }
        std::io::copy(&mut errors, &mut std::io::stderr())?;
        for mut rank in ranks {
            if !rank.wait()?.success() {
                return Err("a rank has failed".into());
            }
        }
    }
    Ok(())
}

/// Prints the traffic of a job on items of this size.
fn count(
    world: &Communicator,
    s: &Stream,
    (name, item_bytes): (&str, usize),
    job: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let before = world.traffic();
    job()?;
    let after = world.traffic();
    let bytes =
        s.upload(&[after.bytes - before.bytes])?.iter().max().over(world).run(s)?.unwrap_or(0);
    if world.rank() == 0 {
        let (rounds, share) = (after.rounds - before.rounds, (SHARE * item_bytes) as f64);
        println!("{}\t{name}\t{rounds}\t{bytes}\t{:.4}", world.size(), bytes as f64 / share);
    }
    Ok(())
}

/// One rank's program. The first makes the id, and passes it on through its error stream.
pub fn rank(rank: usize, size: usize) -> Result<()> {
    let mut id = NcclId([0; 128]);
    if rank == 0 {
        id = NcclId::new()?;
        std::io::stderr().write_all(&id.0)?;
    } else {
        std::io::stdin().read_exact(&mut id.0)?;
    }
    let world = &Communicator::from_nccl_id(&id, rank, size, &Device::cuda(0)?)?;
    let s = &world.device().stream()?;
    let check = |name: &str, is_right: bool| -> Result<()> {
        if is_right { Ok(()) } else { Err(format!("{name} is wrong on rank {rank}").into()) }
    };
    let (first, total) = (rank * SHARE, size * SHARE);
    let numbers = CountingIterator::new(first as u32).take(SHARE);
    let (mut y, mut z) = (s.zeros::<u32>(SHARE)?, s.zeros::<u32>(SHARE)?);

    count(world, s, ("max", 4), || {
        check("max", numbers.max().over(world).run(s)? == Some(total as u32 - 1))
    })?;
    count(world, s, ("scan", 4), || {
        Ok(exclusive_scan(ConstantIterator::new(1).take(SHARE), &mut y, Sum, 0)
            .over(world)
            .run(s)?)
    })?;
    check("scan", y.iter().zip(numbers).all(op!(|(a, b)| a == b)).run(s)?)?;

    // Each rank also sorts all ranks' keys by itself.
    let mixed = random::<u32>(s, total, 1, 0)?;
    let reversed = CountingIterator::new(0).take(total).map(op!(|i: u32| !i)).to_buffer().run(s)?;
    for (name, keys) in
        [("sort/random", mixed), ("sort/reversed", reversed), ("sort/equal", s.zeros(total)?)]
    {
        let (own, mut order) = (keys.slice(first..first + SHARE)?, s.zeros::<u32>(total)?);
        count(world, s, (name, 8), || {
            Ok(radix_sort(own, &mut y).values(numbers, &mut z).over(world).run(s)?)
        })?;
        argsort(&keys, &mut order).run(s)?;
        check(
            name,
            z.iter().zip(order.slice(first..first + SHARE)?).all(op!(|(a, b)| a == b)).run(s)?,
        )?;
    }

    count(world, s, ("group_reduce/1000", 8), || {
        let groups =
            numbers.map(op!(|i| (i % 1000, 1u32))).group_reduce(Sum).to_vec().over(world).run(s)?;
        check(
            "group_reduce",
            groups
                .iter()
                .all(|&(key, rows)| rows as usize == (total - key as usize).div_ceil(1000)),
        )
    })?;

    let (columns, rows) = (2048, SHARE / 2048);
    transform(numbers, &mut y).run(s)?;
    count(world, s, ("redistribute", 4), || {
        let target = z.shaped_mut(&[rows * size, columns / size])?;
        Ok(redistribute(y.shaped(&[rows, columns])?, 0, target, 1, world).run(s)?)
    })?;
    let own = columns / size;
    let is_moved =
        op!(|(i, v): (usize, u32)| v as usize == i / own * columns + rank * own + i % own);
    check("redistribute", z.iter().enumerate().all(is_moved).run(s)?)
}
