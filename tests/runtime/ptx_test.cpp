#include "runtime/opencl/ptx.h"

#include "common/errors.h"
#include "runtime/backend.h"

namespace lanecast::runtime::opencl {
namespace {

const std::string kBranch = "\tsetp.ne.s32 \t%p1, %r1, 2;\n\t@%p1 bra \t$L__BB0_3;\n\n";

TEST(Ptx, AComplementThatIsReadAsBitsBecomesADifference) {
  const std::string uses = "\tand.b32  \t%r20, %r13, 65535;\n\txor.b64 %rd3, %rd1, %rd2;\n";
  EXPECT_EQ(mend_complements("\tnot.b32 \t%r13, %r1;\n" + kBranch + "\tnot.b64 \t%rd2, %rd7;\n" + uses),
            "\tsub.s32 %r13, -1, %r1;\n" + kBranch + "\tsub.s64 %rd2, -1, %rd7;\n" + uses);
}

TEST(Ptx, OtherComplementsStay) {
  for (const std::string& ptx : {kBranch + "\tnot.b32 %r13, %r1;\n\tadd.s32 %r2, %r13, %r5;\n\tand.b32 %r3, %r130, 1;",
                                 kBranch + "\tnot.pred %p2, %p1;\n\tand.pred %p3, %p2, %p4;\n",
                                 std::string("\tnot.b32 %r13, %r1;\n\tand.b32 %r2, %r13, 1;\n"), std::string()}) {
    EXPECT_EQ(mend_complements(ptx), ptx);
  }
}

TEST(Ptx, RetargetingUncoversHiddenInstructions) {
  EXPECT_EQ(retarget_ptx("//\n.target sm_90, texmode_independent\n\t//sm_90a wgmma.fence.sync.aligned;\n"),
            "//\n.target sm_90a, texmode_independent\n\twgmma.fence.sync.aligned;\n");
  EXPECT_THROW(retarget_ptx("//\n.target sm_80\n"), DriverError);
}

}  // namespace
}  // namespace lanecast::runtime::opencl
