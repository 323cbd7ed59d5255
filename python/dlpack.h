#pragma once

#include <nanobind/nanobind.h>

namespace lanecast::python {

/// Adds what makes and takes DLPack's capsules. NumPy's own code for them knows no `bf16`, and hides their flags.
void bind_dlpack(nanobind::module_& module);

}  // namespace lanecast::python
