set(compile graft-compile/graft-compile.cpp graft-compile/Cache.cpp)
graft_tool(graft-opt graft-opt/graft-opt.cpp ${GRAFT_TOOL_LIBRARIES})
graft_tool(graft-compile "${compile}" ${GRAFT_TOOL_LIBRARIES})

# For `./dev gpu-bundle`, whatever GRAFT_STATIC_LLVM says.
graft_tool(graft-compile-static "${compile}" ${GRAFT_STATIC_LIBRARIES} -s)
set_target_properties(graft-compile-static PROPERTIES EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF)
