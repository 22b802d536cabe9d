//! The part of corosensei's interface that this crate uses, with a thread for each coroutine.
//!
//! A coroutine's thread runs only while its caller waits in `resume`. Thread-local variables are not shared.

use core::panic::AssertUnwindSafe;
use std::{io, panic, thread};
use std::boxed::Box;
use std::sync::mpsc::{Receiver, Sender, channel};

/// A value that crosses to another thread.
struct Crossing<T>(T);

// SAFETY: a coroutine and its caller take turns, and the channels order their accesses.
unsafe impl<T> Send for Crossing<T> {}

impl<T> Crossing<T> {
    fn open(self) -> T {
        self.0
    }
}

type Body = Crossing<Box<dyn FnOnce()>>;

/// A thread that runs one coroutine after another.
pub(crate) struct DefaultStack(Sender<Body>);

impl DefaultStack {
    pub(crate) fn new(bytes: usize) -> io::Result<Self> {
        let (sender, bodies) = channel::<Body>();
        let serve = move || bodies.into_iter().for_each(|body| body.open()());
        thread::Builder::new().stack_size(bytes).spawn(serve).map(|_| Self(sender))
    }
}

pub(crate) enum CoroutineResult<Yield, Return> {
    Yield(Yield),
    Return(Return),
}

pub(crate) struct Yielder<Input, Yield> {
    inputs: Receiver<Crossing<Input>>,
    give: Box<dyn Fn(Yield)>,
}

impl<Input, Yield> Yielder<Input, Yield> {
    /// A coroutine that is never resumed again keeps its thread asleep.
    pub(crate) fn suspend(&self, value: Yield) -> Input {
        (self.give)(value);
        loop {
            match self.inputs.recv() {
                Ok(input) => return input.open(),
                Err(_) => thread::park(),
            }
        }
    }
}

pub(crate) struct Coroutine<Input, Yield, Return> {
    stack: DefaultStack,
    inputs: Sender<Crossing<Input>>,
    results: Receiver<Crossing<thread::Result<CoroutineResult<Yield, Return>>>>,
    is_done: bool,
}

impl<Input: 'static, Yield: 'static, Return: 'static> Coroutine<Input, Yield, Return> {
    pub(crate) fn with_stack(
        stack: DefaultStack,
        body: impl FnOnce(&Yielder<Input, Yield>, Input) -> Return + 'static,
    ) -> Self {
        let ((sender, inputs), (ending, results)) = (channel::<Crossing<Input>>(), channel());
        let yielding = ending.clone();
        let give = move |value| _ = yielding.send(Crossing(Ok(CoroutineResult::Yield(value))));
        let run = move || {
            let Ok(first) = inputs.recv() else { return };
            let yielder = Yielder { inputs, give: Box::new(give) };
            let ended = panic::catch_unwind(AssertUnwindSafe(|| body(&yielder, first.open())));
            _ = ending.send(Crossing(ended.map(CoroutineResult::Return)));
        };
        _ = stack.0.send(Crossing(Box::new(run)));
        Self { stack, inputs: sender, results, is_done: false }
    }

    pub(crate) fn resume(&mut self, input: Input) -> CoroutineResult<Yield, Return> {
        _ = self.inputs.send(Crossing(input));
        let result = self.results.recv().expect("the coroutine has ended").open();
        self.is_done = !matches!(result, Ok(CoroutineResult::Yield(_)));
        result.unwrap_or_else(|payload| panic::resume_unwind(payload))
    }

    pub(crate) fn done(&self) -> bool {
        self.is_done
    }

    /// Gives up a suspended coroutine, whose thread then sleeps for ever.
    #[cfg_attr(test, allow(dead_code))]
    pub(crate) unsafe fn force_reset(&mut self) {
        self.is_done = true;
    }

    /// The coroutine must have returned.
    pub(crate) fn into_stack(self) -> DefaultStack {
        self.stack
    }
}

#[test]
fn coroutines_take_turns_pass_on_panics_and_share_a_stack() {
    let total = std::rc::Rc::new(core::cell::Cell::new(0));
    let mut stack = DefaultStack::new(1 << 16).unwrap();
    for round in 1..=2 {
        let own = total.clone();
        let mut adder = Coroutine::with_stack(stack, move |yielder, first: u32| {
            own.set(own.get() + first);
            own.set(own.get() + yielder.suspend(own.get()));
            "over"
        });
        assert_eq!(total.get(), 11 * (round - 1));
        assert!(matches!(adder.resume(1), CoroutineResult::Yield(seen) if seen == total.get()));
        assert!(!adder.done() && matches!(adder.resume(10), CoroutineResult::Return("over")));
        assert!(adder.done() && total.get() == 11 * round);
        stack = adder.into_stack();
    }
    let mut failing = Coroutine::<(), (), ()>::with_stack(stack, |_, ()| panic!("on purpose"));
    assert!(panic::catch_unwind(AssertUnwindSafe(|| failing.resume(()))).is_err());
}
