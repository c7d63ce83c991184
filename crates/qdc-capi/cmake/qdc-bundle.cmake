# qdc_add_bundle(NAME SOURCE file [TARGETS t...] [INCLUDE_DIRS dir...] [DEFINES module.name=EXPR...]
#                [OPTIONS flag...] [EMBED])
# qdc_add_bundle(NAME MANIFEST file [BUNDLE name] [OPTIONS flag...] [EMBED])
# qdc_add_bundle(NAME PREBUILT file [HEADER file] [EMBED])
#
# Makes the library target NAME. Whatever links it can include NAME.h, and has the bundle built first. The bundle's path
# is the target's property QDC_BUNDLE.
function(qdc_add_bundle name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "EMBED" "SOURCE;MANIFEST;BUNDLE;PREBUILT;HEADER"
    "TARGETS;INCLUDE_DIRS;DEFINES;OPTIONS")
  _qdc_check_arguments()
  foreach(keyword IN ITEMS SOURCE MANIFEST PREBUILT HEADER)
    if(DEFINED arg_${keyword})
      cmake_path(ABSOLUTE_PATH arg_${keyword} NORMALIZE)
    endif()
  endforeach()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.qdc")
  set(header "${folder}/include/${name}.h")
  set(latest_header "${folder}/${name}.h")
  file(MAKE_DIRECTORY "${folder}/include")
  if(DEFINED arg_HEADER)
    set(bundle "${arg_PREBUILT}")
    set(latest_header "${arg_HEADER}")
  elseif(DEFINED arg_PREBUILT)
    set(bundle "${arg_PREBUILT}")
    add_custom_command(OUTPUT "${latest_header}"
      COMMAND "${QDC_EXECUTABLE}" bindings "${bundle}" "${latest_header}"
      DEPENDS "${bundle}" "${QDC_EXECUTABLE}" VERBATIM)
  else()
    set(bundle "${CMAKE_CURRENT_BINARY_DIR}/${name}.qdb")
    _qdc_compile()
  endif()
  # An edit that leaves the interface as it was recompiles none of the code that includes it.
  add_custom_command(OUTPUT "${header}"
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${latest_header}" "${header}"
    DEPENDS "${latest_header}" "${bundle}" COMMENT "" VERBATIM)

  if(arg_EMBED)
    _qdc_embed()
  else()
    add_library(${name} INTERFACE "${header}")
  endif()
  target_include_directories(${name} INTERFACE "$<BUILD_INTERFACE:${folder}/include>")
  target_link_libraries(${name} INTERFACE qdc::headers)
  set_target_properties(${name} PROPERTIES QDC_BUNDLE "${bundle}")
endfunction()

# The functions below are parts of qdc_add_bundle, and read its variables.

function(_qdc_check_arguments)
  set(takes_SOURCE TARGETS INCLUDE_DIRS DEFINES OPTIONS)
  set(takes_MANIFEST BUNDLE OPTIONS)
  set(takes_PREBUILT HEADER)
  set(forms "")
  foreach(form IN ITEMS SOURCE MANIFEST PREBUILT)
    if(DEFINED arg_${form})
      list(APPEND forms ${form})
    endif()
  endforeach()
  list(LENGTH forms count)
  # A list may be empty, since it often comes from a variable.
  list(FILTER arg_KEYWORDS_MISSING_VALUES EXCLUDE REGEX "S$")

  # Any other would be spelt differently in the header's names, or would hide qdc.h.
  if(NOT name MATCHES "^[A-Za-z][A-Za-z0-9_-]*$" OR name MATCHES "^(qdc|QDC)([_-]|$)")
    message(FATAL_ERROR "qdc_add_bundle(${name}) needs a name like a C identifier, that does not start with qdc")
  elseif(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "qdc_add_bundle(${name}) does not understand: ${arg_UNPARSED_ARGUMENTS}")
  elseif(arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "qdc_add_bundle(${name}) needs a value after ${arg_KEYWORDS_MISSING_VALUES}")
  elseif(NOT count EQUAL 1)
    message(FATAL_ERROR "qdc_add_bundle(${name}) needs exactly one of SOURCE, MANIFEST and PREBUILT")
  endif()
  foreach(keyword IN LISTS takes_SOURCE takes_MANIFEST takes_PREBUILT)
    if(DEFINED arg_${keyword} AND NOT keyword IN_LIST takes_${forms})
      message(FATAL_ERROR "qdc_add_bundle(${name}) cannot take ${keyword} with ${forms}")
    endif()
  endforeach()
  if(NOT QDC_EXECUTABLE AND NOT DEFINED arg_HEADER)
    message(FATAL_ERROR "qdc_add_bundle(${name}) needs the compiler: put qdc on the PATH, or set QDC_EXECUTABLE")
  endif()
endfunction()

function(_qdc_compile)
  if(DEFINED arg_SOURCE)
    set(flags "${arg_SOURCE}")
  elseif(DEFINED arg_BUNDLE)
    set(flags --manifest "${arg_MANIFEST}" --bundle "${arg_BUNDLE}")
  else()
    set(flags --manifest "${arg_MANIFEST}" --bundle "${name}")
  endif()
  foreach(target IN LISTS arg_TARGETS)
    list(APPEND flags --target "${target}")
  endforeach()
  foreach(directory IN LISTS arg_INCLUDE_DIRS)
    cmake_path(ABSOLUTE_PATH directory NORMALIZE)
    list(APPEND flags -I "${directory}")
  endforeach()
  foreach(define IN LISTS arg_DEFINES)
    list(APPEND flags -D "${define}")
  endforeach()
  _qdc_cpu_flags(cpu_flags)

  add_custom_command(OUTPUT "${bundle}" "${latest_header}"
    COMMAND "${QDC_EXECUTABLE}" build ${flags} ${cpu_flags} ${arg_OPTIONS}
            -o "${bundle}" --bindings "${latest_header}" --depfile "${folder}/${name}.d"
    DEPENDS ${arg_SOURCE} ${arg_MANIFEST} "${QDC_EXECUTABLE}"
    DEPFILE "${folder}/${name}.d"
    COMMENT "Building qdc bundle ${name}.qdb" COMMAND_EXPAND_LISTS VERBATIM)
endfunction()

# Says what the target `cpu` means, if it is not this machine.
function(_qdc_cpu_flags result)
  set(processor "${CMAKE_SYSTEM_PROCESSOR}")
  if(APPLE AND CMAKE_OSX_ARCHITECTURES)
    list(LENGTH CMAKE_OSX_ARCHITECTURES count)
    if(count GREATER 1)
      message(FATAL_ERROR "qdc_add_bundle(${name}) needs one of CMAKE_OSX_ARCHITECTURES, as qdc's libraries have")
    endif()
    set(processor "${CMAKE_OSX_ARCHITECTURES}")
  elseif(NOT CMAKE_CROSSCOMPILING)
    set(${result} "" PARENT_SCOPE)
    return()
  elseif(NOT processor)
    message(FATAL_ERROR "qdc_add_bundle(${name}) needs the toolchain to set CMAKE_SYSTEM_PROCESSOR")
  endif()
  string(TOLOWER "${processor}-${CMAKE_SYSTEM_NAME}" triple)
  set(${result} --cpu "${triple}" PARENT_SCOPE)
endfunction()

function(_qdc_embed)
  if(CMAKE_C_COMPILER_LOADED)
    set(source "${folder}/${name}.c")
  else()
    set(source "${folder}/${name}.cpp")
  endif()
  set(script "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/qdc-embed.cmake")
  string(MAKE_C_IDENTIFIER "${name}" symbol)
  add_custom_command(OUTPUT "${source}"
    COMMAND "${CMAKE_COMMAND}" "-DBUNDLE=${bundle}" "-DSYMBOL=${symbol}" "-DOUTPUT=${source}" -P "${script}"
    DEPENDS "${bundle}" "${script}" VERBATIM)
  add_library(${name} STATIC "${source}" "${header}")
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
endfunction()
