//! A pass of your own, among the built-in ones: it makes every float division by zero give zero.

use spirel::grammar::Op;
use spirel::ir::Context;
use spirel::{OptimizeOptions, Optimizer, Pass, TargetEnv};

struct GuardDivisions;

impl Pass for GuardDivisions {
    fn name(&self) -> &str {
        "guard-divisions"
    }

    fn run(&self, ctx: &mut Context, _: &OptimizeOptions) -> Result<(), String> {
        for function in ctx.functions() {
            // The closure sees each instruction, and what it builds goes before that instruction.
            ctx.rebuild_function(function, |b, inst| {
                let ty = b.ty(inst);
                if b.op(inst) == Op::FDiv && b.op(ty) == Op::TypeFloat {
                    let (dividend, divisor) = (b.arg(inst, 0), b.arg(inst, 1));
                    let (zero, bool) = (b.constant(ty, 0), b.type_bool());
                    let quotient = b.add(Op::FDiv, ty, &[dividend, divisor], &[]);
                    let is_zero = b.add(Op::FOrdEqual, bool, &[divisor, zero], &[]);
                    b.rewrite(inst, Op::Select, &[is_zero, zero, quotient], &[]);
                }
            });
        }
        Ok(())
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let env: TargetEnv = "vulkan1.3".parse()?;
    let words = spirel::assemble(include_str!("blur.spvasm"), env)?;
    let mut optimizer = Optimizer::new(env).pass(GuardDivisions).performance();
    optimizer.validate_after_all = true;
    let listing = spirel::disassemble(&optimizer.run(&words)?)?;
    assert!(listing.contains("OpFOrdEqual"));
    print!("{listing}");
    Ok(())
}
