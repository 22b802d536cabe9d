//! What is in the PTX.

use crate::{cpu, needs_core};
use warpiter::Result;
use warpiter::prelude::*;

#[test]
fn each_cache_policy_is_its_own_load() -> Result<()> {
    needs_core();
    let (x, mut y) = (cpu().zeros::<u32>(1)?, cpu().zeros::<u32>(1)?);
    macro_rules! check {
        ($($policy:ident $operator:literal)*) => {$(
            let variants = transform(CacheModifiedInputIterator::new(&x, cache::$policy), &mut y).ptx()?;
            assert!(variants[0].contains(concat!("ld.global.", $operator, ".v4.b32")));
            for ptx in variants {
                assert_eq!(ptx.matches("ld.global").count(), ptx.matches(concat!("ld.global.", $operator)).count());
            }
        )*};
    }
    check!(All "ca" Global "cg" Streaming "cs" Volatile "cv" NonCoherent "nc");
    Ok(())
}

#[test]
fn each_store_policy_is_its_own_store() -> Result<()> {
    needs_core();
    let (x, mut y) = (cpu().zeros::<u32>(1)?, cpu().zeros::<u32>(1)?);
    macro_rules! check {
        ($($policy:ident $operator:literal)*) => {$(
            let variants = transform(&x, CacheModifiedOutputIterator::new(&mut y, cache::$policy)).ptx()?;
            assert!(variants[0].contains(concat!("st.global.", $operator, ".v4.b32")));
            for ptx in variants {
                assert_eq!(ptx.matches("st.global").count(), ptx.matches(concat!("st.global.", $operator)).count());
            }
        )*};
    }
    check!(Global "cg" Streaming "cs" WriteThrough "wt");
    Ok(())
}

#[test]
fn adaptors_keep_vector_loads_and_pay_nothing_for_panics() -> Result<()> {
    needs_core();
    let (x, y) = (cpu().zeros::<f32>(1)?, cpu().zeros::<f32>(1)?);
    let ptx = x.iter().zip(&y).map(op!(|(a, b)| a * b)).sum().ptx()?.remove(0);
    assert!(ptx.contains("ld.global.nc.v4.b32") && ptx.contains(".target sm_70"));
    for absent in [".local", "call", "warpiter_reporter", "vote", "fma"] {
        assert!(!ptx.contains(absent), "{absent} in:\n{ptx}");
    }
    Ok(())
}

#[test]
fn float_methods_need_no_stack_and_halves_convert_in_hardware() -> Result<()> {
    needs_core();
    let x = cpu().zeros::<f16>(1)?;
    let ptx =
        x.iter().cast::<f32>().map(op!(|v| v.exp().ln().powf(v).sqrt())).to_vec().ptx()?.remove(0);
    assert!(ptx.contains("cvt.f32.f16") && ptx.contains("sqrt.rn.f32"));
    assert!(!ptx.contains(".local") && !ptx.contains(".f64"));
    Ok(())
}

#[test]
fn ops_on_halves_compute_in_hardware() -> Result<()> {
    needs_core();
    let (x, y) = (cpu().zeros::<f16>(1)?, cpu().zeros::<bf16>(1)?);
    let half = x.iter().map(op!(|v| v * v + v)).to_vec().ptx()?.remove(0);
    let brain =
        y.iter().map(op!(|v| if v < v * v { v * v + v } else { v })).to_vec().ptx()?.remove(0);
    assert!(half.contains("mul.rn.f16") && half.contains("add.rn.f16"));
    assert!(brain.contains("cvt.rn.bf16x2.f32"));
    assert!(
        ["lt", "gt", "leu", "geu"].iter().any(|test| brain.contains(&format!("setp.{test}.f32")))
    );
    assert!(half.lines().count() < 400 && brain.lines().count() < 600, "{half}{brain}");
    Ok(())
}

#[test]
fn sorts_and_chains_whose_ops_cannot_panic_pay_nothing_for_panics() -> Result<()> {
    needs_core();
    let (x, mut y, offsets) =
        (cpu().zeros::<u32>(1)?, cpu().zeros::<u32>(1)?, cpu().zeros::<i32>(2)?);
    let sort = segmented_sort(&x, &offsets, &mut y).ptx()?;
    let chain = x
        .iter()
        .segments(&offsets)
        .with_fold(Max)
        .map(op!(|(v, top)| v ^ top))
        .scan(Sum)
        .store(&mut y)
        .ptx()?;
    assert!(sort.iter().chain(&chain).all(|ptx| !ptx.contains("// panics")));
    Ok(())
}

#[test]
fn indexed_parameters_are_not_copied_to_local_memory() -> Result<()> {
    needs_core();
    let (x, weights) = (cpu().zeros::<u8>(1)?, [1.0f32; 8]);
    let lookups = x.iter().map(op!(|i| weights[i as usize % 8])).to_vec().ptx()?;
    let (view, mut y) = (strided_iter(x.view(Layout::row_major(&[1, 1])?)?), cpu().zeros::<u8>(1)?);
    let mut strided = view.clone().indexed().map(op!(|([i, _], v)| v ^ i as u8)).to_vec().ptx()?;
    strided.extend(view.clone().to_vec().ptx()?);
    strided.extend(reduce_axes(view, &[0], &mut y, Sum, 0).ptx()?);
    assert!(strided.iter().all(|ptx| ptx.contains("ld.global.nc") && !ptx.contains("cvta.param")));
    assert!(lookups.iter().chain(&strided).all(|ptx| !ptx.contains(".local")));
    Ok(())
}

#[test]
fn values_lengths_and_strides_are_not_part_of_a_kernel() -> Result<()> {
    needs_core();
    let x = cpu().zeros::<u8>(100)?;
    let ptx = |k: u8, layout| strided_iter(x.view(layout)?).map(op!(|v| v ^ k)).max().ptx();
    assert_eq!(ptx(1, Layout::row_major(&[7])?)?, ptx(2, Layout::new(&[3, 2], &[1, 30], 5)?)?);

    let floats = cpu().zeros::<[f32; 3]>(1)?;
    assert_eq!(
        x.iter().to_vec().ptx()?,
        floats.iter().to_vec().ptx()?,
        "plain copies do not depend on the type"
    );
    Ok(())
}

#[test]
fn shared_memory_has_its_own_loads_and_stores() -> Result<()> {
    needs_core();
    use warpiter::kernel::{Slot, thread};
    #[kernel]
    fn mirror(input: &[u32], output: &[Slot<u32>], #[shared] tile: &[Slot<u32>; 64]) {
        let own = thread::thread_idx().x;
        tile[own].set(input[own]);
        thread::sync_threads();
        output[own].set(tile[63 - own].get());
    }
    let (x, mut y) = (cpu().zeros(64)?, cpu().zeros(64)?);
    let ptx = mirror(Launch::new(1, 64), &x, &mut y).ptx()?.remove(0);
    for access in ["st.shared.b32", "ld.shared.b32"] {
        assert!(ptx.contains(access), "no {access} in:\n{ptx}");
    }
    Ok(())
}

#[test]
fn no_algorithm_pays_for_panics_that_its_op_cannot_have() -> Result<()> {
    needs_core();
    let s = &cpu();
    let (x, offsets, mut y, mut count) =
        (&s.zeros::<u32>(1)?, &s.zeros::<u32>(2)?, s.zeros::<u32>(1)?, s.zeros(1)?);
    // With overflow checks, which a closure here would bring, some kernels also check their own sums.
    let (fold, less) = (BitXor, Greater);
    let all = [
        inclusive_scan(x, &mut y, fold).ptx()?,
        unique(x, &mut y, &mut count).ptx()?,
        reduce_by_key(x, x, DiscardIterator::new(), &mut y, &mut count, fold).ptx()?,
        segmented_reduce(x, offsets, &mut y, fold, 0).ptx()?,
        histogram_even(x, &mut y, 0..9).ptx()?,
        merge(x, x, &mut y).by(less).ptx()?,
        radix_sort(x, &mut y).ptx()?,
        merge_sort(x, &mut y, less).ptx()?,
        top_k(x, &mut y).ptx()?,
    ];
    for (number, ptx) in all.iter().enumerate() {
        assert!(!ptx.concat().contains("warpiter_reporter"), "job {number}");
    }
    Ok(())
}

#[test]
fn adaptors_can_nest_deeply() -> Result<()> {
    needs_core();
    macro_rules! twice {
        ($input:expr;) => { $input.map(op!(|v: u32| v.rotate_left(3) ^ 1)) };
        ($input:expr; $level:tt $($rest:tt)*) => { twice!(twice!($input; $($rest)*); $($rest)*) };
    }
    let job = twice!(CountingIterator::new(0u32).take(1); 2 4 8 16 32).sum();
    assert!(job.ptx()?.concat().contains(".entry"));
    assert_eq!(job.run(&cpu())?, (0..32).fold(0u32, |v, _| v.rotate_left(3) ^ 1));
    Ok(())
}

#[test]
fn only_a_recursive_kernel_checks_its_depth() -> Result<()> {
    needs_core();
    #[device]
    fn scramble(n: u32) -> u32 {
        if n == 0 { 1 } else { scramble(n >> 1).rotate_left(n) ^ 5 }
    }
    let x = cpu().zeros::<u32>(1)?;
    for ptx in x.iter().map(op!(|n| scramble(n))).to_vec().ptx()? {
        // It is declared, called and defined, and its panic can be reported.
        assert_eq!(
            ptx.lines().filter(|line| line.contains(".func warpiter_too_deep(")).count(),
            2,
            "{ptx}"
        );
        assert!(ptx.contains("call warpiter_too_deep") && ptx.contains("warpiter_reporter"));
    }
    assert!(!x.iter().map(op!(|n| n ^ 5)).to_vec().ptx()?.concat().contains("too_deep"));
    Ok(())
}

/// ptxas would leave generic loads and stores as they are, and they are slower.
#[test]
fn a_kernels_shared_memory_has_instructions_of_its_own() -> Result<()> {
    use warpiter::kernel::*;

    #[kernel]
    fn reverse(items: &[Slot<f32>], #[shared] tile: &[Slot<f32>; 64]) {
        let own = thread::thread_idx().x % 64;
        tile[own].set(items[own].get());
        thread::sync_threads();
        items[own].set(tile[63 - own].get());
    }
    needs_core();
    let ptx = reverse(Launch::new(1, 64), &mut cpu().zeros(64)?).ptx()?.remove(0);
    assert!(ptx.contains("st.shared.b32") && ptx.contains("ld.shared.b32"), "{ptx}");
    Ok(())
}
