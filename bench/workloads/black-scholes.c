#include <math.h>

static inline float normal_cdf(float x) { return 0.5f + 0.5f * erff(x * (float)M_SQRT1_2); }

// The calls come first in `prices`, and then the puts.
void black_scholes(float *restrict prices, const float *restrict spot, const float *restrict strike,
                   const float *restrict years, int n, float rate, float volatility) {
#pragma omp parallel for schedule(static)
  for (int i = 0; i < n; i++) {
    const float spread = volatility * sqrtf(years[i]);
    const float d1 = (logf(spot[i] / strike[i]) + (rate + 0.5f * volatility * volatility) * years[i]) / spread;
    const float discounted = strike[i] * expf(-rate * years[i]);
    const float call = spot[i] * normal_cdf(d1) - discounted * normal_cdf(d1 - spread);
    prices[i] = call;
    prices[n + i] = call - spot[i] + discounted;
  }
}
