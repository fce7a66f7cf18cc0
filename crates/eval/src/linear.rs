//! Dot products, matrices and geometry.

use crate::kernel::{Definition, Operands, whole};
use crate::{Scalar, Shape};
use smallvec::SmallVec;
use spirel_grammar::{GlslOp as G, Op};

type Floats = SmallVec<[f64; 16]>;

#[rustfmt::skip]
pub(crate) fn core(op: Op) -> Option<Definition> {
    Some(match op {
        Op::Dot => whole(reduces::<2>, |o, out| o.put(out, [o.dot(&o.floats(0), &o.floats(1))])).inexact(),
        Op::MatrixTimesVector | Op::MatrixTimesMatrix => whole(
            |r, args| matches!(*args, [a, b] if multiplies(r, a, b)),
            |o, out| o.product(out, o.shapes[1].rows),
        ).inexact(),
        Op::VectorTimesMatrix => whole(
            |r, args| matches!(*args, [a, b] if a.columns == 1 && multiplies(transposed(r), transposed(a), b)),
            |o, out| o.product(out, o.shapes[1].rows),
        ).inexact(),
        Op::OuterProduct => whole(
            |r, args| matches!(*args, [a, b] if a.columns == 1 && multiplies(r, a, transposed(b))),
            |o, out| o.product(out, 1),
        ),
        Op::Transpose => whole(|r, args| args == [transposed(r)], transpose),
        Op::FDot2MixAcc32VALVE | Op::FDot2MixAcc16VALVE => whole(
            |r, args| matches!(*args, [a, b, sum] if maps::<2>(a, &[a, b]) && maps::<1>(r, &[sum]) && r.rows == 1),
            |o, out| o.put(out, [o.dot(&o.floats(0), &o.floats(1)) + o.floats(2)[0]]),
        ).inexact(),
        Op::FDot4MixAcc32VALVE => whole(
            |r, args| matches!(*args, [a, b, sum] if maps::<1>(a, &[a]) && a.rows == b.rows && b.scalar.is_float() && maps::<1>(r, &[sum]) && r.rows == 1),
            |o, out| o.put(out, [o.dot(&o.floats(0), &o.floats(1)) + o.floats(2)[0]]),
        ).inexact(),
        Op::SDot => whole(integer_dot_fits::<2>, |o, out| integer_dot(o, out, [true, true])),
        Op::UDot => whole(integer_dot_fits::<2>, |o, out| integer_dot(o, out, [false, false])),
        Op::SUDot => whole(integer_dot_fits::<2>, |o, out| integer_dot(o, out, [true, false])),
        Op::SDotAccSat => whole(integer_dot_fits::<3>, |o, out| integer_dot(o, out, [true, true])),
        Op::UDotAccSat => whole(integer_dot_fits::<3>, |o, out| integer_dot(o, out, [false, false])),
        Op::SUDotAccSat => whole(integer_dot_fits::<3>, |o, out| integer_dot(o, out, [true, false])),
        _ => return None,
    })
}

pub(crate) fn glsl(op: G) -> Option<Definition> {
    let definition = match op {
        G::Length => whole(reduces::<1>, |o, out| o.put(out, [o.length(&o.floats(0))])),
        G::Distance => whole(reduces::<2>, distance),
        G::Normalize => whole(maps::<1>, normalize),
        G::Cross => whole(|r, args| maps::<2>(r, args) && matches!(r.rows, 3 | 4), cross),
        G::FaceForward => whole(maps::<3>, face_forward),
        G::Reflect => whole(maps::<2>, reflect),
        G::Refract => whole(refract_fits, refract),
        G::Determinant => whole(
            |r, args| matches!(*args, [m] if is_square(m) && r == m.scalar.into()),
            |o, out| o.put(out, [determinant(&o.floats(0), o.shapes[0].rows.into())]),
        ),
        G::MatrixInverse => whole(|r, args| is_square(r) && args == [r], inverse),
        _ => return None,
    };
    Some(definition.inexact())
}

fn transposed(shape: Shape) -> Shape {
    Shape { rows: shape.columns, columns: shape.rows, ..shape }
}

fn multiplies(result: Shape, a: Shape, b: Shape) -> bool {
    a.scalar.is_float() && b.scalar == a.scalar && a.columns == b.rows && result == Shape { columns: b.columns, ..a }
}

fn is_square(shape: Shape) -> bool {
    shape.scalar.is_float() && shape.rows == shape.columns && shape.rows <= 4
}

/// `N` float vectors of the result's type.
fn maps<const N: usize>(result: Shape, args: &[Shape]) -> bool {
    result.scalar.is_float() && result.columns == 1 && args == [result; N]
}

/// `N` float vectors of one type, and a scalar result.
fn reduces<const N: usize>(result: Shape, args: &[Shape]) -> bool {
    args.first().is_some_and(|&first| maps::<N>(first, args) && result == first.scalar.into())
}

fn refract_fits(result: Shape, args: &[Shape]) -> bool {
    matches!(*args, [i, n, eta] if maps::<2>(result, &[i, n]) && eta.scalar.is_float() && eta.lanes() == 1)
}

impl Operands<'_> {
    fn floats(&self, arg: usize) -> Floats {
        self.lanes[arg].iter().map(|&bits| self.shapes[arg].scalar.to_f64(bits)).collect()
    }

    fn put(&self, out: &mut [u64], values: impl IntoIterator<Item = f64>) -> Option<()> {
        out.iter_mut().zip(values).for_each(|(lane, value)| *lane = self.result.scalar.from_f64(value));
        Some(())
    }

    /// Rounds after every step, as the same sum written out in scalar instructions would.
    fn sum_of_products(&self, pairs: impl Iterator<Item = (f64, f64)>) -> f64 {
        let ty = self.result.scalar;
        pairs.fold(-0.0, |sum, (x, y)| ty.round(sum + ty.round(x * y)))
    }

    fn dot(&self, a: &[f64], b: &[f64]) -> f64 {
        self.sum_of_products(a.iter().copied().zip(b.iter().copied()))
    }

    fn length(&self, vector: &[f64]) -> f64 {
        if let [only] = vector { only.abs() } else { libm::sqrt(self.dot(vector, vector)) }
    }

    /// A row vector and a column vector have the same lanes, so every product is one of matrices.
    fn product(&self, out: &mut [u64], inner: u8) -> Option<()> {
        let (a, b, inner) = (self.floats(0), self.floats(1), usize::from(inner));
        let rows = a.len() / inner;
        let entry = |at: usize| (0..inner).map(move |k| (k * rows + at % rows, at / rows * inner + k));
        self.put(out, (0..self.result.lanes()).map(|at| self.sum_of_products(entry(at).map(|(i, j)| (a[i], b[j])))))
    }
}

fn transpose(o: &Operands, out: &mut [u64]) -> Option<()> {
    let (rows, columns) = (usize::from(o.result.rows), usize::from(o.result.columns));
    out.iter_mut().enumerate().for_each(|(at, lane)| *lane = o.lanes[0][at % rows * columns + at / rows]);
    Some(())
}

fn distance(o: &Operands, out: &mut [u64]) -> Option<()> {
    let difference: Floats = o.floats(0).iter().zip(o.floats(1)).map(|(x, y)| o.result.scalar.round(x - y)).collect();
    o.put(out, [o.length(&difference)])
}

fn normalize(o: &Operands, out: &mut [u64]) -> Option<()> {
    let vector = o.floats(0);
    let length = Some(o.length(&vector)).filter(|length| length.is_normal())?;
    o.put(out, vector.iter().map(|x| x / length))
}

fn cross(o: &Operands, out: &mut [u64]) -> Option<()> {
    let (a, b) = (o.floats(0), o.floats(1));
    let lane = |i: usize, j: usize| o.dot(&[a[i], -a[j]], &[b[j], b[i]]);
    o.put(out, [lane(1, 2), lane(2, 0), lane(0, 1), 0.0])
}

fn face_forward(o: &Operands, out: &mut [u64]) -> Option<()> {
    let sign = if o.dot(&o.floats(2), &o.floats(1)) < 0.0 { 1.0 } else { -1.0 };
    o.put(out, o.floats(0).iter().map(|x| sign * x))
}

fn reflect(o: &Operands, out: &mut [u64]) -> Option<()> {
    let (incident, normal) = (o.floats(0), o.floats(1));
    let twice = 2.0 * o.dot(&normal, &incident);
    o.put(out, incident.iter().zip(normal).map(|(i, n)| i - twice * n))
}

fn refract(o: &Operands, out: &mut [u64]) -> Option<()> {
    let (incident, normal, eta) = (o.floats(0), o.floats(1), o.floats(2)[0]);
    let cosine = o.dot(&normal, &incident);
    let k = 1.0 - eta * eta * (1.0 - cosine * cosine);
    let lane = |(i, n): (&f64, f64)| if k < 0.0 { 0.0 } else { eta * i - (eta * cosine + libm::sqrt(k)) * n };
    o.put(out, incident.iter().zip(normal).map(lane))
}

fn cofactor(matrix: &[f64], size: usize, row: usize, column: usize) -> f64 {
    let kept = (0..matrix.len()).filter(|at| at % size != row && at / size != column);
    let minor = determinant(&kept.map(|at| matrix[at]).collect::<Floats>(), size - 1);
    if (row + column).is_multiple_of(2) { minor } else { -minor }
}

fn determinant(matrix: &[f64], size: usize) -> f64 {
    if size == 0 { 1.0 } else { (0..size).map(|row| matrix[row] * cofactor(matrix, size, row, 0)).sum() }
}

fn inverse(o: &Operands, out: &mut [u64]) -> Option<()> {
    let (matrix, size) = (o.floats(0), usize::from(o.result.rows));
    let determinant = Some(determinant(&matrix, size)).filter(|value| value.is_normal())?;
    o.put(out, (0..matrix.len()).map(|at| cofactor(&matrix, size, at / size, at % size) / determinant))
}

/// Two vectors, or two words of four packed bytes, and perhaps an accumulator.
fn integer_dot_fits<const N: usize>(result: Shape, args: &[Shape]) -> bool {
    let vector = |shape: Shape| shape.scalar.is_int() && (shape.rows > 1 || shape.scalar == Scalar::Int(32));
    let scalar_result = result.scalar.is_int() && result.lanes() == 1;
    scalar_result && args.len() == N && vector(args[0]) && args[0] == args[1] && args[2..].iter().all(|&a| a == result)
}

fn integer_dot(o: &Operands, out: &mut [u64], signed: [bool; 2]) -> Option<()> {
    let read = |ty: Scalar, bits: u64, signed| if signed { i128::from(ty.to_i64(bits)) } else { i128::from(bits) };
    let packed = o.lanes[0].len() == 1;
    let lane = |arg: usize, at: usize| match packed {
        true => read(Scalar::Int(8), o.lanes[arg][0] >> (8 * at) & 0xff, signed[arg]),
        false => read(o.shapes[arg].scalar, o.lanes[arg][at], signed[arg]),
    };
    let mut lanes = 0..if packed { 4 } else { o.lanes[0].len() };
    let ty = o.result.scalar;
    let sum = match o.lanes.get(2) {
        None => lanes.fold(0i128, |sum, at| sum.wrapping_add(lane(0, at).wrapping_mul(lane(1, at)))),
        Some(accumulator) => {
            // Only the last addition saturates; an earlier overflow is undefined.
            let least = if signed[0] { -i128::from(ty.sign_bit()) } else { 0 };
            let most = least + i128::from(ty.mask());
            let fitting = |value: i128| (least..=most).contains(&value).then_some(value);
            let sum = lanes.try_fold(0, |sum, at| fitting(sum + fitting(lane(0, at).checked_mul(lane(1, at))?)?))?;
            (sum + read(ty, accumulator[0], signed[0])).clamp(least, most)
        }
    };
    out[0] = sum as u64 & ty.mask();
    Some(())
}
