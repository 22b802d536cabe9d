//! Starts ranks of this program, which talk over loopback.

use std::process::{Command, Output};

/// Runs the tests that have this in their names on so many ranks, with more options for `mpirun`.
pub fn mpirun(ranks: usize, options: &[&str], tests: &str) -> Output {
    // NCCL takes several ranks on one GPU only as separate hosts.
    let script = r#"NCCL_HOSTID=rank$OMPI_COMM_WORLD_RANK exec "$@""#;
    let local = "--allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl self,vader \
                 --mca btl_vader_single_copy_mechanism none --mca oob_tcp_if_include lo --mca opal_signal 11";
    Command::new("mpirun")
        .args(local.split_whitespace())
        .args(options)
        .args(["-n", &ranks.to_string(), "sh", "-c", script, "sh"])
        .arg(std::env::current_exe().unwrap())
        .args([tests, "--test-threads=1", "--include-ignored", "--nocapture"])
        .envs([("NCCL_SOCKET_IFNAME", "lo"), ("NCCL_IB_DISABLE", "1"), ("NCCL_RAS_ENABLE", "0")])
        .envs([("WARPITER_TIMEOUT", "120"), ("RAYON_NUM_THREADS", "1")])
        .output()
        .expect("these tests need Open MPI's mpirun")
}

/// Checks that so many ranks have run some tests, and have passed them.
#[track_caller]
pub fn assert_passed(output: &Output, ranks: usize) {
    let [text, errors] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    let passed = text.matches("; 0 failed").count();
    assert!(passed == ranks && !text.contains(" 0 passed"), "{text}\n{errors}");
}

macro_rules! worlds {
    ($($name:ident: $ranks:literal),*) => {$(
        #[test]
        fn $name() {
            let output = mpirun($ranks, &[], "each::");
            assert_passed(&output, $ranks);
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        }
    )*};
}
worlds!(one_rank: 1, two_ranks: 2, three_ranks: 3, four_ranks: 4, five_ranks: 5);
