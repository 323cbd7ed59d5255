// The part of lanecast/c.h that needs the compiler.

#include "driver/calls/c_handles.h"
#include "lanecast/lanecast.h"

namespace c = lanecast::c;

namespace {

lanecast::Program checked_program(const lanecast::Program& program) {
  lanecast::check(program);
  return program;
}

}  // namespace

lanecast_status lanecast_program_parse(const char* source, const char* name, lanecast_program** program) {
  return c::create(program, [&] {
    return checked_program(lanecast::parse(c::required(source, "source"), name != nullptr ? name : "<string>"));
  });
}

lanecast_status lanecast_program_load_file(const char* path, lanecast_program** program) {
  return c::create(program, [&] { return checked_program(lanecast::load_file(c::required(path, "path"))); });
}

lanecast_status lanecast_compile(const char* source, const lanecast_options* options, lanecast_kernel** kernel) {
  return c::create(kernel, [&] {
    return checked_program(lanecast::parse(c::required(source, "source"))).kernel({}, c::options_of(options));
  });
}

lanecast_status lanecast_bundle_create(size_t kernel_count, lanecast_kernel* const* kernels, size_t target_count,
                                       const char* const* targets, lanecast_bundle** bundle) {
  return c::create(bundle, [&] {
    std::vector<lanecast::Kernel> handles;
    for (const lanecast_kernel* kernel : c::list_of(kernels, kernel_count, "kernels")) {
      handles.push_back(c::required(kernel, "a kernel")->handle);
    }
    std::vector<std::string> names;
    for (const char* name : c::list_of(targets, target_count, "targets"))
      names.emplace_back(c::required(name, "a target"));
    return lanecast::make_bundle(handles, names);
  });
}

const void* lanecast_bundle_bytes(const lanecast_bundle* bundle) {
  return bundle != nullptr ? bundle->bytes.data() : nullptr;
}

size_t lanecast_bundle_size(const lanecast_bundle* bundle) { return bundle != nullptr ? bundle->bytes.size() : 0; }

void lanecast_bundle_release(lanecast_bundle* bundle) { delete bundle; }
