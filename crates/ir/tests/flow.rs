//! Dominators and loops of random graphs, beside their definitions.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use spirel_grammar::{FunctionControl, Op, Version};
use spirel_ir::{Cfg, Context, Flow, Id, Loc};

fn random_flow(rng: &mut ChaCha8Rng) -> Flow {
    let mut ctx = Context::new(Version::LATEST);
    let (void, condition) = (ctx.type_void(), ctx.constant_bool(true));
    let signature = ctx.type_function(void, &[]);
    let function = ctx.add_function(signature, FunctionControl::None);
    let blocks: Vec<Id> = (0..rng.random_range(2..12)).map(|_| ctx.add_block(function)).collect();
    for &block in &blocks {
        let [yes, no] = [(); 2].map(|()| blocks[rng.random_range(1..blocks.len())]);
        let mut b = ctx.builder(block, Loc::NONE);
        match rng.random_range(0..6) {
            0 => b.add(Op::Return, Id::NONE, &[], &[]),
            1 | 2 => b.branch(yes),
            _ => b.add(Op::BranchConditional, Id::NONE, &[condition, yes, no], &[]),
        };
    }
    Flow::new(&ctx, function)
}

/// Whether a path leads from one block to another without entering `avoided`.
fn leads(cfg: &Cfg, from: usize, to: usize, avoided: usize) -> bool {
    let (mut pending, mut seen) = (vec![from], vec![avoided]);
    while let Some(block) = pending.pop() {
        if !seen.contains(&block) {
            seen.push(block);
            pending.extend(cfg.successors(block));
        }
    }
    seen[1..].contains(&to)
}

#[test]
fn dominators_and_natural_loops_are_what_their_definitions_say() {
    let (mut rng, mut irreducible, mut nested) = (ChaCha8Rng::seed_from_u64(3), 0, 0);
    for _ in 0..3000 {
        let flow = random_flow(&mut rng);
        let (cfg, loops) = (&flow.cfg, flow.loops());
        let blocks = || cfg.numbers().filter(|&block| cfg.is_reachable(block));
        let dominates = |a: usize, b: usize| !leads(cfg, 0, b, a);
        for (a, b) in blocks().flat_map(|a| blocks().map(move |b| (a, b))) {
            assert_eq!(flow.dominators().dominates(a, b), dominates(a, b));
        }
        if !flow.dominators().is_reducible() {
            irreducible += 1;
            assert!(loops.all().is_empty());
            continue;
        }
        for header in blocks() {
            let latches = || blocks().filter(|&from| cfg.successors(from).contains(&header) && dominates(header, from));
            assert_eq!(loops.at(header).is_some(), latches().next().is_some());
            let Some(found) = loops.at(header) else { continue };
            nested += usize::from(!found.is_innermost);
            for block in blocks() {
                assert_eq!(
                    loops.contains(found, block),
                    block == header || latches().any(|latch| leads(cfg, block, latch, header))
                );
            }
        }
    }
    assert!(irreducible > 50 && nested > 50);
}
