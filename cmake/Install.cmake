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

install(EXPORT Graft NAMESPACE Graft:: FILE GraftConfig.cmake DESTINATION lib/cmake/Graft)
write_basic_package_version_file(GraftConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/GraftConfigVersion.cmake DESTINATION lib/cmake/Graft)

# The binaries hold code of these libraries, whose notices go with them.
foreach(package libboost-context-dev libflatbuffers-dev libzstd-dev llvm-22-dev nlohmann-json3-dev)
  file(REAL_PATH /usr/share/doc/${package}/copyright notice)
  install(FILES ${notice} DESTINATION share/graft/notices RENAME ${package}.txt OPTIONAL)
endforeach()
