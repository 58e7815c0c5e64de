#include "tasks.isph"

struct Body { float x, y, z, mass; };
struct Vector { float x, y, z; };

task void part(uniform Vector accelerations[], uniform const Body bodies[], uniform int count, uniform float softening) {
  foreach (i = BEGIN(count) ... END(count)) {
    const float x = bodies[i].x, y = bodies[i].y, z = bodies[i].z;
    float ax = 0, ay = 0, az = 0;
    for (uniform int j = 0; j < count; j++) {
      const float dx = bodies[j].x - x, dy = bodies[j].y - y, dz = bodies[j].z - z;
      const float squared = dx * dx + dy * dy + dz * dz + softening;
      const float strength = bodies[j].mass / (squared * sqrt(squared));
      ax += dx * strength;
      ay += dy * strength;
      az += dz * strength;
    }
    accelerations[i].x = ax;
    accelerations[i].y = ay;
    accelerations[i].z = az;
  }
}

export void gravity(uniform Vector accelerations[], uniform const Body bodies[], uniform int count,
                    uniform float softening) {
  launch[8 * THREADS] part(accelerations, bodies, count, softening);
}
