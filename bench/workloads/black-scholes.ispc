// `n` is a multiple of 64.
#include "tasks.isph"

// ISPC has no erf. This is formula 7.1.26 of Abramowitz and Stegun.
static inline float normal_cdf(float x) {
  const float t = 1 / (1 + 0.3275911f * 0.70710678f * abs(x));
  const float series =
      t * (0.254829592f + t * (-0.284496736f + t * (1.421413741f + t * (-1.453152027f + t * 1.061405429f))));
  const float tail = 0.5f * series * exp(-0.5f * x * x);
  return select(x < 0, tail, 1 - tail);
}

task void part(uniform float prices[], uniform const float spot[], uniform const float strike[],
               uniform const float years[], uniform int n, uniform float rate, uniform float volatility) {
  const uniform int end = END(n);
  for (uniform int start = BEGIN(n); start < end; start += programCount) {
    const int i = start + programIndex;
    const float spread = volatility * sqrt(years[i]);
    const float d1 = (log(spot[i] / strike[i]) + (rate + 0.5f * volatility * volatility) * years[i]) / spread;
    const float discounted = strike[i] * exp(-rate * years[i]);
    const float call = spot[i] * normal_cdf(d1) - discounted * normal_cdf(d1 - spread);
    const float put = call - spot[i] + discounted;
    STORE(prices + start, call);
    STORE(prices + n + start, put);
  }
  memory_barrier();
}

export void black_scholes(uniform float prices[], uniform const float spot[], uniform const float strike[],
                          uniform const float years[], uniform int n, uniform float rate, uniform float volatility) {
  launch[THREADS] part(prices, spot, strike, years, n, rate, volatility);
}
