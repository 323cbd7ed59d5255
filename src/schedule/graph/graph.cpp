#include "schedule/graph/graph.h"

#include <algorithm>
#include <map>

#include "schedule/terms/typical.h"

namespace lanecast::schedule {
namespace {

class Expander {
 public:
  Expander(Graph& graph, const Graph::ReadFilter& wanted) : graph_(graph), wanted_(wanted) {}

  Term expand(Term term, int depth) {
    if (!term->reads_memory) return term;
    if (const auto known = done_.find({term, depth}); known != done_.end()) return known->second;
    Term result = nullptr;
    if (term->kind == Kind::Read && has_formula(graph_.stages[term->ref]) && budget_ > 0 && wanted_(term, depth)) {
      --budget_;
      result = expand(graph_.expand(term), depth);
    } else {
      std::vector<Term> operands;
      for (Term operand : term->operands) operands.push_back(expand(operand, depth + (term->kind == Kind::Reduce)));
      result = graph_.terms.rebuild(term, std::move(operands));
    }
    return done_[{term, depth}] = result;
  }

 private:
  static bool has_formula(const Stage& stage) {
    return (stage.is_map() || stage.is_reduction()) && !stage.value->has_loop;
  }

  Graph& graph_;
  const Graph::ReadFilter& wanted_;
  int budget_ = 96;
  std::map<std::pair<Term, int>, Term> done_;
};

/// The dynamic sizes in a shape, each as often as it is a factor of the largest part.
std::vector<Term> sizes_in(std::span<const Term> shape) {
  std::vector<Term> sizes;
  for (Term extent : shape) {
    std::vector<Term> own = find_all(extent, Kind::Size);
    for (Term product : find_all(extent, Kind::Product)) {
      if (product->operands.size() > own.size()) own = sizes_in(product->operands);
    }
    sizes = joined(std::move(sizes), own);
  }
  return sizes;
}

}  // namespace

std::vector<Store> substitute(Terms& terms, std::vector<Store> stores, const TermMap& axes) {
  TermMap done;
  for (Store& store : stores) {
    for (Term* term : {&store.offset, &store.predicate, &store.value}) *term = terms.substitute(*term, axes, done);
  }
  return stores;
}

std::vector<Term> terms_of(std::span<const Store> stores) {
  std::vector<Term> terms;
  for (const Store& store : stores) terms.insert(terms.end(), {store.offset, store.predicate, store.value});
  return terms;
}

std::vector<Term> terms_of(std::span<const Write> writes) {
  std::vector<Term> terms;
  for (const Write& write : writes) terms = joined(joined(std::move(terms), write.subscripts), {write.value});
  return terms;
}

StageId Graph::add_stage(Stage stage, std::optional<StageId> before) {
  const auto id = static_cast<StageId>(stages.size());
  if (stage.value && !stage.scatter && !stage.value->statement) stage.value->statement = stage.statement;
  if (stage.home) arguments_.push_back(id);
  if (before) stage.step_loop = stages[*before].step_loop;
  stages.push_back(std::move(stage));
  places_.resize(stages.size());
  places_[id] = order.insert(before ? places_[*before] : order.end(), id);
  return id;
}

Term Graph::name_value(StageId before, const std::vector<Term>& axes, Term value) {
  Stage stage = {stages[before].name, value->type, extents_of(axes), axes, value};
  stage.statement = stages[before].statement;
  const StageId id = add_stage(std::move(stage), before);
  return terms.read(id, value->type, axes);
}

Term Graph::keep_value(StageId before, const std::vector<Term>& axes, Term value) {
  const Term read = name_value(before, axes, value);
  stages[read->ref].is_kept = true;
  return read;
}

StageId Graph::add_scratch(std::string name, ScalarType type, std::vector<Term> shape) {
  stages.push_back({std::move(name), type, std::move(shape)});
  return static_cast<StageId>(stages.size()) - 1;
}

Term Graph::expand(Term read) {
  const Stage& stage = stages[read->ref];
  TermMap axes;
  for (std::size_t n = 0; n < stage.axes.size(); ++n) axes[stage.axes[n]] = read->operands[n];
  const Term inside = stage.value->has_check ? terms.in_range(read->operands, stage.shape) : terms.truth(true);
  if (is_constant(inside, 1)) return terms.substitute(stage.value, axes);

  // Outside the stage its formula is evaluated and dropped, so its checks must hold their peace there. A stand-in
  // for that condition keeps the subscripts' own checks out of the rewriting.
  const Term stand_in = terms.axis("inside", terms.number(2));
  const Term outside = terms.less(stand_in, terms.number(1));
  axes[stand_in] = terms.cast(ScalarType::I64, inside);
  const auto excuse = [&](Term term) {
    if (term->kind != Kind::Checked) return term;
    return terms.checked(term->operands[0], terms.either(term->operands[1], outside), term->operands[2], term->ref);
  };
  TermMap done;
  return terms.substitute(terms.rewrite(stage.value, excuse, done), axes);
}

Term Graph::expand_all(Term term, const ReadFilter& wanted) { return Expander(*this, wanted).expand(term, 0); }

Term Graph::address(Term term) {
  const auto to_load = [&](Term read) {
    if (read->kind != Kind::Read) return read;
    const std::vector<Term>& shape = stages[read->ref].shape;
    const Term offset = terms.flatten(read->operands, shape);
    return terms.load(read->ref, read->type, offset, terms.in_range(read->operands, shape));
  };
  return terms.rewrite(term, to_load, addressed_);
}

Store Graph::address(const Write& write) {
  std::vector<Term> subscripts;
  for (Term subscript : write.subscripts) subscripts.push_back(address(subscript));
  const std::vector<Term>& shape = stages[write.stage].shape;
  const Term offset = terms.flatten(subscripts, shape);
  const Term predicate = terms.in_range(subscripts, shape);
  return {write.stage, offset, predicate, address(write.value)};
}

StageId Graph::owner_of(StageId stage) const {
  while (stages[stage].host) stage = *stages[stage].host;
  return stage;
}

SizeExpr Graph::step_inside(int step_loop, int others) const {
  return SizeExpr::symbol(size_count_ + (step_loop < 0 ? 0 : loops[step_loop].depth + 1) + others, "step");
}

bool Graph::lies_in(int step_loop, int outer) const {
  while (step_loop > outer) step_loop = loops[step_loop].outer;
  return step_loop == outer;
}

Term Graph::bytes_of(StageId stage) {
  return terms.mul(terms.product(stages[stage].shape), static_cast<std::int64_t>(size_of(stages[stage].type)));
}

bool Graph::outgrows_arguments(std::span<const Term> shape, double times) const {
  const std::vector<Term> sizes = sizes_in(shape);
  const double points = typical_product(shape);
  return std::none_of(arguments_.begin(), arguments_.end(), [&](StageId id) {
    const std::vector<Term> own = sizes_in(stages[id].shape);
    const auto is_matched = [&](Term size) { return std::ranges::count(sizes, size) <= std::ranges::count(own, size); };
    return points <= times * typical_product(stages[id].shape) && std::all_of(sizes.begin(), sizes.end(), is_matched);
  });
}

Magnitudes Graph::magnitudes(Term term) {
  if (const auto known = magnitudes_.find(term); known != magnitudes_.end()) return known->second;
  const bool is_computed = term->kind == Kind::Read && is_float(term->type) && stages[term->ref].is_map();
  const Magnitudes found = is_computed ? magnitudes(stages[term->ref].value)
                                       : magnitudes_of(term, [&](Term operand) { return magnitudes(operand); });
  return magnitudes_[term] = found;
}

}  // namespace lanecast::schedule
