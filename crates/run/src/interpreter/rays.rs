//! Ray queries and hit objects. Each remembers its ray, and what it has hit is made up from that.

use super::access::Transfer;
use super::decode::Decoder;
use super::decode_pure::require;
use super::machine::Step;
use super::memory::Piece;
use super::outside::{DIGEST, Named, Typed};
use super::pure::Pure;
use super::registers::{Cell, Slot, ZERO};
use crate::Number;
use crate::error::{Result, word};
use spirel_eval::Operation;
use spirel_grammar::{Op, OpenClOp};

// The lanes of both kinds of object.
/// The digest of the hit, which for a query is the committed one.
const HIT: u32 = 0;
/// The digest of a query's candidate, or of a hit object's attributes.
const CANDIDATE: u32 = HIT + DIGEST;
/// A query's type of committed intersection, or one of the three that follow.
const KIND: u32 = CANDIDATE + DIGEST;
const MISS: u64 = 0;
const FOUND: u64 = 1;
const EMPTY: u64 = 2;
/// The candidates that a query has left.
const REMAINING: u32 = KIND + 1;
const RAY: u32 = REMAINING + 1;
pub(crate) const OBJECT_LANES: u32 = RAY + 10;

/// What an object remembers of its ray: the end of an operand's name, that of the instructions that
/// get it back, and where it is kept.
const REMEMBERED: [(&str, &str, u32, u32); 6] = [
    ("flags", "GetRayFlags", RAY, 1),
    ("tmin", "GetRayTMin", RAY + 1, 1),
    ("tmax", "GetRayTMax", RAY + 2, 1),
    ("time", "GetCurrentTime", RAY + 3, 1),
    ("origin", "GetWorldRayOrigin", RAY + 4, 3),
    ("direction", "GetWorldRayDirection", RAY + 7, 3),
];

fn typed(at: u32, number: Number) -> Typed {
    Typed { at, pieces: [Piece::new(0, number)].into() }
}

impl Decoder<'_, '_> {
    /// Decodes the current instruction if it works on a ray query or a hit object.
    pub fn ray_object(&mut self) -> Result<bool> {
        let name = self.current.op().entry().map_or("", |entry| entry.name());
        if name.starts_with("OpReorderThread") {
            // Only a hint.
            return Ok(true);
        }
        let Some(action) = name.strip_prefix("OpRayQuery").or(name.strip_prefix("OpHitObject")) else {
            return Ok(false);
        };
        let action = ["KHR", "EXT", "NV"].iter().find_map(|vendor| action.strip_suffix(vendor)).unwrap_or(action);
        let pointer = self.d.operand(self.current.args(), 0)?;
        let object = self.object(pointer)?;
        if let Some(&(_, _, lane, count)) = REMEMBERED.iter().find(|row| row.1 == action) {
            let to = self.result_slot()?;
            require(to.count == count)?;
            self.emit_pure(Pure::Copy { to: to.at, from: object.at + lane, count });
            return Ok(true);
        }
        if name.starts_with("OpRayQuery") {
            self.query(action, object.at)?
        } else {
            self.hit_object(action, object.at)?
        }
        self.emit(Step::Store(Transfer::new(object.at, pointer.at, object.pieces)));
        Ok(true)
    }

    fn object(&mut self, pointer: Slot) -> Result<Typed> {
        let object = self.contents(pointer)?;
        require(object.pieces.len() == OBJECT_LANES as usize).map(|()| object)
    }

    /// Starts an object anew from the current instruction's operands, which it returns.
    fn aim(&mut self, object: u32) -> Result<Named> {
        let named = self.named_values()?;
        self.emit_pure(Pure::Repeat { to: object, from: ZERO, period: 1, count: OBJECT_LANES });
        for (name, value) in &named {
            let fits =
                |row: &&(&str, _, _, u32)| name.to_lowercase().ends_with(row.0) && value.pieces.len() == row.3 as usize;
            if let Some(&(_, _, lane, count)) = REMEMBERED.iter().find(fits) {
                self.emit_pure(Pure::Copy { to: object + lane, from: value.at, count });
            }
        }
        self.digest_into(object + HIT, named.iter().map(|(_, value)| value.clone()).collect(), false);
        self.emit_pure(Pure::Copy { to: object + CANDIDATE, from: object + HIT, count: DIGEST });
        Ok(named)
    }

    fn set_lane(&mut self, to: u32, bits: u64) {
        self.emit_pure(Pure::Set { to, cell: Cell::new(bits) });
    }

    fn query(&mut self, action: &str, query: u32) -> Result<()> {
        let args = self.current.args();
        let is_committed = action.starts_with(['G', 'I'])
            && !matches!(action, "GenerateIntersection" | "Initialize")
            && args.len() > 1
            && self.d.constant(args[1])? != 0;
        match action {
            "Initialize" => {
                self.audit_operand(word(args, 1)?)?;
                self.aim(query)?;
                self.invent(typed(query + KIND, Number::Bool), query + HIT);
                let most = self.constant(3)?;
                self.on_words(Operation::Core(Op::BitwiseAnd), &[query + HIT, most], query + REMAINING)?;
            }
            "Proceed" => {
                let (to, one) = (self.result_slot()?, self.constant(1)?);
                require(to.count == 1)?;
                self.on_words(Operation::OpenCl(OpenClOp::u_min), &[query + REMAINING, one], to.at)?;
                self.on_words(Operation::Core(Op::ISub), &[query + REMAINING, to.at], query + REMAINING)?;
                self.digest_into(query + CANDIDATE, vec![Typed::digest(query + CANDIDATE)], false);
            }
            "Terminate" => self.set_lane(query + REMAINING, 0),
            "ConfirmIntersection" => {
                self.emit_pure(Pure::Copy { to: query + HIT, from: query + CANDIDATE, count: DIGEST });
                self.set_lane(query + KIND, 1);
            }
            "GenerateIntersection" => {
                let distance = self.d.operand(args, 1)?;
                let inputs = vec![Typed::digest(query + CANDIDATE), self.typed(distance)?];
                self.digest_into(query + HIT, inputs, false);
                self.set_lane(query + KIND, 2);
            }
            "GetIntersectionType" => {
                let to = self.result_slot()?;
                require(to.count == 1)?;
                match is_committed {
                    true => self.emit_pure(Pure::Copy { to: to.at, from: query + KIND, count: 1 }),
                    false => self.invent(typed(to.at, Number::Bool), query + CANDIDATE),
                }
            }
            _ => self.invent_result(query + if is_committed { HIT } else { CANDIDATE })?,
        }
        Ok(())
    }

    fn hit_object(&mut self, action: &str, object: u32) -> Result<()> {
        let args = self.current.args();
        // The payload or the attributes come last, but for hints.
        let is_pointer = |slot: &Slot| self.d.pointee(slot.ty).is_ok();
        let data = args[1..].iter().filter_map(|&id| self.d.registers.slot(id).ok()).rfind(is_pointer);
        let data = || data.ok_or_else(super::decode_pure::misfit);
        match action {
            "IsMiss" | "IsHit" | "IsEmpty" => {
                let kind =
                    [("IsMiss", MISS), ("IsHit", FOUND)].iter().find(|it| it.0 == action).map_or(EMPTY, |it| it.1);
                let (to, kind) = (self.result_slot()?, self.constant(kind)?);
                require(to.count == 1)?;
                self.on_words(Operation::Core(Op::IEqual), &[object + KIND, kind], to.at)?;
            }
            "GetAttributes" => {
                let (pointer, attributes) = (data()?, self.contents(data()?)?);
                self.invent(attributes.clone(), object + CANDIDATE);
                self.emit(Step::Store(Transfer::new(attributes.at, pointer.at, attributes.pieces)));
            }
            "SetShaderBindingTableRecordIndex" => {
                let index = self.d.operand(args, 1)?;
                let inputs = vec![Typed::digest(object + HIT), self.typed(index)?];
                self.digest_into(object + HIT, inputs, false);
            }
            _ if action.starts_with("Record") => {
                self.aim(object)?;
                let kind =
                    [("RecordMiss", MISS), ("RecordEmpty", EMPTY)].into_iter().find(|it| action.starts_with(it.0));
                self.set_lane(object + KIND, kind.map_or(FOUND, |it| it.1));
                if action == "RecordFromQuery" {
                    let query = self.object(self.d.operand(args, 1)?)?.at;
                    self.digest_into(object + HIT, [object, query].map(|it| Typed::digest(it + HIT)).into(), false);
                    self.emit_pure(Pure::Copy { to: object + RAY, from: query + RAY, count: OBJECT_LANES - RAY });
                }
                if kind.is_none() {
                    let attributes = self.contents(data()?)?;
                    self.digest_into(object + CANDIDATE, vec![attributes], false);
                }
            }
            _ if action.starts_with("Trace") => {
                let named = self.aim(object)?;
                self.invent(typed(object + KIND, Number::Bool), object + HIT);
                let digest = self.digest(&named)?;
                self.call_shaders(named, digest, data()?)?;
            }
            _ if action.ends_with("ExecuteShader") => {
                let digest = self.digest(&vec![(String::new(), Typed::digest(object + HIT))])?;
                self.call_shaders(vec![("Hit Object".into(), Typed::digest(object + HIT))], digest, data()?)?;
            }
            _ => self.invent_result(object + HIT)?,
        }
        Ok(())
    }
}
