//! Known answers, and that no operands make the evaluator panic.

use spirel_eval::Operation::{Core, Glsl, OpenCl};
use spirel_eval::{Encoding, Fitting, Kernel, Operation, Scalar, Shape, Value, evaluate, evaluate_member, is_exact};
use spirel_grammar::{FPRoundingMode, GlslOp, Op, OpenClOp};

fn ints(width: u8, lanes: &[i64]) -> Value {
    let scalar = Scalar::Int(width);
    let shape = Shape::vector(scalar, lanes.len() as u8);
    Value { shape, lanes: lanes.iter().map(|&lane| lane as u64 & scalar.mask()).collect() }
}

fn matrix(columns: u8, lanes: &[f64]) -> Value {
    let shape = Shape { scalar: Scalar::Float(32), rows: lanes.len() as u8 / columns, columns };
    Value { shape, lanes: lanes.iter().map(|&lane| shape.scalar.from_f64(lane)).collect() }
}

fn floats(lanes: &[f64]) -> Value {
    matrix(1, lanes)
}

#[test]
fn known_answers() {
    let wide = matrix(3, &[1., 2., 3., 4., 5., 6.]);
    let cases = [
        (Core(Op::IAdd), vec![ints(8, &[127, -1]), ints(8, &[1, 1])], ints(8, &[-128, 0])),
        (Core(Op::SMod), vec![ints(16, &[-7, 7]), ints(16, &[3, -3])], ints(16, &[2, -2])),
        (Core(Op::ShiftRightArithmetic), vec![ints(8, &[-128]), ints(32, &[7])], ints(8, &[-1])),
        (Core(Op::BitFieldSExtract), vec![ints(32, &[0xf0]), ints(32, &[4]), ints(32, &[4])], ints(32, &[-1])),
        (Core(Op::BitFieldSExtract), vec![ints(64, &[-1]), ints(32, &[64]), ints(32, &[0])], ints(64, &[0])),
        (Core(Op::Bitcast), vec![ints(16, &[1, 2, 3, 4])], ints(32, &[0x2_0001, 0x4_0003])),
        (Core(Op::ConvertSToF), vec![ints(64, &[(1 << 60) + (1 << 36) + 1])], floats(&[1152921642045800448.])),
        (Core(Op::FMod), vec![floats(&[-1.]), floats(&[3.])], floats(&[2.])),
        (Core(Op::QuantizeToF16), vec![floats(&[1e-6, 1e6, 1.0001])], floats(&[0., f64::INFINITY, 1.])),
        (Core(Op::MatrixTimesVector), vec![wide.clone(), floats(&[1., 10., 100.])], floats(&[531., 642.])),
        (Core(Op::VectorTimesMatrix), vec![floats(&[1., 10.]), wide.clone()], floats(&[21., 43., 65.])),
        (Core(Op::Transpose), vec![wide], matrix(2, &[1., 3., 5., 2., 4., 6.])),
        (Core(Op::OuterProduct), vec![floats(&[1., 2.]), floats(&[3., 4.])], matrix(2, &[3., 6., 4., 8.])),
        (Core(Op::FDot2MixAcc32VALVE), vec![floats(&[1., 2.]), floats(&[3., 4.]), floats(&[5.])], floats(&[16.])),
        (Core(Op::SDot), vec![ints(32, &[0x02ff]), ints(32, &[0x0305])], ints(32, &[1])),
        (Glsl(GlslOp::MatrixInverse), vec![matrix(2, &[1., 2., 3., 4.])], matrix(2, &[-2., 1., 1.5, -0.5])),
        (Glsl(GlslOp::PackSnorm4x8), vec![floats(&[-1., 0., 1., 2.])], ints(32, &[0x7f7f_0081])),
        (Glsl(GlslOp::FindSMsb), vec![ints(32, &[-1, 0, -3, 4])], ints(32, &[-1, -1, 1, 2])),
        (OpenCl(OpenClOp::rotate), vec![ints(8, &[0x81]), ints(8, &[9])], ints(8, &[3])),
    ];
    for (operation, args, expected) in cases {
        assert_eq!(evaluate(operation, expected.shape, &args), Some(expected), "{operation:?}");
    }
}

#[test]
fn undefined_results_and_misfits_have_no_value() {
    let cases = [
        (Core(Op::SDiv), vec![ints(8, &[-128]), ints(8, &[-1])]),
        (Core(Op::UMod), vec![ints(32, &[1, 1]), ints(32, &[1, 0])]),
        (Core(Op::ShiftLeftLogical), vec![ints(16, &[1]), ints(32, &[16])]),
        (Core(Op::IAdd), vec![ints(32, &[1, 2]), ints(32, &[1])]),
        (Glsl(GlslOp::Sqrt), vec![floats(&[-1.])]),
        (Glsl(GlslOp::Round), vec![floats(&[2.5])]),
        (Glsl(GlslOp::FMin), vec![floats(&[1.]), floats(&[f64::NAN])]),
        (Glsl(GlslOp::SClamp), vec![ints(32, &[0]), ints(32, &[1]), ints(32, &[-1])]),
    ];
    for (operation, args) in cases {
        assert_eq!(evaluate(operation, args[0].shape, &args), None, "{operation:?}");
    }
    assert_eq!(evaluate(Core(Op::ConvertFToS), Scalar::Int(32).into(), &[floats(&[2147483648.])]), None);
    assert!(is_exact(Core(Op::FAdd)) && !is_exact(Core(Op::Dot)) && !is_exact(Glsl(GlslOp::Fma)));
}

#[test]
fn halves_are_rounded_once() {
    let tie = 1.0 + 1.0 / 2048.0;
    assert_eq!([tie, tie + 1e-12].map(|value| Scalar::Float(16).from_f64(value)), [0x3c00, 0x3c01]);
}

#[test]
fn any_operands_give_none_or_a_well_formed_value() {
    let core = (0..210).chain(4420..4460).map(|op| Core(Op(op)));
    let all: Vec<Operation> = core.chain((0..210).flat_map(|op| [Glsl(GlslOp(op)), OpenCl(OpenClOp(op))])).collect();
    let scalars =
        [Scalar::Bool, Scalar::Int(8), Scalar::Int(32), Scalar::Int(64), Scalar::Float(32), Scalar::Float(64)];
    let mut state = 1u64;
    let mut next = move || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize
    };
    let mut answered = 0;
    for operation in all.iter().cycle().take(150_000) {
        let mut shape =
            || Shape { scalar: scalars[next() % 6], rows: [1, 1, 3][next() % 3], columns: [1, 1, 1, 3][next() % 4] };
        let shapes = [shape(), shape()];
        let args: Vec<Value> = (0..1 + next() % 4)
            .map(|_| {
                let shape = shapes[next() % 5 / 4];
                let (sign, mask) = (shape.scalar.sign_bit(), shape.scalar.mask());
                let lanes = (0..shape.lanes()).map(|_| [0, 1, 64, sign, sign - 1, mask][next() % 6] & mask).collect();
                Value { shape, lanes }
            })
            .collect();
        let result = shapes[next() % 5 / 4];
        if let Some(value) = evaluate(*operation, result, &args).or(evaluate_member(*operation, 1, result, &args)) {
            assert!(value.lanes.iter().all(|lane| lane & !result.scalar.mask() == 0), "{operation:?}");
            answered += 1;
        }
    }
    assert!(answered > 1000);
}

#[test]
fn every_narrow_float_reads_back() {
    for encoding in Encoding::ALL {
        let ty = Scalar::Encoded(encoding);
        for bits in (0..=ty.mask()).filter(|&bits| !ty.to_f64(bits).is_nan()) {
            assert_eq!(ty.from_f64(ty.to_f64(bits)), bits, "{encoding:?}");
        }
    }
    for bits in 0..0x7f80 {
        assert_eq!(Scalar::Encoded(Encoding::BFloat16).to_f64(bits), Scalar::Float(32).to_f64(bits << 16));
    }
    let rounded = |encoding, value| Scalar::Encoded(encoding).round(value);
    assert_eq!([0.25, 0.75, 2.5, 5.0, 100.0].map(|value| rounded(Encoding::E2M1, value)), [0.0, 1.0, 2.0, 4.0, 6.0]);
    assert_eq!(rounded(Encoding::E4M3, 464.0), 448.0);
    assert!(rounded(Encoding::E4M3, 465.0).is_nan());
    assert_eq!(rounded(Encoding::E5M2, -61440.0), f64::NEG_INFINITY);
    assert_eq!(rounded(Encoding::E8M0, 0.3), 0.25);
}

#[test]
fn rounding_modes_and_saturation() {
    use FPRoundingMode as M;
    let (single, double, byte) = (Scalar::Float(32), Scalar::Float(64), Scalar::Int(8));
    let (below_one, e4m3) = (1.0 - f64::from(f32::EPSILON) / 2.0, Scalar::Encoded(Encoding::E4M3));
    #[rustfmt::skip]
    let cases: &[(_, _, &[f64], _, _, _, f64)] = &[
        (Op::FAdd, single, &[1.0, -1e-30], M::RTZ, false, single, below_one),
        (Op::FAdd, single, &[-1.0, 1e-30], M::RTP, false, single, -below_one),
        (Op::FAdd, single, &[-1.0, 1e-30], M::RTN, false, single, -1.0),
        (Op::FSub, single, &[2.0, 2.0], M::RTN, false, single, -0.0),
        (Op::FMul, single, &[3e38, 2.0], M::RTZ, false, single, f32::MAX.into()),
        (Op::FMul, double, &[1e300, -1e300], M::RTZ, false, double, f64::MIN),
        (Op::FMul, double, &[1e-300, 1e-300], M::RTP, false, double, 5e-324),
        (Op::FDiv, double, &[1.0, 10.0], M::RTZ, false, double, 0.1f64.next_down()),
        (Op::FDiv, double, &[1.0, -10.0], M::RTN, false, double, -0.1),
        (Op::FDiv, single, &[1.0, 0.0], M::RTZ, false, single, f64::INFINITY),
        (Op::FConvert, single, &[2051.0], M::RTZ, false, Scalar::Float(16), 2050.0),
        (Op::FConvert, single, &[1000.0], M::RTE, true, e4m3, 448.0),
        (Op::FConvert, single, &[1000.0], M::RTZ, false, e4m3, 448.0),
        (Op::ConvertSToF, Scalar::Int(32), &[16777217.0], M::RTP, false, single, 16777218.0),
        (Op::ConvertFToS, single, &[-1.5], M::RTN, false, byte, -2.0),
        (Op::ConvertFToS, single, &[300.0], M::RTZ, true, byte, 127.0),
        (Op::SConvert, Scalar::Int(32), &[-300.0], M::RTZ, true, byte, -128.0),
    ];
    for &(op, ty, args, mode, saturates, result, expected) in cases {
        let kernel = Kernel::new(Core(op), None, result.into(), &vec![ty.into(); args.len()]).unwrap();
        let kernel = kernel.per_lane().unwrap().fitted(Core(op), Fitting { mode, saturates }).unwrap();
        let bits = kernel.apply(std::array::from_fn(|n| args.get(n).map_or(0, |&arg| ty.from_f64(arg))));
        assert_eq!(bits, Some(result.from_f64(expected)), "{op} {args:?} {mode}");
    }
}
