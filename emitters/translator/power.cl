// x**y for LANES doubles. The library's takes ten times as long, so it gets only the lanes that are out of the ordinary.
static __attribute__((noinline)) doubles any_power(doubles x, doubles y) {
#if LANES <= 4
    return pow(x, y);
#elif LANES == 8  // with more than four, PoCL 3.0 lets a zero or a large number in one lane spoil the others
    return (doubles)(pow(x.lo, y.lo), pow(x.hi, y.hi));
#else
    return (doubles)(pow(x.lo.lo, y.lo.lo), pow(x.lo.hi, y.lo.hi), pow(x.hi.lo, y.hi.lo), pow(x.hi.hi, y.hi.hi));
#endif
}

#ifdef FMA_doubles
// exp(y log x), with the logarithm held as the sum of two doubles. The error is under two units in the last place.
INLINE doubles POW_doubles(doubles x, doubles y) {
    const double ln2_high = 0x1.62e42feep-1, ln2_low = 0x1.a39ef35793c76p-33;  // whole multiples of the first are exact
    const double whole = 0x1.8p52;  // adding it rounds to an integer, which then stands in the lowest bits
    const long whole_bits = 0x4338000000000000L, root_half_bits = 0x3fe6a09e667f3bcdL;

    // x = m 2**e, with m between the roots of 1/2 and 2; log m = 2 atanh s, with s = (m - 1)/(m + 1).
    const longs shifts = (VECTOR(as_long)(x) - root_half_bits) >> 52;
    const doubles m = VECTOR(as_double)(VECTOR(as_long)(x) - (shifts << 52));
    const doubles e = VECTOR(as_double)(shifts + whole_bits) - whole;
    const doubles f = m - 1.0, per_sum = 1.0 / (m + 1.0), s = FMA_doubles(f, per_sum, (doubles)0.0);
    const doubles s_low = FMA_doubles(-s, f, f - 2.0 * s) * per_sum;
    const doubles z = s * s, z2 = z * z, z4 = z2 * z2;
    const doubles series = ((2.0 / 3 + 2.0 / 5 * z) + z2 * (2.0 / 7 + 2.0 / 9 * z))
        + z4 * (((2.0 / 11 + 2.0 / 13 * z) + z2 * (2.0 / 15 + 2.0 / 17 * z))
                + z4 * ((2.0 / 19 + 2.0 / 21 * z) + z2 * (2.0 / 23)));
    const doubles log_high = e * ln2_high + 2.0 * s;
    const doubles log_low = ((e * ln2_high - log_high) + 2.0 * s) + (s * z * series + (2.0 * s_low * (1.0 + z) + e * ln2_low));

    // y log x = n log 2 + r, with r no larger than half of log 2.
    const doubles t = y * (log_high + log_low), rounded = FMA_doubles(t, (doubles)0x1.71547652b82fep0, (doubles)whole);
    const doubles n = rounded - whole;
    const doubles r = FMA_doubles(y, log_high, -n * ln2_high) + (y * log_low - n * ln2_low);
    const doubles r2 = r * r, r4 = r2 * r2;
    const doubles rest = ((1.0 / 2 + 1.0 / 6 * r) + r2 * (1.0 / 24 + 1.0 / 120 * r))
        + r4 * (((1.0 / 720 + 1.0 / 5040 * r) + r2 * (1.0 / 40320 + 1.0 / 362880 * r))
                + r4 * ((1.0 / 3628800 + 1.0 / 39916800 * r) + r2 * (1.0 / 479001600 + 1.0 / 6227020800 * r)));
    const doubles power = VECTOR(as_double)(VECTOR(as_long)(1.0 + (r + r2 * rest)) + (VECTOR(as_long)(rounded) << 52));

    const longs is_ordinary = (x >= DBL_MIN) & (x <= DBL_MAX) & (ABS_doubles(y) <= 32.0) & (ABS_doubles(t) < 700.0);
    return ANY(~is_ordinary) ? (is_ordinary ? power : any_power(x, y)) : power;
}
#else
#define POW_doubles any_power
#endif
