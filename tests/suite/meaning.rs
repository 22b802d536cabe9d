//! Text that could mean something else once it is sent to a GPU. Each op is compared with the same text in plain Rust.
//!
//! What cannot be made to agree is refused: see `tests/toolchain/refused/lookup.rs`.

use crate::check_map;
use warpiter::prelude::*;

const INPUTS: [u32; 3] = [0, 7, 600_001];

/// The same closure as an op and as it is.
macro_rules! agree {
    (|$x:ident| $body:expr) => {
        check_map(&INPUTS, op!(|$x: u32| $body), |$x: u32| $body)
    };
}

#[test]
fn an_expression_from_a_macro_keeps_its_precedence() {
    macro_rules! scaled {
        ($factor:expr, $type:ty) => {{
            #[device]
            mod module {
                pub fn scale(x: u32) -> u32 {
                    x * $factor
                }
            }
            #[device]
            fn scale(x: u32) -> u32 {
                x * $factor + $factor.pow(2) + ((x as $type) < 9) as u32
            }
            check_map(&INPUTS, op!(|x| module::scale(x)), |x| x * 3);
            check_map(&INPUTS, op!(|x| scale(x)), |x| x * 3 + 9 + u32::from((x as u8) < 9));
            check_map(&INPUTS, op!(|x| x * $factor), |x| x * 3);
        }};
    }
    scaled!(1u32 + 2, u8);
}

#[test]
fn a_variable_from_a_macro_keeps_its_hygiene() {
    macro_rules! biased {
        ($x:ident, $body:expr) => {{
            #[device]
            mod module {
                pub fn of($x: u32) -> u32 {
                    let t = 100_000;
                    $body + t
                }
            }
            #[device]
            fn of($x: u32) -> u32 {
                let t = 100_000;
                $body + t
            }
            #[kernel]
            fn store($x: u32, to: &[warpiter::kernel::Slot<u32>]) {
                let t = 100_000;
                to[0].set($body + t);
            }
            let op = op!(|$x: u32| {
                let t = 100_000;
                $body + t
            });
            let expected = |x| x * 2 + 100_000;
            check_map(&INPUTS, op!(|x| module::of(x)), expected);
            check_map(&INPUTS, op!(|x| of(x)), expected);
            check_map(&INPUTS, op, expected);
            crate::everywhere(|s| {
                let mut y = s.zeros(1)?;
                store(Launch::new(1, 1), 7, &mut y).run(s)?;
                assert_eq!(y.to_vec(s)?, [expected(7)]);
                Ok(())
            });
        }};
    }
    biased!(t, t * 2);
}

#[test]
fn a_label_from_a_macro_keeps_its_hygiene() {
    macro_rules! search {
        ($label:tt) => {{
            #[device]
            fn steps(mut n: u32) -> u32 {
                $label: for _ in 0..3 {
                    'outer: for k in 0..3 {
                        n += 1;
                        if k == n {
                            continue 'outer;
                        } else if n > 0 {
                            break $label;
                        }
                    }
                }
                n
            }
            check_map(&INPUTS, op!(|n| steps(n)), |n| n + 1);
            agree!(|x| {
                let mut n = x;
                $label: for _ in 0..3 {
                    'outer: for k in 0..3 {
                        n += 1;
                        if k == n {
                            continue 'outer;
                        } else if n > 0 {
                            break $label;
                        }
                    }
                }
                n
            });
        }};
    }
    search!('outer);
}

#[test]
fn a_float_remainder_leaves_the_types_of_literals_alone() {
    agree!(|x| {
        let (mut k, big) = (0, 3_000_000_000);
        k += 3;
        ([x, 5][k % 2], u64::from(x) + big % 7, x as f32 % 2.5)
    });
}

#[test]
fn a_shadowed_primitive_type_is_what_it_names() {
    #[expect(non_camel_case_types)]
    type u8 = u16;
    agree!(|x| (size_of::<u8>(), x as u8, u8::MAX));
}

#[test]
fn a_constant_in_a_discriminant_keeps_its_type() {
    const ONE: usize = 1;
    const SMALL: u8 = 3;
    #[derive(Clone, Copy, DeviceValue)]
    #[repr(u64)]
    enum Flag {
        Low = !SMALL as u64,
        High = (ONE << 31) as u64,
    }
    agree!(|x| if x > 0 { Flag::High } else { Flag::Low } as u64);
}

#[device]
mod padded {
    #[derive(Clone, Copy, DeviceValue)]
    pub struct Inner {
        pub len: u32,
    }

    #[derive(Clone, Copy, DeviceValue)]
    pub struct Padded {
        len: u32,
        inner: Inner,
    }

    impl Padded {
        pub fn new(len: u32) -> Self {
            Self { len: len.next_multiple_of(1024), inner: Inner { len } }
        }

        pub fn room(self) -> u32 {
            self.len - self.size()
        }

        fn size(&self) -> u32 {
            self.inner.len
        }
    }

    impl Inner {
        pub fn size(&self) -> u32 {
            4 * self.len
        }
    }

    impl core::ops::Deref for Padded {
        type Target = Inner;

        fn deref(&self) -> &Inner {
            &self.inner
        }
    }
}

#[test]
fn what_is_private_hides_nothing_behind_deref() {
    agree!(|x| {
        let block = padded::Padded::new(x);
        (block.len, block.size(), block.room())
    });
}

#[test]
fn a_clone_in_a_device_module_is_the_one_that_is_called() {
    #[device]
    mod tickets {
        #[derive(Copy, DeviceValue)]
        pub struct Ticket(pub u32);

        #[expect(clippy::non_canonical_clone_impl)]
        impl Clone for Ticket {
            fn clone(&self) -> Self {
                Self(self.0 + 1)
            }
        }
    }
    check_map(&INPUTS, op!(|x| Clone::clone(&tickets::Ticket(x)).0), |x| x + 1);
}

#[test]
fn a_half_rounds_from_a_double_as_on_the_host() {
    // The first is just above the middle of two halves, by less than an `f32` can tell.
    let doubles = [
        1.0 + 2f64.powi(-11) + 2f64.powi(-22),
        1.0 + 2f64.powi(-11) + 2f64.powi(-30),
        65_519.999_999,
        3e-8,
    ];
    let halves = |v| [f16::from_f64(v).to_bits(), bf16::from_f64(v).to_bits()];
    check_map(&doubles, op!(|v| [f16::from_f64(v).to_bits(), bf16::from_f64(v).to_bits()]), halves);
}

#[test]
fn random_ops_mean_what_their_text_does() {
    crate::on_best(test_ops::check);
}
