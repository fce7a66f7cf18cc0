//! What the context does by itself when a module is edited.

use spirel_binary::Module;
use spirel_grammar::{Decoration, Op};
use spirel_ir::{Changes, Context, Id};

fn load(decorations: &str, body: &str) -> (Context, Vec<Id>) {
    let text = format!(
        "OpCapability Shader OpMemoryModel Logical GLSL450 {decorations}
        %void = OpTypeVoid %fn = OpTypeFunction %void %uint = OpTypeInt 32 0 %one = OpConstant %uint 1
        %bool = OpTypeBool %true = OpConstantTrue %bool %tile = OpTypeCooperativeMatrixKHR %uint %one %one %one %one
        %main = OpFunction %void None %fn %entry = OpLabel {body} OpReturn OpFunctionEnd"
    );
    let words = spirel_text::assemble(text.as_bytes(), &Default::default()).unwrap();
    let ctx = Context::load(&Module::parse(words).unwrap()).unwrap();
    let insts = ctx.function_insts(ctx.functions()[0]).collect();
    (ctx, insts)
}

const TWO_SUMS: &str = "%a = OpIAdd %uint %one %one %b = OpIAdd %uint %one %one %user = OpNot %uint %b";

#[test]
fn a_replacement_reaches_the_users_and_takes_over_the_warnings() {
    let (mut ctx, insts) = load("OpDecorate %b NonUniform OpDecorate %b RelaxedPrecision", TWO_SUMS);
    ctx.replace(insts[1], insts[0]);
    assert_eq!(ctx.arg(insts[2], 0), insts[0]);
    assert_eq!(ctx.decorations(insts[0]).map(|found| found.kind).collect::<Vec<_>>(), [Decoration::NonUniform]);
}

#[test]
fn an_unknown_decoration_blocks_every_change_through_a_group_too() {
    let (ctx, insts) =
        load("OpDecorate %group SideEffectsINTEL %group = OpDecorationGroup OpGroupDecorate %group %b", TWO_SUMS);
    for change in
        [Changes::FOLD, Changes::SPECULATE, Changes::SUBSTITUTE, Changes::REUSE, Changes::REMOVE, Changes::CLONE]
    {
        assert!(ctx.allows(insts[0], change) && !ctx.allows(insts[1], change));
    }
}

#[test]
fn a_type_that_is_not_made_of_lanes_has_no_answers() {
    let (ctx, insts) = load("", "%tiles = OpUndef %tile %number = OpUndef %uint");
    let answers = |value: Id| (ctx.lane_count(ctx.ty(value)), ctx.width(ctx.ty(value)));
    assert_eq!([answers(insts[0]), answers(insts[1])], [(None, None), (Some(1), Some(32))]);
}

#[test]
fn code_for_a_branch_goes_before_its_merge_instruction() {
    let (mut ctx, insts) = load("", "OpSelectionMerge %end None OpBranchConditional %true %end %end %end = OpLabel");
    let (block, branch) = (ctx.parent(insts[1]), insts[1]);
    ctx.rebuild_block(block, |b, inst| {
        if inst == branch {
            b.add(Op::Nop, Id::NONE, &[], &[]);
        }
    });
    let ops: Vec<Op> = ctx.insts(block).iter().map(|&inst| ctx.op(inst)).collect();
    assert_eq!(ops, [Op::Nop, Op::SelectionMerge, Op::BranchConditional]);
}
