#include "reference/column.h"

#include <cmath>
#include <cstring>

#include "support/scalar.h"

namespace lanecast::frontend {
namespace {

template <typename Item>
std::vector<Item> pick(const std::vector<Item>& from, std::span<const std::int32_t> lanes) {
  if (from.empty()) return {};
  std::vector<Item> picked(lanes.size());
  for (std::size_t i = 0; i < lanes.size(); ++i) picked[i] = from[lanes[i]];
  return picked;
}

template <typename Stored, typename Convert>
Column load_as(const void* memory, std::span<const Cell> offsets, Convert convert) {
  Column column(offsets.size());
  for (std::size_t i = 0; i < offsets.size(); ++i) {
    Stored stored;
    std::memcpy(&stored, static_cast<const char*>(memory) + offsets[i] * sizeof(Stored), sizeof(Stored));
    column.values[i] = convert(stored);
  }
  return column;
}

template <typename Stored>
void store_as(ScalarType type, void* memory, std::size_t first, std::span<const Cell> values) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto stored = static_cast<Stored>(is_float(type) ? to_bits(type, values[i]) : values[i]);
    std::memcpy(static_cast<char*>(memory) + (first + i) * sizeof(Stored), &stored, sizeof(Stored));
  }
}

const std::vector<Cell>& half_cells(ScalarType type) {
  const auto tabulate = [](ScalarType half) {
    std::vector<Cell> cells(std::size_t{1} << 16);
    for (std::size_t bits = 0; bits < cells.size(); ++bits) cells[bits] = to_cell(half, bits);
    return cells;
  };
  static const std::vector<Cell> f16 = tabulate(ScalarType::F16);
  static const std::vector<Cell> bf16 = tabulate(ScalarType::BF16);
  return type == ScalarType::F16 ? f16 : bf16;
}

}  // namespace

Points subscripts_of(std::span<const std::int64_t> shape, std::span<const Run> runs) {
  std::size_t lanes = 0;
  for (const Run& run : runs) lanes += run.count;
  Points points(shape.size());
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
    Column column(lanes);
    Cell* next = column.values.data();
    const std::int64_t extent = shape[axis];
    for (const Run& run : runs) {
      std::int64_t subscript = run.first / stride % extent;
      std::int64_t repeats = stride - run.first % stride;
      for (const Cell* end = next + run.count; next != end;) {
        *next++ = subscript;
        if (--repeats > 0) continue;
        repeats = stride;
        subscript = subscript + 1 == extent ? 0 : subscript + 1;
      }
    }
    points[axis] = share(std::move(column));
  }
  return points;
}

void Column::resize(std::size_t size) {
  values.resize(size);
  if (!radii.empty()) radii.resize(size);
  if (!faults.empty()) faults.resize(size);
  if (!drifts.empty()) drifts.resize(size);
}

void Column::add_faults(const Column& other) {
  for (std::size_t lane = 0; lane < other.faults.size(); ++lane) {
    if (!fault(lane)) set_fault(lane, other.faults[lane]);
  }
}

Column gather(const Column& from, std::span<const std::int32_t> lanes) {
  Column column;
  column.values = pick(from.values, lanes);
  column.radii = pick(from.radii, lanes);
  column.faults = pick(from.faults, lanes);
  column.drifts = pick(from.drifts, lanes);
  return column;
}

Column spread(const Column& from, std::span<const std::int32_t> lanes, std::size_t size) {
  Column column(size);
  for (std::size_t i = 0; i < lanes.size(); ++i) column.set(lanes[i], from.at(i));
  return column;
}

Column load(ScalarType type, const void* memory, std::span<const Cell> offsets) {
  const auto extend = [](auto integer) { return static_cast<Cell>(integer); };
  switch (type) {
    case ScalarType::Bool: return load_as<std::uint8_t>(memory, offsets, [](std::uint8_t byte) { return byte != 0; });
    case ScalarType::I8: return load_as<std::int8_t>(memory, offsets, extend);
    case ScalarType::I16: return load_as<std::int16_t>(memory, offsets, extend);
    case ScalarType::I32: return load_as<std::int32_t>(memory, offsets, extend);
    case ScalarType::U8: return load_as<std::uint8_t>(memory, offsets, extend);
    case ScalarType::U16: return load_as<std::uint16_t>(memory, offsets, extend);
    case ScalarType::U32: return load_as<std::uint32_t>(memory, offsets, extend);
    case ScalarType::F16:
    case ScalarType::BF16: {
      const Cell* cells = half_cells(type).data();
      return load_as<std::uint16_t>(memory, offsets, [=](std::uint16_t bits) { return cells[bits]; });
    }
    case ScalarType::F32:
      return load_as<std::uint32_t>(memory, offsets, [=](std::uint32_t bits) {
        const auto value = std::bit_cast<float>(bits);
        return std::isnan(value) ? to_cell(type, bits) : cell_of(value);
      });
    default: return load_as<Cell>(memory, offsets, extend);
  }
}

void store(ScalarType type, void* memory, std::size_t first, std::span<const Cell> values) {
  switch (size_of(type)) {
    case 1: return store_as<std::uint8_t>(type, memory, first, values);
    case 2: return store_as<std::uint16_t>(type, memory, first, values);
    case 4: return store_as<std::uint32_t>(type, memory, first, values);
    default: return store_as<std::uint64_t>(type, memory, first, values);
  }
}

}  // namespace lanecast::frontend
