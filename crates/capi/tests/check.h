/* What the C and the C++ test share. */

#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition), exit(1)))

/* Reads the input at location 1, but not the one at 0, through a variable. */
static const char FRAGMENT[] =
    "OpCapability Shader\n"
    "OpMemoryModel Logical GLSL450\n"
    "OpEntryPoint Fragment %main \"main\" %unread %read %color\n"
    "OpExecutionMode %main OriginUpperLeft\n"
    "OpName %local \"local\"\n"
    "OpDecorate %unread Location 0 OpDecorate %read Location 1 OpDecorate %color Location 0\n"
    "OpDecorate %gain SpecId 7\n"
    "%void = OpTypeVoid %signature = OpTypeFunction %void %float = OpTypeFloat 32\n"
    "%in = OpTypePointer Input %float %out = OpTypePointer Output %float %own = OpTypePointer Function %float\n"
    "%unread = OpVariable %in Input %read = OpVariable %in Input %color = OpVariable %out Output\n"
    "%gain = OpSpecConstant %float 2\n"
    "%main = OpFunction %void None %signature %entry = OpLabel\n"
    "%local = OpVariable %own Function\n"
    "%a = OpLoad %float %read OpStore %local %a %b = OpLoad %float %local\n"
    "%c = OpFMul %float %b %gain OpStore %color %c\n"
    "OpReturn OpFunctionEnd\n";

/* Adds floats as integers, in its ninth instruction. */
static const char INVALID[] =
    "OpCapability Shader OpCapability Linkage OpMemoryModel Logical GLSL450\n"
    "%float = OpTypeFloat 32 %one = OpConstant %float 1 %signature = OpTypeFunction %float\n"
    "%f = OpFunction %float None %signature %entry = OpLabel\n"
    "%sum = OpIAdd %float %one %one OpReturnValue %sum OpFunctionEnd\n";
