//! Foreign kernels. With no GPU, only layouts and refusals can be checked.

use crate::streams::stall;
use crate::{assert_error, on_gpu, words};
use std::alloc::{GlobalAlloc, System};
use std::cell::Cell;
use std::path::PathBuf;
use warpiter::foreign::{Argument, ArgumentList, ConditionalHandle, Module};
use warpiter::prelude::*;
use warpiter::{Error, Result};

const ADD: &str = "\
.version 7.0
.target sm_70
.address_size 64
.visible .entry add(.param .u64 from, .param .u64 to, .param .u32 addend) {
    .reg .b64 a, b;
    .reg .b32 v, w;
    ld.param.u64 a, [from];
    ld.param.u64 b, [to];
    ld.param.u32 w, [addend];
    ld.u32 v, [a];
    add.u32 v, v, w;
    st.u32 [b], v;
}
.visible .entry nothing() { ret; }
.visible .entry last(.param .align 4 .b8 items[4000], .param .u64 to) {
    .reg .b64 b;
    .reg .b32 v;
    ld.param.u64 b, [to];
    ld.param.u32 v, [items+3996];
    st.u32 [b], v;
}
";

#[derive(Clone, Copy, Argument)]
#[repr(C)]
struct Inner {
    tag: u8,
    z: Complex<f32>,
}

#[derive(Clone, Copy, Argument)]
#[repr(C)]
struct Outer<'a> {
    flag: bool,
    z: Complex<f64>,
    inner: [Inner; 2],
    data: &'a Buffer<i32>,
    last: i16,
}

#[derive(Clone, Copy, Argument)]
#[repr(C, align(32))]
struct Wide<T>(T);

#[test]
fn the_cpu_refuses_modules() {
    assert_error!(Module::load(&Device::cpu(), ADD), UnsupportedDevice { .. });
}

/// Runs a test with each form of `kernels.cu`, which a packed folder has.
fn with_each_form(test: impl Fn(&Stream, &Module) -> Result<()>) {
    on_gpu(|s| {
        let dir =
            PathBuf::from(std::env::var_os("WARPITER_PACKED").expect("this test needs a pack"));
        ["ptx", "cubin", "fatbin"].into_iter().try_for_each(|form| {
            let image = std::fs::read(dir.join("foreign").with_extension(form)).unwrap();
            assert_error!(Module::load(s.device(), &image[..image.len() / 2]), BadModule { .. });
            test(s, &Module::load(s.device(), image)?)
        })
    });
}

#[test]
fn layouts_are_those_that_the_cuda_source_asserts() {
    let layouts = [
        Inner::LAYOUT,
        Outer::LAYOUT,
        Wide::<u8>::LAYOUT,
        Complex::<f64>::LAYOUT,
        <[u16; 3]>::LAYOUT,
    ];
    assert_eq!(
        layouts.map(|layout| (layout.size(), layout.align())),
        [(16, 8), (80, 16), (32, 32), (16, 16), (6, 2)]
    );
}

/// The bits of a value, as the kernel echoes them.
fn word<T: Copy>(value: T) -> u64 {
    let mut word = 0u64;
    // SAFETY: every value in these tests has at most 8 bytes, and no padding.
    unsafe { (&raw mut word).cast::<T>().write(value) };
    word
}

#[test]
#[cfg_attr(not(gpu), ignore = "needs a GPU")]
fn a_large_argument_arrives_whole() {
    on_gpu(|s| {
        let (last, mut found) =
            (Module::load(s.device(), ADD)?.kernel("last")?, s.zeros::<u32>(1)?);
        let items: [u32; 1000] = std::array::from_fn(|k| k as u32);
        // SAFETY: it writes one word.
        unsafe { last.launch(Launch::new(1, 1), (items, &mut found)) }.run(s)?;
        assert_eq!(found.to_vec(s)?, [999]);
        Ok(())
    });
}

#[test]
#[ignore = "needs a GPU, and the kernels that `cargo xtask pack` builds"]
fn every_type_of_argument_arrives_whole() {
    with_each_form(|s, module| {
        let (echo, data) = (module.kernel("echo")?, &s.upload(&[i32::MIN + 5])?);
        macro_rules! check {
            ($end:ident, $flag:expr) => {
                let (double, single) = (Complex::new(f64::$end, f64::from_bits(1)), Complex::new(-0.0, f32::$end));
                let inner = [Inner { tag: 1, z: single }, Inner { tag: u8::MAX, z: -single }];
                let (outer, triple) = (Outer { flag: $flag, z: -double, inner, data, last: i16::$end }, [1, u16::$end, 3]);
                let (handle, pointer) = (ConditionalHandle::from_raw(u64::$end ^ 6), std::ptr::without_provenance_mut::<u8>(usize::$end));
                let expected = check!(@words
                    $flag, f64::$end, i8::$end, double.re, double.im, u8::$end, i64::$end, f16::$end, single, i16::$end,
                    u64::$end, bf16::$end, f32::$end, u16::$end, usize::$end, i32::$end, handle, u32::$end, i32::MIN + 5, triple,
                    $flag, -double.re, -double.im, 1u8, single, u8::MAX, -single, i32::MIN + 5, i16::$end, !$flag, 9u8, pointer
                );
                check!(@launch expected,
                    $flag, f64::$end, i8::$end, double, u8::$end, i64::$end, f16::$end, single, i16::$end, u64::$end, bf16::$end,
                    f32::$end, u16::$end, usize::$end, i32::$end, handle, u32::$end, data, triple, outer, !$flag, Wide(9u8), pointer
                );
            };
            (@words $($value:expr),*) => { [$(word($value)),*] };
            (@launch $expected:ident, $($argument:expr),*) => {
                let (mut y, mut z, mut list) = (s.full(32, 7u64)?, s.full(32, 7u64)?, ArgumentList::new());
                list$(.push($argument))*.push(&mut z);
                // SAFETY: it reads one item of `data`, and writes 32 words.
                unsafe {
                    echo.launch(Launch::new(1, 1), ($($argument,)* &mut y)).run(s)?;
                    echo.launch(Launch::new(1, 1), list).run(s)?;
                }
                assert_eq!([y.to_vec(s)?, z.to_vec(s)?], [$expected; 2]);
            };
        }
        check!(MIN, false);
        check!(MAX, true);
        Ok(())
    });
}

#[test]
#[ignore = "needs a GPU, and the kernels that `cargo xtask pack` builds"]
fn large_shared_memory_and_cooperative_grids_and_clusters_are_launched() {
    with_each_form(|s, module| {
        let (mut host, reverse, meet) =
            (words(1, 15_000), module.kernel("reverse")?, module.kernel("meet")?);
        let (mut x, mut count, mut seen) =
            (s.upload(&host)?, s.zeros::<u32>(1)?, s.zeros::<u32>(32)?);
        // SAFETY: each has room for its items, or is refused.
        unsafe {
            reverse.launch(Launch::new(1, 256).shared_bytes(60_000), (&mut x, 15_000u32)).run(s)?;
            let too_much =
                reverse.launch(Launch::new(1, 256).shared_bytes(1 << 20), (&mut x, 0u32));
            assert_error!(too_much.run(s), LaunchTooLarge { asked: 1_048_576, .. });
            meet.launch(Launch::new(32, 64).cooperative(), (&mut count, &mut seen)).run(s)?;
            let too_many =
                meet.launch(Launch::new(1 << 20, 64).cooperative(), (&mut count, &mut seen));
            assert_error!(too_many.run(s), LaunchTooLarge { what: "cooperating blocks", .. });
        }
        host.reverse();
        assert_eq!((x.to_vec(s)?, seen.to_vec(s)?), (host, vec![32 * 64; 32]));

        // They were compiled only if the GPU has clusters.
        if let (Ok(ranks), Ok(paired)) = (module.kernel("ranks"), module.kernel("paired")) {
            // SAFETY: there is a slot for each block.
            unsafe {
                ranks.launch(Launch::new((8, 4), 1).cluster((4, 2)), (&mut seen,)).run(s)?;
                assert_error!(
                    ranks.launch(Launch::new(32, 1).cluster(32), (&mut seen,)).run(s),
                    LaunchTooLarge { .. }
                );
                paired.launch(Launch::new(4, 1), ()).run(s)?;
                assert_error!(paired.launch(Launch::new(3, 1), ()).run(s), BadLaunch { .. });
                assert_error!(
                    paired.launch(Launch::new(4, 1).cluster(4), ()).run(s),
                    BadLaunch { .. }
                );
            }
            assert!(
                seen.to_vec(s)?.into_iter().eq((0..32).map(|block| block / 8 % 2 * 4 + block % 4))
            );
        }
        Ok(())
    });
}

#[test]
#[cfg_attr(not(gpu), ignore = "needs a GPU")]
fn mistakes_are_named_before_anything_runs() {
    assert_error!(Module::load(&Device::cpu(), ""), BadModule { .. });
    on_gpu(|s| {
        let Err(Error::BadModule { log }) =
            Module::load(s.device(), ADD.replace("add.u32", "ad.u32"))
        else {
            panic!("it loaded")
        };
        assert!(log.contains("line 11"), "{log}");
        let module = Module::load(s.device(), ADD)?;
        assert_error!(module.kernel("sub"), NoKernel { .. });
        let (add, one, x, mut y) =
            (module.kernel("add")?, Launch::new(1, 1), s.upload(&[1u32])?, s.zeros::<u32>(1)?);
        assert!(add.parameter_sizes().eq([8, 8, 4]));
        // SAFETY: none of these reaches the kernel but the last, which does nothing.
        unsafe {
            assert_error!(
                add.launch(one, (&x, &mut y)).run(s),
                ArgumentCount { expected: 3, found: 2, .. }
            );
            assert_error!(
                add.launch(one, (&x, &mut y, 1usize)).run(s),
                ArgumentSize { index: 2, expected: 4, found: 8, .. }
            );
            assert_error!(
                add.launch(Launch::new(1, 1025), (&x, &mut y, 1u32)).run(s),
                LaunchTooLarge { .. }
            );
            let cpu = Device::cpu().stream()?;
            assert_error!(add.launch(one, (&x, &mut y, 1u32)).run(&cpu), ForeignModule { .. });
            assert_error!(
                add.launch(one, (&cpu.zeros::<u32>(1)?, &mut y, 1u32)).run(s),
                WrongDevice { .. }
            );
            add.launch(Launch::new(0, 1), (&x, &mut y, 1u32)).run(s)?;
            module.kernel("nothing")?.launch(one, ()).run(s)?;
        }
        assert_eq!(y.to_vec(s)?, [0]);
        Ok(())
    });
}

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: it is the system's.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: std::alloc::Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: `GlobalAlloc` asks the same of our caller as `System` asks of us.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: std::alloc::Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: `GlobalAlloc` asks the same of our caller as `System` asks of us.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: std::alloc::Layout) {
        // SAFETY: `GlobalAlloc` asks the same of our caller as `System` asks of us.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
#[cfg_attr(not(gpu), ignore = "needs a GPU")]
fn a_launch_allocates_nothing_and_is_ordered_by_its_buffers() {
    on_gpu(|s| {
        let (add, other) = (Module::load(s.device(), ADD)?.kernel("add")?, s.device().stream()?);
        let (mut x, mut y) = (s.zeros::<u32>(1)?, s.zeros::<u32>(1)?);
        let before = ALLOCATIONS.get();
        // SAFETY: it reads one item and writes one.
        unsafe { add.launch(Launch::new(1, 1), (&y, &mut x, 1u32)) }.run(s)?;
        assert_eq!(ALLOCATIONS.get(), before);
        stall(s)?;
        fill(&mut x, 40).run(s)?;
        // SAFETY: the kernel adds to one item of each buffer, and writes only `y`.
        unsafe { add.launch(Launch::new(1, 1), (&x, &mut y, 2u32)) }.run(&other)?;
        assert_eq!(y.to_vec(s)?, [42]);
        Ok(())
    });
}
