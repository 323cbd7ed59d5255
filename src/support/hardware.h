#pragma once

// What the compute units of known designs hold and do, from their makers' data for the part that each comment names.

#include "support/target.h"

namespace lanecast::hardware {

// clang-format off
/// H100 SXM.
constexpr Hardware kHopper = {
    .cycles_per_second = 1.755e9, .cache_bytes = 50 << 20,
    .f32_multiply_adds = 128, .f64_multiply_adds = 64, .matrix_multiply_adds = 2048, .memory_bytes = 14,
    .registers = 65536, .resident_threads = 2048, .shared_bytes = 228 << 10, .thread_registers = 255};
/// A100 SXM.
constexpr Hardware kAmpere = {
    .cycles_per_second = 1.41e9, .cache_bytes = 40 << 20,
    .f32_multiply_adds = 64, .f64_multiply_adds = 32, .matrix_multiply_adds = 1024, .memory_bytes = 10,
    .registers = 65536, .resident_threads = 2048, .shared_bytes = 164 << 10, .thread_registers = 255};
/// GeForce RTX 4070.
constexpr Hardware kGeForce = {
    .cycles_per_second = 2.475e9, .cache_bytes = 36 << 20,
    .f32_multiply_adds = 128, .f64_multiply_adds = 2, .matrix_multiply_adds = 256, .memory_bytes = 4.4,
    .registers = 65536, .resident_threads = 1536, .shared_bytes = 100 << 10, .thread_registers = 255};
/// Radeon RX Vega 64.
constexpr Hardware kGcn = {
    .cycles_per_second = 1.5e9, .cache_bytes = 4 << 20,
    .f32_multiply_adds = 64, .f64_multiply_adds = 4, .matrix_multiply_adds = 0, .memory_bytes = 5,
    .registers = 65536, .resident_threads = 2560, .shared_bytes = 64 << 10, .thread_registers = 256};
/// Radeon RX 6900 XT.
constexpr Hardware kRdna2 = {
    .cycles_per_second = 2.25e9, .cache_bytes = 128 << 20,
    .f32_multiply_adds = 64, .f64_multiply_adds = 4, .matrix_multiply_adds = 0, .memory_bytes = 2.8,
    .registers = 65536, .resident_threads = 1024, .shared_bytes = 64 << 10, .thread_registers = 256};
/// Radeon RX 7900 XTX.
constexpr Hardware kRdna3 = {
    .cycles_per_second = 2.5e9, .cache_bytes = 96 << 20,
    .f32_multiply_adds = 128, .f64_multiply_adds = 2, .matrix_multiply_adds = 256, .memory_bytes = 4,
    .registers = 98304, .resident_threads = 1024, .shared_bytes = 64 << 10, .thread_registers = 256};
/// Arc A770, an Xe core for each compute unit, with subgroups of 16.
constexpr Hardware kXe = {
    .cycles_per_second = 2.1e9, .cache_bytes = 16 << 20,
    .f32_multiply_adds = 128, .f64_multiply_adds = 2, .matrix_multiply_adds = 1024, .memory_bytes = 8,
    .registers = 131072, .resident_threads = 2048, .shared_bytes = 128 << 10, .thread_registers = 64};
/// Mali-G52.
constexpr Hardware kMobile = {
    .cycles_per_second = 0.85e9, .cache_bytes = 256 << 10,
    .f32_multiply_adds = 24, .f64_multiply_adds = 1, .matrix_multiply_adds = 0, .memory_bytes = 5,
    .registers = 24576, .resident_threads = 768, .shared_bytes = 32 << 10, .thread_registers = 64};
/// One core with AVX2.
constexpr Hardware kCpu = {
    .cycles_per_second = 3e9, .cache_bytes = 16 << 20,
    .f32_multiply_adds = 16, .f64_multiply_adds = 8, .matrix_multiply_adds = 0, .memory_bytes = 2,
    .registers = 128, .resident_threads = 1, .shared_bytes = 32 << 10, .thread_registers = 128};
// clang-format on

}  // namespace lanecast::hardware
