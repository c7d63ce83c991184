import quadrants as qd

__all__ = ["count", "pack"]

cells, unused = qd.field(qd.i32), qd.field(qd.i32)
qd.root.pointer(qd.i, 4).dense(qd.i, 8).place(cells, unused)


@qd.kernel
def count():
    for i in cells:
        cells[i] += 1


@qd.kernel
def pack(x: qd.types.quant.int(5)):
    pass
