//! Runs a kernel on the host: one block or one cluster at a time, with a coroutine for each thread.
//!
//! Shared memory starts as garbage, blocks run out of order, and a shuffle or barrier that not
//! every thread reaches is a panic. In users' kernels, as on a GPU, threads that have returned are not waited for.

use super::Register;
use super::coroutine::{Coroutine, CoroutineResult, DefaultStack, Yielder};
use crate::recursion::{MOST_DEPTH, swap_calls_left};
use crate::tuning::LANES;
use core::any::Any;
use core::cell::{Cell, OnceCell, RefCell};
use core::mem::MaybeUninit;
use std::boxed::Box;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::thread_local;
use std::{vec, vec::Vec};

const STACK_BYTES: usize = 512 << 10;
const GARBAGE: u128 = u128::MAX / 255 * 0xa5;

type Bits32 = MaybeUninit<u32>;
/// What a thread is resumed with: a shuffled word, or `None` if a thread that it waited for failed.
type Answer = Option<Bits32>;
type Payload = Box<dyn Any + Send>;

#[derive(Clone, Copy)]
enum State {
    Ready(Answer),
    /// The thread is waiting at a barrier, with its vote.
    AtBarrier(bool),
    AtBallot(bool),
    /// The thread is waiting at a shuffle, with the word that it gives and the lane that it takes from.
    AtShuffle(Bits32, usize),
    /// With the byte that it looks for in other lanes.
    AtMatch(u8),
    /// The thread is waiting for another block.
    Paused,
    Returned,
    Failed,
}

/// Unwinds a thread that leaves because another has failed.
struct Leave;

/// What is launched.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// The blocks along x, y and z.
    pub grid: [usize; 3],
    /// The threads of each.
    pub block: [usize; 3],
    /// The shared memory of each.
    pub shared_bytes: usize,
    /// How many neighbouring blocks run at once.
    pub cluster: usize,
    /// Whether the kernel is a user's.
    pub is_user: bool,
}

#[derive(Clone, Copy)]
struct Current {
    shape: Shape,
    thread: usize,
    block: usize,
    shared: *mut u8,
    yielder: *const Yielder<Answer, State>,
    /// The launch's first panic or fault.
    failure: *const OnceCell<Payload>,
}

thread_local! {
    static CURRENT: Cell<Option<Current>> = const { Cell::new(None) };
    static STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

impl Current {
    fn failure(&self) -> &OnceCell<Payload> {
        // SAFETY: `launch` keeps the cell until all of its coroutines have ended.
        unsafe { &*self.failure }
    }

    fn fail(&self, payload: Payload) {
        _ = self.failure().set(payload);
    }
}

/// Fails the launch that this thread is in, and says whether there is one.
pub(super) fn note_failure(raised: crate::failure::Raised) -> bool {
    CURRENT.get().map(|me| me.fail(Box::new(raised))).is_some()
}

pub(super) mod instructions {
    use super::*;

    fn current() -> Current {
        CURRENT.get().expect("called outside a kernel")
    }

    fn wait(state: State) -> Bits32 {
        let (me, calls_left) = (current(), swap_calls_left(MOST_DEPTH));
        // SAFETY: the yielder lives on this coroutine's own stack.
        let answer = unsafe { &*me.yielder }.suspend(state);
        CURRENT.set(Some(me));
        swap_calls_left(calls_left);
        answer.unwrap_or_else(|| resume_unwind(Box::new(Leave)))
    }

    pub(crate) fn thread_idx_x() -> usize {
        current().thread
    }

    pub(crate) fn block_idx_x() -> usize {
        current().block
    }

    pub(crate) fn grid_dim_x() -> usize {
        current().shape.grid[0]
    }

    pub(crate) fn only_in_own_kernels() {
        assert!(
            CURRENT.get().is_some_and(|me| me.shape.is_user),
            "only a `#[kernel]` has threads and blocks"
        );
    }

    pub(crate) fn place(register: Register) -> [u32; 3] {
        let (me, split) = (current(), |rank: usize, [x, y, _]: [usize; 3]| {
            [rank % x, rank / x % y, rank / x / y]
        });
        let place = match register {
            Register::Thread => split(me.thread, me.shape.block),
            Register::Block => split(me.block, me.shape.grid),
            Register::BlockSize => me.shape.block,
            Register::GridSize => me.shape.grid,
        };
        place.map(|number| number as u32)
    }

    pub(crate) fn lane_register() -> u32 {
        (current().thread % LANES) as u32
    }

    pub(crate) fn shared_size() -> u32 {
        current().shape.shared_bytes as u32
    }

    pub(crate) fn barrier() {
        any_in_block(false);
    }

    pub(crate) fn shared_memory() -> *mut u8 {
        current().shared
    }

    /// The address of a word of shared memory. A GPU would fault where this panics.
    pub(crate) fn shared_word(offset: u32, word: usize) -> *mut u8 {
        let (me, offset) = (current(), offset as usize);
        assert!(offset.is_multiple_of(word), "misaligned access to shared memory");
        assert!(offset + word <= me.shape.shared_bytes, "access outside shared memory");
        me.shared.wrapping_add(offset)
    }

    pub(crate) fn sync_threads() {
        any_in_block(false);
    }

    pub(crate) fn any_in_block(holds: bool) -> bool {
        // SAFETY: the answer to a vote is a number.
        unsafe { wait(State::AtBarrier(holds)).assume_init() != 0 }
    }

    pub(crate) fn ballot(holds: bool) -> u32 {
        // SAFETY: the scheduler writes each lane's answer before it resumes the lane.
        unsafe { wait(State::AtBallot(holds)).assume_init() }
    }

    pub(crate) fn match_byte(value: u32, lanes: u32) -> u32 {
        // SAFETY: the scheduler writes each lane's answer before it resumes the lane.
        lanes & unsafe { wait(State::AtMatch(value as u8)).assume_init() }
    }

    pub(crate) fn match_pair<const BIT: u32>(value: u32, lanes: u32) -> u32 {
        match_byte(value >> BIT & 3, lanes)
    }

    pub(crate) fn sync_warp() {
        ballot(false);
    }

    pub(crate) fn pause(_: u32) {
        wait(State::Paused);
    }

    /// An emulated lane waits for the others at its next shuffle. A vote would pass for progress, and hide a wait that is in vain.
    pub(crate) fn can_stop_waiting(is_ready: bool) -> bool {
        is_ready
    }

    /// The emulated shuffle makes this check itself.
    pub(crate) fn leave_if_a_lane_failed() {}

    pub(crate) fn shuffle_xor(value: Bits32, bit: u32) -> Bits32 {
        shuffle_from(value, thread_idx_x() as u32 ^ bit)
    }

    pub(crate) fn shuffle_up(value: Bits32, distance: u32) -> Bits32 {
        let lane = (thread_idx_x() % LANES) as u32;
        shuffle_from(value, lane.checked_sub(distance).unwrap_or(lane))
    }

    pub(crate) fn shuffle_down(value: Bits32, distance: u32) -> Bits32 {
        let lane = (thread_idx_x() % LANES) as u32;
        shuffle_from(value, if lane + distance < LANES as u32 { lane + distance } else { lane })
    }

    pub(crate) fn shuffle_from(value: Bits32, lane: u32) -> Bits32 {
        wait(State::AtShuffle(value, lane as usize % LANES))
    }
}

/// Lets a group go on if all of its live threads wait at `here`. Returns whether it did.
fn release(group: &mut [State], is_user: bool, here: fn(&State) -> bool) -> bool {
    let failed = |state: &State| matches!(state, State::Failed);
    let is_gone = |state: &State| failed(state) || is_user && matches!(state, State::Returned);
    if !group.iter().any(here) || !group.iter().all(|state| here(state) || is_gone(state)) {
        return false;
    }
    let before = group.to_vec();
    let intact = !before.iter().any(failed);
    let votes = before.iter().enumerate().fold(0, |votes, (thread, state)| {
        let holds = matches!(state, State::AtBarrier(true) | State::AtBallot(true));
        votes | u32::from(holds) << (thread % LANES)
    });
    for state in group.iter_mut().filter(|state| here(state)) {
        let mut word = Bits32::new(votes);
        if let State::AtShuffle(_, lane) = *state
            && let Some(&State::AtShuffle(theirs, _)) = before.get(lane)
        {
            word = theirs;
        }
        if let State::AtMatch(own) = *state {
            let is_alike =
                |other: &State| matches!(*other, State::AtMatch(theirs) if theirs == own);
            word = Bits32::new(
                before.iter().rfold(0, |lanes, other| lanes << 1 | u32::from(is_alike(other))),
            );
        }
        *state = State::Ready(intact.then_some(word));
    }
    true
}

/// Runs the blocks of one cluster. `blocks` has the place of each one's first thread.
fn run_cluster(blocks: &[Current], kernel: &'static dyn Fn()) {
    let place = blocks[0];
    let (threads, is_user) = (place.shape.block.iter().product(), place.shape.is_user);
    let start = |number: usize| {
        let (place, thread) = (blocks[number / threads], number % threads);
        let stack = STACKS.with_borrow_mut(Vec::pop);
        let stack =
            stack.unwrap_or_else(|| DefaultStack::new(STACK_BYTES).expect("no memory for a stack"));
        Coroutine::with_stack(stack, move |yielder: &Yielder<Answer, State>, _| {
            CURRENT.set(Some(Current { thread, yielder, ..place }));
            swap_calls_left(MOST_DEPTH);
            catch_unwind(AssertUnwindSafe(kernel))
        })
    };
    let mut coroutines: Vec<_> = (0..blocks.len() * threads).map(start).collect();
    let (mut states, mut has_news) = (vec![State::Ready(None); coroutines.len()], true);
    loop {
        for (state, coroutine) in states.iter_mut().zip(&mut coroutines) {
            let State::Ready(answer) = *state else { continue };
            *state = match coroutine.resume(answer) {
                CoroutineResult::Yield(waiting) => waiting,
                CoroutineResult::Return(Ok(())) => State::Returned,
                CoroutineResult::Return(Err(payload)) => {
                    place.fail(payload);
                    State::Failed
                }
            };
        }
        let mut moved = false;
        for block in states.chunks_mut(threads) {
            moved |= release(block, is_user, |state| matches!(state, State::AtBarrier(_)));
        }
        for warp in states.chunks_mut(threads).flat_map(|block| block.chunks_mut(LANES)) {
            moved |= release(warp, is_user, |state| matches!(state, State::AtShuffle(..)));
            moved |= release(warp, is_user, |state| matches!(state, State::AtBallot(_)));
            moved |= release(warp, is_user, |state| matches!(state, State::AtMatch(_)));
        }
        if coroutines.iter().all(Coroutine::done) {
            break;
        }
        let is_paused = |state: &State| matches!(state, State::Paused);
        if moved {
            has_news = true;
        } else if states.iter().any(is_paused) {
            // Earlier clusters have ended, so a wait is in vain if nothing has happened here since the last look.
            if !has_news {
                place.fail(Box::new("a block would wait for ever"));
            }
            let answer = core::mem::take(&mut has_news).then_some(Bits32::new(0));
            states
                .iter_mut()
                .filter(|state| is_paused(state))
                .for_each(|state| *state = State::Ready(answer));
            has_news = answer.is_none();
        } else {
            place.fail(Box::new("not all threads reached a barrier or shuffle"));
            let waiting =
                states.iter_mut().filter(|state| !matches!(state, State::Returned | State::Failed));
            waiting.for_each(|state| *state = State::Ready(None));
        }
    }
    STACKS
        .with_borrow_mut(|stacks| stacks.extend(coroutines.into_iter().map(Coroutine::into_stack)));
}

/// Runs `kernel` once for each thread of a grid. The error is the first panic of any thread.
pub fn launch(shape: Shape, kernel: &dyn Fn()) -> Result<(), Payload> {
    // SAFETY: `run_cluster` ends or drops every coroutine, so none outlives the borrow.
    let kernel = unsafe { core::mem::transmute::<&dyn Fn(), &'static dyn Fn()>(kernel) };
    let (failure, calls_left) = (OnceCell::new(), swap_calls_left(MOST_DEPTH));
    let clusters = shape.grid.iter().product::<usize>() / shape.cluster;
    let (odd, even) = ((1..clusters).step_by(2), (0..clusters).step_by(2));
    for cluster in odd.rev().chain(even) {
        let mut memory = vec![vec![GARBAGE; shape.shared_bytes.div_ceil(16) + 1]; shape.cluster];
        let blocks =
            memory.iter_mut().zip(cluster * shape.cluster..).map(|(memory, block)| Current {
                shape,
                thread: 0,
                block,
                shared: memory.as_mut_ptr().cast(),
                yielder: core::ptr::null(),
                failure: &raw const failure,
            });
        run_cluster(&blocks.collect::<Vec<_>>(), kernel);
        CURRENT.set(None);
        assert!(
            memory.iter().all(|memory| memory.last() == Some(&GARBAGE)),
            "a write went past the end of shared memory"
        );
    }
    swap_calls_left(calls_left);
    failure.into_inner().map_or(Ok(()), Err)
}
