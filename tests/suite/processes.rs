//! What can only be seen in a process of its own: a lost context, what goes to stderr, and the memory that is in use.

use crate::{assert_error, words};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use warpiter::foreign::Module;
use warpiter::prelude::*;
use warpiter::{Error, Result};

/// Runs a test in a process of its own after a line of shell, and gives what it printed as errors. In that process, it gives nothing.
pub fn errors_alone(test: &str, setup: &str) -> Option<String> {
    if std::env::var_os("IS_CHILD").is_some() {
        return None;
    }
    let mut child = Command::new("sh");
    child.args([
        "-ec",
        &format!("{setup}\nexec \"$0\" --include-ignored --exact --nocapture {test}"),
    ]);
    let output = child.arg(std::env::current_exe().unwrap()).env("IS_CHILD", "1").output().unwrap();
    let [text, errors] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success() && text.contains("1 passed"), "{text}{errors}");
    println!("{text}");
    Some(errors.into_owned())
}

/// Whether this is the process that runs just that test. If not, it runs that process, which must print no error.
pub fn is_alone(test: &str) -> bool {
    errors_alone(test, "").inspect(|errors| assert_eq!(errors, "")).is_none()
}

#[test]
#[cfg_attr(not(gpu), ignore = "needs a GPU")]
fn a_fault_loses_the_context_and_nothing_hangs() -> Result<()> {
    const FAULT: &str = ".version 7.0\n.target sm_70\n.address_size 64
.visible .entry fault() { .reg .u64 a; mov.u64 a, 8; st.global.u32 [a], 1; }";
    let device = crate::gpu();
    if !is_alone("processes::a_fault_loses_the_context_and_nothing_hangs") {
        return Ok(());
    }
    let (s, other, fault) =
        (&device.stream()?, &device.stream()?, Module::load(&device, FAULT)?.kernel("fault")?);
    let (mut x, mut pinned) = (s.upload(&words(1, 1 << 22))?, s.pinned_zeros(1 << 22)?);
    let (mut items, place) = ([1u32; 4], device.split(2)?.remove(0));
    let mut flow = Flow::builder().on_stream(s)?;
    let mut data = flow.import_mut(&mut items)?;
    let graph = flow.record(|flow| {
        flow.repeat(3, |flow| flow.task(&mut data, |s, data| fill(data, 2).run(s)))
    })?;
    flow.launch(&graph)?;
    flow.host_task(&data, |_| Ok(()))?;
    x.sort().run(s)?;
    flow.synchronize()?;

    flow.task_at(&place, &mut data, |s, _| {
        (0..12).try_for_each(|_| crate::streams::stall(s))?;
        // SAFETY: not sound. This process is given up for it.
        unsafe { fault.launch(Launch::new(1, 1), ()).run(s) }
    })?;
    // These are enqueued behind the fault, long before it happens.
    flow.host_task(&mut data, |_| std::process::abort())?;
    flow.launch(&graph)?;
    flow.fence()?;
    x.sort().run(s)?;
    x.copy_to(&mut pinned).run(s)?;
    let end = s.record()?;
    std::thread::scope(|scope| {
        scope.spawn(|| assert_error!(x.to_vec(other), ContextLost { code: 700, .. }));
        scope.spawn(|| assert_error!(pinned.read(), ContextLost { .. }));
        scope.spawn(|| {
            assert_error!(pollster::block_on(end.clone().into_future()), ContextLost { .. })
        });
        assert_error!(s.synchronize(), ContextLost { .. });
    });
    let Err(error @ Error::ContextLost { .. }) = flow.finalize() else {
        panic!("the flow ended well")
    };
    assert!(error.to_string().contains("context is lost") && items == [1; 4]);
    assert_error!(x.iter().sum().run(s), ContextLost { .. });
    assert_error!(x.iter().map(op!(|v| v ^ 0x55)).max().run(s), ContextLost { .. });
    assert_error!(s.upload(&[1]), ContextLost { .. });
    assert_error!(device.stream(), ContextLost { .. });
    let cpu = Device::cpu().stream()?;
    assert_eq!(cpu.full(3, 2u32)?.iter().sum().run(&cpu)?, 6);
    Ok(())
}

/// Many kinds of work, each checked. It uses a stream and a buffer that all threads share, and its own.
fn round(shared: &Stream, table: &Buffer<u32>, resources: &Resources, seed: u64) -> Result<()> {
    let own = shared.device().stream()?;
    let (s, mut items) = (
        if seed.is_multiple_of(3) { shared } else { &own },
        words(seed, 1 + seed as usize * 7919 % 40_000),
    );
    let mut x = s.upload(&items)?;
    update(&mut x, ConstantIterator::new(255), op!(|v, mask| v ^ table[(v & mask) as usize]))
        .run(s)?;
    x.sort().run(&own)?;
    inclusive_scan_in_place(&mut x, Sum).run(s)?;
    items.iter_mut().for_each(|v| *v ^= 5);
    items.sort_unstable();
    (1..items.len()).for_each(|k| items[k] = items[k].wrapping_add(items[k - 1]));
    assert!(x.to_vec(&own)? == items);
    if seed.is_multiple_of(16) {
        assert_error!(x.iter().map(op!(|v| table[v as usize | 256])).sum().run(&own), Panic { .. });
    }
    let backend = if seed.is_multiple_of(2) { Backend::Graph } else { Backend::Streams };
    let mut flow = Flow::builder().backend(backend).resources(resources).on(s.device());
    let (x, mut most) = (flow.import(&x)?, flow.empty(&[1])?);
    flow.task((&x, most.write()), |s, (x, most)| x.iter().max().store(most).run(s))?;
    assert_eq!(flow.wait(&most)?.pop(), items.into_iter().max());
    flow.finalize()
}

/// The bytes that the process has on the host, and that are taken on its GPU.
fn memory(stream: &Stream) -> [usize; 2] {
    let pages = std::fs::read_to_string("/proc/self/statm")
        .ok()
        .and_then(|text| text.split(' ').nth(1)?.parse().ok());
    let on_gpu = stream.to_cudarc().map(|stream| stream.context().mem_get_info().unwrap());
    [pages.unwrap_or(0usize) * 4096, on_gpu.map_or(0, |(free, all)| all - free)]
}

/// `WARPITER_SOAK_SECONDS` says for how long. Memory is compared only then, as other tests share the GPU otherwise.
#[test]
fn sixteen_threads_share_a_device() -> Result<()> {
    if !is_alone("processes::sixteen_threads_share_a_device") {
        return Ok(());
    }
    let seconds = std::env::var("WARPITER_SOAK_SECONDS").ok().map(|text| text.parse().unwrap());
    let (shared, resources, is_over) =
        (&Device::best()?.stream()?, &Resources::new(), &AtomicBool::new(false));
    let table = &shared.full(256, 5u32)?;
    let work = |thread: u64| {
        let seeds = (0..)
            .take_while(|&k| k < 16 || !is_over.load(Ordering::Relaxed))
            .map(|k| 17 * k + thread);
        seeds.map(|seed| round(shared, table, resources, seed).unwrap()).count()
    };
    let (rounds, [early, late]) = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..16).map(|thread| scope.spawn(move || work(thread))).collect();
        let samples = [0.3, 0.7].map(|share| {
            std::thread::sleep(Duration::from_secs_f64(share * seconds.unwrap_or(1.0)));
            memory(shared)
        });
        is_over.store(true, Ordering::Relaxed);
        (threads.into_iter().map(|thread| thread.join().unwrap()).sum::<usize>(), samples)
    });
    println!("{rounds} rounds; bytes on the host and the GPU went from {early:?} to {late:?}");
    // A GPU's pool grows in steps of 32 MiB.
    assert!(
        seconds.is_none() || late[0] <= early[0] + (4 << 20) && late[1] <= early[1] + (64 << 20)
    );
    Ok(())
}

#[test]
fn repeated_failures_take_no_memory() -> Result<()> {
    if !is_alone("processes::repeated_failures_take_no_memory") {
        return Ok(());
    }
    let device = Device::best()?;
    let s = &device.stream()?;
    let (table, mut y) = (&s.upload(&[1u32; 4])?, s.zeros::<u32>(1)?);
    let mut fail = |rounds: std::ops::Range<usize>| -> Result<usize> {
        for at in rounds {
            transform(ConstantIterator::new(at).map(op!(|i| table[i])), &mut y).run(s)?;
            assert_error!(s.synchronize(), Panic { .. });
        }
        // Each of these inherits the failures before it.
        for _ in 0..1000 {
            let own = &device.stream()?;
            update(&mut y, ConstantIterator::new(9usize), op!(|y, i| y + table[i])).run(own)?;
            assert_error!(own.synchronize(), Panic { .. });
        }
        assert_error!(y.to_vec(s), Panic { .. });
        Ok(memory(s)[0])
    };
    let (early, late) = (fail(10..2000)?, fail(2000..52_000)?);
    assert!(late <= early + (512 << 10), "from {early} bytes to {late}");
    Ok(())
}

#[test]
fn a_dropped_flow_tells_of_a_failure_that_nothing_has_reported() -> Result<()> {
    let test = "processes::a_dropped_flow_tells_of_a_failure_that_nothing_has_reported";
    if let Some(errors) = errors_alone(test, "") {
        let told = |start: &str| {
            let lines = errors
                .lines()
                .filter(|line| line.starts_with(start) && line.contains("was dropped"));
            lines
                .map(|line| [line.contains(file!()), line.contains("my check")])
                .collect::<Vec<_>>()
        };
        for start in ["warpiter:", "ERROR"] {
            assert_eq!(told(start), [[true, false], [true, true]], "{errors}");
        }
        return Ok(());
    }
    tracing_subscriber::fmt().without_time().with_writer(std::io::stderr).init();
    let (device, mut items) = (Device::best()?, [1u32, 0, 3]);
    for ending in ["dropped", "finalized", "synchronized", "on the host"] {
        let mut flow = Flow::new(&device);
        let mut x = flow.import_mut(&mut items)?;
        if ending == "on the host" {
            flow.host_task(&mut x, |_| panic!("my check"))?;
        } else {
            flow.task(&mut x, |s, x| {
                update(x, ConstantIterator::new(6), op!(|x, k| k / x)).run(s)
            })?;
        }
        match ending {
            "finalized" => assert!(flow.finalize().is_err()),
            "synchronized" => assert!(flow.synchronize().is_err()),
            _ => {}
        }
    }
    Ok(())
}
