use warpiter::Result;
use warpiter::prelude::*;

fn aliases(flow: &mut Flow, x: &mut Data<u32>) -> Result<()> {
    flow.task((&*x, &mut *x), |_, _| Ok(()))
}

fn keeps_a_view(flow: &mut Flow, x: &Data<u32>) -> Result<()> {
    let mut kept = None;
    flow.task(x, |_, view| Ok(kept = Some(view)))
}

fn submits_from_a_body(flow: &mut Flow) -> Result<()> {
    flow.task((), |_, ()| flow.submit())
}

fn reads_an_import_too_soon(device: &Device, items: &mut [u32]) -> Result<()> {
    let mut flow = Flow::new(device);
    flow.import_mut(&mut *items)?;
    println!("{items:?}");
    flow.finalize()
}

fn ends_in_a_scope(flow: &mut Flow) -> Result<()> {
    flow.scope(|flow| flow.finalize())
}

fn lends_to_a_host_task(flow: &mut Flow) -> Result<()> {
    let mut calls = 0;
    flow.host_task((), |()| Ok(calls += 1))
}

fn main() {}
