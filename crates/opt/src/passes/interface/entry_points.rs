//! Renames entry points, and removes all but some.

use crate::analysis::survey::{entries, model_of};
use crate::editor::Session;
use crate::error::Outcome;
use crate::passes::globals::{remove_dead_functions, remove_dead_globals};
use rustc_hash::FxHashSet;
use spirel_ir::{Context, Id, Operand, Raw, Section};

/// The entry points of a name. There is at most one for each stage.
fn named(ctx: &Context, name: &str) -> Result<Vec<Id>, String> {
    let all = entries(ctx);
    let found: Vec<Id> = all.iter().copied().filter(|&entry| ctx.entry_name(entry) == name.as_bytes()).collect();
    if found.is_empty() {
        let names: Vec<String> =
            all.iter().map(|&entry| format!("`{}`", String::from_utf8_lossy(ctx.entry_name(entry)))).collect();
        return Err(format!(
            "no entry point is called `{name}`; the module has {}",
            if all.is_empty() { "none".into() } else { names.join(", ") }
        ));
    }
    Ok(found)
}

pub(crate) fn rename(s: &mut Session, argument: &str) -> Outcome {
    let ctx = &mut *s.ctx;
    // A name may hold colons itself, so the one that counts ends an entry point's name.
    let splits = || argument.match_indices(':').map(|(at, _)| (&argument[..at], &argument[at + 1..]));
    let split = splits().find(|(old, _)| named(ctx, old).is_ok()).or_else(|| splits().next());
    let (old, new) =
        split.filter(|(_, new)| !new.is_empty()).ok_or_else(|| format!("`{argument}` is not of the form old:new"))?;
    let (renamed, others) = (named(ctx, old)?, named(ctx, new).ok().filter(|_| new != old).unwrap_or_default());
    for entry in renamed {
        let model = model_of(ctx, entry);
        if others.iter().any(|&other| model_of(ctx, other) == model) {
            return Err(format!("another {model} entry point is called `{new}` already"));
        }
        let interface = ctx.interface(entry);
        ctx.truncate_operands(entry, ctx.entry_name_position(entry));
        ctx.extend_operands(entry, Operand::string(new.as_bytes()).chain(Operand::list(&interface, &[])));
    }
    Ok(())
}

pub(crate) fn keep_only(s: &mut Session, names: &str) -> Outcome {
    let mut kept = FxHashSet::default();
    for name in names.split('\0') {
        kept.extend(named(s.ctx, name)?);
    }
    s.ctx.retain_section(Section::EntryPoints, |_, entry| kept.contains(&entry));
    let functions: FxHashSet<Id> = s.ctx.entry_functions().collect();
    s.ctx.retain_section(Section::Modes, |ctx, mode| functions.contains(&ctx.arg(mode, 0)));
    remove_dead_functions(s);
    let listed: FxHashSet<Id> = kept.iter().flat_map(|&entry| s.ctx.interface(entry)).collect();
    remove_dead_globals(s, &|ctx, id| !listed.contains(&id) && !ctx.op(id).is_spec_constant());
    Ok(())
}
