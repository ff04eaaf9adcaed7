/* Macros and helpers that let plain C loops vectorise in a portable wheel. */
#ifndef SSL_SIMD_H
#define SSL_SIMD_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* A VECTORISED function is compiled twice, and the loader picks the AVX2 one where it can run. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && __GNUC__ >= 12
#define VECTORISED __attribute__((target_clones("arch=x86-64-v3", "default"), unused)) static
#else
#define VECTORISED static inline
#endif

/* A vector is as wide as a register: AVX2's, or else NEON's. GCC keeps a wider one in memory. */
#if defined(__x86_64__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

/* A helper must be inlined to be compiled for its caller's instruction set. An array of running
 * sums stays in registers only if its type is declared AS_VECTOR. */
#if defined(__GNUC__)
#define INLINE __attribute__((always_inline)) static inline
#define AS_VECTOR __attribute__((vector_size(VECTOR_BYTES), aligned(4), may_alias))
#define PREFETCH(address) __builtin_prefetch(address, 0, 2)
#define PREFETCH_NEAR(address) __builtin_prefetch(address, 0, 3)
#else
#define INLINE static inline
#define AS_VECTOR
#define PREFETCH(address) ((void)(address))
#define PREFETCH_NEAR(address) ((void)(address))
#endif

INLINE void prefetch_bytes(const void *start, ptrdiff_t n_bytes)
{
    for (ptrdiff_t offset = 0; offset < n_bytes; offset += 64)
        PREFETCH_NEAR((const char *)start + offset);
}

/* Compilers do not vectorise a floating-point min or max, because of NaN. Non-negative floats have
 * the same order as their bit patterns, so the loops compare and clamp those as integers. */
INLINE int32_t bits32(float x) { int32_t b; memcpy(&b, &x, sizeof b); return b; }
INLINE int64_t bits64(double x) { int64_t b; memcpy(&b, &x, sizeof b); return b; }
INLINE float float32(int32_t b) { float x; memcpy(&x, &b, sizeof x); return x; }
INLINE double float64(int64_t b) { double x; memcpy(&x, &b, sizeof x); return x; }
INLINE int32_t max32(int32_t a, int32_t b) { return a > b ? a : b; }
INLINE int64_t max64(int64_t a, int64_t b) { return a > b ? a : b; }

/* Maps a float of either sign to an integer, preserving order. */
INLINE int32_t rank32(float x) { int32_t b = bits32(x); return b ^ ((b >> 31) & INT32_MAX); }

/* exp(-t), with t < 0 read as 0. From DECAY_END on it is exactly 0, which keeps subnormal numbers
 * out of later products. With -t = k ln 2 + r and |r| <= ln 2 / 2, it is 2^k times Taylor's
 * polynomial in r. Adding 1.5 * 2^(mantissa bits) rounds k and leaves it in the low bits. */
#define DECAY_END 60

INLINE float decay32(float t)
{
    int32_t clamped = max32(bits32(t), 0), alive = -(clamped < bits32(DECAY_END));
    float x = -float32(clamped & alive);
    float shifted = x * 1.44269504f + 0x1.8p23f, k = shifted - 0x1.8p23f;
    float r = (x - k * 0x1.63p-1f) + k * 2.12194440e-4f;
    float p = 1.f / 5040;
    p = p * r + 1.f / 720;
    p = p * r + 1.f / 120;
    p = p * r + 1.f / 24;
    p = p * r + 1.f / 6;
    p = p * r + 1.f / 2;
    p = p * r + 1;
    p = p * r + 1;
    return float32((int32_t)((uint32_t)bits32(p) + ((uint32_t)bits32(shifted) << 23)) & alive);
}

INLINE double decay64(double t)
{
    int64_t clamped = max64(bits64(t), 0), alive = -(int64_t)(clamped < bits64(DECAY_END));
    double x = -float64(clamped & alive);
    double shifted = x * 1.4426950408889634 + 0x1.8p52, k = shifted - 0x1.8p52;
    double r = (x - k * 0x1.62e42feep-1) - k * 1.9082149292705877e-10;
    double p = 1. / 479001600;
    p = p * r + 1. / 39916800;
    p = p * r + 1. / 3628800;
    p = p * r + 1. / 362880;
    p = p * r + 1. / 40320;
    p = p * r + 1. / 5040;
    p = p * r + 1. / 720;
    p = p * r + 1. / 120;
    p = p * r + 1. / 24;
    p = p * r + 1. / 6;
    p = p * r + 1. / 2;
    p = p * r + 1;
    p = p * r + 1;
    return float64((int64_t)((uint64_t)bits64(p) + ((uint64_t)bits64(shifted) << 52)) & alive);
}

#endif
