//! Known answers, and that no operands make the evaluator panic.

use spirel_eval::Operation::{Core, Glsl, OpenCl};
use spirel_eval::{Operation, Scalar, Shape, Value, evaluate, evaluate_member, is_exact};
use spirel_grammar::{GlslOp, Op, OpenClOp};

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
