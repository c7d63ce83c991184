/* Loads a bundle made by `qdc build`, and runs its kernels. For C99, C++11 and later.
 *
 * Most programs use this through the typed header that qdc generates for their bundle.
 *
 * - A function that can fail returns a qdc_status, and sets any handle that it was to give to NULL. One that only reads
 *   a property returns NULL or 0 for a NULL handle.
 * - A pointer may be NULL only where that is said, or where it points to nothing. Otherwise NULL is an error.
 * - Text is UTF-8. Text and shapes that a handle gives last as long as it does.
 * - Any thread may use a handle, and several may at once, except to change or free it.
 * - Later releases add functions and constants. They change none that is here, and no struct.
 */
#ifndef QDC_H
#define QDC_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The library's version, such as "0.1.0". */
const char *qdc_version(void);

/* ---- Errors ---- */

typedef int32_t qdc_status;
enum {
    QDC_OK = 0,
    QDC_ERROR_MISUSE = 1,        /**< A NULL pointer, an unknown constant, or text that is not UTF-8 */
    QDC_ERROR_READ = 2,          /**< The bundle's file cannot be read */
    QDC_ERROR_BUNDLE = 3,        /**< It is not a bundle, or is damaged or too new */
    QDC_ERROR_OPTION = 4,        /**< An option or an environment variable is wrong */
    QDC_ERROR_UNSUPPORTED = 5,   /**< There is no code that this machine can run with these options */
    QDC_ERROR_DEVICE = 6,        /**< A GPU's driver reported a failure, perhaps of an earlier launch */
    QDC_ERROR_OUT_OF_MEMORY = 7, /**< The system or the device refused memory */
    QDC_ERROR_NOT_FOUND = 8,     /**< The bundle has no entry, field or extent of that name */
    QDC_ERROR_MISMATCH = 9,      /**< The bundle is not one that the generated header describes */
    QDC_ERROR_ARGUMENT = 10,     /**< A call's arguments or results do not suit the entry, so nothing ran */
    QDC_ERROR_ACCESS = 11,       /**< An array was made or accessed with a wrong type or size */
    QDC_ERROR_FAILED = 12,       /**< A check failed while the entry ran. The module can still be used. */
    QDC_ERROR_INTERNAL = 13,     /**< A bug in qdc */
    QDC_ERROR_GRADIENT = 14      /**< An entry or a field has no gradient, or a tape cannot give one */
};

/** Why this thread's latest failure happened, or "". The text lasts until its next one. */
const char *qdc_error_message(void);

/* ---- Types ---- */

typedef int32_t qdc_dtype;
enum {
    QDC_U1 = 1, /**< One byte, as bool is */
    QDC_I8 = 2,
    QDC_I16 = 3,
    QDC_I32 = 4,
    QDC_I64 = 5,
    QDC_U8 = 6,
    QDC_U16 = 7,
    QDC_U32 = 8,
    QDC_U64 = 9,
    QDC_F16 = 10,
    QDC_F32 = 11,
    QDC_F64 = 12
};

/** IEEE 754's binary16. */
typedef struct qdc_f16 {
    uint16_t bits;
} qdc_f16;

typedef struct qdc_options qdc_options;
typedef struct qdc_module qdc_module;
typedef struct qdc_entry qdc_entry;
typedef struct qdc_array qdc_array;
typedef struct qdc_tape qdc_tape;

/* ---- Options. A choice made here comes before the environment's. One that cannot be met fails the load. ---- */

/** Takes `length` bytes of text, with a NUL after them. It runs on the thread that made the call, before that returns.
 * It must not call the module, throw or longjmp. */
typedef void (*qdc_printer)(void *user, const char *text, size_t length);

/** Should call `work(context, 0)` to `work(context, count - 1)`, on different threads if it can, and return when those
 * that it has started are done. No part waits for another, and the loader does any that are left. It must not throw or
 * longjmp. */
typedef void (*qdc_pool)(void *user, size_t count, void (*work)(const void *context, size_t part), const void *context);

qdc_status qdc_options_new(qdc_options **options);
/** Takes NULL too. Modules do not need the options that they were loaded with. */
void qdc_options_free(qdc_options *options);
/** "cpu", "cuda", "amdgpu", "vulkan" or "metal". The default, "auto", is QDC_ARCH or else the best device's. */
qdc_status qdc_options_set_arch(qdc_options *options, const char *arch);
/** An index among the devices of a named arch, as `qdc devices` lists them. */
qdc_status qdc_options_set_device(qdc_options *options, size_t index);
/** How many threads share a parallel loop on the CPU, the caller included: from 1 to 4096. */
qdc_status qdc_options_set_threads(qdc_options *options, size_t threads);
/** Has the program's own threads share parallel loops, so that the loader starts none. `user` may be NULL. */
qdc_status qdc_options_set_pool(qdc_options *options, qdc_pool pool, void *user);
/** With 0, a GPU queues launches one by one, so that you can capture them into a graph of your own. */
qdc_status qdc_options_set_graphs(qdc_options *options, int are_used);
/** "sse2", "avx2", "avx512" or "neon". */
qdc_status qdc_options_set_cpu_level(qdc_options *options, const char *level);
/** One of the source's extents, and so the shapes of the fields that depend on it. */
qdc_status qdc_options_set_extent(qdc_options *options, const char *name, size_t value);
/** A CUstream or hipStream_t, or NULL for the default stream. It must outlive the module and its arrays. */
qdc_status qdc_options_set_stream(qdc_options *options, void *stream);
/** A CUcontext, in place of the primary one. It must outlive the module and its arrays. */
qdc_status qdc_options_set_context(qdc_options *options, void *context);
/** Takes the text of `print` in place of standard output. `user` may be NULL. */
qdc_status qdc_options_set_printer(qdc_options *options, qdc_printer printer, void *user);

/* ---- Modules: a bundle's code on one device, with one set of its fields ---- */

/** A bundle holds native code, and must be trusted as a shared library is. `options` may be NULL. */
qdc_status qdc_module_load(qdc_module **module, const char *path, const qdc_options *options);
/** The bytes need no alignment, and are not used after this returns. */
qdc_status qdc_module_load_memory(qdc_module **module, const void *bytes, size_t size, const qdc_options *options);
/** Also frees its entries and fields. Takes NULL too. */
void qdc_module_free(qdc_module *module);
/** Waits for all that is queued on the device, and reports a launch that failed. */
qdc_status qdc_module_sync(const qdc_module *module);

const char *qdc_module_arch(const qdc_module *module);
const char *qdc_module_device_name(const qdc_module *module);
/** The value that an extent was given, or else its default. */
qdc_status qdc_module_extent(const qdc_module *module, const char *name, size_t *value);

/** Finds a kernel or a routine, which belongs to the module. "NAME.grad" finds its adjoint, or says why it has none. */
qdc_status qdc_module_entry(const qdc_module *module, const char *name, const qdc_entry **entry);
/** Finds a field, which belongs to the module. "NAME.grad" and "NAME.dual" find its gradient and its tangent. */
qdc_status qdc_module_field(const qdc_module *module, const char *name, qdc_array **field);

/* ---- Calls ---- */

/** What the `data` of a qdc_arg is. */
typedef int32_t qdc_kind;
enum {
    QDC_VALUE = 1,        /**< A number, a vector or a matrix, which is copied */
    QDC_HOST = 2,         /**< An array in host memory. The CPU uses it in place. */
    QDC_HOST_CONST = 3,   /**< The same, for an entry that does not write it */
    QDC_DEVICE = 4,       /**< An array from cudaMalloc or hipMalloc, which must last until the kernel has finished */
    QDC_DEVICE_CONST = 5, /**< The same, for an entry that does not write it */
    QDC_ARRAY = 6         /**< A qdc_array, whose own dtype and shape are used */
};

/** One argument, or the place for one result. Data is dense and row-major. */
typedef struct qdc_arg {
    qdc_kind kind;
    qdc_dtype dtype;
    size_t rank;
    const size_t *shape; /**< `rank` extents: the array's axes, then those of a vector or matrix element */
    const void *data;
} qdc_arg;

/** Checks the arguments against the parameters, and runs the entry. A struct or a dataclass is one argument for each
 * member that is used. `results` has one QDC_HOST for each result, whose `data` may be NULL to discard it.
 *
 * On the CPU the entry has finished when this returns. On a GPU it may only be queued, unless it has results or writes
 * a host array.
 *
 * Kernels check their indices only in a --debug build. While one runs, no other thread may write an array or a field
 * that it uses, or read one that it writes. */
qdc_status qdc_call(const qdc_entry *entry, const qdc_arg *args, size_t arg_count, const qdc_arg *results,
                    size_t result_count);

/* ---- Arrays on a module's device, and fields. Accesses and launches take effect in the order they were made. ---- */

/** Makes an array of zeros, which may outlive the module. The last `element_rank` of its `rank` extents are those of a
 * vector (1) or matrix (2) element. */
qdc_status qdc_array_new(qdc_array **array, const qdc_module *module, qdc_dtype dtype, size_t rank, const size_t *shape,
                         size_t element_rank);
/** Does nothing to NULL or to a field. */
void qdc_array_free(qdc_array *array);

qdc_dtype qdc_array_dtype(const qdc_array *array);
/** It counts the element's axes, which come last in the shape. */
size_t qdc_array_rank(const qdc_array *array);
size_t qdc_array_element_rank(const qdc_array *array);
const size_t *qdc_array_shape(const qdc_array *array);
/** The index that kernels give to the first element on an axis. Only a field's can be other than 0. */
int32_t qdc_array_offset(const qdc_array *array, size_t axis);

/** These copy `count` elements, from the one at `first` in row-major order. `dtype` must be the array's. */
qdc_status qdc_array_read(const qdc_array *array, qdc_dtype dtype, size_t first, size_t count, void *elements);
qdc_status qdc_array_write(qdc_array *array, qdc_dtype dtype, size_t first, size_t count, const void *elements);
/** Sets every element to the one given. */
qdc_status qdc_array_fill(qdc_array *array, qdc_dtype dtype, const void *element);
/** The two must have one type and shape, and may be on different devices. */
qdc_status qdc_array_copy(qdc_array *array, const qdc_array *source);
/** Its address for other CUDA or HIP code. On any other device this is an error. */
qdc_status qdc_array_device_address(const qdc_array *array, void **address);

/* ---- Tapes, which record calls and then run their adjoints. Only one thread may use a tape at a time. ---- */

/** Zeroes the gradient of every field, exported or not. */
qdc_status qdc_module_clear_gradients(const qdc_module *module);

/** Zeroes `loss` and the gradients of all the module's fields. `loss` must be one of those fields, and one number. */
qdc_status qdc_tape_new(qdc_tape **tape, const qdc_module *module, const qdc_array *loss);
/** Makes a tape that clears and seeds nothing, and so takes the entries of any modules. */
qdc_status qdc_tape_new_manual(qdc_tape **tape);
/** Takes NULL too. */
void qdc_tape_free(qdc_tape *tape);
/** Has it refuse an entry that is not from a --debug build. With those, every tape fails if a value that an adjoint
 * needs has been overwritten. */
qdc_status qdc_tape_validate(qdc_tape *tape);

/** As qdc_call, and records the call. `args` are those of the entry's adjoint, in which an array is followed by its
 * gradient, and then any that only the entry takes. An entry that uses no gradients is only run. One whose gradient the
 * compiler refused is an error, and is not run.
 *
 * The tape copies values, and keeps the module and each qdc_array alive. Other arrays must last until it is run. */
qdc_status qdc_tape_call(qdc_tape *tape, const qdc_entry *entry, const qdc_arg *args, size_t arg_count,
                         const qdc_arg *results, size_t result_count);
/** Sets the gradient of the loss to one, and runs the adjoint of each call, last first. Afterwards the tape can only be
 * freed. */
qdc_status qdc_tape_backward(qdc_tape *tape);

/* ---- Profiles, and the choices of qd.perf_dispatch. `user` may be NULL. ---- */

/** Times every launch from now on. Launches then run one at a time, and on a GPU each is waited for. */
qdc_status qdc_module_start_profile(const qdc_module *module);
/** Gives the time of each task to `table`, and the launches as Chrome's JSON to `trace`. Either may be NULL. */
qdc_status qdc_module_stop_profile(const qdc_module *module, qdc_printer table, qdc_printer trace, void *user);

/** Gives the winner of each contest so far, as text for qdc_module_restore_choices. */
qdc_status qdc_module_choices(const qdc_module *module, qdc_printer printer, void *user);
/** Takes winners that were saved, so that their contests need not be held again. */
qdc_status qdc_module_restore_choices(const qdc_module *module, const char *choices);

/* ---- For generated headers. These find an entry or a field, and check that it has the type that is expected. ---- */

qdc_status qdc_bind_entry(const qdc_module *module, const char *name, uint32_t fingerprint, const qdc_entry **entry);
/** The last `element_rank` extents of `shape` are those that are expected. The others are set to the field's. */
qdc_status qdc_bind_field(const qdc_module *module, const char *name, qdc_dtype dtype, size_t rank, size_t *shape,
                          size_t element_rank, qdc_array **field);

#ifdef __cplusplus
}
#endif

#endif
