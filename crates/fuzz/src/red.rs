//! A fragment shader that is known to render red, whatever a compiler makes of its code.

use crate::build::Build;
use crate::{Error, Original};
use spirel_grammar::{ExecutionModel, Op, StorageClass};
use spirel_ir::{Id, Section};

/// Makes a fragment shader write opaque red, and puts its code under a condition that is false. That
/// tests a known uniform if there is one, so that a compiler cannot tell.
pub fn force_render_red(original: &Original) -> Result<Vec<u32>, Error> {
    let mut v = original.variant();
    let refuse = |what: &str| Error::Unusable(format!("rendering red needs {what}"));
    let is_fragment = |&entry: &Id| ExecutionModel(v.literal(entry, 0)) == ExecutionModel::Fragment;
    let [entry] = v.find(Section::EntryPoints, Op::EntryPoint).filter(is_fragment).collect::<Vec<_>>()[..] else {
        return Err(refuse("exactly one fragment entry point"));
    };
    let is_color = |&variable: &Id| {
        let ty = v.pointee(v.ty(variable));
        v.storage_class(v.ty(variable)) == StorageClass::Output
            && v.lanes_of(ty) == 4
            && v.is_float(ty)
            && v.is_word(v.scalar_of(ty))
    };
    let [color] = v.interface(entry).into_iter().filter(is_color).collect::<Vec<_>>()[..] else {
        return Err(refuse("exactly one output of four 32-bit floats"));
    };
    let head = v.blocks(v.entry_function(entry))[0];
    let spots = (v.code_start(head)..v.insts(head).len()).filter_map(|index| v.spot_in(head, index));
    let spot = { spots }.find(|&spot| v.can_part(spot)).ok_or_else(|| refuse("an entry block that can be split"))?;
    let known = v.facts.uniforms.iter().find_map(|known| Some((known.clone(), known.equality(&v)?)));

    let body = v.open(spot);
    let exit = v.ctx.add_block(spot.function);
    v.fill(exit).add(Op::Return, Id::NONE, &[], &[]);
    let holds = match known {
        Some((known, equality)) => known.read(&mut v, head, spot.index, Some(equality)),
        None => v.ctx.constant_bool(true),
    };
    let ty = v.pointee(v.ty(color));
    let lanes = [1f32, 0.0, 0.0, 1.0].map(|lane| v.ctx.constant(v.scalar_of(ty), lane.to_bits().into()));
    let red = v.ctx.constant_composite(ty, &lanes);
    v.fill(head).store(color, red);
    v.fill(head).fork(holds, [exit, body], Some(exit));
    v.words()
}
