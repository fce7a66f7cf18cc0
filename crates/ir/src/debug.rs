//! Source locations, as attributes of instructions.
//!
//! `DebugDeclare`, `DebugValue` and `DebugFunctionDefinition` stay in their blocks. Passes skip them
//! through [`Context::is_debug`], and never count what they mention as used.

use crate::{Context, Id, Operand, Raw};
use spirel_grammar::{ExtSet, Op, ShaderDebugOp};

/// A handle to a [`Location`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Loc(pub(crate) u32);

impl Loc {
    /// No line and no scope.
    pub const NONE: Loc = Loc(0);
}

/// Where an instruction comes from. Each field is a marker instruction that is in no block, or
/// [`Id::NONE`]; output writes a copy of it wherever it starts to apply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Location {
    /// An `OpLine`.
    pub line: Id,
    /// A `DebugLine`.
    pub debug_line: Id,
    /// A `DebugScope`, which also says where the code was inlined.
    pub scope: Id,
}

impl Location {
    /// The three markers.
    pub fn ids(self) -> [Id; 3] {
        [self.line, self.debug_line, self.scope]
    }
}

impl From<[Id; 3]> for Location {
    fn from([line, debug_line, scope]: [Id; 3]) -> Self {
        Location { line, debug_line, scope }
    }
}

impl Context {
    /// An instruction's location.
    #[inline]
    pub fn loc(&self, id: Id) -> Loc {
        self.inst(id).loc
    }

    /// Changes an instruction's location.
    #[inline]
    pub fn set_loc(&mut self, id: Id, loc: Loc) {
        self.inst_mut(id).loc = loc;
    }

    /// What a handle stands for.
    #[inline]
    pub fn location(&self, loc: Loc) -> Location {
        self.locations[loc.0 as usize]
    }

    /// A new handle for a location.
    pub fn add_location(&mut self, location: Location) -> Loc {
        if location == Location::default() {
            return Loc::NONE;
        }
        self.locations.push(location);
        Loc(self.locations.len() as u32 - 1)
    }

    /// Passes every location of the module through `change`.
    pub fn map_locations(&mut self, change: impl Fn(Location) -> Location) {
        self.locations[1..].iter_mut().for_each(|location| *location = change(*location));
    }

    /// Readies the markers to go wherever their code does. A later version of their instruction set may give
    /// them further operands, which are cut where they name what a pass may remove.
    pub fn untie_markers(&mut self) {
        for index in 1..self.locations.len() {
            let Location { debug_line, scope, .. } = self.locations[index];
            [debug_line, scope].into_iter().for_each(|marker| self.untie_marker(marker));
        }
    }

    pub(crate) fn untie_marker(&mut self, marker: Id) {
        let may_go = |arg: Id| self.parent(arg).is_some() || self.is_variable(arg) || self.op(arg) == Op::Function;
        let end = self.operands(marker).position(|operand| matches!(operand, Operand::Id(arg) if may_go(arg)));
        end.into_iter().for_each(|end| self.truncate_operands(marker, end));
    }

    /// Which instruction of a debug information set this is. The three sets number their common
    /// instructions alike.
    #[inline]
    pub fn debug_op(&self, id: Id) -> Option<ShaderDebugOp> {
        self.ext_inst(id).filter(|(set, _)| set.is_debug_info()).map(|(_, number)| ShaderDebugOp(number))
    }

    /// Whether an instruction only describes the source.
    #[inline(always)]
    pub fn is_debug(&self, id: Id) -> bool {
        self.inst(id).set.is_some_and(ExtSet::is_debug_info)
    }

    /// Readies a block for a cut at `position`. A `DebugFunctionDefinition` must stay in its function's
    /// first block, so one that stands later moves before the cut. Returns where the cut is now.
    pub fn keep_definition_before(&mut self, block: Id, position: usize) -> usize {
        let is_definition = |&inst: &Id| self.debug_op(inst) == Some(ShaderDebugOp::DebugFunctionDefinition);
        let Some(late) = self.insts(block)[position..].iter().position(is_definition) else { return position };
        let mut insts = self.take_insts(block);
        insts[position..=position + late].rotate_right(1);
        self.restore_insts(block, insts);
        position + 1
    }

    /// Creates a debug instruction in the same set as `like`. It is not placed yet.
    pub fn create_debug(&mut self, like: Id, op: ShaderDebugOp, operands: impl IntoIterator<Item = Operand>) -> Id {
        let head = [Operand::Id(self.arg(like, 0)), Operand::Literal(op.0)];
        self.create_mixed(Op::ExtInst, self.ty(like), head.into_iter().chain(operands))
    }

    /// A number as the set of the debug instruction `like` encodes it: a literal or a constant.
    pub fn debug_number(&mut self, like: Id, value: u32) -> Operand {
        match self.ext_inst(like) {
            Some((ExtSet::ShaderDebug, _)) => Operand::Id(self.constant_u32(value)),
            _ => Operand::Literal(value),
        }
    }

    /// The source line of a location, if it has one.
    pub fn line_number(&self, loc: Loc) -> Option<u32> {
        let Location { line, debug_line, .. } = self.location(loc);
        let from_debug_line = self.int_value(self.arg(debug_line, 3)).map(|number| number as u32);
        from_debug_line.or(line.some().map(|line| self.literal(line, 1)))
    }
}
