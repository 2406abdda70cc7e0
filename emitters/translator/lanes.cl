// LANES neighbouring cells at once. Integers and masks are 64 bits wide, like the reals they choose between.
#define JOIN(a, b) a##b
#define NAMED(a, b) JOIN(a, b)
#define VECTOR(type) NAMED(type, LANES)
#define INLINE static inline __attribute__((always_inline))
typedef VECTOR(double) doubles;
typedef VECTOR(long) longs;

#define ABS_doubles(x) VECTOR(as_double)(VECTOR(as_long)(x) & LONG_MAX)
#define COPYSIGN_doubles(x, y) VECTOR(as_double)((VECTOR(as_long)(x) & LONG_MAX) | (VECTOR(as_long)(y) & LONG_MIN))

#if defined(__clang__) && defined(__AVX__) && LANES == 4
#define SQRT_doubles __builtin_ia32_sqrtpd256
#define ANY(mask) __builtin_ia32_movmskpd256(as_double4(mask))
#define STORE_SOME_double(address, value, mask) __builtin_ia32_maskstorepd256((doubles *)(size_t)(address), mask, value)
#elif defined(__clang__) && defined(__AVX512DQ__) && LANES == 8
#define SQRT_doubles(x) __builtin_ia32_sqrtpd512(x, 4)  // 4 is the current rounding
#define ANY(mask) __builtin_ia32_cvtq2mask512((signs)(mask))
#define STORE_SOME_double(address, value, mask) __builtin_ia32_storeupd512_mask((double *)(size_t)(address), value, ANY(mask))
typedef long __attribute__((vector_size(64))) signs;
#define WORTH_ASKING(type) !__builtin_types_compatible_p(type, double)
#elif defined(__clang__) && defined(__AVX__) && LANES == 8
INLINE doubles SQRT_doubles(doubles x) {
    return (doubles)(__builtin_ia32_sqrtpd256(x.lo), __builtin_ia32_sqrtpd256(x.hi));
}
INLINE int ANY(longs mask) { return __builtin_ia32_movmskpd256(as_double4(mask.lo | mask.hi)); }
INLINE void STORE_SOME_double(__global double *address, doubles value, longs mask) {
    __builtin_ia32_maskstorepd256((double4 *)(size_t)address, mask.lo, value.lo);
    __builtin_ia32_maskstorepd256((double4 *)(size_t)(address + 4), mask.hi, value.hi);
}
#else
#define SQRT_doubles sqrt
#define ANY any
#define STORE_SOME_double(address, value, mask) STORE_SOME(double, address, value, mask)
#endif

#if defined(__clang__) && defined(__FMA__) && LANES == 4
#define FMA_doubles __builtin_ia32_vfmaddpd256
#elif defined(__clang__) && defined(__AVX512DQ__) && LANES == 8
#define FMA_doubles(a, b, c) __builtin_ia32_vfmaddpd512_mask(a, b, c, -1, 4)
#elif defined(__clang__) && defined(__FMA__) && LANES == 8
INLINE doubles FMA_doubles(doubles a, doubles b, doubles c) {
    return (doubles)(__builtin_ia32_vfmaddpd256(a.lo, b.lo, c.lo), __builtin_ia32_vfmaddpd256(a.hi, b.hi, c.hi));
}
#define FMA_doubles FMA_doubles
#endif

// Whether a store under a mask is so slow that it pays to ask first if all lanes are active.
#ifndef WORTH_ASKING
#define WORTH_ASKING(type) 1
#endif

#define STORE_SOME(type, address, value, mask) do {                         \
    union { VECTOR(type) vector; type one[LANES]; } values = {value};       \
    union { longs vector; long one[LANES]; } masks = {mask};                \
    for (int lane = 0; lane < LANES; ++lane)                                \
        if (masks.one[lane]) (address)[lane] = values.one[lane];            \
} while (0)
#define STORE_SOME_float(address, value, mask) STORE_SOME(float, address, value, mask)
#define STORE_SOME_long(address, value, mask) STORE_SOME(long, address, value, mask)
#define STORE_SOME_int(address, value, mask) STORE_SOME(int, address, value, mask)
#define STORE_SOME_short(address, value, mask) STORE_SOME(short, address, value, mask)
#define STORE_SOME_char(address, value, mask) STORE_SOME(char, address, value, mask)

#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
typedef VECTOR(double) __attribute__((aligned(8))) loose_double;
typedef VECTOR(float) __attribute__((aligned(4))) loose_float;
typedef VECTOR(long) __attribute__((aligned(8))) loose_long;
typedef VECTOR(int) __attribute__((aligned(4))) loose_int;
typedef VECTOR(short) __attribute__((aligned(2))) loose_short;
typedef VECTOR(char) __attribute__((aligned(1))) loose_char;
#define PREFETCH(address) __builtin_prefetch((void *)((size_t)(address) + 192))
#define PREFETCH_FAR(address) __builtin_prefetch((void *)((size_t)(address) + 896), 0, 2)
#define LOAD(space, type, address) (*(space const loose_##type *)(address))
#define STORE(space, type, address, value) (*(space loose_##type *)(address) = (value))
#else
#define PREFETCH(address)
#define PREFETCH_FAR(address)
#define LOAD(space, type, address) VECTOR(vload)(0, address)
#define STORE(space, type, address, value) VECTOR(vstore)(value, 0, address)
#endif
