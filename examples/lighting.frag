#version 450
#extension GL_EXT_control_flow_attributes : require
// Physically based shading of one surface under four lights, with soft shadows from the first.

struct Light {
  vec4 position;  // w is 0 for a directional light.
  vec3 color;
  float range;
};

struct Surface {
  vec3 position;
  vec3 normal;
  vec3 albedo;
  float roughness;
  float metalness;
};

layout(set = 0, binding = 0) uniform Scene {
  mat4 shadow_transform;
  vec3 eye;
  float exposure;
  Light lights[4];
} scene;
layout(set = 0, binding = 1) uniform sampler2D shadow_map;
layout(set = 1, binding = 0) uniform sampler2D albedo_map;
layout(set = 1, binding = 1) uniform sampler2D material_map;

layout(location = 0) in vec3 world_position;
layout(location = 1) in vec3 world_normal;
layout(location = 2) in vec2 uv;
layout(location = 0) out vec4 color;

const float PI = 3.14159265;

float square(float x) { return x * x; }

float distribution(float n_dot_h, float roughness) {
  float a2 = square(square(roughness));
  return a2 / (PI * square(square(n_dot_h) * (a2 - 1.0) + 1.0));
}

float masking(float cosine, float roughness) {
  float k = square(roughness + 1.0) / 8.0;
  return cosine / (cosine * (1.0 - k) + k);
}

float attenuation(Light light, float distance) {
  if (light.position.w == 0.0) return 1.0;
  if (distance >= light.range) return 0.0;
  return square(1.0 - square(distance / light.range)) / (square(distance) + 1.0);
}

float shadow(vec3 position) {
  vec4 projected = scene.shadow_transform * vec4(position, 1.0);
  if (projected.w <= 0.0) return 1.0;
  projected.xyz /= projected.w;
  const vec2 taps[4] = vec2[](vec2(-1, -1), vec2(1, -1), vec2(-1, 1), vec2(1, 1));
  float lit = 0.0;
  [[unroll]] for (int i = 0; i < 4; i++) {
    lit += step(projected.z, textureLod(shadow_map, projected.xy + taps[i] / 2048.0, 0.0).r);
  }
  return lit / 4.0;
}

vec3 shade(Surface surface, Light light) {
  vec3 to_light = light.position.xyz - surface.position * light.position.w;
  vec3 l = normalize(to_light);
  vec3 v = normalize(scene.eye - surface.position);
  vec3 h = normalize(l + v);
  float n_dot_l = dot(surface.normal, l);
  if (n_dot_l <= 0.0) return vec3(0.0);
  float n_dot_v = max(dot(surface.normal, v), 1e-4);
  vec3 f0 = mix(vec3(0.04), surface.albedo, surface.metalness);
  vec3 fresnel = f0 + (1.0 - f0) * pow(1.0 - clamp(dot(h, v), 0.0, 1.0), 5.0);
  float geometry = masking(n_dot_l, surface.roughness) * masking(n_dot_v, surface.roughness);
  vec3 specular = fresnel * distribution(dot(surface.normal, h), surface.roughness) * geometry / (4.0 * n_dot_l * n_dot_v);
  vec3 diffuse = (1.0 - fresnel) * (1.0 - surface.metalness) * surface.albedo / PI;
  return (diffuse + specular) * light.color * n_dot_l * attenuation(light, length(to_light));
}

void main() {
  vec4 albedo = texture(albedo_map, uv);
  vec2 material = texture(material_map, uv).gb;
  if (albedo.a < 0.5) discard;
  Surface surface = Surface(world_position, normalize(world_normal), albedo.rgb, material.x, material.y);
  vec3 radiance = shade(surface, scene.lights[0]) * shadow(surface.position);
  for (int i = 1; i < 4; i++) radiance += shade(surface, scene.lights[i]);
  color.rgb = 1.0 - exp(-radiance * scene.exposure);
  color.a = albedo.a;
}
