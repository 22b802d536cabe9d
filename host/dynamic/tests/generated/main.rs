//! Jobs as a GPU gets them: their generated source, parameters and launch plans, on the emulated block. What ops mean is
//! tested from Python.

mod host;

use host::{LACKS_COMPILER, LAUNCHED, emulated, is_bundled};
use std::sync::Arc;
use warpiter::{Device, half::f16};
use warpiter_dynamic::Expression::{Argument, Captured, Compare, Item, Select, Tuple};
use warpiter_dynamic::*;

/// Several tiles of any kernel, and a ragged end.
const LEN: usize = 20_011;

fn on_host<T>(items: &[T], dtype: DType, shape: &[usize]) -> Array {
    // SAFETY: each test keeps the items for as long as it uses the array.
    unsafe {
        Array::foreign(
            (&Device::cpu(), items.as_ptr().cast_mut().cast()),
            dtype,
            (shape, Strides::Dense),
            true,
            None,
        )
    }
    .unwrap()
}

fn upload<T>(stream: &Stream, items: &[T], dtype: DType, shape: &[usize]) -> Array {
    let array = Array::new(stream, shape, dtype, false).unwrap();
    copy(stream, &on_host(items, dtype, shape), &array).unwrap();
    array
}

/// The array is dense in C order.
fn items<T: Clone>(array: &Array) -> Vec<T> {
    assert!(array.is_flat() && array.dtype().bytes() == size_of::<T>());
    // SAFETY: an emulated GPU's memory is the host's, and its jobs have ended.
    unsafe { std::slice::from_raw_parts(array.origin().cast(), array.len()) }.to_vec()
}

fn zeros(stream: &Stream, dtype: DType, shape: &[usize]) -> Array {
    Array::new(stream, shape, dtype, true).unwrap()
}

/// All but so many of its first items.
fn skipping(array: &Array, count: usize) -> Array {
    let (place, shape) = (
        (&array.device(), array.origin().wrapping_add(count * array.dtype().bytes())),
        [array.len() - count],
    );
    // SAFETY: it is inside the array, which it keeps.
    unsafe {
        Array::foreign(
            place,
            array.dtype(),
            (&shape, Strides::Dense),
            true,
            Some(Arc::new(array.clone())),
        )
    }
    .unwrap()
}

fn of(array: &Array) -> Sequence {
    array.clone().into()
}

fn function(arity: usize, steps: &[Expression], captured: &[Value]) -> Op {
    let body = (0..arity).map(Argument).chain(steps.iter().cloned()).collect();
    Op::Function(
        Arc::new(Function { name: "f".into(), arity, body }),
        captured.iter().map(|&value| value.into()).collect(),
    )
}

/// `a * k + b`
fn axpy(k: f64) -> Op {
    function(
        2,
        &[
            Captured(0),
            Expression::Binary(Binary::Multiply, 0, 2),
            Expression::Binary(Binary::Add, 3, 1),
        ],
        &[Value::Float(k)],
    )
}

fn noise(len: usize) -> impl Iterator<Item = u32> {
    (1..=len as u32).map(|i| i.wrapping_mul(0x9e37_79b1) >> 8)
}

/// The one launch since the last call, which has this kernel.
fn launch_of(kernel: &str) -> String {
    let launched = LAUNCHED.take();
    assert!(
        matches!(&launched[..], [(source, _)] if source.contains(kernel)),
        "{:#?}",
        launched.iter().map(|launch| &launch.0).collect::<Vec<_>>()
    );
    let ptx = launched[0].1.clone();
    assert!(
        !ptx.contains(".local") && !ptx.contains("warpiter_reporter"),
        "it has a stack, or can panic"
    );
    ptx
}

#[test]
fn a_map_of_arrays_has_vectors_unless_their_alignments_differ() {
    let (stream, bytes) = (&emulated(), noise(LEN).map(|v| v as u8).collect::<Vec<_>>());
    let floats: Vec<_> = noise(LEN).map(|v| v as f32).collect();
    let (a, b) =
        (upload(stream, &floats, DType::F32, &[LEN]), upload(stream, &bytes, DType::U8, &[LEN]));
    let mut kernels = Vec::new();
    for (k, [p, q, r]) in [(0.5, [0, 0, 0]), (3.0, [1, 1, 1]), (0.5, [1, 2, 3])] {
        let (output, len) = (zeros(stream, DType::F32, &[LEN]), LEN - 5);
        let input = Sequence::Map(
            vec![of(&skipping(&a, p)), Sequence::Array(skipping(&b, q), CachePolicy::Cs)],
            axpy(k),
        );
        transform(stream, &input, &of(&skipping(&output, r)), Some(len)).unwrap();
        let expected = (0..LEN).map(|i| {
            if (r..r + len).contains(&i) {
                floats[i - r + p] * k as f32 + f32::from(bytes[i - r + q])
            } else {
                0.0
            }
        });
        assert!(items::<f32>(&output).into_iter().eq(expected));
        kernels.push(launch_of("Transform<"));
    }
    assert!(
        kernels[0] == kernels[1]
            && kernels[0].contains("ld.global.nc.v4")
            && kernels[0].contains("ld.global.cs")
    );
    assert!(!kernels[2].contains(".v4"));
}

#[test]
fn a_bundled_transform_picks_its_operator_once_for_a_run() {
    LACKS_COMPILER.set(true);
    let (stream, bytes) = (&emulated(), noise(2 * LEN).map(|v| v as i8).collect::<Vec<_>>());
    let [a, b] = [0, LEN].map(|start| upload(stream, &bytes[start..], DType::I8, &[LEN]));
    let least = Sequence::Map(vec![of(&a), of(&b)], Op::Builtin(Builtin::Minimum));
    transform(stream, &least, &of(&a), None).unwrap();
    assert!(items::<i8>(&a).into_iter().eq((0..LEN).map(|i| bytes[i].min(bytes[LEN + i]))));
    // The other is for the ragged ends.
    assert_eq!(launch_of("Arithmetic<").matches("brx.idx").count(), 2);
}

#[test]
fn a_map_of_views_follows_a_plan() {
    let (stream, values) =
        (&emulated(), noise(70 * 90).map(|v| f16::from_f32((v % 64) as f32)).collect::<Vec<_>>());
    let turned = upload(stream, &values, DType::F16, &[70, 90]).permuted(&[1, 0]).unwrap();
    let (sums, indices) =
        (zeros(stream, DType::F16, &[90, 70]), zeros(stream, DType::I64, &[90, 70]));
    let counter = Sequence::Counting(Value::Int(5).into(), Some(Value::Int(-2).into()));
    let input = Sequence::Zip(vec![
        Sequence::Map(vec![of(&turned), Sequence::Constant(Value::Int(1).into())], axpy(2.0)),
        counter,
    ]);
    transform(stream, &input, &Sequence::Zip(vec![of(&sums), of(&indices)]), None).unwrap();
    assert!(
        items::<f16>(&sums)
            .into_iter()
            .eq((0..6300).map(|i| values[i % 70 * 90 + i / 70] * f16::from_f32(2.0) + f16::ONE))
    );
    assert!(items::<i64>(&indices).into_iter().eq((0..6300).map(|i| 5 - 2 * i)));
    launch_of("Tiles<");
}

#[test]
fn a_map_can_be_in_place_and_cut_short() {
    let (stream, values) = (&emulated(), noise(60 * 50).map(f64::from).collect::<Vec<_>>());
    let array = upload(stream, &values, DType::F64, &[60, 50]);
    let turned = of(&array.permuted(&[1, 0]).unwrap());
    transform(
        stream,
        &Sequence::Map(vec![turned.clone(), turned.clone()], axpy(2.0)),
        &turned,
        Some(1000),
    )
    .unwrap();
    assert!(
        items::<f64>(&array)
            .into_iter()
            .eq((0..3000).map(|i| values[i] * if i % 50 * 60 + i / 50 < 1000 { 3.0 } else { 1.0 }))
    );
    assert!(!launch_of("Transform<").contains("ld.global.nc"));
}

#[test]
fn a_sum_of_a_map_or_of_a_counter_is_one_kernel() {
    let (stream, bytes) = (&emulated(), noise(9 * LEN).map(|v| v as u8).collect::<Vec<_>>());
    let (array, total, plus) = (
        upload(stream, &bytes, DType::U8, &[bytes.len()]),
        zeros(stream, DType::I64, &[1]),
        Op::Builtin(Builtin::Plus),
    );
    reduce(
        stream,
        &Sequence::Map(vec![of(&skipping(&array, 3))], Op::Builtin(Builtin::BitNot)),
        &of(&total),
        &plus,
        None,
        Some(&[Value::Int(-7).into()]),
    )
    .unwrap();
    assert_eq!(items::<i64>(&total), [bytes[3..].iter().map(|&v| i64::from(!v)).sum::<i64>() - 7]);
    assert!(launch_of("Commuting<").contains("ld.global.nc.v4"));
    reduce(
        stream,
        &Sequence::Counting(Value::Int(1).into(), None),
        &of(&total),
        &plus,
        Some(100_000),
        None,
    )
    .unwrap();
    assert_eq!(items::<i64>(&total), [5_000_050_000]);
    launch_of("Reduce<");
}

#[test]
fn folds_of_tuples_keep_their_order() {
    let (stream, values) = (&emulated(), noise(LEN).map(|v| (v % 5000) as i16).collect::<Vec<_>>());
    let input = Sequence::Zip(vec![
        of(&upload(stream, &values, DType::I16, &[LEN])),
        Sequence::Counting(Value::Int(0).into(), None),
    ]);
    // The first of the greatest.
    let op = function(
        2,
        &[Item(0, 0), Item(1, -2), Compare(Comparison::Less, 2, 3), Select(4, 1, 0)],
        &[],
    );
    let (best, index) = (zeros(stream, DType::I16, &[LEN]), zeros(stream, DType::I64, &[LEN]));
    let output = Sequence::Zip(vec![of(&best), of(&index)]);
    let running = |init: (i16, i64)| {
        values
            .iter()
            .zip(0..)
            .scan(init, |best, (&v, i)| {
                *best = if best.0 < v { (v, i) } else { *best };
                Some(*best)
            })
            .collect::<Vec<_>>()
    };
    let found = || items::<i16>(&best).into_iter().zip(items::<i64>(&index)).collect::<Vec<_>>();
    let init = [Value::Int(4000), Value::Int(-1)].map(Constant::from);

    reduce(stream, &input, &output, &op, None, None).unwrap();
    assert_eq!(found()[..2], [running((-1, 0))[LEN - 1], (0, 0)]);
    launch_of("Reduce<");
    inclusive_scan(stream, &input, &output, &op, None, Some(&init)).unwrap();
    assert_eq!(found(), running((4000, -1)));
    launch_of("Scan<");
    exclusive_scan(stream, &input, &output, &op, None, &init).unwrap();
    assert_eq!(found(), [&[(4000, -1)], &running((4000, -1))[..LEN - 1]].concat());
    launch_of("Scan<");
}

#[test]
fn a_merge_sort_takes_a_new_comparison() {
    let (stream, keys) = (&emulated(), noise(LEN).collect::<Vec<_>>());
    let (input, sorted) =
        (upload(stream, &keys, DType::U32, &[LEN]), zeros(stream, DType::U32, &[LEN]));
    let rests = [0, 1].map(|key| Expression::Binary(Binary::Modulo, key, 2));
    let less = function(
        2,
        &[
            &[Captured(0)],
            &rests[..],
            &[Tuple(vec![3]), Tuple(vec![4]), Compare(Comparison::Less, 5, 6)],
        ]
        .concat(),
        &[Value::Int(1000)],
    );
    merge_sort(stream, [&of(&input), &of(&sorted)], None, &less, None).unwrap();
    let mut expected = keys.clone();
    expected.sort_by_key(|key| key % 1000);
    assert_eq!(items::<u32>(&sorted), expected);
    launch_of("MergeSort<");
}

#[test]
fn built_in_operators_need_no_compiler_and_new_ops_say_that_they_do() {
    LACKS_COMPILER.set(true);
    let (stream, values) =
        (&emulated(), noise(3000).map(|v| v as f32 % 100.0 - 50.0).collect::<Vec<_>>());
    let (array, output) =
        (upload(stream, &values, DType::F32, &[3000]), zeros(stream, DType::F32, &[3000]));
    let counter = Sequence::Counting(Constant::from_bytes(&[0; 2], DType::I16), None);
    let differences = Sequence::Map(vec![counter.clone(), of(&array)], Op::Builtin(Builtin::Minus));
    for _ in 0..2 {
        inclusive_scan(
            stream,
            &differences,
            &of(&output),
            &Op::Builtin(Builtin::Maximum),
            None,
            None,
        )
        .unwrap();
        assert!(items::<f32>(&output).into_iter().eq((0..3000).scan(f32::MIN, |most, i| {
            *most = most.max(i as f32 - values[i]);
            Some(*most)
        })));
    }
    let (order, mut expected) =
        (zeros(stream, DType::I16, &[3000]), (0..3000).collect::<Vec<i16>>());
    merge_sort(
        stream,
        [&of(&array), &of(&output)],
        Some([&counter, &of(&order)]),
        &Op::Builtin(Builtin::Greater),
        None,
    )
    .unwrap();
    expected.sort_by_key(|&i| -values[i as usize] as i32);
    assert_eq!(items::<i16>(&order), expected);

    let error = transform(
        stream,
        &Sequence::Map(vec![of(&array), of(&array)], axpy(1.0)),
        &of(&output),
        None,
    )
    .unwrap_err();
    assert!(
        error.kind() == Kind::Compile
            && error.to_string().contains("needs rustc or a recorded bundle"),
        "{error}"
    );
}

/// Built-in operators on every pair of types, with no compiler.
#[test]
fn a_gpus_interpreter_agrees_with_the_cpus() {
    LACKS_COMPILER.set(true);
    let (shape, streams) = ([9, 19], [emulated(), Stream::new(&Device::cpu()).unwrap()]);
    let mut bytes: Vec<u8> = noise(16 * 171).map(|bits| (bits >> 9) as u8).collect();
    bytes[..64].copy_from_slice(&[[0; 16], [0xff; 16], [0x80; 16], [1; 16]].concat());
    let reals = || DType::ALL.iter().copied().filter(|dtype| dtype.letter() != Some('c'));
    let mut compared = 0;
    for (number, (first, second)) in reals().flat_map(|a| reals().map(move |b| (a, b))).enumerate()
    {
        // Two of one type get every op, and other pairs take turns.
        let ops = Builtin::ALL.iter().skip(if first == second { 0 } else { number % 22 });
        for &op in ops.take(if first == second { 22 } else { 1 }) {
            let [ours, expected] = streams.each_ref().map(|stream| {
                let a = upload(stream, &bytes, first, &shape);
                let b = upload(stream, &bytes[8..], second, &[19, 9]).permuted(&[1, 0]).unwrap();
                let arity = if op as u8 >= Builtin::Identity as u8 { 1 } else { 2 };
                let input = Sequence::Map([of(&a), of(&b)][..arity].to_vec(), Op::Builtin(op));
                let outputs = [first, DType::F64].map(|dtype| zeros(stream, dtype, &shape));
                let fitting = outputs
                    .iter()
                    .find(|output| transform(stream, &input, &of(output), None).is_ok())?;
                let wide = zeros(&streams[1], DType::F64, &shape);
                let own = zeros(&streams[1], fitting.dtype(), &shape);
                copy(stream, fitting, &own).unwrap();
                transform(&streams[1], &of(&own), &of(&wide), None).unwrap();
                let exact = if [DType::U64, DType::I64].contains(&fitting.dtype()) {
                    items::<u64>(&own)
                } else {
                    Vec::new()
                };
                Some((format!("{:?}", items::<f64>(&wide)), exact))
            });
            assert_eq!(ours, expected, "{op:?} of {first} and {second}");
            compared += usize::from(ours.is_some());
        }
    }
    assert!(compared > 350, "{compared}");
}

#[test]
fn the_bundle_has_every_typed_kernel_that_the_library_can_launch() {
    let trees = warpiter_compile::scan(&std::fs::read(std::env::current_exe().unwrap()).unwrap());
    let sources: Vec<_> =
        trees.iter().map(|tree| warpiter_compile::Source::new(tree).unwrap()).collect();
    let missing: Vec<_> =
        sources.iter().filter(|source| !is_bundled(source)).map(|source| source.text()).collect();
    assert!(sources.len() > 200 && missing.is_empty(), "of {}: {missing:#?}", sources.len());
}
