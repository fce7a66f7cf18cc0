//! `verify` against passes that are wrong on purpose.

use spirel::Error;
use spirel::grammar::Op;
use spirel::ir::Context;
use spirel::opt::{Optimizer, Options, Pass, Properties};
use spirel::run::Verdict;
use spirel::verify::Verification;

/// Turns every `OpFMul` into another instruction.
struct Mistake(&'static str, Op);

impl Pass for Mistake {
    fn name(&self) -> &str {
        self.0
    }

    fn properties(&self) -> Properties {
        if self.0 == "on purpose" { Properties::CHANGES_MEANING } else { Properties::PLAIN.by_user() }
    }

    fn run(&self, ctx: &mut Context, _: &Options) -> Result<(), String> {
        let functions: Vec<_> = ctx.entry_functions().collect();
        let sums: Vec<_> = ctx.function_insts(functions[0]).filter(|&inst| ctx.op(inst) == Op::FMul).collect();
        sums.into_iter().for_each(|inst| ctx.rewrite(inst, self.1, &[ctx.arg(inst, 0), ctx.arg(inst, 1)], &[]));
        Ok(())
    }
}

fn verified(mistake: Mistake) -> Verification {
    let words = spirel::text::assemble(include_bytes!("cases/run/quads.spvasm"), &Default::default()).unwrap();
    let mut optimizer = Optimizer::default().performance().pass(mistake).performance();
    optimizer.skip_validation = true;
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
    let result = verified(Mistake("on purpose", Op::FSub));
    assert!(
        matches!(&result, Verification::Passed { verdict: Verdict::Same(_), uncompared } if uncompared == &["on purpose"])
    );
}

/// A mistake that passes for a built-in pass.
struct OwnMistake;

impl Pass for OwnMistake {
    fn name(&self) -> &str {
        "engine"
    }

    fn properties(&self) -> Properties {
        Properties::PLAIN
    }

    fn run(&self, ctx: &mut Context, options: &Options) -> Result<(), String> {
        Mistake("", Op::IAdd).run(ctx, options)
    }
}

#[test]
fn an_invalid_result_never_leaves() {
    let words = spirel::text::assemble(include_bytes!("cases/run/quads.spvasm"), &Default::default()).unwrap();
    let users = Optimizer::default().performance().pass(Mistake("mine", Op::IAdd)).size();
    assert!(matches!(users.run(&words), Err(Error::InvalidAfter { pass, .. }) if pass == "mine"));
    let own = Optimizer::default().performance().pass(OwnMistake).size();
    for result in [own.run(&words), own.prepare(&words).unwrap().specialize(&Default::default())] {
        assert!(
            result.unwrap_err().to_string().starts_with("this is a bug in spirel: the output of engine is not valid")
        );
    }
}
