// Drops a cloth on a turning ball, and writes FRAMES pictures of it, evenly spaced in time.

#include <png.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "cloth.h"

namespace {

constexpr double duration = 2.5;
constexpr png_uint_32 width = 960, height = 720;
constexpr cloth_Ball ball = {{0, 1.05f, 0}, 0.42f, 2.5f};
constexpr qdc_vec3_f32 eye = {1.2f, 2.6f, 3.9f};

void check(qdc_status status) {
    if (status != QDC_OK) throw std::runtime_error(qdc_error_message());
}

void save(const std::string &path, const std::vector<qdc_vec3_u8> &pixels) {
    png_image image = {};
    image.version = PNG_IMAGE_VERSION;
    image.format = PNG_FORMAT_RGB;
    image.width = width;
    image.height = height;
    if (!png_image_write_to_file(&image, path.c_str(), 0, pixels.data(), 0, nullptr))
        throw std::runtime_error("cannot write " + path + ": " + image.message);
}

void film(const std::string &stem, int frames, int exposures) {
    cloth_module cloth;
    check(cloth_module_load_embedded(&cloth, nullptr));
    const std::unique_ptr<cloth_module, void (*)(cloth_module *)> owner(&cloth, cloth_module_free);
    std::printf("running on %s\n", qdc_module_device_name(cloth.module));

    check(cloth_spread(&cloth, ball.centre.y + ball.radius + 0.18f));
    const qdc_vec3_f32_2d position = cloth.fields.position;
    std::vector<qdc_vec3_f32> points(position.shape[0] * position.shape[1]);
    std::vector<qdc_vec3_u8> pixels(width * height);
    for (int frame = 1; frame <= frames; frame++) {
        check(cloth_advance(&cloth, ball, duration / frames));
        check(cloth_photograph(&cloth, eye, ball, exposures, qdc_vec3_u8_2d_of(pixels.data(), height, width)));
        const auto path = stem + "-" + std::to_string(frame) + ".png";
        save(path, pixels);

        check(qdc_vec3_f32_2d_read(position, 0, points.size(), points.data()));
        const auto is_lower = [](qdc_vec3_f32 a, qdc_vec3_f32 b) { return a.y < b.y; };
        const auto [low, high] = std::minmax_element(points.begin(), points.end(), is_lower);
        std::printf("%s: the cloth is between %.3f and %.3f m up\n", path.c_str(), low->y, high->y);
    }
}

}  // namespace

int main(int argc, char **argv) try {
    const int frames = argc > 2 ? std::atoi(argv[2]) : 1, exposures = argc > 3 ? std::atoi(argv[3]) : 192;
    if (argc < 2 || argc > 4 || frames < 1 || exposures < 1) {
        std::fprintf(stderr, "usage: %s STEM [FRAMES [EXPOSURES]]\n", argv[0]);
        return 2;
    }
    film(argv[1], frames, exposures);
} catch (const std::exception &error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
}
