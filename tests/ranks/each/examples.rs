//! The examples, which check themselves.

#[path = "../../../examples/sort_records.rs"]
mod sort_records;
#[path = "../../../examples/transpose_3d.rs"]
mod transpose_3d;

#[test]
fn the_examples_pass_their_checks() {
    crate::on_device(|_, _| sort_records::main().and_then(|()| transpose_3d::main()));
}
