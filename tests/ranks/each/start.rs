//! The ways to make a communicator.

use crate::common::assert_error;
use crate::on_device;
use warpiter::NcclId;
use warpiter::mpi::topology::{Color, Communicator as _, SimpleCommunicator};
use warpiter::prelude::*;

fn sum_of_ranks(world: &Communicator) -> warpiter::Result<usize> {
    ConstantIterator::new(world.rank()).take(1).sum().over(world).run(&world.device().stream()?)
}

#[test]
fn a_callers_mpi_communicator_can_be_a_part_of_the_world() {
    on_device(|world, _| {
        if warpiter::mpi::environment::is_initialized() {
            let half = SimpleCommunicator::world()
                .split_by_color(Color::with_value(world.rank() as i32 % 2));
            let half = Communicator::from_mpi(&half.unwrap(), world.device())?;
            assert_eq!(
                (half.rank(), half.size()),
                (world.rank() / 2, (world.size() + 1 - world.rank() % 2) / 2)
            );
            assert_eq!(sum_of_ranks(&half)?, (0..half.size()).sum());
        }
        assert_eq!(sum_of_ranks(world)?, (0..world.size()).sum());
        Ok(())
    });
}

#[test]
fn an_id_and_a_callers_nccl_communicator_give_the_same_ranks() {
    type Init = unsafe extern "C" fn(*mut *mut std::ffi::c_void, i32, NcclId, i32) -> i32;
    on_device(|world, s| {
        let (rank, size) = (world.rank(), world.size());
        if !s.device().is_cuda() {
            assert_error!(
                Communicator::from_nccl_id(&NcclId([0; 128]), rank, size, s.device()),
                BadCommunicator { .. }
            );
            return Ok(());
        }
        let first_id = || {
            let own = s.upload(&[NcclId::new()?.0])?;
            own.iter()
                .reduce(op!(|first, _| first))
                .over(world)
                .run(s)
                .map(|id| NcclId(id.unwrap()))
        };
        assert_eq!(
            sum_of_ranks(&Communicator::from_nccl_id(&first_id()?, rank, size, s.device())?)?,
            (0..size).sum()
        );
        // SAFETY: these are NCCL's signatures, and the communicator is alive until it is destroyed.
        let ours = unsafe {
            let (nccl, mut theirs) =
                (libloading::Library::new("libnccl.so.2").unwrap(), std::ptr::null_mut());
            assert_eq!(
                nccl.get::<Init>(b"ncclCommInitRank").unwrap()(
                    &mut theirs,
                    size as i32,
                    first_id()?,
                    rank as i32
                ),
                0
            );
            let ours = Communicator::from_nccl(theirs)?;
            assert_eq!(
                nccl.get::<unsafe extern "C" fn(*mut std::ffi::c_void) -> i32>(b"ncclCommDestroy")
                    .unwrap()(theirs),
                0
            );
            ours
        };
        assert_eq!((ours.rank(), ours.size(), sum_of_ranks(&ours)?), (rank, size, (0..size).sum()));
        Ok(())
    });
}
