//! Which tasks wait for which.

use super::{add, each_backend, mix, on_gpu, step};
use crate::streams::stall;
use warpiter::prelude::*;

fn edges(flow: &Flow<'_>) -> Vec<(u64, u64)> {
    flow.trace().unwrap().edges().collect()
}

#[test]
fn readers_wait_for_the_writer_and_a_writer_for_the_readers() {
    each_backend(|device, builder| {
        let (mut x, mut y, mut z) = ([1u32], [2u32], [3u32]);
        let mut flow = builder.traced().on(device);
        let (mut a, mut b, mut c) =
            (flow.import_mut(&mut x)?, flow.import_mut(&mut y)?, flow.import_mut(&mut z)?);
        flow.task(&mut a, |s, a| step(s, a, 1))?;
        flow.task((&a, &mut b), |s, (a, b)| mix(s, b, a))?;
        flow.task((&a, &mut c), |s, (a, c)| mix(s, c, a))?;
        flow.task(a.write(), |s, a| fill(a, 0).run(s))?;
        flow.host_task((&b, &c), |(b, c)| {
            assert_eq!((b[0], c[0]), (10, 13));
            Ok(())
        })?;
        assert_eq!(edges(&flow), [(0, 1), (0, 2), (1, 3), (2, 3), (1, 4), (2, 4)]);
        flow.finalize()?;
        assert_eq!([x, y, z], [[0], [10], [13]]);
        Ok(())
    });
}

/// 9.
#[test]
fn sibling_scopes_that_read_the_same_data_have_no_edge_and_can_be_drawn() {
    each_backend(|device, builder| {
        let mut flow = builder.traced().on(device);
        let mut x = flow.named("a \"fill\"").full(&[2], 4u32)?;
        let mut copy = |name| {
            flow.named(name).scope(|flow| {
                let mut y = flow.empty(&[2])?;
                flow.named("copy").task((&x, y.write()), |s, (x, y)| transform(x, y).run(s))?;
                add(flow.named("add"), &mut y, 1).map(|()| y)
            })
        };
        let (left, right) = (copy("left")?, copy("right")?);
        add(flow.named("last"), &mut x, 1)?;
        assert_eq!(edges(&flow), [(0, 1), (2, 3), (0, 4), (5, 6), (1, 7), (4, 7)]);
        assert_eq!([flow.wait(&left)?, flow.wait(&right)?], [[5; 2]; 2]);

        let text = flow.trace().unwrap().to_graphviz().replace(&device.to_string(), "D");
        let start = r#"digraph flow {
  t0 [label="0: a \"fill\"\nD"];
  subgraph cluster_1 {
    t1 [label="1: left\nscope", shape=box];
    t2 [label="2: copy\nD"];
    t3 [label="3: add\nD"];
  }
"#;
        assert!(
            text.starts_with(start) && text.ends_with("  t1 -> t7;\n  t4 -> t7;\n}\n"),
            "{text}"
        );
        assert!(Flow::new(device).trace().is_none());
        Ok(())
    });
}

#[test]
#[cfg_attr(not(gpu), ignore = "needs a GPU")]
fn a_chain_stays_on_one_stream_and_readers_overtake_each_other() {
    on_gpu(|device| {
        let resources = Resources::new();
        // Other tests load modules, which can hold up any stream, so one clean attempt is enough.
        for _ in 0..200 {
            let mut flow = Flow::builder().resources(&resources).on(device);
            let (mut x, mut streams, mut ends) = (flow.full(&[8], 1u32)?, Vec::new(), Vec::new());
            let (mut y, mut z) = (flow.empty(&[8])?, flow.empty(&[8])?);
            flow.task(&mut x, |s, x| step(s, x, 1).map(|()| streams.push(s.cuda_handle())))?;
            for (is_slow, copy) in [(true, &mut y), (false, &mut z)] {
                flow.task((&x, copy.write()), |s, (x, copy)| {
                    if is_slow {
                        stall(s)?;
                    }
                    transform(x, copy).run(s)?;
                    streams.push(s.cuda_handle());
                    s.record().map(|end| ends.push(end))
                })?;
            }
            add(&mut flow, &mut x, 1)?;
            ends[1].synchronize()?;
            let has_overtaken = !ends[0].is_done()?;
            assert!(streams[0] == streams[1] && streams[1] != streams[2]);
            assert_eq!([flow.wait(&x)?, flow.wait(&y)?, flow.wait(&z)?], [[5; 8], [4; 8], [4; 8]]);
            if has_overtaken {
                return Ok(());
            }
        }
        panic!("the second reader always waited for the first");
    });
}

#[test]
#[cfg_attr(not(gpu), ignore = "needs a GPU")]
fn the_members_of_a_grid_task_overtake_each_other() {
    on_gpu(|device| {
        let (partition, resources) =
            (Partition::blocked(&Grid::new(device.split(2)?)?, &[8])?, Resources::new());
        for _ in 0..200 {
            let mut flow = Flow::builder().resources(&resources).on(device);
            let (mut x, mut ends) = (flow.full(&[8], 1u32)?, Vec::new());
            flow.across(&partition).task(&mut x, |s, part, x| {
                if part.index() == 0 {
                    stall(s)?;
                }
                step(s, x, 1)?;
                s.record().map(|end| ends.push(end))
            })?;
            flow.task(&mut x, |s, x| step(s, x, 0))?;
            ends[1].synchronize()?;
            let has_overtaken = !ends[0].is_done()?;
            assert_eq!(flow.wait(&x)?, [12; 8]);
            if has_overtaken {
                return Ok(());
            }
        }
        panic!("the second member always waited for the first");
    });
}
