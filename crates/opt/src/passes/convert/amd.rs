//! Replaces the instructions of AMD's ballot, GCN and trinary min/max extensions by portable ones.

use crate::analysis::survey::{code, entries, model_of, number, variables};
use crate::editor::Session;
use crate::editor::declarations::{add_variable, remove_extensions};
use crate::editor::select;
use crate::error::Outcome;
use crate::passes::interface::listed::relist;
use rustc_hash::FxHashMap;
use spirel_grammar::{AmdBallotOp, AmdGcnOp, BuiltIn, Capability, Class, Decoration, ExecutionModel, ExtSet, GlslOp};
use spirel_grammar::{Op, Scope, StorageClass};
use spirel_ir::{Builder, Id, Raw, Section};

const BALLOT: &str = "SPV_AMD_shader_ballot";

/// The extension's two forms of each reduction, and the core one.
const REDUCTIONS: [[Op; 3]; 8] = [
    [Op::GroupIAddNonUniformAMD, Op::GroupIAdd, Op::GroupNonUniformIAdd],
    [Op::GroupFAddNonUniformAMD, Op::GroupFAdd, Op::GroupNonUniformFAdd],
    [Op::GroupFMinNonUniformAMD, Op::GroupFMin, Op::GroupNonUniformFMin],
    [Op::GroupUMinNonUniformAMD, Op::GroupUMin, Op::GroupNonUniformUMin],
    [Op::GroupSMinNonUniformAMD, Op::GroupSMin, Op::GroupNonUniformSMin],
    [Op::GroupFMaxNonUniformAMD, Op::GroupFMax, Op::GroupNonUniformFMax],
    [Op::GroupUMaxNonUniformAMD, Op::GroupUMax, Op::GroupNonUniformUMax],
    [Op::GroupSMaxNonUniformAMD, Op::GroupSMax, Op::GroupNonUniformSMax],
];

type BuiltIns = FxHashMap<BuiltIn, Id>;

pub(crate) fn replace_amd_extensions(s: &mut Session, _: &str) -> Outcome {
    let ctx = &*s.ctx;
    let declared =
        variables(ctx).into_iter().filter_map(|id| Some((BuiltIn(number(ctx, id, Decoration::BuiltIn)?), id)));
    let mut built_ins: BuiltIns = declared.collect();
    let forms = if ctx.has_extension(BALLOT) && s.facts.structured { 2 } else { 1 };
    s.rebuild(|b, inst| {
        let result = match b.ext_inst(inst) {
            Some((ExtSet::AmdTrinary, number)) => trinary(b, inst, number),
            Some((ExtSet::AmdBallot, number)) => ballot(b, &mut built_ins, inst, AmdBallotOp(number)),
            Some((ExtSet::AmdGcn, number)) if number == AmdGcnOp::TimeAMD.0 => time(b, inst),
            Some((ExtSet::AmdGcn, number)) => cube_face(b, inst, number == AmdGcnOp::CubeFaceIndexAMD.0),
            _ => {
                if let Some(row) = REDUCTIONS.iter().find(|row| row[..forms].contains(&b.op(inst))) {
                    b.require_capability(Capability::GroupNonUniformArithmetic);
                    b.set_op(inst, row[2]);
                }
                return;
            }
        };
        b.copy_decorations(inst, result, |found| found.treatment().survives_rewriting);
        b.replace(inst, result);
    });
    let ctx = &mut *s.ctx;
    let sets = [ExtSet::AmdTrinary, ExtSet::AmdBallot, ExtSet::AmdGcn];
    if ctx.find_import(ExtSet::AmdBallot).is_some() {
        relist(ctx, |_| true);
    }
    ctx.retain_section(Section::Imports, |ctx, import| !ctx.ext_set(import).is_some_and(|set| sets.contains(&set)));
    remove_extensions(ctx, &[BALLOT, "SPV_AMD_gcn_shader", "SPV_AMD_shader_trinary_minmax"]);
    // Vulkan has this capability only through the extension.
    if forms == 2 && !code(ctx).any(|inst| ctx.op(inst).class() == Class::Group) {
        ctx.retain_section(Section::Capabilities, |ctx, id| ctx.words(id) != [Capability::Groups.0]);
    }
    if ctx.has_capability(Capability::GroupNonUniform) { super::require_1_3(s) } else { Ok(()) }
}

fn glsl(b: &mut Builder, op: GlslOp, args: &[Id]) -> Id {
    b.ext(ExtSet::Glsl, op.0, b.ty(args[0]), args)
}

fn binary(b: &mut Builder, op: Op, x: Id, y: Id) -> Id {
    b.add(op, b.ty(x), &[x, y], &[])
}

fn compare(b: &mut Builder, op: Op, x: Id, y: Id) -> Id {
    let ty = b.type_bool();
    b.add(op, ty, &[x, y], &[])
}

/// The set has minimum, maximum and median, each for floats, unsigned and signed integers.
fn trinary(b: &mut Builder, inst: Id, number: u32) -> Id {
    use GlslOp as G;
    let kinds = [[G::FMin, G::FMax, G::FClamp], [G::UMin, G::UMax, G::UClamp], [G::SMin, G::SMax, G::SClamp]];
    let (ops, [x, y, z]) = (kinds[(number as usize + 2) % 3], [2, 3, 4].map(|at| b.arg(inst, at)));
    if number > 6 {
        let [low, high] = [ops[0], ops[1]].map(|op| glsl(b, op, &[y, z]));
        return glsl(b, ops[2], &[x, low, high]);
    }
    let op = ops[usize::from(number > 3)];
    let first = glsl(b, op, &[x, y]);
    glsl(b, op, &[first, z])
}

fn time(b: &mut Builder, inst: Id) -> Id {
    b.require_capability(Capability::ShaderClockKHR);
    b.require_extension("SPV_KHR_shader_clock");
    let scope = b.constant_u32(Scope::Subgroup.0);
    b.add(Op::ReadClockKHR, b.ty(inst), &[scope], &[])
}

/// Vulkan's cube map face selection, in which z wins a tie, and then y.
fn cube_face(b: &mut Builder, inst: Id, wants_index: bool) -> Id {
    let direction = b.arg(inst, 2);
    let axes @ [x, _, z] = [0, 1, 2].map(|lane| b.extract(direction, &[lane]));
    let float = |b: &mut Builder, ty: Id, value: f32| b.constant(ty, value.to_bits().into());
    let (scalar, ty) = (b.ty(x), b.ty(inst));
    let (sizes, zero) = (axes.map(|axis| glsl(b, GlslOp::FAbs, &[axis])), float(b, scalar, 0.0));
    let is_negative = axes.map(|axis| compare(b, Op::FOrdLessThan, axis, zero));
    let larger = glsl(b, GlslOp::FMax, &sizes[..2]);
    let is_z = compare(b, Op::FOrdGreaterThanEqual, sizes[2], larger);
    let is_y = compare(b, Op::FOrdGreaterThanEqual, sizes[1], sizes[0]);
    // The values are for the faces +x, -x, +y, -y, +z and -z.
    let by_face = |b: &mut Builder, values: [Id; 6]| {
        let [on_x, on_y, on_z] = [0, 1, 2].map(|axis| match (values[2 * axis], values[2 * axis + 1]) {
            (positive, negative) if positive == negative => positive,
            (positive, negative) => select(b, is_negative[axis], negative, positive),
        });
        let otherwise = select(b, is_y, on_y, on_x);
        select(b, is_z, on_z, otherwise)
    };
    if wants_index {
        let faces = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0].map(|face| float(b, scalar, face));
        return by_face(b, faces);
    }
    let [minus_x, minus_y, minus_z] = axes.map(|axis| b.add(Op::FNegate, scalar, &[axis], &[]));
    let across = by_face(b, [minus_z, z, x, x, x, minus_x]);
    let down = by_face(b, [minus_y, minus_y, z, minus_z, minus_y, minus_y]);
    let major = glsl(b, GlslOp::FMax, &[larger, sizes[2]]);
    let span = binary(b, Op::FAdd, major, major);
    let [point, spans] = [[across, down], [span, span]].map(|parts| b.add(Op::CompositeConstruct, ty, &parts, &[]));
    let (centred, half) = (binary(b, Op::FDiv, point, spans), float(b, ty, 0.5));
    binary(b, Op::FAdd, centred, half)
}

fn load_built_in(b: &mut Builder, built_ins: &mut BuiltIns, built_in: BuiltIn, ty: Id) -> Id {
    let variable = *built_ins.entry(built_in).or_insert_with(|| {
        let variable = add_variable(b, StorageClass::Input, ty);
        b.decorate(variable, Decoration::BuiltIn, &[built_in.0]);
        if entries(b).into_iter().any(|entry| model_of(b, entry) == ExecutionModel::Fragment) {
            b.decorate(variable, Decoration::Flat, &[]);
        }
        variable
    });
    let value = b.load(variable);
    if b.pointee_of(variable) == ty { value } else { b.add(Op::Bitcast, ty, &[value], &[]) }
}

fn ballot(b: &mut Builder, built_ins: &mut BuiltIns, inst: Id, op: AmdBallotOp) -> Id {
    let (uint, ty, first) = (b.type_int(32, false), b.ty(inst), b.arg(inst, 2));
    let mask_type = b.type_vector(uint, 4);
    if op == AmdBallotOp::MbcntAMD {
        // Vulkan counts bits only in 32-bit words.
        b.require_capability(Capability::GroupNonUniformBallot);
        let below = load_built_in(b, built_ins, BuiltIn::SubgroupLtMask, mask_type);
        let word_count = (b.literal(b.ty(first), 0) / 32).max(1);
        let words_type = b.type_vector(uint, word_count);
        let words = if b.ty(first) == words_type { first } else { b.add(Op::Bitcast, words_type, &[first], &[]) };
        return (0..word_count).fold(Id::NONE, |sum, lane| {
            let (mask, word) =
                (b.extract(below, &[lane]), if word_count > 1 { b.extract(words, &[lane]) } else { words });
            let bits = binary(b, Op::BitwiseAnd, mask, word);
            let count = b.add(Op::BitCount, ty, &[bits], &[]);
            sum.some().map_or(count, |sum| binary(b, Op::IAdd, sum, count))
        });
    }
    b.require_capability(Capability::GroupNonUniform);
    let (own, second) = (load_built_in(b, built_ins, BuiltIn::SubgroupLocalInvocationId, uint), b.arg(inst, 3));
    if op == AmdBallotOp::WriteInvocationAMD {
        let chosen = b.arg(inst, 4);
        let is_chosen = compare(b, Op::IEqual, own, chosen);
        return select(b, is_chosen, second, first);
    }
    let source = if op == AmdBallotOp::SwizzleInvocationsAMD {
        let three = b.constant_u32(3);
        let in_quad = binary(b, Op::BitwiseAnd, own, three);
        let quad = binary(b, Op::BitwiseXor, own, in_quad);
        let offset = b.add(Op::VectorExtractDynamic, b.element_type(b.ty(second), 0), &[second, in_quad], &[]);
        binary(b, Op::IAdd, quad, offset)
    } else {
        // The masks work within each run of 32 invocations.
        let ([and, or, xor], run) = ([0, 1, 2].map(|lane| b.extract(second, &[lane])), b.constant_u32(!31));
        let and = binary(b, Op::BitwiseOr, run, and);
        let steps = [(Op::BitwiseAnd, and), (Op::BitwiseOr, or), (Op::BitwiseXor, xor)];
        steps.into_iter().fold(own, |index, (op, mask)| binary(b, op, index, mask))
    };
    b.require_capability(Capability::GroupNonUniformBallot);
    b.require_capability(Capability::GroupNonUniformShuffle);
    let (scope, yes, zero) = (b.constant_u32(Scope::Subgroup.0), b.constant_bool(true), b.null(ty));
    let active = b.add(Op::GroupNonUniformBallot, mask_type, &[scope, yes], &[]);
    let is_active = b.add(Op::GroupNonUniformBallotBitExtract, b.ty(yes), &[scope, active, source], &[]);
    let value = b.add(Op::GroupNonUniformShuffle, ty, &[scope, first, source], &[]);
    select(b, is_active, value, zero)
}
