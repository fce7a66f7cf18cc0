//! The nesting of structured control flow.

use crate::{Cfg, Context};
use spirel_grammar::Op;

#[derive(Clone, Copy, Default)]
struct Place {
    // Block numbers plus one, or 0.
    header: u32,
    breakable: u32,
    in_loop: u32,
    merge_of: u32,
    continue_of: u32,
    in_continue: bool,
    level: u32,
}

/// The constructs around each block of a [`Cfg`]. A header counts as outside its own construct.
pub struct Constructs {
    places: Vec<Place>,
    depth: u32,
}

#[inline]
fn block(number: u32) -> Option<usize> {
    (number as usize).checked_sub(1)
}

impl Constructs {
    /// Reads the merge instructions.
    pub fn new(ctx: &Context, cfg: &Cfg) -> Constructs {
        let mut places = vec![Place::default(); cfg.blocks().len()];
        if !cfg.is_structured() {
            // There are no constructs, but a block that a hint names must still stay a block.
            for (number, merge) in
                cfg.numbers().filter_map(|number| Some((number as u32 + 1, ctx.merge_inst(cfg.label(number))?)))
            {
                ctx.args(merge)
                    .take(2)
                    .filter(|&arg| ctx.op(arg) == Op::Label)
                    .for_each(|named| places[cfg.number(ctx, named)].merge_of = number);
            }
            return Constructs { places, depth: 0 };
        }
        let (mut inside, mut depth) = (Place::default(), 0);
        for number in cfg.numbers() {
            let Place { merge_of, continue_of, .. } = places[number];
            if !cfg.is_structurally_reachable(number) {
                inside = Place::default();
            } else if let Some(header) = block(merge_of) {
                inside = places[header];
            } else if let Some(header) = block(continue_of) {
                inside = Place {
                    level: places[header].level + 1,
                    header: continue_of,
                    breakable: continue_of,
                    in_loop: continue_of,
                    in_continue: true,
                    ..inside
                };
            }
            places[number] = Place { merge_of, continue_of, ..inside };
            depth = depth.max(inside.level);
            let Some(merge) = cfg.merge(number) else { continue };
            let own = number as u32 + 1;
            places[merge].merge_of = own;
            (inside.header, inside.level) = (own, inside.level + 1);
            if let Some(target) = cfg.continue_target(number) {
                if places[target].continue_of == 0 {
                    places[target].continue_of = own;
                }
                (inside.breakable, inside.in_loop) = (own, own);
                inside.in_continue |= target == number;
            } else if ctx.op(ctx.terminator(cfg.label(number))) == Op::Switch {
                inside.breakable = own;
            }
        }
        Constructs { places, depth }
    }

    /// How many constructs lie around a block.
    pub fn level(&self, of: usize) -> usize {
        self.places[of].level as usize
    }

    /// The highest [`Constructs::level`] of any block.
    pub fn depth(&self) -> usize {
        self.depth as usize
    }

    /// The header of the innermost construct around a block.
    #[inline]
    pub fn header(&self, of: usize) -> Option<usize> {
        block(self.places[of].header)
    }

    /// The header of the innermost loop or switch around a block.
    #[inline]
    pub fn breakable(&self, of: usize) -> Option<usize> {
        block(self.places[of].breakable)
    }

    /// The header of the innermost loop around a block.
    #[inline]
    pub fn loop_header(&self, of: usize) -> Option<usize> {
        block(self.places[of].in_loop)
    }

    /// Whether a merge instruction names a block, which must then stay a block of its own.
    #[inline]
    pub fn has_role(&self, of: usize) -> bool {
        self.merge_of(of).is_some() || self.continue_of(of).is_some()
    }

    /// The header whose merge block this is.
    #[inline]
    pub fn merge_of(&self, merge: usize) -> Option<usize> {
        block(self.places[merge].merge_of)
    }

    /// The loop header whose continue target this is. If it is its own too, that is the outer loop's.
    #[inline]
    pub fn continue_of(&self, target: usize) -> Option<usize> {
        block(self.places[target].continue_of)
    }

    /// Whether a block lies within any continue construct.
    #[inline]
    pub fn in_continue(&self, of: usize) -> bool {
        self.places[of].in_continue
    }
}
