//! The methods of the traits that are in scope in every op, on both back ends.

/// Each trait, the method of `warpiter::__private::methods` that tests for it, and the names that it has with one kind of
/// receiver. A method that is missing here is refused in ops, and never misread.
const METHODS: [(&str, &str, &str); 18] = [
    ("Clone", "__unless_clone", "clone"),
    ("Clone", "__unless_clone_mut", "clone_from"),
    ("PartialEq", "__unless_partial_eq", "eq ne"),
    ("PartialOrd", "__unless_partial_ord", "partial_cmp lt le gt ge"),
    ("Ord", "__unless_ord", "cmp"),
    ("Ord", "__unless_ord_value", "max min clamp"),
    ("IntoIterator", "__unless_into_iterator", "into_iter"),
    (
        "Iterator",
        "__unless_iterator_value",
        "chain cloned cmp collect copied count cycle enumerate eq filter filter_map flat_map flatten fold for_each \
         fuse ge gt inspect is_sorted is_sorted_by is_sorted_by_key last le lt map map_while max max_by max_by_key min \
         min_by min_by_key ne partial_cmp partition peekable product reduce rev rfold scan skip skip_while step_by sum take \
         take_while unzip zip",
    ),
    (
        "Iterator",
        "__unless_iterator_mut",
        "all any by_ref find find_map next next_back nth nth_back position rfind rposition try_fold try_for_each try_rfold",
    ),
    ("Iterator", "__unless_iterator", "size_hint"),
    ("ExactSizeIterator", "__unless_exact_size", "len"),
    (
        "Float",
        "__unless_float",
        "abs abs_sub acos acosh asin asinh atan atan2 atanh cbrt ceil clamp classify copysign cos cosh exp exp2 exp_m1 floor \
         fract hypot integer_decode is_finite is_infinite is_nan is_normal is_sign_negative is_sign_positive is_subnormal ln \
         ln_1p log log10 log2 max min mul_add powf powi recip round signum sin sin_cos sinh sqrt tan tanh to_degrees \
         to_radians trunc",
    ),
    ("Default", "", "default"),
    ("Hash", "", "hash hash_slice"),
    ("From", "", "from into try_from try_into"),
    ("TryFrom", "", "try_from try_into"),
    ("AsRef", "", "as_ref as_mut"),
    ("Extend", "", "extend"),
];

fn rows_with(name: &str) -> impl Iterator<Item = &'static str> {
    let rows = METHODS.iter().filter(move |row| row.2.split_whitespace().any(|own| own == name));
    rows.map(|row| row.1)
}

/// The tests for the traits that have a method of this name. There are none if one of the traits is generic, as no test
/// can tell whether it applies.
pub(super) fn tests(name: &str) -> Option<Vec<&'static str>> {
    rows_with(name).map(|test| Some(test).filter(|test| !test.is_empty())).collect()
}

/// The names of a trait's methods, or of every trait's.
pub(super) fn methods_of(owner: Option<&str>) -> impl Iterator<Item = &'static str> {
    let rows = METHODS.iter().filter(move |row| owner.is_none_or(|owner| owner == row.0));
    rows.flat_map(|row| row.2.split_whitespace())
}
