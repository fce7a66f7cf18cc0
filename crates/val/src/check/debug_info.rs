//! The operands of `OpenCL.DebugInfo.100` and `NonSemantic.Shader.DebugInfo`.

use super::{At, extended};
use crate::fault::Check;
use crate::locate::debug_source_text;
use crate::want::*;
use rustc_hash::FxHashMap;
use spirel_grammar::{ExtSet, Op, ShaderDebugBaseTypeAttributeEncoding as Encoding, ShaderDebugOp as D};

/// What an operand must be.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Any,
    Text,
    /// A literal in the OpenCL set, and a constant in the shader set.
    Number,
    Constant,
    Size,
    Type,
    /// A type, or a parameter of a template.
    Generic,
    Scope,
    /// One instruction of the set, by its number.
    Is(u8),
    Member,
    Template,
    Parameter,
    Count,
    Index,
    Global,
    Local,
    Function,
}

use Role::*;
const fn is(op: D) -> Role {
    Is(op.0 as u8)
}
const SOURCE: Role = is(D::DebugSource);
const BASIC: Role = is(D::DebugTypeBasic);
const VARIABLE: Role = is(D::DebugLocalVariable);
const EXPRESSION: Role = is(D::DebugExpression);
const INLINED: Role = is(D::DebugInlinedAt);
const SIGNATURE: Role = is(D::DebugTypeFunction);
const COMPOSITE: Role = is(D::DebugTypeComposite);
const DECLARATION: Role = is(D::DebugFunctionDeclaration);

/// The roles of the first operands, and of all the rest.
#[rustfmt::skip]
#[inline]
fn roles(op: D, is_shader: bool) -> (&'static [Role], Role) {
    match op {
        D::DebugLine => (&[SOURCE, Number, Number, Number, Number], Any),
        D::DebugScope => (&[Scope, INLINED], Any),
        D::DebugDeclare => (&[VARIABLE, Local, EXPRESSION], Index),
        D::DebugValue => (&[VARIABLE, Any, EXPRESSION], Index),
        D::DebugCompilationUnit => (&[Number, Number, SOURCE, Number], Any),
        D::DebugSource | D::DebugSourceContinued => (&[Text, Text], Any),
        D::DebugTypeBasic => (&[Text, Size, Number, Number], Any),
        D::DebugTypePointer | D::DebugTypeQualifier => (&[Type, Number, Number], Any),
        D::DebugTypeVector => (&[BASIC, Number], Any),
        D::DebugTypeMatrix => (&[const { is(D::DebugTypeVector) }, Number], Any),
        D::DebugTypeVectorIdEXT | D::DebugTypeCooperativeMatrixKHR => (&[BASIC], Any),
        D::DebugTypeArray => (&[Type], Count),
        
        D::DebugTypedef => (&[Text, BASIC, SOURCE, Number, Number, Scope], Any),
        D::DebugTypeFunction => (&[Number, Any], Generic),
        D::DebugTypeEnum => (&[Text, Type, SOURCE, Number, Number, Scope, Constant, Number], Any),
        D::DebugTypeComposite => (&[Text, Any, SOURCE, Number, Number, Scope, Text, Size, Number], Member),
        D::DebugTypeMember if is_shader => (&[Text, Generic, SOURCE, Number, Number, Constant, Constant, Number, Constant], Any),
        D::DebugTypeMember => (&[Text, Generic, SOURCE, Number, Number, COMPOSITE, Constant, Constant, Number, Constant], Any),
        D::DebugTypeInheritance if is_shader => (&[COMPOSITE, Constant, Constant, Number], Any),
        D::DebugTypeInheritance => (&[COMPOSITE, COMPOSITE, Constant, Constant], Any),
        D::DebugTypeTemplate => (&[Template], Parameter),
        D::DebugTypeTemplateParameter => (&[Text, Type, Size, SOURCE, Number, Number], Any),
        D::DebugFunction if is_shader => (&[Text, SIGNATURE, SOURCE, Number, Number, Scope, Text, Number, Number, DECLARATION], Any),
        D::DebugFunction => (&[Text, SIGNATURE, SOURCE, Number, Number, Scope, Text, Number, Number, Function, DECLARATION], Any),
        D::DebugFunctionDeclaration => (&[Text, SIGNATURE, SOURCE, Number, Number, Scope, Text, Number], Any),
        D::DebugFunctionDefinition => (&[const { is(D::DebugFunction) }, Function], Any),
        D::DebugLexicalBlock => (&[SOURCE, Number, Number, Scope, Text], Any),
        D::DebugLocalVariable => (&[Text, Generic, SOURCE, Number, Number, Scope, Number, Number], Any),
        D::DebugGlobalVariable => (&[Text, Type, SOURCE, Number, Number, Scope, Text, Global, Any, const { is(D::DebugTypeMember) }], Any),
        D::DebugOperation => (&[], Number),
        D::DebugExpression => (&[], const { is(D::DebugOperation) }),
        D::DebugInlinedAt => (&[Number, Scope, INLINED], Any),
        D::DebugEntryPoint => (&[const { is(D::DebugFunction) }, const { is(D::DebugCompilationUnit) }, Text, Text], Any),
        D::DebugStoragePath => (&[Text], Any),
        D::DebugBuildIdentifier => (&[Text, Number], Any),
        _ => (&[], Any),
    }
}

/// The debug instruction that defines `id`.
#[inline]
fn kind(i: &At<'_>, id: u32) -> Option<D> {
    match (i.op_of(id), i.args_of(id)) {
        (Op::ExtInst | Op::ExtInstWithForwardRefsKHR, &[set, number, ..]) => {
            let is_debug = set == i.inst.args()[0]
                || matches!(i.module.ext_set(set), Some(ExtSet::ShaderDebug | ExtSet::OpenClDebug));
            is_debug.then_some(D(number))
        }
        _ => None,
    }
}

fn is_type(op: D) -> bool {
    op == D::DebugInfoNone || (D::DebugTypeBasic..=D::DebugTypeTemplate).contains(&op) || op >= D::DebugTypeMatrix
}

fn is_integer_variable(i: &At<'_>, id: u32, is_shader: bool, encodings: &[Encoding]) -> bool {
    let ty = i.arg_of(id, 3);
    let encoding = if is_shader { i.constant(i.arg_of(ty, 4)) } else { Some(i.arg_of(ty, 4).into()) };
    matches!(kind(i, id), Some(D::DebugLocalVariable | D::DebugGlobalVariable))
        && kind(i, ty) == Some(D::DebugTypeBasic)
        && encoding.is_some_and(|encoding| encodings.contains(&Encoding(encoding as u32)))
        && matches!(i.constant(i.arg_of(ty, 3)), Some(32 | 64))
}

#[inline(always)]
fn plays(i: &At<'_>, id: u32, role: Role, is_shader: bool) -> Result<(), &'static str> {
    let (op, debug) = (i.op_of(id), || kind(i, id).unwrap_or(D(u32::MAX)));
    let is_parameter = || matches!(debug(), D::DebugTypeTemplateParameter | D::DebugTypeTemplateTemplateParameter);
    let is_none = || debug() == D::DebugInfoNone;
    let (is_right, wanted) = match role {
        Any => (true, ""),
        Number => (!is_shader || op == Op::Constant && i.type_of(id).is(U32), "a 32-bit unsigned OpConstant"),
        Text => (op == Op::String, "an OpString"),
        Constant => (op == Op::Constant, "an OpConstant"),
        Size => (op == Op::Constant || is_none(), "an OpConstant or DebugInfoNone"),
        Type => (kind(i, id).is_some_and(is_type), "a debug type"),
        Generic => (kind(i, id).is_some_and(is_type) || is_parameter(), "a debug type"),
        Scope => {
            let is_scope = matches!(
                debug(),
                D::DebugCompilationUnit | D::DebugFunction | D::DebugLexicalBlock | D::DebugTypeComposite
            );
            (is_scope, "a lexical scope")
        }
        Is(number) => {
            return if debug().0 == u32::from(number) {
                Ok(())
            } else {
                Err(D(number.into()).entry().map_or("", |entry| entry.name()))
            };
        }
        Member => {
            let is_member = matches!(
                debug(),
                D::DebugTypeMember | D::DebugFunction | D::DebugFunctionDeclaration | D::DebugTypeInheritance
            );
            (is_member, "a member, a function or an inheritance")
        }
        Template => (matches!(debug(), D::DebugTypeComposite | D::DebugFunction), "a composite or a function"),
        Parameter => (is_parameter(), "a template parameter"),
        Count => {
            let is_constant =
                if is_shader { op.is_constant() } else { op == Op::Constant && i.constant(id) != Some(0) };
            (
                is_constant && i.type_of(id).is(I32.or_bits(64))
                    || is_integer_variable(i, id, is_shader, &[Encoding::Unsigned]),
                "an integer constant or an unsigned variable",
            )
        }
        Index => (
            i.type_of(id).is(INT) || is_integer_variable(i, id, is_shader, &[Encoding::Unsigned, Encoding::Signed]),
            "an integer",
        ),
        Global => (i.is_variable(id) || op.is_constant() || is_none(), "a variable, a constant or DebugInfoNone"),
        Local => (i.is_variable(id) || op == Op::FunctionParameter, "a variable or a parameter"),
        Function => (op == Op::Function || !is_shader && is_none(), "an OpFunction"),
    };
    if is_right { Ok(()) } else { Err(wanted) }
}

pub fn check(i: &At<'_>, set: ExtSet, number: u32, source_lines: &mut FxHashMap<u32, Vec<u32>>) -> Check {
    let (op, is_shader) = (D(number), set == ExtSet::ShaderDebug);
    i.gives(VOID)?;
    let (first, rest) = roles(op, is_shader);
    let expect = |n: usize, role: Role| match plays(i, i.arg(n), role, is_shader) {
        Ok(()) => Ok(()),
        Err(wanted) => fail!(Debug, "{} of {op} must be {wanted}", i.operand(n)),
    };
    (0..i.args.len()).try_for_each(|n| expect(n, first.get(n).copied().unwrap_or(rest)))?;
    let number = |n: usize| u64::from(if is_shader { i.arg_of(i.arg(n), 0) } else { i.arg(n) });

    match op {
        D::DebugLine => {
            let ([first, last], [start, end]) = ([number(1), number(2)], [number(3), number(4)]);
            ensure!(first <= last, Debug, "the last line, {last}, is before the first, {first}");
            ensure!(first < last || start <= end, Debug, "the last column, {end}, is before the first, {start}");
            within(i, i.arg(0), first, start, first == 0, source_lines)?;
            return within(i, i.arg(0), last, end, false, source_lines);
        }
        D::DebugTypeVector | D::DebugTypeMatrix => {
            ensure!((1..=4).contains(&number(1)), Debug, "the count must be 1 to 4, not {}", number(1))
        }
        D::DebugTypeVectorIdEXT | D::DebugTypeCooperativeMatrixKHR => {
            ensure!(extended::version(i, i.inst.args()[0]) > Some(100), Debug, "{op} needs version 101 of the set");
            i.rest(1, U32.constant())?;
        }
        D::DebugTypeFunction if !i.ty(i.arg(1)).is(VOID) => expect(1, Generic)?,

        D::DebugTypeEnum => {
            ensure!(
                i.constant(i.arg(6)).is_some_and(|size| size != 0),
                Debug,
                "{} must be a positive integer",
                i.operand(6)
            );
            (8..i.args.len()).try_for_each(|n| expect(n, [Constant, Text][n % 2]))?;
        }
        D::DebugTypeInheritance if !is_shader => {
            let is_union = |n: usize| i.arg_of(i.arg(n), 3) == spirel_grammar::OpenClDebugCompositeType::Union.0;
            ensure!(!is_union(0) && !is_union(1), Debug, "a union takes no part in inheritance");
        }
        D::DebugFunctionDefinition => {
            ensure!(i.arg(1) == i.function(), Debug, "%{} must be the enclosing function, %{}", i.arg(1), i.function());
            ensure!(i.flow.predecessors(i.block) == [0], Debug, "{op} must be in the function's first block");
        }
        _ => {}
    }
    match first.iter().position(|&role| role == SOURCE) {
        Some(n) if op != D::DebugCompilationUnit => {
            within(i, i.arg(n), number(n + 1), number(n + 2), false, source_lines)
        }
        _ => Ok(()),
    }
}

/// Checks a position against the text of its source, if the module has that.
fn within(
    i: &At<'_>,
    source: u32,
    line: u64,
    column: u64,
    is_zero: bool,
    cache: &mut FxHashMap<u32, Vec<u32>>,
) -> Check {
    let lengths = cache.entry(source).or_insert_with(|| line_lengths(i, source));
    if lengths.is_empty() {
        return Ok(());
    }
    ensure!(!is_zero, Debug, "lines count from 1, but the first line is 0");
    ensure!(line <= lengths.len() as u64, Debug, "line {line} is past the {} lines of %{source}", lengths.len());
    let Some(&length) = lengths.get((line as usize).wrapping_sub(1)) else { return Ok(()) };
    ensure!(column <= length.into(), Debug, "column {column} is past the end of line {line}, at {length}");
    Ok(())
}

/// Each line's length with its line break. Empty if the source has no text.
fn line_lengths(i: &At<'_>, source: u32) -> Vec<u32> {
    let (mut lengths, mut start, mut offset) = (Vec::new(), 0, 0);
    for piece in i.module.def(source).into_iter().flat_map(debug_source_text) {
        for end in memchr::memchr_iter(b'\n', piece).map(|at| offset + at + 1) {
            lengths.push((end - std::mem::replace(&mut start, end)) as u32);
        }
        offset += piece.len();
    }
    if offset != 0 {
        lengths.push((offset + 1 - start) as u32);
    }
    lengths
}
