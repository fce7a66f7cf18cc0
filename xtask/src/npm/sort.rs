//! Sorts a WebAssembly module's functions by name, and drops the names.
//!
//! The copies of a generic function are then neighbours. gzip looks back only 32 kB, so this saves a twentieth.

use anyhow::{Result, ensure};
use std::convert::Infallible;
use wasm_encoder::reencode::{Error, Reencode};
use wasm_encoder::{CodeSection, FunctionSection, Module};
use wasmparser::{CodeSectionReader, CustomSectionReader, FunctionSectionReader, KnownCustom, Name, Parser, Payload};

struct Sorter {
    /// Each function's new index.
    places: Vec<u32>,
}

impl Sorter {
    fn sorted<T>(&self, items: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
        let mut placed: Vec<_> = self.places.iter().copied().zip(items).collect();
        placed.sort_by_key(|&(place, _)| place);
        placed.into_iter().map(|(_, item)| item)
    }
}

impl Reencode for Sorter {
    type Error = Infallible;

    fn function_index(&mut self, index: u32) -> Result<u32, Error> {
        Ok(self.places[index as usize])
    }

    fn parse_function_section(&mut self, new: &mut FunctionSection, old: FunctionSectionReader) -> Result<(), Error> {
        for signature in self.sorted(old) {
            new.function(signature?);
        }
        Ok(())
    }

    fn parse_code_section(&mut self, new: &mut CodeSection, old: CodeSectionReader) -> Result<(), Error> {
        let bodies: Vec<_> = self.sorted(old).collect();
        bodies.into_iter().try_for_each(|body| self.parse_function_body(new, body?))
    }

    fn parse_custom_section(&mut self, _: &mut Module, _: CustomSectionReader) -> Result<(), Error> {
        Ok(())
    }
}

pub fn by_name(wasm: &[u8]) -> Result<Vec<u8>> {
    let (mut named, mut count) = (Vec::new(), 0);
    for payload in Parser::new(0).parse_all(wasm) {
        match payload? {
            Payload::FunctionSection(functions) => count = functions.count() as usize,
            Payload::CustomSection(section) => {
                let KnownCustom::Name(kinds) = section.as_known() else { continue };
                for kind in kinds {
                    if let Name::Function(names) = kind? {
                        named = names.into_iter().collect::<Result<_, _>>()?;
                    }
                }
            }
            _ => {}
        }
    }
    ensure!(named.len() == count, "the WebAssembly module imports a function, or has one without a name");
    named.sort_by_key(|function| function.name);
    let mut places = vec![0; count];
    for (place, function) in (0..).zip(named) {
        places[function.index as usize] = place;
    }
    let mut module = Module::new();
    Sorter { places }.parse_core_module(&mut module, Parser::new(0), wasm)?;
    Ok(module.finish())
}
