// A step cannot be empty.
// RUN: not graft-compile %s --select="layers." 2>&1 | FileCheck %s --check-prefix=STEP
// STEP: error: invalid selector "layers.": expected a name, an index, '*' or '**' at the end

// Steps need a separator.
// RUN: not graft-compile %s --select="layers/0" 2>&1 | FileCheck %s --check-prefix=SEPARATOR
// SEPARATOR: expected '.', '[' or ':' before "/0"

// Two stars cannot be part of a name.
// RUN: not graft-compile %s --select="lay**" 2>&1 | FileCheck %s --check-prefix=STARS
// STARS: '**' must be a whole step

// An index cannot count from the end.
// RUN: not graft-compile %s --select="layers[-1]" 2>&1 | FileCheck %s --check-prefix=NEGATIVE
// NEGATIVE: expected an index from zero, a range, '*' or a quoted key before "-1]"

// A bracket must be closed.
// RUN: not graft-compile %s --select="layers[0" 2>&1 | FileCheck %s --check-prefix=BRACKET
// BRACKET: expected ']' at the end

// A range has no stride.
// RUN: not graft-compile %s --select="layers[0:4:2]" 2>&1 | FileCheck %s --check-prefix=STRIDE
// STRIDE: expected ']' before ":2]"

// A quote must be closed.
// RUN: not graft-compile %s --select="layers['a" 2>&1 | FileCheck %s --check-prefix=QUOTE
// QUOTE: expected a closing quote at the end

// A colon needs a class.
// RUN: not graft-compile %s --select="layers:" 2>&1 | FileCheck %s --check-prefix=COLON
// COLON: expected the name of a class, and nothing after it, at the end

// The class comes last.
// RUN: not graft-compile %s --select=":Block.mlp" 2>&1 | FileCheck %s --check-prefix=LAST
// LAST: expected the name of a class, and nothing after it, before "Block.mlp"

// A selector that matches nothing is answered with near names.
// RUN: not graft-compile %s --select="haed" 2>&1 | FileCheck %s --check-prefix=NAME
// NAME: error: the selector "haed" matches no module; the nearest are head,

// For a class, the suggestions are classes.
// RUN: not graft-compile %s --select=":Liner" 2>&1 | FileCheck %s --check-prefix=CLASS
// CLASS: matches no module; the nearest are :Linear, :Block

func.func @forward() attributes {graft.modules = [
    #graft.module<"model.layers[0]", "Block">, #graft.module<"model.head", "Linear">]} {
  return
}
