//! Redirects the accesses of variables whose outer levels are split up or merged.

use crate::analysis::survey::is_remark;
use crate::editor::{Budget, Session};
use crate::error::Outcome;
use rustc_hash::FxHashMap;
use spirel_grammar::Op;
use spirel_ir::{Builder, Chain, Context, Id, Operand, Users};

/// A part of a variable as it was declared.
#[derive(Clone)]
pub(crate) struct Part {
    pub variable: Id,
    pub indices: Vec<Id>,
    ty: Id,
}

/// The variable and the indices that now lead to a part, or `None` if it is no longer in one piece.
pub(crate) type Located = Result<Option<(Id, Vec<Id>)>, String>;

impl Part {
    pub fn whole(ctx: &Context, variable: Id) -> Part {
        Part { variable, indices: Vec::new(), ty: ctx.pointee_of(variable) }
    }

    fn within(&self, ctx: &Context, indices: &[Id]) -> Part {
        let ty = ctx.indexed_type(self.ty, indices.iter().copied());
        Part { variable: self.variable, indices: [&self.indices, indices].concat(), ty }
    }

    fn member(&self, ctx: &mut Context, path: &[u32]) -> Part {
        let indices: Vec<Id> = path.iter().map(|&index| ctx.constant_u32(index)).collect();
        self.within(ctx, &indices)
    }
}

/// The value of an index that selects among separate variables.
pub(crate) fn constant_index(ctx: &Context, variable: Id, index: Id, count: u32) -> Result<u32, String> {
    match ctx.int_value(index) {
        Some(value) if value < count.into() => Ok(value as u32),
        Some(value) => Err(format!("index {value} is out of bounds for {}", ctx.describe(variable))),
        None => {
            Err(format!("{} is indexed by {}, which is not a constant", ctx.describe(variable), ctx.describe(index)))
        }
    }
}

fn used_whole(ctx: &Context, variable: Id, user: Id) -> String {
    format!("{} is used as a whole by an {}", ctx.describe(variable), ctx.op(user))
}

struct Mover<'a> {
    locate: &'a mut dyn FnMut(&mut Builder, &Part) -> Located,
    users: Users,
    budget: Budget,
}

/// Sends every access of `wholes` to where `locate` says.
pub(crate) fn relocate(
    s: &mut Session,
    wholes: Vec<Part>,
    locate: &mut dyn FnMut(&mut Builder, &Part) -> Located,
) -> Outcome {
    let mut scattered: FxHashMap<Id, Part> = wholes.into_iter().map(|part| (part.variable, part)).collect();
    let mut mover = Mover { locate, users: Users::new(s.ctx), budget: s.budget.clone() };
    let ctx = &*s.ctx;
    let is_declaration = |user: Id| {
        ctx.parent(user).is_none()
            && !is_remark(ctx, user)
            && !matches!(ctx.op(user), Op::EntryPoint | Op::ConditionalEntryPointINTEL)
    };
    let uses =
        scattered.keys().flat_map(|&variable| mover.users.of(variable).iter().map(move |&user| (variable, user)));
    if let Some((variable, user)) = uses.filter(|&(_, user)| is_declaration(user)).min() {
        return Err(used_whole(ctx, variable, user));
    }
    let outcome = s.try_rebuild(|b, inst| {
        let Some(pointer) = b.args(inst).find(|arg| scattered.contains_key(arg)) else { return Ok(()) };
        let part = scattered[&pointer].clone();
        match b.op(inst) {
            _ if b.chain(inst).is_some_and(Chain::is_step) => {
                let part = part.within(b, &b.args(inst).skip(1).collect::<Vec<_>>());
                match (mover.locate)(b, &part)? {
                    Some((base, indices)) if indices.is_empty() => b.replace(inst, base),
                    Some((base, indices)) => {
                        let op = b.op(inst);
                        b.rewrite(inst, op, &[&[base], &indices[..]].concat(), &[]);
                    }
                    None => {
                        scattered.insert(inst, part);
                        b.remove(inst);
                    }
                }
            }
            Op::Load => mover.load_used_parts(b, inst, part)?,
            Op::Store if b.arg(inst, 0) == pointer => {
                let value = b.arg(inst, 1);
                mover.store(b, inst, &part, value)?;
                b.remove(inst);
            }
            _ if is_remark(b, inst) => b.remove(inst),
            _ => return Err(used_whole(b, part.variable, inst)),
        }
        Ok(())
    });
    s.budget = mover.budget;
    outcome
}

impl Mover<'_> {
    fn pointer(&mut self, b: &mut Builder, part: &Part) -> Result<Option<Id>, String> {
        let located = (self.locate)(b, part)?;
        Ok(located.map(|(base, indices)| if indices.is_empty() { base } else { b.access(base, &indices) }))
    }

    /// How many pieces a whole load or store takes at this level.
    fn piece_count(&mut self, ctx: &Context, part: &Part) -> Result<u32, String> {
        const DEEPEST: usize = 64;
        const PIECE_WORDS: usize = 12;
        let count = ctx.element_count(part.ty).filter(|&count| {
            part.indices.len() < DEEPEST
                && !ctx.contents(part.ty).handle
                && self.budget.spend(count as usize * PIECE_WORDS)
        });
        count.ok_or_else(|| format!("{} is copied as a whole", ctx.describe(part.variable)))
    }

    /// Loads only what is extracted later, since a part that nothing uses need not exist.
    fn load_used_parts(&mut self, b: &mut Builder, load: Id, part: Part) -> Outcome {
        let mut pending = vec![(load, part)];
        while let Some((value, part)) = pending.pop() {
            let users = self.users.of(value).to_vec();
            let picks = |user: Id| matches!(b.op(user), Op::CompositeExtract | Op::CopyObject) || is_remark(b, user);
            let is_picked_apart = users.iter().all(|&user| picks(user));
            let loaded = match self.pointer(b, &part)? {
                Some(pointer) => load_like(b, load, pointer),
                None if is_picked_apart => {
                    for &user in users.iter().rev() {
                        if is_remark(b, user) {
                            b.remove(user);
                        } else {
                            let path = b.words(user)[1..].to_vec();
                            pending.push((user, part.member(b, &path)));
                        }
                    }
                    b.remove(value);
                    continue;
                }
                None => self.load(b, load, &part)?,
            };
            b.replace(value, loaded);
        }
        Ok(())
    }

    fn load(&mut self, b: &mut Builder, like: Id, part: &Part) -> Result<Id, String> {
        if let Some(pointer) = self.pointer(b, part)? {
            return Ok(load_like(b, like, pointer));
        }
        let pieces = (0..self.piece_count(b, part)?).map(|index| {
            let piece = part.member(b, &[index]);
            self.load(b, like, &piece).map(Operand::Id)
        });
        let pieces: Vec<Operand> = pieces.collect::<Result<_, _>>()?;
        Ok(b.add_mixed(Op::CompositeConstruct, part.ty, pieces))
    }

    fn store(&mut self, b: &mut Builder, like: Id, part: &Part, value: Id) -> Outcome {
        if let Some(pointer) = self.pointer(b, part)? {
            let store = b.clone_inst(like);
            b.set_arg(store, 0, pointer);
            b.set_arg(store, 1, value);
            b.place(store);
            return Ok(());
        }
        (0..self.piece_count(b, part)?).try_for_each(|index| {
            let (piece, value) = (part.member(b, &[index]), b.extract(value, &[index]));
            self.store(b, like, &piece, value)
        })
    }
}

fn load_like(b: &mut Builder, like: Id, pointer: Id) -> Id {
    let (load, ty) = (b.clone_inst(like), b.pointee_of(pointer));
    b.set_arg(load, 0, pointer);
    b.set_ty(load, ty);
    b.place(load)
}
