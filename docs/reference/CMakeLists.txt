# The pages beside this file are generated here. `./dev docs` copies them, and a test compares them.

set(from ../../include/graft)
graft_tablegen(${from}/Dialect/Graft/IR/GraftOps.td graft-dialect.md -gen-dialect-doc -dialect=graft)
graft_tablegen(${from}/Dialect/Plan/PlanOps.td plan-dialect.md -gen-dialect-doc -dialect=plan)
graft_tablegen(${from}/Dialect/Schedule/ScheduleAttrs.td schedule-dialect.md -gen-dialect-doc)
graft_tablegen(Passes.td passes.md -gen-pass-doc)
