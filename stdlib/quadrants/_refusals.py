"""The parts of Quadrants and Taichi that qdc lacks. Using one is an error that names it."""

_FEATURES = {
    "the device's clock": ("clock_counter", "clock_freq_hz"),
    "sparse matrices": ("linalg", "sparse", "sparse_matrix_builder"),
    "the addresses and nodes of fields": ("snode", "parent", "get_addr", "get_scalar_field"),
    "sparse storage": (
        *("activate", "deactivate", "deactivate_all_snodes", "is_active", "no_activate", "append", "length"),
        *("rescale_index", "deactivate_all"),
    ),
    "quantised storage": ("quant", "BitpackedFields"),
    "meshes": ("Mesh", "MeshInstance", "mesh_local", "mesh_patch_idx"),
    "windows, images and textures": ("GUI", "ui", "tools", "Texture", "texture", "rw_texture", "Format"),
    "the run-time system's own interfaces": (
        *("aot", "interop", "profiler", "extension", "is_extension_enabled", "dump_compile_config", "reset"),
        *("DeviceCapability", "experimental", "is_logging_effective", "python", "BufferViewType", "annotations"),
        *("buffer_view_type", "compound_types", "enums", "ndarray_type", "primitive_types", "utils"),
    ),
    "Quadrants' exceptions": (
        *("QuadrantsAssertionError", "QuadrantsCompilationError", "QuadrantsNameError", "QuadrantsRuntimeError"),
        *("QuadrantsRuntimeTypeError", "QuadrantsSyntaxError", "QuadrantsTypeError"),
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
