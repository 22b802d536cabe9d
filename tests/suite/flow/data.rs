//! Logical data: where it comes from, where it is kept, and how it goes back.

use super::{add, blamed, each_backend, mix, step};
use crate::assert_error;
use warpiter::prelude::*;
use warpiter::{Error, Result};

/// 13.
#[test]
fn imports_of_any_layout_are_seen_in_c_order_and_written_back() {
    each_backend(|device, builder| {
        let (s, start) = (&device.stream()?, (0..12).collect::<Vec<u32>>());
        let layouts = [
            Layout::new(&[2, 3], &[1, 2], 0)?,
            Layout::new(&[2, 3], &[-6, 2], 7)?,
            Layout::new(&[2, 3], &[3, 1], 4)?,
        ];
        for layout in layouts {
            let at = |k: usize| {
                (layout.offset()
                    + (k / 3) as isize * layout.strides()[0]
                    + (k % 3) as isize * layout.strides()[1]) as usize
            };
            let (mut host, mut buffer, mut pinned) =
                (start.clone(), s.upload(&start)?, s.pin(&start)?);
            let mut flow = builder.clone().on(device);
            for slice in
                [SliceMut::from_host(&mut host), buffer.as_slice_mut(), pinned.as_slice_mut()]
            {
                let mut x = flow.import_mut(slice.view(layout.clone())?)?;
                assert_eq!(
                    (x.shape(), flow.wait(&x)?),
                    (&[2, 3][..], (0..6).map(|k| start[at(k)]).collect())
                );
                flow.task(x.read_write().shaped(), |stream, x| {
                    assert_eq!(*x.layout(), Layout::row_major(&[2, 3])?);
                    update(x, CountingIterator::with_step(100u32, 100), Sum).run(stream)
                })?;
            }
            flow.finalize()?;
            let mut expected = start.clone();
            (0..6).for_each(|k| expected[at(k)] += 100 * (k as u32 + 1));
            assert_eq!([&host[..], &buffer.to_vec(s)?, pinned.read()?], [&expected; 3]);
        }
        Ok(())
    });
}

/// 14.
#[test]
fn an_import_comes_after_its_producer_and_is_used_in_place() {
    each_backend(|device, builder| {
        let (s, resources) = (&device.stream()?, Resources::new());
        let (mut x, mut y) = (s.zeros::<u32>(9)?, s.zeros::<u32>(9)?);
        for value in 1..4 {
            crate::streams::stall(s)?;
            fill(&mut x, value).run(s)?;
            let (address, mut flow) =
                (x.as_device_ptr(), builder.clone().resources(&resources).on(device));
            let (mut a, mut b) = (flow.import(&x)?, flow.import_mut(&mut y)?);
            assert_error!(add(&mut flow, &mut a, 1), ReadOnly);
            assert_error!(flow.task(a.write(), |_, _| Ok(())), ReadOnly);
            flow.task((&a, &a, b.write()), |stream, (a, again, b)| {
                assert_eq!([a.as_device_ptr(), again.as_device_ptr()], [address.cast_const(); 2]);
                transform(a, b).run(stream)
            })?;
            flow.finalize()?;
            assert_eq!(y.to_vec(s)?, [value; 9]);
        }
        Ok(())
    });
}

/// 13 and 19.
#[test]
fn a_refused_call_leaves_the_flow_usable() {
    each_backend(|device, builder| {
        let (mut flow, mut other) = (builder.clone().on(device), builder.on(device));
        let (mut x, foreign) = (flow.empty::<u32>(&[4])?, other.full(&[4], 1u32)?);
        let never =
            |_: &Stream, _: Slice<'_, u32>| -> Result<()> { panic!("a refused task has run") };
        assert_error!(flow.task(&x, never), Unwritten);
        assert_error!(add(&mut flow, &mut x, 1), Unwritten);
        assert_error!(flow.wait(&x), Unwritten);
        assert_error!(flow.scope(|flow| flow.task(&x, never)), Unwritten);
        assert_error!(flow.task(&foreign, never), WrongOwner { what: "data", .. });
        assert_error!(flow.task(&other.token(), |_, ()| Ok(())), WrongOwner { .. });
        assert_error!(flow.wait(&foreign), WrongOwner { .. });
        assert_error!(flow.set_write_back(&x, true), NothingToWriteBack);
        assert_error!(flow.empty::<u32>(&[usize::MAX, 2]), Overflow { .. });
        assert_error!(flow.empty::<u32>(&[1 << 62]), Overflow { .. });
        assert_error!(flow.empty::<u32>(&[1; 33]), RankTooLarge { .. });
        assert_error!(flow.empty::<Option<u32>>(&[1]), NotZeroable { .. });
        flow.task(x.write(), |stream, x| fill(x, 3).run(stream))?;
        assert_error!(
            flow.task(x.read().at(DataPlace::Device(Device::emulated_peer())), never),
            Unreachable { .. }
        );
        assert_eq!(flow.wait(&x)?, [3; 4]);
        flow.synchronize()?;

        let short = flow.full(&[3], 1u32)?;
        let (_, cause) =
            blamed(flow.task((&mut x, &short), |stream, (x, short)| mix(stream, x, short)));
        assert!(matches!(cause, Error::LengthMismatch { .. }), "{cause}");
        Ok(())
    });
}

#[test]
fn write_back_can_be_turned_off_and_survives_handles_and_an_unfinalized_flow() {
    each_backend(|device, builder| {
        let (mut kept, mut dropped, mut off) = ([1u32; 2], [2u32; 2], [3u32; 2]);
        let mut flow = builder.on(device);
        let mut all = [
            flow.import_mut(&mut kept)?,
            flow.import_mut(&mut dropped)?,
            flow.import_mut(&mut off)?,
        ];
        flow.task(Vec::from_iter(&mut all), |stream, all| {
            all.into_iter().try_for_each(|x| step(stream, x, 1))
        })?;
        let [_kept, second, third] = all;
        flow.set_write_back(&third, false)?;
        drop(second);
        flow.full(&[2], 0u32)?;
        drop(flow);
        assert_eq!([kept, dropped, off], [[4; 2], [7; 2], [3; 2]]);
        Ok(())
    });
}

/// 19 and 20.
#[test]
fn fills_are_exact_for_any_item_and_length() {
    fn check<T: DeviceValue + PartialEq + std::fmt::Debug>(
        flow: &mut Flow<'_>,
        value: T,
    ) -> Result<()> {
        for shape in [&[0][..], &[], &[3, 0, 2], &[1031]] {
            let mut data = flow.full(shape, value)?;
            let expected = vec![value; shape.iter().product()];
            flow.host_task(&mut data, move |items| {
                assert!(items.iter().all(|item| *item == value));
                Ok(())
            })?;
            assert_eq!(flow.wait(&data)?, expected);
        }
        Ok(())
    }
    each_backend(|device, builder| {
        let flow = &mut builder.on(device);
        check(flow, 0xa5u8)?;
        check(flow, 0xa51fu16)?;
        check(flow, 0x0102_0304u32)?;
        check(flow, 0x0102_0304_0506_0708u64)?;
        check(flow, Some(7u16))
    });
}

#[test]
fn items_that_a_writer_skips_are_still_valid() {
    #[derive(Clone, Copy, Debug, PartialEq, DeviceValue)]
    #[repr(u8)]
    enum Side {
        Left = 5,
        Right = 9,
    }
    each_backend(|device, builder| {
        let mut sides = [Side::Right, Side::Left, Side::Left];
        let mut flow = builder.on(device);
        drop(flow.full(&[4096], 0xffu8)?);
        flow.synchronize()?;
        let (mut flags, mut sides) = (flow.empty::<bool>(&[4096])?, flow.import_mut(&mut sides)?);
        flow.task((flags.write(), sides.write()), |_, _| Ok(()))?;
        assert!(flow.wait(&flags)?.into_iter().all(|flag| flag as u8 == 0));
        assert!(flow.wait(&sides)?.into_iter().all(|side| [5, 9].contains(&(side as u8))));
        Ok(())
    });
}

#[test]
fn a_dependency_can_name_its_place() {
    each_backend(|device, builder| {
        let (mut flow, mut expected) = (builder.on(device), 1u32);
        let mut x = flow.full(&[70], 1u32)?;
        let places = [
            DataPlace::Host,
            DataPlace::Managed,
            DataPlace::Device(device.clone()),
            DataPlace::Managed,
            DataPlace::Affine,
        ];
        for (addend, place) in (0..).zip(places) {
            flow.task(x.read_write().at(place.clone()), |stream, x| step(stream, x, addend))?;
            expected = 3 * expected + addend;
            if matches!(place, DataPlace::Host | DataPlace::Managed) {
                flow.host_task(x.read_write().at(place), |x| {
                    x.iter_mut().for_each(|v| *v += 1);
                    Ok(())
                })?;
                expected += 1;
            }
        }
        assert_eq!(flow.wait(&x)?, [expected; 70]);
        Ok(())
    });
}

#[test]
fn dropped_data_and_host_tasks_are_let_go_of_in_a_long_flow() {
    each_backend(|device, builder| {
        let (mut flow, alive) = (builder.on(device), std::sync::Arc::new(()));
        let mut token = flow.token();
        for _ in 0..5000 {
            let held = alive.clone();
            flow.host_task(&mut token, move |()| Ok(_ = &held))?;
            assert!(std::sync::Arc::strong_count(&alive) < 2000);
        }
        if device.is_cuda() {
            // Together these are more than any GPU has.
            for _ in 0..600 {
                let mut large = flow.empty::<u32>(&[1 << 27])?;
                flow.task((large.write(), &mut token), |stream, (large, ())| {
                    fill(large.slice(..9)?, 1).run(stream)
                })?;
            }
        }
        flow.finalize()?;
        assert_eq!(std::sync::Arc::strong_count(&alive), 1);
        Ok(())
    });
}

#[test]
fn flows_and_their_parts_can_move_between_threads() {
    fn sent<T: Send>() {}
    fn shared<T: Send + Sync>() {}
    sent::<Flow<'_>>();
    shared::<(Data<u32>, warpiter::flow::Token, warpiter::flow::Graph, Resources, Partition, Place)>(
    );
    each_backend(|device, builder| {
        let builder = builder.resources(&Resources::new());
        let run = |addend| {
            (0..20).try_for_each(|round| {
                let mut flow = builder.clone().on(device);
                let (mut x, mut total) = (flow.full(&[300], round)?, flow.empty(&[1])?);
                add(&mut flow, &mut x, addend)?;
                flow.task((&x, total.write()), |stream, (x, total)| {
                    x.iter().sum().store(total).run(stream)
                })?;
                flow.wait(&total).map(|total| assert_eq!(total, [300 * (round + addend)]))
            })
        };
        std::thread::scope(|scope| {
            [1, 2, 3]
                .map(|addend| scope.spawn(move || run(addend)))
                .into_iter()
                .try_for_each(|thread| thread.join().unwrap())
        })
    });
}
