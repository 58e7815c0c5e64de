#include <math.h>
#include <stdint.h>

#define EACH(i, n) _Pragma("omp parallel for schedule(guided, 16)") for (int i = 0; i < n; i++)

void binarySearch(int *places, const float *queries, const float *sorted, long n, long m) {
  EACH(i, n) {
    int low = 0, high = m;
    while (low < high) {
      const int middle = (low + high) >> 1;
      if (sorted[middle] < queries[i]) low = middle + 1;
      else high = middle;
    }
    places[i] = low;
  }
}

void hashProbes(int *slots, const int *keys, const int *table, long n) {
  EACH(i, n) {
    unsigned slot = (unsigned)keys[i] * 0x2c1b3c6d >> 16;
    while (table[slot] != -1 && table[slot] != keys[i]) slot = (slot + 1) & 65535;
    slots[i] = table[slot] == -1 ? -1 : slot;
  }
}

void trialDivision(int *primes, long count) {
  EACH(n, count) {
    int is_prime = n >= 2;
    for (int d = 2; is_prime && d * d <= n; d++) is_prime = n % d != 0;
    primes[n] = is_prime;
  }
}

void collatz(int *lengths, long count) {
  EACH(i, count) {
    int steps = 0;
    for (uint64_t n = i + 1; n != 1; steps++) n = n % 2 == 0 ? n / 2 : 3 * n + 1;
    lengths[i] = steps;
  }
}

void euclid(int *out, const int *x, const int *y, long n) {
  EACH(i, n) {
    int a = x[i];
    for (int b = y[i], rest; b != 0; a = b, b = rest) rest = a % b;
    out[i] = a;
  }
}

void rayMarching(float *depths, long n) {
  EACH(y, n) for (int x = 0; x < n; x++) {
    const float dx = (float)x / n - 0.5f, dy = (float)y / n - 0.5f;
    float t = 0;
    for (int step = 0; step < 100 && t < 30; step++) {
      const float a = dx * t - floorf(dx * t) - 0.5f, b = dy * t - floorf(dy * t) - 0.5f;
      const float c = 0.7f * t - floorf(0.7f * t) - 0.5f, distance = sqrtf(a * a + b * b + c * c) - 0.2f;
      if (distance < 0.001f) break;
      t += distance;
    }
    depths[y * n + x] = t;
  }
}

void sparseRows(float *y, const int *starts, const int *columns, const float *values, const float *x, long n) {
  EACH(i, n) {
    float sum = 0;
    for (int k = starts[i]; k < starts[i + 1]; k++) sum += values[k] * x[columns[k]];
    y[i] = sum;
  }
}

void commonItems(int *counts, const int *starts, const int *items, long n) {
  EACH(i, n) {
    int a = starts[i], b = starts[i + 1], count = 0;
    while (a < starts[i + 1] && b < starts[i + 2]) {
      if (items[a] < items[b]) a++;
      else if (items[a] > items[b]) b++;
      else a++, b++, count++;
    }
    counts[i] = count;
  }
}

void stringMatch(uint8_t *restrict found, const uint8_t *text, const uint8_t *pattern, long n, long m) {
  EACH(i, n) {
    int k = 0;
    while (k < m && text[i + k] == pattern[k]) k++;
    found[i] = k == m;
  }
}

void cellLists(int *counts, const float *x, const float *y, const int *heads, const int *next, int side, long n) {
  EACH(i, n) {
    const int column = x[i], line = y[i];
    int count = 0;
    for (int r = line > 0 ? line - 1 : 0; r <= line + 1 && r < side; r++)
      for (int c = column > 0 ? column - 1 : 0; c <= column + 1 && c < side; c++)
        for (int j = heads[r * side + c]; j != -1; j = next[j])
          count += (x[j] - x[i]) * (x[j] - x[i]) + (y[j] - y[i]) * (y[j] - y[i]) < 1;
    counts[i] = count;
  }
}

void tableLookUp(float *restrict out, const float *x, const float *table, long n) {
#pragma omp parallel for simd
  for (long i = 0; i < n; i++) {
    const int k = x[i];
    out[i] = table[k] + (x[i] - k) * (table[k + 1] - table[k]);
  }
}

void roots(int *out, const int *parents, long n) {
  EACH(i, n) {
    int node = i;
    while (parents[node] != node) node = parents[node];
    out[i] = node;
  }
}

void decisionTrees(int *votes, const float *samples, const int *features, const float *limits, long n) {
  EACH(i, n) {
    int count = 0;
    for (int tree = 0; tree < 8 * 1024; tree += 1024) {
      int node = 0;
      while (features[tree + node] >= 0)
        node = samples[16 * i + features[tree + node]] < limits[tree + node] ? 2 * node + 1 : 2 * node + 2;
      count += limits[tree + node] > 0.5f;
    }
    votes[i] = count;
  }
}

typedef struct { int low, high, axis; float gap; } range;

void kdTree(float *out, const float *queries, const float *points, long n, long m) {
  EACH(i, n) {
    const float x = queries[2 * i], y = queries[2 * i + 1];
    float best = 2;
    range stack[64];
    int length = 0;
    for (stack[length++] = (range){0, m, 0, 0}; length > 0;) {
      const range r = stack[--length];
      if (r.low >= r.high || r.gap >= best) continue;
      const int middle = (r.low + r.high) >> 1;
      const float dx = x - points[2 * middle], dy = y - points[2 * middle + 1], d = r.axis == 0 ? dx : dy;
      best = fminf(best, dx * dx + dy * dy);
      if (d < 0) {
        stack[length++] = (range){middle + 1, r.high, 1 - r.axis, d * d};
        stack[length++] = (range){r.low, middle, 1 - r.axis, r.gap};
      } else {
        stack[length++] = (range){r.low, middle, 1 - r.axis, d * d};
        stack[length++] = (range){middle + 1, r.high, 1 - r.axis, r.gap};
      }
    }
    out[i] = sqrtf(best);
  }
}

void boxTree(int *counts, const float *points, const float *boxes, long n, long m) {
  EACH(i, n) {
    const float x = points[2 * i], y = points[2 * i + 1];
    int stack[64], length = 0, count = 0;
    for (stack[length++] = 1; length > 0;) {
      const int node = stack[--length];
      const float *box = boxes + 4 * node;
      if (x < box[0] || y < box[1] || x > box[2] || y > box[3]) continue;
      if (node >= m) count++;
      else stack[length++] = 2 * node, stack[length++] = 2 * node + 1;
    }
    counts[i] = count;
  }
}
