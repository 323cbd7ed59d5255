// Vulkan does not say which cells of a matrix a thread holds, and NVIDIA's drivers are free to differ. The probe loads
// matrices whose cells hold their own numbers, and each thread reports those that it got.

#include "runtime/vulkan/matrix_layout.h"

#include <array>
#include <cstring>
#include <spirv/unified1/spirv.hpp>
#include <vector>

#include "runtime/store/store.h"
#include "support/scalar.h"

namespace lanecast::runtime::vulkan {
namespace {

constexpr std::uint32_t kSide = 16;
constexpr std::uint32_t kCells = kSide * kSide;
constexpr std::uint32_t kTeam = 32;
constexpr std::uint32_t kOwnCells = kCells / kTeam;
/// In SPIR-V's order.
enum Use : std::uint32_t { Left, Right, Accumulator, Uses };

struct ProbeData {
  std::array<float, kCells> accumulator;
  std::array<std::uint16_t, kCells> operand;
  std::array<float, Uses * kCells> reports;
};

/// Declares ids in order. A module may name an id before it is declared, so the first few are fixed.
class ProbeWriter {
 public:
  using Words = std::vector<std::uint32_t>;
  enum Fixed : std::uint32_t { Main = 1, Lane, Data, Block, Floats, FirstFree };

  void add(std::uint32_t op, const Words& operands) {
    words_.push_back(static_cast<std::uint32_t>(operands.size() + 1) << spv::WordCountShift | op);
    words_.insert(words_.end(), operands.begin(), operands.end());
  }

  /// `type` is 0 for a type.
  std::uint32_t define(std::uint32_t op, std::uint32_t type, Words operands) {
    operands.insert(operands.begin(), next_);
    if (type != 0) operands.insert(operands.begin(), type);
    add(op, operands);
    return next_++;
  }

  static Words with_text(Words before, std::string_view text, const Words& after = {}) {
    const std::size_t start = before.size();
    before.resize(start + text.size() / 4 + 1);
    std::memcpy(&before[start], text.data(), text.size());
    before.insert(before.end(), after.begin(), after.end());
    return before;
  }

  std::string bytes() {
    words_[3] = next_;
    return {reinterpret_cast<const char*>(words_.data()), words_.size() * sizeof words_[0]};
  }

 private:
  Words words_ = {spv::MagicNumber, 0x10300, 0, 0, 0};
  std::uint32_t next_ = FirstFree;
};

std::string probe_module() {
  using enum ProbeWriter::Fixed;
  // SPV_KHR_cooperative_matrix, which Debian 12's headers predate.
  constexpr std::uint32_t kMatrixCapability = 6022;
  constexpr std::uint32_t kOpTypeMatrix = 4456;
  constexpr std::uint32_t kOpMatrixLoad = 4457;

  ProbeWriter out;
  for (const std::uint32_t capability :
       ProbeWriter::Words{spv::CapabilityShader, spv::CapabilityFloat16, spv::CapabilityGroupNonUniform,
                          spv::CapabilityVulkanMemoryModel, kMatrixCapability}) {
    out.add(spv::OpCapability, {capability});
  }
  out.add(spv::OpExtension, ProbeWriter::with_text({}, "SPV_KHR_cooperative_matrix"));
  out.add(spv::OpExtension, ProbeWriter::with_text({}, "SPV_KHR_vulkan_memory_model"));
  out.add(spv::OpMemoryModel, {spv::AddressingModelLogical, spv::MemoryModelVulkan});
  out.add(spv::OpEntryPoint, ProbeWriter::with_text({spv::ExecutionModelGLCompute, Main}, "probe", {Lane}));
  out.add(spv::OpExecutionMode, {Main, spv::ExecutionModeLocalSize, kTeam, 1, 1});
  out.add(spv::OpDecorate, {Lane, spv::DecorationBuiltIn, spv::BuiltInSubgroupLocalInvocationId});
  out.add(spv::OpDecorate, {Data, spv::DecorationDescriptorSet, 0});
  out.add(spv::OpDecorate, {Data, spv::DecorationBinding, 0});
  out.add(spv::OpDecorate, {Block, spv::DecorationBlock});
  out.add(spv::OpMemberDecorate, {Block, 0, spv::DecorationOffset, 0});
  out.add(spv::OpDecorate, {Floats, spv::DecorationArrayStride, 4});

  const std::uint32_t nothing = out.define(spv::OpTypeVoid, 0, {});
  const std::uint32_t signature = out.define(spv::OpTypeFunction, 0, {nothing});
  const std::uint32_t u32 = out.define(spv::OpTypeInt, 0, {32, 0});
  const std::uint32_t f32 = out.define(spv::OpTypeFloat, 0, {32});
  const std::uint32_t f16 = out.define(spv::OpTypeFloat, 0, {16});
  const auto number = [&](std::size_t value) {
    return out.define(spv::OpConstant, u32, {static_cast<std::uint32_t>(value)});
  };
  std::vector<std::uint32_t> small;
  while (small.size() <= kSide) small.push_back(number(small.size()));
  const std::uint32_t operand_start = number(offsetof(ProbeData, operand) / 4);
  const std::uint32_t reports_start = number(offsetof(ProbeData, reports) / 4);
  const std::uint32_t own_reports = number(std::size_t{Uses} * kOwnCells);
  std::array<std::uint32_t, Uses> types = {};
  for (const Use use : {Left, Right, Accumulator}) {
    types[use] =
        out.define(kOpTypeMatrix, 0,
                   {use == Accumulator ? f32 : f16, small[spv::ScopeSubgroup], small[kSide], small[kSide], small[use]});
  }
  out.add(spv::OpTypeRuntimeArray, {Floats, f32});
  out.add(spv::OpTypeStruct, {Block, Floats});
  const std::uint32_t pointer = out.define(spv::OpTypePointer, 0, {spv::StorageClassStorageBuffer, f32});
  out.add(spv::OpVariable, {out.define(spv::OpTypePointer, 0, {spv::StorageClassStorageBuffer, Block}), Data,
                            spv::StorageClassStorageBuffer});
  out.add(spv::OpVariable,
          {out.define(spv::OpTypePointer, 0, {spv::StorageClassInput, u32}), Lane, spv::StorageClassInput});

  out.add(spv::OpFunction, {nothing, Main, spv::FunctionControlMaskNone, signature});
  out.define(spv::OpLabel, 0, {});
  const auto at = [&](std::uint32_t index) { return out.define(spv::OpAccessChain, pointer, {Data, small[0], index}); };
  const std::uint32_t own = out.define(spv::OpIMul, u32, {out.define(spv::OpLoad, u32, {Lane}), own_reports});
  std::uint32_t report = out.define(spv::OpIAdd, u32, {reports_start, own});
  for (const Use use : {Left, Right, Accumulator}) {
    // A right matrix is loaded by columns, so that it should give the same numbers.
    const bool is_half = use != Accumulator;
    const std::uint32_t matrix = out.define(
        kOpMatrixLoad, types[use],
        {at(is_half ? operand_start : small[0]), small[use == Right ? 1 : 0], small[is_half ? kSide / 2 : kSide]});
    for (std::uint32_t place = 0; place < kOwnCells; ++place) {
      const std::uint32_t cell = out.define(spv::OpCompositeExtract, is_half ? f16 : f32, {matrix, place});
      out.add(spv::OpStore, {at(report), is_half ? out.define(spv::OpFConvert, f32, {cell}) : cell});
      report = out.define(spv::OpIAdd, u32, {report, small[1]});
    }
  }
  out.add(spv::OpReturn, {});
  out.add(spv::OpFunctionEnd, {});
  return out.bytes();
}

ProbeData run_probe(Queue& queue, const KernelCode& code) {
  ProbeData data = {};
  for (std::uint32_t cell = 0; cell < kCells; ++cell) {
    data.accumulator[cell] = static_cast<float>(cell);
    data.operand[cell] = static_cast<std::uint16_t>(float_bits(ScalarType::F16, cell));
  }
  const std::unique_ptr<Program> program = queue.build(code, {});
  const std::unique_ptr<Memory> memory = queue.allocate(sizeof data);
  if (!memory) throw DriverError("there is no memory for the probe");
  const std::array<Memory*, 1> buffers = {memory.get()};
  const std::unique_ptr<Memory> pinned = queue.pin(sizeof data);
  std::memcpy(pinned->host, &data, sizeof data);
  queue.copy({*pinned}, {*memory}, sizeof data, 1);
  queue.launch({program.get(), &code, buffers, {}, {0, 0, 0}, {1, 1, 1}});
  queue.copy({*memory}, {*pinned}, sizeof data, 1);
  queue.finish();
  std::memcpy(&data, pinned->host, sizeof data);
  return data;
}

}  // namespace

bool has_known_matrix_layout(Queue& queue, const DeviceRecord& record) try {
  KernelCode code;
  code.entry = "probe";
  code.code = probe_module();
  code.workgroup = {kTeam, 1, 1};
  code.writes = {true};
  code.subgroup_size = kTeam;
  // Only success is remembered, since a check may also fail for a passing reason.
  const std::unique_ptr<Store> cache = Store::kernel_cache();
  const std::string key = digest({"matrix layout holds", record.fingerprint(), code.code});
  if (cache->get(key)) return true;

  const ProbeData data = run_probe(queue, code);
  for (std::uint32_t n = 0; n < data.reports.size(); ++n) {
    const std::uint32_t thread = n / (Uses * kOwnCells);
    const std::uint32_t place = n % kOwnCells;
    const std::uint32_t row = thread / 4 + place / 4 * 8;
    const std::uint32_t column = thread % 4 * 2 + place / 2 % 2 * 8 + place % 2;
    if (data.reports[n] != static_cast<float>(row * kSide + column)) return false;
  }
  cache->put(key, "yes");
  return true;
} catch (const DriverError&) {
  return false;
}

}  // namespace lanecast::runtime::vulkan
