// Hopper's bulk copy engine as functions of OpenCL C, for generated code and for the runtime's check of the driver.
// Lengths and positions count pieces of 16 bytes. A line that starts with "//sm_90a " waits for the retargeting.

#pragma once

#include <string_view>

namespace lanecast {

/// The third axis steps by one piece, so a box may start anywhere.
constexpr std::string_view kDescribeFunction =
    R"(static inline void lc_describe(global uint* map, global const uint4* start, uint places, uint lines, ulong pitch,
                               uint box_lines) {
  if (get_local_id(0) >= 32) return;
  uint draft;
  __asm__ volatile("{ .shared .align 128 .b8 draft[128]; mov.u32 %0, draft; }" : "=r"(draft));
  __asm__ volatile("st.shared.u32 [%0], 0; bar.warp.sync -1;" :: "r"(draft + (uint)get_local_id(0) * 4) : "memory");
  if (get_local_id(0) == 0) {
#define LC_SET(field, type, value) "//sm_90a tensormap.replace.tile." field ".shared::cta.b1024." type " [%0], " value ";\n"
    __asm__ volatile(
      LC_SET("global_address", "b64", "%1") LC_SET("rank", "b32", "2") LC_SET("elemtype", "b32", "0")
      LC_SET("global_dim", "b32", "0, %2") LC_SET("global_dim", "b32", "1, %3") LC_SET("global_dim", "b32", "2, 0x7fffffff")
      LC_SET("global_stride", "b64", "0, %4") LC_SET("global_stride", "b64", "1, 16")
      LC_SET("box_dim", "b32", "0, 128") LC_SET("box_dim", "b32", "1, %5") LC_SET("box_dim", "b32", "2, 1")
      LC_SET("element_stride", "b32", "0, 1") LC_SET("element_stride", "b32", "1, 1") LC_SET("element_stride", "b32", "2, 1")
      LC_SET("interleave_layout", "b32", "0") LC_SET("swizzle_mode", "b32", "3") LC_SET("fill_mode", "b32", "0")
      :: "r"(draft), "l"(start), "r"(places * 16), "r"(lines), "l"(pitch * 16), "r"(box_lines) : "memory");
#undef LC_SET
  }
  __asm__ volatile("bar.warp.sync -1;\n"
    "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%0], [%1], 128;"
    :: "l"(map), "r"(draft) : "memory");
})";

constexpr std::string_view kStartBoxesFunction =
    R"(static inline void lc_start_boxes(local uint* signals, global const uint* maps, int signal_count, int map_count) {
  if (get_local_id(0) != 0) return;
  for (int i = 0; i < signal_count; ++i)
    __asm__ volatile("mbarrier.init.shared::cta.b64 [%0], 1;" :: "r"((uint)(size_t)(signals + 2 * i)) : "memory");
  __asm__ volatile("fence.proxy.async.shared::cta;" ::: "memory");
  for (int i = 0; i < map_count; ++i)
    __asm__ volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" :: "l"(maps + 32 * i) : "memory");
})";

constexpr std::string_view kCopyBoxFunction =
    R"(static inline void lc_copy_box(local uint4* to, local uint* signal, global const uint* map, int box_lines, int place,
                               int line, int base) {
  if (get_local_id(0) != 0) return;
  __asm__ volatile("mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [%1], %3;\n"
    "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%2, {%4, %5, %6}], [%1];"
    :: "r"((uint)(size_t)to), "r"((uint)(size_t)signal), "l"(map), "r"(box_lines * 128), "r"(place * 16), "r"(line),
       "r"(base) : "memory");
})";

constexpr std::string_view kCommitBoxesFunction = R"(static inline void lc_commit_boxes(local uint* signal) {
  if (get_local_id(0) != 0) return;
  __asm__ volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" :: "r"((uint)(size_t)signal) : "memory");
})";

constexpr std::string_view kAwaitBoxesFunction = R"(static inline void lc_await_boxes(local uint* signal, int parity) {
  __asm__ volatile("{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; @!done bra again; }"
    :: "r"((uint)(size_t)signal), "r"(parity) : "memory");
})";

}  // namespace lanecast
