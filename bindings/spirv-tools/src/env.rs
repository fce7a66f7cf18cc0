//! Target environments.

use crate::{Error, SpirvResult};
use std::fmt;

macro_rules! environments {
    ($($(#[$mark:meta])? $variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[repr(C)]
        #[allow(non_camel_case_types)]
        pub enum TargetEnv { $($(#[$mark])? $variant),* }

        const NAMES: &[(TargetEnv, &str)] = &[$((TargetEnv::$variant, $name)),*];
    };
}

environments! {
    Universal_1_0 = "spv1.0",
    Vulkan_1_0 = "vulkan1.0",
    Universal_1_1 = "spv1.1",
    OpenCL_2_1 = "opencl2.1",
    OpenCL_2_2 = "opencl2.2",
    OpenGL_4_0 = "opengl4.0",
    OpenGL_4_1 = "opengl4.1",
    OpenGL_4_2 = "opengl4.2",
    OpenGL_4_3 = "opengl4.3",
    OpenGL_4_5 = "opengl4.5",
    Universal_1_2 = "spv1.2",
    OpenCL_1_2 = "opencl1.2",
    OpenCLEmbedded_1_2 = "opencl1.2embedded",
    OpenCL_2_0 = "opencl2.0",
    OpenCLEmbedded_2_0 = "opencl2.0embedded",
    OpenCLEmbedded_2_1 = "opencl2.1embedded",
    OpenCLEmbedded_2_2 = "opencl2.2embedded",
    Universal_1_3 = "spv1.3",
    Vulkan_1_1 = "vulkan1.1",
    WebGPU_0_DEPRECATED = "webgpu0",
    Universal_1_4 = "spv1.4",
    Vulkan_1_1_Spirv_1_4 = "vulkan1.1spv1.4",
    #[default]
    Universal_1_5 = "spv1.5",
    Vulkan_1_2 = "vulkan1.2",
    Universal_1_6 = "spv1.6",
    Vulkan_1_3 = "vulkan1.3",
    Vulkan_1_4 = "vulkan1.4",
}

impl TargetEnv {
    /// The newest version of SPIR-V that the environment must take.
    pub fn spirv_version(&self) -> (u8, u8) {
        // WebGPU's draft took 1.3.
        self.to_spirel().map_or((1, 3), |env| (env.spirv.major, env.spirv.minor))
    }

    pub(crate) fn to_spirel(self) -> Result<spirel::TargetEnv, Error> {
        let retired = |_| Error::new(SpirvResult::Unsupported, format!("the environment {self} is retired"));
        NAMES[self as usize].1.parse().map_err(retired)
    }
}

impl fmt::Display for TargetEnv {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAMES[*self as usize].1)
    }
}

impl std::str::FromStr for TargetEnv {
    type Err = SpirvResult;

    fn from_str(name: &str) -> Result<TargetEnv, SpirvResult> {
        let known = NAMES.iter().find(|(env, own)| *own == name && env.to_spirel().is_ok());
        known.map(|(env, _)| *env).ok_or(SpirvResult::InvalidValue)
    }
}
