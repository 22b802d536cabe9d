//! Timing beside a peer on one stream, random data, and the rows that are printed.

use cudarc::driver::sys;
use libloading::Library;
use rayon::prelude::*;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use warpiter::prelude::*;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
pub type Work<'a> = &'a mut dyn FnMut() -> Result<()>;

pub const HEADER: &str = "suite\tcase\tbytes\tours_us\tpeer\tpeer_us\tmemcpy_us";
/// The run-time factor in the cases that have one.
pub const FACTOR: f32 = 0.37;
const WARM_UP: usize = 3;

type PeerFn = unsafe extern "C" fn(
    *mut u8,
    usize,
    *const c_void,
    *const c_void,
    *mut c_void,
    c_int,
    f32,
    *mut c_void,
) -> c_int;

/// The number of items in the large cases: 2^28, or `WARPITER_BENCH_ITEMS`.
pub fn large() -> usize {
    std::env::var("WARPITER_BENCH_ITEMS")
        .ok()
        .and_then(|items| items.parse().ok())
        .unwrap_or(1 << 28)
}

/// The lengths that a suite's cases have.
#[derive(clap::Args)]
pub struct Lengths {
    /// Take eight random lengths from 2^12 to 2^28, none of them a power of two
    #[arg(long, value_name = "SEED")]
    pub random: Option<u64>,
}

impl Lengths {
    pub fn or(&self, usual: &[usize]) -> Vec<usize> {
        let Some(seed) = self.random else { return usual.into() };
        let powers = (12..28).step_by(2).zip(random(8, seed, unit));
        powers
            .map(|(power, part)| (f64::from(power) + 2.0 * f64::from(part)).exp2() as usize | 1)
            .collect()
    }
}

/// A length, as the names of cases have it.
pub fn length_name(len: usize) -> String {
    if len.is_power_of_two() { format!("2^{}", len.ilog2()) } else { len.to_string() }
}

/// Seeded random items, made from 64 random bits each.
pub fn random<T: Send>(len: usize, seed: u64, item: impl Fn(u64) -> T + Sync + Send) -> Vec<T> {
    let bits = (0..len).into_par_iter().map(|index| {
        let bits = ((seed << 40) + index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (bits ^ bits >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9)
    });
    bits.map(|bits| item(bits ^ bits >> 29)).collect()
}

/// A float between 0 and 1.
pub fn unit(bits: u64) -> f32 {
    (bits >> 40) as f32 / (1 << 24) as f32
}

pub fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// Where each item of a layout is, in C order.
pub fn position(layout: &Layout, mut index: usize) -> usize {
    let axes = layout.shape().iter().zip(layout.strides()).rev();
    let offsets = axes.map(|(&extent, &stride)| {
        let coordinate = index % extent;
        index /= extent;
        coordinate as isize * stride
    });
    (layout.offset() + offsets.sum::<isize>()) as usize
}

/// Whether `holds` is true of all of `0..len`.
pub fn all(len: usize, holds: impl Fn(usize) -> bool + Sync) -> bool {
    (0..len).into_par_iter().all(&holds)
}

pub fn list<T: ToString>(numbers: &[T]) -> String {
    numbers.iter().map(T::to_string).collect::<Vec<_>>().join(",")
}

/// The median microseconds of as many calls as fit in a third of a second, after one to warm up.
pub fn by_clock(work: Work<'_>) -> Result<f64> {
    work()?;
    let mut times = Vec::new();
    while times.iter().sum::<f64>() < 3e5 {
        let start = std::time::Instant::now();
        work()?;
        times.push(start.elapsed().as_secs_f64() * 1e6);
    }
    Ok(median(times))
}

/// Prints a row. A time that does not apply is left blank.
pub fn row(
    suite: &str,
    case: &str,
    bytes: usize,
    ours: f64,
    peer: Option<(&str, f64)>,
    memcpy: Option<f64>,
) {
    let show = |time: Option<f64>| time.map_or(String::new(), |time| format!("{time:.2}"));
    let (name, time) = peer.unzip();
    println!(
        "{suite}\t{case}\t{bytes}\t{ours:.2}\t{}\t{}\t{}",
        name.unwrap_or(""),
        show(time),
        show(memcpy)
    );
}

/// Turns a peer's CUDA status into a result.
pub fn status(code: c_int) -> Result<()> {
    if code == 0 { Ok(()) } else { Err(format!("the peer failed with CUDA error {code}").into()) }
}

/// Launches one block of 256 threads straight through the driver.
///
/// # Safety
/// The kernel takes these arguments, and is safe to run.
pub unsafe fn bare_launch(
    kernel: sys::CUfunction,
    stream: sys::CUstream,
    arguments: &mut [*mut c_void],
) -> Result<()> {
    let first = arguments.as_mut_ptr();
    // SAFETY: the caller guarantees that the arguments are the kernel's.
    let code =
        unsafe { sys::cuLaunchKernel(kernel, 1, 1, 1, 256, 1, 1, 0, stream, first, null_mut()) };
    Ok(code.result()?)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Timing {
    /// Calls are queued ahead, so only the GPU's time counts.
    Queued,
    /// Each call starts on an idle stream, so the time runs from enqueue to done.
    Idle,
}

impl Timing {
    /// A call on up to 2^22 items is timed as its user would wait for it.
    pub fn of(len: usize) -> Self {
        if len <= 1 << 22 { Self::Idle } else { Self::Queued }
    }
}

pub struct Bench {
    pub stream: Stream,
    filter: String,
    pub library: Library,
    scratch: Buffer<u8>,
}

impl Bench {
    pub fn new(filter: String) -> Result<Self> {
        let device = Device::cuda(0)?;
        eprintln!("on {device}");
        let stream = device.stream()?;
        let mut context = null_mut();
        // SAFETY: the driver is initialised, and the library is the one that `xtask pack` built.
        let library = unsafe {
            sys::cuDevicePrimaryCtxRetain(&mut context, 0).result()?;
            sys::cuCtxSetCurrent(context).result()?;
            Library::new(std::env::current_exe()?.with_file_name("libpeers.so"))?
        };
        Ok(Self { scratch: stream.zeros(1 << 24)?, stream, filter, library })
    }

    /// Whether any case that starts with `prefix` is to be run.
    pub fn wants(&self, prefix: &str) -> bool {
        prefix.starts_with(&self.filter) || self.filter.starts_with(prefix)
    }

    pub fn raw_stream(&self) -> sys::CUstream {
        self.stream.cuda_handle().unwrap_or_default().cast()
    }

    /// A call to the peer `name`, which reads `len` items of `inputs` and writes `out`.
    pub fn peer<T: DeviceValue, U: DeviceValue>(
        &self,
        name: &str,
        inputs: [&Buffer<T>; 2],
        len: usize,
        out: &Buffer<U>,
    ) -> Result<impl FnMut() -> Result<()> + use<T, U>> {
        // SAFETY: every peer has this signature.
        let function: PeerFn =
            unsafe { *self.library.get(name.replace(['/', '-'], "_").as_bytes())? };
        let (scratch, bytes, stream) =
            (self.scratch.as_device_ptr(), self.scratch.len(), self.raw_stream());
        let ([x, y], out, len) =
            (inputs.map(Buffer::as_device_ptr), out.as_device_ptr(), c_int::try_from(len)?);
        Ok(move || {
            // SAFETY: each case gives its peer the types that it has in `core.cu`, and keeps them alive.
            status(unsafe {
                function(scratch, bytes, x.cast(), y.cast(), out.cast(), len, FACTOR, stream.cast())
            })
        })
    }

    /// The median microseconds of each piece of work, by device events. They take turns.
    pub fn time<const N: usize>(
        &self,
        (timing, rounds): (Timing, usize),
        mut works: [Work<'_>; N],
    ) -> Result<[f64; N]> {
        let mut events = vec![[[null_mut(); 2]; N]; WARM_UP + rounds];
        let mut times = [(); N].map(|()| Vec::new());
        // SAFETY: each event is created, recorded on a live stream, read after a wait, and destroyed.
        unsafe {
            events
                .as_flattened_mut()
                .as_flattened_mut()
                .iter_mut()
                .try_for_each(|event| sys::cuEventCreate(event, 0).result())?;
            for round in &events {
                for (work, &[start, end]) in works.iter_mut().zip(round) {
                    if timing == Timing::Idle {
                        self.stream.synchronize()?;
                    }
                    sys::cuEventRecord(start, self.raw_stream()).result()?;
                    work()?;
                    sys::cuEventRecord(end, self.raw_stream()).result()?;
                }
            }
            self.stream.synchronize()?;
            for round in &events[WARM_UP..] {
                for (times, &[start, end]) in times.iter_mut().zip(round) {
                    let mut milliseconds = 0.0;
                    sys::cuEventElapsedTime(&mut milliseconds, start, end).result()?;
                    times.push(f64::from(milliseconds) * 1e3);
                }
            }
            events
                .as_flattened()
                .as_flattened()
                .iter()
                .try_for_each(|&event| sys::cuEventDestroy_v2(event).result())?;
        }
        Ok(times.map(median))
    }

    /// The median microseconds of work that takes so long that a few rounds will do.
    pub fn time_large(&self, work: Work<'_>) -> Result<f64> {
        Ok(self.time((Timing::Queued, 9), [work])?[0])
    }

    /// Times a case that reads and writes `bytes` in all, beside its peer and a memcpy that does too.
    pub fn compare(
        &self,
        case: &str,
        (len, bytes): (usize, usize),
        ours: Work<'_>,
        peer: Work<'_>,
    ) -> Result<()> {
        let timing = (Timing::of(len), if Timing::of(len) == Timing::Idle { 300 } else { 30 });
        let [ours, peer] = self.time(timing, [ours, peer])?;
        let (from, mut to) = (
            self.stream.upload(&random(bytes / 16, 9, |bits| bits))?,
            self.stream.zeros(bytes / 16)?,
        );
        let [memcpy] =
            self.time(timing, [&mut || Ok(transform(&from, &mut to).run(&self.stream)?)])?;
        let case = format!("{case}/{}", length_name(len));
        row("core", &case, bytes, ours, Some(("cub", peer)), (bytes > 0).then_some(memcpy));
        Ok(())
    }
}
