# Sources generated from TableGen and FlatBuffers definitions.

find_program(GRAFT_TBLGEN mlir-tblgen HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
find_path(GRAFT_FLATBUFFERS_INCLUDE flatbuffers/flatbuffers.h REQUIRED)

add_custom_target(graft-generated)

function(graft_track_generated output)
  file(RELATIVE_PATH name ${PROJECT_BINARY_DIR} ${output})
  string(MAKE_C_IDENTIFIER ${name} name)
  add_custom_target(${name} DEPENDS ${output})
  add_dependencies(graft-generated ${name})
endfunction()

# graft_tablegen(<input.td> <output> <mlir-tblgen flags>...)
function(graft_tablegen input output)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${output})
  get_filename_component(directory ${output} DIRECTORY)
  file(MAKE_DIRECTORY ${directory})
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  add_custom_command(OUTPUT ${output}
    COMMAND ${GRAFT_TBLGEN} ${ARGN} -I${PROJECT_SOURCE_DIR}/include ${includes}
            ${CMAKE_CURRENT_SOURCE_DIR}/${input} --write-if-changed
            -o ${output} -d ${output}.d
    DEPENDS ${input}
    DEPFILE ${output}.d)
  graft_track_generated(${output})
endfunction()

# graft_dialect(<directory> <Name> <namespace>) generates from <Name>Ops.td.
function(graft_dialect directory name dialect)
  set(stem ${directory}/${name})
  foreach(pair "decls;h" "defs;cpp")
    list(GET pair 0 kind)
    list(GET pair 1 suffix)
    graft_tablegen(${stem}Ops.td ${stem}Dialect.${suffix}.inc
      -gen-dialect-${kind} -dialect=${dialect})
    graft_tablegen(${stem}Ops.td ${stem}Ops.${suffix}.inc -gen-op-${kind})
    graft_tablegen(${stem}Ops.td ${stem}Types.${suffix}.inc
      -gen-typedef-${kind} -typedefs-dialect=${dialect})
    graft_tablegen(${stem}Ops.td ${stem}Attrs.${suffix}.inc
      -gen-attrdef-${kind} -attrdefs-dialect=${dialect})
    graft_tablegen(${stem}Enums.td ${stem}Enums.${suffix}.inc -gen-enum-${kind})
  endforeach()
endfunction()

function(graft_flatbuffers schema)
  get_filename_component(directory ${schema} DIRECTORY)
  get_filename_component(name ${schema} NAME_WE)
  set(directory ${CMAKE_CURRENT_BINARY_DIR}/${directory})
  add_custom_command(OUTPUT ${directory}/${name}_generated.h
    COMMAND ${GRAFT_FLATC} --cpp --scoped-enums --gen-object-api
            -o ${directory} ${CMAKE_CURRENT_SOURCE_DIR}/${schema}
    DEPENDS ${schema})
  graft_track_generated(${directory}/${name}_generated.h)
endfunction()
