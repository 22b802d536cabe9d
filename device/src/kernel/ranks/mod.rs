//! What jobs over many ranks add to the local algorithms.
//!
//! Each job starts with an all-gather of one *envelope* from each rank, which has a [`Header`] and then the rank's partial
//! result. All jobs' envelopes have one size, so ranks that have called different jobs still meet, and find that out.

mod envelope;
mod ops;
mod outputs;

pub use envelope::{Alarm, Alarms, ENVELOPE_BYTES, Gathered, Header, Seal};
pub use ops::{
    Answers, ByDigits, Conclude, InRange, InTurn, Minus, Owner, Renumber, Scramble, Tally, ToIndex,
    ToPartial, ToTotal,
};
pub use outputs::{CountsAlone, Required};
