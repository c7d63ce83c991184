/* Uses qdc.h alone, rightly and wrongly: untyped KERNELS.qdb */
#include "check.h"

static unsigned char bytes[1 << 22];

static void loading(const char *path) {
    qdc_module *module = (qdc_module *)bytes;
    FAILS(qdc_module_load(&module, "no such file", NULL), READ, "cannot read no such file");
    CHECK(!module);
    FAILS(qdc_module_load(&module, "\xff", NULL), READ, "cannot read");
    FAILS(qdc_module_load(&module, NULL, NULL), MISUSE, "`path` is NULL");
    FAILS(qdc_module_load(NULL, path, NULL), MISUSE, "`module` is NULL");
    FAILS(qdc_module_load_memory(&module, NULL, 1, NULL), MISUSE, "`bytes` is NULL");
    FAILS(qdc_module_load_memory(&module, NULL, 0, NULL), BUNDLE, "bundle");
    FAILS(qdc_module_load_memory(&module, bytes, SIZE_MAX, NULL), MISUSE, "`bytes` cannot point to");

    FILE *file = fopen(path, "rb");
    CHECK(file);
    const size_t size = fread(bytes + 1, 1, sizeof bytes - 1, file);
    CHECK(feof(file) && !fclose(file));
    FAILS(qdc_module_load_memory(&module, bytes + 1, size / 2, NULL), BUNDLE, "bundle");
    OK(qdc_module_load_memory(&module, bytes + 1, size, NULL));
    qdc_module_free(module);
}

static qdc_status load_and_free(const char *path, qdc_options *options) {
    qdc_module *module;
    const qdc_status status = qdc_module_load(&module, path, options);
    qdc_module_free(module);
    qdc_options_free(options);
    return status;
}

static void options(const char *path) {
    qdc_options *it;
    OK(qdc_options_new(&it));
    FAILS(qdc_options_set_arch(it, "abacus"), OPTION, "there is no arch `abacus`");
    FAILS(qdc_options_set_arch(it, "\xff"), MISUSE, "`arch` is not UTF-8");
    FAILS(qdc_options_set_cpu_level(it, "mmx"), OPTION, "there is no CPU level `mmx`");
    FAILS(qdc_options_set_printer(it, NULL, NULL), MISUSE, "`printer` is NULL");
    FAILS(qdc_options_set_context(it, NULL), MISUSE, "`context` is NULL");
    FAILS(qdc_options_set_threads(NULL, 1), MISUSE, "`options` is NULL");
    OK(qdc_options_set_arch(it, "metal"));
    OK(qdc_options_set_arch(it, "auto"));
    OK(qdc_options_set_threads(it, 3));
    OK(load_and_free(path, it));

#define REFUSED_AT_LOAD(choice, code, message) \
    OK(qdc_options_new(&it));                  \
    OK(choice);                                \
    FAILS(load_and_free(path, it), code, message)

    REFUSED_AT_LOAD(qdc_options_set_threads(it, 0), OPTION, "`threads` must be");
    REFUSED_AT_LOAD(qdc_options_set_extent(it, "columns", 1), OPTION, "no extent `columns`; it has `rows`");
    REFUSED_AT_LOAD(qdc_options_set_arch(it, "cuda"), UNSUPPORTED, "cuda");
    REFUSED_AT_LOAD(qdc_options_set_device(it, 9), UNSUPPORTED, "9");
    REFUSED_AT_LOAD(qdc_options_set_stream(it, NULL), OPTION, "`stream` needs");
    REFUSED_AT_LOAD(qdc_options_set_context(it, bytes), OPTION, "`context` needs");
#ifdef __aarch64__
    REFUSED_AT_LOAD(qdc_options_set_cpu_level(it, "avx2"), UNSUPPORTED, "avx2");
#else
    REFUSED_AT_LOAD(qdc_options_set_cpu_level(it, "neon"), UNSUPPORTED, "neon");
#endif
}

static void arguments(const qdc_module *module) {
    const qdc_entry *saxpy;
    FAILS(qdc_module_entry(module, "daxpy", &saxpy), NOT_FOUND, "no entry `daxpy`; it has `saxpy`");
    FAILS(qdc_module_entry(NULL, "saxpy", &saxpy), MISUSE, "`module` is NULL");
    OK(qdc_module_entry(module, "saxpy", &saxpy));

    float a = 2, x[] = {1, 2}, y[] = {1, 1};
    const size_t two[] = {2, 1}, huge[] = {SIZE_MAX};
    qdc_arg args[] = {
        {QDC_VALUE, QDC_F32, 0, NULL, &a},
        {QDC_HOST, QDC_F32, 1, two, x},
        {QDC_HOST, QDC_F32, 1, two, y},
    };
    FAILS(qdc_call(saxpy, args, 2, NULL, 0), ARGUMENT, "missing `y`");
    FAILS(qdc_call(saxpy, NULL, 3, NULL, 0), MISUSE, "`args` is NULL");

#define REFUSED_WITH(position, member, value, code, message)      \
    do {                                                          \
        qdc_arg wrong[] = {args[0], args[1], args[2]};            \
        wrong[position].member = value;                           \
        FAILS(qdc_call(saxpy, wrong, 3, NULL, 0), code, message); \
    } while (0)

    REFUSED_WITH(0, data, NULL, MISUSE, "`a` of `saxpy`: `data` is NULL");
    REFUSED_WITH(1, kind, 99, MISUSE, "99 is not a qdc_kind");
    REFUSED_WITH(1, kind, QDC_DEVICE_CONST, ARGUMENT, "is a device address");
    REFUSED_WITH(1, dtype, -1, MISUSE, "-1 is not a qdc_dtype");
    REFUSED_WITH(1, dtype, QDC_I32, ARGUMENT, "has dtype i32");
    REFUSED_WITH(1, rank, 2, ARGUMENT, "has shape [2, 1]");
    REFUSED_WITH(1, shape, NULL, MISUSE, "`shape` is NULL");
    REFUSED_WITH(1, shape, huge, ARGUMENT, "no memory could hold");
    REFUSED_WITH(1, data, (char *)x + 1, ARGUMENT, "is not aligned");

    OK(qdc_call(saxpy, args, 3, NULL, 0));
    CHECK(y[0] == 3 && y[1] == 5);
}

static void results(const qdc_module *module) {
    const qdc_entry *positive;
    int64_t n = 5, result = 0;
    const qdc_arg arg = {QDC_VALUE, QDC_I64, 0, NULL, &n};
    qdc_arg place = {QDC_HOST_CONST, QDC_I32, 0, NULL, &result};
    OK(qdc_module_entry(module, "positive", &positive));
    FAILS(qdc_call(positive, &arg, 1, NULL, 0), ARGUMENT, "`result_count` is 0, but `positive` gives 1");
    FAILS(qdc_call(positive, &arg, 1, &place, 1), MISUSE, "is not QDC_HOST");
    place.kind = QDC_HOST;
    FAILS(qdc_call(positive, &arg, 1, &place, 1), ARGUMENT, "result 0 of `positive`: it is i64, not i32");
    place.dtype = QDC_I64;
    OK(qdc_call(positive, &arg, 1, &place, 1));
    CHECK(result == 5);
}

static void arrays(qdc_module *module) {
    qdc_array *grid, *array;
    float two[6] = {1, 2, 3, 4, 5, 6};
    void *address;
    FAILS(qdc_module_field(module, "mesh", &grid), NOT_FOUND, "no field `mesh`");
    OK(qdc_module_field(module, "grid", &grid));
    qdc_array_free(grid);
    CHECK(qdc_array_dtype(grid) == QDC_F32 && qdc_array_rank(grid) == 3 && qdc_array_element_rank(grid) == 1);
    CHECK(qdc_array_shape(grid)[1] == 4 && qdc_array_shape(grid)[2] == 3);
    FAILS(qdc_array_read(grid, QDC_F64, 0, 1, two), ACCESS, "field `grid` holds vector(3, f32), not f64");
    FAILS(qdc_array_read(grid, QDC_F32, 27, 2, two), ACCESS, "has 28 elements, too few for 2 starting at 27");
    FAILS(qdc_array_write(grid, QDC_F32, SIZE_MAX, 2, two), ACCESS, "too few");
    FAILS(qdc_array_write(grid, QDC_F32, 0, 1, NULL), MISUSE, "`elements` is NULL");
    FAILS(qdc_array_fill(NULL, QDC_F32, two), MISUSE, "`array` is NULL");
    FAILS(qdc_array_device_address(grid, &address), ACCESS, "has no device address");

    const size_t shape[] = {2, 3}, vast[] = {1u << 30, 1u << 30};
    FAILS(qdc_array_new(&array, module, QDC_F32, 2, shape, 3), MISUSE, "`element_rank` is 3");
    FAILS(qdc_array_new(&array, module, QDC_F32, 2, vast, 0), OUT_OF_MEMORY, "cannot allocate");
    OK(qdc_array_new(&array, module, QDC_F32, 2, shape, 1));
    FAILS(qdc_array_copy(grid, array), ACCESS, "but the source holds");

    OK(qdc_module_sync(module));
    qdc_module_free(module);
    OK(qdc_array_fill(array, QDC_F32, two + 3));
    OK(qdc_array_read(array, QDC_F32, 1, 1, two));
    CHECK(two[0] == 4 && two[2] == 6);
    qdc_array_free(array);
}

static void null_handles(void) {
    qdc_options_free(NULL);
    qdc_module_free(NULL);
    qdc_array_free(NULL);
    CHECK(!qdc_module_arch(NULL) && !qdc_module_device_name(NULL) && !qdc_array_shape(NULL));
    CHECK(!qdc_array_dtype(NULL) && !qdc_array_rank(NULL) && !qdc_array_element_rank(NULL));
    CHECK(!qdc_array_offset(NULL, 0));
    FAILS(qdc_module_sync(NULL), MISUSE, "`module` is NULL");
}

int main(int argc, char **argv) {
    CHECK(argc == 2 && !*qdc_error_message());
    loading(argv[1]);
    options(argv[1]);
    null_handles();

    qdc_module *module;
    OK(qdc_module_load(&module, argv[1], NULL));
    CHECK(*qdc_module_device_name(module));
    size_t extent;
    FAILS(qdc_module_extent(module, "columns", &extent), NOT_FOUND, "no extent `columns`");
    FAILS(qdc_module_extent(module, "rows", NULL), MISUSE, "`value` is NULL");
    arguments(module);
    results(module);
    arrays(module);
    printf("passed with %s\n", qdc_version());
    return 0;
}
