// A selector governs what it matches and all below.
// RUN: graft-compile %s --select="layers[0]" | FileCheck %s --check-prefix=EXACT
// EXACT: {
// EXACT-NEXT: "model.layers[0]": "layers[0]"
// EXACT-NEXT: "model.layers[0].q_proj": "layers[0]"
// EXACT-NEXT: }

// An index may be written as in a state-dict key.
// RUN: graft-compile %s --select="layers.1.q_proj" \
// RUN:   | FileCheck %s --check-prefix=DOTTED
// DOTTED: {
// DOTTED-NEXT: "model.layers[1].q_proj": "layers.1.q_proj"
// DOTTED-NEXT: }

// A key may be quoted.
// RUN: graft-compile %s --select="heads['a b']" | FileCheck %s --check-prefix=KEY
// KEY: {
// KEY-NEXT: "model.heads['a b']": "heads['a b']"
// KEY-NEXT: }

// The root's name may come first.
// RUN: graft-compile %s --select="model.layers[2]" \
// RUN:   | FileCheck %s --check-prefix=ROOT
// ROOT: {
// ROOT-NEXT: "model.layers[2]": "model.layers[2]"
// ROOT-NEXT: }

// A container matches although it is never called.
// RUN: graft-compile %s --select="layers" | FileCheck %s --check-prefix=LIST
// LIST: {
// LIST-NEXT: "model.layers[0]": "layers"
// LIST-NEXT: "model.layers[0].q_proj": "layers"
// LIST-NEXT: "model.layers[1]": "layers"
// LIST-NEXT: "model.layers[1].q_proj": "layers"
// LIST-NEXT: "model.layers[2]": "layers"
// LIST-NEXT: }

// A star is any one step.
// RUN: graft-compile %s --select="layers[*].q_proj" \
// RUN:   | FileCheck %s --check-prefix=STAR
// STAR: {
// STAR-NEXT: "model.layers[0].q_proj": "layers[*].q_proj"
// STAR-NEXT: "model.layers[1].q_proj": "layers[*].q_proj"
// STAR-NEXT: }

// Two stars are any number of steps, and a star may be part of a name.
// RUN: graft-compile %s --select="**.*_proj" | FileCheck %s --check-prefix=GLOB
// GLOB: {
// GLOB-NEXT: "model.layers[0].q_proj": "**.*_proj"
// GLOB-NEXT: "model.layers[1].q_proj": "**.*_proj"
// GLOB-NEXT: }

// A range leaves out its end.
// RUN: graft-compile %s --select="layers[1:2]" | FileCheck %s --check-prefix=RANGE
// RANGE: {
// RANGE-NEXT: "model.layers[1]": "layers[1:2]"
// RANGE-NEXT: "model.layers[1].q_proj": "layers[1:2]"
// RANGE-NEXT: }

// Either bound may be missing.
// RUN: graft-compile %s --select="layers[:1]" --select="layers[2:]" \
// RUN:   | FileCheck %s --check-prefix=OPEN
// OPEN: {
// OPEN-NEXT: "model.layers[0]": "layers[:1]"
// OPEN-NEXT: "model.layers[0].q_proj": "layers[:1]"
// OPEN-NEXT: "model.layers[2]": "layers[2:]"
// OPEN-NEXT: }

// A class alone matches at any depth.
// RUN: graft-compile %s --select=":Linear" | FileCheck %s --check-prefix=CLASS
// CLASS: {
// CLASS-NEXT: "model.layers[0].q_proj": ":Linear"
// CLASS-NEXT: "model.layers[1].q_proj": ":Linear"
// CLASS-NEXT: "model.heads['a b']": ":Linear"
// CLASS-NEXT: }

// A class narrows a path.
// RUN: graft-compile %s --select="layers.**:Linear" \
// RUN:   | FileCheck %s --check-prefix=BOTH
// BOTH: {
// BOTH-NEXT: "model.layers[0].q_proj": "layers.**:Linear"
// BOTH-NEXT: "model.layers[1].q_proj": "layers.**:Linear"
// BOTH-NEXT: }

// Exact steps beat a class, which beats wildcards, whatever the order.
// RUN: graft-compile %s --select="layers[1]" --select=":Linear" --select="**" \
// RUN:   | FileCheck %s --check-prefix=RANK
// RANK: {
// RANK-NEXT: "model": "**"
// RANK-NEXT: "model.layers[0]": "**"
// RANK-NEXT: "model.layers[0].q_proj": ":Linear"
// RANK-NEXT: "model.layers[1]": "layers[1]"
// RANK-NEXT: "model.layers[1].q_proj": "layers[1]"
// RANK-NEXT: "model.layers[2]": "**"
// RANK-NEXT: "model.heads['a b']": ":Linear"
// RANK-NEXT: }

// Of equally specific selectors, the deeper match wins.
// RUN: graft-compile %s --select=":Linear" --select=":Block" \
// RUN:   | FileCheck %s --check-prefix=DEEPER
// DEEPER: {
// DEEPER-NEXT: "model.layers[0]": ":Block"
// DEEPER-NEXT: "model.layers[0].q_proj": ":Linear"
// DEEPER-NEXT: "model.layers[1]": ":Block"
// DEEPER-NEXT: "model.layers[1].q_proj": ":Linear"
// DEEPER-NEXT: "model.layers[2]": ":Block"
// DEEPER-NEXT: "model.heads['a b']": ":Linear"
// DEEPER-NEXT: }

// After that, the later wins.
// RUN: graft-compile %s --select="layers[2]" --select="layers.2" \
// RUN:   | FileCheck %s --check-prefix=LATER
// LATER: {
// LATER-NEXT: "model.layers[2]": "layers.2"
// LATER-NEXT: }

func.func @forward() attributes {graft.modules = [
    #graft.module<"model", "Net">,
    #graft.module<"model.layers[0]", "Block">,
    #graft.module<"model.layers[0].q_proj", "Linear">,
    #graft.module<"model.layers[1]", "Block">,
    #graft.module<"model.layers[1].q_proj", "Linear">,
    #graft.module<"model.layers[2]", "Block">,
    #graft.module<"model.heads['a b']", "Linear">]} {
  return
}
