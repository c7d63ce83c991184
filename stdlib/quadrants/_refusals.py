"""The parts of Quadrants and Taichi that qdc lacks. Using one is an error that names it."""

_FEATURES = {
    "structs": ("dataclass", "struct", "Struct", "StructField"),
    "automatic differentiation": ("ad", "stop_grad", "grad", "dual"),
    "SIMT operations": ("simt", "global_thread_idx", "volatile_load", "clock_counter", "clock_freq_hz"),
    "funcs that are not inlined": ("real_func", "ref", "experimental"),
    "the parallel algorithms": ("algorithms",),
    "sparse matrices": ("linalg", "sparse", "sparse_matrix_builder"),
    "layout trees": (
        *("root", "FieldsBuilder", "SNode", "snode", "axes", "i", "j", "k", "l", "ij", "ik", "il", "jk", "jl", "kl"),
        *("ijk", "ijl", "ikl", "jkl", "ijkl", "get_addr"),
    ),
    "sparse storage": (
        *("activate", "deactivate", "deactivate_all_snodes", "is_active", "no_activate", "append", "length"),
        "rescale_index",
    ),
    "quantised storage": ("quant", "BitpackedFields"),
    "arrays that the module allocates, other than fields": ("ndarray", "tensor", "Backend", "wrap"),
    "buffer views": ("BufferView", "BufferViewType"),
    "graphs and streams": (
        *("graph", "graph_do_while", "graph_parallel", "graph_parallel_context", "checkpoint", "GraphStatus"),
        *("perf_dispatch", "stream_parallel", "create_stream", "create_event", "Stream", "Event"),
    ),
    "meshes": ("Mesh", "MeshInstance", "mesh_local", "mesh_patch_idx"),
    "windows, images and textures": ("GUI", "ui", "tools", "Texture", "texture", "rw_texture", "Format"),
    "the run-time system's own interfaces": (
        *("lang", "aot", "interop", "profiler", "extension", "is_extension_enabled", "dump_compile_config", "reset"),
        "DeviceCapability",
    ),
    "reading a field while compiling": ("to_numpy", "to_torch", "to_dlpack"),
    "this function": ("frexp",),
}


def refuse(feature: str, spelling: str):
    raise NotImplementedError(f"qdc does not support {feature} (`{spelling}`)")


def refuse_name(name: str, spelling: str):
    """Refuses `name` by its feature, or else reports that there is no such attribute."""
    for feature, names in _FEATURES.items():
        if name in names:
            refuse(feature, spelling)
    raise AttributeError(name)


def __getattr__(name: str):
    refuse_name(name, f"qd.{name}")
