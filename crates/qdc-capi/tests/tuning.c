/* Takes a bundle of tuned.qd.py. It is both C and C++. */
#include "check.h"
#include "tuned.h"

static void keep(void *user, const char *text, size_t length) {
    CHECK(strlen(text) == length && strlen((char *)user) + length < 4096);
    strcat((char *)user, text);
}

/* Leaves the first part to the loader. */
static void backwards(void *user, size_t count, void (*work)(const void *context, size_t part), const void *context) {
    *(size_t *)user = count;
    while (--count > 0) work(context, count);
}

static int32_t which(const tuned_module *m) {
    int32_t a[] = {0, 0}, result;
    OK(tuned_which(m, qdc_i32_1d_of(a, 2), &result));
    return result;
}

int main(int argc, char **argv) {
    static int32_t many[1 << 20];
    char choices[4096] = "", profile[4096] = "";
    size_t parts = 0;
    tuned_module first, second;
    qdc_options *options;
    CHECK(argc == 2);
    OK(qdc_options_new(&options));
    OK(qdc_options_set_threads(options, 3));
    OK(qdc_options_set_graphs(options, 0));
    OK(qdc_options_set_pool(options, backwards, &parts));
    FAILS(qdc_options_set_pool(options, NULL, NULL), MISUSE, "`pool` is NULL");
    OK(tuned_module_load(&first, argv[1], options));
    OK(tuned_module_load(&second, argv[1], NULL));
    qdc_options_free(options);

    OK(qdc_module_start_profile(first.module));
    OK(tuned_number(&first, qdc_i32_1d_of(many, 1 << 20)));
    OK(qdc_module_stop_profile(first.module, keep, keep, profile));
    CHECK(parts == 3 && strstr(profile, "launches") && strstr(profile, "\"cat\":\"number\""));
    for (int32_t i = 0; i < 1 << 20; i++) CHECK(many[i] == i);

    for (int turn = 0; turn < 4; turn++) CHECK(which(&first) == 1 + turn % 2);
    OK(qdc_module_choices(first.module, keep, choices));
    OK(qdc_module_restore_choices(second.module, choices));
    for (int turn = 0; turn < 2; turn++) CHECK(which(&first) == which(&second));
    FAILS(qdc_module_restore_choices(second.module, "nonsense"), OPTION, "must start with");

    tuned_module_free(&first);
    tuned_module_free(&second);
    puts("passed");
    return 0;
}
