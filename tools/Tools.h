//===- Tools.h - The entry point of each of the compiler's tools ----------===//
//
// They share one library, so that a wheel holds LLVM once.
//
//===----------------------------------------------------------------------===//

#ifndef GRAFT_TOOLS_TOOLS_H
#define GRAFT_TOOLS_TOOLS_H

extern "C" {
int graftCompileMain(int argc, char **argv);
int graftLspServerMain(int argc, char **argv);
int graftOptMain(int argc, char **argv);
}

#endif // GRAFT_TOOLS_TOOLS_H
