// Loads and stores. Accesses are taken apart into elements, and those in one aligned block move together, whichever
// lanes and terms they came from. That serves shifted, strided, reversed and transposed accesses alike.

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "schedule/emit/lowering.h"
#include "schedule/terms/term_range.h"

namespace lanecast::schedule {
namespace {

Term lane_in(Term a, Term b) { return lane_of(a) ? lane_of(a) : lane_of(b); }
std::int64_t block_of(std::int64_t shift, int width) { return static_cast<std::int64_t>(floor_quotient(shift, width)); }

/// Its lanes' offsets or predicates come from data, so it stays one vector of offsets.
bool is_gather(Term offset, Term predicate) { return offset->lanes_from_data || predicate->lanes_from_data; }

}  // namespace

bool Lowering::is_contiguous(Term offset, Term predicate) const {
  const Term lane = lane_of(offset);
  return lane && !lane_of(predicate) && stride_of(offset, lane) == 1;
}

std::vector<Lowering::Element> Lowering::elements_of(Term offset, Term predicate) {
  const Term lane = lane_in(offset, predicate);
  std::vector<Element> elements;
  for (int n = 0; n < lanes_in(lane); ++n) {
    const TermMap position = {{lane, terms().number(n)}};
    Sum base(terms().substitute(offset, position));
    const std::int64_t shift = std::exchange(base.constant, 0);
    elements.push_back({terms().sum(std::move(base)), shift, terms().substitute(predicate, position)});
  }
  return elements;
}

// Where one element of a block is in range the whole block may be read, since buffers are padded to the alignment.
int Lowering::block_width(StageId id, Term base) {
  const Machine& machine = launch_.machine();
  const Stage& stage = graph().stages[id];
  if (machine.plain || stage.table) return 1;
  auto width = static_cast<std::int64_t>(kBufferAlignment / size_of(stage.type));
  if (machine.serial_threads()) width = std::clamp<std::int64_t>(alignment_of(terms().product(stage.shape)), width, 16);
  return static_cast<int>(std::min(width, alignment_of(base)));
}

void Lowering::note_blocks(std::span<const Term> roots) {
  blocks_.clear();
  walk(roots, [&](Term term) {
    if (!term->reads_memory || is_known(term)) return false;
    if (term->kind != Kind::Load || is_gather(term->operands[0], term->operands[1])) return true;
    for (const Element& element : elements_of(term->operands[0], term->operands[1])) {
      const int width = block_width(term->ref, element.base);
      if (width == 1 || is_constant(element.predicate, 0)) continue;
      const std::int64_t block = block_of(element.shift, width);
      BlockUse& use = blocks_[{term->ref, element.base, block}];
      // A predicate that reads memory might read this very block.
      if (element.predicate->reads_memory && !element.base->reads_memory) continue;
      use.elements |= 1U << (element.shift - block * width);
      use.predicate = use.predicate ? terms().either(use.predicate, element.predicate) : element.predicate;
    }
    return true;
  });
}

ir::Expr Lowering::offset_in(StageId stage, Term offset) {
  const Term elements = terms().product(graph().stages[stage].shape);
  const ScalarType type = graph().limits.index_type(elements);
  // Dynamic offsets cannot be shown not to overflow, and only unsigned arithmetic wraps for free.
  return ir::cast(elements->kind == Kind::Constant ? type : unsigned_type(bit_width(type)), lower(offset));
}

ir::Expr Lowering::load_element(StageId id, const Element& element) {
  const Stage& stage = graph().stages[id];
  if (is_constant(element.predicate, 0)) return ir::constant_bits(launch_.pool(), {stage.type}, 0);
  if (stage.table && is_constant(element.base, 0)) {
    const bool inside = element.shift >= 0 && element.shift < std::ssize(*stage.table);
    return ir::constant_bits(launch_.pool(), {stage.type}, inside ? (*stage.table)[element.shift] : 0);
  }
  const auto load = [&](std::int64_t shift, Term predicate, int lanes) {
    const ir::Buffer* buffer = launch_.source(id, element.base);
    const ir::Expr index = offset_in(id, terms().add(element.base, shift));
    const ir::Expr value = code().load({buffer, index, lower(predicate)}, lanes);
    return names_loads_ ? code().let(stage.name + "_value", value) : value;
  };
  const int width = block_width(id, element.base);
  const std::int64_t block = block_of(element.shift, width);
  const auto place = static_cast<int>(element.shift - block * width);
  const auto use = blocks_.find({id, element.base, block});
  const std::uint32_t wanted = use == blocks_.end() ? 0 : use->second.elements;
  if (std::popcount(wanted) < 2 || (wanted >> place & 1U) == 0 ||
      (element.predicate->reads_memory && !element.base->reads_memory)) {
    return load(element.shift, element.predicate, 1);
  }
  // The narrowest aligned part of the block that holds all that is wanted of it.
  const auto first = static_cast<unsigned>(std::countr_zero(wanted));
  const int lanes = 1 << std::bit_width(first ^ (std::bit_width(wanted) - 1));
  const int start = place / lanes * lanes;
  // A load from a writable buffer is a statement, which nothing else would share.
  ir::Expr& fetched = use->second.fetched;
  if (!fetched) fetched = load(block * width + start, use->second.predicate, lanes);
  return ir::lane(fetched, place - start);
}

void Lowering::fetch(std::span<const Term> roots) {
  std::vector<Term> loads = find_all(roots, Kind::Load);
  std::erase_if(loads, [&](Term load) { return !is_ready(load); });
  names_loads_ = true;
  values(loads);
  names_loads_ = false;
}

ir::Expr Lowering::lower_load(Term load) {
  const Term offset = load->operands[0];
  const Term predicate = load->operands[1];
  const Term lane = lane_of(load);
  const bool gather = is_gather(offset, predicate);
  // A CPU loads a vector from any address.
  if (gather || (launch_.machine().serial_threads() && is_contiguous(offset, predicate))) {
    const ir::Buffer* buffer = launch_.source(load->ref, offset);
    ir::Expr index = offset_in(load->ref, gather ? offset : terms().substitute(offset, {{lane, terms().number(0)}}));
    if (gather && index->type.lanes == 1) index = ir::broadcast(index, lanes_in(lane));
    return code().load({buffer, index, lower(predicate)}, lanes_in(lane));
  }
  std::vector<ir::Expr> parts;
  for (const Element& element : elements_of(offset, predicate)) parts.push_back(load_element(load->ref, element));
  return parts.size() == 1 ? parts[0] : ir::concat(std::move(parts));
}

ir::Access Lowering::access(const Store& store) {
  const ir::Expr predicate = values(std::array{store.offset, store.predicate}).back();
  const ir::Expr index = offset_in(store.stage, store.offset);
  return {launch_.destination(store.stage), index, predicate};
}

ir::Access Lowering::source(Term load) {
  const ir::Expr predicate = values(load->operands).back();
  const ir::Expr index = offset_in(load->ref, load->operands[0]);
  return {launch_.source(load->ref), index, predicate};
}

void Lowering::store(std::span<const Store> stores, ir::Expr active) {
  std::vector<Term> roots;
  for (const Store& store : stores) roots.push_back(store.value);
  for (const Store& store : stores) {
    for (Term term : {store.offset, store.predicate}) {
      if (term->reads_memory || term->has_reduction) roots.push_back(term);
    }
  }
  std::vector<ir::Expr> results = values(roots);
  results.resize(stores.size());
  // Naming the values first puts every load ahead of the stores, which may be to the same memory.
  for (std::size_t n = 0; (stores.size() > 1 || launch_.may_alias()) && n < stores.size(); ++n) {
    results[n] = code().let(graph().stages[stores[n].stage].name + "_value", results[n]);
  }
  store_elements(stores, results, active ? active : ir::boolean(launch_.pool(), true));
}

void Lowering::store_elements(std::span<const Store> stores, std::span<const ir::Expr> values, ir::Expr active) {
  const auto put = [&](StageId stage, Term offset, Term predicate, ir::Expr value) {
    const ir::Expr index = offset_in(stage, offset);
    const ir::Expr allowed = ir::both(active, lower(predicate));
    code().store({launch_.destination(stage), index, allowed}, value);
  };
  struct Pending {
    StageId stage;
    Element element;
    ir::Expr value;
  };
  std::vector<Pending> pending;
  std::map<std::tuple<StageId, Term, Term, std::int64_t>, std::size_t> places;
  for (std::size_t n = 0; n < stores.size(); ++n) {
    const Store& store = stores[n];
    const Term lane = lane_in(store.offset, store.predicate);
    // Lanes that all name one element store the first lane's value.
    const ir::Expr value = values[n]->type.lanes == 1 && lane ? ir::broadcast(values[n], lanes_in(lane)) : values[n];
    if (launch_.machine().serial_threads() && is_contiguous(store.offset, store.predicate)) {
      put(store.stage, terms().substitute(store.offset, {{lane, terms().number(0)}}), store.predicate, value);
    } else if (is_gather(store.offset, store.predicate)) {
      ir::Expr index = offset_in(store.stage, store.offset);
      const ir::Expr allowed = ir::both(active, lower(store.predicate));
      if (index->type.lanes == 1) index = ir::broadcast(index, lanes_in(lane));
      code().store({launch_.destination(store.stage), index, allowed}, value);
    } else {
      int at = 0;
      for (const Element& element : elements_of(store.offset, store.predicate)) {
        places[{store.stage, element.base, element.predicate, element.shift}] = pending.size();
        pending.push_back({store.stage, element, at_lane(value, at++)});
      }
    }
  }

  for (const Pending& next : pending) {
    const Element& element = next.element;
    if (!places.contains({next.stage, element.base, element.predicate, element.shift})) continue;
    for (int width = block_width(next.stage, element.base);; width /= 2) {
      const std::int64_t start = block_of(element.shift, width) * width;
      std::vector<ir::Expr> parts;
      for (std::int64_t shift = start; shift < start + width; ++shift) {
        const auto found = places.find({next.stage, element.base, element.predicate, shift});
        if (found != places.end()) parts.push_back(pending[found->second].value);
      }
      if (std::ssize(parts) < width) continue;
      for (std::int64_t shift = start; shift < start + width; ++shift)
        places.erase({next.stage, element.base, element.predicate, shift});
      put(next.stage, terms().add(element.base, start), element.predicate,
          width == 1 ? parts[0] : ir::concat(std::move(parts)));
      break;
    }
  }
}

}  // namespace lanecast::schedule
