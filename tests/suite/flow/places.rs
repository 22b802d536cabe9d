//! Places, and the streams that resources keep for them.

use super::{add, devices, each_backend, on_gpu, step};
use crate::assert_error;
use cudarc::driver::sys;
use std::collections::HashSet;
use std::ptr::null_mut;
use std::sync::Arc;
use warpiter::Result;
use warpiter::foreign::Module;
use warpiter::prelude::*;

/// Marks the multiprocessor that it runs on.
const MARK: &str = ".version 7.0\n.target sm_70\n.address_size 64
.visible .entry mark(.param .u64 to) {
    .reg .u64 a; .reg .u32 sm;
    ld.param.u64 a, [to]; mov.u32 sm, %smid; mad.wide.u32 a, sm, 4, a; st.u32 [a], 1; nanosleep.u32 5000;
}";

fn current_context() -> sys::CUcontext {
    let mut context = null_mut();
    // SAFETY: it only fills in its argument.
    unsafe { sys::cuCtxGetCurrent(&mut context).result().unwrap() };
    context
}

#[test]
fn places_are_values() -> Result<()> {
    let device = Device::best()?;
    let (halves, stream) = (device.split(2)?, Arc::new(device.stream()?));
    let all = [
        Place::from(&device),
        stream.clone().into(),
        halves[0].clone(),
        halves[1].clone(),
        device.split(2)?[0].clone(),
    ];
    let again = [Place::from(&device), stream.into(), halves[0].clone()];
    assert_eq!(all.iter().chain(&again).collect::<HashSet<_>>().len(), 5);
    assert!(all.iter().all(|place| *place.device() == device));
    assert_eq!(Place::host(), Place::from(&Device::cpu()));
    for count in [0, usize::MAX] {
        assert_error!(device.split(count), BadSplit { most: 2.., .. });
    }
    Ok(())
}

/// 17.
#[test]
#[cfg_attr(not(gpu), ignore = "needs a GPU")]
fn green_places_run_on_their_own_multiprocessors() {
    on_gpu(|device| {
        let (places, mark) = (device.split(3)?, Module::load(device, MARK)?.kernel("mark")?);
        for (backend, in_loop) in
            [(Backend::Streams, false), (Backend::Graph, false), (Backend::Streams, true)]
        {
            let (mut flow, mut taken) =
                (Flow::builder().backend(backend).on(device), HashSet::new());
            for place in &places {
                let mut marks = flow.full(&[1024], 0u32)?;
                let mut task = |flow: &mut Flow<'_>| {
                    // SAFETY: there is a mark for each multiprocessor.
                    flow.task_at(place, &mut marks, |s, marks| unsafe {
                        mark.launch(Launch::new(4096, 256), (marks,)).run(s)
                    })
                };
                if in_loop {
                    flow.repeat(2, task)?
                } else {
                    task(&mut flow)?
                }
                let used: Vec<_> =
                    (0..).zip(flow.wait(&marks)?).filter(|(_, mark)| *mark == 1).collect();
                assert_eq!(Some(used.len()), place.multiprocessors(), "{backend:?}");
                assert!(used.into_iter().all(|sm| taken.insert(sm)));
            }
        }
        assert!(current_context().is_null());
        Ok(())
    });
}

/// 1 and 16.
#[test]
fn resources_own_their_streams_and_no_others() -> Result<()> {
    let device = Device::best()?;
    let (place, own) = (Place::from(&device), Arc::new(device.stream()?));
    let (first, second) = (Resources::new(), Resources::new());
    let take = |set: &Resources| (0..8).map(|_| set.stream(&place)).collect::<Result<Vec<_>>>();
    let (ours, theirs) = (take(&first)?, take(&second)?);
    assert!((0..4).all(|k| Arc::ptr_eq(&ours[k], &ours[k + 4])));
    assert_eq!(ours.iter().chain(&theirs).map(Arc::as_ptr).collect::<HashSet<_>>().len(), 8);
    if device.is_cuda() {
        assert_eq!(
            ours.iter().chain(&theirs).map(|s| s.cuda_handle()).collect::<HashSet<_>>().len(),
            8
        );
    }
    assert!(Arc::ptr_eq(&first.stream(&own.clone().into())?, &own));

    // The buffer outlives the set, its stream and its place.
    let green = first.stream(&device.split(2)?[1])?;
    crate::streams::stall(&green)?;
    let mut buffer = green.full(100, 5u32)?;
    drop((first, second, ours, theirs, green));
    step(&own, buffer.as_slice_mut(), 1)?;
    assert_eq!(buffer.to_vec(&own)?, [16; 100]);
    Ok(())
}

#[test]
fn a_task_on_a_callers_stream_runs_on_exactly_that() {
    each_backend(|device, builder| {
        let (own, mut flow) = (Arc::new(device.stream()?), builder.on(device));
        let (mut x, mut outside) = (flow.full(&[3], 1u32)?, own.zeros(3)?);
        flow.task_at(&own.clone().into(), &mut x, |stream, mut x| {
            assert_eq!(stream.cuda_handle(), own.cuda_handle());
            step(stream, x.reborrow(), 2)?;
            transform(&x, &mut outside).run(stream)
        })?;
        add(&mut flow, &mut x, 10)?;
        assert_eq!((outside.to_vec(&own)?, flow.wait(&x)?), (vec![5; 3], vec![15; 3]));
        Ok(())
    });
}

/// Data goes from each place to each other one, and then to a grid of them all.
fn travel(places: &[Place]) -> Result<()> {
    for backend in [Backend::Streams, Backend::Graph] {
        let (mut items, mut expected): (Vec<u32>, Vec<u32>) =
            ((0..50).collect(), (0..50).collect());
        let mut flow = Flow::builder().backend(backend).on(places[0].device());
        let (mut x, mut token) = (flow.import_mut(&mut items)?, flow.token());
        for (addend, place) in
            (0..).zip(places.iter().flat_map(|a| places.iter().flat_map(move |b| [a, b])))
        {
            flow.task_at(place, (&mut x, &mut token), |stream, (x, ())| {
                assert_eq!(stream.device(), place.device());
                step(stream, x, addend)
            })?;
            expected.iter_mut().for_each(|v| *v = v.wrapping_mul(3).wrapping_add(addend));
        }
        let (grid, mut total) = (Grid::new(places.to_vec())?, flow.empty(&[1])?);
        for split in [Split::blocked(0), Split::cyclic(0)] {
            let partition = Partition::new(&grid, &[50], &[split])?;
            flow.across(&partition).task(&mut x, |stream, _, x| step(stream, x, 1))?;
            expected.iter_mut().for_each(|v| *v = v.wrapping_mul(3).wrapping_add(1));
            flow.across(&partition).reduce_into(&x, &mut total, Sum, 0)?;
            assert_eq!(flow.wait(&total)?, [expected.iter().fold(0u32, |a, b| a.wrapping_add(*b))]);
        }
        flow.finalize()?;
        assert_eq!(items, expected);
    }
    Ok(())
}

/// 17.
#[test]
fn data_follows_tasks_between_devices() -> Result<()> {
    let home = devices().pop().unwrap();
    travel(&[Place::from(&home), Place::host(), Place::from(&Device::emulated_peer())])
}

#[test]
#[cfg_attr(not(gpu), ignore = "needs a GPU")]
fn a_callers_context_is_a_place() {
    on_gpu(|primary| {
        let mut context = null_mut();
        // SAFETY: the context is never destroyed.
        let theirs = unsafe {
            sys::cuCtxCreate_v3(&mut context, null_mut(), 0, 0, 0).result().unwrap();
            sys::cuCtxPopCurrent_v2(&mut null_mut()).result().unwrap();
            assert_error!(Device::from_context(null_mut()), BadPointer { .. });
            assert_eq!(
                Device::from_context(context.cast())?,
                Device::from_context(context.cast())?
            );
            Device::from_context(context.cast())?
        };
        assert_ne!(&theirs, primary);
        Flow::new(&theirs).task((), |stream, ()| {
            let mut own = null_mut();
            // SAFETY: the stream is alive.
            unsafe {
                sys::cuStreamGetCtx(stream.cuda_handle().unwrap().cast(), &mut own)
                    .result()
                    .unwrap()
            };
            assert_eq!(own, context);
            Ok(())
        })?;
        travel(&[Place::from(primary), Place::from(&theirs)])?;
        travel(&[Place::from(&theirs), Place::from(primary)])?;
        assert!(current_context().is_null());
        Ok(())
    });
}
