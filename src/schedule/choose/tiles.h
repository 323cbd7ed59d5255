#pragma once

// Chooses a product's tiles, and then how their operands are loaded. Only the second adds launches.

#include <array>
#include <cmath>
#include <optional>
#include <span>
#include <string>

#include "schedule/choose/chooser.h"

namespace lanecast::schedule {

/// What tiles are for. A stream reduces along rows, and so wants each row in one subgroup.
enum class Purpose : std::uint8_t { Product, Stream };

struct Candidate {
  TilePlan plan;
  double rate = 1;     ///< Multiply-adds in a cycle of a busy compute unit.
  double latency = 0;  ///< The fewest cycles that a step takes.
  int resident = 1;    ///< Workgroups that a compute unit holds at once.
};

/// Offers the knob "tile", whose values are rows × 1000 + columns, and gives the chosen one's place.
std::size_t offer_tiles(Chooser& chooser, std::span<const TileSize> sizes, std::size_t preferred);
/// Offers the candidates, and prefers the one that, with its best count of slices, is estimated to be fastest.
std::optional<TilePlan> choose_tile(Chooser& chooser, std::vector<Candidate> candidates, Purpose purpose);

/// On matrix units if the product's types allow, and otherwise as suits the target.
std::optional<TilePlan> plan_tiles(Chooser& chooser, const Product& product);
std::optional<TilePlan> plan_matrix_tiles(Chooser& chooser, const Product& product, Purpose purpose);
/// For a few rows beside a long operand that cannot be copied in the background. Offers the knob "direct".
std::optional<TilePlan> plan_direct_tiles(Chooser& chooser, const Product& product, const Unit& unit,
                                          std::array<int, 2> parts);
std::optional<TilePlan> plan_shared_tiles(Chooser& chooser, const Product& product);
/// A tile is as many panels as `least_columns` takes.
std::optional<TilePlan> plan_serial_tiles(Chooser& chooser, const Product& product, int least_columns);

/// The target's unit of one subgroup for an element type that holds all of `operands` exactly.
std::optional<Unit> find_unit(Chooser& chooser, const std::vector<Term>& operands);
/// The unit that takes a wide operand, beside a narrow one, in parts.
std::optional<Unit> find_unit_for_parts(Chooser& chooser, Term left, Term right, Term depth);
/// The same unit for background products, where the target has them and the longer `side` suits them. Offers the knob
/// "background".
Unit widest_unit(Chooser& chooser, Unit unit, double side = HUGE_VAL);
/// The shared memory that a unit's tiles may use.
std::int64_t tile_budget(const Machine& machine, const Unit& unit, int threads);
/// Of one slot, whichever way the operand turns out to lie.
std::int64_t operand_bytes(const Unit& unit, int cells, int depth);
/// Of shared tiles. `chained` is 0, or the depth of the cells that come in as the left operand.
std::int64_t shared_bytes_of(const TilePlan& plan, int chained);
/// How near a compute unit comes, from 0 to 1, to holding enough threads of such workgroups to hide their waits.
double occupancy_of(const Target& target, int threads, int words, std::int64_t shared_bytes);
/// Why matrix units do not compute the product in one pass, and the mend.
std::string matrix_note(Chooser& chooser, const Product& product, int passes);

/// Sets the plan's sources. The launches that store operands in a better form have roles that start with `prefix`.
void load_operands(Chooser& chooser, const std::string& prefix, TilePlan& plan, Purpose purpose);
/// Whether neighbours in memory are rather neighbours along `depth` than along `side`.
bool lies_along_depth(Graph& graph, Term operand, const AxisGroup& side, const AxisGroup& depth);
/// It is an `element` as it lies in memory, or 0.
bool is_plain_read(Terms& terms, Term operand, ScalarType element);
/// What the tiles load, once the sources are set.
std::vector<Term> loaded_by(const TilePlan& plan);
/// For a unit's tiles, each of which loads the operand's parts, `reuse` in all.
std::vector<OperandSource> matrix_sources(Chooser& chooser, const std::string& role, const std::vector<Term>& parts,
                                          const AxisGroup& batch, const AxisGroup& side, const AxisGroup& depth,
                                          ScalarType element, double reuse);
/// An operand of background products, and the rows or columns and the depth of its tiles.
struct TiledOperand {
  OperandSource* source;
  int cells;
  int depth;
};
/// Has the target copy in boxes what it can of them, if a launch of about `seconds` repays the one that describes them.
void choose_boxes(Chooser& chooser, const std::string& prefix, std::span<const TiledOperand> operands, double seconds);
/// Whether a copy of the operand stays within what the program has stored anyway, or within the machine's budget.
bool can_store(Chooser& chooser, Term operand);
/// Adds a nest that stores `value` over `axes`, and gives the `Read` of it there.
Term store_scratch(Chooser& chooser, const std::string& role, const std::vector<Term>& axes, Term value);

/// `tiles` workgroups have `steps` each, and a slice at most `most_steps`. Offers the knob "slices" if there may be
/// more than those; with dynamic sizes there are enough to fill the device.
Slices choose_slices(Chooser& chooser, Term tiles, Term steps, std::optional<int> preferred, Term most_steps);
/// Adds the nests that make `writes` from the slices' parts, if there are several.
void finish_slices(Chooser& chooser, const Slices& slices, const Group& group, const std::vector<Write>& writes);

}  // namespace lanecast::schedule
