#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif

// PoCL leaves calls to the OpenCL library as calls, which spills every register. Its compiler has instructions for them.
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define SQRT_double __builtin_sqrt
#define ABS_double __builtin_fabs
#define COPYSIGN_double __builtin_copysign
// A counter's value, hidden from the compiler: its search for a pointer to step for each access takes long and gains nothing.
#define HIDDEN(counter) ({ long hidden = counter; __asm__("" : "+r"(hidden)); hidden; })
#define CONVERT(value, type) __builtin_convertvector(value, type)
#else
#define SQRT_double sqrt
#define ABS_double fabs
#define COPYSIGN_double copysign
#define HIDDEN(counter) counter
#define CONVERT(value, type) convert_##type(value)
#endif

#define HELPER static inline
