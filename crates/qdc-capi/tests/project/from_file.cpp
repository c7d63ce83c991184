#include <cstdio>

#include "loose.h"

int main() {
    loose_module loose;
    int32_t n;
    if (loose_module_load(&loose, BUNDLE, nullptr) || loose_answer(&loose, 7, &n)) {
        std::puts(qdc_error_message());
        return 1;
    }
    std::printf("%d\n", n);
}
