#version 450
#if BY_ADDRESS
#extension GL_EXT_buffer_reference : require
#endif

// See affine.h.
layout(local_size_x = 128) in;

#if BY_ADDRESS
layout(buffer_reference, buffer_reference_align = 16) buffer Quads { uvec4 at[]; };
layout(buffer_reference, buffer_reference_align = 16) buffer Word { uint value; };
#define MEMBERS Quads x; Quads y; Word fault; uint quads; uint width; uint a;
#define X(i) arguments.x.at[i]
#define Y(i) arguments.y.at[i]
#define FAULT arguments.fault.value
#else
layout(binding = 0) buffer Input { uvec4 x[]; };
layout(binding = 1) buffer Output { uvec4 y[]; };
layout(binding = 2) buffer Word { uint fault; };
#define MEMBERS uint quads; uint width; uint a;
#define X(i) x[i]
#define Y(i) y[i]
#define FAULT fault
#endif

#if !SPILLED
layout(push_constant) uniform Block { MEMBERS } arguments;
#elif BY_ADDRESS
layout(buffer_reference, buffer_reference_align = 16) buffer Block { MEMBERS };
layout(push_constant) uniform Pointer { Block arguments; };
#else
layout(binding = 3) buffer Block { MEMBERS } arguments;
#endif

void main() {
  uint i = (gl_WorkGroupID.y * arguments.width + gl_WorkGroupID.x) * 128 + gl_LocalInvocationID.x;
  if (i >= arguments.quads) return;
  uvec4 quad = X(i);
  if (quad.x == 0xdeadbeefu) FAULT = 1;
  Y(i) = quad * arguments.a + 1;
}
