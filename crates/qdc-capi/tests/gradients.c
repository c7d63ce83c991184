/* Takes a bundle of every_gradient.qd.py, a debug build of it, and an arch. It is both C and C++. */
#include "check.h"
#include "gradients.h"

static void load(gradients_module *m, const char *path, const char *arch) {
    const double start[] = {1, 2, 3}, thrust[] = {2, 3};
    qdc_options *options;
    OK(qdc_options_new(&options));
    OK(qdc_options_set_arch(options, arch));
    OK(gradients_module_load(m, path, options));
    qdc_options_free(options);
    OK(qdc_f64_1d_write(m->fields.start, 0, 3, start));
    OK(qdc_f64_1d_write(m->fields.thrust, 0, 2, thrust));
}

static double at(qdc_f64_1d array, size_t index) {
    double value;
    OK(qdc_f64_1d_read(array, index, 1, &value));
    return value;
}

static void a_tape_clears_seeds_and_unwinds(const gradients_module *m) {
    for (int round = 0; round < 2; round++) {
        qdc_tape *tape;
        int64_t launches;
        OK(qdc_tape_new(&tape, m->module, m->fields.loss.array));
        OK(gradients_rollout_taped(m, tape, 2, &launches));
        OK(qdc_tape_backward(tape));
        CHECK(launches == 4 && at(m->fields.start_grad, 2) == 216 && at(m->fields.thrust_grad, 1) == 336);
        FAILS(qdc_tape_backward(tape), MISUSE, "has been run already");
        FAILS(gradients_begin_taped(m, tape), MISUSE, "has been run already");
        qdc_tape_free(tape);
    }
    OK(qdc_module_clear_gradients(m->module));
    CHECK(at(m->fields.start_grad, 2) == 0);
}

static void a_tape_keeps_the_arrays_that_are_freed(const gradients_module *m) {
    const double x[] = {1, 2, 3};
    double by_x[] = {0, 0, 0};
    qdc_f64_1d y, by_y;
    qdc_tape *tape;
    OK(qdc_f64_1d_new(&y, m->module, 3));
    OK(qdc_f64_1d_new(&by_y, m->module, 3));
    OK(qdc_tape_new(&tape, m->module, m->fields.loss.array));
    OK(gradients_filtered_taped(m, tape, qdc_f64_1d_of(x, 3), qdc_f64_1d_of(by_x, 3), y, by_y));
    OK(gradients_total_taped(m, tape, y, by_y, m->fields.loss, m->fields.loss_grad));
    qdc_array_free(y.array);
    qdc_array_free(by_y.array);
    OK(qdc_tape_backward(tape));
    qdc_tape_free(tape);
    CHECK(by_x[0] == 4 && by_x[1] == 32 && by_x[2] == 108);
}

static void the_gradients_of_members_are_a_struct(const gradients_module *m) {
    double length[] = {1, 2}, energy[] = {0, 0}, by_length[] = {0, 0}, by_energy[] = {1, 10};
    const gradients_Rig rig = {{qdc_f64_1d_of(length, 2), qdc_f64_1d_of(energy, 2)}, 3};
    gradients_RigGrad by_rig = {{qdc_f64_1d_of(by_length, 2), qdc_f64_1d_of(by_energy, 2)}};
    qdc_tape *tape;
    OK(qdc_tape_new_manual(&tape));
    OK(gradients_pull_taped(m, tape, rig, by_rig));
    OK(qdc_tape_backward(tape));
    qdc_tape_free(tape);
    OK(gradients_pull_grad(m, rig, by_rig));
    CHECK(energy[1] == 12 && by_length[0] == 12 && by_length[1] == 240);

    by_rig.spring.length = qdc_f64_1d_of(by_length, 1);
    FAILS(gradients_pull_grad(m, rig, by_rig), ARGUMENT, "[1], but `rig.spring.length` has shape [2]");
}

static void the_sources_names_come_first(const gradients_module *m) {
    double w = 2, x = 3, y = 0, by_w = 0, by_x = 0, by_y = 1;
    int32_t seven;
    OK(gradients_layer_grad(m, &seven));
    OK(gradients_layer_grad_(m, qdc_f64_2d_of(&w, 1, 1), qdc_f64_2d_of(&by_w, 1, 1), qdc_f64_1d_of(&x, 1),
                             qdc_f64_1d_of(&by_x, 1), qdc_f64_1d_of(&y, 1), qdc_f64_1d_of(&by_y, 1), 1));
    CHECK(seven == 7 && by_w == 42 && by_x == 28);
    CHECK(m->fields.odd.grad.array != m->fields.odd.grad_grad.array);
    CHECK(qdc_array_offset(m->fields.wave_dual.array, 0) == -1);
}

static void mistakes_are_named(const gradients_module *m, const gradients_module *other) {
    const qdc_entry *entry;
    qdc_array *field;
    qdc_tape *tape;
    FAILS(qdc_module_entry(m->module, "square_in_place.grad", &entry), GRADIENT, "overwrites a value");
    FAILS(qdc_module_entry(other->module, "step.checked", &entry), NOT_FOUND, "`step`, `step.grad`, `score`");
    FAILS(qdc_module_field(m->module, "start.dual", &field), GRADIENT, "needs_dual=True");
    FAILS(qdc_tape_new(&tape, m->module, m->fields.count.array), GRADIENT, "field `count` has no `grad`");
    FAILS(qdc_tape_new(&tape, m->module, m->fields.start.array), GRADIENT, "one number");
    FAILS(qdc_tape_new(&tape, m->module, other->fields.loss.array), GRADIENT, "a field of its module");
    FAILS(qdc_tape_new(&tape, m->module, NULL), MISUSE, "`loss` is NULL");
    FAILS(gradients_begin_taped(m, tape), MISUSE, "`tape` is NULL");

    OK(qdc_tape_new(&tape, m->module, m->fields.loss.array));
    OK(qdc_module_entry(m->module, "square_in_place", &entry));
    FAILS(qdc_tape_call(tape, entry, NULL, 0, NULL, 0), GRADIENT, "`square_in_place` has no gradient");
    CHECK(at(m->fields.start, 2) == 3);
    FAILS(gradients_begin_taped(other, tape), GRADIENT, "another module");
    OK(qdc_tape_validate(tape));
    FAILS(gradients_begin_taped(m, tape), GRADIENT, "--debug");
    qdc_tape_free(tape);
}

static void a_debug_build_finds_a_value_that_was_overwritten(const gradients_module *m) {
    qdc_tape *tape;
    OK(qdc_tape_new(&tape, m->module, m->fields.loss.array));
    OK(qdc_tape_validate(tape));
    OK(gradients_step_taped(m, tape, 0));
    OK(qdc_f64_1d_fill(m->fields.thrust, 1));
    FAILS(qdc_tape_backward(tape), FAILED, "the gradient of `step` needs was overwritten");
    qdc_tape_free(tape);
}

int main(int argc, char **argv) {
    gradients_module both[2];
    CHECK(argc == 4);
    for (int build = 0; build < 2; build++) {
        load(&both[build], argv[1 + build], argv[3]);
        a_tape_clears_seeds_and_unwinds(&both[build]);
        a_tape_keeps_the_arrays_that_are_freed(&both[build]);
        the_gradients_of_members_are_a_struct(&both[build]);
        the_sources_names_come_first(&both[build]);
    }
    mistakes_are_named(&both[0], &both[1]);
    a_debug_build_finds_a_value_that_was_overwritten(&both[1]);
    gradients_module_free(&both[0]);
    gradients_module_free(&both[1]);
    puts("passed");
}
