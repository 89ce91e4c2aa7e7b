# What `cmake --install` and the wheel hold. The tools find the libraries in ../lib.

include(CMakePackageConfigHelpers)

install(DIRECTORY include/graft-c DESTINATION include)
install(TARGETS GraftRuntime graft-compile graft-lsp-server graft-opt graft-run EXPORT Graft
  RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
foreach(library GraftTools GraftSimulator GraftPlugin GraftDelegate-cublaslt GraftDelegate-onednn)
  if(TARGET ${library})
    install(TARGETS ${library} LIBRARY DESTINATION lib)
  endif()
endforeach()

# A plug-in can use the compiler's code only where MLIR is a shared library.
if(GRAFT_SHARED_MLIR)
  install(DIRECTORY include/graft ${PROJECT_BINARY_DIR}/include/graft DESTINATION include
    FILES_MATCHING PATTERN *.h PATTERN *.td PATTERN *.h.inc PATTERN CMakeFiles EXCLUDE)
  install(DIRECTORY examples/pass DESTINATION share/graft/examples)
  set(GRAFT_PLUGIN_LIBRARIES ${LLVM_LIBRARY_DIR}/libMLIR.so ${LLVM_LIBRARY_DIR}/libLLVM.so)
  if(NOT LLVM_ENABLE_RTTI)
    set(GRAFT_PLUGIN_OPTIONS -fno-rtti)
  endif()
endif()

install(EXPORT Graft NAMESPACE Graft:: FILE GraftTargets.cmake DESTINATION lib/cmake/Graft)
configure_package_config_file(cmake/GraftConfig.cmake.in GraftConfig.cmake
  INSTALL_DESTINATION lib/cmake/Graft)
write_basic_package_version_file(GraftConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/GraftConfig.cmake ${PROJECT_BINARY_DIR}/GraftConfigVersion.cmake
  DESTINATION lib/cmake/Graft)

# The binaries hold code of these libraries, whose notices go with them.
foreach(package libboost-context-dev libflatbuffers-dev libzstd-dev llvm-22-dev nlohmann-json3-dev)
  file(REAL_PATH /usr/share/doc/${package}/copyright notice)
  install(FILES ${notice} DESTINATION share/graft/notices RENAME ${package}.txt OPTIONAL)
endforeach()
