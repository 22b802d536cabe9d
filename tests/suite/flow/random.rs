//! Seeded programs give what running their tasks in order gives.

use super::{each_backend, mix, step};
use crate::noise;
use crate::streams::stall;
use warpiter::Result;
use warpiter::flow::Graph;
use warpiter::prelude::*;

const ARRAYS: usize = 5;
const LEN: usize = 300;

#[derive(Clone, Debug)]
enum Step {
    Fill(usize, u32),
    /// To the first array from the second, at a place, or across a partition.
    Mix([usize; 2], Option<usize>),
    Across([usize; 2], usize),
    Host([usize; 2]),
    Scan([usize; 2]),
    /// Through a temporary.
    AddTotal([usize; 2]),
    Stall(usize),
    Scope(Vec<Step>),
    Repeat(u64, Vec<Step>),
    /// Until the array's first item is a multiple of 3, or at most so many times.
    While(u64, usize, Vec<Step>),
    /// A graph that is launched, then followed by the other steps, then launched again.
    Twice(Vec<Step>, Vec<Step>),
    Submit,
    Check(usize),
}

fn program(
    bits: &mut impl Iterator<Item = u64>,
    len: usize,
    (depth, in_loop): (usize, bool),
) -> Vec<Step> {
    let mut steps = Vec::new();
    while steps.len() < len {
        let [kind, a, b, c] = [0; 4].map(|_| bits.next().unwrap() as usize);
        let (to, inner) = (a % ARRAYS, 1 + c % 5);
        let pair = [to, (to + 1 + b % (ARRAYS - 1)) % ARRAYS];
        steps.push(match kind % 20 {
            0 => Step::Fill(to, c as u32),
            1..=4 => Step::Mix(pair, None),
            5 | 6 if !in_loop => Step::Mix(pair, Some(c % 2)),
            7 | 8 if !in_loop => Step::Across(pair, c % 3),
            9 if !in_loop => Step::Host(pair),
            10 => Step::Scan(pair),
            11 | 12 => Step::AddTotal(pair),
            13 if depth == 0 && c % 4 == 0 => Step::Stall(to),
            14 if depth < 3 => Step::Scope(program(bits, inner, (depth + 1, in_loop))),
            15 if depth < 3 => Step::Repeat(b as u64 % 4, program(bits, inner, (depth + 1, true))),
            16 if depth < 3 => {
                Step::While(1 + b as u64 % 4, to, program(bits, inner, (depth + 1, true)))
            }
            17 if depth < 2 => Step::Twice(
                program(bits, inner, (depth + 1, in_loop)),
                program(bits, 2, (depth + 1, in_loop)),
            ),
            18 if depth == 0 => Step::Submit,
            19 if depth == 0 => Step::Check(to),
            _ => continue,
        });
    }
    steps
}

fn mixed(v: u32, other: u32) -> u32 {
    v.wrapping_mul(3).wrapping_add(other)
}

fn in_order(steps: &[Step], arrays: &mut [Vec<u32>]) {
    for one in steps {
        match *one {
            Step::Fill(to, value) => arrays[to].fill(value),
            Step::Mix([to, from], _) | Step::Across([to, from], _) | Step::Host([to, from]) => {
                arrays[to] = arrays[to]
                    .iter()
                    .zip(&arrays[from])
                    .map(|(&v, &other)| mixed(v, other))
                    .collect()
            }
            Step::Scan([to, from]) => {
                arrays[to] = arrays[from]
                    .iter()
                    .scan(0u32, |sum, &v| {
                        *sum = sum.wrapping_add(v);
                        Some(*sum)
                    })
                    .collect()
            }
            Step::AddTotal([to, from]) => {
                let total = arrays[from].iter().fold(0u32, |sum, &v| sum.wrapping_add(v));
                arrays[to].iter_mut().for_each(|v| *v ^= total);
            }
            Step::Stall(to) => arrays[to].iter_mut().for_each(|v| *v = mixed(*v, 1)),
            Step::Scope(ref body) => in_order(body, arrays),
            Step::Repeat(count, ref body) => (0..count).for_each(|_| in_order(body, arrays)),
            Step::While(most, watched, ref body) => {
                for _ in 0..most {
                    in_order(body, arrays);
                    if arrays[watched][0].is_multiple_of(3) {
                        break;
                    }
                }
            }
            Step::Twice(ref body, ref between) => {
                [body, between, body].into_iter().for_each(|steps| in_order(steps, arrays))
            }
            Step::Submit | Step::Check(_) => {}
        }
    }
}

struct Setting {
    places: Vec<Place>,
    partitions: Vec<Partition>,
}

fn submit(
    steps: &[Step],
    flow: &mut Flow<'_>,
    data: &mut [Data<u32>],
    setting: &Setting,
) -> Result<()> {
    fn pair(data: &mut [Data<u32>], indices: [usize; 2]) -> (&mut Data<u32>, &Data<u32>) {
        let [to, from] = data.get_disjoint_mut(indices).unwrap();
        (to, from)
    }
    for one in steps {
        match *one {
            Step::Fill(to, value) => flow.task(data[to].write(), |s, to| fill(to, value).run(s))?,
            Step::Mix(both, None) => {
                flow.task(pair(data, both), |s, (to, from)| mix(s, to, from))?
            }
            Step::Mix(both, Some(place)) => {
                flow.task_at(&setting.places[place], pair(data, both), |s, (to, from)| {
                    mix(s, to, from)
                })?
            }
            Step::Across(both, cut) => flow
                .across(&setting.partitions[cut])
                .task(pair(data, both), |s, _, (to, from)| mix(s, to, from))?,
            Step::Host(both) => flow.host_task(pair(data, both), |(to, from)| {
                to.iter_mut().zip(from).for_each(|(v, &other)| *v = mixed(*v, other));
                Ok(())
            })?,
            Step::Scan(both) => {
                let (to, from) = pair(data, both);
                flow.task((to.write(), from), |s, (to, from)| inclusive_scan(from, to, Sum).run(s))?
            }
            Step::AddTotal([to, from]) => {
                let mut total = flow.empty(&[1])?;
                flow.task((&data[from], total.write()), |s, (from, total)| {
                    from.iter().sum().store(total).run(s)
                })?;
                flow.task((&mut data[to], &total), |s, (to, total)| {
                    update(to, ConstantIterator::new(0usize), op!(|v, k| v ^ total[k])).run(s)
                })?
            }
            Step::Stall(to) => {
                flow.task(&mut data[to], |s, to| stall(s).and_then(|()| step(s, to, 1)))?
            }
            Step::Scope(ref body) => flow.scope(|flow| submit(body, flow, data, setting))?,
            Step::Repeat(count, ref body) => {
                flow.repeat(count, |flow| submit(body, flow, data, setting))?
            }
            Step::While(most, watched, ref body) => flow.repeat_while(most, |flow| {
                submit(body, flow, data, setting)?;
                let mut first = flow.empty(&[1])?;
                flow.task((&data[watched], first.write()), |s, (all, first)| {
                    transform(all.slice(..1)?, first).run(s)
                })?;
                flow.continue_if(first.map(op!(|v| v % 3 != 0)))
            })?,
            Step::Twice(ref body, ref between) => {
                let graph: Graph = flow.record(|flow| submit(body, flow, data, setting))?;
                flow.launch(&graph)?;
                submit(between, flow, data, setting)?;
                flow.launch(&graph)?
            }
            Step::Submit => flow.submit()?,
            Step::Check(_) => {}
        }
    }
    Ok(())
}

#[test]
fn random_programs_give_the_results_of_running_in_order() {
    each_backend(|device, builder| {
        let (places, s, builder) =
            (device.split(2)?, &device.stream()?, builder.resources(&Resources::new()));
        let grid = Grid::new(places.clone())?;
        let partitions = [Split::blocked(0), Split::cyclic(0), Split::block_cyclic(0, 7)]
            .map(|split| Partition::new(&grid, &[LEN], &[split]));
        let setting =
            Setting { places, partitions: partitions.into_iter().collect::<Result<_>>()? };
        for seed in 0..if *device == Device::emulated() { 3 } else { 60 } {
            let steps = program(&mut noise(seed), 30, (0, false));
            let mut expected: Vec<_> =
                (0..ARRAYS as u64).map(|array| crate::words(seed * 8 + array, LEN)).collect();
            let (mut hosts, mut buffer) = (expected[1..].to_vec(), s.upload(&expected[0])?);
            let mut flow = if seed % 2 == 0 {
                builder.clone().on(device)
            } else {
                builder.clone().on_stream(s)?
            };
            let mut data = vec![flow.import_mut(&mut buffer)?];
            for host in &mut hosts {
                data.push(flow.import_mut(host)?);
            }
            for one in steps.chunks(1) {
                in_order(one, &mut expected);
                submit(one, &mut flow, &mut data, &setting)?;
                if let Step::Check(array) = one[0] {
                    assert!(flow.wait(&data[array])? == expected[array], "seed {seed}: {steps:?}");
                }
            }
            flow.finalize()?;
            assert!(
                buffer.to_vec(s)? == expected[0] && hosts == expected[1..],
                "seed {seed}: {steps:?}"
            );
        }
        Ok(())
    });
}
