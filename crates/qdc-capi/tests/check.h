/* What the test programs assert with. Each is both C and C++. */
#include <qdc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(int holds, int line, const char *condition) {
    if (holds) return;
    fprintf(stderr, "line %d: %s\nlatest error: %s\n", line, condition, qdc_error_message());
    exit(1);
}

#define CHECK(condition) check(!!(condition), __LINE__, #condition)
#define OK(call) CHECK((call) == QDC_OK)
#define FAILS(call, code, message) CHECK((call) == QDC_ERROR_##code && strstr(qdc_error_message(), message))
