// Runs one block of TASK, the kernel in weak_exchange.qd.py, and prints its field.

#include <stdio.h>

#include "kernels.metal"

template <typename Block> void launch(void task(uint *, uint, metal::uint3, metal::uint3, const Block &), uint *heap) {
    for (uint thread = 0; thread < 128; ++thread) {
        task(heap, thread, {0, 0, 0}, {1, 1, 1}, Block{sizeof *heap});
    }
}

int main() {
    uint heap[] = {7, 1, 3};
    launch(TASK, heap);
    printf("%u %u %u\n", heap[0], heap[1], heap[2]);
}
