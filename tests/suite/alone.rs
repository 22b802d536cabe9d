//! Communicators that need neither NCCL nor MPI. The tests of several ranks are a program of their own.

use crate::{assert_error, everywhere};
use warpiter::NcclId;
use warpiter::prelude::*;

#[test]
fn a_world_of_one_runs_the_plain_job_and_sends_nothing() {
    everywhere(|s| {
        let world = Communicator::from_devices(std::slice::from_ref(s.device()))?.remove(0);
        assert_eq!((world.rank(), world.size(), world.device()), (0, 1, s.device()));
        assert_eq!(s.upload(&[1u32, 2, 3])?.iter().sum().over(&world).run(s)?, 6);
        assert_eq!(world.traffic(), warpiter::Traffic::default());
        Ok(())
    });
}

#[test]
fn impossible_communicators_are_refused() {
    let best = Device::best().unwrap();
    assert_error!(Communicator::from_devices(&[]), BadCommunicator { .. });
    assert_error!(
        Communicator::from_devices(&[best.clone(), best.clone()]),
        BadCommunicator { .. }
    );
    assert_error!(
        Communicator::from_nccl_id(&NcclId([0; 128]), 2, 2, &best),
        BadCommunicator { .. }
    );
    // SAFETY: a null pointer is refused.
    assert_error!(unsafe { Communicator::from_nccl(std::ptr::null_mut()) }, BadCommunicator { .. });
}

#[test]
#[ignore = "it is the child of another test"]
fn print_the_world() {
    println!("{:?}", Communicator::from_env().map(|world| world.size()));
}

#[test]
fn a_launcher_whose_ranks_cannot_be_reached_is_an_error() {
    let (refused, alone) = ("Err(BadCommunicator", "Ok(1)");
    let cases = [
        ("WORLD_SIZE", "1", alone),
        ("WARPITER_TIMEOUT", "0.5", alone),
        ("WARPITER_TIMEOUT", "soon", refused),
    ];
    let launchers = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS", "WORLD_SIZE"]
        .map(|name| (name, "4", refused));
    for (name, value, expected) in
        cases.into_iter().chain(launchers.into_iter().filter(|_| !cfg!(feature = "mpi")))
    {
        let mut child = std::process::Command::new(std::env::current_exe().unwrap());
        let output = child
            .args(["--ignored", "--nocapture", "print_the_world"])
            .env(name, value)
            .output()
            .unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains(expected), "{name}={value}");
    }
}
