//! `spv_target_env`, and the library's version.

use crate::boundary::string;
use spirel::TargetEnv;
use std::ffi::{CStr, c_char, c_uint};
use std::mem::MaybeUninit;

/// `spv_target_env`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct EnvCode(c_uint);

/// The `--target-env` name and the description of each code.
const ENVIRONMENTS: [(&str, &CStr); 27] = [
    ("spv1.0", c"SPIR-V 1.0"),
    ("vulkan1.0", c"SPIR-V 1.0 for Vulkan 1.0"),
    ("spv1.1", c"SPIR-V 1.1"),
    ("opencl2.1", c"SPIR-V 1.0 for OpenCL 2.1"),
    ("opencl2.2", c"SPIR-V 1.2 for OpenCL 2.2"),
    ("opengl4.0", c"SPIR-V 1.0 for OpenGL 4.0"),
    ("opengl4.1", c"SPIR-V 1.0 for OpenGL 4.1"),
    ("opengl4.2", c"SPIR-V 1.0 for OpenGL 4.2"),
    ("opengl4.3", c"SPIR-V 1.0 for OpenGL 4.3"),
    ("opengl4.5", c"SPIR-V 1.0 for OpenGL 4.5"),
    ("spv1.2", c"SPIR-V 1.2"),
    ("opencl1.2", c"SPIR-V 1.0 for OpenCL 1.2"),
    ("opencl1.2embedded", c"SPIR-V 1.0 for embedded OpenCL 1.2"),
    ("opencl2.0", c"SPIR-V 1.0 for OpenCL 2.0"),
    ("opencl2.0embedded", c"SPIR-V 1.0 for embedded OpenCL 2.0"),
    ("opencl2.1embedded", c"SPIR-V 1.0 for embedded OpenCL 2.1"),
    ("opencl2.2embedded", c"SPIR-V 1.2 for embedded OpenCL 2.2"),
    ("spv1.3", c"SPIR-V 1.3"),
    ("vulkan1.1", c"SPIR-V 1.3 for Vulkan 1.1"),
    // WebGPU's code is retired.
    ("", c""),
    ("spv1.4", c"SPIR-V 1.4"),
    ("vulkan1.1spv1.4", c"SPIR-V 1.4 for Vulkan 1.1"),
    ("spv1.5", c"SPIR-V 1.5"),
    ("vulkan1.2", c"SPIR-V 1.5 for Vulkan 1.2"),
    ("spv1.6", c"SPIR-V 1.6"),
    ("vulkan1.3", c"SPIR-V 1.6 for Vulkan 1.3"),
    ("vulkan1.4", c"SPIR-V 1.6 for Vulkan 1.4"),
];

impl EnvCode {
    pub fn env(self) -> Option<TargetEnv> {
        ENVIRONMENTS.get(self.0 as usize)?.0.parse().ok()
    }

    fn all() -> impl Iterator<Item = EnvCode> {
        (0..ENVIRONMENTS.len() as c_uint).map(EnvCode)
    }
}

#[apply(export)]
extern "C" fn spvTargetEnvDescription(code: EnvCode) -> *const c_char {
    ENVIRONMENTS.get(code.0 as usize).map_or(c"", |row| row.1).as_ptr()
}

#[apply(export)]
unsafe extern "C" fn spvParseTargetEnv(name: *const c_char, out: Option<&mut MaybeUninit<EnvCode>>) -> bool {
    let name = unsafe { string(name) };
    // As in SPIRV-Tools, the longest name that the text starts with counts.
    let known = |code: &EnvCode| ENVIRONMENTS[code.0 as usize].0;
    let found = EnvCode::all()
        .filter(|code| !known(code).is_empty() && name.starts_with(known(code)))
        .max_by_key(|code| known(code).len());
    if let Some(out) = out {
        out.write(found.unwrap_or(EnvCode(0)));
    }
    found.is_some()
}

#[apply(export)]
extern "C" fn spvParseVulkanEnv(vulkan: u32, spirv: u32, out: Option<&mut MaybeUninit<EnvCode>>) -> bool {
    let suffices = |env: TargetEnv| {
        let api = u32::from(env.api_version.major) << 22 | u32::from(env.api_version.minor) << 12;
        env.is_vulkan() && vulkan <= api && spirv <= env.spirv.word()
    };
    // Vulkan's codes rise with its versions.
    let found = EnvCode::all().find(|code| code.env().is_some_and(suffices));
    if let Some((out, code)) = out.zip(found) {
        out.write(code);
    }
    found.is_some()
}

#[apply(export)]
extern "C" fn spvSoftwareVersionString() -> *const c_char {
    concat!("v", env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[apply(export)]
extern "C" fn spvSoftwareVersionDetailsString() -> *const c_char {
    concat!("spirel v", env!("CARGO_PKG_VERSION"), ", with the interface of SPIRV-Tools v2026.4\0").as_ptr().cast()
}
