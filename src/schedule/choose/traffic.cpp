#include "schedule/choose/traffic.h"

#include <algorithm>

#include "schedule/graph/cost.h"
#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

/// Up to this stride, a vector's elements still come from a few aligned blocks.
constexpr std::int64_t kNearStride = 4;

/// The stride along `axis` where it is a constant, looking through the division that merges it with other axes.
bool runs_along(Term offset, Term axis) {
  if (const std::optional<std::int64_t> stride = stride_of(offset, axis))
    return *stride != 0 && std::abs(*stride) <= kNearStride;
  const Sum sum(offset);
  return std::any_of(sum.parts.begin(), sum.parts.end(), [&](const auto& part) {
    const Term atom = part.first;
    const bool is_arithmetic = atom->kind == Kind::Apply && !atom->reads_memory;
    return std::abs(part.second) == 1 && depends_on(atom, axis) && (atom == axis || is_arithmetic);
  });
}

}  // namespace

Traffic::Traffic(Chooser& chooser, const Nest& nest) : chooser_(chooser), roots_(terms_of(nest.stores)) {
  const auto add = [&](StageId id, Term offset, Term load) {
    const Stage& stage = chooser.graph.stages[id];
    if (stage.table) return;
    const auto element_bytes = static_cast<int>(size_of(stage.type));
    const double points = typical_points(offset->axes);
    const double bytes =
        (offset->reads_memory ? points : std::min(points, typical_product(stage.shape))) * element_bytes;
    accesses_.push_back({offset, load, element_bytes, bytes});
    largest_ = std::max(largest_, bytes);
  };
  for (Term load : find_all(roots_, Kind::Load)) add(load->ref, load->operands[0], load);
  for (const Store& store : nest.stores) {
    if (!store.offset->reads_memory) add(store.stage, store.offset, nullptr);
  }
}

double Traffic::largest_along(std::span<const Term> axes) const {
  double largest = 0;
  for (const Access& access : accesses_) {
    if (depends_on(access.offset, axes)) largest = std::max(largest, access.bytes);
  }
  return largest;
}

bool Traffic::is_shared(std::span<const Term> along, std::span<const Term> rows) const {
  return std::ranges::any_of(accesses_, [&](const Access& access) {
    return depends_on(access.offset, along) && !is_subset(rows, access.offset->axes);
  });
}

double Traffic::bytes_along(Term axis, bool loads_only) const {
  double bytes = 0;
  for (const Access& access : accesses_) {
    if ((access.load || !loads_only) && runs_along(access.offset, axis)) bytes += access.bytes;
  }
  return bytes;
}

int Traffic::natural_lanes() const {
  if (chooser_.machine.serial_threads()) return 16;
  int widest = 1;
  for (const Access& access : accesses_) {
    if (is_heavy(access)) widest = std::max(widest, access.element_bytes);
  }
  return chooser_.target.cpu ? 4 : kBufferAlignment / widest;
}

int Traffic::bytes_per_point() const {
  int bytes = 0;
  for (const Access& access : accesses_) bytes += access.load && is_heavy(access) ? access.element_bytes : 0;
  return bytes;
}

int Traffic::gathers_along(Term axis) const {
  return static_cast<int>(std::ranges::count_if(
      accesses_, [&](const Access& access) { return access.offset->reads_memory && !stride_of(access.offset, axis); }));
}

double Traffic::saving_along(Term axis, int copies) const {
  Terms& terms = chooser_.terms;
  std::unordered_set<Term> distinct;
  double loads = 0;
  for (const Access& access : accesses_) {
    if (!access.load) continue;
    loads += copies;
    for (int n = 0; n < copies; ++n) {
      const Term offset = terms.substitute(access.offset, {{axis, terms.add(axis, n)}});
      distinct.insert(terms.load(access.load->ref, access.load->type, offset, terms.truth(true)));
    }
  }
  return loads == 0 ? 0 : 1 - static_cast<double>(distinct.size()) / loads;
}

std::pair<double, double> Traffic::shared_work_along(Term axis) const {
  double shared = 0;
  double all = 1;
  walk(roots_, [&](Term term) {
    if (term->type == ScalarType::I64 && !term->reads_memory) return false;
    all += own_cost(term);
    if (!term->axes.empty() && !depends_on(term, axis)) shared += own_cost(term);
    return true;
  });
  return {shared / all, shared};
}

int Traffic::gathers_if_flattened(std::span<const Term> axes, int lanes, bool counts_masks) const {
  Terms& terms = chooser_.terms;
  const std::vector<Term> extents = extents_of(axes);
  const Term lane = terms.lane(lanes);
  const Term chunk = terms.axis("chunk", terms.floor_div(terms.product(extents), lanes), Assumptions::kNarrowLimit);
  const TermMap positions = terms.positions_at(terms.add(terms.mul(chunk, lanes), lane), axes, extents);
  TermMap done;
  return static_cast<int>(std::count_if(accesses_.begin(), accesses_.end(), [&](const Access& access) {
    const bool is_masked =
        counts_masks && access.load && lane_of(terms.substitute(access.load->operands[1], positions, done));
    return is_masked || !stride_of(terms.substitute(access.offset, positions, done), lane);
  }));
}

}  // namespace lanecast::schedule
