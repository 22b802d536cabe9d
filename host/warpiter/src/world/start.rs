//! The ways to make a communicator.

use super::Communicator;
use super::engine::{Link, refusal};
use super::nccl::{self, NcclEngine, NcclId};
use crate::error::Result;
use crate::runtime::Device;
use std::ffi::c_void;
use std::sync::Arc;

/// Variables that MPI's launchers set. The first two have the number of ranks.
const OF_MPI: [&str; 4] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "PMIX_RANK", "PMI_RANK"];
/// The number of processes under Slurm's `srun` and under `torchrun`, which also start programs that are alone.
const OF_OTHERS: [&str; 2] = ["SLURM_STEP_NUM_TASKS", "WORLD_SIZE"];

/// The variable that shows a launcher, and the number of ranks if one says that.
fn launcher() -> Option<(&'static str, Option<usize>)> {
    let sized = |name| Some((name, Some(std::env::var(name).ok()?.trim().parse().ok()?)));
    let sized = OF_MPI[..2]
        .iter()
        .copied()
        .find_map(sized)
        .or_else(|| OF_OTHERS.into_iter().filter_map(sized).find(|&(_, size)| size > Some(1)));
    sized
        .or_else(|| Some((OF_MPI.into_iter().find(|name| std::env::var_os(name).is_some())?, None)))
}

impl Communicator {
    /// The ranks that `mpirun` or `srun` has started, or with no launcher a world of one on [`Device::best`].
    ///
    /// The ranks on one machine take its GPUs in turn, and use NCCL. If there are none they are on the CPU, and use MPI.
    /// `WARPITER_DEVICE` overrides a rank's choice. MPI is started unless the program has done that, and then ends with the process.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// let world = Communicator::from_env()?;
    /// println!("rank {} of {} is on {}", world.rank(), world.size(), world.device());
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`BadCommunicator`](crate::Error::BadCommunicator) under a launcher if the `mpi` feature is off, if MPI does not find the
    /// launcher's ranks, if only some ranks have a GPU, or if NCCL is missing or fails.
    pub fn from_env() -> Result<Self> {
        let Some((variable, size)) = launcher() else { return Self::alone(Device::best()?) };
        #[cfg(feature = "mpi")]
        {
            let world = super::mpi::world()?;
            let found = mpi::topology::Communicator::size(&world) as usize;
            match size.filter(|&size| size != found) {
                Some(size) => Err(refusal(format!(
                    "{variable} says that there are {size} ranks, and MPI finds {found}: start the program with that MPI's `mpirun`"
                ))),
                None => Self::through_mpi(&world, device_of_rank),
            }
        }
        #[cfg(not(feature = "mpi"))]
        {
            let ranks = size.map_or("ranks".into(), |size| format!("{size} ranks"));
            Err(refusal(format!(
                "{variable} says that a launcher has started {ranks}, and warpiter is built without its `mpi` feature"
            )))
        }
    }

    /// A world of one, which needs neither NCCL nor MPI.
    ///
    /// # Errors
    /// [`BadCommunicator`](crate::Error::BadCommunicator) if `WARPITER_TIMEOUT` cannot be understood.
    pub fn alone(device: Device) -> Result<Self> {
        Ok(Self::new([0, 1], device, Arc::new(Link::new()?), None))
    }

    /// One rank of `size`, on a GPU. It waits until all have made this call with the same id.
    ///
    /// # Errors
    /// [`BadCommunicator`](crate::Error::BadCommunicator) if `rank` is not below `size`, if the device is not a GPU, if NCCL is
    /// missing or fails, or if the others do not come within `WARPITER_TIMEOUT`.
    pub fn from_nccl_id(id: &NcclId, rank: usize, size: usize, device: &Device) -> Result<Self> {
        let Some(count) = i32::try_from(size).ok().filter(|_| rank < size) else {
            return Err(refusal(format!("there is no rank {rank} of {size}")));
        };
        let (gpu, link) = (nccl::gpu_of(device)?, Arc::new(Link::new()?));
        let engine = NcclEngine::from_id(id, [rank as i32, count], gpu, link.clone())?;
        Ok(Self::new([rank, size], device.clone(), link, Some(Box::new(engine))))
    }

    /// The ranks of a caller's `ncclComm_t`, all of which make this call. The result works on a duplicate, so the caller's
    /// own exchanges cannot meet ours, and the caller can destroy its communicator at any time.
    ///
    /// # Safety
    /// `communicator` is alive, is of the `libnccl.so.2` that the process has loaded, and is not in use on another thread.
    ///
    /// # Errors
    /// [`BadCommunicator`](crate::Error::BadCommunicator) if it is null, or if NCCL is missing or fails.
    pub unsafe fn from_nccl(communicator: *mut c_void) -> Result<Self> {
        if communicator.is_null() {
            return Err(refusal("the NCCL communicator is null"));
        }
        let link = Arc::new(Link::new()?);
        // SAFETY: the caller vouches for the communicator.
        let (engine, place, device) = unsafe { NcclEngine::duplicate(communicator, link.clone())? };
        Ok(Self::new(place, device, link, Some(Box::new(engine))))
    }

    /// A rank for each of this process's GPUs that are listed. Each needs a thread of its own, as its jobs wait for the others'.
    ///
    /// # Errors
    /// [`BadCommunicator`](crate::Error::BadCommunicator) if the list is empty, if it has several devices and one is there twice
    /// or is not a GPU, or if NCCL is missing or fails.
    pub fn from_devices(devices: &[Device]) -> Result<Vec<Self>> {
        match devices {
            [] => return Err(refusal("there are no devices")),
            [only] => return Ok(vec![Self::alone(only.clone())?]),
            _ => {}
        }
        let gpus = devices.iter().map(nccl::gpu_of).collect::<Result<Vec<_>>>()?;
        for (rank, gpu) in gpus.iter().enumerate() {
            if gpus[..rank].contains(gpu) {
                return Err(refusal(format!("{gpu:?} is there twice")));
            }
            // Within a process, NCCL's kernels can reach into their peers' buffers.
            gpus.iter().for_each(|peer| _ = gpu.opens_to(peer));
        }
        let id = &NcclId::new()?;
        std::thread::scope(|scope| {
            let start = |(rank, device)| {
                scope.spawn(move || Self::from_nccl_id(id, rank, devices.len(), device))
            };
            let threads: Vec<_> = devices.iter().enumerate().map(start).collect();
            let join = |thread: std::thread::ScopedJoinHandle<'_, _>| {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            threads.into_iter().map(join).collect()
        })
    }
}

/// The device of the rank with this number on its machine.
#[cfg(feature = "mpi")]
fn device_of_rank(local_rank: usize) -> Result<Device> {
    let best = Device::best;
    if std::env::var_os("WARPITER_DEVICE").is_some_and(|name| !name.is_empty()) {
        return best();
    }
    match crate::cuda::Driver::count()? {
        0 => best(),
        gpus => Device::cuda(local_rank % gpus),
    }
}

#[cfg(feature = "mpi")]
impl Communicator {
    /// The ranks of a caller's MPI communicator, all of which make this call. Each is on the device that it gives, and those
    /// are all GPUs or all CPUs. The result works on a duplicate.
    ///
    /// # Errors
    /// [`BadCommunicator`](crate::Error::BadCommunicator) if only some ranks have a GPU, or if NCCL is missing or fails.
    pub fn from_mpi(
        communicator: &impl mpi::topology::Communicator,
        device: &Device,
    ) -> Result<Self> {
        Self::through_mpi(communicator, |_| Ok(device.clone()))
    }

    fn through_mpi(
        communicator: &impl mpi::topology::Communicator,
        device_of: impl FnOnce(usize) -> Result<Device>,
    ) -> Result<Self> {
        const FAILED: u8 = 2;
        let link = Arc::new(Link::new()?);
        let engine = super::mpi::MpiEngine::new(communicator, link.clone())?;
        let (place @ [rank, size], device) = (engine.place, device_of(engine.local_rank()?));
        if size == 1 {
            return Self::alone(device?);
        }
        // Each rank tells the others whether it has a GPU or has failed, and the first also NCCL's id.
        let own = device.and_then(|device| {
            let mut card = [u8::from(device.is_cuda()); 129];
            if device.is_cuda() {
                nccl::gpu_of(&device).and_then(|_| nccl::load())?;
                if rank == 0 {
                    card[1..].copy_from_slice(&NcclId::new()?.0);
                }
            }
            Ok((device, card))
        });
        let cards = engine.gather(own.as_ref().map_or([FAILED; 129], |own| own.1))?;
        let (device, [kind, ..]) = own?;
        match cards.iter().position(|card| card[0] != kind) {
            Some(other) if cards[other][0] == FAILED => {
                Err(refusal(format!("rank {other} cannot use its device")))
            }
            Some(other) => Err(refusal(format!("only one of ranks {rank} and {other} has a GPU"))),
            None if device.is_cuda() => {
                let [_, id @ ..] = cards[0];
                Self::from_nccl_id(&NcclId(id), rank, size, &device)
            }
            None => Ok(Self::new(place, device, link, Some(Box::new(engine)))),
        }
    }
}
