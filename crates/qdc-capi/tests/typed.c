/* Uses the generated headers: typed KERNELS.qdb AWKWARD.qdb ARCH */
#ifndef __cplusplus
#include <complex.h>
#endif
#include <errno.h>

#include "awkward.h"
#include "check.h"
#include "kernels.h"

static char printed[64];

static void collect(void *user, const char *text, size_t length) {
    CHECK(user == printed && strlen(text) == length && strlen(printed) + length < sizeof printed);
    strcat(printed, text);
}

static void host_arrays(const kernels_module *k) {
    const float x[] = {1, 2, 3};
    float y[] = {10, 20, 30};
    OK(kernels_saxpy(k, 2, qdc_f32_1d_of(x, 3), qdc_f32_1d_of(y, 3)));
    CHECK(y[0] == 12 && y[2] == 36);
    FAILS(kernels_saxpy(k, 2, qdc_f32_1d_of(y, 3), qdc_f32_1d_of(x, 3)), ARGUMENT, "`y` of `saxpy` is written");

    float *none = NULL;
    OK(kernels_saxpy(k, 2, qdc_f32_1d_of(none, 0), qdc_f32_1d_of(none, 0)));
    FAILS(kernels_saxpy(k, 2, qdc_f32_1d_of(none, 1), qdc_f32_1d_of(y, 3)), MISUSE, "`x` of `saxpy`: `data` is NULL");
}

static void device_arrays(const kernels_module *k) {
    const qdc_vec3_f32 ones = {1, 1, 1}, middle = {10, 20, 30};
    qdc_vec3_f32 sum;
    qdc_vec3_f32_2d cells;
    OK(qdc_vec3_f32_2d_new(&cells, k->module, 2, 4));
    OK(qdc_vec3_f32_2d_fill(cells, ones));
    OK(qdc_vec3_f32_2d_write(cells, 5, 1, &middle));
    OK(kernels_trace(k, cells, &sum));
    CHECK(sum.x == 11 && sum.y == 21 && sum.z == 31);

    CHECK(k->fields.grid.shape[0] == 2 && k->fields.grid.shape[1] == 4);
    OK(qdc_array_copy(k->fields.grid.array, cells.array));
    qdc_array_free(cells.array);
    OK(kernels_trace(k, k->fields.grid, &sum));
    CHECK(sum.z == 31);
    FAILS(qdc_vec3_f32_2d_new(NULL, k->module, 2, 4), MISUSE, "`array` is NULL");
}

static void values(const kernels_module *k) {
    const qdc_mat5x2_i32 m = {{{1, 0}, {0, 1}, {2, 3}, {0, 0}, {-1, 1}}};
    const qdc_vec2_i32 v = {10, 1};
    qdc_vec5_i32 turned;
    OK(kernels_turn(k, m, v, &turned));
    CHECK(turned.v[0] == 10 && turned.v[2] == 23 && turned.v[4] == -9);

    const int64_t big = INT64_C(1) << 40;
    qdc_f16 one = {0x3c00}, two;
    bool truth;
    int64_t low;
    uint64_t high;
    double half;
    OK(kernels_numbers(k, false, -1, -300, -big, 200, 60000, 4000000000u, 1, one, 0.1,
                       &truth, &low, &high, &two, &half));
    CHECK(truth && low == -big - 301 && high == 4000060201u && two.bits == 0x4000 && half == 0.05);
    OK(kernels_numbers(k, true, 0, 0, 0, 0, 0, 0, 0, one, 3, NULL, NULL, NULL, NULL, &half));
    CHECK(half == 1.5);
}

static void structs(const kernels_module *k) {
    const kernels_Ball like = {{1, 2}, 0.5f};
    kernels_Pair pair;
    float radii[3];
    OK(kernels_inflate(k, like, NULL));
    OK(kernels_inflate(k, like, &pair));
    CHECK(pair.ball.centre.y == 2 && pair.ball.radius == 2.5f && pair.count == 3);
    OK(qdc_f32_1d_read(k->fields.balls.radius, 0, 3, radii));
    CHECK(radii[0] == 0.5f && radii[1] == 1.5f);

    float position[] = {0, 0, 0};
    kernels_World world;
    memset(&world, 0, sizeof world);
    world.state.position = qdc_f32_1d_of(position, 3);
    world.dt = 2;
    FAILS(kernels_drift(k, world, world.state), MISUSE, "`world.state.velocity` of `drift`: it has not been set");
    world.state.velocity = k->fields.balls.radius;
    OK(kernels_drift(k, world, world.state));
    CHECK(position[0] == 1 && position[2] == 5);
}

static void fields_printing_and_failures(const kernels_module *k) {
    int32_t seven = 7, first;
    OK(kernels_store(k, qdc_i32_0d_of(&seven)));
    OK(qdc_i32_1d_read(k->fields.halo, 0, 1, &first));
    CHECK(first == -1 && qdc_array_offset(k->fields.halo.array, 0) == -1);
    OK(qdc_i32_0d_read(k->fields.total, 0, 1, &first));
    CHECK(first == 7);

    int64_t n = 0;
    FAILS(kernels_positive(k, -3, &n), FAILED, "ValueError: -3 is not positive");
    OK(kernels_positive(k, 3, &n));
    CHECK(n == 3);

    OK(kernels_greet(k));
    CHECK(!strcmp(printed, "hello 7\n"));
}

static void awkward_names(const char *path, const qdc_options *options) {
    awkward_module a;
    int32_t n;
    OK(awkward_module_load(&a, path, options));
    OK(awkward_module_load_(&a, 1, 2, 3, 4, 5, &n));
    CHECK(n == 15);
    OK(awkward_module_(&a, 1, 2, 3, 4, 5, &n));
    CHECK(n == 12345);

    const awkward_Nothing nothing = {0};
    awkward_Odd odd = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}, back;
    OK(awkward_größe(&a, odd, nothing, &back));
    CHECK(!memcmp(&odd, &back, sizeof odd) && back.class_ == 1 && back.x___LINE__ == 8 && back.delta_t == 15);
    OK(qdc_i32_1d_read(a.fields.fields.größe, 1, 1, &n));
    CHECK(n == 14);
    awkward_module_free(&a);
}

int main(int argc, char **argv) {
    CHECK(argc == 4);
    qdc_options *options;
    OK(qdc_options_new(&options));
    OK(qdc_options_set_arch(options, argv[3]));
    OK(qdc_options_set_printer(options, collect, printed));

    kernels_module k;
    FAILS(kernels_module_load(NULL, argv[1], options), MISUSE, "`module` is NULL");
    FAILS(kernels_module_load(&k, argv[2], options), MISMATCH, "another bundle");
    FAILS(kernels_greet(&k), MISUSE, "`entry` is NULL");
    FAILS(kernels_greet(NULL), MISUSE, "`entry` is NULL");

    awkward_names(argv[2], options);

    size_t rows;
    OK(qdc_options_set_extent(options, "rows", 2));
    OK(kernels_module_load(&k, argv[1], options));
    qdc_options_free(options);
    OK(qdc_module_extent(k.module, "rows", &rows));
    CHECK(rows == 2);
    CHECK(!strcmp(qdc_module_arch(k.module), argv[3]));
    host_arrays(&k);
    device_arrays(&k);
    values(&k);
    structs(&k);
    fields_printing_and_failures(&k);
    kernels_module_free(&k);
    kernels_module_free(&k);
    puts("passed");
    return 0;
}
