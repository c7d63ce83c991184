/* Grows coral in a dish that is cut into one strip for each rank, and writes a picture of it. */

#include <mpi.h>
#include <png.h>
#include <stdio.h>
#include <stdlib.h>

#include "coral.h"

enum { WIDTH = 1000, HEIGHT = 640, CHEMICALS = 2, ROW = CHEMICALS * WIDTH };
enum { UPWARD, DOWNWARD };

static int rank, ranks;

static void require(bool condition, const char *message) {
    if (condition) return;
    fprintf(stderr, "error on rank %d: %s\n", rank, message);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static void check(qdc_status status) {
    require(status == QDC_OK, qdc_error_message());
}

static void *allocate(int count, size_t size) {
    void *memory = calloc((size_t)count, size);
    require(memory, "out of memory");
    return memory;
}

static int first_row_of(int owner) {
    return HEIGHT * owner / ranks;
}

/* Kernels work on the memory that MPI sends and receives, so nothing is copied between the two. */
static qdc_f32_3d view(float *strip, int rows) {
    return qdc_f32_3d_of(strip, (size_t)rows + 2, CHEMICALS, WIDTH);
}

/* Starts to send the outermost of the strip's own rows to its neighbours, and to receive theirs in its halo. */
static void exchange(float *strip, int rows, MPI_Request requests[4]) {
    const int above = (rank + ranks - 1) % ranks, below = (rank + 1) % ranks;
    MPI_Irecv(strip, ROW, MPI_FLOAT, above, DOWNWARD, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(strip + (rows + 1) * ROW, ROW, MPI_FLOAT, below, UPWARD, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(strip + ROW, ROW, MPI_FLOAT, above, UPWARD, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(strip + rows * ROW, ROW, MPI_FLOAT, below, DOWNWARD, MPI_COMM_WORLD, &requests[3]);
}

/* Gathers every rank's part of the picture on the first, which writes it. */
static void save(const char *path, const qdc_vec3_u8 *part) {
    int *sizes = allocate(ranks, sizeof *sizes), *starts = allocate(ranks, sizeof *starts);
    for (int owner = 0; owner < ranks; owner++) {
        starts[owner] = 3 * WIDTH * first_row_of(owner);
        sizes[owner] = 3 * WIDTH * first_row_of(owner + 1) - starts[owner];
    }
    qdc_vec3_u8 *whole = rank == 0 ? allocate(WIDTH * HEIGHT, sizeof *whole) : NULL;
    MPI_Gatherv(part, sizes[rank], MPI_BYTE, whole, sizes, starts, MPI_BYTE, 0, MPI_COMM_WORLD);
    if (rank == 0) {
        png_image image = {.version = PNG_IMAGE_VERSION, .format = PNG_FORMAT_RGB, .width = WIDTH, .height = HEIGHT};
        require(png_image_write_to_file(&image, path, 0, whole, 0, NULL), image.message);
    }
    free(whole);
    free(starts);
    free(sizes);
}

static void simulate(const coral_module *coral, int steps, const char *path) {
    const coral_Place place = {.first_row = first_row_of(rank), .dish_rows = HEIGHT};
    const int rows = first_row_of(rank + 1) - place.first_row;
    float *old = allocate((rows + 2) * ROW, sizeof *old), *new = allocate((rows + 2) * ROW, sizeof *new);
    MPI_Request requests[4];
    MPI_Status statuses[4];

    check(coral_sow(coral, place, view(old, rows)));
    for (int step = 0; step < steps; step++) {
        /* The inner rows need no halo, so they grow while it travels. */
        exchange(old, rows, requests);
        check(coral_grow(coral, place, 2, rows, view(old, rows), view(new, rows)));
        MPI_Waitall(4, requests, statuses);
        check(coral_grow(coral, place, 1, 2, view(old, rows), view(new, rows)));
        check(coral_grow(coral, place, rows, rows + 1, view(old, rows), view(new, rows)));

        float *spare = old;
        old = new;
        new = spare;
    }

    qdc_vec3_u8 *part = allocate(rows * WIDTH, sizeof *part);
    exchange(old, rows, requests);
    MPI_Waitall(4, requests, statuses);
    check(coral_paint(coral, place, view(old, rows), qdc_vec3_u8_2d_of(part, (size_t)rows, WIDTH)));
    save(path, part);
    free(part);
    free(new);
    free(old);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const int steps = argc > 2 ? atoi(argv[2]) : 5000;
    require((argc == 2 || argc == 3) && steps > 0, "usage: grow PICTURE.png [STEPS]");
    require(ranks <= HEIGHT, "there are more ranks than rows");

    /* A rank is meant to have one core. */
    qdc_options *options;
    coral_module coral;
    check(qdc_options_new(&options));
    check(qdc_options_set_threads(options, 1));
    check(coral_module_load_embedded(&coral, options));
    qdc_options_free(options);

    simulate(&coral, steps, argv[1]);
    if (rank == 0) printf("wrote %s with %d ranks\n", argv[1], ranks);
    coral_module_free(&coral);
    MPI_Finalize();
    return 0;
}
