graft_tool(graft-opt graft-opt/graft-opt.cpp)
graft_tool(graft-compile graft-compile/graft-compile.cpp)
