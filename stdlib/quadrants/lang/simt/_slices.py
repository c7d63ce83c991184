"""The parts of arrays that tiles are loaded from and stored to. Naming one touches no memory."""

from _qdc import apply, array_layout, cast, is_for_cpu, select, shuffle, static, vote
from quadrants._decorators import func
from quadrants.types import Template, i32

FORMS = "`a[r0:r1, c0:c1]` for a tile, or `a[r0:r1, c]` for a column, after an index for each other axis"


def of(array, indices: tuple):
    """What `array[indices]` gives in a kernel, where one of them is a slice."""
    if len(indices) != len(array.shape):
        raise IndexError(f"this array has {len(array.shape)} axes, but is given {len(indices)} indices")
    are_slices = [isinstance(index, slice) for index in indices]
    if len(indices) < 2 or not are_slices[-2] or any(are_slices[:-2]) or array.element_shape:
        raise TypeError(f"a kernel can slice only an array of scalars, as {FORMS}")
    *outer, rows, columns = indices
    if are_slices[-1]:
        return Patch(array, outer, Span(array, -2, rows), Span(array, -1, columns))
    return Column(array, outer, Span(array, -2, rows), columns)


class Span:
    """The indices of a slice that come before the end of an axis."""

    def __init__(self, array, axis: int, bounds: slice) -> None:
        if bounds.start is None or bounds.stop is None or bounds.step is not None:
            raise ValueError("the slice of a tile needs a start and a stop, and cannot have a step")
        self.start = i32(bounds.start)
        self.length = apply("min", i32(bounds.stop), i32(array.shape[axis] + array_layout(array)[1][axis])) - self.start


class Patch:
    def __init__(self, array, outer: list, rows: Span, columns: Span) -> None:
        self.array, self.outer, self.rows, self.columns = array, outer, rows, columns

    def index(self, row, column: int) -> tuple:
        return *self.outer, self.rows.start + row, self.columns.start + i32(column)

    def _assign(self, tile) -> None:
        if not hasattr(tile, "_store"):
            raise TypeError("only a tile can be stored to a slice of an array")
        tile._store(self)


class Column:
    def __init__(self, array, outer: list, rows: Span, column) -> None:
        self.array, self.outer, self.rows, self.column = array, outer, rows, column

    @func
    def entry(self: Template, row, size: Template, dtype: Template):
        """It is zero past the end of the slice."""
        value = cast(0, dtype)
        if static(is_for_cpu()):
            # Loading one number after another, each for all the lanes, is several times faster than a gather.
            if self.rows.length > 0:
                for other in static(range(size)):
                    index = self.rows.start + apply("min", other, self.rows.length - 1)
                    value = select(row == other, cast(self.array[*self.outer, index, self.column], dtype), value)
                value = select(row < self.rows.length, value, cast(0, dtype))
        elif row < self.rows.length and row < size:
            value = self.array[*self.outer, self.rows.start + row, self.column]
        return value

    def has_rows(self, size: int):
        """Whether it is that long for every thread."""
        return vote(self.rows.length < size, size) == 0

    def entries(self, size: int) -> list:
        """What the thread of each row would load. Where the threads agree on the slice, the shuffles fold away."""
        own = [(*self.outer, self.rows.start + i32(row), self.column) for row in range(size)]
        return [self.array[[shuffle(index, row, size) for index in indices]] for row, indices in enumerate(own)]
