#include <stdio.h>

#include "from-source.h"
#include "from_manifest.h"

int main(void) {
    from_source_module first;
    from_manifest_module second;
    int32_t a, b;
    if (from_source_module_load_embedded(&first, NULL) || from_source_answer(&first, 7, &a) ||
        from_manifest_module_load_embedded(&second, NULL) || from_manifest_answer(&second, 7, &b)) {
        puts(qdc_error_message());
        return 1;
    }
    printf("%d %d\n", a, b);
}
