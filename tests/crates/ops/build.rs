//! Writes random ops. `WARPITER_OPS_SEED` and `WARPITER_OPS_COUNT` choose others, and more.
//!
//! Each case is the body of a `macro_rules!` whose arguments have the very names that the body uses for its own variables and
//! labels, and operators that bind loosely. No expression can panic.

use fastrand::Rng;
use std::fmt::Write;
use std::{env, fs, path::Path};

/// What the cases can name.
const ITEMS: &str = "
use super::*;
const SHIFT: usize = 35;
const MASK: u8 = 0x5a;
const BIAS: i16 = -300;
type Wide = u64;
#[derive(Clone, Copy, DeviceValue)]
#[repr(i64)]
enum Level { Low = BIAS as i64, Next, High = (SHIFT << 29) as i64 + !MASK as i64 }
#[device]
mod pairs {
    #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, DeviceValue)]
    pub struct Pair { pub a: u32, pub b: u32 }
    impl Pair {
        pub fn min(self, other: Self) -> Self { Self { a: self.a.min(other.a), b: self.b.min(other.b) } }
    }
    #[derive(Clone, Copy, DeviceValue)]
    pub struct Boxed { a: u32, pair: Pair }
    impl Boxed {
        pub fn new(pair: Pair) -> Self { Self { a: !pair.a, pair } }
        fn max(self, _: Pair) -> Pair { Pair { a: self.a, b: 0 } }
    }
    impl core::ops::Deref for Boxed {
        type Target = Pair;
        fn deref(&self) -> &Pair { &self.pair }
    }
}
";

/// `#` stands for any expression, `@` for a variable that is in scope, `~` for a fragment of the macro, `?` for a new variable,
/// `^^` for the newest, and `'_` and `'^` likewise for labels. A variable or a label is in scope to the end of its form.
const FORMS: &[&str] = &[
    "(# ^ #)",
    "#.wrapping_mul(#)",
    "(# & 0xffff | # >> 9)",
    "((# & 0xffff) * ~)",
    "(~ * 3 + (# >> 4) + 1 - ~ % 2)",
    "(# / (# | 1) ^ # % (~ + 1))",
    "(!~ >> 3)",
    "(~ as u8 as u32 ^ ~.pow(2))",
    "(# as $t as u32)",
    "((# as i16 >> 2) as u32)",
    "((((# as Wide) << 20) % 1_000_003) as u32)",
    "(((# as f32) % (~ as f32 + 0.5) * 64.0) as u32)",
    "({ let mut r = # as f64; r %= 7.25; r -= 3.0; (-r * 8.0) as i32 as u32 })",
    "(# ^ MASK as u32 ^ BIAS as u32 ^ (SHIFT << 30 >> 33) as u32)",
    "(([Level::Low, Level::Next, Level::High][# as usize % 3] as i64 >> (# % 9)) as u32)",
    "[#, #, @][# as usize % 3]",
    "({ let mut k = 0; let mut t = [#, #]; t[{ k += 1; k % 2 }] ^= { k += 1; k as u32 }; t[0] ^ t[1] << 1 })",
    "({ let mut k = #; k / { k = k >> 3 | 1; k } ^ k })",
    "({ let v = #; let ? = v; # })",
    "({ let v = (#, #); let (?, _) = v; let mut ? = v.1; ^^ ^= #; ^^.wrapping_sub(#) })",
    "({ let v = #; let f = |?: u32| #; f(v).wrapping_add(f(3)) })",
    "(if # < # { # } else { # })",
    "(if ~ == 3 && # > 9 || !(@ > 2) { # } else { # })",
    "({ let (v, w) = (#.checked_sub(#), #); if let Some(?) = v { # } else { w } })",
    "({ let (v, w) = (# % 5, #); match v { $p => w, ? if ^^ > 3 => #, _ => 1 } })",
    "(matches!(# % 4, $p) as u32)",
    "({ let v = #; let Some(?) = v.checked_div(1) else { unreachable!() }; # })",
    "({ let mut n = #; '_: for ? in 0..3u32 { '_: for _ in 0..2 { n = n.rotate_left(5) ^ #; if n & 2 == 0 { break '*; } \
     if n & 4 == 0 { continue '^; } n ^= 9; } } n })",
    "((0..# % 4).fold(#, |n, ?| n.rotate_left(1) ^ #))",
    "({ let (v, w) = (#, #); let (a, b) = (v, w); (pairs::Pair { a, b }).min(pairs::Pair { a: b, b: a }).b })",
    "({ let p = pairs::Boxed::new(pairs::Pair { a: #, b: # }); p.a ^ p.max(pairs::Pair { a: 5, b: 7 }).b.clone() })",
    "({ let v = pairs::Pair { a: #, b: # }; let pairs::Pair { a: ?, .. } = v; # })",
    "([#, #].iter().map(|&?| #).max().unwrap().count_ones())",
    "(size_of::<($t, Wide)>() as u32 + <$t>::BITS + (# >> 8))",
];

const VARIABLES: [&str; 4] = ["a", "b", "$a", "$b"];
/// Loops take them in turn from the outside in, since the compiler warns of a label that shadows another.
const LABELS: [&str; 6] = ["$l", "'a", "'b", "'c", "'d", "'e"];

/// The random numbers, and how many loops are open.
struct Generator(Rng, usize);

impl Generator {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.0.usize(..choices.len())]
    }

    /// An expression of type `u32`, which can stand anywhere. Every variable is in scope, as each case starts by binding them.
    fn expression(&mut self, depth: u32) -> String {
        if depth == 0 {
            return self.pick(&["a", "b", "$a", "$b", "$a", "a", "5u32", "$e"]).to_owned();
        }
        let (mut rest, mut text) = (self.pick(FORMS), String::new());
        let (mut variable, mut labels) = ("a", Vec::new());
        while let Some(first) = rest.chars().next() {
            let (piece, len) = match (first, rest.get(1..2)) {
                ('#', _) => {
                    let below = self.0.u32(..depth).max(self.0.u32(..depth));
                    (self.expression(below), 1)
                }
                ('@', _) => (self.pick(&VARIABLES).into(), 1),
                ('~', _) => (self.pick(&["$e", "$f"]).into(), 1),
                ('?', _) => {
                    variable = self.pick(&VARIABLES);
                    (variable.into(), 1)
                }
                ('^', Some("^")) => (variable.into(), 2),
                ('\'', Some("_")) => {
                    labels.push(LABELS[self.1]);
                    self.1 += 1;
                    (labels[labels.len() - 1].into(), 2)
                }
                ('\'', Some("^")) => (labels[labels.len() - 1].into(), 2),
                ('\'', Some("*")) => (labels[0].into(), 2),
                _ => (first.into(), 1),
            };
            text += &piece;
            // Short lines make a failure readable.
            if first == ';' {
                text.push('\n');
            }
            rest = &rest[len..];
        }
        self.1 -= labels.len();
        text
    }

    fn case(&mut self, name: &str) -> String {
        let shared = format!("{{ let (a, b) = ($b ^ 6, $a >> 1); {} }}", self.expression(3));
        let own = [0; 3].map(|_| self.expression(3)).join(", ");
        let fragments = ["a % 7 + 1", "b & 3 | 4", "a % 5 << 1", "9 - b % 4", "(a > b) as u32 ^ 2"];
        let (e, f) = (self.pick(&fragments), self.pick(&fragments));
        let (ty, pattern) = (self.pick(&["u8", "i8", "u16"]), self.pick(&["1 | 2", "0..=1", "3"]));
        let function = format!("fn of($a: u32, $b: u32) -> u32 {shared}");
        let closure = |[first, second]: [&str; 2]| {
            format!(
                "|($a, $b): (u32, u32)| {{ let (a, b) = ($a ^ scale.0, 3u32); [{shared}, {first}, {second}, {own}] }}"
            )
        };
        let (op, plain) =
            (closure(["of($a, $b)", "module::of($a, $b)"]), closure(["plain::of($a, $b)"; 2]));
        // A device module sees only what it imports, and that must be device code.
        let module = "use super::{pairs, Level}; const SHIFT: usize = 35; const MASK: u8 = 0x5a; const BIAS: i16 = -300; type Wide = u64;";
        format!(
            "mod {name} {{
                use super::*;
                macro_rules! case {{ ($a:ident, $b:ident, $l:tt, $t:ty, $p:pat, $e:expr, $f:expr) => {{
                    mod plain {{ use super::*; pub {function} }}
                    #[device] mod module {{ {module} pub {function} }}
                    #[device] {function}
                    pub fn check(s: &Stream) -> Result<()> {{
                        let scale = (7u32, 0u8);
                        compare(s, concat!(file!(), \": {name}\"), op!({op}), {plain})
                    }}
                }}}}
                case!(a, b, 'a, {ty}, {pattern}, {e}, {f});
            }}\n"
        )
    }
}

fn setting(name: &str, default: u64) -> u64 {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).map_or(default, |text| text.parse().expect("a number"))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut generator = Generator(Rng::with_seed(setting("WARPITER_OPS_SEED", 1)), 0);
    let (mut text, mut all) = (ITEMS.to_owned(), String::new());
    for index in 0..setting("WARPITER_OPS_COUNT", 8) {
        text += &generator.case(&format!("case{index}"));
        write!(all, "case{index}::check, ")?;
    }
    writeln!(text, "pub const ALL: &[fn(&Stream) -> Result<()>] = &[{all}];")?;
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("cases.rs"), text)?)
}
