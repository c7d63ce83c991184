# Writes a bundle as a source file that is both C and C++, for qdc_add_bundle:
#
#     cmake -DBUNDLE=FILE -DSYMBOL=NAME -DOUTPUT=FILE -P qdc-embed.cmake

file(READ "${BUNDLE}" bytes HEX)
string(REPEAT "." 48 line)
string(REGEX REPLACE "${line}" "\\0\n" bytes "${bytes}")
string(REGEX REPLACE "[0-9a-f][0-9a-f]" "0x\\0," bytes "${bytes}")
file(WRITE "${OUTPUT}" "#include <stddef.h>

#ifdef __cplusplus
extern \"C\" {
#endif
extern const unsigned char ${SYMBOL}_module_bytes[];
extern const size_t ${SYMBOL}_module_size;
#ifdef __cplusplus
}
#endif

const unsigned char ${SYMBOL}_module_bytes[] = {
${bytes}
};
const size_t ${SYMBOL}_module_size = sizeof ${SYMBOL}_module_bytes;
")
