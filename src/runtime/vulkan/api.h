#pragma once

// The Vulkan loader, opened at run time.

#include <cstdint>
#include <string_view>
#include <vector>

#include "runtime/backend.h"
#include "runtime/vulkan/functions.h"
#include "runtime/vulkan/newer_declarations.h"

namespace lanecast::runtime::vulkan {

/// The newest version that Lanecast knows.
constexpr std::uint32_t kApiVersion = VK_API_VERSION_1_3;

/// Made on first use and kept for good, since drivers are slow to start and some fail after many restarts.
/// Throws `DriverError` if there is no loader or no driver.
VkInstance instance();

/// Throws `DriverError` for an error code, naming the function and the code.
void check(VkResult result, std::string_view function);

/// A structure that is all zeros but for its type.
template <typename Structure>
Structure blank(VkStructureType type) {
  Structure structure{};
  structure.sType = type;
  return structure;
}

/// Puts `link` at the front of `head`'s `pNext` chain.
template <typename Head, typename Link>
void chain(Head& head, Link& link) {
  link.pNext = const_cast<void*>(head.pNext);
  head.pNext = &link;
}

/// Calls `function(&count, data)` twice, as Vulkan's lists need.
template <typename Item, typename Function>
std::vector<Item> enumerate(std::string_view name, Function function, const Item& empty = {}) {
  std::uint32_t count = 0;
  check(function(&count, nullptr), name);
  std::vector<Item> items(count, empty);
  check(function(&count, items.data()), name);
  items.resize(count);
  return items;
}

}  // namespace lanecast::runtime::vulkan
