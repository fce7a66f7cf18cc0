//! Cooperative matrices and vectors.

use super::{At, memory, types};
use crate::facts::{Type, has};
use crate::fault::Check;
use crate::want::*;
use spirel_grammar::{
    Capability as C, ComponentType, CooperativeMatrixLayout as Layout, CooperativeMatrixReduce as Reduce,
    CooperativeMatrixUse as Use, Decoration, ExecutionMode, MemoryAccess as M, Op, Scope, StorageClass as S,
    TensorAddressingOperands as Addressing,
};

const MATRIX: Want = NUMBER.cooperative();
const VECTOR: Want = NUMBER.vector();
const OFFSET: Want = I32.or_bits(64);

// The operands of a matrix type.
const SCOPE: usize = 1;
const ROWS: usize = 2;
const COLUMNS: usize = 3;
const USE: usize = 4;

pub fn matrix_type(i: &At<'_>) -> Check {
    let component = types::part(i, 0, NUMBER)?;
    for (kind, capability) in
        [(has::BFLOAT16, C::BFloat16CooperativeMatrixKHR), (has::FLOAT8, C::Float8CooperativeMatrixEXT)]
    {
        if component.holds(kind) {
            i.needs(capability, format_args!("a cooperative matrix of {component}"))?;
        }
    }
    i.rest(1, INT.constant())?;
    let Some(scope) = i.constant(i.arg(SCOPE)).map(|scope| Scope(scope as u32)) else { return Ok(()) };
    let is_local = matches!(scope, Scope::Workgroup | Scope::Subgroup);
    ensure!(is_local, Scope["Scope-12243"], "the scope must be Workgroup or Subgroup, not {scope}");
    Ok(())
}

/// Checks the entry points against the module's first matrix with Workgroup scope.
pub fn workgroup_matrix(i: &At<'_>) -> Check {
    for entry in &i.entry_points {
        let sizes = i.mode(entry.function, ExecutionMode::LocalSizeId);
        let is_sized = sizes.or(i.mode(entry.function, ExecutionMode::LocalSize)).is_some();
        ensure!(
            is_sized,
            Cooperative,
            "with Workgroup scope, the entry point %{} needs LocalSize or LocalSizeId",
            entry.function
        );
        if let Some(late) = sizes.unwrap_or_default().iter().find(|&&id| i.index_of(id) > Some(i.inst.index())) {
            fail!(Cooperative, "the workgroup size %{late} must be defined before a matrix with Workgroup scope");
        }
    }
    Ok(())
}

/// Checks that two operands of matrix types are equal, where both are known.
fn agree(i: &At<'_>, (left, n): (&Type<'_>, usize), (right, m): (&Type<'_>, usize)) -> Check {
    let name = |n: usize| ["", "scope", "row count", "column count", "use"][n];
    if let (Some(own), Some(other)) = (i.constant(left.arg(n)), i.constant(right.arg(m))) {
        ensure!(
            own == other,
            Cooperative,
            "the {} of {left} is {own}, but the {} of {right} is {other}",
            name(n),
            name(m)
        );
    }
    Ok(())
}

/// The KHR and the NV instructions each take only their own matrices.
fn of_own_extension(i: &At<'_>, ty: &Type<'_>) -> Check {
    let is_older =
        matches!(i.op, Op::CooperativeMatrixMulAddNV | Op::CooperativeMatrixLoadNV | Op::CooperativeMatrixStoreNV);
    let own = if is_older { Op::TypeCooperativeMatrixNV } else { Op::TypeCooperativeMatrixKHR };
    ensure!(ty.op == own, Cooperative, "{} takes an {own}, but {ty} is an {}", i.op, ty.op);
    Ok(())
}

fn usage(i: &At<'_>, ty: &Type<'_>) -> Option<Use> {
    i.constant(ty.arg(USE)).map(|value| Use(value as u32))
}

pub fn same_shapes(i: &At<'_>) -> Check {
    for ty in (0..i.args.len()).map(|n| i.t(n)) {
        ensure!(ty.op == i.result.op, Cooperative, "{ty} and {} must be the same kind of matrix", i.result);
        (SCOPE..=USE).try_for_each(|n| agree(i, (ty, n), (i.result, n)))?;
    }
    Ok(())
}

pub fn converted(i: &At<'_>) -> Check {
    let (source, result) = (i.t(0), i.result);
    ensure!(source.op == result.op, Cooperative, "{source} and {result} must be the same kind of matrix");
    let flips =
        i.op == Op::CooperativeMatrixTransposeNV || i.is_decorated(i.id(), Decoration::CooperativeMatrixTransposeEXT);
    agree(i, (source, SCOPE), (result, SCOPE))?;
    agree(i, (source, ROWS), (result, if flips { COLUMNS } else { ROWS }))?;
    agree(i, (source, COLUMNS), (result, if flips { ROWS } else { COLUMNS }))?;
    let accumulates = |ty| usage(i, ty).is_none_or(|usage| usage == Use::MatrixAccumulatorKHR);
    let to = usage(i, result);
    let is_factor = |only_b: bool| to.is_none_or(|to| to == Use::MatrixBKHR || to == Use::MatrixAKHR && !only_b);
    let may_flip = accumulates(source) && is_factor(i.op == Op::CooperativeMatrixTransposeNV);
    ensure!(
        !flips || may_flip,
        Cooperative,
        "{source} must be an accumulator, and {result} a factor, to be transposed"
    );
    let changes_use = accumulates(source) && is_factor(false) && i.has(C::CooperativeMatrixConversionsNV)
        || (accumulates(source) || accumulates(result)) && i.has(C::CooperativeMatrixConversionsEXT);
    if changes_use { Ok(()) } else { agree(i, (source, USE), (result, USE)) }
}

#[rustfmt::skip]
pub fn check(i: &At<'_>) -> Check {
    match i.op {
        Op::CooperativeMatrixMulAddKHR | Op::CooperativeMatrixMulAddNV => {
            i.row(MATRIX, &[MATRIX; 3])?;
            let (a, b, c, d) = (i.t(0), i.t(1), i.t(2), i.result);
            [a, b, c, d].into_iter().try_for_each(|ty| of_own_extension(i, ty))?;
            for (ty, wanted) in [(a, Use::MatrixAKHR), (b, Use::MatrixBKHR), (c, Use::MatrixAccumulatorKHR), (d, Use::MatrixAccumulatorKHR)] {
                ensure!(usage(i, ty).is_none_or(|usage| usage == wanted), Cooperative, "{ty} must have the use {wanted}");
            }
            [b, c, d].into_iter().try_for_each(|other| agree(i, (a, SCOPE), (other, SCOPE)))?;
            [c, d].into_iter().try_for_each(|sum| agree(i, (a, ROWS), (sum, ROWS)).and_then(|()| agree(i, (b, COLUMNS), (sum, COLUMNS))))?;
            agree(i, (a, COLUMNS), (b, ROWS))
        }
        Op::CooperativeMatrixLengthKHR | Op::CooperativeMatrixLengthNV => {
            i.gives(U32)?;
            let kind = if i.op == Op::CooperativeMatrixLengthNV { Op::TypeCooperativeMatrixNV } else { Op::TypeCooperativeMatrixKHR };
            i.takes_op(0, kind)
        }
        Op::CooperativeMatrixConvertUseEXT | Op::CooperativeMatrixTransposeNV => {
            i.row(MATRIX, &[MATRIX])?;
            let [from, to] = [i.t(0), i.result].map(|ty| usage(i, ty).map(|usage| usage == Use::MatrixAccumulatorKHR));
            ensure!(from != to || from.is_none() && i.t(0).arg(USE) != i.result.arg(USE), Cooperative, "one of the two matrices must be an accumulator, and the other not");
            let differs_in_sign = i.t(0).is(INT.cooperative()) && i.result.is(INT.cooperative().bits(i.t(0).width));
            i.takes(0, if differs_in_sign || i.op == Op::CooperativeMatrixTransposeNV { MATRIX } else { MATRIX.component() })?;
            converted(i)
        }
        Op::CooperativeMatrixReduceEXT => reduce(i),
        Op::CooperativeMatrixPerElementOpEXT => per_element(i),
        Op::CooperativeMatrixGetCoordinateEXT => i.row(I32.vec(2), &[MATRIX, I32]),
        Op::CooperativeMatrixLoadKHR => i.gives(MATRIX).and_then(|()| transfer(i, i.result, 1, M::MakePointerAvailable)),
        Op::CooperativeMatrixStoreKHR => i.takes(1, MATRIX).and_then(|()| transfer(i, i.t(1), 2, M::MakePointerVisible)),
        Op::CooperativeMatrixLoadNV => i.row(MATRIX, &[ANY, INT, BOOL.constant()]).and_then(|()| shared(i, 3, M::MakePointerAvailable)).map(drop),
        Op::CooperativeMatrixStoreNV => i.from(1, &[MATRIX, INT, BOOL.constant()]).and_then(|()| shared(i, 4, M::MakePointerVisible)).map(drop),
        Op::CooperativeMatrixLoadTensorNV => i.row(MATRIX, &[ANY, SAME]).and_then(|()| tensor_transfer(i, M::MakePointerAvailable)),
        Op::CooperativeMatrixStoreTensorNV => i.takes(1, MATRIX).and_then(|()| tensor_transfer(i, M::MakePointerVisible)),

        Op::CooperativeVectorLoadNV => i.takes(1, OFFSET).and_then(|()| vector_transfer(i, i.result, 2, M::MakePointerAvailable)),
        Op::CooperativeVectorStoreNV | Op::CooperativeVectorReduceSumAccumulateNV => i.takes(1, OFFSET).and_then(|()| vector_transfer(i, i.t(2), 3, M::MakePointerVisible)),
        Op::CooperativeVectorOuterProductAccumulateNV => {
            vector_transfer(i, i.t(2), i.args.len(), M::None)?;
            i.from(1, &[OFFSET, VECTOR, VECTOR, I32.constant(), I32.constant(), I32])?;
            At { result: i.t(2), ..*i }.takes(3, VECTOR.component())
        }
        Op::CooperativeVectorMatrixMulNV => vector_product(i, 5),
        Op::CooperativeVectorMatrixMulAddNV => {
            array_pointer(i, 5)?;
            i.from(6, &[OFFSET, I32.constant()])?;
            vector_product(i, 8)
        }

        Op::BitCastArrayQCOM | Op::ExtractSubArrayQCOM => sub_array(i),
        Op::CompositeConstructCoopMatQCOM => i.row(MATRIX, &[NUMBER.array(0)]).and_then(|()| matrix_row(i, i.result, i.t(0))),
        Op::CompositeExtractCoopMatQCOM => i.row(NUMBER.array(0), &[MATRIX]).and_then(|()| matrix_row(i, i.t(0), i.result)),
        _ => Ok(()),
    }
}

/// The return type and the parameter types of the function that an operand names.
fn signature<'a>(i: &At<'a>, n: usize) -> Check<(&'a Type<'a>, &'a [u32])> {
    i.takes_op(n, Op::Function)?;
    Ok((i.t(n), i.ty(i.arg_of(i.arg(n), 1)).args.get(1..).unwrap_or_default()))
}

fn reduce(i: &At<'_>) -> Check {
    i.row(MATRIX, &[MATRIX.component()])?;
    let (source, result, how) = (i.t(0), i.result, Reduce(i.arg(1)));
    agree(i, (source, SCOPE), (result, SCOPE))?;
    let accumulates = |ty| usage(i, ty).is_none_or(|usage| usage == Use::MatrixAccumulatorKHR);
    ensure!(accumulates(source) && accumulates(result), Cooperative, "both matrices must be accumulators");
    match how {
        Reduce::Row => agree(i, (source, ROWS), (result, ROWS))?,
        Reduce::Column => agree(i, (source, COLUMNS), (result, COLUMNS))?,
        Reduce(3) => {}
        Reduce(4) => {
            let is_half = |n| {
                i.constant(source.arg(n)).zip(i.constant(result.arg(n))).is_none_or(|(whole, half)| whole / 2 == half)
            };
            ensure!(
                is_half(ROWS) && is_half(COLUMNS),
                Cooperative,
                "{result} must have half the rows and columns of {source}"
            );
        }
        _ => fail!(Cooperative, "the reduction must be by row, by column, by both, or 2x2"),
    }
    let (returned, parameters) = signature(i, 2)?;
    ensure!(
        returned.id == result.scalar && parameters == [result.scalar; 2],
        Cooperative,
        "{} must combine two of %{}",
        i.operand(2),
        result.scalar
    );
    Ok(())
}

fn per_element(i: &At<'_>) -> Check {
    i.row(MATRIX, &[SAME])?;
    let ((returned, parameters), component) = (signature(i, 1)?, i.result.scalar);
    let is_right = matches!(*parameters, [row, column, value, ..] if i.ty(row).is(I32) && i.ty(column).is(I32) && value == component);
    let is_right = is_right && returned.id == component && parameters.len() == i.args.len() + 1;
    ensure!(
        is_right,
        Cooperative,
        "{} must map a row, a column, a %{component} and each further operand to a %{component}",
        i.operand(1)
    );
    for n in 2..i.args.len() {
        i.takes_value(n)?;
        let is_matrix = i.t(n).is_cooperative();
        i.takes_type(n, if is_matrix { i.result } else { i.ty(parameters[n + 1]) })?;
        ensure!(
            !is_matrix || parameters[n + 1] == component,
            Cooperative,
            "the parameter for the matrix %{} must be a %{component}",
            i.arg(n)
        );
    }
    Ok(())
}

fn shared_pointer<'a>(i: &At<'a>, n: usize) -> Check<&'a Type<'a>> {
    let pointer = memory::pointer(i, n)?;
    let is_shared = matches!(pointer.class, S::Workgroup | S::StorageBuffer | S::PhysicalStorageBuffer);
    let is_free = !i.vulkan && matches!(i.op, Op::CooperativeMatrixLoadKHR | Op::CooperativeMatrixStoreKHR);
    ensure!(
        is_shared || is_free,
        Cooperative["Pointer-08973"],
        "{} must point into a workgroup or a storage buffer",
        i.operand(n)
    );
    Ok(pointer)
}

/// Checks the pointer of a matrix transfer, and the memory operands at `n`.
fn shared(i: &At<'_>, n: usize, refused: M) -> Check<usize> {
    let matrix = if i.id() != 0 { i.result } else { i.t(1) };
    of_own_extension(i, matrix)?;
    if i.id() == 0 {
        memory::writes_through(i, 0);
    }
    let pointer = shared_pointer(i, 0)?;
    if pointer.element != 0 && !matches!(i.op, Op::CooperativeMatrixLoadTensorNV | Op::CooperativeMatrixStoreTensorNV) {
        i.takes(0, NUMBERS.pointer())?;
    }
    if n < i.args.len() { memory::operands(i, n, &[pointer], refused, matrix) } else { Ok(n) }
}

fn array_pointer(i: &At<'_>, n: usize) -> Check {
    let pointee = i.pointee(shared_pointer(i, n)?);
    if pointee.id == 0 || pointee.is_array() && i.element(pointee).is(NUMBERS) {
        Ok(())
    } else {
        i.wrong_operand(n, "a pointer to an array of numbers")
    }
}

fn vector_transfer(i: &At<'_>, vector: &Type<'_>, n: usize, refused: M) -> Check {
    ensure!(vector.op == Op::TypeVectorIdEXT, Cooperative, "{vector} must be a cooperative vector");
    array_pointer(i, 0)?;
    if n < i.args.len() { memory::operands(i, n, &[i.t(0)], refused, vector).map(drop) } else { Ok(()) }
}

fn transfer(i: &At<'_>, matrix: &Type<'_>, n: usize, refused: M) -> Check {
    i.from(n, &[I32.constant(), INT])?;
    shared(i, n + 2, refused)?;
    let Some(layout) = i.constant(i.arg(n)).map(|layout| Layout(layout as u32)) else { return Ok(()) };
    ensure!(layout.entry().is_none() || n + 1 < i.args.len(), Cooperative, "the layout {layout} needs a stride");
    if matches!(layout, Layout::RowBlockedInterleavedARM | Layout::ColumnBlockedInterleavedARM) {
        i.needs(C::CooperativeMatrixLayoutsARM, format_args!("the layout {layout}"))?;
        i.takes(n + 1, INT.constant())?;
        let Some(stride) = i.constant(i.arg(n + 1)) else { return Ok(()) };
        ensure!(
            matches!(stride, 1 | 2 | 4),
            Cooperative,
            "the layout {layout} needs a stride of 1, 2 or 4, not {stride}"
        );
        let (across, along) =
            if layout == Layout::RowBlockedInterleavedARM { (ROWS, COLUMNS) } else { (COLUMNS, ROWS) };
        for (n, unit) in [(across, 4), (along, stride * u64::from(128 / matrix.width.clamp(1, 128)))] {
            let fits = i.constant(matrix.arg(n)).is_none_or(|count| count % unit == 0);
            ensure!(fits, Cooperative, "the layout {layout} needs %{} to be a multiple of {unit}", matrix.arg(n));
        }
    }
    Ok(())
}

fn tensor_transfer(i: &At<'_>, refused: M) -> Check {
    let (layout, component) = (i.t(2), i.t(1).scalar);
    if layout.op != Op::TypeTensorLayoutNV {
        return i.wrong_operand(2, "a tensor layout");
    }
    let mut n = shared(i, 3, refused)?;
    let mask = Addressing(i.arg(n));
    if mask.contains(Addressing::TensorView) {
        n += 1;
        if i.t(n).op != Op::TypeTensorViewNV {
            return i.wrong_operand(n, "a tensor view");
        }
    }
    let position = I32.array(i.constant(layout.arg(0)).unwrap_or(0) as u16);
    for flag in [Addressing::DecodeFunc, Addressing::DecodeVectorFunc].into_iter().filter(|&flag| mask.contains(flag)) {
        n += 1;
        ensure!(
            i.op == Op::CooperativeMatrixLoadTensorNV && mask.contains(Addressing::DecodeFunc),
            Cooperative,
            "{flag} does not apply here"
        );
        let (returned, parameters) = signature(i, n)?;
        let form = if flag == Addressing::DecodeFunc { NUMBER } else { NUMBER.vec(2).or_count(4).or_count(8) };
        ensure!(
            returned.is(form) && returned.scalar == component,
            Cooperative,
            "{flag} must return {form}, made of %{component}"
        );
        let is_right = matches!(*parameters, [pointer, block, within]
            if i.ty(pointer).class == S::PhysicalStorageBuffer && i.fits(i.ty(block), position) && i.fits(i.ty(within), position));
        ensure!(is_right, Cooperative, "{flag} must take a physical pointer and two positions, each {position}");
    }
    Ok(())
}

/// `m` is the place of the operand M.
fn vector_product(i: &At<'_>, m: usize) -> Check {
    const FIXED: Want = I32.constant();
    i.row(VECTOR, &[VECTOR, FIXED, ANY, OFFSET, FIXED])?;
    array_pointer(i, 2)?;
    i.from(m, &[FIXED, FIXED, FIXED, BOOL.constant(), I32])?;
    let packed = [ComponentType::SignedInt8PackedNV, ComponentType::UnsignedInt8PackedNV].map(|ty| u64::from(ty.0));
    let is_plain = i.constant(i.arg(1)).is_some_and(|ty| !packed.contains(&ty));
    for (ty, n) in [(i.result, m), (i.t(0), m + 1)].into_iter().take(1 + usize::from(is_plain)) {
        let agrees = i.constant(i.arg(n)).is_none_or(|count| ty.count == 0 || count == u64::from(ty.count));
        ensure!(agrees, Cooperative, "{ty} must have as many components as {} says", i.operand(n));
    }
    Ok(())
}

fn sub_array(i: &At<'_>) -> Check {
    let words = |ty: &Type<'_>| if i.element(ty).is(FLOAT) { F32.or_bits(16) } else { I32 }.array(0);
    let (source, result) = (i.t(0), i.result);
    i.row(words(result), &[words(source), I32])?;
    let [from, to] = [source, result].map(|ty| u64::from(ty.count) * u64::from(ty.width));
    match i.op {
        Op::BitCastArrayQCOM => {
            ensure!(from == to || from == 0 || to == 0, Cooperative, "{source} has {from} bits, but {result} has {to}")
        }
        _ => ensure!(
            source.element == result.element,
            Cooperative,
            "{source} and {result} must have the same element type"
        ),
    }
    Ok(())
}

/// Checks the array that holds one invocation's row or column of a matrix.
fn matrix_row(i: &At<'_>, matrix: &Type<'_>, array: &Type<'_>) -> Check {
    let (component, element) = (i.element(matrix), i.element(array));
    of_own_extension(i, matrix)?;
    let is_subgroup = i.constant(matrix.arg(SCOPE)).is_none_or(|scope| scope == u64::from(Scope::Subgroup.0));
    ensure!(is_subgroup, Cooperative, "{matrix} must have Subgroup scope to convert to or from an array");
    let Some(usage) = usage(i, matrix).filter(|usage| usage.entry().is_some()) else {
        fail!(Cooperative, "the use of {matrix} must be an OpConstant that names a use")
    };
    let is_factor = usage != Use::MatrixAccumulatorKHR;
    let is_supported = component.is(F32.or_bits(16)) || component.is(INT.bits(if is_factor { 8 } else { 32 }));
    ensure!(is_supported, Cooperative, "a {usage} of {component} does not convert to an array");
    ensure!(
        element == component || element.is(U32),
        Cooperative,
        "{array} must hold {component} or unsigned 32-bit words"
    );
    if let Some(count) = i.constant(matrix.arg(if usage == Use::MatrixBKHR { ROWS } else { COLUMNS })) {
        let bits = count.saturating_mul(component.width.into());
        ensure!(!is_factor || bits == 256, Cooperative, "a line of {matrix} must have 256 bits, not {bits}");
        let found = u64::from(array.count) * u64::from(array.width);
        ensure!(
            found == bits || found == 0,
            Cooperative,
            "a line of {matrix} has {bits} bits, but {array} has {found}"
        );
    }
    Ok(())
}
