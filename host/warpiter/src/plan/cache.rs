//! Each thread keeps its latest plans: choosing a tile takes about as long as a launch does.

use super::operands::{Operand, Operands};
use super::transform::{Plan, Target, Work};
use smallvec::SmallVec;
use std::cell::RefCell;
use std::rc::Rc;

const KEPT: usize = 32;

/// All that a plan depends on.
type Key = SmallVec<[usize; 32]>;

struct Entry {
    key: Box<[usize]>,
    target: Target,
    plan: Rc<Plan>,
}

thread_local! {
    /// The latest is first.
    static PLANS: RefCell<Vec<Entry>> = const { RefCell::new(Vec::new()) };
}

fn key(work: Work, shape: &[usize], operands: &Operands<'_>) -> Key {
    let mut key = Key::from_slice(&[work as usize, operands.inputs, shape.len()]);
    key.extend_from_slice(shape);
    for operand in &operands.list {
        match *operand {
            Operand::Index => key.push(0),
            Operand::Coordinate { axis, .. } => key.extend_from_slice(&[1, axis]),
            Operand::Number { layout, is_slow, .. } => {
                key.push(4 + usize::from(is_slow));
                key.extend(layout.strides().iter().map(|&stride| stride as usize));
            }
            Operand::Array { first, item, layout } => {
                let (kind, within) =
                    (2 + usize::from(layout.is_some()), first - operand.base() as usize);
                key.extend_from_slice(&[kind, within, item.bytes, item.align]);
                let strides = layout.map_or(&[][..], |layout| layout.strides());
                key.extend(strides.iter().map(|&stride| stride as usize));
            }
        }
    }
    key
}

impl Plan {
    /// As [`Plan::new`].
    pub(super) fn cached(
        work: Work,
        target: Target,
        shape: &[usize],
        operands: &Operands<'_>,
    ) -> Rc<Self> {
        let key = key(work, shape, operands);
        let new = || Rc::new(Self::new(work, target, shape, operands));
        let found = PLANS.try_with(|plans| {
            let mut plans = plans.borrow_mut();
            let is_it = |entry: &Entry| *entry.key == *key && entry.target == target;
            let index = plans.iter().position(is_it).unwrap_or_else(|| {
                plans.truncate(KEPT - 1);
                let plan = new();
                tracing::debug!(?shape, plan = %super::CopyPlan::of(&plan), "planned");
                plans.push(Entry { key: key[..].into(), target, plan });
                plans.len() - 1
            });
            plans[..=index].rotate_right(1);
            plans[0].plan.clone()
        });
        // The cache is gone if a thread's own destructors run jobs.
        found.unwrap_or_else(|_| new())
    }
}
