#pragma once

// A kernel's specialisations, and the quick way from a call's arguments to the right one.

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "driver/calls/definition.h"

namespace lanecast::detail {

/// All that follows from the device, the types and the shapes of a call.
struct BoundCall {
  Device device;
  Bindings fixed;
  std::shared_ptr<const Specialisation> code;
  std::vector<std::int64_t> sizes;  ///< The dynamic ones.
  std::vector<HostArray> outputs;
  std::vector<std::uint64_t> defaults;  ///< For each input: the bits of a scalar that is left out.
};

class KernelState {
 public:
  KernelState(std::shared_ptr<const Definition> definition, Options options);

  const std::shared_ptr<const Definition>& definition() const { return definition_; }
  const Declaration& declaration() const { return definition_->declaration(); }
  const Options& options() const { return options_; }
  const KernelInfo& info() const { return info_; }

  Device default_device();
  /// The device of the tensors, which must agree, or else the default one.
  Device device_of(Arguments inputs, Tensors outputs = {});

  /// Specialises the kernel if need be. Threads that need the same specialisation wait for one of them to make it.
  std::shared_ptr<const BoundCall> bind(Arguments inputs, Tensors outputs = {});

  /// The call's code, for arguments that lie so.
  std::shared_ptr<const Specialisation> placed_code(const BoundCall& call, const Placements& placements,
                                                    std::span<const std::int64_t> sizes);

  /// Later calls specialise afresh.
  void forget_specialisations();

 private:
  struct Slot {
    std::mutex mutex;
    std::shared_ptr<const Specialisation> code;
    std::uint64_t last_use = 0;  ///< The kernel's own mutex guards this.
  };
  struct RecentCall {
    std::shared_ptr<const BoundCall> call;
    std::shared_ptr<Slot> slot;
  };
  using SlotKey = std::tuple<const runtime::Device*, decltype(Bindings::types), decltype(Bindings::sizes), Placements>;

  struct KeyHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  RecentCall bind_afresh(const Device& device, Arguments inputs);
  std::shared_ptr<Slot> slot_for(const Device& device, const Bindings& fixed, const Placements& placements = {});
  /// These need `mutex_`.
  std::shared_ptr<Slot> remove_stalest_slot();
  std::string advice_on_sizes() const;

  std::shared_ptr<const Definition> definition_;
  Options options_;
  KernelInfo info_;

  std::mutex device_mutex_;
  std::optional<Device> default_device_;

  std::mutex mutex_;
  std::map<SlotKey, std::shared_ptr<Slot>> slots_;
  std::unordered_map<std::string, RecentCall, KeyHash, std::equal_to<>> recent_calls_;
  std::uint64_t clock_ = 0;
  bool has_warned_ = false;
};

Kernel make_kernel(std::shared_ptr<const Definition> definition, Options options);

}  // namespace lanecast::detail
