//! `--verify-ids`.

use spirel_binary::Module;
use spirel_ir::{Context, Id};

/// Checks that each instruction stands in one place, that all it uses stands somewhere, and that the
/// binary defines each result id once.
pub(crate) fn unique_ids(ctx: &Context) -> Result<(), String> {
    let (all, mut placed) = (ctx.all_insts(), vec![false; ctx.id_count()]);
    if let Some(&twice) = all.iter().find(|id| std::mem::replace(&mut placed[id.index()], true)) {
        return Err(format!("{} stands in two places", ctx.describe(twice)));
    }
    let uses = |&id: &Id| ctx.args(id).chain(ctx.resolve(ctx.ty(id)).some());
    if let Some(missing) = all.iter().flat_map(uses).find(|used| !placed[used.index()]) {
        return Err(format!("{} is used, but is not in the module", ctx.describe(missing)));
    }
    let words = ctx.emit().map_err(|error| error.to_string())?;
    Module::parse(words).map(drop).map_err(|error| error.to_string())
}

#[test]
fn each_kind_of_fault_is_found() {
    use spirel_ir::{Raw, Section};
    let mut sound = Context::new(spirel_grammar::Version::LATEST);
    let (float, int) = (sound.type_float(32), sound.type_int(32, true));
    sound.type_vector(float, 4);
    assert_eq!(unique_ids(&sound), Ok(()));
    let fault = |damage: &dyn Fn(&mut Context)| {
        let mut ctx = sound.clone();
        damage(&mut ctx);
        unique_ids(&ctx).unwrap_err()
    };
    assert!(fault(&|ctx| ctx.section_mut(Section::Globals).push(int)).contains("two places"));
    assert!(fault(&|ctx| ctx.remove(float)).contains("not in the module"));
    assert!(fault(&|ctx| [float, int].into_iter().for_each(|id| ctx.set_result_id(id, 7))).contains("defined twice"));
}
