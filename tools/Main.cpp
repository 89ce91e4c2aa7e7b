//===- Main.cpp - Starts one of the compiler's tools ----------------------===//

#include "Tools.h"

int main(int argc, char **argv) { return GRAFT_MAIN(argc, argv); }
