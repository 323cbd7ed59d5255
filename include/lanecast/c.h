#ifndef LANECAST_C_H
#define LANECAST_C_H

/* The C API, for C99 and for other languages. It follows the C++ API, whose headers say more of each function.
 *
 * A function that can fail gives a status, and on failure leaves its results as they were. Release each handle that
 * you are given, in any order; releasing NULL does nothing. Any thread may use any handle. Text is UTF-8, and what a
 * handle gives lasts as long as the handle. The functions of the last part need liblanecast; the rest are in the
 * runtime library too. */

#include <stddef.h>
#include <stdint.h>

#include "lanecast/export.h"

#define LANECAST_VERSION_MAJOR 0
#define LANECAST_VERSION_MINOR 1
#define LANECAST_VERSION_PATCH 0

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(readability-identifier-naming, modernize-*, performance-enum-size) */

typedef enum lanecast_status {
  LANECAST_OK = 0,
  LANECAST_PROGRAM_ERROR, /* The source is wrong, or needs something that the target lacks. */
  LANECAST_DATA_ERROR,    /* Shapes disagree, a file is damaged, a read is out of range, a tensor is too big. */
  LANECAST_USAGE_ERROR,   /* The call is wrong: a null pointer, a missing argument, an unknown name. */
  LANECAST_DEVICE_ERROR,  /* There is no such device, or it failed. */
  LANECAST_INTERNAL_ERROR,
  LANECAST_OUT_OF_HOST_MEMORY
} lanecast_status;

/* The message of this thread's last failure, until its next. */
LANECAST_API const char* lanecast_last_error(void);
/* Of the library that is loaded: "0.1.0". */
LANECAST_API const char* lanecast_version(void);

/* For the whole process, or NULL for none. It runs on any thread, and must not call Lanecast. */
typedef void (*lanecast_log_callback)(void* context, int is_warning, const char* message);
LANECAST_API lanecast_status lanecast_set_log_callback(lanecast_log_callback callback, void* context);

/* Devices */

typedef struct lanecast_device lanecast_device;
typedef struct lanecast_device_list lanecast_device_list;

typedef struct lanecast_device_info {
  const char* id; /* A selector for this device alone: "vulkan:0". */
  const char* api;
  const char* type;
  const char* name;
  const char* driver;
  int64_t memory_bytes;
  int64_t max_tensor_bytes;
} lanecast_device_info;

/* The usable devices, best first. `lanecast_device_list_at` gives NULL past the last. */
LANECAST_API lanecast_status lanecast_device_list_create(lanecast_device_list** list);
LANECAST_API const lanecast_device_info* lanecast_device_list_at(const lanecast_device_list* list, size_t index);
LANECAST_API void lanecast_device_list_release(lanecast_device_list* list);

/* With a NULL selector, LANECAST_DEVICE or the ranking decides. */
LANECAST_API lanecast_status lanecast_device_open(const char* selector, lanecast_device** device);
LANECAST_API const lanecast_device_info* lanecast_device_describe(const lanecast_device* device);
/* Waits for all work, and gives the first fault that has not been reported yet. */
LANECAST_API lanecast_status lanecast_device_wait(const lanecast_device* device);
LANECAST_API void lanecast_device_release(lanecast_device* device);

/* Tensors */

typedef struct lanecast_tensor lanecast_tensor;

typedef enum lanecast_type {
  LANECAST_BOOL,
  LANECAST_I8,
  LANECAST_I16,
  LANECAST_I32,
  LANECAST_I64,
  LANECAST_U8,
  LANECAST_U16,
  LANECAST_U32,
  LANECAST_U64,
  LANECAST_F16,
  LANECAST_BF16,
  LANECAST_F32,
  LANECAST_F64
} lanecast_type;

/* Dense row-major elements in the caller's memory, or with no data just a type and a shape. */
typedef struct lanecast_array {
  lanecast_type type;
  size_t rank;
  const int64_t* shape;
  const void* data;
} lanecast_array;

/* Copies the array's data to the device. Without any, the contents are arbitrary. */
LANECAST_API lanecast_status lanecast_tensor_create(const lanecast_device* device, const lanecast_array* array,
                                                    lanecast_tensor** tensor);
/* A tensor that stands for the array's memory, which must outlive it and its views. */
LANECAST_API lanecast_status lanecast_tensor_borrow(const lanecast_device* device, const lanecast_array* array,
                                                    lanecast_tensor** tensor);
/* Its type and shape, with no data. */
LANECAST_API const lanecast_array* lanecast_tensor_describe(const lanecast_tensor* tensor);
/* These give views, which share the elements. `axis` is 0 or 1, and one extent may be -1. */
LANECAST_API lanecast_status lanecast_tensor_slice(const lanecast_tensor* tensor, int64_t begin, int64_t end, int axis,
                                                   lanecast_tensor** view);
LANECAST_API lanecast_status lanecast_tensor_reshape(const lanecast_tensor* tensor, size_t rank, const int64_t* shape,
                                                     lanecast_tensor** view);
/* Reading waits for the calls that the elements come from, and gives their faults. Offsets are in bytes. */
LANECAST_API lanecast_status lanecast_tensor_read(const lanecast_tensor* tensor, int64_t offset, void* to,
                                                  size_t bytes);
LANECAST_API lanecast_status lanecast_tensor_write(const lanecast_tensor* tensor, int64_t offset, const void* from,
                                                   size_t bytes);
LANECAST_API lanecast_status lanecast_tensor_copy(const lanecast_tensor* from, const lanecast_tensor* to);
LANECAST_API void lanecast_tensor_release(lanecast_tensor* tensor);

/* Programs, kernels and calls */

typedef struct lanecast_program lanecast_program;
typedef struct lanecast_kernel lanecast_kernel;

LANECAST_API lanecast_status lanecast_bundle_load(const void* bytes, size_t size, lanecast_program** program);
LANECAST_API lanecast_status lanecast_bundle_load_file(const char* path, lanecast_program** program);
/* NULL past the last. */
LANECAST_API const char* lanecast_program_kernel_name(const lanecast_program* program, size_t index);
LANECAST_API void lanecast_program_release(lanecast_program* program);

typedef struct lanecast_size_binding {
  const char* name;
  int64_t value;
} lanecast_size_binding;

typedef struct lanecast_type_binding {
  const char* name;
  lanecast_type type;
} lanecast_type_binding;

/* All zeros are the defaults. */
typedef struct lanecast_options {
  const lanecast_device* device; /* Without one, a call runs where its tensors are, or on the default device. */
  size_t dynamic_count;          /* Sizes for which one compilation serves every value. */
  const char* const* dynamic;
  size_t size_count;
  const lanecast_size_binding* sizes;
  size_t type_count;
  const lanecast_type_binding* types;
} lanecast_options;

/* With a NULL name, the last kernel. `options` may be NULL. */
LANECAST_API lanecast_status lanecast_program_kernel(const lanecast_program* program, const char* name,
                                                     const lanecast_options* options, lanecast_kernel** kernel);
/* These give NULL past the last. */
LANECAST_API const char* lanecast_kernel_input_name(const lanecast_kernel* kernel, size_t index);
LANECAST_API const char* lanecast_kernel_output_name(const lanecast_kernel* kernel, size_t index);
LANECAST_API void lanecast_kernel_release(lanecast_kernel* kernel);

typedef enum lanecast_argument_kind {
  LANECAST_ARGUMENT_DEFAULT = 0,
  LANECAST_ARGUMENT_TENSOR,
  LANECAST_ARGUMENT_ARRAY, /* Its memory is free again when the call returns. */
  LANECAST_ARGUMENT_INT,
  LANECAST_ARGUMENT_UINT,
  LANECAST_ARGUMENT_FLOAT
} lanecast_argument_kind;

typedef struct lanecast_argument {
  lanecast_argument_kind kind;
  union {
    const lanecast_tensor* tensor;
    const lanecast_array* array;
    int64_t i64;
    uint64_t u64;
    double f64;
  } value;
} lanecast_argument;

/* Starts a call. It writes to the tensors in `outputs`, and puts a new one in the place of each NULL. */
LANECAST_API lanecast_status lanecast_kernel_call(const lanecast_kernel* kernel, size_t input_count,
                                                  const lanecast_argument* inputs, size_t output_count,
                                                  lanecast_tensor** outputs);

/* The compiler */

typedef struct lanecast_bundle lanecast_bundle;

/* Reads and checks `.lc` text. `name` is for messages, and may be NULL. */
LANECAST_API lanecast_status lanecast_program_parse(const char* source, const char* name, lanecast_program** program);
/* The same for a `.lc`, `.lcir` or `.lcb` file. */
LANECAST_API lanecast_status lanecast_program_load_file(const char* path, lanecast_program** program);
/* The last kernel of `.lc` text. */
LANECAST_API lanecast_status lanecast_compile(const char* source, const lanecast_options* options,
                                              lanecast_kernel** kernel);

/* Compiles each kernel for each target or family, and for its options' device; with neither, for "portable". */
LANECAST_API lanecast_status lanecast_bundle_create(size_t kernel_count, lanecast_kernel* const* kernels,
                                                    size_t target_count, const char* const* targets,
                                                    lanecast_bundle** bundle);
LANECAST_API const void* lanecast_bundle_bytes(const lanecast_bundle* bundle);
LANECAST_API size_t lanecast_bundle_size(const lanecast_bundle* bundle);
LANECAST_API void lanecast_bundle_release(lanecast_bundle* bundle);

/* NOLINTEND(readability-identifier-naming, modernize-*, performance-enum-size) */

#ifdef __cplusplus
}
#endif

#endif
