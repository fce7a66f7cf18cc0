//! The capabilities and extensions that a module declares.

use super::Facts;
use spirel_grammar::{Capability, Extension, StorageClass};

/// Extensions that change rules, but that no grammar mentions.
#[derive(Clone, Copy)]
pub enum Unlisted {
    AmdInt16,
    AmdHalfFloat,
    NonSemanticInfo,
    RelaxedPrintf,
    RepeatedTypes,
}

pub struct Features {
    unlisted: [bool; 5],
    capabilities: [u64; 128],
    extensions: [bool; Extension::COUNT],
}

impl Default for Features {
    fn default() -> Self {
        Features { unlisted: [false; 5], capabilities: [0; 128], extensions: [false; Extension::COUNT] }
    }
}

impl Facts<'_> {
    pub(super) fn declare(&mut self, capability: Capability) {
        if !self.has(capability) {
            self.features.capabilities[capability.0 as usize / 64 % 128] |= 1 << (capability.0 % 64);
            self.shader |= capability == Capability::Shader;
            for &implied in capability.entry().map_or(&[][..], |entry| entry.capabilities()) {
                self.declare(implied);
            }
        }
    }

    pub(super) fn declare_extension(&mut self, name: &[u8]) {
        if let Some(extension) = Extension::from_name(name) {
            self.features.extensions[extension.0 as usize] = true;
        }
        let unlisted = match name {
            b"SPV_AMD_gpu_shader_int16" => Unlisted::AmdInt16,
            b"SPV_KHR_non_semantic_info" => Unlisted::NonSemanticInfo,
            b"SPV_AMD_gpu_shader_half_float" => Unlisted::AmdHalfFloat,
            b"SPV_EXT_relaxed_printf_string_address_space" => Unlisted::RelaxedPrintf,
            b"SPV_VALIDATOR_ignore_type_decl_unique" => Unlisted::RepeatedTypes,
            _ => return,
        };
        self.features.unlisted[unlisted as usize] = true;
    }

    pub fn uses_unlisted(&self, extension: Unlisted) -> bool {
        self.features.unlisted[extension as usize]
    }

    #[inline]
    pub fn has(&self, capability: Capability) -> bool {
        self.features.capabilities[capability.0 as usize / 64 % 128] >> (capability.0 % 64) & 1 != 0
    }

    pub fn has_any(&self, capabilities: &[Capability]) -> bool {
        capabilities.iter().any(|&capability| self.has(capability))
    }

    #[inline]
    pub fn uses(&self, extension: Extension) -> bool {
        self.features.extensions[extension.0 as usize]
    }

    /// Whether a logical pointer into this class may be selected, stored or returned.
    pub fn may_vary(&self, class: StorageClass) -> bool {
        match class {
            StorageClass::StorageBuffer => self.has(Capability::VariablePointersStorageBuffer),
            StorageClass::Workgroup => self.has(Capability::VariablePointers),
            _ => false,
        }
    }
}
