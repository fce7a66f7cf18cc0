//! `verify` against passes that are wrong on purpose.

use spirel::grammar::Op;
use spirel::ir::Context;
use spirel::opt::{Optimizer, Options, Pass};
use spirel::run::Verdict;
use spirel::verify::Verification;

/// Turns every `OpFMul` into another instruction.
struct Mistake(&'static str, Op);

impl Pass for Mistake {
    fn name(&self) -> &str {
        self.0
    }

    fn run(&self, ctx: &mut Context, _: &Options) -> Result<(), String> {
        let functions: Vec<_> = ctx.entry_functions().collect();
        let sums: Vec<_> = ctx.function_insts(functions[0]).filter(|&inst| ctx.op(inst) == Op::FMul).collect();
        sums.into_iter().for_each(|inst| ctx.set_op(inst, self.1));
        Ok(())
    }
}

fn verified(mistake: Mistake) -> Verification {
    let words = spirel::text::assemble(include_bytes!("cases/run/quads.spvasm"), &Default::default()).unwrap();
    let optimizer = Optimizer::default().performance().pass(mistake).performance();
    optimizer.verify(&words, &optimizer.run(&words).unwrap(), &Default::default()).unwrap()
}

#[test]
fn the_first_pass_at_fault_is_named() {
    let passed = verified(Mistake("harmless", Op::FMul));
    assert!(matches!(passed, Verification::Passed { verdict: Verdict::Same(_), .. }), "{passed:?}");
    assert!(matches!(verified(Mistake("wrong", Op::FSub)), Verification::Different(pass, _) if pass == "wrong"));
    assert!(matches!(verified(Mistake("invalid", Op::IAdd)), Verification::Invalid(pass, _) if pass == "invalid"));
}

#[test]
fn a_pass_that_is_meant_to_change_results_is_not_blamed() {
    let result = verified(Mistake("--specialize", Op::FSub));
    assert!(
        matches!(&result, Verification::Passed { verdict: Verdict::Same(_), uncompared } if uncompared == &["--specialize"])
    );
}
